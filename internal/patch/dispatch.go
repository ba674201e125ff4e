package patch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/ability"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/patch/store"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/salt"
)

// What a master is asked for at once.
const (
	// mostAwaited is how many minions, apart from stragglers, may have been sent a scan whose answer is not stored yet.
	mostAwaited = 1000
	// mostJobs is how many of those jobs may be younger than freshJob, and mostAlone how many of them may be
	// for one minion with a large answer. Older jobs wait for stragglers, which must not hold up the rest.
	mostJobs, mostAlone = 20, 4
	freshJob            = time.Minute
	// roomCheck is how soon scans that had to wait are offered again.
	roomCheck = 500 * time.Millisecond
	// ReportEvery is the longest that digests stand for a report, as a later version of this program may read it differently.
	ReportEvery = 24 * time.Hour
)

func (s *Service) dispatch(ctx context.Context, master string) (time.Duration, error) {
	sendErr := s.sendDue(ctx, master)
	if fault.Is(sendErr, fault.Internal) {
		return 0, sendErr
	}
	next, err := store.New(s.DB).NextDue(ctx, master)
	if postgres.IsNoRows(err) {
		return recheck, nil
	}
	if err != nil {
		return 0, fmt.Errorf("find the next scan: %w", err)
	}
	if sendErr != nil {
		return min(max(s.Now().Sub(*next)/2, resend), longestResend), nil //nolint:nilerr // The pollers show what is wrong with Salt.
	}
	return min(max(next.Sub(s.Now()), s.Masters[master].Rest(), roomCheck), recheck), nil
}

// sendDue asks the online minions whose turn has come, as far as the master has room and is keeping up.
func (s *Service) sendDue(ctx context.Context, master string) error {
	for s.Masters[master].Rest() == 0 {
		if sent, err := s.sendBatch(ctx, master); err != nil || !sent {
			return err
		}
	}
	return nil
}

// claimBatch takes the minions for one status job, which it completes, if there is room for one. Those that were asked for go first.
func claimBatch(ctx context.Context, tx pgx.Tx, job *store.ScanJob) ([]store.ClaimDueRow, error) {
	queries := store.New(tx)
	if err := queries.LockDispatch(ctx, job.Master); err != nil {
		return nil, err
	}
	flying, err := queries.JobsInFlight(ctx, store.JobsInFlightParams{Master: job.Master, FreshSince: job.SentAt.Add(-freshJob)})
	if err != nil || flying.Awaited+batchSize > mostAwaited || flying.Fresh >= mostJobs {
		return nil, err
	}
	first, err := queries.FirstDue(ctx, store.FirstDueParams{Master: job.Master, Now: job.SentAt, OrAlone: flying.FreshAlone < mostAlone})
	if postgres.IsNoRows(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	refs := []int64{first.MinionRef}
	if job.Known, job.Alone = first.SendKnown, first.Alone; !job.Alone {
		if refs, err = queries.DueScans(ctx, store.DueScansParams{Master: job.Master, Now: job.SentAt, SendKnown: job.Known, Batch: batchSize}); err != nil {
			return nil, err
		}
	}
	return queries.ClaimDue(ctx, store.ClaimDueParams{Refs: refs, Now: job.SentAt, SendKnown: job.Known, ReportedSince: job.SentAt.Add(-ReportEvery)})
}

// sendBatch sends one status job. Only minions known to run our module are
// told what we hold of them, as a site's own function takes no argument.
func (s *Service) sendBatch(ctx context.Context, master string) (sent bool, err error) {
	job := s.newJob(master, kindStatus)
	var ids, hashes []string
	dueSince := job.SentAt
	err = s.DB.Tx(ctx, func(tx pgx.Tx) error {
		due, err := claimBatch(ctx, tx, &job)
		if err != nil || len(due) == 0 {
			return err
		}
		for _, minion := range due {
			job.Waiting, ids = append(job.Waiting, minion.Ref), append(ids, minion.ID)
			if minion.DueSince.Before(dueSince) {
				dueSince = minion.DueSince
			}
			if job.Known {
				hashes = append(hashes, salt.KnownHashes(ability.Of(int(minion.Contract)), minion.InventoryHash, minion.StatusDigest)...)
			}
		}
		return insertJob(ctx, tx, job)
	})
	if err != nil {
		return false, fmt.Errorf("record a scan job: %w", err)
	}
	if len(ids) == 0 {
		return false, nil
	}
	start := s.Masters[master].Read().StartPatchStatus
	if scanner, err := s.Masters[master].Scan(); err == nil {
		start = scanner.StartPatchStatus
	}
	slices.Sort(hashes)
	switch _, err := start(ctx, job.Jid, ids, slices.Compact(hashes)); {
	case errors.Is(err, salt.ErrNoMinions):
		return true, s.abandon(ctx, job, "The master does not know this minion.")
	case err != nil:
		return false, s.takeBack(context.WithoutCancel(ctx), job, dueSince, fleet.SaltFault(err))
	}
	return true, nil
}

// takeBack makes the scans of a job that Salt did not take due again, and returns reason.
func (s *Service) takeBack(ctx context.Context, job store.ScanJob, dueSince time.Time, reason error) error {
	err := s.DB.Tx(ctx, func(tx pgx.Tx) error {
		if err := store.New(tx).RequestScans(ctx, store.RequestScansParams{Refs: job.Waiting, Now: dueSince}); err != nil {
			return err
		}
		return store.New(tx).DeleteJob(ctx, job.Jid)
	})
	if err != nil {
		return fmt.Errorf("take a scan job back: %w", err)
	}
	return reason
}
