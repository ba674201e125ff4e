package fleet

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/fleet/store"
	"github.com/saltern/saltern/internal/index"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/slicex"
)

// The kinds of change that the index follows, as the triggers name them.
const (
	// changedMinion is a change to a minion, its keys or its scan.
	changedMinion  = "minion"
	changedGrains  = "grains"
	changedPollers = "pollers"
	changedGroups  = "groups"
	changedMembers = "members"
	// ChangedUpdates is a change to a minion's pending updates.
	ChangedUpdates = "updates"
	// ChangedExposure is a change to a minion's vulnerabilities.
	ChangedExposure = "exposure"
)

// Sources read for the index what packages patch, vulnerability and group store. among is nil for every minion.
type Sources struct {
	// Scans hands use the latest scan of each minion that has one.
	Scans func(ctx context.Context, conn postgres.Conn, among *roaring.Bitmap, use func(ref uint32, scan LastScan)) error
	// Awaiting returns the minions with an update open of a package that is LIKE a pattern. bare says that it is a plain name.
	Awaiting func(ctx context.Context, conn postgres.Conn, among *roaring.Bitmap, like string, bare bool) (*roaring.Bitmap, error)
	// Exposures hands use the vulnerabilities of each minion that has a scan, while the feeds are on.
	Exposures func(ctx context.Context, conn postgres.Conn, among *roaring.Bitmap, use func(ref uint32, exposure Exposure)) error
	// Affected returns the minions that have a vulnerability, or one of an advisory's.
	Affected func(ctx context.Context, conn postgres.Conn, id string) (*roaring.Bitmap, error)
	// Groups returns the groups by name. It leaves out the members of those whose ids it is given.
	Groups func(ctx context.Context, conn postgres.Conn, known []int64) ([]Group, error)
}

// KeepUp loads the index and keeps it near the database until ctx ends, so that requests have little to catch up on.
func (s *Service) KeepUp(ctx context.Context) { s.index.KeepUp(ctx) }

// read calls use with the index locked, once it has everything that was committed before the call.
func (s *Service) read(ctx context.Context, use func(*minionIndex)) error {
	x, err := s.index.Current(ctx)
	if err != nil {
		return err
	}
	x.lock()
	defer x.unlock()
	use(x)
	return nil
}

// updateIndex takes the lock only once it has read everything, so readers never wait for the database or see half a change.
func (s *Service) updateIndex(ctx context.Context, conn postgres.Conn, x *minionIndex, changes []index.Change) (_ *minionIndex, err error) {
	changed, everything := index.Changed(changes, changedMinion, changedGrains, ChangedUpdates, ChangedExposure), x == nil
	among := changed
	if everything {
		x, among = newIndex(s.masters.Names(), s.now, s.sources), nil
	}
	outdated := func(kinds ...string) bool { return everything || !index.Changed(changes, kinds...).IsEmpty() }
	var pollers []store.Poller
	var entries map[uint32]*entry
	groups, directory := x.groups, x.directory
	if outdated(changedPollers) {
		if pollers, err = store.New(conn).Pollers(ctx, store.PollersParams{Masters: s.masters.Names(), Names: pollerNames()}); err != nil {
			return nil, fmt.Errorf("read the pollers: %w", err)
		}
	}
	if outdated(changedGroups, changedMembers) {
		if groups, err = x.readGroups(ctx, conn, index.Changed(changes, changedMembers)); err != nil {
			return nil, fmt.Errorf("read the groups: %w", err)
		}
	}
	if everything || !changed.IsEmpty() {
		if directory, err = directory.with(ctx, conn, among); err != nil {
			return nil, fmt.Errorf("read the minions' ids: %w", err)
		}
		if entries, err = x.readEntries(ctx, conn, directory, among); err != nil {
			return nil, fmt.Errorf("read the minions: %w", err)
		}
	}

	x.lock()
	defer x.unlock()
	if x.groups, x.directory = groups, directory; outdated(changedPollers) {
		x.setPollers(pollers)
	}
	if everything {
		changed = directory.all
	}
	if !changed.IsEmpty() {
		x.version++
	}
	for ref := range roaring.Values(changed) {
		if e := entries[ref]; e != nil {
			x.judgedUntil = min(x.judgedUntil, e.judge(x.now))
		}
		x.setEntry(ref, entries[ref])
	}
	for ref := range roaring.Values(index.Changed(changes, changedGrains, ChangedUpdates)) {
		*slicex.Slot(&x.detailsChangedAt, ref) = x.version
	}
	return x, nil
}

