package patch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/patch/store"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/schedule"
	"github.com/saltern/saltern/internal/slicex"
)

const (
	taskDispatch schedule.Kind = "patch.dispatch"
	// A sweep reads all of a master's minions, so it follows changes of presence and not every scan.
	taskSweep = fleet.TaskPresenceChanged
	// batchSize is the most minions in one job that the console starts by itself.
	batchSize = 100
	// recheck is how soon a minion that was in the middle of a run is asked again.
	recheck = 30 * time.Second
	// resend is how soon scans that Salt did not take are offered again. The pause
	// grows with their wait, because a master that times out may still be running them.
	resend        = 5 * time.Second
	longestResend = 2 * time.Minute
)

// RequestScan has minions scanned soon. It needs collect:inventory on them.
func (s *Service) RequestScan(ctx context.Context, actor permit.Actor, names []fleet.Name) error {
	ids := fleet.NamedIDs(names)
	action := audit.Action{Name: "inventory.refresh", Resource: resourceOf(ids), Minions: ids}
	minions, err := s.fleet.ResolveTargets(ctx, actor, permit.CollectInventory, names)
	if err != nil {
		return s.Audit.Refuse(ctx, actor, action, err)
	}
	return s.DB.Tx(ctx, func(tx pgx.Tx) error {
		if err := store.New(tx).RequestScans(ctx, store.RequestScansParams{Refs: fleet.Refs(minions), Now: s.Now()}); err != nil {
			return fmt.Errorf("request scans: %w", err)
		}
		masters := slicex.Map(minions, func(minion fleet.Identity) string { return minion.Master })
		if err := wakeEach(ctx, tx, taskDispatch, masters); err != nil {
			return err
		}
		return s.Audit.Record(ctx, tx, actor, action, audit.Success("Scan requested."))
	})
}

// wakeEach goes in order, so that two callers cannot deadlock.
func wakeEach(ctx context.Context, conn postgres.Conn, task schedule.Kind, masters []string) error {
	for _, master := range slicex.Union(masters) {
		if err := schedule.Wake(ctx, conn, task, master); err != nil {
			return err
		}
	}
	return nil
}

func (s *Service) requestScans(ctx context.Context, conn postgres.Conn, master string, refs ...int64) error {
	if err := store.New(conn).RequestScans(ctx, store.RequestScansParams{Refs: refs, Now: s.Now()}); err != nil {
		return fmt.Errorf("request scans: %w", err)
	}
	return schedule.Wake(ctx, conn, taskDispatch, master)
}

// MarkOutdated stops minions' figures counting as current until they are next
// scanned. Call it in the transaction that commits to changing them.
func (s *Service) MarkOutdated(ctx context.Context, tx pgx.Tx, refs []int64) error {
	if err := store.New(tx).MarkOutdated(ctx, store.MarkOutdatedParams{Refs: refs, Now: s.Now()}); err != nil {
		return fmt.Errorf("mark scans outdated: %w", err)
	}
	return postgres.Signal(ctx, tx, fleet.TopicMinions)
}

// Poll gives every minion a turn, and sends the scans whose turn is now.
func (s *Service) Poll(ctx context.Context, master string) error {
	spread, late, err := s.roundSpread(ctx, master)
	if err != nil {
		return err
	}
	if err := store.New(s.DB).PlanRound(ctx, store.PlanRoundParams{Master: master, Now: s.Now(), Spread: spread, Late: late, Batch: batchSize}); err != nil {
		return fmt.Errorf("plan a round of scans: %w", err)
	}
	if err := s.noteAway(ctx, master); err != nil {
		return err
	}
	// The first batch waits for no rest, so that the poller shows a master that takes no jobs.
	_, sendErr := s.sendBatch(ctx, master)
	if sendErr == nil {
		sendErr = s.sendDue(ctx, master)
	}
	for _, task := range []schedule.Kind{taskSweep, taskDispatch, taskRefresh, taskRestore, taskPrune} {
		if err := schedule.Wake(ctx, s.DB, task, master); err != nil {
			return err
		}
	}
	if sendErr != nil {
		return sendErr
	}
	return s.checkAnswers(ctx, master)
}

// roundSpread is the interval, unless the round was asked for ahead of its time. late is how far behind it is, as after a shutdown.
func (s *Service) roundSpread(ctx context.Context, master string) (spread, late time.Duration, err error) {
	pollers, err := s.fleet.Pollers(ctx)
	for _, last := range pollers {
		if last.Master != master || last.Name != fleet.PollPatches || last.LastSuccess == nil {
			continue
		}
		if late := s.Now().Sub(*last.LastSuccess) - last.Duration - last.Interval; late > -min(last.Interval/4, time.Minute) {
			return last.Interval, max(late, 0), nil
		}
	}
	return 0, 0, err
}

