package patch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/patch/store"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/schedule"
)

const (
	// A change of presence is one of the things that make a scan due.
	taskScanDue       = fleet.TaskPresenceChanged
	scanBatchSize     = 50
	concurrentBatches = 4
)

// RequestScan has minions scanned soon. It needs collect:inventory on them.
func (s *Service) RequestScan(ctx context.Context, actor permit.Actor, names []fleet.Name) error {
	action := audit.Action{Name: "inventory.refresh", Resource: resourceOf(names), Minions: fleet.NamedIDs(names)}
	minions, err := s.fleet.ResolveTargets(ctx, actor, permit.CollectInventory, names)
	if err != nil {
		return s.Audit.Refuse(ctx, actor, action, err)
	}
	return s.DB.Tx(ctx, func(tx pgx.Tx) error {
		for master, group := range fleet.ByMaster(minions) {
			if err := requestScans(ctx, tx, master, fleet.IDs(group)); err != nil {
				return err
			}
		}
		return s.Audit.Record(ctx, tx, actor, action, audit.Success("Scan requested."))
	})
}

func resourceOf(names []fleet.Name) string {
	if len(names) == 1 {
		return "minion:" + names[0].ID
	}
	return fmt.Sprintf("minions:%d", len(names))
}

func requestScans(ctx context.Context, tx pgx.Tx, master string, ids []string) error {
	queries := store.New(tx)
	refs, err := queries.RefsOf(ctx, store.RefsOfParams{Master: master, Ids: ids})
	if err != nil {
		return err
	}
	if err := queries.RequestScans(ctx, refs); err != nil {
		return err
	}
	return schedule.Wake(ctx, tx, taskScanDue, master)
}

// MarkOutdated stops minions' figures counting as current until they are next
// scanned. Call it in the transaction that commits to changing them.
func (s *Service) MarkOutdated(ctx context.Context, tx pgx.Tx, refs []int64) error {
	if err := store.New(tx).MarkOutdated(ctx, store.MarkOutdatedParams{Refs: refs, Now: s.Now()}); err != nil {
		return fmt.Errorf("mark scans outdated: %w", err)
	}
	return postgres.Signal(ctx, tx, fleet.TopicMinions)
}

func (s *Service) scanAll(ctx context.Context, master string) error {
	return s.scanWhere(ctx, master, func(store.ScanCandidatesRow) bool { return true })
}

func (s *Service) scanDue(ctx context.Context, master string) (time.Duration, error) {
	err := s.scanWhere(ctx, master, func(candidate store.ScanCandidatesRow) bool { return candidate.Due })
	return s.fleet.LeaveToPoller(ctx, fleet.PollPatches, master, err)
}

// scanWhere asks only online minions, because a dead one holds its batch up for the whole timeout.
func (s *Service) scanWhere(ctx context.Context, master string, wanted func(store.ScanCandidatesRow) bool) error {
	candidates, err := store.New(s.DB).ScanCandidates(ctx, master)
	if err != nil {
		return fmt.Errorf("list minions to scan: %w", err)
	}
	var online []fleet.Identity
	for _, candidate := range candidates {
		switch {
		case !wanted(candidate):
		case candidate.Online:
			online = append(online, fleet.Identity{Ref: candidate.Ref, Master: master, ID: candidate.ID})
		case candidate.MissedPings > 0:
			offline := salt.Result[salt.PatchStatus]{Failure: &salt.Failure{Kind: salt.NotReturned}}
			if err := s.record(ctx, candidate.Ref, s.Now(), offline); err != nil {
				return err
			}
		}
	}
	var batches errgroup.Group
	batches.SetLimit(concurrentBatches)
	for batch := range slices.Chunk(online, scanBatchSize) {
		batches.Go(func() error {
			_, err := s.Scan(ctx, master, batch)
			return err
		})
	}
	return batches.Wait()
}

// Scan asks minions of one master for their status now, stores each answer and returns them.
func (s *Service) Scan(ctx context.Context, master string, minions []fleet.Identity) (salt.Results[salt.PatchStatus], error) {
	ask := s.Masters[master].Read().PatchStatus
	if scanner, err := s.Masters[master].Scan(); err == nil {
		ask = scanner.PatchStatus
	}
	askedAt := s.Now()
	results, err := ask(ctx, fleet.IDs(minions), nil)
	if err != nil {
		return nil, fleet.SaltFault(err)
	}
	var errs []error
	for _, minion := range minions {
		errs = append(errs, s.record(ctx, minion.Ref, askedAt, results[minion.ID]))
	}
	answered, silent := fleet.SplitByAnswer(results)
	return results, errors.Join(append(errs, s.fleet.RecordPresence(ctx, master, answered, silent))...)
}
