package callformat

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/saltern/saltern/internal/slicex"
)

const (
	addTargetNote      = `Add "tgt" before sending this: the call has no target.`
	runsWhereTypedNote = "The call has no target, so this runs on the minion where it is typed."
)

// Written is calls in one format.
type Written struct {
	Format Format
	// Text is empty when Reason is not.
	Text string
	// Notes say what the text leaves out or adds, such as the target in a state file.
	Notes []string
	// Reason says why the format cannot express the calls.
	Reason string
}

// Write spells calls in a format, or gives the reason why it cannot. The text is read back
// first, so it never means anything else than the calls, but for what its notes say.
func Write(format Format, calls ...Call) Written {
	c, known := format.codec()
	w := &writer{format: format}
	if !known || len(calls) == 0 {
		w.refuse("there is no such format, or no call")
	}
	for _, call := range calls {
		if err := call.Validate(); err != nil {
			w.refuse("%v", err)
		}
		w.calls = append(w.calls, &call)
	}
	var text string
	if w.reason == "" {
		text = c.write(w)
	}
	if w.reason == "" {
		w.readBack(text)
	}
	if w.reason != "" {
		return Written{Format: format, Reason: w.reason}
	}
	return Written{Format: format, Text: text, Notes: w.notes}
}

// WriteAll is Write for each of Formats.
func WriteAll(calls ...Call) []Written {
	return slicex.Map(Formats(), func(format Format) Written { return Write(format, calls...) })
}

// writer holds one Write. A format trims calls to what it says, and never changes their maps.
type writer struct {
	format Format
	calls  []*Call
	notes  []string
	reason string
}

func (w *writer) refuse(format string, args ...any) {
	if w.reason == "" {
		w.reason = fmt.Sprintf(format, args...)
	}
}

func (w *writer) note(text string) {
	if !slices.Contains(w.notes, text) {
		w.notes = append(w.notes, text)
	}
}

func (w *writer) readBack(text string) {
	parsed, err := Parse(text, w.format)
	if fault, ok := errors.AsType[*Error](err); ok {
		w.refuse("the text would not read back: %s", fault.Message)
		return
	}
	if !slices.EqualFunc(parsed.Calls, w.calls, func(a Call, b *Call) bool { return a.Equal(*b) }) {
		w.refuse("this format would give an argument or option of the call another meaning")
	}
}

// Equal reports whether two calls are the same. Absent and empty parts count as alike.
func (c Call) Equal(other Call) bool {
	same := func(a, b any) bool { return reflect.DeepEqual(a, b) }
	return c.Client == other.Client && c.Function == other.Function &&
		(c.Target.Type == other.Target.Type || c.Target.IsZero()) &&
		c.Target.Expression == other.Target.Expression && slices.Equal(c.Target.IDs, other.Target.IDs) &&
		slices.EqualFunc(c.Args, other.Args, same) &&
		maps.EqualFunc(c.Kwargs, other.Kwargs, same) && maps.EqualFunc(c.Options, other.Options, same)
}

// keepOptions refuses options that the format lacks, but for those that only shape the reply.
func (w *writer) keepOptions(call *Call, supported ...string) {
	call.Options = maps.Clone(call.Options)
	for _, key := range slices.Sorted(maps.Keys(call.Options)) {
		switch {
		case slices.Contains(supported, key):
		case key == "timeout" || key == "full_return" || key == "gather_job_timeout":
			w.note("The option " + key + " is left out: this format has no place for it.")
			delete(call.Options, key)
		default:
			w.refuse("this format has no place for the option %s", key)
		}
	}
}

func (w *writer) dropAsync(call *Call) {
	if call.Client.async() {
		w.note("This format does not say whether to wait for the result.")
		call.Client = call.Client.Family()
	}
}

// onOneMinion trims a call for the formats that a minion runs by itself.
func (w *writer) onOneMinion(call *Call) {
	if call.Client.Family() != Local {
		w.refuse("this format runs functions on a minion, and a %s function runs on the master", call.Client.Family())
	}
	w.dropAsync(call)
	w.keepOptions(call)
	if !call.Target.IsZero() {
		w.note("The target is left out: this runs on each minion that is given the text.")
		call.Target = Target{}
	}
}

// setting is a key and its value, for formats that keep them in order.
type setting struct {
	key   string
	value any
}

func sortedSettings(values map[string]any) []setting {
	var settings []setting
	for _, key := range slices.Sorted(maps.Keys(values)) {
		settings = append(settings, setting{key, values[key]})
	}
	return settings
}

func targetSettings(target Target) []setting {
	switch {
	case target.IsZero():
		return nil
	case target.Type == "glob":
		return []setting{{"tgt", target.Expression}}
	case target.Type == "list":
		return []setting{{"tgt", anyList(target.IDs)}, {"tgt_type", "list"}}
	}
	return []setting{{"tgt", target.Expression}, {"tgt_type", target.Type}}
}

// argumentSettings gives "arg" and "kwarg", each only if needed, for a reader with the rule.
func argumentSettings(call Call, rule argumentRule) []setting {
	var settings []setting
	if len(call.Args) > 0 {
		args := slices.Clone(call.Args)
		for i, arg := range args {
			if _, isText := arg.(string); isText && rule == typed {
				args[i] = ArgumentText(arg)
			}
		}
		settings = append(settings, setting{"arg", args})
	}
	if len(call.Kwargs) > 0 {
		settings = append(settings, setting{"kwarg", call.Kwargs})
	}
	return settings
}

// lowstateSettings gives the keys of a request to salt-api, after "client".
func lowstateSettings(call Call) []setting {
	settings := append(targetSettings(call.Target), setting{"fun", call.Function})
	switch call.Client.Family() {
	case Local:
		settings = append(settings, argumentSettings(call, keywordsOnly)...)
	case Runner:
		settings = append(settings, argumentSettings(call, typed)...)
	default:
		if len(call.Args) > 0 || slices.ContainsFunc(sortedSettings(call.Kwargs), isLowstateKey) {
			return append(settings, setting{"arg", call.Args}, setting{"kwarg", call.Kwargs})
		}
		settings = append(settings, sortedSettings(call.Kwargs)...)
	}
	return append(settings, sortedSettings(call.Options)...)
}

// isLowstateKey reports a name that means something to Salt when it stands beside "fun".
func isLowstateKey(s setting) bool {
	return isCredential(s.key) ||
		slices.Contains([]string{"client", "fun", "arg", "kwarg", "cmd", "user", "key", "full_return", "print_event"}, s.key)
}
