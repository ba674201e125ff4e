package rollout

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/rollout/store"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/slicex"
)

// The guards that a rollout adds to the Salt client's.
const (
	// GuardKey refuses a minion whose key is not the one that its dry run was sent to.
	GuardKey salt.Guard = "key_changed"
	// GuardExclusion refuses a minion whose plan changes a package that has been excluded since its dry run.
	GuardExclusion salt.Guard = "exclusion_added"
	// GuardGroups refuses a minion of which it cannot be told what freezes, windows and exclusions bind it.
	GuardGroups salt.Guard = "groups_unknown"
	// GuardFormula refuses reboots and hooks on a minion that runs a site's own state.
	GuardFormula salt.Guard = "needs_formula"
)

// sighting is how some hosts of one master stand right now.
type sighting struct {
	accepted map[string]salt.Key
	running  salt.Results[[]salt.RunningJob]
	// statuses are of the pinned hosts that answered, and hold their run records.
	statuses salt.Results[salt.PatchStatus]
	excluded map[int64][]string
	// barred holds, by minion, the exclusions added since the dry run that touch its plan.
	barred map[int64][]string
	// unplaced are those whose groups are not known.
	unplaced []int64
}

// look asks the master about hosts that are about to be changed. They must have their plans.
func (s *Service) look(ctx context.Context, master string, hosts []Host) (seen sighting, err error) {
	if seen.accepted, err = s.acceptedKeys(ctx, master); err != nil {
		return seen, err
	}
	if seen.running, err = s.Masters[master].Read().Running(ctx, IDs(hosts)); err != nil {
		return seen, fleet.SaltFault(err)
	}
	if answered := slicex.Filter(hosts, func(host Host) bool { return host.Pinned && seen.running[host.ID].Failure == nil }); len(answered) > 0 {
		if seen.statuses, err = s.patch.Scan(ctx, master, identitiesOf(answered)); err != nil {
			return seen, err
		}
	}
	if seen.unplaced, err = store.New(s.DB).Unplaced(ctx, refsOf(hosts)); err != nil {
		return seen, fmt.Errorf("find the minions without grains: %w", err)
	}
	seen.barred, err = s.barringExclusions(ctx, hosts)
	return seen, err
}

// barringExclusions returns, by minion, the patterns that have been excluded since its dry run and touch its plan.
// A site's own state may install anything, so any of them touches that.
func (s *Service) barringExclusions(ctx context.Context, hosts []Host) (map[int64][]string, error) {
	excluded, err := s.patch.ExcludedPatterns(ctx, refsOf(hosts))
	if err != nil {
		return nil, err
	}
	barred, plans := map[int64][]string{}, map[string]map[int64][]string{}
	for _, host := range hosts {
		for _, pattern := range slicex.Filter(excluded[host.Ref], func(pattern string) bool { return !slices.Contains(host.Excluded, pattern) }) {
			if !host.Pinned {
				barred[host.Ref] = append(barred[host.Ref], pattern)
				continue
			}
			if plans[pattern] == nil {
				plans[pattern] = map[int64][]string{}
			}
			plans[pattern][host.Ref] = slicex.Map(host.Plan, func(change salt.Change) string { return change.Package })
		}
	}
	for _, pattern := range slices.Sorted(maps.Keys(plans)) {
		touched, err := s.patch.Touched(ctx, pattern, plans[pattern])
		if err != nil {
			return nil, err
		}
		for _, ref := range touched {
			barred[ref] = append(barred[ref], pattern)
		}
	}
	return barred, nil
}

func (s *Service) acceptedKeys(ctx context.Context, master string) (map[string]salt.Key, error) {
	if s.Masters[master] == nil {
		return nil, unknownMaster(master)
	}
	keys, err := s.fleet.SyncKeys(ctx, master)
	accepted := map[string]salt.Key{}
	for _, key := range keys {
		if key.Bucket == salt.Accepted {
			accepted[key.ID] = key
		}
	}
	return accepted, err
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

func (s *Service) hasPass(host Host) bool {
	return host.PassedAt != nil && s.Now().Sub(*host.PassedAt) < s.configOf(host.Master).DryRunValidity
}

// refusalsOf collects guards' objections to some hosts.
type refusalsOf struct {
	hosts []Host
	found salt.GuardError
}

func (r *refusalsOf) check(guard salt.Guard, format string, refuses func(Host) bool) {
	if ids := IDs(slicex.Filter(r.hosts, refuses)); len(ids) > 0 {
		r.found = append(r.found, salt.Refusal{Guard: guard, Minions: ids, Message: fmt.Sprintf(format, fault.Names(ids))})
	}
}

// refusals returns the objections, from what was just seen, to changing hosts in any way.
func (seen sighting) refusals(hosts []Host) salt.GuardError {
	r := refusalsOf{hosts: hosts}
	r.check(GuardKey, "The key of %s changed after the dry run.", seen.keyChanged)
	r.check(salt.GuardIdle, "Could not check that nothing is running on %s.", seen.unchecked)
	r.check(salt.GuardIdle, "A state run or a package transaction is in progress on %s.", seen.busy)
	r.check(GuardGroups, "The grains of %s have not been read, so a freeze or an exclusion may bind it unseen.", func(host Host) bool {
		return !host.Drained && !host.applied && slices.Contains(seen.unplaced, host.Ref)
	})
	r.check(GuardExclusion, "An exclusion that was added after the dry run covers part of the plan for %s.", func(host Host) bool {
		return host.Stage != StageReboot && host.Stage != StageHealth && host.Stage != StageUndrain && len(seen.barred[host.Ref]) > 0
	})
	return r.found
}

func (seen sighting) keyChanged(host Host) bool {
	return !seen.accepted[host.ID].Is(host.fingerprint)
}

func (seen sighting) unchecked(host Host) bool {
	running, asked := seen.running[host.ID]
	status, scanned := seen.statuses[host.ID]
	return !asked || running.Failure != nil || host.Pinned && (!scanned || status.Failure != nil)
}

func (seen sighting) busy(host Host) bool {
	return seen.statuses[host.ID].Value.Running || slices.ContainsFunc(seen.running[host.ID].Value, salt.RunningJob.IsStateRun)
}

// applyRequest gathers the evidence for applying to hosts of one master. The size
// of the whole rollout is judged when it is confirmed.
func applyRequest(reference string, confirmed bool, hosts []Host, seen sighting) salt.ApplyRequest {
	request := salt.ApplyRequest{Minions: IDs(hosts), ChangeReference: reference, Confirmed: confirmed,
		AllowMoreThanEight: true, DryRunPassed: map[string]time.Time{}, Running: seen.running}
	for _, host := range hosts {
		if host.PassedAt != nil {
			request.DryRunPassed[host.ID] = *host.PassedAt
		}
	}
	return request
}
