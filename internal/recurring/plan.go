package recurring

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/account"
	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/group"
	"github.com/saltern/saltern/internal/maintenance"
	"github.com/saltern/saltern/internal/notify"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/schedule"
	"github.com/saltern/saltern/internal/slicex"
)

const (
	taskPlan schedule.Kind = "recurring.plan"
	// watchInterval catches what wakes no task: the time, and changes to windows, freezes and permissions.
	watchInterval = 30 * time.Second
	openingFormat = "Mon 2 Jan 15:04 MST"
	// nothingMatches must not read as "all is well": a search on patch facts passes silent minions over.
	nothingMatches = "Nothing to do: no minion that its owner may view matches the search. One whose patch state is not known matches no term about updates."
)

func (s *Service) watch(ctx context.Context, subject string) (time.Duration, error) {
	id, err := strconv.ParseInt(subject, 10, 64)
	if err != nil {
		return 0, err
	}
	active, err := s.PlanIfDue(ctx, id)
	if !active && err == nil {
		return schedule.Done, nil
	}
	return watchInterval, err
}

// PlanIfDue does what is due for a recurrence, and reports whether it was active.
// The background work calls it; any number of calls at once plan one rollout.
func (s *Service) PlanIfDue(ctx context.Context, id int64) (active bool, err error) {
	found, err := load(ctx, s.DB, &id)
	if err != nil || len(found) == 0 || found[0].State != Active {
		return false, err
	}
	r := found[0]
	err = s.advance(ctx, r, s.Now())
	if reason := r.reasonToStop(err); reason != "" {
		err = s.stop(ctx, r, reason)
	}
	if err != nil && fault.From(err).Code != codeChanged {
		return true, fmt.Errorf("plan recurring rollout %d: %w", id, err)
	}
	return true, nil
}

func (s *Service) advance(ctx context.Context, r Recurrence, now time.Time) error {
	owner, err := s.accounts.ActAs(ctx, account.Owner{ID: r.OwnerID}, resource(r.ID), planRights())
	if err != nil {
		return err
	}
	for occurrence := range r.Rule.Occurrences(r.watchedAt) {
		result, known := r.resultOf(occurrence)
		if occurrence.End.After(now) {
			// Only the very next opening is planned, because a confirmed rollout starts at the first that comes.
			if result.RolloutID == 0 && !now.Before(r.dueAt(occurrence)) {
				err = s.plan(ctx, r, owner, occurrence, now)
			}
			break
		}
		if !known {
			if err := s.skip(ctx, r, occurrence, "Missed: Saltern could not plan before the window closed."); err != nil {
				return err
			}
		}
	}
	if err != nil {
		return err
	}
	_, err = s.DB.Exec(ctx, "UPDATE recurrences SET watched_at = greatest(watched_at, $2) WHERE id = $1", r.ID, now)
	return err
}

// plan makes an opening's rollout. An opening that it skips is tried again, in case a freeze is lifted or an update comes out.
func (s *Service) plan(ctx context.Context, r Recurrence, owner permit.Actor, occurrence maintenance.Occurrence, now time.Time) error {
	minions, err := s.targets(ctx, owner, fleet.Query{Search: r.Search, Saved: true})
	if err != nil {
		return err
	}
	if len(minions) == 0 {
		return s.skip(ctx, r, occurrence, nothingMatches)
	}
	// A group keeps such minions so that its limits hold, which is no reason to patch them.
	lingering, err := group.JudgedByMissingGrains(ctx, s.DB, r.Search)
	if err != nil {
		return err
	}
	found := len(minions)
	minions = slices.DeleteFunc(minions, func(minion fleet.Identity) bool { return slices.Contains(lingering, minion.Ref) })
	if len(minions) == 0 {
		return s.skip(ctx, r, occurrence, "Not planned: every minion has stopped reporting a grain that its group goes by.")
	}
	rest := maintenance.Opening{Start: slices.MaxFunc([]time.Time{occurrence.Start, now}, time.Time.Compare), End: occurrence.End}
	names, err := s.ableToStart(ctx, minions, r.WindowID, rest)
	if err != nil {
		return err
	}
	if len(names) == 0 {
		obstacle, err := s.obstacle(ctx, owner, rest)
		if err != nil {
			return err
		}
		return s.skip(ctx, r, occurrence, "Not planned: "+obstacle)
	}
	message := "Planned for the opening on " + occurrence.Start.Format(openingFormat) + "."
	if left := len(minions) - len(names); left > 0 {
		message += fmt.Sprintf(" Left out %d of %d minions, which a freeze or their own windows keep from starting then.", left, len(minions))
	}
	if left := found - len(minions); left > 0 {
		message += fmt.Sprintf(" Left out %d of %d minions, which have stopped reporting a grain that their group goes by.", left, found)
	}
	draft := rollout.Draft{Name: r.Name, Minions: names, Matched: true, Scope: r.Scope, Options: rollout.Options{WindowID: r.WindowID}, Again: true,
		Origin: fmt.Sprintf("Recurring rollout %q: %s", r.Name, message)}
	_, err = s.rollouts.CreateFrom(ctx, owner, draft, func(tx pgx.Tx, id int64) error {
		if err := s.storeResult(ctx, tx, r, occurrence, &id, message); err != nil {
			return err
		}
		return notify.Send(ctx, tx, notify.Message{Kind: notify.ApprovalNeeded, Path: fmt.Sprintf("/rollouts/%d", id),
			Title: fmt.Sprintf("Rollout %d (%s) waits for confirmation", id, r.Name),
			Text:  message + " Nothing is applied until someone reviews and confirms its dry run."})
	})
	if err != nil && fault.From(err).Code == rollout.CodeAllUnsupported {
		return s.skip(ctx, r, occurrence, "Not planned: Saltern cannot patch the system of any minion that matches.")
	}
	return err
}

