package callformat

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/saltern/saltern/internal/prose"
)

const (
	// expansionBudget bounds the work that YAML aliases and Python variables can ask for.
	// Text of MaxBytes without them stays under it.
	expansionBudget = 24 * MaxBytes
	nodeCost        = 16
	maxNotes        = 50
)

// reader holds one parse. Its first failure sticks and later steps yield zero values,
// so that the readers of each format can be written straight through.
type reader struct {
	source
	format Format
	calls  []Call
	notes  []string
	budget int
	err    *Error
}

func newReader() *reader { return &reader{budget: expansionBudget} }

func (r *reader) ok() bool { return r.err == nil }

func (r *reader) fail(at position, format string, args ...any) {
	if r.ok() {
		line, column := r.locate(at)
		r.err = &Error{Line: line, Column: column, Message: fmt.Sprintf(format, args...)}
	}
}

func (r *reader) note(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	switch {
	case len(r.notes) > maxNotes || slices.Contains(r.notes, text):
	case len(r.notes) == maxNotes:
		r.notes = append(r.notes, "Further notes are left out.")
	default:
		r.notes = append(r.notes, text)
	}
}

// spend charges one value to the budget and reports whether to go on.
func (r *reader) spend(at position, depth, size int) bool {
	r.budget -= nodeCost + size
	if depth > MaxDepth {
		r.fail(at, tooDeep)
	}
	if r.budget < 0 {
		r.fail(at, "aliases or variables expand to too much data")
	}
	return r.ok()
}

func (r *reader) add(at position, call Call) {
	if len(r.calls) == MaxCalls {
		r.fail(at, "the text holds more than %d calls", MaxCalls)
	}
	if !r.ok() {
		return
	}
	if err := call.Validate(); err != nil {
		r.fail(at, "%v", err)
		return
	}
	if call.LacksTarget() {
		r.note(NoTargetNote)
	}
	r.calls = append(r.calls, call)
}

// shown quotes a key or an option's name for a message. It is never given a value.
func shown(name string) string {
	return strconv.Quote(prose.Shorten(name, 40))
}
