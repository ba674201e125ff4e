package salt

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/saltern/saltern/internal/prose"
	"github.com/saltern/saltern/internal/slicex"
)

// StateRun is one minion's answer to state.apply or its like.
type StateRun struct {
	// States are in the order in which they ran.
	States []State
}

// State is the outcome of one state.
type State struct {
	ID string
	// Function has the form "pkg.uptodate".
	Function           string
	Name, SLS, Comment string
	// Result is nil where a dry run found something to change.
	Result   *bool
	Changes  json.RawMessage
	Duration time.Duration

	order  float64
	fields object
}

// Failed reports whether the state's result is false.
func (s State) Failed() bool { return s.Result != nil && !*s.Result }

// Changed reports whether the state changed something, or in a dry run would.
func (s State) Changed() bool {
	if changes, ok := decodeObject(s.Changes); ok {
		return len(changes) > 0 || s.Result == nil
	}
	return s.Result == nil || (len(s.Changes) > 0 && !isNull(s.Changes))
}

// Failed returns the states whose result is false.
func (r StateRun) Failed() []State {
	return slicex.Filter(r.States, State.Failed)
}

// DecodeStateRun reads a state run. {}, a string and a list of strings are
// failures. A run with a failed state or a non-zero return code is a
// NonzeroRetcode failure whose Value still holds every state.
func DecodeStateRun(ret Return) Result[StateRun] {
	if failed := errorValue(ret.Value); failed != nil {
		return Result[StateRun]{Failure: withEnvRemedy(failed)}
	}
	entries, isObject := decodeObject(ret.Value)
	if isObject && len(entries) == 0 {
		return Result[StateRun]{Failure: wrongShape(`it holds no states. With "state_data: terse", a minion leaves out those that changed nothing`)}
	}
	if len(entries) == 0 {
		return Result[StateRun]{Failure: wrongShape("it holds no states")}
	}
	var run StateRun
	for _, key := range sortedKeys(entries) {
		state, ok := decodeState(key, entries[key])
		if !ok {
			return Result[StateRun]{Failure: wrongShape("%q is not the result of a state", prose.Shorten(key, 80))}
		}
		run.States = append(run.States, state)
	}
	slices.SortStableFunc(run.States, func(a, b State) int { return cmp.Compare(a.order, b.order) })

	if only := &run.States[0]; only.SLS == SetupState && run.FromOldSetup() && stateMissing.MatchString(only.Comment) {
		only.Comment = strings.TrimSpace(only.Comment) + "\nThe master has an older formula, which cannot copy itself. Replace it with \"saltern formula --force\"."
	}

	var problems []string
	for _, state := range run.Failed() {
		problem := strings.TrimSpace(state.Comment)
		// The formula's own states say what went wrong in whole sentences, and their ids mean nothing to a user.
		if problem == "" || !strings.HasPrefix(state.Function, formulaStateModule+".") {
			problem = fmt.Sprintf("State %s failed: %s", state.ID, problem)
		}
		problems = append(problems, problem)
	}
	if len(problems) == 0 && ret.markedFailed() {
		problems = []string{ret.retcodeText()}
	}
	if len(problems) > 0 {
		return Result[StateRun]{Value: run, Failure: failure(NonzeroRetcode, strings.Join(problems, "\n"))}
	}
	return Result[StateRun]{Value: run}
}

var formulaNotInEnv = regexp.MustCompile(`(?m)^No matching sls found for 'patch\.(setup|refresh|apply|hook|reboot|download)' in env `)

// WrongEnv reports that the minion could not use the formula from the environment that it was told to.
func (f Failure) WrongEnv() bool {
	return f.envLocked() || f.Kind == ErrorList && formulaNotInEnv.MatchString(f.Text)
}

// SaysNoSuchState reports whether a failure's text holds Salt's words for a state that is not in its file_roots. Salt has no code for that.
func SaysNoSuchState(text string) bool { return strings.Contains(text, "No matching sls") }

func (f Failure) envLocked() bool {
	return f.Kind == StringResponse && strings.Contains(f.Text, "lock_saltenv is enabled")
}

func withEnvRemedy(f *Failure) *Failure {
	switch {
	case f.envLocked():
		return failure(f.Kind, f.Text+". Put the formula in the minion's environment, and set --salt-env to that or to "+MinionsOwnEnv+".")
	case f.WrongEnv():
		return failure(f.Kind, f.Text+". Put the formula in that environment, or set --salt-env to the one that has it.")
	}
	return f
}

// decodeState reads an entry whose key is "module_|-id_|-name_|-function".
func decodeState(key string, raw json.RawMessage) (State, bool) {
	parts := strings.Split(key, "_|-")
	fields, _ := decodeObject(raw)
	r := &fieldReader{fields: fields}
	result := nullable[*bool](r, "result")
	if len(parts) < 4 || r.bad != "" {
		return State{}, false
	}
	state := State{
		// A state whose requisite failed may lack both fields.
		ID:       cmp.Or(fields.text("__id__"), parts[1]),
		Name:     cmp.Or(fields.text("name"), parts[2]),
		Function: parts[0] + "." + parts[len(parts)-1],
		SLS:      fields.text("__sls__"),
		Comment:  fields.text("comment"),
		Result:   result,
		Changes:  fields["changes"],
		fields:   fields,
	}
	// The formula makes up this change where "state_data: terse" would drop a state that has none.
	if changes, _ := decodeObject(state.Changes); parts[0] == formulaStateModule && len(changes) == 1 && changes.text(pillarKey) == "unchanged" {
		state.Changes = json.RawMessage("{}")
	}
	if lines, ok := decode[[]string](fields["comment"]); ok {
		state.Comment = strings.Join(lines, "\n")
	}
	state.order, _ = decode[float64](fields["__run_num__"])
	milliseconds, _ := decode[float64](fields["duration"])
	state.Duration = time.Duration(min(max(milliseconds, 0), 1e12) * float64(time.Millisecond))
	return state, true
}
