package salt

import (
	"context"
	"slices"

	"github.com/saltern/saltern/internal/ability"
	"github.com/saltern/saltern/internal/callformat"
)

// Scanner prepares minions for scanning. It installs no package.
type Scanner struct{ handle *handle }

// PatchStatus is Reader.PatchStatus with Config.StatusFunction.
func (s *Scanner) PatchStatus(ctx context.Context, ids, known []string) (Results[PatchStatus], error) {
	return s.handle.patchStatus(ctx, s.handle.master.config.StatusFunction, ids, known)
}

// StartPatchStatus is Reader.StartPatchStatus with Config.StatusFunction.
func (s *Scanner) StartPatchStatus(ctx context.Context, jid string, ids, known []string) (Submitted, error) {
	return s.handle.submit(ctx, jid, statusCall(s.handle.master.config.StatusFunction, ids, known))
}

// Setup starts a job that copies the formula's modules to the minions, over
// any older ones. It removes nothing, which Salt's own sync would.
func (s *Scanner) Setup(ctx context.Context, jid string, ids []string) (Submitted, error) {
	return s.submit(ctx, jid, ids, SetupState, false)
}

// PreviewSetup starts Setup as a test, which shows whether the minions find the formula on the master.
func (s *Scanner) PreviewSetup(ctx context.Context, jid string, ids []string) (Submitted, error) {
	return s.submit(ctx, jid, ids, SetupState, true)
}

// FromOldSetup reports that a run of SetupState came from a formula too old to copy its own
// files. "state_data: terse" hides the copying too, but only where the modules are in place.
func (r StateRun) FromOldSetup() bool {
	if len(r.States) != 1 {
		return false
	}
	facts, _ := decodeObject(r.States[0].fields[pillarKey])
	contract, _ := decode[int](facts["contract"])
	return !ability.Of(contract).Has(ability.CopyItself)
}

// Refresh starts a job that refreshes the minions' package lists.
func (s *Scanner) Refresh(ctx context.Context, jid string, ids []string) (Submitted, error) {
	return s.submit(ctx, jid, ids, RefreshState, false)
}

// submit leaves out an id that cannot be targeted, so that it does not stop a
// fleet-wide run. Like an unknown id, it is absent from Submitted.Minions.
func (s *Scanner) submit(ctx context.Context, jid string, ids []string, sls string, test bool) (Submitted, error) {
	ids = slices.DeleteFunc(slices.Clone(ids), aliasesAnotherID)
	return s.handle.submit(ctx, jid, s.handle.master.config.stateCall(ids, sls, test, nil))
}

// stateCall spells out what a minion's own configuration would otherwise decide.
// settings go under the formula's pillar key, unless there are none.
func (c Config) stateCall(ids []string, sls string, test bool, settings map[string]any) callformat.Call {
	// Anywhere but in kwarg, Salt would ignore "test" and apply for real.
	// A queued run would start at some later time, when its guards no longer hold.
	kwargs := map[string]any{"test": test, "queue": false}
	if c.Env != MinionsOwnEnv {
		kwargs["saltenv"] = c.Env
	}
	if len(settings) > 0 {
		kwargs["pillar"] = map[string]any{pillarKey: settings}
	}
	return callformat.Call{Client: callformat.LocalAsync, Target: listTarget(ids), Function: "state.apply", Args: []any{sls}, Kwargs: kwargs}
}
