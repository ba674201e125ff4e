package rollout

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/rollout/store"
)

// change is a transaction that has one rollout to itself.
type change struct {
	tx      pgx.Tx
	queries *store.Queries
	rollout store.Rollout
	hosts   []Host
	byRef   map[int64]int
}

// change runs work with the rollout locked, then brings the rollout's status and
// its jobs' audit outcomes into line with its hosts. Every write goes through it.
func (s *Service) change(ctx context.Context, id int64, work func(c *change) error) error {
	return s.DB.Tx(ctx, func(tx pgx.Tx) (err error) {
		c := &change{tx: tx, queries: store.New(tx), byRef: map[int64]int{}}
		if c.rollout, err = c.queries.LockRollout(ctx, id); postgres.IsNoRows(err) {
			return notFound()
		} else if err != nil {
			return fmt.Errorf("lock rollout %d: %w", id, err)
		}
		if c.hosts, err = loadHosts(ctx, tx, id); err != nil {
			return err
		}
		for i, host := range c.hosts {
			c.byRef[host.Ref] = i
		}
		if err := work(c); err != nil {
			return err
		}
		if err := s.closeJobs(ctx, c); err != nil {
			return err
		}
		if err := s.conclude(ctx, c); err != nil {
			return err
		}
		return postgres.Signal(ctx, tx, Topic)
	})
}

// save stores hosts.
func (c *change) save(ctx context.Context, hosts ...Host) error {
	for _, host := range hosts {
		if err := saveHost(ctx, c.tx, c.rollout.ID, host); err != nil {
			return fmt.Errorf("save a minion of rollout %d: %w", c.rollout.ID, err)
		}
		c.hosts[c.byRef[host.Ref]] = host
	}
	return nil
}

// unmoved reports whether a host that was read earlier still stands where it did.
func (c *change) unmoved(host Host) bool {
	current := c.hosts[c.byRef[host.Ref]]
	return current.Status == host.Status && current.JID == host.JID
}

// end moves hosts to a final status, except any that something else has moved since they were read.
func (s *Service) end(ctx context.Context, id int64, hosts []Host, status HostStatus, message string) error {
	if len(hosts) == 0 {
		return nil
	}
	return s.change(ctx, id, func(c *change) error {
		return c.save(ctx, allWith(filter(hosts, c.unmoved), status, message)...)
	})
}

func (s *Service) closeJobs(ctx context.Context, c *change) error {
	jobs, err := c.queries.Jobs(ctx, c.rollout.ID)
	if err != nil {
		return err
	}
	byJob := groupBy(c.hosts, func(host Host) string { return host.JID })
	for _, job := range jobs {
		hosts := byJob[job.Jid]
		if job.Closed || slices.ContainsFunc(hosts, func(host Host) bool { return host.Status.Busy() }) {
			continue
		}
		if err := s.Audit.Settle(ctx, c.tx, job.AuditID, outcomeOf(hosts)); err != nil {
			return err
		}
		if err := c.queries.CloseJob(ctx, job.Jid); err != nil {
			return err
		}
	}
	return nil
}

func outcomeOf(hosts []Host) audit.Outcome {
	groups := groupBy(hosts, func(host Host) string { return strings.ReplaceAll(string(host.Status), "_", " ") })
	var tally []string
	for _, status := range slices.Sorted(maps.Keys(groups)) {
		tally = append(tally, fmt.Sprintf("%d %s", len(groups[status]), status))
	}
	outcome := audit.Success(strings.Join(tally, ", "))
	switch {
	case len(inStatus(hosts, HostUnknown)) > 0:
		outcome.Result, outcome.Code = audit.Unknown, http.StatusBadGateway
	case slices.ContainsFunc(hosts, Host.wentWrong):
		outcome.Result, outcome.Code = audit.Failed, http.StatusBadGateway
	}
	return outcome
}

func (h Host) wentWrong() bool {
	return h.Status == HostPlanFailed || h.Status == HostFailed || h.Status == HostUnknown || h.Status == HostSkipped && !h.Dropped
}

// statusOf derives a rollout's status from its hosts.
func statusOf(current Status, hosts []Host) Status {
	some := func(test func(Host) bool) bool { return slices.ContainsFunc(hosts, test) }
	switch {
	case current == Cancelled, some(func(host Host) bool { return host.Status.Busy() }):
		return current
	case some(func(host Host) bool { return host.Status == HostPlanned }):
		return Planned
	case some(Host.wentWrong):
		return Failed
	case !some(func(host Host) bool { return host.Status == HostSucceeded }) && some(func(host Host) bool { return host.Dropped }):
		return Cancelled
	}
	return Succeeded
}

func (s *Service) conclude(ctx context.Context, c *change) error {
	status := statusOf(Status(c.rollout.Status), c.hosts)
	if status == Status(c.rollout.Status) {
		return nil
	}
	if err := s.setStatus(ctx, c, status); err != nil || !status.Finished() {
		return err
	}
	action := auditAction("rollout.finish", c.rollout.ID, c.hosts)
	action.ChangeReference = c.rollout.ChangeReference
	return s.Audit.Record(ctx, c.tx, permit.System(), action, outcomeOf(c.hosts))
}

func (s *Service) setStatus(ctx context.Context, c *change, status Status) error {
	c.rollout.Status = string(status)
	if status.Finished() {
		c.rollout.FinishedAt = new(s.Now())
	}
	return c.queries.SetStatus(ctx, store.SetStatusParams{ID: c.rollout.ID, Status: c.rollout.Status, FinishedAt: c.rollout.FinishedAt})
}