func (x *minionIndex) setPollers(rows []store.Poller) {
	x.pollers = make([]PollerStatus, len(rows))
	for i, row := range rows {
		x.pollers[i] = statusOf(row)
	}
	for master, known := range x.polls {
		read := polls{master, never, never, never, staleScanIntervals * idleScanInterval}
		times := map[PollerName]*moment{PollKeys: &read.keys, PollPresence: &read.presence, PollGrains: &read.grains}
		for _, row := range rows {
			switch name := PollerName(row.Name); {
			case row.Master != master:
			case name == PollPatches && row.IntervalSeconds > 0:
				read.scanLife = staleScanIntervals * time.Duration(row.IntervalSeconds) * time.Second
			case times[name] != nil && row.LastSuccessAt != nil:
				*times[name] = momentOf(*row.LastSuccessAt)
			}
		}
		if read.scanLife != known.scanLife {
			x.judgedUntil = never
		}
		if read.presence != known.presence {
			x.dropOrders("seen")
		}
		known.keys, known.presence, known.grains, known.scanLife = read.keys, read.presence, read.grains, read.scanLife
	}
}

// readGroups reads the members only of the groups that are new or have changed.
func (x *minionIndex) readGroups(ctx context.Context, conn postgres.Conn, changed *roaring.Bitmap) ([]Group, error) {
	unchanged, members := []int64{}, map[int64]*roaring.Bitmap{}
	for _, group := range x.groups {
		if !changed.ContainsInt(int(group.ID)) {
			unchanged, members[group.ID] = append(unchanged, group.ID), group.Members
		}
	}
	groups, err := x.sources.Groups(ctx, conn, unchanged)
	for i, group := range groups {
		groups[i].Members = cmp.Or(members[group.ID], group.Members)
	}
	return groups, err
}

// readEntries returns, by ref, those of some minions that have a key on a configured master.
func (x *minionIndex) readEntries(ctx context.Context, conn postgres.Conn, directory *Directory, among *roaring.Bitmap) (map[uint32]*entry, error) {
	// Forgetting the shared systems now and then lets go of those that no minion has any more.
	if len(x.systems) > len(x.entries)/8+1000 {
		clear(x.systems)
	}
	var m Minion
	e, entries := entry{scan: x.unscanned}, map[uint32]*entry{}
	columns, targets := grainColumns(&m)
	rows := index.Query(ctx, conn, `
		SELECT ref, master, status, key_seen_at, last_seen_at, grains_at, grains_current, EXISTS (SELECT FROM minion_grains g WHERE g.minion_ref = m.ref),
		       (SELECT coalesce(bit_or(1 << array_position($2::text[], k.bucket) - 1), 0) FROM minion_keys k WHERE k.master = m.master AND k.id = m.id), `+columns+`
		FROM minions m WHERE removed_at IS NULL AND master = ANY($1)`, "ref", among, slices.Collect(maps.Keys(x.polls)), keyBuckets())
	_, err := pgx.ForEachRow(rows, append([]any{&e.ref, &m.Master, &m.Status, &e.keySeen, &e.lastSeen, &e.grainsAt, &e.grainsCurrent, &e.hasGrains, &e.buckets}, targets...), func() error {
		m.FQDN, e.id = strings.ToLower(m.FQDN), directory.ID(e.ref)
		e.foldedID, e.Machine, e.system = strings.ToLower(e.id), m.Machine, x.systemOf(systemKey{x.polls[m.Master], m.System})
		e.status = uint8(slices.Index(Statuses(), m.Status)) //nolint:gosec // The table allows no other.
		entries[e.ref] = new(e)
		return nil
	})
	if err != nil {
		return nil, err
	}
	if err := x.sources.Scans(ctx, conn, among, func(ref uint32, scan LastScan) {
		if e := entries[ref]; e != nil {
			e.scan.LastScan = scan
		}
	}); err != nil {
		return nil, err
	}
	return entries, x.sources.Exposures(ctx, conn, among, func(ref uint32, exposure Exposure) {
		if e := entries[ref]; e != nil {
			e.scan.Exposure = exposure
		}
	})
}

func (x *minionIndex) systemOf(key systemKey) *system {
	if x.systems[key] == nil {
		name := key.OS + " " + key.OSRelease
		x.systems[key] = &system{systemKey: key, osAndRelease: name, text: strings.ToLower(name), foldedOS: strings.ToLower(key.OS), versions: map[string]numbers{}}
	}
	return x.systems[key]
}