// Resume takes up, at a start, the work that a new version or other settings may have made due.
func (s *Service) Resume(ctx context.Context, tx pgx.Tx) error {
	for _, task := range []schedule.Kind{taskRefresh, taskRestore} {
		if err := wakeEach(ctx, tx, task, s.Masters.Names()); err != nil {
			return err
		}
	}
	return nil
}

// sweep notes that the offline minions cannot answer, and has those scanned that are new or back.
func (s *Service) sweep(ctx context.Context, master string) (time.Duration, error) {
	if err := s.noteAway(ctx, master); err != nil {
		return 0, err
	}
	changed, err := store.New(s.DB).ChangedMinions(ctx, store.ChangedMinionsParams{Master: master, AskedBefore: s.Now().Add(-recheck)})
	if err != nil {
		return 0, fmt.Errorf("list changed minions: %w", err)
	}
	if len(changed) == 0 {
		return recheck, nil
	}
	return recheck, s.requestScans(ctx, s.DB, master, changed...)
}

func (s *Service) noteAway(ctx context.Context, master string) error {
	away, err := store.New(s.DB).NewlyAway(ctx, master)
	if err != nil {
		return fmt.Errorf("list offline minions: %w", err)
	}
	return s.record(ctx, question{master: master, askedAt: s.Now()},
		slicex.Map(away, func(ref int64) answer { return answer{ref: ref, away: true, Result: silence(didNotAnswer)} }))
}

// Scan asks minions of one master for their status now, stores each answer and
// returns them. It waits for the slowest, so it suits only a few minions.
func (s *Service) Scan(ctx context.Context, master string, minions []fleet.Identity) (salt.Results[salt.PatchStatus], error) {
	ask := s.Masters[master].Read().PatchStatus
	if scanner, err := s.Masters[master].Scan(); err == nil {
		ask = scanner.PatchStatus
	}
	return s.scanBy(ctx, master, minions, func(ids []string) (salt.Results[salt.PatchStatus], error) { return ask(ctx, ids, nil) })
}

// ScanIfUp is Scan for minions that may be restarting, or about to. It gives up on a silent one within seconds.
func (s *Service) ScanIfUp(ctx context.Context, master string, minions []fleet.Identity) (salt.Results[salt.PatchStatus], error) {
	scanner, err := s.Masters[master].Scan()
	if err != nil {
		return s.Scan(ctx, master, minions)
	}
	return s.scanBy(ctx, master, minions, func(ids []string) (salt.Results[salt.PatchStatus], error) { return scanner.PatchStatusIfUp(ctx, ids) })
}

func (s *Service) scanBy(ctx context.Context, master string, minions []fleet.Identity,
	ask func(ids []string) (salt.Results[salt.PatchStatus], error),
) (salt.Results[salt.PatchStatus], error) {
	askedAt := s.Now()
	results, err := ask(fleet.IDs(minions))
	if err != nil {
		return nil, fleet.SaltFault(err)
	}
	answered, silent := fleet.SplitByAnswer(results)
	answers := slicex.Map(minions, func(minion fleet.Identity) answer {
		given := answer{ref: minion.Ref, Result: results[minion.ID]}
		if given.Failure != nil && given.Failure.Silent() {
			given.Result, given.away = silence(didNotAnswer), true
		}
		return given
	})
	return results, errors.Join(s.record(ctx, question{master: master, askedAt: askedAt, readBack: true}, answers),
		s.listPackages(ctx, master, minions, results), s.fleet.RecordPresence(ctx, master, answered, silent))
}

// OnEvent hastens the collection of our own jobs, and rescans a minion that has started or been patched.
func (s *Service) OnEvent(ctx context.Context, master string, event salt.Event) error {
	queries := store.New(s.DB)
	returned := event.Kind == salt.EventJobReturn
	if event.Kind == salt.EventMinionStart || returned && changesPackages(event.Job, s.Masters[master].Config().PatchState) {
		found, err := queries.RequestScanOf(ctx, store.RequestScanOfParams{Master: master, ID: postgres.Text(event.Minion), Now: s.Now()})
		if err != nil || found == 0 {
			return err
		}
		return schedule.Wake(ctx, s.DB, taskDispatch, master)
	}
	if !returned {
		return nil
	}
	found, err := queries.HastenLook(ctx, store.HastenLookParams{Master: master, Jid: event.Job.JID, Now: s.Now(), Pause: firstLook})
	if err != nil || len(found) == 0 {
		return err
	}
	return schedule.Wake(ctx, s.DB, followerOf(found[0]), master)
}

// changesPackages includes a dry run of the patch state, which refreshes the
// package lists. Other states are left out: a fleet's highstates would double the scans.
func changesPackages(job salt.Job, patchState string) bool {
	if strings.HasPrefix(job.Function, "state.") {
		return slices.Contains(job.Args, any(patchState)) || job.Kwargs["mods"] == any(patchState)
	}
	return salt.RunningJob{Function: job.Function}.IsStateRun()
}
