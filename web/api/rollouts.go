package api

import (
	"context"
	"net/http"
	"time"

	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/salt"
)

// RolloutSummary describes a rollout without its minions.
type RolloutSummary struct {
	ID              int64         `json:"id"`
	Status          string        `json:"status" enum:"planning,planned,awaiting_approval,scheduled,running,paused,succeeded,failed,cancelled"`
	CreatedAt       time.Time     `json:"created_at"`
	CreatedBy       string        `json:"created_by"`
	ConfirmedAt     *time.Time    `json:"confirmed_at"`
	ConfirmedBy     *string       `json:"confirmed_by"`
	FinishedAt      *time.Time    `json:"finished_at"`
	ChangeReference *string       `json:"change_reference"`
	Scope           rollout.Scope `json:"scope"`
	MinionCount     int           `json:"minion_count"`
}

// Rollout is a rollout with its minions.
type Rollout struct {
	RolloutSummary
	Minions []RolloutMinion `json:"minions"`
}

// RolloutMinion is one minion's part in a rollout.
type RolloutMinion struct {
	ID           string        `json:"id"`
	Master       string        `json:"master"`
	Status       string        `json:"status" enum:"planning,planned,up_to_date,plan_failed,waiting,applying,rebooting,succeeded,failed,unknown,skipped"`
	Message      string        `json:"message"`
	Changes      []salt.Change `json:"changes" doc:"The plan."`
	Result       []salt.Change `json:"result" doc:"What the apply changed."`
	OtherChanges []string      `json:"other_changes" doc:"The states, other than packages, that the plan changes."`
	Excluded     []string      `json:"excluded" doc:"The patterns of the packages that were kept out of the plan."`
	Pinned       bool          `json:"pinned" doc:"Whether the minion installs exactly the plan's versions."`
	JID          *string       `json:"jid"`
}

// RolloutList is rollouts, newest first.
type RolloutList struct {
	Total    int              `json:"total"`
	Rollouts []RolloutSummary `json:"rollouts"`
}

// NewRollout says what to plan. Without a scope, that is every update.
type NewRollout struct {
	MinionIDs []string `json:"minion_ids" nullable:"false"`
	rollout.Scope
}

// Confirmation orders an apply. Its fields are optional so that the guards can name what is missing.
type Confirmation struct {
	ChangeReference string `json:"change_reference,omitempty"`
	Confirmed       bool   `json:"confirm_real_apply,omitempty"`
	AllowMany       bool   `json:"allow_more_than_eight_minions,omitempty"`
}

// Settlement is a person's finding on a minion whose outcome is unknown.
type Settlement struct {
	Succeeded bool   `json:"succeeded"`
	Reason    string `json:"reason" maxLength:"500"`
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

func (a *API) registerRollouts() {
	rollouts := a.console.Rollouts
	add(a, route{method: http.MethodGet, path: "/api/rollouts", id: "list-rollouts", summary: "List rollouts"}, a.listRollouts)
	add(a, route{method: http.MethodPost, path: "/api/rollouts", id: "create-rollout", summary: "Start a dry run", status: http.StatusCreated},
		func(ctx context.Context, actor permit.Actor, in *struct {
			Master
			Body NewRollout
		}) (*response[Rollout], error) {
			names := each(in.Body.MinionIDs, func(id string) fleet.Name { return fleet.Name{Master: in.Master.Master, ID: id} })
			id, err := rollouts.Create(ctx, actor, names, in.Body.Scope)
			return a.rolloutAfter(ctx, actor, id, err)
		})
	add(a, route{method: http.MethodGet, path: "/api/rollouts/{id}", id: "get-rollout", summary: "Get a rollout"},
		func(ctx context.Context, actor permit.Actor, in *RolloutPath) (*response[Rollout], error) {
			return a.rolloutAfter(ctx, actor, in.ID, nil)
		})
	add(a, route{method: http.MethodPost, path: "/api/rollouts/{id}/apply", id: "apply-rollout", summary: "Confirm a plan and apply it", status: http.StatusAccepted},
		func(ctx context.Context, actor permit.Actor, in *struct {
			RolloutPath
			Body *Confirmation
		}) (*response[Rollout], error) {
			var confirmation rollout.Confirmation
			if in.Body != nil {
				confirmation = rollout.Confirmation(*in.Body)
			}
			return a.rolloutAfter(ctx, actor, in.ID, rollouts.Confirm(ctx, actor, in.ID, confirmation))
		})
	add(a, route{method: http.MethodPost, path: "/api/rollouts/{id}/cancel", id: "cancel-rollout", summary: "Discard a plan"},
		func(ctx context.Context, actor permit.Actor, in *RolloutPath) (*response[Rollout], error) {
			return a.rolloutAfter(ctx, actor, in.ID, rollouts.Cancel(ctx, actor, in.ID))
		})
	add(a, route{method: http.MethodDelete, path: "/api/rollouts/{id}/minions/{minion}", id: "drop-rollout-minion", summary: "Leave a minion out of a plan"},
		func(ctx context.Context, actor permit.Actor, in *RolloutMinionPath) (*response[Rollout], error) {
			return a.rolloutAfter(ctx, actor, in.ID, rollouts.Drop(ctx, actor, in.ID, in.name()))
		})
	add(a, route{method: http.MethodPost, path: "/api/rollouts/{id}/minions/{minion}/settle", id: "settle-rollout-minion", summary: "Settle an unknown outcome"},
		func(ctx context.Context, actor permit.Actor, in *struct {
			RolloutMinionPath
			Body Settlement
		}) (*response[Rollout], error) {
			settlement := rollout.Settlement{Minion: in.name(), Succeeded: in.Body.Succeeded, Reason: in.Body.Reason}
			return a.rolloutAfter(ctx, actor, in.ID, rollouts.Settle(ctx, actor, in.ID, settlement))
		})
}

func (a *API) listRollouts(ctx context.Context, actor permit.Actor, in *Paging) (*response[RolloutList], error) {
	summaries, err := a.console.Rollouts.List(ctx, actor, rollout.Query{Page: in.page()})
	if err != nil {
		return nil, err
	}
	total, err := a.console.Rollouts.Count(ctx, actor, rollout.Query{})
	return respond(RolloutList{total, each(summaries, summaryOf)}, err)
}

// rolloutAfter answers with a rollout as it stands after an action, or with the action's error.
func (a *API) rolloutAfter(ctx context.Context, actor permit.Actor, id int64, actionErr error) (*response[Rollout], error) {
	if actionErr != nil {
		return nil, actionErr
	}
	found, err := a.console.Rollouts.Get(ctx, actor, id)
	return respond(Rollout{summaryOf(found.Summary), each(found.Hosts, func(host rollout.Host) RolloutMinion {
		return RolloutMinion{host.ID, host.Master, string(host.Status), host.Message, orEmpty(host.Plan), orEmpty(host.Result),
			orEmpty(host.OtherChanges), orEmpty(host.Excluded), host.Pinned, optional(host.JID)}
	})}, err)
}

func summaryOf(s rollout.Summary) RolloutSummary {
	return RolloutSummary{s.ID, string(s.Status), s.CreatedAt.UTC(), s.CreatedBy, utc(s.ConfirmedAt), optional(s.ConfirmedBy),
		utc(s.FinishedAt), optional(s.ChangeReference), s.Scope, s.Total}
}
