package callformat

import (
	"slices"
	"strings"
	"unicode"

	"github.com/saltern/saltern/internal/slicex"
)

// command is a command line in parts, not yet quoted.
type command struct {
	// head is the program and its flags.
	head, target, functions, args []string
}

func (c command) String() string {
	words := slices.Concat(c.target, []string{strings.Join(c.functions, ",")}, c.args)
	if slices.ContainsFunc(words, func(word string) bool { return strings.HasPrefix(word, "-") }) {
		words = slices.Insert(words, 0, "--")
	}
	return strings.Join(slicex.Map(slices.Concat(c.head, words), shellQuote), " ") + "\n"
}

// writeCLI joins calls that differ only in function and arguments into a compound command.
func (w *writer) writeCLI() string {
	var lines strings.Builder
	var joined command
	compound := true
	for i, call := range w.calls {
		c := w.command(call)
		lines.WriteString(c.String())
		if i == 0 {
			joined = c
		} else {
			joined.functions = append(joined.functions, call.Function)
			joined.args = slices.Concat(joined.args, []string{","}, c.args)
		}
		compound = compound && c.head[0] == "salt" && !slices.Contains(c.args, ",") &&
			slices.Equal(c.head, joined.head) && slices.Equal(c.target, joined.target)
	}
	if compound {
		return joined.String()
	}
	return lines.String()
}

func (w *writer) command(call *Call) command {
	program := "salt"
	switch {
	case call.Client.Family() == Wheel:
		w.refuse("Salt has no command that calls a wheel function by name")
	case call.Client.Family() == Runner:
		program = "salt-run"
	case call.Target.IsZero():
		program = "salt-call"
		w.dropAsync(call)
		w.note(runsWhereTypedNote)
	}
	c := command{head: []string{program}, functions: []string{call.Function}, args: argumentTexts(*call)}
	if call.Client.async() {
		c.head = append(c.head, "--async")
	}
	var supported []string
	targetWritten := call.Target.IsZero() || call.Target.Type == "glob"
	for _, f := range flags() {
		name, _, _ := strings.Cut(f.names, " ")
		value, set := call.Options[f.key]
		switch {
		case !f.belongsTo(program):
		case f.role == targetFlag && f.key == call.Target.Type:
			c.head, targetWritten = append(c.head, name), true
		case f.role == optionFlag && set:
			supported = append(supported, f.key)
			c.head = append(c.head, flagText(f, name, value))
		}
	}
	w.keepOptions(call, supported...)
	if !targetWritten {
		w.refuse("the command line has no flag for the target type %s", call.Target.Type)
	}
	if slices.ContainsFunc(call.Target.IDs, func(id string) bool {
		return strings.Contains(id, ",") || strings.ContainsFunc(id, unicode.IsSpace)
	}) {
		w.refuse("the command line cannot list a minion id that holds a comma or a space")
	}
	if program == "salt" {
		c.target = []string{call.Target.Expression + strings.Join(call.Target.IDs, ",")}
	}
	return c
}

func flagText(f flag, name string, value any) string {
	if !f.takesValue {
		return name
	}
	if text, isText := value.(string); isText && !isYAMLOption(f.key) {
		return name + "=" + text
	}
	return name + "=" + ArgumentText(value)
}
