package rollout

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/rollout/store"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/schedule"
	"github.com/saltern/saltern/internal/slicex"
)

// transaction has one rollout to itself. Every write goes through one.
type transaction struct {
	*Service
	tx      pgx.Tx
	queries *store.Queries
	rollout record
	// hosts are those that it asked for, as they stand now. whole means that they are all.
	hosts        []Host
	byRef        map[int64]int
	whole, saved bool
	// ruling is nil unless the rollout's rule was asked just before.
	ruling *Ruling
}

// needs says what a transaction is for.
type needs struct {
	id    int64
	hosts hostQuery
	// admits is needed to start minions.
	admits bool
}

// transact runs work with the rollout locked, then stores the rollout with the status that its hosts imply.
func (s *Service) transact(ctx context.Context, of needs, work func(t *transaction) error) error {
	return s.DB.Tx(ctx, func(tx pgx.Tx) (err error) {
		t := &transaction{Service: s, tx: tx, queries: store.New(tx)}
		if of.admits {
			if err := t.queries.LockAdmission(ctx); err != nil {
				return fmt.Errorf("wait for other rollouts: %w", err)
			}
		}
		if t.rollout, err = recordOf(t.queries.LockRollout(ctx, of.id)); err != nil {
			return err
		}
		if err := t.read(ctx, of.hosts); err != nil {
			return err
		}
		before := t.rollout
		if err := work(t); err != nil {
			return err
		}
		if !t.saved && reflect.DeepEqual(before, t.rollout) {
			return nil
		}
		if err := t.conclude(ctx); err != nil {
			return err
		}
		return t.storeRollout(ctx)
	})
}

// transactOneAtATime is for the tasks that a wave has one of for each job. They would take every connection, only to wait for its rollout.
func (s *Service) transactOneAtATime(ctx context.Context, of needs, work func(t *transaction) error) error {
	_, end := s.jobTasks.Take(ctx)
	defer end()
	return s.transact(ctx, of, work)
}

// read has the transaction hold the hosts of a query in place of those that it has, unless it has them all.
func (t *transaction) read(ctx context.Context, query hostQuery) (err error) {
	if t.whole {
		return nil
	}
	if t.hosts, err = loadHosts(ctx, t.tx, t.rollout.ID, query); err != nil {
		return err
	}
	t.whole, t.byRef = query.selectsAll(), make(map[int64]int, len(t.hosts))
	for i, host := range t.hosts {
		t.byRef[host.Ref] = i
	}
	return nil
}

// update saves what next makes of hosts, except any that something else has moved since they were read.
func (s *Service) update(ctx context.Context, id int64, hosts []Host, next func(record, Host) Host) error {
	if len(hosts) == 0 {
		return nil
	}
	return s.transact(ctx, needs{id: id, hosts: hostQuery{refs: refsOf(hosts)}}, func(t *transaction) error {
		return t.save(ctx, slicex.Map(t.unmoved(hosts), func(host Host) Host { return next(t.rollout, host) })...)
	})
}

// unmoved returns, as they are now, those of hosts that still stand where they did when they were read.
func (t *transaction) unmoved(hosts []Host) []Host {
	var still []Host
	for _, earlier := range hosts {
		now := t.hosts[t.byRef[earlier.Ref]]
		if now.Status == earlier.Status && now.Stage == earlier.Stage && now.JID == earlier.JID && now.sent == earlier.sent {
			now.Plan, now.Result = earlier.Plan, earlier.Result
			still = append(still, now)
		}
	}
	return still
}

