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
	// eagerInterval is for while its own dry run, or the rollout of the ring before, is about to end.
	eagerInterval = 3 * time.Second
	openingFormat = "Mon 2 Jan 15:04 MST"
	// nothingMatches must not read as "all is well": a search on patch facts passes silent minions over.
	nothingMatches = "Nothing to do: no minion that its owner may view matches the search. One whose patch state is not known matches no term about updates."
)

func (s *Service) watch(ctx context.Context, subject string) (time.Duration, error) {
	id, err := strconv.ParseInt(subject, 10, 64)
	if err != nil {
		return 0, err
	}
	watched, err := s.PlanIfDue(ctx, id)
	if err != nil {
		return watchInterval, err
	}
	if !watched {
		return schedule.Done, nil
	}
	var soon bool
	if err = s.DB.QueryRow(ctx, `SELECT EXISTS (SELECT FROM recurrence_results JOIN rollouts r ON r.id = rollout_id WHERE
		recurrence_id = $1 AND r.status IN ('planning', 'planned') AND tried_at IS NULL AND r.created_at > $2 OR
		recurrence_id = (SELECT follows_id FROM recurrences WHERE id = $1) AND (r.finished_at IS NULL AND r.created_at > $2 OR r.status = 'running'))`,
		id, s.Now().Add(-confirmAgain)).Scan(&soon); soon {
		return eagerInterval, nil
	}
	return watchInterval, err
}

// PlanIfDue does what is due for a recurrence, and reports whether it needs further watching.
// The background work calls it; any number of calls at once plan one rollout, and confirm it once.
func (s *Service) PlanIfDue(ctx context.Context, id int64) (watched bool, err error) {
	found, err := load(ctx, s.DB, &id)
	if err != nil || len(found) == 0 {
		return false, err
	}
	r := found[0]
	if err := s.verify(ctx, &r); err != nil {
		return true, fmt.Errorf("check the approval of recurring rollout %d: %w", id, err)
	}
	if err := s.warnOfExpiry(ctx, r); err != nil || r.State != Active {
		return r.Approval.Stands(), err
	}
	err = s.advance(ctx, r, s.Now())
	if reason := r.reasonToStop(err); reason != "" {
		err = s.stop(ctx, r, reason)
	}
	if err != nil && fault.From(err).Code != codeChanged {
		return true, fmt.Errorf("plan recurring rollout %d: %w", id, err)
	}
	return true, nil
}

func (s *Service) actAsOwner(ctx context.Context, r Recurrence) (permit.Actor, error) {
	return s.accounts.ActAs(ctx, account.Owner{ID: r.OwnerID}, resource(r.ID), planRights())
}

func (s *Service) advance(ctx context.Context, r Recurrence, now time.Time) error {
	owner, err := s.actAsOwner(ctx, r)
	if err != nil {
		return err
	}
	for occurrence := range r.Schedule.Occurrences(r.watchedAt) {
		result, known := r.resultOf(occurrence)
		closed := !occurrence.End.After(now)
		switch {
		case closed && !known:
			// Without them, the news merely reaches fewer destinations.
			minions, _ := s.targets(ctx, owner, fleet.Query{Search: r.Search, Saved: true})
			r.matched = fleet.Refs(minions)
			err = s.skip(ctx, r, occurrence, miss{"too_late", "Missed: Saltern could not plan before the window closed."})
		case closed:
			err = s.reportMissed(ctx, r, occurrence, result, result.whyMissed(closed))
		case result.RolloutID != 0:
			err = s.attend(ctx, r, owner, occurrence, result)
		case !now.Before(r.dueAt(occurrence)):
			err = s.plan(ctx, r, owner, occurrence, now)
		}
		if err != nil {
			return err
		}
		// Only the very next opening is planned, because a confirmed rollout starts at the first that comes.
		if !closed {
			break
		}
	}
	_, err = s.DB.Exec(ctx, "UPDATE recurrences SET watched_at = greatest(watched_at, $2) WHERE id = $1", r.ID, now)
	return err
}

// attend confirms an opening's rollout if it may, and says in time if it will not run.
func (s *Service) attend(ctx context.Context, r Recurrence, owner permit.Actor, occurrence maintenance.Occurrence, result Result) error {
	if err := s.confirm(ctx, r, owner, occurrence, result); err != nil {
		return err
	}
	why := result.whyMissed(false)
	if !result.Status.Finished() {
		block, err := s.troubleFor(ctx, owner, r, result.RolloutID)
		if err != nil {
			return err
		}
		if block.Code != "" {
			why = miss{"blocked " + block.miss().cause, fmt.Sprintf("%s As things stand, rollout %d starts no minion.", block.Message, result.RolloutID)}
		}
	}
	return s.reportMissed(ctx, r, occurrence, result, why)
}

