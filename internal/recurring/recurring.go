// Package recurring plans a rollout ahead of each opening of a window. A plan waits for
// people like any other, unless a standing approval of the rule covers it (approval.go, confirm.go).
// A recurrence that follows another is a ring, and plans only what that one has proved (ring.go).
package recurring

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/saltern/saltern/internal/account"
	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/maintenance"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/schedule"
)

// Topic is signalled when a recurrence or its results change.
const Topic postgres.Topic = "recurrences"

// Service keeps recurrences and plans their rollouts.
type Service struct {
	DB       *postgres.DB
	Audit    *audit.Log
	Now      func() time.Time
	fleet    *fleet.Service
	windows  *maintenance.Service
	rollouts *rollout.Service
	accounts *account.Service
}

// NewService returns the service and registers its background task.
func NewService(db *postgres.DB, log *audit.Log, tasks *schedule.Scheduler, now func() time.Time,
	snapshot *fleet.Service, windows *maintenance.Service, rollouts *rollout.Service, accounts *account.Service) *Service {
	s := &Service{DB: db, Audit: log, Now: now, fleet: snapshot, windows: windows, rollouts: rollouts, accounts: accounts}
	tasks.Handle(taskPlan, s.watch)
	rollouts.AskRulesWith(s.ruling, s.forgetResults)
	return s
}

// State says whether a recurrence plans.
type State string

// The states. A person pauses a recurrence; it stops by itself when it cannot go on.
const (
	Active  State = "active"
	Paused  State = "paused"
	Stopped State = "stopped"
)

// Draft is what someone wants planned, and when.
type Draft struct {
	Name string
	// Search selects the minions anew for each plan, as fleet.Query's does.
	Search   string
	Scope    rollout.Scope
	WindowID int64
	// LeadHours is how long before an opening its plan is made.
	LeadHours int
	// Options and ChangeReference are what a standing approval confirms each plan with. Without one, they are offered to whoever does.
	Options         rollout.Options
	ChangeReference string
	// FollowsID, unless 0, makes it a ring: it promotes what that recurrence has proved, WaitHours later. It then has no Scope of its own.
	FollowsID int64
	WaitHours int
}

// Recurrence is a saved Draft. It acts with the permissions that its owner holds at the time.
type Recurrence struct {
	ID int64
	Draft
	OwnerID    uuid.UUID
	Owner      string
	State      State
	StopReason string
	WindowName string
	Schedule   maintenance.Schedule
	// Results are those of the latest openings, newest first.
	Results []Result
	// Next is nil unless the recurrence is active.
	Next *Next
	// Digest identifies the rule, as an approval would cover it.
	Digest string
	// Approval is the latest, whether or not it stands. It is nil if there has been none.
	Approval *Approval

	// matched are the refs that its search has just found, while it plans.
	matched   []int64
	leader    *Recurrence
	revision  int
	watchedAt time.Time
}

// Result is what became of one opening.
type Result struct {
	// Day is the opening's date, as in 2027-03-14.
	Day     string    `json:"day"`
	OpensAt time.Time `json:"opens_at"`
	At      time.Time `json:"at"`
	// RolloutID is 0 if nothing was planned.
	RolloutID int64          `json:"rollout_id"`
	Status    rollout.Status `json:"status"`
	Declined  bool           `json:"declined"`
	Confirmed bool           `json:"confirmed"`
	Message   string         `json:"message"`
	// Postponed means that the rollout is scheduled, and has started no minion.
	Postponed bool `json:"postponed"`
	// Wait is why the rollout waits, if it says.
	Wait rollout.Wait `json:"wait"`
	// Digest is the rule's when the rollout was planned.
	Digest string `json:"digest"`
	// TriedAt is when a standing approval last tried to confirm the rollout.
	TriedAt *time.Time `json:"tried_at"`
	// Cause is the code of why nothing was planned, and Told that of the last miss that people heard of.
	Cause string `json:"cause"`
	Told  string `json:"told"`
	// Ahead means that the opening has yet to close. Only List and Get set it.
	Ahead bool `json:"-"`
}

// Next is the first opening that has no result yet.
type Next struct {
	PlansAt time.Time
	Opening maintenance.Opening
	// Freezes are those that overlap the opening and that the reader may know of, whichever minions they bind.
	Freezes []maintenance.Freeze
}