func (s *Service) ableToStart(ctx context.Context, minions []fleet.Identity, windowID int64, during maintenance.Opening) ([]fleet.Name, error) {
	refs := slicex.Map(minions, func(minion fleet.Identity) int64 { return minion.Ref })
	openings, err := maintenance.NextOpenings(ctx, s.DB, refs, windowID, during.Start)
	var names []fleet.Name
	for _, minion := range minions {
		if opening, found := openings[minion.Ref]; found && opening.Start.Before(during.End) {
			names = append(names, fleet.Name{Master: minion.Master, ID: minion.ID})
		}
	}
	return names, err
}

// obstacle says why no minion can start during an opening.
func (s *Service) obstacle(ctx context.Context, owner permit.Actor, opening maintenance.Opening) (string, error) {
	freezes, err := s.windows.FreezesFor(ctx, owner, opening.Start)
	if err != nil {
		return "", err
	}
	var reasons []string
	for _, freeze := range maintenance.Overlapping(freezes, opening) {
		if freeze.Everyone && freeze.Spans(opening) {
			return "a freeze covers this opening (" + freeze.Reason + ").", nil
		}
		reasons = append(reasons, freeze.Reason)
	}
	if len(reasons) == 0 {
		return "the minions' own windows are closed during this opening.", nil
	}
	return "every minion is frozen (" + fault.Names(reasons) + ") or outside its own windows during this opening.", nil
}

func (s *Service) skip(ctx context.Context, r Recurrence, occurrence maintenance.Occurrence, message string) error {
	if result, _ := r.resultOf(occurrence); result.Message == message {
		return nil
	}
	return s.DB.Tx(ctx, func(tx pgx.Tx) error {
		if err := s.storeResult(ctx, tx, r, occurrence, nil, message); err != nil {
			return err
		}
		action := audit.Action{Name: "recurrence.skip", Resource: resource(r.ID), Args: map[string]any{"name": r.Name, "opening": occurrence.Start.Format(time.RFC3339)}}
		return s.Audit.Record(ctx, tx, permit.System(), action, audit.Success(message))
	})
}

// storeResult stores an opening's result. It fails if the opening already has a rollout, which undoes the second.
func (s *Service) storeResult(ctx context.Context, tx pgx.Tx, r Recurrence, occurrence maintenance.Occurrence, rolloutID *int64, message string) error {
	if err := hold(ctx, tx, r); err != nil {
		return err
	}
	stored, err := tx.Exec(ctx, `
		INSERT INTO recurrence_results AS old (recurrence_id, day, opens_at, at, rollout_id, message) VALUES ($1, $2, $3, $4, $5, $6)
		ON CONFLICT (recurrence_id, day) DO UPDATE SET opens_at = $3, at = $4, rollout_id = $5, message = $6
		WHERE old.rollout_id IS NULL AND old.message <> $6`,
		r.ID, occurrence.Day, occurrence.Start, s.Now(), rolloutID, message)
	if err != nil {
		return err
	}
	if stored.RowsAffected() == 0 {
		return overtaken()
	}
	return postgres.Signal(ctx, tx, Topic)
}

// reasonToStop is empty for an error that may pass by itself. It is sent out, so it names no minion.
func (r Recurrence) reasonToStop(err error) string {
	if err == nil {
		return ""
	}
	switch known := fault.From(err); {
	case known.Code == account.CodeOwnerGone, known.Code == "read_only":
		return known.Message
	case known.Kind == fault.Forbidden:
		return "Its owner, " + r.Owner + ", may not plan a rollout for all of its minions."
	case known.Code == fleet.BadSearch:
		return "Its search no longer works. A group that it names may have been renamed or deleted."
	}
	return ""
}

func (s *Service) stop(ctx context.Context, r Recurrence, reason string) error {
	return s.DB.Tx(ctx, func(tx pgx.Tx) error {
		if err := hold(ctx, tx, r); err != nil {
			return err
		}
		if _, err := tx.Exec(ctx, "UPDATE recurrences SET state = 'stopped', stop_reason = $2, revision = revision + 1 WHERE id = $1", r.ID, reason); err != nil {
			return err
		}
		action := audit.Action{Name: "recurrence.stop", Resource: resource(r.ID), Args: map[string]any{"name": r.Name}}
		if err := s.Audit.Record(ctx, tx, permit.System(), action, audit.Success(reason)); err != nil {
			return err
		}
		if err := notify.Send(ctx, tx, notify.Message{Kind: notify.Paused, Path: fmt.Sprintf("/rollouts/recurring/%d", r.ID),
			Title: "The recurring rollout " + r.Name + " has stopped", Text: reason}); err != nil {
			return err
		}
		return postgres.Signal(ctx, tx, Topic)
	})
}
