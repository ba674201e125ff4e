package salt

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

// The ids of the states that admit a hook and a reboot on the host.
const (
	hookStateID   = "patch-hook"
	rebootStateID = "patch-reboot"
)

const maxHookName = 100

var hookNamePattern = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_-]*(\.[A-Za-z0-9_][A-Za-z0-9_-]*)*$`)

// StepRequest is a hook or a reboot, with the evidence that it is safe.
type StepRequest struct {
	// JID comes from NewJID. Store it before the step is sent.
	JID             string
	Minions         []string
	ChangeReference string
	// Running is a fresh answer from Reader.Running. A missing or failed entry refuses.
	Running Results[[]RunningJob]
	// Hook is the NAME of the SLS patch.hooks.NAME. Empty means a reboot.
	Hook string
	// RunID must be new to each host: one id serves one apply, hook or reboot.
	RunID   string
	StartBy time.Time
	BootIDs map[string]string
}

// CheckHookName returns why name cannot follow "patch.hooks.", or nil.
func CheckHookName(name string) error {
	switch {
	case len(name) > maxHookName:
		return fmt.Errorf("a hook's name has at most %d characters", maxHookName)
	case strings.HasPrefix(name, hookPrefix):
		return fmt.Errorf("name the hook %q without %q", name, hookPrefix)
	case !hookNamePattern.MatchString(name):
		return fmt.Errorf("%q is not a hook's name: use letters, digits, \"_\" and \"-\", with dots between parts, as in drain or k8s.drain", name)
	}
	return nil
}

// ClearStep is Clear for a hook or a reboot. Neither has a dry run, and the
// rollout that they belong to has been confirmed, with its size, as a whole.
func (a *Applier) ClearStep(req StepRequest) (*Clearance, error) {
	now := a.handle.master.config.Now()
	refusals := slices.DeleteFunc(CheckGuards(ApplyRequest{
		Minions: req.Minions, ChangeReference: req.ChangeReference, Running: req.Running, Confirmed: true, AllowMoreThanEight: true,
	}, now, 0), func(refusal Refusal) bool { return refusal.Guard == GuardDryRun })
	body, err := encodeStep(req, a.handle.master.config, now)
	if err != nil {
		what := "hook"
		if req.Hook == "" {
			what = "reboot"
		}
		refusals = append(refusals, Refusal{Guard: GuardRequest, Message: fmt.Sprintf("The %s cannot be sent: %v.", what, err)})
	}
	if len(refusals) > 0 {
		return nil, refusals
	}
	return a.clearance(body, now.Add(clearanceLife)), nil
}

func encodeStep(req StepRequest, config Config, now time.Time) ([]byte, error) {
	if !isNewJID(req.JID) {
		return nil, errors.New("its job id is not 20 digits")
	}
	settings, err := runTicket(req.Minions, req.RunID, req.StartBy, req.BootIDs, now)
	if err != nil {
		return nil, err
	}
	sls := RebootState
	if req.Hook != "" {
		if err := CheckHookName(req.Hook); err != nil {
			return nil, err
		}
		sls, settings["hook"] = HookState, req.Hook
	}
	return encodeCall(config.stateCall(req.Minions, sls, false, settings), req.JID)
}

// StepRun is one minion's answer to a hook or a reboot.
type StepRun struct {
	// Problem is empty only when the formula's state is there and passed, every
	// state passed for real, and a hook had at least one state. For a reboot
	// that means only that it is scheduled.
	Problem string
	// Failure is Salt's own account of what went wrong, if it has one.
	Failure *Failure
	// Refused is the formula's reason for doing nothing, such as "repeat".
	Refused string
	// BusyWith names the program that a run refused as "busy" would have had to wait for.
	BusyWith string
	// Preview means that nothing was done: some state only said what it would do.
	Preview bool
}

// DecodeStepRun reads one minion's return from a job that ClearStep cleared.
func DecodeStepRun(ret Return) StepRun {
	states := DecodeStateRun(ret)
	run := StepRun{Failure: states.Failure, Preview: slices.ContainsFunc(states.Value.States, func(s State) bool { return s.Result == nil })}
	own := wrongShape("it has neither the state %s nor %s", hookStateID, rebootStateID)
	if i := slices.IndexFunc(states.Value.States, isStepState); i >= 0 {
		own = run.readStepState(states.Value.States[i])
		if states.Value.States[i].Failed() {
			states.Failure = own
		}
	}
	if failed := cmp.Or(states.Failure, own); failed != nil {
		run.Problem = failed.Text
	}
	return run
}

func isStepState(state State) bool {
	return state.fields[pillarKey] != nil && (state.ID == hookStateID || state.ID == rebootStateID)
}

func (run *StepRun) readStepState(state State) *Failure {
	fields, _ := decodeObject(state.fields[pillarKey])
	r := &fieldReader{fields: fields}
	need[int](r, "contract")
	run.Refused, run.BusyWith = optional[string](r, "refused"), optional[string](r, "busy_with")
	hookStates := optional[int](r, "hook_states")
	switch {
	case r.bad != "":
		return wrongShape("the %s of the state %s is missing or invalid", r.bad, state.ID)
	case run.Refused != "":
		return failure(NonzeroRetcode, fmt.Sprintf("The minion refused the run (%s): %s", run.Refused, state.Comment))
	case state.Failed():
		return failure(NonzeroRetcode, cmp.Or(strings.TrimSpace(state.Comment), "The state "+state.ID+" failed."))
	case run.Preview:
		return failure(NonzeroRetcode, "Nothing was done: the minion only said what it would do, though it was sent test=False.")
	case state.ID == hookStateID && hookStates < 1:
		return wrongShape("the hook ran no state")
	}
	return nil
}