// List returns recurrences by name. It needs view:rollout. A search can name
// minions, so an actor who may not view them all gets only their own and, as an approver, those of their team.
func (s *Service) List(ctx context.Context, actor permit.Actor) ([]Recurrence, error) {
	return s.visible(ctx, actor, nil)
}

// Get returns one of the recurrences that List would.
func (s *Service) Get(ctx context.Context, actor permit.Actor, id int64) (Recurrence, error) {
	return only(s.visible(ctx, actor, &id))
}

func (s *Service) visible(ctx context.Context, actor permit.Actor, id *int64) ([]Recurrence, error) {
	if err := actor.Require(permit.ViewRollout); err != nil {
		return nil, err
	}
	recurrences, err := load(ctx, s.DB, id)
	if err != nil {
		return nil, err
	}
	now := s.Now()
	freezes, err := s.windows.FreezesFor(ctx, actor, now)
	if err != nil {
		return nil, err
	}
	recurrences = slices.DeleteFunc(recurrences, func(r Recurrence) bool {
		sees, seeErr := s.sees(ctx, actor, r)
		err = cmp.Or(err, seeErr)
		return !sees
	})
	if err != nil {
		return nil, err
	}
	for i, r := range recurrences {
		if r.State == Active {
			recurrences[i].Next = r.next(now, freezes)
		}
		for j, result := range r.Results {
			r.Results[j].Ahead = r.State == Active && r.isAhead(result, now)
		}
		// The background work may not have seen it yet.
		if r.Approval.Stands() {
			r.Approval.EndReason = r.lapse(now)
		}
	}
	return recurrences, nil
}

func (s *Service) sees(ctx context.Context, actor permit.Actor, r Recurrence) (bool, error) {
	view := []permit.Right{permit.ViewMinion, permit.ViewRollout}
	if r.OwnerID == actor.UserID || len(actor.Scope(view...)) == 0 {
		return true, nil
	}
	if !actor.CanSome(permit.ApprovePatch) {
		return false, nil
	}
	owner, err := s.accounts.ActAs(ctx, account.Owner{ID: r.OwnerID}, "", nil)
	if isGone(err) {
		return false, nil
	}
	return err == nil && slices.Equal(actor.Scope(view...), owner.Scope(view...)), err
}

func isGone(err error) bool { return err != nil && fault.From(err).Code == account.CodeOwnerGone }

// CheckEditor returns a Forbidden fault unless the actor may change the recurrence.
func (r Recurrence) CheckEditor(actor permit.Actor) error {
	if r.OwnerID != actor.UserID && !actor.CanAll(permit.PlanPatch) {
		return fault.New(fault.Forbidden, "forbidden", "To change someone else's recurring rollout, you need %s on every minion.", permit.PlanPatch)
	}
	return actor.Require(permit.PlanPatch)
}

func (r Recurrence) next(now time.Time, freezes []maintenance.Freeze) *Next {
	earliest := now
	for occurrence := range r.Schedule.Occurrences(now) {
		if _, known := r.resultOf(occurrence); !known {
			plansAt := slices.MaxFunc([]time.Time{r.dueAt(occurrence), earliest}, time.Time.Compare)
			return &Next{plansAt, occurrence.Opening, maintenance.Overlapping(freezes, occurrence.Opening)}
		}
		earliest = occurrence.End
	}
	return nil
}

func (r Recurrence) dueAt(occurrence maintenance.Occurrence) time.Time {
	return occurrence.Start.Add(-time.Duration(r.LeadHours) * time.Hour)
}

func (r Recurrence) resultOf(occurrence maintenance.Occurrence) (Result, bool) {
	for _, result := range r.Results {
		if result.Day == occurrence.Day.Format(time.DateOnly) {
			return result, true
		}
	}
	return Result{}, false
}

// isAhead reports whether a result's opening has yet to close.
func (r Recurrence) isAhead(result Result, now time.Time) bool {
	for occurrence := range r.Schedule.Occurrences(now) {
		return result.Day >= occurrence.Day.Format(time.DateOnly)
	}
	return false
}

func only(recurrences []Recurrence, err error) (Recurrence, error) {
	if err != nil {
		return Recurrence{}, err
	}
	if len(recurrences) == 0 {
		return Recurrence{}, notFound()
	}
	return recurrences[0], nil
}

func notFound() error {
	return fault.New(fault.NotFound, "not_found", "There is no such recurring rollout.")
}

func resource(id int64) string {
	return fmt.Sprintf("recurrence:%d", id)
}
