package salt

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// The ids of the states that admit a hook and a reboot on the host.
const (
	hookStateID   = "patch-hook"
	rebootStateID = "patch-reboot"
)

const maxHookName = 100

var hookNamePattern = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_-]*(\.[A-Za-z0-9_][A-Za-z0-9_-]*)*$`)

// StepRequest is a hook, a reboot or a remedy, with the evidence that it is safe.
type StepRequest struct {
	// JID comes from NewJID. Store it before the step is sent.
	JID             string
	Minions         []string
	ChangeReference string
	// Running is a fresh answer from Reader.Running. A missing or failed entry refuses.
	Running Results[[]RunningJob]
	Ticket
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

// ClearHook is Clear for the SLS patch.hooks.NAME.
func (a *Applier) ClearHook(name string, req StepRequest) (*Clearance, error) {
	if err := CheckHookName(name); err != nil {
		return nil, GuardError{cannotSend("hook", err)}
	}
	return a.clearStep("hook", HookState, map[string]any{"hook": name}, req)
}

// ClearReboot is Clear for a reboot.
func (a *Applier) ClearReboot(req StepRequest) (*Clearance, error) {
	return a.clearStep("reboot", RebootState, nil, req)
}

// clearStep is for a state that installs no updates. The rollout that it belongs to has been confirmed, with its size, as a whole.
func (a *Applier) clearStep(what, sls string, settings map[string]any, req StepRequest) (*Clearance, error) {
	config := a.handle.master.config
	now := config.Now()
	refusals := slices.DeleteFunc(CheckGuards(ApplyRequest{
		Minions: req.Minions, ChangeReference: req.ChangeReference, Running: req.Running, Confirmed: true, AllowMoreThanEight: true,
	}, now, 0), func(refusal Refusal) bool { return refusal.Guard == GuardDryRun })
	body, err := req.encode(config, req.JID, req.Minions, sls, settings, now)
	if err != nil {
		refusals = append(refusals, cannotSend(what, err))
	}
	if len(refusals) > 0 {
		return nil, refusals
	}
	return a.clearance(body, now.Add(clearanceLife)), nil
}

// DecodeStepRun reads one minion's return from a hook or a reboot. A hook passes only
// if it had at least one state. That a reboot passed means only that it is scheduled.
func DecodeStepRun(ret Return) PatchRun {
	states := DecodeStateRun(ret)
	run := PatchRun{Failure: states.Failure, Preview: slices.ContainsFunc(states.Value.States, func(s State) bool { return s.Result == nil })}
	own := wrongShape("it has neither the state %s nor %s", hookStateID, rebootStateID)
	if i := slices.IndexFunc(states.Value.States, isStepState); i >= 0 {
		own = run.readStepState(states.Value.States[i])
		if states.Value.States[i].Failed() {
			states.Failure = own
		}
	}
	if failed := cmp.Or(states.Failure, own); failed != nil {
		run.Problem, run.Comment = failed.Text, failed.Text
	}
	return run
}

func isStepState(state State) bool {
	return state.fields[pillarKey] != nil && (state.ID == hookStateID || state.ID == rebootStateID)
}

func (run *PatchRun) readStepState(state State) *Failure {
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
