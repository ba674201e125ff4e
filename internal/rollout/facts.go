package rollout

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/maintenance"
	"github.com/saltern/saltern/internal/rollout/store"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/slicex"
)

// facts are what the guards go by, for some hosts of one master.
type facts struct {
	rollout record
	timing  Timing
	config  salt.Config
	now     time.Time
	// openings holds each started host's present or next opening, if it has one.
	openings map[int64]maintenance.Opening
	// restored means that the rollout came back from a backup.
	restored bool

	accepted map[string]salt.Key
	running  salt.Results[[]salt.RunningJob]
	// statuses are of the hosts that keep run records, and answered.
	statuses salt.Results[salt.PatchStatus]
	excluded map[int64][]string
	// asked holds, by minion, the packages that its first dry run is to name.
	asked map[int64][]string
	// platforms are by minion. tested is nil unless the scope is promoted.
	platforms map[int64]string
	tested    testedSet
	// replaced holds, by minion, what going back would undo. never are the globs of the services that are not restarted.
	replaced map[int64][]salt.Change
	never    []string
	// endedHolds are, by minion, the packages whose holds this rollout was planned to end.
	endedHolds map[int64][]string
	// barred holds, by minion, the exclusions added since the dry run that touch its plan.
	barred map[int64][]string
	// ungrouped are those whose groups are not known.
	ungrouped []int64
}

// look asks the master about the keys of some hosts, and about the state of those of them that are about to be changed. Those must have their plans.
func (s *Service) look(ctx context.Context, master string, all, hosts []Host) (f facts, err error) {
	if f.accepted, err = s.acceptedKeys(ctx, master, all); err != nil || len(hosts) == 0 {
		return f, err
	}
	if f.running, err = s.Masters[master].Read().Patient(IDs(slicex.Filter(hosts, Host.mayBeSlow))).Running(ctx, IDs(hosts)); err != nil {
		return f, fleet.SaltFault(err)
	}
	if answered := slicex.Filter(hosts, func(host Host) bool { return host.keepsRecords() && f.running[host.ID].Failure == nil }); len(answered) > 0 {
		if f.statuses, err = s.patch.Scan(ctx, master, identitiesOf(answered)); err != nil {
			return f, err
		}
	}
	if f.ungrouped, err = store.New(s.DB).Unplaced(ctx, refsOf(hosts)); err != nil {
		return f, fmt.Errorf("find the minions without grains: %w", err)
	}
	f.barred, err = s.barringExclusions(ctx, hosts)
	return f, err
}

// toAsk returns, by minion, the packages that only the advisories can name for a scope.
func (s *Service) toAsk(ctx context.Context, scope Scope, hosts []Host) (map[int64][]string, error) {
	// A promotion names its packages itself, so that the minions of a platform share a job.
	if scope.Promotion != nil || !scope.ByVulnerability() && !scope.SecurityOnly {
		return nil, nil
	}
	exposures, err := s.scopedExposures(ctx, scope, refsOf(hosts), nil)
	asked := make(map[int64][]string, len(exposures))
	for ref, seen := range exposures {
		asked[ref] = seen.toAsk(scope)
	}
	return asked, err
}

func (s *Service) acceptedKeys(ctx context.Context, master string, hosts []Host) (map[string]salt.Key, error) {
	if s.Masters[master] == nil {
		return nil, unknownMaster(master)
	}
	return s.fleet.AcceptedKeys(ctx, master, IDs(hosts))
}

func unknownMaster(name string) error {
	return fault.New(fault.Conflict, "unknown_master", "The master %q is no longer configured.", name)
}

func (s *Service) configOf(master string) salt.Config {
	if s.Masters[master] == nil {
		return salt.Config{}
	}
	return s.Masters[master].Config()
}

func (h Host) hasPass(now time.Time, config salt.Config) bool {
	return h.PassedAt != nil && now.Sub(*h.PassedAt) < config.DryRunValidity
}

func (f facts) isOpen(host Host) bool {
	opening, has := f.openings[host.Ref]
	return has && opening.Covers(f.now)
}

func (f facts) status(host Host) salt.PatchStatus { return f.statuses[host.ID].Value }

func (f facts) keyChanged(host Host) bool { return !f.accepted[host.ID].Is(host.fingerprint) }

func (f facts) hasRebooted(host Host) bool {
	return host.keepsRecords() && f.status(host).BootID != host.bootID
}

func (f facts) unchecked(host Host) bool {
	running, asked := f.running[host.ID]
	status, scanned := f.statuses[host.ID]
	return !asked || running.Failure != nil || host.keepsRecords() && (!scanned || status.Failure != nil)
}

func (f facts) busy(host Host) bool {
	return f.status(host).Running || slices.ContainsFunc(f.running[host.ID].Value, salt.RunningJob.IsStateRun)
}
