package rolloutapi

import (
	"cmp"
	"context"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/idempotency"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/report"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/slicex"
	"github.com/saltern/saltern/web/api"
	"github.com/saltern/saltern/web/download"
)

// RolloutFilter selects rollouts.
type RolloutFilter struct {
	api.Paging
	Search  string `query:"q" doc:"A number, or part of a name or change reference."`
	NeedsMe bool   `query:"needs_me" doc:"Only those that wait for something that you can do."`
	Open    bool   `query:"open" doc:"Only those that are unfinished, or have a minion that is not settled."`
	Minion  string `query:"minion" doc:"Only those that include this minion."`
	api.Master
}

// RolloutMinionPath names a minion of a rollout.
type RolloutMinionPath struct {
	ID     int64  `path:"id"`
	Minion string `path:"minion"`
	api.Master
}

func (p RolloutMinionPath) name() fleet.Name {
	return fleet.Name{Master: p.Master.Master, ID: p.Minion}
}

func (h Handlers) rolloutsRoutes(r *api.Router) {
	rollouts := h.Rollouts
	const one = "/api/rollouts/{id}"
	reason := func(body Reason) string { return body.Reason }
	api.Add(r, api.Get("/api/rollouts", "list-rollouts", "List rollouts"), h.listRollouts)
	api.Add(r, api.Post("/api/rollouts", "create-rollout", "Start a dry run").Created().
		Described("It changes no minion. Get the rollout until its status is no longer `planning`, and read the plan in its minions' `changes`."), h.createRollout)
	api.Add(r, api.Get(one, "get-rollout", "Get a rollout"), h.getRollout)
	api.Add(r, api.Get(one+"/report.csv", "export-rollout", "Export a rollout's report as CSV"),
		func(ctx context.Context, actor permit.Actor, in *api.ID) (*api.File, error) {
			found, err := rollouts.Get(ctx, actor, in.ID)
			return api.Send(download.Sheet(report.RolloutSheet(found)), err)
		})
	api.Add(r, api.Post(one+"/replan", "replan-rollout", "Make a new plan for what is undone").Created(),
		func(ctx context.Context, actor permit.Actor, in *api.WithID[*Replanning]) (*api.Response[Rollout], error) {
			id, err := rollouts.Replan(ctx, actor, in.ID, api.OrZero(in.Body).WithoutRepositories...)
			return api.After(ctx, actor, h.getRollout, id, err)
		})
	api.Add(r, api.Post(one+"/reboots", "plan-rollout-reboots", "Plan the reboots that a finished rollout left").Created(),
		func(ctx context.Context, actor permit.Actor, in *api.ID) (*api.Response[Rollout], error) {
			id, err := rollouts.PlanReboots(ctx, actor, in.ID)
			return api.After(ctx, actor, h.getRollout, id, err)
		})
	api.Add(r, api.Post(one+"/promote", "promote-rollout", "Plan what succeeded in a finished rollout for other minions").Created().
		Described("The new rollout installs only versions that succeeded on the same release and architecture. Its minions' `left` has what was never tested."), h.promoteRollout)
	api.Add(r, api.Post(one+"/preview", "preview-rollout", "See the pace that some options give a plan").
		Described("It changes nothing."), h.previewRollout)
	api.Add(r, api.Post(one+"/apply", "apply-rollout", "Confirm a plan").Accepted().
		Described("The plan is applied at once, after its approval, or in its window. It needs `change_reference` and `confirm_real_apply`. "+
			"A refusal has the code `guard_refused`, and its `guards` names every guard that refused."), h.applyRollout)
	api.Add(r, api.Post(one+"/approve", "approve-rollout", "Approve a confirmed plan"),
		api.Updating(rollouts.Approve, func(body *Approval) string { return api.OrZero(body).Digest }, h.getRollout))
	api.Add(r, api.Post(one+"/decline", "decline-rollout", "Decline a confirmed plan"), api.Updating(rollouts.Decline, reason, h.getRollout))
	api.Add(r, api.Post(one+"/override", "override-rollout", "Ignore windows and freezes"), api.Updating(rollouts.Override, reason, h.getRollout))
	api.Add(r, api.Post(one+"/pause", "pause-rollout", "Start no more minions for now"), api.Doing(rollouts.Pause, h.getRollout))
	api.Add(r, api.Post(one+"/resume", "resume-rollout", "Accept the failures so far and go on"), api.Doing(rollouts.Resume, h.getRollout))
	api.Add(r, api.Post(one+"/cancel", "cancel-rollout", "Skip every minion that has not started"), api.Doing(rollouts.Cancel, h.getRollout))
	api.Add(r, api.Delete(one+"/minions/{minion}", "drop-rollout-minion", "Leave a minion out of a plan"),
		func(ctx context.Context, actor permit.Actor, in *RolloutMinionPath) (*api.Response[Rollout], error) {
			return api.After(ctx, actor, h.getRollout, in.ID, rollouts.Drop(ctx, actor, in.ID, in.name()))
		})
	api.Add(r, api.Post(one+"/minions/{minion}/settle", "settle-rollout-minion", "Settle a minion by hand"),
		func(ctx context.Context, actor permit.Actor, in *struct {
			RolloutMinionPath
			Body Settlement
		}) (*api.Response[Rollout], error) {
			err := rollouts.Settle(ctx, actor, in.ID, rollout.Settlement{Minion: in.name(), Succeeded: in.Body.Succeeded, Reason: in.Body.Reason})
			return api.After(ctx, actor, h.getRollout, in.ID, err)
		})
}

