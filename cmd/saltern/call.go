package main

import (
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/saltern/saltern/internal/callformat"
	"github.com/saltern/saltern/internal/salt"
)

type callCommand struct {
	Explain explainCommand `cmd:"" help:"Show a call as Salt will read it, and in every other format. Nothing is sent."`
}

type explainCommand struct {
	Call       string `arg:"" optional:"" help:"The call, as one quoted argument. Without it, standard input is read."`
	From       string `env:"-" placeholder:"FORMAT" help:"The format to read, if it is not to be detected."`
	To         string `env:"-" placeholder:"FORMAT" help:"Print only the call, in this format."`
	PatchState string `default:"patch.apply" help:"The state that installs updates, which the Run page refuses."`
}

func (c explainCommand) Run(out io.Writer) error {
	return c.explain(os.Stdin, out, os.Stderr)
}

func (c explainCommand) explain(in io.Reader, out, notes io.Writer) error {
	to := callformat.Format(c.To)
	if to != callformat.Detect && to.Name() == "" {
		return fmt.Errorf("--to: there is no format %q: choose one of %v", c.To, callformat.Formats())
	}
	if c.Call == "" || c.Call == "-" {
		// UTF-16 takes twice the bytes, and one more shows that the limit is passed.
		text, err := io.ReadAll(io.LimitReader(in, 2*callformat.MaxBytes+4))
		if err != nil {
			return fmt.Errorf("read the call: %w", err)
		}
		c.Call = string(text)
	}
	parsed, err := callformat.Parse(c.Call, callformat.Format(c.From))
	if err != nil {
		return err
	}
	if to == callformat.Detect {
		_, err = io.WriteString(out, explanation(parsed, salt.Config{PatchState: c.PatchState}))
		return err
	}
	written := callformat.Write(to, parsed.Calls...)
	if written.Reason != "" {
		return fmt.Errorf("the format %s cannot express this: %s", to, written.Reason)
	}
	for _, note := range append(parsed.Notes, written.Notes...) {
		if _, err := fmt.Fprintln(notes, "Note:", note); err != nil {
			return err
		}
	}
	_, err = fmt.Fprintln(out, strings.TrimSuffix(written.Text, "\n"))
	return err
}

func explanation(parsed callformat.Parsed, config salt.Config) string {
	lines := []string{"Read as: " + parsed.Format.Name()}
	for _, note := range parsed.Notes {
		lines = append(lines, "Note: "+note)
	}
	for _, call := range parsed.Calls {
		lines = append(append(lines, ""), explainCall(call, config)...)
	}
	for _, written := range callformat.WriteAll(parsed.Calls...) {
		lines = append(lines, "", fmt.Sprintf("%s (%s)", written.Format.Name(), written.Format))
		if written.Reason != "" {
			lines = append(lines, "  Cannot express it: "+written.Reason+".")
		}
		for line := range strings.Lines(written.Text) {
			lines = append(lines, "  "+strings.TrimSuffix(line, "\n"))
		}
		for _, note := range written.Notes {
			lines = append(lines, "  Note: "+note)
		}
	}
	return strings.Join(lines, "\n") + "\n"
}

func explainCall(call callformat.Call, config salt.Config) (lines []string) {
	add := func(label, text string) { lines = append(lines, fmt.Sprintf("%-12s%s", label, text)) }
	typed := func(value any) string { return callformat.ValueText(value) + " (" + callformat.TypeName(value) + ")" }
	add("Function", call.Function)
	add("Client", string(call.Client))
	switch target := call.Target; {
	case !target.IsZero():
		add("Target", fmt.Sprintf("%q (%s)", target.Expression+strings.Join(target.IDs, ","), target.Type))
	case call.Client.Family() == callformat.Local:
		add("Target", "none: the Run page asks for one")
		call.Target = callformat.Target{Type: "glob", Expression: "*"}
	}
	for i, arg := range call.Args {
		add(fmt.Sprintf("Argument %d ", i+1), typed(arg))
	}
	for _, name := range slices.Sorted(maps.Keys(call.Kwargs)) {
		add("Keyword", name+" = "+typed(call.Kwargs[name]))
	}
	for _, name := range slices.Sorted(maps.Keys(call.Options)) {
		add("Option", name+" = "+typed(call.Options[name]))
	}
	switch verdict := salt.CheckCall(call, config); {
	case verdict.AllowListed:
		add("Run page", "allow-listed")
	case verdict.Raw:
		add("Run page", "only with --allow-raw. "+verdict.Reason)
	default:
		add("Run page", "refused. "+verdict.Reason)
	}
	return lines
}
