// Package jobs keeps the history of Salt jobs and runs ad hoc calls.
package jobs

import (
	"time"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/callformat"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/schedule"
)

const (
	// Topic is signalled when a job or one of its results changes.
	Topic postgres.Topic = "jobs"

	taskLook     schedule.Kind = "jobs.look"
	taskProbe    schedule.Kind = "jobs.probe"
	taskAfterGap schedule.Kind = "jobs.after_gap"
	taskPurge    schedule.Kind = "jobs.purge"
)

// Status is how a job stands, on one minion or as a whole.
type Status string

// The statuses. A whole job has the first of these that any of its minions has.
const (
	Running   Status = "running"
	Failed    Status = "failed"
	Unknown   Status = "unknown"
	Succeeded Status = "succeeded"
	// Untracked is the status of a routine job, whose results are not kept.
	Untracked Status = "untracked"
)

// Origin says how a job came to be.
type Origin string

// The origins.
const (
	FromRun  Origin = "run"     // the Run page or its API
	FromSalt Origin = "salt"    // anything else that the master told of, rollouts included
	Routine  Origin = "routine" // a poller's call
)

// Counts holds a number for each status.
type Counts map[Status]int

// Total adds the counts up.
func (c Counts) Total() int {
	total := 0
	for _, count := range c {
		total += count
	}
	return total
}

// Name identifies a job. Master may be empty unless several masters know the jid.
type Name struct {
	Master, JID string
}

// Job is a job as one user may see it: Status and Counts cover only their
// minions, or the one minion that the query named.
type Job struct {
	Name
	Origin Origin
	// Client is callformat.Local, Runner or Wheel.
	Client   callformat.Client
	Function string
	// TargetType is empty for a job that is known only by a return.
	Target, TargetType string
	// Args and Kwargs are redacted. If the user may not see them, they are empty and Withheld says why.
	Args     []any
	Kwargs   map[string]any
	Withheld string
	User     string
	DryRun   bool
	Started  time.Time
	Status   Status
	Counts   Counts
	// Unreadable says why the last lookup of the master's record failed, if it did.
	Unreadable string

	ref          int64
	confidential bool
	// sent means that the user sent the job, and open that anyone may see into it.
	sent, open bool
	// lacksIDs means that hidden ids were taken out of Args or Kwargs.
	lacksIDs bool
}

// Service records and runs jobs.
type Service struct {
	db      *postgres.DB
	masters salt.Masters
	audit   *audit.Log
	now     func() time.Time
	fleet   *fleet.Service
}

// NewService returns the service and registers its background tasks.
func NewService(db *postgres.DB, masters salt.Masters, log *audit.Log, tasks *schedule.Scheduler, now func() time.Time, snapshot *fleet.Service) *Service {
	s := &Service{db: db, masters: masters, audit: log, now: now, fleet: snapshot}
	tasks.HandleMaster(masters, taskLook, s.lookAtDue)
	tasks.HandleMaster(masters, taskProbe, s.probeDue)
	tasks.HandleMaster(masters, taskAfterGap, s.catchUpAfterGap)
	tasks.Handle(taskPurge, s.purge)
	return s
}
