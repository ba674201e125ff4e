package patch

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/ability"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/patch/store"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/schedule"
	"github.com/saltern/saltern/internal/slicex"
	"github.com/saltern/saltern/internal/version"
)

const (
	maxFailureBytes = 2000
	maxFieldBytes   = 500
	// maxHashBytes keeps a minion from swelling the jobs that its batch is sent.
	maxHashBytes = 128
	// maxClockLead is how far ahead of ours a minion's clock is believed to be.
	maxClockLead = 24 * time.Hour
	// storeBatchSize is how many answers are decoded and stored together.
	storeBatchSize = 50
	// batchesStoredAtOnce leaves connections and CPU for pages when a whole wave is read back together.
	batchesStoredAtOnce = 2
)

// answer is what came of asking one minion for its status.
type answer struct {
	salt.Result[salt.PatchStatus]
	ref int64
	// away says that it is offline.
	away bool
	// unchanged is the digest that it sent in place of a report. Result then holds a failure.
	unchanged string
}

// question is what the minions of one job were asked.
type question struct {
	master  string
	askedAt time.Time
	// known says that they were told what we hold of them, and readBack that a rollout is waiting for the answers.
	known, readBack bool
	// alone says that the job is one minion's, whose answer was large.
	alone bool
}

func silence(text string) salt.Result[salt.PatchStatus] {
	return salt.Result[salt.PatchStatus]{Failure: &salt.Failure{Kind: salt.NotReturned, Text: text}}
}

// record stores answers, except those that newer knowledge has overtaken. A
// batch shares a transaction, as its minions share most of their packages.
func (s *Service) record(ctx context.Context, asked question, answers []answer) error {
	for batch := range slices.Chunk(answers, storeBatchSize) {
		end := func() {}
		if !asked.alone {
			_, end = s.writers.Take(ctx)
		}
		err := s.DB.Tx(ctx, func(tx pgx.Tx) error { return s.recordBatch(ctx, tx, asked, batch) })
		if end(); err != nil {
			return fmt.Errorf("store scans: %w", err)
		}
	}
	return nil
}

func (s *Service) recordBatch(ctx context.Context, tx pgx.Tx, asked question, answers []answer) error {
	scans, err := lockScans(ctx, tx, slicex.Map(answers, func(given answer) int64 { return given.ref }), asked.askedAt)
	if err != nil {
		return err
	}
	var (
		failures                      []store.RecordFailureParams
		figures                       []store.RecordFiguresParams
		changes                       []packageChange
		sources                       [][]salt.Repository
		askAgain, confirmed, mistaken []int64
	)
	for _, given := range answers {
		switch stored := scans[given.ref]; {
		case stored.Overtaken:
		case asked.known && given.unchanged != "" && given.unchanged == stored.StatusDigest:
			confirmed = append(confirmed, given.ref)
		case asked.known && given.unchanged != "":
			// The digest may be another minion's. It proves nothing, and neither would a second one.
			mistaken, askAgain = append(mistaken, given.ref), append(askAgain, given.ref)
		case given.Failure != nil || given.Value.Unsupported != "":
			failures = append(failures, describeFailure(asked, given))
			// A minion that fails when given the argument may have gone over to a site's own function.
			if asked.known && given.Failure != nil && given.Failure.Kind != salt.NotReturned {
				askAgain = append(askAgain, given.ref)
			}
		default:
			row, change := describeStatus(asked, given.Value, stored)
			repositories := repositoriesOf(given.Value)
			row.Source.Failing = failingOf(repositories)
			figures, changes, sources = append(figures, row), append(changes, change), append(sources, repositories)
			// It left its packages out because they now equal another's: nobody's word stands for another host.
			if asked.known && given.Value.Can().Has(ability.ListPackages) && row.InventoryHash == nil {
				askAgain = append(askAgain, given.ref)
			}
		}
	}
	if len(failures)+len(figures)+len(confirmed)+len(mistaken) == 0 {
		return nil
	}
	if len(confirmed) > 0 {
		if err := store.New(tx).ConfirmScans(ctx, store.ConfirmScansParams{Refs: confirmed, AskedAt: asked.askedAt}); err != nil {
			return err
		}
	}
	if len(mistaken) > 0 {
		if err := store.New(tx).ForgetKnown(ctx, mistaken); err != nil {
			return err
		}
	}
	if err := s.changePackages(ctx, tx, asked.askedAt, changes); err != nil {
		return err
	}
	if err := storeRepositories(ctx, tx, figures, sources); err != nil {
		return err
	}
	if err := store.New(tx).RecordFailure(ctx, failures).Close(); err != nil {
		return err
	}
	if err := store.New(tx).RecordFigures(ctx, figures).Close(); err != nil {
		return err
	}
	if slices.ContainsFunc(failures, func(failure store.RecordFailureParams) bool { return failure.NeedsSetup }) {
		if err := schedule.Wake(ctx, tx, taskRestore, asked.master); err != nil {
			return err
		}
	}
	if len(askAgain) > 0 {
		if err := s.requestScans(ctx, tx, asked.master, askAgain...); err != nil {
			return err
		}
	}
	return postgres.Signal(ctx, tx, fleet.TopicMinions)
}

