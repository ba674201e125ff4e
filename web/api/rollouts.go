package api

import (
	"cmp"
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/idempotency"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/report"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/slicex"
)

// RolloutFilter selects rollouts.
type RolloutFilter struct {
	Paging
	Search  string `query:"q" doc:"A number, or part of a name or change reference."`
	NeedsMe bool   `query:"needs_me" doc:"Only those that wait for something that you can do."`
	Open    bool   `query:"open" doc:"Only those that are unfinished, or have a minion that is not settled."`
	Minion  string `query:"minion" doc:"Only those that include this minion."`
	Master
}

// RolloutPath names a rollout.
type RolloutPath struct {
	ID int64 `path:"id"`
}

// RolloutMinionPath names a minion of a rollout.
type RolloutMinionPath struct {
	RolloutPath
	Minion string `path:"minion"`
	Master
}

func (p RolloutMinionPath) name() fleet.Name {
	return fleet.Name{Master: p.Master.Master, ID: p.Minion}
}

func (p RolloutPath) rolloutID() int64 { return p.ID }

// rolloutInput is a request about a rollout, with a body.
type rolloutInput[Body any] struct {
	RolloutPath
	Body Body
}

// steer registers an action on a rollout, which answers with the rollout as it then stands.
func steer[In interface{ rolloutID() int64 }](a *API, r route, act func(ctx context.Context, actor permit.Actor, in In) error) {
	r.path = "/api/rollouts/{id}" + r.path
	add(a, r, func(ctx context.Context, actor permit.Actor, in *In) (*response[Rollout], error) {
		return a.rolloutAfter(ctx, actor, (*in).rolloutID(), act(ctx, actor, *in))
	})
}

func (a *API) registerRollouts() {
	rollouts := a.console.Rollouts
	post := func(name, summary string) route {
		return route{method: http.MethodPost, path: "/" + name, id: name + "-rollout", summary: summary}
	}
	plain := func(act func(context.Context, permit.Actor, int64) error) func(context.Context, permit.Actor, RolloutPath) error {
		return func(ctx context.Context, actor permit.Actor, in RolloutPath) error { return act(ctx, actor, in.ID) }
	}
	reasoned := func(act func(context.Context, permit.Actor, int64, string) error) func(context.Context, permit.Actor, rolloutInput[Reason]) error {
		return func(ctx context.Context, actor permit.Actor, in rolloutInput[Reason]) error {
			return act(ctx, actor, in.ID, in.Body.Reason)
		}
	}
	add(a, route{method: http.MethodGet, path: "/api/rollouts", id: "list-rollouts", summary: "List rollouts"}, a.listRollouts)
	add(a, route{method: http.MethodPost, path: "/api/rollouts", id: "create-rollout", summary: "Start a dry run", status: http.StatusCreated,
		description: "It changes no minion. Get the rollout until its status is no longer `planning`, and read the plan in its minions' `changes`."}, a.createRollout)
	add(a, route{method: http.MethodGet, path: "/api/rollouts/{id}", id: "get-rollout", summary: "Get a rollout"},
		func(ctx context.Context, actor permit.Actor, in *RolloutPath) (*response[Rollout], error) {
			return a.rolloutAfter(ctx, actor, in.ID, nil)
		})
	add(a, route{method: http.MethodGet, path: "/api/rollouts/{id}/report.csv", id: "export-rollout", summary: "Export a rollout's report as CSV"},
		func(ctx context.Context, actor permit.Actor, in *RolloutPath) (*huma.StreamResponse, error) {
			found, err := rollouts.Get(ctx, actor, in.ID)
			return a.sheet(ctx, report.RolloutSheet(found)), err
		})
	followUp := func(r route, plan func(context.Context, permit.Actor, int64) (int64, error)) {
		r.path, r.status = "/api/rollouts/{id}"+r.path, http.StatusCreated
		add(a, r, func(ctx context.Context, actor permit.Actor, in *RolloutPath) (*response[Rollout], error) {
			id, err := plan(ctx, actor, in.ID)
			return a.rolloutAfter(ctx, actor, id, err)
		})
	}
	followUp(post("replan", "Make a new plan for what is undone"), rollouts.Replan)
	followUp(route{method: http.MethodPost, path: "/reboots", id: "plan-rollout-reboots", summary: "Plan the reboots that a finished rollout left"}, rollouts.PlanReboots)
	add(a, route{method: http.MethodPost, path: "/api/rollouts/{id}/preview", id: "preview-rollout", summary: "See the pace that some options give a plan",
		description: "It changes nothing."}, a.previewRollout)
	add(a, route{method: http.MethodPost, path: "/api/rollouts/{id}/apply", id: "apply-rollout", summary: "Confirm a plan", status: http.StatusAccepted,
		description: "The plan is applied at once, after its approval, or in its window. It needs `change_reference` and `confirm_real_apply`. " +
			"A refusal has the code `guard_refused`, and its `guards` names every guard that refused."}, a.applyRollout)
	steer(a, post("approve", "Approve a confirmed plan"), func(ctx context.Context, actor permit.Actor, in rolloutInput[*Approval]) error {
		return rollouts.Approve(ctx, actor, in.ID, orZero(in.Body).Digest)
	})
	steer(a, post("decline", "Decline a confirmed plan"), reasoned(rollouts.Decline))
	steer(a, post("override", "Ignore windows and freezes"), reasoned(rollouts.Override))
	steer(a, post("pause", "Start no more minions for now"), plain(rollouts.Pause))
	steer(a, post("resume", "Accept the failures so far and go on"), plain(rollouts.Resume))
	steer(a, post("cancel", "Skip every minion that has not started"), plain(rollouts.Cancel))
	steer(a, route{method: http.MethodDelete, path: "/minions/{minion}", id: "drop-rollout-minion", summary: "Leave a minion out of a plan"},
		func(ctx context.Context, actor permit.Actor, in RolloutMinionPath) error {
			return rollouts.Drop(ctx, actor, in.ID, in.name())
		})
	steer(a, route{method: http.MethodPost, path: "/minions/{minion}/settle", id: "settle-rollout-minion", summary: "Settle a minion by hand"},
		func(ctx context.Context, actor permit.Actor, in struct {
			RolloutMinionPath
			Body Settlement
		}) error {
			return rollouts.Settle(ctx, actor, in.ID, rollout.Settlement{Minion: in.name(), Succeeded: in.Body.Succeeded, Reason: in.Body.Reason})
		})
}

