package rollout

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/salt"
)

// The guards that a rollout adds to the Salt client's.
const (
	// GuardKey refuses a minion whose key is not the one that its dry run was sent to.
	GuardKey salt.Guard = "key_changed"
	// GuardExclusion refuses a minion with an exclusion that its dry run did not honour.
	GuardExclusion salt.Guard = "exclusion_added"
)

// sighting is how some hosts of one master stand right now.
type sighting struct {
	// accepted holds the fingerprints of accepted keys.
	accepted map[string]string
	running  salt.Results[[]salt.RunningJob]
	excluded map[int64][]string
}

// look asks the master about hosts. Its error is fit to show.
func (s *Service) look(ctx context.Context, master string, hosts []Host) (sighting, error) {
	accepted, err := s.acceptedKeys(ctx, master)
	if err != nil {
		return sighting{}, err
	}
	running, err := s.Masters[master].Read().Running(ctx, idsOf(hosts))
	if err != nil {
		return sighting{}, fleet.SaltFault(err)
	}
	excluded, err := s.patch.ExcludedPatterns(ctx, refsOf(hosts))
	return sighting{accepted, running, excluded}, err
}

func (s *Service) acceptedKeys(ctx context.Context, master string) (map[string]string, error) {
	if s.Masters[master] == nil {
		return nil, fault.New(fault.Conflict, "unknown_master", "The master %q is no longer configured.", master)
	}
	keys, err := s.fleet.SyncKeys(ctx, master)
	accepted := map[string]string{}
	for _, key := range keys {
		if key.Bucket == salt.Accepted {
			accepted[key.ID] = key.Fingerprint
		}
	}
	return accepted, err
}

// applyRequest gathers the evidence for applying to hosts of one master.
func applyRequest(confirmation Confirmation, hosts []Host, seen sighting) salt.ApplyRequest {
	request := salt.ApplyRequest{Minions: idsOf(hosts), ChangeReference: confirmation.ChangeReference, Confirmed: confirmation.Confirmed,
		AllowMoreThanEight: confirmation.AllowMany, DryRunPassed: map[string]time.Time{}, Running: seen.running}
	for _, host := range hosts {
		if host.PassedAt != nil {
			request.DryRunPassed[host.ID] = *host.PassedAt
		}
	}
	return request
}

// checkHosts returns every guard that refuses an apply to hosts of one master.
// Without a sighting, the guards that need one are left out.
func (s *Service) checkHosts(master string, confirmation Confirmation, hosts []Host, seen *sighting) salt.GuardError {
	var config salt.Config
	if s.Masters[master] != nil {
		config = s.Masters[master].Config()
	}
	var refusals salt.GuardError
	if config.ReadOnly {
		refusals = append(refusals, salt.Refusal{Guard: salt.GuardReadOnly, Message: "This console runs with --read-only."})
	}
	refuse := func(guard salt.Guard, format string, test func(Host) bool) {
		if ids := idsOf(filter(hosts, test)); len(ids) > 0 {
			refusals = append(refusals, salt.Refusal{Guard: guard, Minions: ids, Message: fmt.Sprintf(format, fault.Names(ids))})
		}
	}
	refuse(salt.GuardIdle, "Another rollout is working on %s, or left its outcome unknown.", func(host Host) bool { return host.lockedElsewhere })
	if seen == nil {
		return append(refusals, slices.DeleteFunc(
			salt.CheckGuards(applyRequest(confirmation, hosts, sighting{}), s.Now(), config.DryRunValidity),
			func(refusal salt.Refusal) bool { return refusal.Guard == salt.GuardIdle })...)
	}
	refuse(GuardKey, "The key of %s changed after the dry run.", func(host Host) bool {
		fingerprint, accepted := seen.accepted[host.ID]
		return !accepted || fingerprint != host.fingerprint
	})
	refuse(GuardExclusion, "A package exclusion was added for %s after the dry run.", func(host Host) bool {
		return slices.ContainsFunc(seen.excluded[host.Ref], func(pattern string) bool { return !slices.Contains(host.Excluded, pattern) })
	})
	return append(refusals, salt.CheckGuards(applyRequest(confirmation, hosts, *seen), s.Now(), config.DryRunValidity)...)
}
