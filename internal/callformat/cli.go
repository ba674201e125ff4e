package callformat

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

const (
	promptPattern  = `(?:\([\w.-]+\)[\s\pZ]*)?(?:\[[^\]\n]*\]|[\w.@:~/-]+(?: [~/][\w./-]*)? ?)?[$#%>❯][\pZ\t]*`
	programPattern = `(?:sudo[\s\pZ]|(?:\S*/)?(?:venv-)?(?:salt(?:-[a-z]+)?|curl|pepper)(?:[\s\pZ]+[^\s\pZ=:]|[\s\pZ]*$))`
)

var (
	commandStart  = regexp.MustCompile(`^(?:` + promptPattern + `)?` + programPattern)
	promptedStart = regexp.MustCompile(`(?m)^[\pZ\t]*(` + promptPattern + `)` + programPattern)
	barePrompt    = regexp.MustCompile(`^` + promptPattern + `$`)
)

func (r *reader) readCLI() {
	r.removePrompts()
	r.straighten(shellSyntax)
	s := shellScanner{reader: r, syntax: shellSyntax}
	for ; r.ok() && s.i < len(r.text); s.i++ {
		if end := lineEnd(r.text, s.i); barePrompt.MatchString(r.text[s.i:end]) {
			s.i = end
			continue
		}
		// A prompt is looked for only where a command can start, never inside quotes.
		if match := promptedStart.FindStringSubmatchIndex(r.text[s.i:lineEnd(r.text, s.i)]); match != nil {
			if r.text[s.i+match[2]] == '#' {
				r.note("A command that is commented out with # was ignored.")
			} else {
				r.note(promptNote)
				s.i += match[3]
			}
		}
		if words := r.withoutSudo(s.words()); len(words) > 0 && r.ok() {
			r.command(words)
		}
	}
}

const promptNote = "The shell prompt was removed."

// removePrompts takes "# salt …" for root's prompt when the text has no other command.
// Beside one it is a comment, and running it would be an accident.
func (r *reader) removePrompts() {
	var edits []edit
	start := 0
	for line := range strings.Lines(r.text) {
		trimmed := strings.TrimFunc(line, isBlank)
		if commandStart.MatchString(trimmed) {
			if trimmed[0] != '#' {
				return
			}
			hash := start + strings.IndexByte(line, '#')
			edits = append(edits, edit{hash, hash + 1, ""})
		}
		start += len(line)
	}
	if len(edits) > 0 {
		r.note("A leading # was read as root's shell prompt.")
		r.apply(edits)
	}
}

func wordText(word *node) string {
	text, _ := word.scalar.(string)
	return text
}

func (r *reader) withoutSudo(words []*node) []*node {
	if len(words) == 0 || wordText(words[0]) != "sudo" {
		return words
	}
	r.note("sudo was removed.")
	words = words[1:]
	for len(words) > 1 && strings.HasPrefix(wordText(words[0]), "-") {
		if flag := wordText(words[0]); flag == "-u" || flag == "--user" {
			words = words[1:]
		}
		words = words[1:]
	}
	return words
}

func (r *reader) command(words []*node) {
	at := words[0].at
	program := strings.TrimPrefix(path.Base(wordText(words[0])), "venv-")
	switch program {
	case "salt", "salt-run", "salt-call":
	case "curl":
		r.fail(at, "paste the body of the request, without curl")
	default:
		r.fail(at, "expected a salt, salt-run or salt-call command; leave out other commands and their output")
	}
	c := commandLine{reader: r, program: program, separator: ","}
	words = c.takeFlags(words[1:])
	call := Call{Client: c.client(at)}
	for _, option := range c.options {
		if isOption(call.Client, option.key) {
			r.setOption(&call, option)
		} else {
			r.note("The option %s was ignored: it has no effect on this command.", option.key)
		}
	}
	if program == "salt" {
		if len(words) < 2 {
			r.fail(at, "salt needs a target and a function, as in: salt 'web*' test.ping")
			return
		}
		call.Target, words = c.target(words[0]), words[1:]
	}
	if len(words) == 0 {
		r.fail(at, "the function is missing")
		return
	}
	functions, groups := words[:1], [][]*node{words[1:]}
	if names := strings.Split(wordText(words[0]), ","); program == "salt" && len(names) > 1 {
		functions = nil
		for _, name := range names {
			functions = append(functions, scalarAt(words[0].at, name))
		}
		if groups = c.splitArguments(words[1:], len(names)); len(groups) != len(names) {
			r.fail(words[0].at, "there are %d functions but %d groups of arguments; separate the groups with commas, even empty ones", len(names), len(groups))
		}
	}
	r.compound(call, functions, groups, typed, c.untyped...)
}

func (c *commandLine) client(at position) Client {
	has := func(key string) bool {
		return slices.ContainsFunc(c.options, func(f field) bool { return f.key == key })
	}
	batch, subset := has("batch"), has("subset")
	switch {
	case batch && subset, c.async && (batch || subset):
		c.fail(at, "use only one of --async, --batch and --subset")
	case batch:
		return LocalBatch
	case subset:
		return LocalSubset
	case c.program == "salt-run" && c.async:
		return RunnerAsync
	case c.program == "salt-run":
		return Runner
	case c.async:
		return LocalAsync
	}
	return Local
}

func (c *commandLine) target(word *node) Target {
	if c.targetType == "" {
		return c.reader.target(word, nil)
	}
	if text := wordText(word); c.targetType == "list" {
		if strings.Contains(text, ",") {
			word = scalarAt(word.at, strings.ReplaceAll(text, " ", ""))
		} else {
			word = scalarAt(word.at, strings.Join(strings.Fields(text), ","))
		}
	}
	return c.reader.target(word, scalarAt(word.at, c.targetType))
}

// splitArguments deals arguments out to the functions of a compound command. When the
// separators that stand alone are enough, those inside arguments are kept.
func (c *commandLine) splitArguments(words []*node, functions int) [][]*node {
	alone := 0
	for _, word := range words {
		if wordText(word) == c.separator {
			alone++
		}
	}
	groups := [][]*node{nil}
	for _, word := range words {
		parts := []string{wordText(word)}
		if alone != functions-1 || parts[0] == c.separator {
			parts = strings.Split(parts[0], c.separator)
		}
		for i, part := range parts {
			if i > 0 {
				groups = append(groups, nil)
			}
			if last := len(groups) - 1; part != "" || len(parts) == 1 {
				groups[last] = append(groups[last], scalarAt(word.at, part))
			}
		}
	}
	return groups
}
