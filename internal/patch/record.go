package patch

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/patch/store"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/salt"
)

const (
	maxFailureBytes = 2000
	maxFieldBytes   = 500
)

// record stores one minion's answer to a scan that was sent at askedAt.
func (s *Service) record(ctx context.Context, ref int64, askedAt time.Time, result salt.Result[salt.PatchStatus]) error {
	attempt := describeAttempt(result)
	attempt.Ref, attempt.AskedAt, attempt.FailureText = ref, askedAt, postgres.Clip(attempt.FailureText, maxFailureBytes)
	err := s.DB.Tx(ctx, func(tx pgx.Tx) error {
		queries := store.New(tx)
		newest, err := queries.RecordAttempt(ctx, attempt)
		if err != nil || newest == 0 {
			return err
		}
		if attempt.Outcome == string(fleet.ScanOK) {
			if err := recordFigures(ctx, queries, ref, askedAt, result.Value); err != nil {
				return err
			}
		}
		return postgres.Signal(ctx, tx, fleet.TopicMinions)
	})
	if err != nil {
		return fmt.Errorf("store a scan: %w", err)
	}
	return nil
}

func describeAttempt(result salt.Result[salt.PatchStatus]) store.RecordAttemptParams {
	failed := string(fleet.ScanFailed)
	switch failure := result.Failure; {
	case failure == nil && result.Value.Unsupported != "":
		return store.RecordAttemptParams{Outcome: string(fleet.ScanUnsupported), FailureText: result.Value.Unsupported}
	case failure == nil:
		return store.RecordAttemptParams{Outcome: string(fleet.ScanOK)}
	case failure.Silent():
		return store.RecordAttemptParams{Outcome: failed, FailureKind: string(salt.NotReturned), FailureText: "The minion did not answer."}
	default:
		return store.RecordAttemptParams{Outcome: failed, FailureKind: string(failure.Kind), FailureText: failure.Text, NeedsSetup: failure.ModuleMissing()}
	}
}

func recordFigures(ctx context.Context, queries *store.Queries, ref int64, at time.Time, status salt.PatchStatus) error {
	updates := updatesOf(status)
	if err := queries.RecordFigures(ctx, store.RecordFiguresParams{
		Ref: ref, Outdated: status.Running, Contract: int32(status.Contract),
		PendingCount: int32(max(status.PendingCount, len(status.PendingUpgrades))), SecurityCount: countSecurity(status, updates),
		PatchingNeeded: status.PatchingNeeded(), RebootRequired: status.RebootRequired(), NeedsAttention: status.NeedsAttention(),
		KeptBack: postgres.Texts(status.KeptBack), Held: postgres.Texts(status.Held), HalfConfigured: postgres.Texts(status.HalfConfigured),
		RebootReasons: postgres.Texts(status.RebootReasons), ListsUpdatedAt: plausible(status.ListsUpdated), LastUpgradeAt: plausible(status.LastUpgrade),
	}); err != nil {
		return err
	}
	rows := store.UpsertUpdatesParams{Ref: ref, Now: at, Packages: []string{}}
	for _, update := range updates {
		rows.Packages = append(rows.Packages, update.Package)
		rows.Installed = append(rows.Installed, postgres.Clip(update.Installed, maxFieldBytes))
		rows.Candidates = append(rows.Candidates, postgres.Clip(update.Candidate, maxFieldBytes))
		rows.Security = append(rows.Security, update.Security)
		rows.States = append(rows.States, update.State)
	}
	if err := queries.CloseUpdates(ctx, store.CloseUpdatesParams{Ref: ref, Now: at, StillPending: rows.Packages}); err != nil {
		return err
	}
	return queries.UpsertUpdates(ctx, rows)
}

// updatesOf merges the fields that every status module has with the details that ours adds.
func updatesOf(status salt.PatchStatus) []Update {
	byPackage := map[string]Update{}
	add := func(update Update) {
		update.Package = postgres.Clip(update.Package, maxFieldBytes)
		byPackage[update.Package] = update
	}
	for name, candidate := range status.PendingUpgrades {
		update := Update{Package: name, Candidate: candidate, Security: "unknown", State: Installable}
		if slices.Contains(status.KeptBack, name) {
			update.State = KeptBack
		}
		add(update)
	}
	for _, pending := range status.Packages {
		update := Update{Package: pending.Key, Installed: pending.Installed, Candidate: pending.Candidate, Security: "unknown", State: Installable}
		if pending.Security == "yes" || pending.Security == "no" {
			update.Security = pending.Security
		}
		if slices.Contains([]string{KeptBack, Held, Phased}, pending.State) {
			update.State = pending.State
		}
		add(update)
	}
	return slices.Collect(maps.Values(byPackage))
}

// Pending reports whether the update counts as pending: held and phased ones do not.
func (u Update) Pending() bool {
	return u.State == Installable || u.State == KeptBack
}

// countSecurity returns nil, not zero, when none is known to be a security update but some may be.
func countSecurity(status salt.PatchStatus, updates []Update) *int32 {
	var count int32
	unsure := status.PendingCount > len(status.PendingUpgrades)
	for _, update := range updates {
		if update.Pending() && update.Security == "yes" {
			count++
		}
		unsure = unsure || update.Pending() && update.Security == "unknown"
	}
	if count == 0 && unsure {
		return nil
	}
	return &count
}

// plausible drops a time from a broken clock, which neither PostgreSQL nor JSON could hold.
func plausible(at *time.Time) *time.Time {
	if at == nil || at.Year() < 1970 || at.Year() > 9999 {
		return nil
	}
	return at
}