// plan makes an opening's rollout. An opening that it skips is tried again, in case a freeze is lifted or an update comes out.
func (s *Service) plan(ctx context.Context, r Recurrence, owner permit.Actor, occurrence maintenance.Occurrence, now time.Time) error {
	minions, err := s.targets(ctx, owner, fleet.Query{Search: r.Search, Saved: true})
	if err != nil {
		return err
	}
	if r.matched = fleet.Refs(minions); len(minions) == 0 {
		return s.skip(ctx, r, occurrence, miss{"no_match", nothingMatches})
	}
	// A group keeps such minions so that its limits hold, which is no reason to patch them.
	lingering, err := group.JudgedByMissingGrains(ctx, s.DB, r.Search)
	if err != nil {
		return err
	}
	found := len(minions)
	minions = slices.DeleteFunc(minions, func(minion fleet.Identity) bool { return slices.Contains(lingering, minion.Ref) })
	if len(minions) == 0 {
		return s.skip(ctx, r, occurrence, miss{"missing_grains", "Not planned: every minion has stopped reporting a grain that its group goes by."})
	}
	rest := maintenance.Opening{Start: slices.MaxFunc([]time.Time{occurrence.Start, now}, time.Time.Compare), End: occurrence.End}
	able, err := s.ableToStart(ctx, minions, r.WindowID, rest)
	if err != nil {
		return err
	}
	if len(able) == 0 {
		obstacle, err := s.obstacle(ctx, owner, rest)
		if err != nil {
			return err
		}
		return s.skip(ctx, r, occurrence, miss{"closed", "Not planned: " + obstacle})
	}
	free, err := s.withoutLeftovers(ctx, r, able)
	if err != nil {
		return err
	}
	if len(free) == 0 {
		return s.skip(ctx, r, occurrence, miss{"leftovers", "Not planned: every minion still waits for its turn in the rollout of an earlier opening."})
	}
	message := "Planned for the opening on " + occurrence.Start.Format(openingFormat) + "."
	for _, left := range []struct {
		count, of int
		why       string
	}{
		{len(minions) - len(able), len(minions), "a freeze or their own windows keep from starting then"},
		{found - len(minions), found, "have stopped reporting a grain that their group goes by"},
		{len(able) - len(free), len(able), "still wait for their turn in the rollout of an earlier opening"},
	} {
		if left.count > 0 {
			message += fmt.Sprintf(" Left out %d of %d minions, which %s.", left.count, left.of, left.why)
		}
	}
	return s.create(ctx, r, owner, occurrence, free, message)
}

// create starts the dry run, unless an earlier ring is in the way.
func (s *Service) create(ctx context.Context, r Recurrence, owner permit.Actor, occurrence maintenance.Occurrence, minions []fleet.Identity, message string) error {
	draft := rollout.Draft{Name: r.Name, Matched: true, Scope: r.PlannedScope(), Options: r.Options, Again: true,
		Minions: slicex.Map(minions, func(minion fleet.Identity) fleet.Name { return fleet.Name{Master: minion.Master, ID: minion.ID} }),
		Rule:    &rollout.Rule{ID: r.ID, Name: r.Name, Owner: r.Owner, ChangeReference: r.ChangeReference},
		Origin:  fmt.Sprintf("Recurring rollout %q: %s", r.Name, message)}
	if draft.Options.WindowID = r.WindowID; r.Approval.Stands() {
		draft.Rule.Approval, draft.Rule.Approver = r.Approval.ID, r.Approval.Approver
	}
	record := func(tx pgx.Tx, id int64) error {
		if err := s.storeResult(ctx, tx, r, occurrence, &id, miss{message: message}); err != nil || r.Approval.Stands() {
			return err
		}
		const waits = "Nothing is applied until someone reviews and confirms its dry run."
		return notify.Send(ctx, tx, notify.Message{Kind: notify.ApprovalNeeded, Path: fmt.Sprintf("/rollouts/%d", id), Minions: fleet.Refs(minions),
			Title: fmt.Sprintf("Rollout %d (%s) waits for confirmation", id, r.Name),
			Text:  message + " " + waits, Share: notify.Share{Text: waits}})
	}
	var block Block
	var err error
	if r.leader == nil {
		_, err = s.rollouts.CreateFrom(ctx, owner, draft, record)
	} else {
		block, err = s.promote(ctx, r, owner, occurrence.Opening, draft, record)
	}
	switch {
	case err != nil && fault.From(err).Code == rollout.CodeAllUnsupported:
		return s.skip(ctx, r, occurrence, miss{"unsupported", "Not planned: Saltern cannot patch the system of any minion that matches."})
	case err == nil && block.Code != "":
		return s.skipFor(ctx, r, occurrence, block.miss(), block.Code != BlockWaiting)
	}
	return err
}