// lockScans makes the rows that are missing, and holds all of them until tx ends.
func lockScans(ctx context.Context, tx pgx.Tx, refs []int64, askedAt time.Time) (map[int64]store.StoredScansRow, error) {
	if err := store.New(tx).LockScans(ctx, refs); err != nil {
		return nil, err
	}
	rows, err := store.New(tx).StoredScans(ctx, store.StoredScansParams{Refs: refs, AskedAt: askedAt})
	scans := make(map[int64]store.StoredScansRow, len(rows))
	for _, row := range rows {
		scans[row.MinionRef] = row
	}
	return scans, err
}

func describeFailure(asked question, given answer) store.RecordFailureParams {
	row := store.RecordFailureParams{Ref: given.ref, AskedAt: asked.askedAt, Away: given.away,
		Outcome: string(fleet.ScanUnsupported), FailureText: given.Value.Unsupported}
	if failure := given.Failure; failure != nil {
		row.Outcome, row.FailureKind, row.FailureText = string(fleet.ScanFailed), string(failure.Kind), failure.Text
		row.NeedsSetup = failure.ModuleMissing()
	}
	row.FailureText = postgres.Clip(row.FailureText, maxFailureBytes)
	return row
}

// describeStatus compares a good answer with what is stored. The figures have
// an InventoryHash only if the minion's packages will then be held.
func describeStatus(asked question, status salt.PatchStatus, stored store.StoredScansRow) (store.RecordFiguresParams, packageChange) {
	change := packageChange{ref: stored.MinionRef, scheme: version.SchemeOf(status.Manager, stored.OsFamily)}
	updates := UpdatesOf(status)
	figures := figuresOf(status, updates)
	figures.Ref, figures.AskedAt, figures.ReadBack = stored.MinionRef, asked.askedAt, asked.readBack
	figures.Source, figures.Repositories = sourceOf(status, stored.Os, stored.Osrelease), fields(status.FixSource.Repositories)
	figures.Release, figures.Branch = releaseOf(status.Release, stored.Os, stored.Osrelease)
	if figures.UpdatesDigest = digestOf(change.scheme, updates); !bytes.Equal(figures.UpdatesDigest, stored.UpdatesDigest) {
		change.updates = updates
	}
	hash := postgres.Text(status.InstalledHash)
	if len(hash) > maxHashBytes {
		hash = ""
	}
	digest := postgres.Text(status.Digest)
	// Lists from the future would never count as old.
	if lists := figures.ListsUpdatedAt; lists != nil && lists.After(asked.askedAt.Add(maxClockLead)) {
		figures.ListsUpdatedAt, digest = nil, ""
	}
	if change.sameInventory = hash != "" && hash == stored.InventoryHash; !change.sameInventory {
		change.installed = status.Installed
	}
	if change.sameInventory || change.installed != nil {
		figures.InventoryHash, figures.SendKnown = &hash, hash != ""
		if len(digest) <= maxHashBytes {
			figures.StatusDigest, figures.ReportGrains = digest, stored.ReportGrains
		}
	}
	return figures, change
}

func figuresOf(status salt.PatchStatus, updates []Update) store.RecordFiguresParams {
	const most = 1 << 30
	figures := store.RecordFiguresParams{
		Running: status.Running, KernelRunning: field(status.KernelRunning), Contract: int32(min(max(status.Contract, 0), most)),
		PendingCount: int32(min(max(status.PendingCount, len(status.PendingUpgrades)), most)), SecurityCount: countSecurity(status, updates),
		PatchingNeeded: status.PatchingNeeded(), RebootRequired: status.RebootRequired(),
		WithheldCount: int32(min(slicex.Count(updates, Update.Withheld), most)),
		KeptBack:      fields(status.KeptBack), Held: fields(status.Held), HalfConfigured: fields(status.HalfConfigured),
		RebootReasons: fields(rebootReasons(status)), ListsUpdatedAt: status.ListsUpdated, LastUpgradeAt: status.LastUpgrade,
		Holds: fields(status.Holds), OldKernels: fields(status.OldKernels), RebootOnlyServices: fields(status.RebootOnlyServices),
		BootFull: status.BootFull, Interrupted: status.Interrupted, StoppedServices: fields(status.StoppedServices),
	}
	if status.StaleServices != nil {
		// One that a run has left stopped needs a restart as much, and its minion is no more clean.
		figures.StaleServices = fields(append(slices.Clip(status.StaleServices), slicex.Without(status.StoppedServices, status.StaleServices)...))
	}
	if status.StalePackages != nil {
		figures.StalePackages = fields(status.StalePackages)
	}
	return figures
}

// rebootReasons words the two flags of a site's own function, which gives no reasons.
func rebootReasons(status salt.PatchStatus) (reasons []string) {
	if len(status.RebootReasons) > 0 {
		return status.RebootReasons
	}
	if status.KernelNeedsReboot != nil && *status.KernelNeedsReboot {
		reasons = append(reasons, "A newer kernel is installed than the one that is running.")
	}
	if status.RebootRequiredFile {
		reasons = append(reasons, "The system's reboot-required file exists.")
	}
	return reasons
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
	return postgres.Clip(postgres.Text(text), maxFieldBytes)
}

func fields(texts []string) []string {
	return slicex.Map(texts, field)
}
