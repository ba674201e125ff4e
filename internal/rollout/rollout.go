// Package rollout patches minions: a dry run yields a plan, a person confirms
// it, and the plan is applied once, behind every guard.
package rollout

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/saltern/saltern/internal/account"
	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/patch"
	"github.com/saltern/saltern/internal/postgres"
)

// Topic is signalled when any rollout changes.
const Topic postgres.Topic = "rollouts"

// Status is where a rollout stands.
type Status string

// The statuses of a rollout.
const (
	Planning  Status = "planning"
	Planned   Status = "planned"
	Running   Status = "running"
	Succeeded Status = "succeeded"
	Failed    Status = "failed"
	Cancelled Status = "cancelled"
)

// Finished reports whether nothing more will be sent for the rollout.
func (s Status) Finished() bool {
	return s == Succeeded || s == Failed || s == Cancelled
}

// HostStatus is where one minion of a rollout stands.
type HostStatus string

// The statuses of a minion in a rollout.
const (
	HostPlanning   HostStatus = "planning"
	HostPlanned    HostStatus = "planned"
	HostUpToDate   HostStatus = "up_to_date"
	HostPlanFailed HostStatus = "plan_failed"
	HostWaiting    HostStatus = "waiting"
	HostApplying   HostStatus = "applying"
	HostSucceeded  HostStatus = "succeeded"
	HostFailed     HostStatus = "failed"
	HostUnknown    HostStatus = "unknown"
	HostSkipped    HostStatus = "skipped"
)

// Busy reports whether the machine is working on the minion.
func (s HostStatus) Busy() bool {
	return s == HostPlanning || s == HostWaiting || s == HostApplying
}

// holdsLock reports whether a minion in this status keeps other rollouts off it.
func (s HostStatus) holdsLock() bool {
	return s.Busy() || s == HostUnknown
}

// Timing says how long to wait for minions. Zero fields take the defaults.
type Timing struct {
	// Probe is how soon a minion that has not returned is asked if it is still working. Default 5 s.
	Probe time.Duration
	// DryRunSilence is how long a dry run may show no sign of life before it fails. Default 20 s.
	DryRunSilence time.Duration
	// ApplySilence is how long an apply may show no sign of life before its outcome is unknown.
	// It must outlast a restart of the minion. Default 2 min.
	ApplySilence time.Duration
}

// Service runs rollouts.
type Service struct {
	fleet.Parts
	fleet    *fleet.Service
	patch    *patch.Service
	accounts *account.Service
	timing   Timing
}

// NewService returns the service and registers its background task.
func NewService(snapshot *fleet.Service, scans *patch.Service, accounts *account.Service, timing Timing) *Service {
	s := &Service{snapshot.Parts, snapshot, scans, accounts, Timing{
		Probe:         cmp.Or(timing.Probe, 5*time.Second),
		DryRunSilence: cmp.Or(timing.DryRunSilence, 20*time.Second),
		ApplySilence:  cmp.Or(timing.ApplySilence, 2*time.Minute),
	}}
	s.Scheduler.Handle(taskStep, s.step)
	return s
}

// Resource is how the audit log names a rollout.
func Resource(id int64) string {
	return "rollout:" + strconv.FormatInt(id, 10)
}

func auditAction(name string, id int64, hosts []Host) audit.Action {
	return audit.Action{Name: name, Resource: Resource(id), Minions: idsOf(hosts)}
}

func filter[T any](list []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(list), func(item T) bool { return !keep(item) })
}