func (s *Service) ableToStart(ctx context.Context, minions []fleet.Identity, windowID int64, during maintenance.Opening) ([]fleet.Identity, error) {
	openings, err := maintenance.NextOpenings(ctx, s.DB, fleet.Refs(minions), windowID, during.Start)
	return slicex.Filter(minions, func(minion fleet.Identity) bool {
		opening, found := openings[minion.Ref]
		return found && opening.Start.Before(during.End)
	}), err
}

// withoutLeftovers leaves out the minions that an earlier opening's rollout will go on to in this one, as two plans would spoil each other.
func (s *Service) withoutLeftovers(ctx context.Context, r Recurrence, minions []fleet.Identity) ([]fleet.Identity, error) {
	rows, _ := s.DB.Query(ctx, `SELECT h.minion_ref FROM recurrence_results result JOIN rollouts r ON r.id = result.rollout_id JOIN rollout_minions h ON h.rollout_id = r.id
		WHERE result.recurrence_id = $1 AND r.status IN ('scheduled', 'running') AND h.status = 'waiting' ORDER BY h.minion_ref`, r.ID)
	waiting, err := pgx.CollectRows(rows, pgx.RowTo[int64])
	return slicex.Filter(minions, func(minion fleet.Identity) bool { _, waits := slices.BinarySearch(waiting, minion.Ref); return !waits }), err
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

// skip tells people at once, while they can still mend it.
func (s *Service) skip(ctx context.Context, r Recurrence, occurrence maintenance.Occurrence, why miss) error {
	return s.skipFor(ctx, r, occurrence, why, true)
}

// skipFor keeps the result's words up to date. Only a new cause is news, and not even that for a ring that merely waits for its turn.
func (s *Service) skipFor(ctx context.Context, r Recurrence, occurrence maintenance.Occurrence, why miss, matters bool) error {
	result, _ := r.resultOf(occurrence)
	if why == (miss{result.Cause, result.Message}) {
		return nil
	}
	return s.DB.Tx(ctx, func(tx pgx.Tx) error {
		if err := s.storeResult(ctx, tx, r, occurrence, nil, why); err != nil || !matters || why.cause == result.Cause {
			return err
		}
		action := r.action("recurrence.skip")
		action.Args["opening"] = occurrence.Start.Format(time.RFC3339)
		if err := s.Audit.Record(ctx, tx, permit.System(), action, audit.Success(why.message)); err != nil {
			return err
		}
		return r.tellMissed(ctx, tx, occurrence, why)
	})
}

// storeResult stores an opening's result. It fails if the opening already has a rollout, which undoes the second.
func (s *Service) storeResult(ctx context.Context, tx pgx.Tx, r Recurrence, occurrence maintenance.Occurrence, rolloutID *int64, why miss) error {
	if err := lock(ctx, tx, r); err != nil {
		return err
	}
	stored, err := tx.Exec(ctx, `
		INSERT INTO recurrence_results AS old (recurrence_id, day, opens_at, at, rollout_id, message, digest, cause) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
		ON CONFLICT (recurrence_id, day) DO UPDATE SET opens_at = $3, at = $4, rollout_id = $5, message = $6, digest = $7, cause = $8
		WHERE old.rollout_id IS NULL AND (old.message, old.cause) <> ($6, $8)`,
		r.ID, occurrence.Day, occurrence.Start, s.Now(), rolloutID, why.message, r.Digest, why.cause)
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
		if err := lock(ctx, tx, r); err != nil {
			return err
		}
		if _, err := tx.Exec(ctx, "UPDATE recurrences SET state = 'stopped', stop_reason = $2, revision = revision + 1 WHERE id = $1", r.ID, reason); err != nil {
			return err
		}
		if err := s.Audit.Record(ctx, tx, permit.System(), r.action("recurrence.stop"), audit.Success(reason)); err != nil {
			return err
		}
		if err := r.tell(ctx, tx, notify.Paused, "has stopped", reason); err != nil {
			return err
		}
		return postgres.Signal(ctx, tx, Topic)
	})
}
