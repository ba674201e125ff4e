package rollout

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/rollout/store"
	"github.com/saltern/saltern/internal/salt"
)

const maxMessageBytes = 8000

// Host is one minion's part in a rollout.
type Host struct {
	Ref        int64
	Master, ID string
	Status     HostStatus
	Message    string
	// Dropped means that a person took it out of the plan.
	Dropped bool
	// Plan is what the dry run would change, and Result what the apply did, once that is known.
	Plan, Result []salt.Change
	// OtherChanges names the states, other than packages, that the dry run would change.
	OtherChanges []string
	// Excluded are the patterns of the packages that were kept out of the plan.
	Excluded []string
	// Pinned means that the minion installs the plan's versions or refuses.
	Pinned bool
	// JID is the latest job sent to it.
	JID string
	// PassedAt is when its dry run passed. It is nil once the pass is used or void.
	PassedAt *time.Time

	bootID, fingerprint           string
	silentSince                   *time.Time
	lockedElsewhere, beingPatched bool
}

// with returns the host in another status.
func (h Host) with(status HostStatus, message string) Host {
	h.Status, h.Message, h.silentSince = status, message, nil
	return h
}

// loadHosts returns the hosts in scope; an empty scope is all of them.
func loadHosts(ctx context.Context, conn postgres.Conn, rolloutID int64, scope ...string) ([]Host, error) {
	rows, err := store.New(conn).Hosts(ctx, store.HostsParams{RolloutID: rolloutID, Scope: append([]string{}, scope...)})
	if err != nil {
		return nil, fmt.Errorf("load the minions of rollout %d: %w", rolloutID, err)
	}
	hosts := make([]Host, len(rows))
	for i, row := range rows {
		host := Host{Ref: row.MinionRef, Master: row.Master, ID: row.ID, Status: HostStatus(row.Status), Message: row.Message,
			Dropped: row.Dropped, OtherChanges: row.OtherChanges, Excluded: row.Excluded, Pinned: row.Pinned, PassedAt: row.PassedAt,
			bootID: row.BootID, fingerprint: row.Fingerprint, silentSince: row.SilentSince,
			lockedElsewhere: row.LockedElsewhere, beingPatched: row.BeingPatched}
		if row.Jid != nil {
			host.JID = *row.Jid
		}
		if err := errors.Join(json.Unmarshal(row.Plan, &host.Plan), json.Unmarshal(row.Result, &host.Result)); err != nil {
			return nil, fmt.Errorf("read the plan of rollout %d: %w", rolloutID, err)
		}
		hosts[i] = host
	}
	return hosts, nil
}

// saveHost stores a host, and releases its lock if its status no longer needs one.
func saveHost(ctx context.Context, conn postgres.Conn, rolloutID int64, host Host) error {
	plan, planErr := encodeChanges(host.Plan)
	result, resultErr := encodeChanges(host.Result)
	if err := errors.Join(planErr, resultErr); err != nil {
		return err
	}
	row := store.SaveHostParams{RolloutID: rolloutID, MinionRef: host.Ref, Status: string(host.Status),
		Message: postgres.Clip(host.Message, maxMessageBytes), Dropped: host.Dropped, SilentSince: host.silentSince,
		Plan: plan, Result: result, OtherChanges: postgres.Texts(host.OtherChanges), Pinned: host.Pinned,
		Excluded: postgres.Texts(host.Excluded), BootID: postgres.Text(host.bootID), Fingerprint: postgres.Text(host.fingerprint)}
	if host.JID != "" {
		row.Jid = &host.JID
	}
	queries := store.New(conn)
	if err := queries.SaveHost(ctx, row); err != nil || host.Status.holdsLock() {
		return err
	}
	return queries.ReleaseLock(ctx, store.ReleaseLockParams{MinionRef: host.Ref, RolloutID: rolloutID})
}

func encodeChanges(changes []salt.Change) ([]byte, error) {
	clean := make([]salt.Change, len(changes))
	for i, change := range changes {
		clean[i] = salt.Change{Package: postgres.Text(change.Package), Old: postgres.Text(change.Old), New: postgres.Text(change.New)}
	}
	return json.Marshal(clean)
}

func inStatus(hosts []Host, status HostStatus) []Host {
	return filter(hosts, func(host Host) bool { return host.Status == status })
}

func allWith(hosts []Host, status HostStatus, message string) []Host {
	changed := make([]Host, len(hosts))
	for i, host := range hosts {
		changed[i] = host.with(status, message)
	}
	return changed
}

func groupBy(hosts []Host, key func(Host) string) map[string][]Host {
	groups := map[string][]Host{}
	for _, host := range hosts {
		groups[key(host)] = append(groups[key(host)], host)
	}
	return groups
}

func byMaster(hosts []Host) map[string][]Host {
	return groupBy(hosts, func(host Host) string { return host.Master })
}

func identitiesOf(hosts []Host) []fleet.Identity {
	identities := make([]fleet.Identity, len(hosts))
	for i, host := range hosts {
		identities[i] = fleet.Identity{Ref: host.Ref, Master: host.Master, ID: host.ID}
	}
	return identities
}

func idsOf(hosts []Host) []string {
	return fleet.IDs(identitiesOf(hosts))
}

func refsOf(hosts []Host) []int64 {
	refs := make([]int64, len(hosts))
	for i, host := range hosts {
		refs[i] = host.Ref
	}
	return refs
}
