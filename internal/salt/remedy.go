package salt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/saltern/saltern/internal/slicex"
)

const remedyStateID = "patch-remedy"

// RemedyRight is one that patching can do without.
func RemedyRight() Right {
	return onState(RemedyState, "restart services, and repair, hold or release packages")
}

// Step is one thing that a remedy does to a service or a package.
type Step struct {
	Action  string `json:"action" doc:"restart, hold or release; in a repair configure, triggers, reinstall, install or remove."`
	Name    string `json:"name"`
	Version string `json:"version,omitempty"`
}

// Change returns what a repair's step does to the package's version, if it installs another or removes it.
func (s Step) Change() (change Change, changes bool) {
	switch s.Action {
	case "install":
		return Change{Package: s.Name, New: s.Version}, true
	case "remove":
		return Change{Package: s.Name, Old: s.Version}, true
	}
	return Change{}, false
}

// Spared is a service or a package that a remedy leaves alone. Why is as in an Omission.
type Spared struct{ Name, Why string }

// Remedy is a run of RemedyState. It takes ability.Remedy.
type Remedy struct {
	// Name is "restart", "repair", "hold" or "release".
	Name string
	// Packages are those to hold or release, and Never the globs of the services not to restart.
	Packages, Never []string
	// Without is as in Sourcing.
	Without []string
	// Steps, unless nil, are all that it may do.
	Steps []Step
}

func (r Remedy) settings() map[string]any {
	settings := map[string]any{"remedy": r.Name}
	for key, list := range map[string][]string{"names": r.Packages, "never": r.Never, "without": r.Without} {
		if len(list) > 0 {
			settings[key] = list
		}
	}
	if r.Steps != nil {
		settings["steps"] = slicex.Map(r.Steps, func(step Step) any {
			return map[string]any{"action": step.Action, "name": step.Name, "version": step.Version}
		})
	}
	return settings
}

// PreviewRemedy is DryRun for a remedy.
func (a *Applier) PreviewRemedy(ctx context.Context, jid string, ids []string, remedy Remedy) (Submitted, error) {
	if err := checkExactIDs(ids); err != nil {
		return Submitted{}, refused("No dry run was sent: %v.", err)
	}
	return a.handle.submit(ctx, jid, a.handle.master.config.stateCall(ids, RemedyState, true, remedy.settings()))
}

// ClearRemedy is Clear for a remedy's reviewed steps.
func (a *Applier) ClearRemedy(remedy Remedy, req StepRequest) (*Clearance, error) {
	if len(remedy.Steps) == 0 {
		return nil, GuardError{cannotSend(remedy.Name, errors.New("it has no steps"))}
	}
	return a.clearStep(remedy.Name, RemedyState, remedy.settings(), req)
}

// DecodeRemedyRun reads one minion's return from a remedy or its dry run. It passes only if the formula's own state did.
func DecodeRemedyRun(ret Return) PatchRun {
	states := DecodeStateRun(ret)
	var run PatchRun
	own := wrongShape("it has no state %s", remedyStateID)
	for _, state := range states.Value.States {
		if state.ID == remedyStateID && state.fields[pillarKey] != nil {
			if own = run.readRemedyState(state); state.Failed() {
				states.Failure = own
			}
		}
	}
	if run.Failure = cmp.Or(states.Failure, own); run.Failure != nil {
		run.Problem = run.Failure.Text
	}
	return run
}

func (run *PatchRun) readRemedyState(state State) *Failure {
	run.Comment, run.Preview = strings.TrimSpace(state.Comment), state.Result == nil
	switch bad := run.readFormulaFields(state.fields[pillarKey]).bad; {
	case bad != "":
		return wrongShape("the %s of the state %s is missing or invalid", bad, state.ID)
	case run.Refused != "":
		return failure(NonzeroRetcode, fmt.Sprintf("The minion refused the run (%s): %s", run.Refused, run.Comment))
	case state.Failed():
		return failure(NonzeroRetcode, cmp.Or(run.Comment, "The state "+state.ID+" failed."))
	case run.Preview && len(run.Steps) == 0:
		return wrongShape("the remedy would do something, but does not say what")
	case slices.ContainsFunc(run.Steps, func(step Step) bool { return step.Action == "" || step.Name == "" }):
		return wrongShape("a step of the remedy has no action or no name")
	}
	return nil
}
