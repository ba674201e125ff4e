package salt

import (
	"context"
	"slices"

	"github.com/saltern/saltern/internal/lowdata"
)

const setupModules = "modules,states"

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

// Setup starts a job that copies the formula's modules to the minions.
func (s *Scanner) Setup(ctx context.Context, jid string, ids []string) (Submitted, error) {
	return s.submit(ctx, jid, ids, SetupState, map[string]any{"sync_mods": setupModules})
}

// Refresh starts a job that refreshes the minions' package lists.
func (s *Scanner) Refresh(ctx context.Context, jid string, ids []string) (Submitted, error) {
	return s.submit(ctx, jid, ids, RefreshState, nil)
}

// submit leaves out an id that cannot be targeted, so that it does not stop a
// fleet-wide run. Like an unknown id, it is absent from Submitted.Minions.
func (s *Scanner) submit(ctx context.Context, jid string, ids []string, sls string, kwargs map[string]any) (Submitted, error) {
	return s.handle.submit(ctx, jid, stateCall(slices.DeleteFunc(slices.Clone(ids), aliasesAnotherID), sls, kwargs))
}

func stateCall(ids []string, sls string, kwargs map[string]any) lowdata.Call {
	return lowdata.Call{Client: lowdata.LocalAsync, Target: listTarget(ids), Function: "state.apply", Args: []any{sls}, Kwargs: kwargs}
}
