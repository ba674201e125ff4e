package jobs

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/saltern/saltern/internal/callformat"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/permit"
)

// Draft is what a user typed: pasted text or, if there is none, a form.
type Draft struct {
	// Master is needed only if there are several.
	Master string
	Text   string
	Format callformat.Format
	// Form's target also serves the calls in Text that name none, such as a state's.
	Form callformat.Form
}

// Parse reads the draft's calls. A fault in the input is Invalid, with a *callformat.Error as its cause.
func (d Draft) Parse() (callformat.Parsed, error) {
	parsed, err := d.parse()
	if err == nil {
		return parsed, nil
	}
	if _, inInput := errors.AsType[*callformat.Error](err); inInput {
		err = &fault.Error{Kind: fault.Invalid, Code: "bad_call", Message: "The call cannot be read: " + err.Error() + ".", Cause: err}
	}
	return parsed, err
}

func (d Draft) parse() (callformat.Parsed, error) {
	if strings.TrimSpace(d.Text) == "" {
		if strings.TrimSpace(d.Form.Function) == "" {
			return callformat.Parsed{}, fault.New(fault.Invalid, "bad_call", "Give a call, such as test.ping on the target *.")
		}
		call, notes, err := d.Form.Call()
		return callformat.Parsed{Calls: []callformat.Call{call}, Notes: notes}, err
	}
	if d.Format != callformat.Detect && d.Format.Name() == "" {
		return callformat.Parsed{}, fault.New(fault.Invalid, "bad_call", "There is no such format.")
	}
	parsed, err := callformat.Parse(d.Text, d.Format)
	if err != nil || strings.TrimSpace(d.Form.Target) == "" {
		return parsed, err
	}
	given, _, err := callformat.Form{Target: d.Form.Target, TargetType: d.Form.TargetType, Function: "test.ping"}.Call()
	used := false
	for i, call := range parsed.Calls {
		if call.LacksTarget() {
			parsed.Calls[i].Target, used = given.Target, true
		}
	}
	parsed.Notes = slices.DeleteFunc(parsed.Notes, func(note string) bool { return note == callformat.NoTargetNote })
	if !used {
		parsed.Notes = append(parsed.Notes, "The target field was ignored: the text says where the call runs.")
	}
	return parsed, err
}

// spell writes calls as a command line or, where that would leave something out, as JSON.
func spell(calls ...callformat.Call) (string, error) {
	if written := callformat.Write(callformat.CLI, calls...); written.Reason == "" && len(written.Notes) == 0 {
		return written.Text, nil
	}
	written := callformat.Write(callformat.JSON, calls...)
	if written.Reason != "" {
		return "", fault.New(fault.Invalid, "bad_call", "The call cannot be written down: %s.", written.Reason)
	}
	return written.Text, nil
}

// Again returns a draft of the call that a job made, as far as the actor may see it.
func (s *Service) Again(ctx context.Context, actor permit.Actor, name Name) (Draft, error) {
	job, err := s.Get(ctx, actor, name)
	if err != nil {
		return Draft{}, err
	}
	// Hiding ids drops some things without a trace: an excluded host, or test=True if a minion is called "test".
	if job.Withheld != "" || job.lacksIDs && !strings.Contains(encode([]any{job.Args, job.Kwargs}), hiddenText) {
		job.Args = append(job.Args, hiddenText)
	}
	low := map[string]any{"client": job.Client, "fun": job.Function, "arg": append([]any{}, job.Args...)}
	if len(job.Kwargs) > 0 {
		low["kwarg"] = job.Kwargs
	}
	if job.Client == callformat.Local {
		low["tgt"], low["tgt_type"] = job.Target, cmp.Or(job.TargetType, "list")
		if low["tgt_type"] == "list" {
			if low["tgt"], err = s.Minions(ctx, actor, job); err != nil {
				return Draft{}, err
			}
		}
	}
	draft := Draft{Master: job.Master, Text: encode([]any{low})}
	if parsed, unreadable := draft.Parse(); unreadable == nil {
		draft.Text, err = spell(parsed.Calls...)
	}
	return draft, err
}