// save stores hosts, and counts those that are done with a job towards its outcome.
func (t *transaction) save(ctx context.Context, hosts ...Host) error {
	// A save wakes the dispatch task, so one that changed nothing would make it spin.
	hosts = slicex.Filter(hosts, func(host Host) bool { return host.differsFrom(t.hosts[t.byRef[host.Ref]]) })
	if len(hosts) == 0 {
		return nil
	}
	tallies := map[string]*store.TallyJobParams{}
	for i, host := range hosts {
		before := t.hosts[t.byRef[host.Ref]]
		hosts[i] = t.trackDownload(before, host)
		if before.holdsSlot() && host.Status != before.Status && !host.Status.InFlight() && host.Status != HostWaiting {
			hosts[i].FinishedAt = new(t.Now())
		}
		if host.Status == HostFailed && before.Status != HostFailed && host.HasLog() {
			if err := keepLog(ctx, t.tx, t.rollout.ID, host.Ref); err != nil {
				return err
			}
		}
		if before.sent && before.Status != HostUnknown && (!host.sent || host.Status == HostUnknown) {
			if tallies[before.JID] == nil {
				tallies[before.JID] = &store.TallyJobParams{Jid: before.JID}
			}
			tally(tallies[before.JID], before, host)
		}
		t.hosts[t.byRef[host.Ref]] = hosts[i]
	}
	t.saved = true
	if err := saveHosts(ctx, t.tx, t.rollout.ID, hosts); err != nil {
		return fmt.Errorf("save minions of rollout %d: %w", t.rollout.ID, err)
	}
	for _, counts := range tallies {
		if err := t.tallyJob(ctx, *counts); err != nil {
			return fmt.Errorf("count the results of job %s: %w", counts.Jid, err)
		}
	}
	return nil
}

func tally(counts *store.TallyJobParams, before, after Host) {
	switch {
	case before.Stage.isErrand() && after.Stage == "" && (after.Download.State == Downloaded || after.Download.State == DownloadDeleted):
		counts.Succeeded++
	case before.Stage.isErrand() && after.Status == before.Status:
		counts.Failed++
	case after.Status == HostUnknown || after.Dropped():
		counts.Unknown++
	case after.Stage == before.Stage && len(after.heldBack()) == len(before.heldBack()) || after.retryAt != nil:
		// The master or the minion refused the job, and the host is due for it again.
		counts.Failed++
	case before.Stage == StageUndrain && !after.Drained():
		counts.Succeeded++
	case after.WentWrong() || after.Has(RecheckFailed, WillBeSkipped):
		counts.Failed++
	default:
		counts.Succeeded++
	}
}

func (t *transaction) tallyJob(ctx context.Context, counts store.TallyJobParams) error {
	job, err := t.queries.TallyJob(ctx, counts)
	if err != nil || job.Succeeded+job.Failed+job.Unknown < job.Awaited {
		return err
	}
	return t.Audit.Finish(ctx, t.tx, job.AuditID,
		outcomeOf(map[string]int{"succeeded": int(job.Succeeded), "failed": int(job.Failed), "unknown": int(job.Unknown)}, job.Failed > 0))
}

// outcomeOf describes counts of minions by status.
func outcomeOf(counts map[string]int, failed bool) audit.Outcome {
	var parts []string
	for _, status := range slices.Sorted(maps.Keys(counts)) {
		if counts[status] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[status], strings.ReplaceAll(status, "_", " ")))
		}
	}
	outcome := audit.Success(strings.Join(parts, ", "))
	switch {
	case counts[string(HostUnknown)] > 0:
		outcome.Result, outcome.Code = audit.Unknown, http.StatusBadGateway
	case failed:
		outcome.Result, outcome.Code = audit.Failed, http.StatusBadGateway
	}
	return outcome
}

// conclude moves the rollout on once none of its hosts has anything left to do.
func (t *transaction) conclude(ctx context.Context) error {
	open, err := t.queries.AnyHostOpen(ctx, store.AnyHostOpenParams{RolloutID: t.rollout.ID,
		Statuses: []string{string(HostPlanning), string(HostWaiting), string(HostApplying), string(HostRebooting)}})
	if err != nil || open || t.rollout.status == Cancelled {
		return err
	}
	hosts, err := loadHosts(ctx, t.tx, t.rollout.ID, hostQuery{})
	if err != nil {
		return err
	}
	status := statusAtRest(hosts)
	if status == t.rollout.status {
		return nil
	}
	if t.setStatus(status, Wait{}, nil); !status.Finished() {
		return nil
	}
	t.rollout.wait = whyNothingWasInstalled(hosts)
	outcome := outcomeOf(countByStatus(hosts), status == Failed)
	if err := t.Audit.Record(ctx, t.tx, permit.System(), t.rollout.action("rollout.finish", hosts), outcome); err != nil {
		return err
	}
	if err := t.note(ctx, permit.System(), "Ended as "+string(status)+"."); err != nil || t.rollout.ConfirmedAt == nil {
		return err
	}
	return t.announceFinish(ctx, outcome.Message)
}

