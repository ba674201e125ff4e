// Package rollout changes minions. A dry run yields a plan; people confirm and
// approve it; it is then applied in waves, once, behind every guard.
//
// A rollout's kind (kind.go) is a table of stages (stage*.go), whose guards stand
// in guard.go. A minion's reasons are codes, which reason.go puts into words, as wait.go does a rollout's.
// exposure.go finds what a scope means for one minion's vulnerabilities.
//
// Two tasks do the work. The dispatch task starts the minions that may start
// (decide.go) and sends the jobs that they need (send.go). A follow task for each
// job gathers its results (follow.go) and judges them (judge.go).
package rollout

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"github.com/saltern/saltern/internal/account"
	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/background"
	"github.com/saltern/saltern/internal/changecheck"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/group"
	"github.com/saltern/saltern/internal/index"
	"github.com/saltern/saltern/internal/maintenance"
	"github.com/saltern/saltern/internal/patch"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/rollout/store"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/schedule"
	"github.com/saltern/saltern/internal/vulnerability"
)

// Topic is signalled when any rollout changes.
const Topic postgres.Topic = "rollouts"

// Status is where a rollout stands.
type Status string

// The statuses of a rollout.
const (
	Planning         Status = "planning"
	Planned          Status = "planned"
	AwaitingApproval Status = "awaiting_approval"
	Scheduled        Status = "scheduled"
	Running          Status = "running"
	Paused           Status = "paused"
	Succeeded        Status = "succeeded"
	Failed           Status = "failed"
	Cancelled        Status = "cancelled"
)

// Finished reports whether no more minions will be started.
func (s Status) Finished() bool {
	return s == Succeeded || s == Failed || s == Cancelled
}

// Active reports whether minions start as soon as their turn and window come.
func (s Status) Active() bool {
	return s == Scheduled || s == Running
}

// Timing says how long to wait for minions. Zero fields take the defaults.
type Timing struct {
	// Probe is how soon a minion that has not returned is asked if it is still working. Default 5 s.
	Probe time.Duration
	// DryRunSilence is how long a dry run may show no sign of life before it fails, and
	// how long it waits for a master. Default 20 s.
	DryRunSilence time.Duration
	// ApplySilence is how long a real run may show no sign of life before its outcome is unknown, and
	// how long to wait for a master, or a minion that does not answer. It must outlast a restart of either. Default 2 min.
	ApplySilence time.Duration
	// Busy is how long to wait for a highstate or a package lock on a minion. Default five times ApplySilence.
	Busy time.Duration
	// Downloads is how many minions download ahead at once, or NoDownloads. Default DefaultDownloads.
	Downloads int
}

// Service runs rollouts.
type Service struct {
	DB              *postgres.DB
	Masters         salt.Masters
	Audit           *audit.Log
	Now             func() time.Time
	fleet           *fleet.Service
	patch           *patch.Service
	vulnerabilities *vulnerability.Service
	groups          *group.Service
	windows         *maintenance.Service
	accounts        *account.Service
	changes         *changecheck.Service
	index           *index.Index[hostIndex]
	jobTasks        background.Slots
	largeJobs       background.Slots
	largeJobTasks   atomic.Int32
	timing          Timing
	askRule         AskRule
	keptByRules     KeptByRules
}

// NewService returns the service and registers its background tasks.
func NewService(db *postgres.DB, masters salt.Masters, log *audit.Log, tasks *schedule.Scheduler, now func() time.Time,
	snapshot *fleet.Service, scans *patch.Service, vulnerabilities *vulnerability.Service, groups *group.Service,
	windows *maintenance.Service, accounts *account.Service, changes *changecheck.Service, timing Timing) *Service {
	s := &Service{DB: db, Masters: masters, Audit: log, Now: now,
		fleet: snapshot, patch: scans, vulnerabilities: vulnerabilities, groups: groups, windows: windows, accounts: accounts, changes: changes,
		index: index.New(db, updateIndex, changedRollout, changedStatuses, changedMinion), jobTasks: background.NewSlots(1), largeJobs: background.NewSlots(largeJobsAtOnce)}
	s.timing = Timing{
		Probe:         cmp.Or(timing.Probe, 5*time.Second),
		DryRunSilence: cmp.Or(timing.DryRunSilence, 20*time.Second),
		ApplySilence:  cmp.Or(timing.ApplySilence, 2*time.Minute),
		Downloads:     cmp.Or(timing.Downloads, DefaultDownloads),
	}
	s.timing.Busy = cmp.Or(timing.Busy, 5*s.timing.ApplySilence)
	tasks.Handle(taskDispatch, s.dispatch)
	tasks.Handle(taskFollow, s.follow)
	tasks.Handle(taskReference, s.askAtStart)
	tasks.Handle(taskProgress, s.watchProgress)
	tasks.Handle(taskLog, s.storeLog)
	tasks.Handle(taskHolds, s.tendHolds)
	tasks.Handle(taskPrune, s.runPrune)
	return s
}

// record is a rollout's row, decoded.
type record struct {
	store.Rollout
	status  Status
	wait    Wait
	kind    *Kind
	scope   Scope
	options Options
	// rule is nil unless a recurrence planned it. It is replaced, and never written to.
	rule *Rule
}

func recordOf(row store.Rollout, err error) (record, error) {
	if postgres.IsNoRows(err) {
		return record{}, notFound()
	}
	r := record{Rollout: row, status: Status(row.Status), wait: Wait{WaitCode(row.HoldCode), row.Hold}}
	if err == nil {
		err = errors.Join(json.Unmarshal(row.Scope, &r.scope), json.Unmarshal(row.Options, &r.options))
	}
	if err == nil && row.Rule != nil {
		err = json.Unmarshal(row.Rule, &r.rule)
	}
	if err != nil {
		return record{}, fmt.Errorf("load a rollout: %w", err)
	}
	r.kind = r.scope.Kind()
	return r, nil
}

// actFor makes the background work depend on the actor's permissions, and on their API token if they used one.
func (r *record) actFor(actor permit.Actor) {
	if r.ActingFor, r.ActingToken = actor.UserID, nil; actor.Token != uuid.Nil {
		r.ActingToken = &actor.Token
	}
}

// label is what people know the rollout by, besides its number.
func (r record) label() string {
	if r.Name == "" || r.ChangeReference == "" {
		return r.Name + r.ChangeReference
	}
	return r.Name + ", " + r.ChangeReference
}

// Resource is how the audit log names a rollout.
func Resource(id int64) string {
	return "rollout:" + strconv.FormatInt(id, 10)
}

func (r record) action(name string, hosts []Host) audit.Action {
	return audit.Action{Name: name, Resource: Resource(r.ID), Minions: IDs(hosts), ChangeReference: r.ChangeReference, Under: r.rule.audited()}
}
