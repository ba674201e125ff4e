package patch

import (
	"bytes"
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/patch/store"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/version"
)

const (
	maxFailureBytes = 2000
	maxFieldBytes   = 500
	// maxHashBytes keeps a minion from swelling the jobs that its batch is sent.
	maxHashBytes = 128
)

// answer is what came of asking one minion for its status.
type answer struct {
	salt.Result[salt.PatchStatus]
	master  string
	ref     int64
	askedAt time.Time
	// known says that it was told which inventories we hold, away that it is
	// offline, and readBack that a rollout is waiting for this answer.
	known, away, readBack bool
}

func silence(text string) salt.Result[salt.PatchStatus] {
	return salt.Result[salt.PatchStatus]{Failure: &salt.Failure{Kind: salt.NotReturned, Text: text}}
}

// record stores an answer, unless newer knowledge has overtaken it.
func (s *Service) record(ctx context.Context, given answer) error {
	attempt := describeAttempt(given)
	err := s.DB.Tx(ctx, func(tx pgx.Tx) error {
		stored, err := store.New(tx).RecordAttempt(ctx, attempt)
		if postgres.IsNoRows(err) {
			return nil
		}
		if err != nil {
			return err
		}
		// A minion that fails when given the argument may have gone over to a site's own function.
		askAgain := given.known && given.Failure != nil && given.Failure.Kind != salt.NotReturned
		if attempt.Outcome == string(fleet.ScanOK) {
			if askAgain, err = recordStatus(ctx, tx, given, stored); err != nil {
				return err
			}
		}
		if askAgain {
			if err := s.requestScans(ctx, tx, given.master, given.ref); err != nil {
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

func describeAttempt(given answer) store.RecordAttemptParams {
	attempt := store.RecordAttemptParams{Ref: given.ref, AskedAt: given.askedAt, Away: given.away, Outcome: string(fleet.ScanOK)}
	if failure := given.Failure; failure != nil {
		attempt.Outcome, attempt.FailureKind, attempt.FailureText = string(fleet.ScanFailed), string(failure.Kind), failure.Text
		attempt.NeedsSetup = failure.ModuleMissing()
	} else if given.Value.Unsupported != "" {
		attempt.Outcome, attempt.FailureText = string(fleet.ScanUnsupported), given.Value.Unsupported
	}
	attempt.FailureText = postgres.Clip(attempt.FailureText, maxFailureBytes)
	return attempt
}

// recordStatus stores a good answer. It says to ask again if the minion left its
// packages out because they now equal another's: nobody's word stands for another host.
func recordStatus(ctx context.Context, tx pgx.Tx, given answer, stored store.RecordAttemptRow) (askAgain bool, err error) {
	status, queries := given.Value, store.New(tx)
	scheme, err := schemeOf(ctx, queries, given.ref, status.Manager)
	if err != nil {
		return false, err
	}
	updates := updatesOf(status)
	digest, hash := digestOf(scheme, updates), postgres.Text(status.InstalledHash)
	if len(hash) > maxHashBytes {
		hash = ""
	}
	sameUpdates, sameInventory := bytes.Equal(digest, stored.UpdatesDigest), hash != "" && hash == stored.InventoryHash
	newInventory := !sameInventory && status.Installed != nil
	if !sameUpdates || newInventory {
		err := changePackages(ctx, tx, given.ref, stored.Tallied, func() error {
			if err := saveUpdates(ctx, tx, given.ref, given.askedAt, scheme, updates); err != nil || !newInventory {
				return err
			}
			return saveInventory(ctx, tx, given.ref, scheme, status.Installed)
		})
		if err != nil {
			return false, err
		}
	}
	held := sameInventory || newInventory
	if held {
		if err := queries.NoteInventory(ctx, store.NoteInventoryParams{Ref: given.ref, Hash: hash, At: given.askedAt}); err != nil {
			return false, err
		}
	}
	figures := figuresOf(status, updates)
	figures.Ref, figures.ReadBack, figures.UpdatesDigest, figures.SendKnown = given.ref, given.readBack, digest, held && hash != ""
	return given.known && status.Contract > 0 && !held, queries.RecordFigures(ctx, figures)
}

// schemeOf goes by the grains for a site's own function, which names no package manager.
func schemeOf(ctx context.Context, queries *store.Queries, ref int64, manager string) (version.Scheme, error) {
	if manager == "" {
		family, err := queries.OSFamily(ctx, ref)
		if err != nil || family == "Debian" || family == "" {
			return version.Deb, err
		}
	}
	if manager == "apt" {
		return version.Deb, nil
	}
	return version.RPM, nil
}

func figuresOf(status salt.PatchStatus, updates []Update) store.RecordFiguresParams {
	const most = 1 << 30
	figures := store.RecordFiguresParams{
		Running: status.Running, Contract: int32(min(max(status.Contract, 0), most)),
		PendingCount: int32(min(max(status.PendingCount, len(status.PendingUpgrades)), most)), SecurityCount: countSecurity(status, updates),
		PatchingNeeded: status.PatchingNeeded(), RebootRequired: status.RebootRequired(), NeedsAttention: status.NeedsAttention(),
		KeptBack: fields(status.KeptBack), Held: fields(status.Held), HalfConfigured: fields(status.HalfConfigured),
		RebootReasons: fields(status.RebootReasons), ListsUpdatedAt: status.ListsUpdated, LastUpgradeAt: status.LastUpgrade,
	}
	if status.StaleServices != nil {
		figures.StaleServices = fields(status.StaleServices)
	}
	return figures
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

func field(text string) string {
	return postgres.Clip(text, maxFieldBytes)
}

func fields(texts []string) []string {
	return each(texts, field)
}