func countByStatus(hosts []Host) map[string]int {
	counts := map[string]int{}
	for _, host := range hosts {
		counts[string(host.Status)]++
	}
	return counts
}

func statusAtRest(hosts []Host) Status {
	switch {
	case len(inStatus(hosts, HostPlanned)) > 0:
		return Planned
	case slices.ContainsFunc(hosts, Host.WentWrong), len(inStatus(hosts, HostIncomplete)) > 0, whyNothingWasInstalled(hosts).Code != "":
		return Failed
	case len(inStatus(hosts, HostSucceeded)) == 0 && slices.ContainsFunc(hosts, Host.Dropped):
		return Cancelled
	}
	return Succeeded
}

// whyNothingWasInstalled is empty unless there were updates, and all of them were left out.
func whyNothingWasInstalled(hosts []Host) Wait {
	switch {
	case len(inStatus(hosts, HostUnclassified, HostExcluded, HostUpToDate, HostUnsupported)) < len(hosts):
	case slices.ContainsFunc(hosts, func(host Host) bool { return host.Shortfall.Packages(salt.LeftUnrated) != nil }):
		return WaitAllUnrated.Wait()
	case len(inStatus(hosts, HostUnclassified)) > 0:
		return WaitAllUnclassified.Wait()
	case slices.ContainsFunc(hosts, func(host Host) bool { return host.heldBack() != nil }):
		return WaitAllTooNew.Wait()
	case len(inStatus(hosts, HostExcluded)) > 0:
		return WaitAllExcluded.Wait()
	}
	return Wait{}
}

func (t *transaction) setStatus(status Status, wait Wait, until *time.Time) {
	t.rollout.status, t.rollout.wait, t.rollout.HoldUntil = status, wait, until
	if status.Finished() {
		t.rollout.FinishedAt = new(t.Now())
	}
}

// note adds to the rollout's timeline. The text must name no minion.
func (t *transaction) note(ctx context.Context, actor permit.Actor, text string) error {
	t.saved = true
	return t.queries.InsertEvent(ctx, store.InsertEventParams{RolloutID: t.rollout.ID, HappenedAt: t.Now(), Username: actor.Username, Text: postgres.Text(text)})
}

func (t *transaction) storeRollout(ctx context.Context) error {
	r := t.rollout
	options, optionsErr := json.Marshal(r.options)
	rule, ruleErr := json.Marshal(r.rule)
	if err := errors.Join(optionsErr, ruleErr); err != nil {
		return err
	}
	if err := t.queries.SaveRollout(ctx, store.SaveRolloutParams{ID: r.ID, Status: string(r.status),
		Hold: postgres.Text(r.wait.Text), HoldCode: string(r.wait.Code), HoldUntil: r.HoldUntil,
		Options: options, ChangeReference: r.ChangeReference, ConfirmedBy: r.ConfirmedBy, ConfirmedAt: r.ConfirmedAt, ApprovedBy: r.ApprovedBy,
		ApprovedAt: r.ApprovedAt, ActingFor: r.ActingFor, ActingToken: r.ActingToken, PrecheckedFor: r.PrecheckedFor, FinishedAt: r.FinishedAt,
		Rule: rule, Name: r.Name, DeclinedBy: r.DeclinedBy, DeclineReason: r.DeclineReason}); err != nil {
		return fmt.Errorf("save rollout %d: %w", r.ID, err)
	}
	if err := wake(ctx, t.tx, r.ID); err != nil {
		return err
	}
	return postgres.Signal(ctx, t.tx, Topic)
}

func wake(ctx context.Context, tx pgx.Tx, id int64) error {
	return schedule.Wake(ctx, tx, taskDispatch, strconv.FormatInt(id, 10))
}