func (a *API) listRollouts(ctx context.Context, actor permit.Actor, in *RolloutFilter) (*response[RolloutList], error) {
	query := rollout.Query{Search: in.Search, NeedsMe: in.NeedsMe, Open: in.Open, Page: in.page()}
	if in.Minion != "" {
		// The permission comes first, so that its lack is not mistaken for a missing minion.
		if err := actor.Require(permit.ViewRollout); err != nil {
			return nil, err
		}
		minion, err := a.console.Fleet.Recall(ctx, actor, fleet.Name{Master: in.Master.Master, ID: in.Minion})
		if err != nil {
			return nil, err
		}
		query.MinionRef = minion.Ref
	}
	summaries, err := a.console.Rollouts.List(ctx, actor, query)
	if err != nil {
		return nil, err
	}
	total, err := a.console.Rollouts.Count(ctx, actor, query)
	return respond(RolloutList{total, slicex.Map(summaries, summaryOf)}, err)
}

func (a *API) createRollout(ctx context.Context, actor permit.Actor, in *struct {
	Master
	Repeatable
	Body NewRollout
}) (*repeatableRollout, error) {
	return a.once(ctx, actor, in.Repeatable, []any{"create", in.Master, in.Body}, func(claim idempotency.Claim) error {
		names, err := a.minionsOf(ctx, actor, in.Master.Master, in.Body)
		if err == nil {
			_, err = a.console.Rollouts.CreateFrom(ctx, actor, rollout.Draft{Name: in.Body.Name, Minions: names, Matched: in.Body.Search != "", Scope: in.Body.Scope}, claim)
		}
		return err
	})
}

func (a *API) minionsOf(ctx context.Context, actor permit.Actor, master string, draft NewRollout) ([]fleet.Name, error) {
	names := Master{master}.named(draft.MinionIDs)
	if draft.Search == "" {
		return names, nil
	}
	if draft.MinionIDs != nil {
		return nil, fault.New(fault.Invalid, "bad_selection", "Give minion_ids or a search, not both.")
	}
	minions, err := a.console.Fleet.List(ctx, actor, fleet.Query{Search: draft.Search, Patchable: true})
	for _, minion := range minions {
		if master == "" || master == minion.Master {
			names = append(names, fleet.Name{Master: minion.Master, ID: minion.ID})
		}
	}
	return names, err
}

func (a *API) applyRollout(ctx context.Context, actor permit.Actor, in *struct {
	RolloutPath
	Repeatable
	Body *Confirmation
}) (*repeatableRollout, error) {
	return a.once(ctx, actor, in.Repeatable, []any{"apply", in.ID, in.Body}, func(claim idempotency.Claim) error {
		return a.console.Rollouts.ConfirmAnd(ctx, actor, in.ID, rollout.Confirmation(orZero(in.Body)), claim)
	})
}

func (a *API) previewRollout(ctx context.Context, actor permit.Actor, in *rolloutInput[*RolloutTrial]) (*response[RolloutPace], error) {
	found, err := a.console.Rollouts.Get(ctx, actor, in.ID)
	if err != nil {
		return nil, err
	}
	pace, err := a.console.Rollouts.PaceOf(ctx, actor, found, *cmp.Or(orZero(in.Body).Options, &found.Options))
	return respond(RolloutPace{pace.Options, pace.Canary, orEmpty(pace.Waves), pace.AtOnce, pace.Ready}, err)
}

// rolloutAfter answers with a rollout as it stands after an action, or with the action's error.
func (a *API) rolloutAfter(ctx context.Context, actor permit.Actor, id int64, actionErr error) (*response[Rollout], error) {
	if actionErr != nil {
		return nil, actionErr
	}
	found, err := a.console.Rollouts.Get(ctx, actor, id)
	return respond(rolloutOf(found), err)
}
