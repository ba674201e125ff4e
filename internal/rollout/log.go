package rollout

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/callformat"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/rollout/store"
	"github.com/saltern/saltern/internal/schedule"
)

const (
	taskLog schedule.Kind = "rollout.log"
	// maxRunLog is above the formula's own limit, for a minion that does not keep to that.
	maxRunLog = 300 << 10
	// logPatience is how long a failed minion that does not answer goes on being asked for its log.
	logPatience = 24 * time.Hour
)

// Log is what a minion's runs in a rollout printed, with secrets masked.
type Log struct {
	Host Host
	Text string
	// Cut is how many bytes the minion left out.
	Cut int64
	// StoredAt is nil if the minion has just been asked.
	StoredAt *time.Time
}

// HasLog reports whether the minion was sent a run that leaves one.
func (h Host) HasLog() bool { return len(h.Work.Runs) > 0 }

// Log returns the stored log of a minion that failed, and otherwise asks the minion. It needs view:job as well as view:rollout.
func (s *Service) Log(ctx context.Context, actor permit.Actor, id int64, name fleet.Name) (Log, error) {
	if err := cmp.Or(actor.Require(permit.ViewRollout), actor.Require(permit.ViewJob)); err != nil {
		return Log{}, err
	}
	minion, err := s.fleet.GetOrDeleted(ctx, actor, name)
	if err != nil {
		return Log{}, err
	}
	hosts, err := loadHosts(ctx, s.DB, id, hostQuery{refs: []int64{minion.Ref}, scope: viewScope(actor)})
	if err != nil || len(hosts) == 0 {
		return Log{}, cmp.Or(err, notFound())
	}
	if err := actor.Require(permit.ViewJob, minion.ID); err != nil {
		return Log{}, err
	}
	stored, err := store.New(s.DB).Log(ctx, store.LogParams{RolloutID: id, MinionRef: minion.Ref})
	if postgres.IsNoRows(err) {
		return s.askForLog(ctx, hosts[0])
	}
	return Log{hosts[0], stored.Text, stored.Cut, &stored.ReadAt}, err
}

func (s *Service) askForLog(ctx context.Context, host Host) (Log, error) {
	log := Log{Host: host}
	if !host.HasLog() {
		return log, fault.New(fault.NotFound, "no_log", "There is no log: %s has not been changed by this rollout, or its formula keeps none.", host.ID)
	}
	if s.Masters[host.Master] == nil {
		return log, unknownMaster(host.Master)
	}
	var texts []string
	for _, runID := range host.Work.runIDs() {
		views, err := s.Masters[host.Master].Read().ViewRun(ctx, []string{host.ID}, runID, true)
		if err != nil {
			return log, fleet.SaltFault(err)
		}
		view := views[host.ID]
		if view.Failure != nil {
			return log, fault.New(fault.Unavailable, "no_answer", "The log is on %s, which did not give it. %s", host.ID, view.Failure.Text)
		}
		log.Cut += max(view.Value.Cut, 0) + int64(max(len(view.Value.Log)-maxRunLog, 0))
		texts = append(texts, strings.TrimSpace(callformat.Call{}.Redactor().Text(postgres.Clip(view.Value.Log, maxRunLog))))
	}
	log.Text = strings.Join(slices.DeleteFunc(texts, func(text string) bool { return text == "" }), "\n\n")
	return log, nil
}

func keepLog(ctx context.Context, tx pgx.Tx, id, ref int64) error {
	return schedule.Wake(ctx, tx, taskLog, fmt.Sprint(id, ref))
}

// storeLog copies a failed minion's log, so that it outlives the minion.
func (s *Service) storeLog(ctx context.Context, subject string) (time.Duration, error) {
	var id, ref int64
	if _, err := fmt.Sscan(subject, &id, &ref); err != nil {
		return 0, err
	}
	hosts, err := loadHosts(ctx, s.DB, id, hostQuery{refs: []int64{ref}})
	if err != nil || len(hosts) == 0 {
		return schedule.Done, err
	}
	log, err := s.askForLog(ctx, hosts[0])
	switch waited := s.Now().Sub(*cmp.Or(hosts[0].FinishedAt, &time.Time{})); {
	case err == nil && log.Text != "":
		return schedule.Done, store.New(s.DB).InsertLog(ctx, store.InsertLogParams{RolloutID: id, MinionRef: ref, Text: log.Text, Cut: log.Cut, ReadAt: s.Now()})
	case err != nil && waited < logPatience:
		return max(waited, s.timing.Probe), nil
	}
	return schedule.Done, nil
}
