package rollout

import (
	"context"
	"encoding/json"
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
	"github.com/saltern/saltern/internal/schedule"
	"github.com/saltern/saltern/internal/slicex"
)

// change is a transaction that has one rollout to itself. Every write goes through one.
type change struct {
	*Service
	tx      pgx.Tx
	queries *store.Queries
	rollout record
	// hosts are those that the change asked for, as they stand now.
	hosts []Host
	byRef map[int64]int
	saved bool
}

// changeOf says what a change needs.
type changeOf struct {
	id    int64
	hosts hostQuery
	// admits is needed to start minions.
	admits bool
}

// change runs work with the rollout locked, then stores the rollout with the status that its hosts imply.
func (s *Service) change(ctx context.Context, of changeOf, work func(c *change) error) error {
	return s.DB.Tx(ctx, func(tx pgx.Tx) (err error) {
		c := &change{Service: s, tx: tx, queries: store.New(tx), byRef: map[int64]int{}}
		if of.admits {
			if err := c.queries.LockAdmission(ctx); err != nil {
				return fmt.Errorf("wait for other rollouts: %w", err)
			}
		}
		if c.rollout, err = recordOf(c.queries.LockRollout(ctx, of.id)); err != nil {
			return err
		}
		if c.hosts, err = loadHosts(ctx, tx, of.id, of.hosts); err != nil {
			return err
		}
		for i, host := range c.hosts {
			c.byRef[host.Ref] = i
		}
		before := c.rollout
		if err := work(c); err != nil {
			return err
		}
		if !c.saved && reflect.DeepEqual(before, c.rollout) {
			return nil
		}
		if err := c.conclude(ctx); err != nil {
			return err
		}
		return c.storeRollout(ctx)
	})
}

// update saves what next makes of hosts, except any that something else has moved since they were read.
func (s *Service) update(ctx context.Context, id int64, hosts []Host, next func(record, Host) Host) error {
	if len(hosts) == 0 {
		return nil
	}
	return s.change(ctx, changeOf{id: id, hosts: hostQuery{refs: refsOf(hosts)}}, func(c *change) error {
		return c.save(ctx, slicex.Map(c.unmoved(hosts), func(host Host) Host { return next(c.rollout, host) })...)
	})
}

// unmoved returns, as they are now, those of hosts that still stand where they did when they were read.
func (c *change) unmoved(hosts []Host) []Host {
	var still []Host
	for _, earlier := range hosts {
		now := c.hosts[c.byRef[earlier.Ref]]
		if now.Status == earlier.Status && now.Stage == earlier.Stage && now.JID == earlier.JID && now.sent == earlier.sent {
			now.Plan, now.Result = earlier.Plan, earlier.Result
			still = append(still, now)
		}
	}
	return still
}

// save stores hosts, and counts those that are done with a job towards its outcome.
func (c *change) save(ctx context.Context, hosts ...Host) error {
	// A save wakes the step task, so one that changed nothing would make it spin.
	hosts = slicex.Filter(hosts, func(host Host) bool { return host.differsFrom(c.hosts[c.byRef[host.Ref]]) })
	if len(hosts) == 0 {
		return nil
	}
	tallies := map[string]*store.TallyJobParams{}
	for i, host := range hosts {
		before := c.hosts[c.byRef[host.Ref]]
		if before.holdsSlot() && host.Status != before.Status && !host.Status.InFlight() && host.Status != HostWaiting {
			hosts[i].FinishedAt = new(c.Now())
		}
		if before.sent && before.Status != HostUnknown && (!host.sent || host.Status == HostUnknown) {
			if tallies[before.JID] == nil {
				tallies[before.JID] = &store.TallyJobParams{Jid: before.JID}
			}
			tally(tallies[before.JID], before, host)
		}
		c.hosts[c.byRef[host.Ref]] = hosts[i]
	}
	c.saved = true
	if err := saveHosts(ctx, c.queries, c.rollout.ID, hosts); err != nil {
		return fmt.Errorf("save minions of rollout %d: %w", c.rollout.ID, err)
	}
	for _, counts := range tallies {
		if err := c.tallyJob(ctx, *counts); err != nil {
			return fmt.Errorf("count the results of job %s: %w", counts.Jid, err)
		}
	}
	return nil
}

func tally(counts *store.TallyJobParams, before, after Host) {
	switch {
	case after.Status == HostUnknown || after.Dropped:
		counts.Unknown++
	case after.Stage == before.Stage || after.retryAt != nil:
		// The master or the minion refused the job, and the host is due for it again.
		counts.Failed++
	case before.Stage == StageUndrain && !after.Drained:
		counts.Succeeded++
	case after.WentWrong() || before.Stage == StagePrecheck && after.Message != "":
		counts.Failed++
	default:
		counts.Succeeded++
	}
}

