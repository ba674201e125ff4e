package api

import (
	"context"
	"net/http"
	"time"

	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/recurring"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/slicex"
)

// RecurrenceDraft defines a recurring rollout.
type RecurrenceDraft struct {
	Name      string        `json:"name"`
	Search    string        `json:"search" doc:"As in /api/minions?q=. It is run anew for each plan."`
	Scope     rollout.Scope `json:"scope" required:"false"`
	WindowID  int64         `json:"window_id"`
	LeadHours int           `json:"lead_hours" doc:"How long before each opening to plan."`
}

// Recurrence is a recurring rollout.
type Recurrence struct {
	ID int64 `json:"id"`
	RecurrenceDraft
	Owner      string             `json:"owner" doc:"The user as whom it acts: the last to save or resume it."`
	State      string             `json:"state" enum:"active,paused,stopped"`
	StopReason *string            `json:"stop_reason"`
	Next       *RecurrenceNext    `json:"next,omitempty" doc:"Absent unless it is active."`
	Results    []RecurrenceResult `json:"results" doc:"The latest 20 openings, newest first."`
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
	body := Recurrence{ID: r.ID, RecurrenceDraft: RecurrenceDraft(r.Draft), Owner: r.Owner, State: string(r.State),
		StopReason: optional(r.StopReason), Results: slicex.Map(r.Results, recurrenceResultOf)}
	if r.Next != nil {
		body.Next = &RecurrenceNext{r.Next.PlansAt.UTC(), r.Next.Opening.Start.UTC(), freezeIDs(r.Next.Freezes)}
	}
	return body
}

func recurrenceResultOf(r recurring.Result) RecurrenceResult {
	return RecurrenceResult{OpensAt: r.OpensAt.UTC(), At: r.At.UTC(), RolloutID: optional(r.RolloutID), RolloutStatus: optional(string(r.Status)), Message: r.Message}
}

func (a *API) registerRecurrences() {
	const all, one = "/api/recurrences", "/api/recurrences/{id}"
	add(a, route{method: http.MethodGet, path: all, id: "list-recurrences", summary: "List recurring rollouts"}, a.listRecurrences)
	add(a, route{method: http.MethodPost, path: all, id: "create-recurrence", summary: "Create a recurring rollout", status: http.StatusCreated}, a.createRecurrence)
	add(a, route{method: http.MethodGet, path: one, id: "get-recurrence", summary: "Get a recurring rollout"}, a.getRecurrence)
	add(a, route{method: http.MethodPut, path: one, id: "update-recurrence", summary: "Redefine a recurring rollout, and own it"}, a.updateRecurrence)
	add(a, route{method: http.MethodPost, path: one + "/pause", id: "pause-recurrence", summary: "Pause a recurring rollout"}, a.pauseRecurrence)
	add(a, route{method: http.MethodPost, path: one + "/resume", id: "resume-recurrence", summary: "Resume a recurring rollout, and own it"}, a.resumeRecurrence)
	add(a, route{method: http.MethodDelete, path: one, id: "delete-recurrence", summary: "Delete a recurring rollout"}, a.deleteRecurrence)
}

func (a *API) listRecurrences(ctx context.Context, actor permit.Actor, _ *none) (*response[RecurrenceList], error) {
	recurrences, err := a.console.Recurring.List(ctx, actor)
	return respond(RecurrenceList{len(recurrences), slicex.Map(recurrences, recurrenceOf)}, err)
}

func (a *API) getRecurrence(ctx context.Context, actor permit.Actor, in *CalendarPath) (*revised[Recurrence], error) {
	found, err := a.console.Recurring.Get(ctx, actor, in.ID)
	return respondRevised(recurrenceOf(found), found.Fields(), err)
}

func (a *API) createRecurrence(ctx context.Context, actor permit.Actor, in *struct{ Body RecurrenceDraft }) (*revised[Recurrence], error) {
	id, err := a.console.Recurring.Create(ctx, actor, recurring.Draft(in.Body))
	if err != nil {
		return nil, err
	}
	return a.getRecurrence(ctx, actor, &CalendarPath{id})
}

func (a *API) updateRecurrence(ctx context.Context, actor permit.Actor, in *struct {
	CalendarPath
	Body RecurrenceDraft
}) (*revised[Recurrence], error) {
	if err := a.console.Recurring.Update(ctx, actor, in.ID, recurring.Draft(in.Body)); err != nil {
		return nil, err
	}
	return a.getRecurrence(ctx, actor, &in.CalendarPath)
}

func (a *API) pauseRecurrence(ctx context.Context, actor permit.Actor, in *CalendarPath) (*revised[Recurrence], error) {
	if err := a.console.Recurring.Pause(ctx, actor, in.ID); err != nil {
		return nil, err
	}
	return a.getRecurrence(ctx, actor, in)
}

func (a *API) resumeRecurrence(ctx context.Context, actor permit.Actor, in *CalendarPath) (*revised[Recurrence], error) {
	if err := a.console.Recurring.Resume(ctx, actor, in.ID); err != nil {
		return nil, err
	}
	return a.getRecurrence(ctx, actor, in)
}

func (a *API) deleteRecurrence(ctx context.Context, actor permit.Actor, in *CalendarPath) (*none, error) {
	return nil, a.console.Recurring.Delete(ctx, actor, in.ID)
}
