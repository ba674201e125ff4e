package salt

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/saltern/saltern/internal/callformat"
	"github.com/saltern/saltern/internal/prose"
)

// FailureKind says what a minion gave in place of a good answer.
type FailureKind string

// The kinds of Failure.
const (
	StringResponse  FailureKind = "string_response"  // a string, which is how Salt reports most errors
	FalseResponse   FailureKind = "false_response"   // false, which stands for a dead minion in a synchronous call
	UnexpectedShape FailureKind = "unexpected_shape" // a value that is not what the function returns
	NotReturned     FailureKind = "not_returned"     // nothing, for an id that was listed
	ErrorList       FailureKind = "error_list"       // a list of strings, from a state run that could not start
	NonzeroRetcode  FailureKind = "nonzero_retcode"  // a well-formed value that Salt marked as failed
)

// Failure is why one minion has no good answer. Text is never empty, and may come from the minion.
type Failure struct {
	Kind FailureKind
	Text string
}

const (
	maxFailureText = 4000
	didNotReturn   = "Minion did not return"
)

var (
	functionMissing = regexp.MustCompile(`^'\w+\.\w+' is not available`)
	stateMissing    = regexp.MustCompile(`State '(\w+)\.\w+' was not found in SLS`)
)

// ModuleMissing reports that the minion lacks the function that was called, or
// the formula's state module. Scanner.Setup installs the formula's modules.
func (f Failure) ModuleMissing() bool {
	if state := stateMissing.FindStringSubmatch(f.Text); state != nil {
		return state[1] == formulaStateModule
	}
	return functionMissing.MatchString(f.Text)
}

// Silent reports that the minion did not answer at all.
func (f Failure) Silent() bool {
	return f.Kind == NotReturned || f.Kind == FalseResponse || (f.Kind == StringResponse && strings.HasPrefix(f.Text, didNotReturn))
}

// TimedOut reports whether Salt gave up waiting for its own master.
func (f Failure) TimedOut() bool { return strings.HasPrefix(f.Text, "Salt request timed out") }

func failure(kind FailureKind, text string) *Failure {
	return &Failure{Kind: kind, Text: cmp.Or(prose.Shorten(callformat.MaskSecrets(strings.TrimSpace(text)), maxFailureText), "The minion reported a failure, and gave no reason.")}
}

func wrongShape(format string, args ...any) *Failure {
	return failure(UnexpectedShape, "The minion's answer has the wrong shape: "+fmt.Sprintf(format, args...)+".")
}

// Result is one minion's answer. Value counts only when Failure is nil.
type Result[T any] struct {
	Value   T
	Failure *Failure
}

// Results holds a Result for every minion id that was listed, and for no other.
type Results[T any] map[string]Result[T]

// Failed returns the ids that have a Failure, sorted.
func (r Results[T]) Failed() []string {
	ids := slices.Sorted(maps.Keys(r))
	return slices.DeleteFunc(ids, func(id string) bool { return r[id].Failure == nil })
}

// AllSucceeded is false if any minion failed, and also if there was none.
func (r Results[T]) AllSucceeded() bool { return len(r) > 0 && len(r.Failed()) == 0 }

// Return is what one minion sent back, before any judgement.
type Return struct {
	Value json.RawMessage
	// Retcode is 0 where Salt gave none.
	Retcode int
	// Success is nil where Salt did not say.
	Success *bool
}

func (r Return) markedFailed() bool { return r.Retcode != 0 || (r.Success != nil && !*r.Success) }

func (r Return) retcodeText() string {
	if r.Retcode == 0 {
		return "Salt marked the run as failed."
	}
	return fmt.Sprintf("The run ended with return code %d.", r.Retcode)
}

// Failure judges the return of a function about which nothing is known, so
// that text, a list or any other shape may be a good answer. It is nil for success.
func (r Return) Failure() *Failure {
	text, isText := decodeString(r.Value)
	run := DecodeStateRun(r)
	switch {
	case len(r.Value) == 0:
		return notReturned()
	case isText && isSaltError(text):
		return failure(StringResponse, text)
	case len(run.Value.States) > 0:
		return run.Failure
	case r.markedFailed() && (run.Failure.Kind == StringResponse || run.Failure.Kind == ErrorList):
		return run.Failure
	case r.markedFailed():
		return failure(NonzeroRetcode, r.retcodeText())
	case r.Success == nil && string(r.Value) == "false":
		return errorValue(r.Value)
	}
	return nil
}

func isSaltError(text string) bool {
	return functionMissing.MatchString(text) || slices.ContainsFunc([]string{
		didNotReturn, "The minion function caused an exception", "Passed invalid arguments",
		"ERROR: ", "ERROR executing ", "Exception occurred in ",
	}, func(prefix string) bool { return strings.HasPrefix(strings.TrimSpace(text), prefix) })
}

func notReturned() *Failure { return failure(NotReturned, "The minion returned nothing.") }

// errorValue recognises the values that Salt puts in place of an answer.
func errorValue(raw json.RawMessage) *Failure {
	if len(raw) == 0 {
		return notReturned()
	}
	if raw[0] == '{' {
		return nil // Spares a large answer three more scans.
	}
	if text, ok := decodeString(raw); ok {
		if strings.HasPrefix(text, didNotReturn) {
			// The rest is advice for the command line, with a jid that differs every time.
			text, _, _ = strings.Cut(text, "\n")
		}
		if strings.TrimSpace(text) == "" {
			text = "The minion returned an empty string."
		}
		return failure(StringResponse, text)
	}
	if value, ok := decode[bool](raw); ok && !value {
		return failure(FalseResponse, "The minion did not answer.")
	}
	if lines, _ := decode[[]string](raw); len(lines) > 0 {
		return failure(ErrorList, strings.Join(lines, "\n"))
	}
	return nil
}

// decoder turns one minion's value into a T.
type decoder[T any] func(json.RawMessage) (T, *Failure)

// unlessError keeps Salt's error values away from a decoder.
func unlessError[T any](decodeShape decoder[T]) decoder[T] {
	return func(raw json.RawMessage) (T, *Failure) {
		if failed := errorValue(raw); failed != nil {
			var zero T
			return zero, failed
		}
		return decodeShape(raw)
	}
}

func collect[T any](ids []string, returns object, decodeOne decoder[T]) Results[T] {
	results := make(Results[T], len(ids))
	for _, id := range ids {
		var result Result[T]
		if raw, returned := returns[id]; returned {
			result.Value, result.Failure = decodeOne(raw)
		} else {
			result.Failure = notReturned()
		}
		results[id] = result
	}
	return results
}