func (c *change) tallyJob(ctx context.Context, counts store.TallyJobParams) error {
	job, err := c.queries.TallyJob(ctx, counts)
	if err != nil || job.Succeeded+job.Failed+job.Unknown < job.Awaited {
		return err
	}
	return c.Audit.Settle(ctx, c.tx, job.AuditID,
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
func (c *change) conclude(ctx context.Context) error {
	open, err := c.queries.AnyHostOpen(ctx, store.AnyHostOpenParams{RolloutID: c.rollout.ID,
		Statuses: []string{string(HostPlanning), string(HostWaiting), string(HostApplying), string(HostRebooting)}})
	if err != nil || open || c.rollout.status == Cancelled {
		return err
	}
	hosts, err := loadHosts(ctx, c.tx, c.rollout.ID, hostQuery{})
	if err != nil {
		return err
	}
	status := statusAtRest(hosts)
	if status == c.rollout.status {
		return nil
	}
	if c.setStatus(status, "", nil); !status.Finished() {
		return nil
	}
	c.rollout.Hold = whyNothingWasInstalled(hosts)
	outcome := outcomeOf(countByStatus(hosts), status == Failed)
	if err := c.Audit.Record(ctx, c.tx, permit.System(), c.rollout.action("rollout.finish", hosts), outcome); err != nil {
		return err
	}
	if err := c.note(ctx, permit.System(), "Ended as "+string(status)+"."); err != nil || c.rollout.ConfirmedAt == nil {
		return err
	}
	return c.announceFinish(ctx, outcome.Message)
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
	case slices.ContainsFunc(hosts, Host.WentWrong), len(inStatus(hosts, HostIncomplete)) > 0, whyNothingWasInstalled(hosts) != "":
		return Failed
	case len(inStatus(hosts, HostSucceeded)) == 0 && slices.ContainsFunc(hosts, func(host Host) bool { return host.Dropped }):
		return Cancelled
	}
	return Succeeded
}

// whyNothingWasInstalled is empty unless there were updates, and all of them were left out.
func whyNothingWasInstalled(hosts []Host) string {
	switch {
	case len(inStatus(hosts, HostUnclassified, HostExcluded, HostUpToDate, HostUnsupported)) < len(hosts):
	case len(inStatus(hosts, HostUnclassified)) > 0:
		return "Nothing was installed: no pending update is known to be a security one, but some may be."
	case len(inStatus(hosts, HostExcluded)) > 0:
		return "Exclusions left nothing to install."
	}
	return ""
}

func (c *change) setStatus(status Status, hold string, until *time.Time) {
	c.rollout.status, c.rollout.Hold, c.rollout.HoldUntil = status, hold, until
	if status.Finished() {
		c.rollout.FinishedAt = new(c.Now())
	}
}

// note adds to the rollout's timeline. The text must name no minion.
func (c *change) note(ctx context.Context, actor permit.Actor, text string) error {
	c.saved = true
	return c.queries.InsertEvent(ctx, store.InsertEventParams{RolloutID: c.rollout.ID, HappenedAt: c.Now(), Username: actor.Username, Text: postgres.Text(text)})
}

func (c *change) storeRollout(ctx context.Context) error {
	r := c.rollout
	options, err := json.Marshal(r.options)
	if err != nil {
		return err
	}
	if err := c.queries.SaveRollout(ctx, store.SaveRolloutParams{ID: r.ID, Status: string(r.status), Hold: postgres.Text(r.Hold), HoldUntil: r.HoldUntil,
		Options: options, ChangeReference: r.ChangeReference, ConfirmedBy: r.ConfirmedBy, ConfirmedAt: r.ConfirmedAt, ApprovedBy: r.ApprovedBy,
		ApprovedAt: r.ApprovedAt, ActingFor: r.ActingFor, ActingToken: r.ActingToken, PrecheckedFor: r.PrecheckedFor, FinishedAt: r.FinishedAt,
		Name: r.Name, DeclinedBy: r.DeclinedBy, DeclineReason: r.DeclineReason}); err != nil {
		return fmt.Errorf("save rollout %d: %w", r.ID, err)
	}
	if err := wake(ctx, c.tx, r.ID); err != nil {
		return err
	}
	return postgres.Signal(ctx, c.tx, Topic)
}

func wake(ctx context.Context, tx pgx.Tx, id int64) error {
	return schedule.Wake(ctx, tx, taskStep, strconv.FormatInt(id, 10))
}