func (h Handlers) listRollouts(ctx context.Context, actor permit.Actor, in *RolloutFilter) (*api.Response[RolloutList], error) {
	query := rollout.Query{Search: in.Search, NeedsMe: in.NeedsMe, Open: in.Open, Page: in.Page()}
	if in.Minion != "" {
		// The permission comes first, so that its lack is not mistaken for a missing minion.
		if err := actor.Require(permit.ViewRollout); err != nil {
			return nil, err
		}
		minion, err := h.Fleet.GetOrDeleted(ctx, actor, fleet.Name{Master: in.Master.Master, ID: in.Minion})
		if err != nil {
			return nil, err
		}
		query.MinionRef = minion.Ref
	}
	summaries, err := h.Rollouts.List(ctx, actor, query)
	if err != nil {
		return nil, err
	}
	total, err := h.Rollouts.Count(ctx, actor, query)
	return api.Respond(RolloutList{total, slicex.Map(summaries, summaryOf)}, err)
}

func (h Handlers) createRollout(ctx context.Context, actor permit.Actor, in *struct {
	api.Master
	Repeatable
	Body NewRollout
}) (*repeatableRollout, error) {
	return h.once(ctx, actor, in.Repeatable, []any{"create", in.Master, in.Body}, func(claim idempotency.Claim) error {
		names, err := h.minionsOf(ctx, actor, in.Master.Master, in.Body)
		draft := rollout.Draft{Name: in.Body.Name, Minions: names, Matched: in.Body.Search != "", Scope: in.Body.Scope}
		if err == nil && in.Body.PresetID != 0 {
			draft, err = h.Rollouts.WithPreset(ctx, actor, draft, in.Body.PresetID)
		}
		if err == nil {
			_, err = h.Rollouts.CreateFrom(ctx, actor, draft, claim)
		}
		return err
	})
}

func (h Handlers) promoteRollout(ctx context.Context, actor permit.Actor, in *struct {
	ID int64 `path:"id"`
	api.Master
	Repeatable
	Body NewPromotion
}) (*repeatableRollout, error) {
	return h.once(ctx, actor, in.Repeatable, []any{"promote", in.ID, in.Master, in.Body}, func(claim idempotency.Claim) error {
		names, err := h.minionsOf(ctx, actor, in.Master.Master, NewRollout{MinionIDs: in.Body.MinionIDs, Search: in.Body.Search})
		if err == nil {
			_, err = h.Rollouts.Promote(ctx, actor, in.ID, rollout.Draft{Name: in.Body.Name, Minions: names, Matched: in.Body.Search != ""}, claim)
		}
		return err
	})
}

func (h Handlers) minionsOf(ctx context.Context, actor permit.Actor, master string, draft NewRollout) ([]fleet.Name, error) {
	names := api.Master{Master: master}.Named(draft.MinionIDs)
	if draft.Search == "" {
		return names, nil
	}
	if draft.MinionIDs != nil {
		return nil, fault.New(fault.Invalid, "bad_selection", "Give minion_ids or a search, not both.")
	}
	minions, err := h.Fleet.List(ctx, actor, fleet.Query{Search: draft.Search, Patchable: true})
	for _, minion := range minions {
		if master == "" || master == minion.Master {
			names = append(names, fleet.Name{Master: minion.Master, ID: minion.ID})
		}
	}
	return names, err
}

func (h Handlers) applyRollout(ctx context.Context, actor permit.Actor, in *struct {
	ID int64 `path:"id"`
	Repeatable
	Body *Confirmation
}) (*repeatableRollout, error) {
	return h.once(ctx, actor, in.Repeatable, []any{"apply", in.ID, in.Body}, func(claim idempotency.Claim) error {
		return h.Rollouts.ConfirmAnd(ctx, actor, in.ID, rollout.Confirmation(api.OrZero(in.Body)), claim)
	})
}

func (h Handlers) previewRollout(ctx context.Context, actor permit.Actor, in *api.WithID[*RolloutPreview]) (*api.Response[RolloutPace], error) {
	found, err := h.Rollouts.Get(ctx, actor, in.ID)
	if err != nil {
		return nil, err
	}
	pace, err := h.Rollouts.PaceOf(ctx, actor, found, *cmp.Or(api.OrZero(in.Body).Options, &found.Options))
	return api.Respond(RolloutPace{pace.Options, pace.Canary, api.OrEmpty(pace.Waves), pace.AtOnce, pace.Ready, pace.Tiers, pace.PassedOver}, err)
}

func (h Handlers) getRollout(ctx context.Context, actor permit.Actor, in *api.ID) (*api.Response[Rollout], error) {
	found, err := h.Rollouts.Get(ctx, actor, in.ID)
	return api.Respond(rolloutOf(found), err)
}
