package rolloutapi

import (
	"context"

	"github.com/saltern/saltern/internal/changecheck"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/web/api"
)

// ChangeCheck is the check of change references. Its secret is never returned.
type ChangeCheck changecheck.Saved

// ChangeCheckDraft replaces the check's settings.
type ChangeCheckDraft changecheck.Draft

// ChangeCheckReference names the reference to try.
type ChangeCheckReference struct {
	ChangeReference string `json:"change_reference"`
}

// ChangeCheckVerdict is what came of trying one.
type ChangeCheckVerdict changecheck.Verdict

func (h Handlers) changeCheckRoutes(r *api.Router) {
	const path = "/api/settings/approvals/check"
	read := func(ctx context.Context, actor permit.Actor, _ *api.None) (*api.Revised[ChangeCheck], error) {
		saved, err := h.Changes.Get(ctx, actor)
		return api.RespondRevised(ChangeCheck(saved), saved.Fields(), err)
	}
	set := func(ctx context.Context, actor permit.Actor, draft ChangeCheckDraft) error {
		return h.Changes.Set(ctx, actor, changecheck.Draft(draft))
	}
	api.Add(r, api.Get(path, "get-change-check", "Get the check of change references"), read)
	api.Add(r, api.Put(path, "set-change-check", "Set the check of change references"), api.Setting(set, read))
	api.Add(r, api.Post(path+"/test", "test-change-check", "Try the check of change references").Described("It uses the saved settings, even while the check is off."),
		func(ctx context.Context, actor permit.Actor, in *struct{ Body ChangeCheckReference }) (*api.Response[ChangeCheckVerdict], error) {
			verdict, err := h.Changes.Try(ctx, actor, in.Body.ChangeReference)
			return api.Respond(ChangeCheckVerdict(verdict), err)
		})
}
