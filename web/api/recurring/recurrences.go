// Package recurringapi serves recurring rollouts as JSON.
package recurringapi

import (
	"context"
	"time"

	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/recurring"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/slicex"
	"github.com/saltern/saltern/web/api"
	maintenanceapi "github.com/saltern/saltern/web/api/maintenance"
)

// RecurrenceDraft defines a recurring rollout.
type RecurrenceDraft struct {
	Name      string        `json:"name"`
	Search    string        `json:"search" doc:"As in /api/minions?q=. It is run anew for each plan."`
	Scope     rollout.Scope `json:"scope" required:"false"`
	WindowID  int64         `json:"window_id"`
	LeadHours int           `json:"lead_hours" doc:"How long before each opening to plan."`

	Options         rollout.Options `json:"options" required:"false" doc:"What its plans are confirmed with. They can name no other window, start or override."`
	ChangeReference string          `json:"change_reference" required:"false" doc:"A standing approval needs one."`
	FollowsID       int64           `json:"follows_id,omitempty" doc:"The recurring rollout whose versions it promotes. It then takes that one's scope."`
	WaitHours       int             `json:"wait_hours,omitempty" doc:"How long after that one has passed its minions may start."`
}

func (d RecurrenceDraft) draft() recurring.Draft { return recurring.Draft(d) }

// Recurrence is a recurring rollout.
type Recurrence struct {
	ID int64 `json:"id"`
	RecurrenceDraft
	Owner      string             `json:"owner" doc:"The user as whom it acts: the last to save or resume it."`
	State      string             `json:"state" enum:"active,paused,stopped"`
	StopReason *string            `json:"stop_reason"`
	Next       *RecurrenceNext    `json:"next,omitempty" doc:"Absent unless it is active."`
	Results    []RecurrenceResult `json:"results" doc:"The latest 20 openings, newest first."`
	Digest     string             `json:"digest" doc:"What an approval would cover. Pass it back when approving."`
	Approval   *StandingApproval  `json:"approval,omitempty" doc:"The latest standing approval. Absent if there has been none."`
}

// RecurrenceNext is the first opening that has no result yet.
type RecurrenceNext struct {
	PlansAt   time.Time `json:"plans_at"`
	OpensAt   time.Time `json:"opens_at"`
	FreezeIDs []int64   `json:"freeze_ids" doc:"The freezes that overlap the opening."`
}

// RecurrenceResult is what became of one opening.
type RecurrenceResult struct {
	OpensAt       time.Time `json:"opens_at"`
	At            time.Time `json:"at"`
	RolloutID     *int64    `json:"rollout_id"`
	RolloutStatus *string   `json:"rollout_status"`
	Message       string    `json:"message"`
}

// RecurrenceList is the recurring rollouts that the user may view.
type RecurrenceList struct {
	Total       int          `json:"total"`
	Recurrences []Recurrence `json:"recurrences"`
}

func recurrenceOf(r recurring.Recurrence) Recurrence {
	body := Recurrence{ID: r.ID, RecurrenceDraft: RecurrenceDraft(r.Draft), Owner: r.Owner, State: string(r.State), Digest: r.Digest, Approval: approvalOf(r.Approval),
		StopReason: api.Optional(r.StopReason), Results: slicex.Map(r.Results, recurrenceResultOf)}
	if r.Next != nil {
		body.Next = &RecurrenceNext{r.Next.PlansAt.UTC(), r.Next.Opening.Start.UTC(), maintenanceapi.FreezeIDs(r.Next.Freezes)}
	}
	return body
}

func recurrenceResultOf(r recurring.Result) RecurrenceResult {
	return RecurrenceResult{OpensAt: r.OpensAt.UTC(), At: r.At.UTC(), RolloutID: api.Optional(r.RolloutID), RolloutStatus: api.Optional(string(r.Status)), Message: r.Message}
}

// Handlers holds the services that the routes use.
type Handlers struct {
	Recurring *recurring.Service
}

// Routes adds the operations.
func (h Handlers) Routes(r *api.Router) {
	const all, one = "/api/recurrences", "/api/recurrences/{id}"
	api.Add(r, api.Get(all, "list-recurrences", "List recurring rollouts"), h.listRecurrences)
	api.Add(r, api.Post(all, "create-recurrence", "Create a recurring rollout").Created(), api.Creating(h.Recurring.Create, RecurrenceDraft.draft, h.getRecurrence))
	api.Add(r, api.Get(one, "get-recurrence", "Get a recurring rollout"), h.getRecurrence)
	api.Add(r, api.Put(one, "update-recurrence", "Redefine a recurring rollout, and own it"), api.Updating(h.Recurring.Update, RecurrenceDraft.draft, h.getRecurrence))
	api.Add(r, api.Post(one+"/pause", "pause-recurrence", "Pause a recurring rollout"), api.Doing(h.Recurring.Pause, h.getRecurrence))
	api.Add(r, api.Post(one+"/resume", "resume-recurrence", "Resume a recurring rollout, and own it"), api.Doing(h.Recurring.Resume, h.getRecurrence))
	api.Add(r, api.Post(one+"/approve", "approve-recurrence", "Give a recurring rollout a standing approval"), h.approveRecurrence)
	api.Add(r, api.Post(one+"/revoke", "revoke-recurrence", "Revoke a standing approval"), api.Doing(h.Recurring.Revoke, h.getRecurrence))
	api.Add(r, api.Get(one+"/cycle", "get-cycle", "Get the rings that a recurring rollout is one of"), h.getCycle)
	api.Add(r, api.Delete(one, "delete-recurrence", "Delete a recurring rollout"), api.OnID(h.Recurring.Delete))
}

func (h Handlers) listRecurrences(ctx context.Context, actor permit.Actor, _ *api.None) (*api.Response[RecurrenceList], error) {
	recurrences, err := h.Recurring.List(ctx, actor)
	return api.Respond(RecurrenceList{len(recurrences), slicex.Map(recurrences, recurrenceOf)}, err)
}

func (h Handlers) getRecurrence(ctx context.Context, actor permit.Actor, in *api.ID) (*api.Revised[Recurrence], error) {
	found, err := h.Recurring.Get(ctx, actor, in.ID)
	return api.RespondRevised(recurrenceOf(found), found.Fields(), err)
}
