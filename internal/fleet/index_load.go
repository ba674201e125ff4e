package fleet

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"
	"unique"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/saltern/saltern/internal/clean"
	"github.com/saltern/saltern/internal/fleet/store"
	"github.com/saltern/saltern/internal/postgres"
)

// The kinds of change that the index follows, as the triggers name them.
const (
	// ChangedMinion is a change to a minion, its keys or its scan.
	ChangedMinion = "minion"

	changedGrains  = "grains"
	changedPollers = "pollers"
	changedGroups  = "groups"
	changedMembers = "members"
	// ChangedUpdates is a change to a minion's pending updates.
	ChangedUpdates = "updates"
)

func (s *Service) newFollower() *postgres.Follower {
	return postgres.NewFollower(s.db, postgres.Copy{Load: s.loadIndex, Apply: s.updateIndex,
		Kinds: []string{ChangedMinion, changedGrains, changedPollers, changedGroups, changedMembers, ChangedUpdates}})
}

// KeepUp loads the index and keeps it near the database until ctx ends, so that requests have little to catch up on.
func (s *Service) KeepUp(ctx context.Context) { s.follower.KeepUp(ctx) }

// currentIndex returns the index once it has everything that was committed before the call.
func (s *Service) currentIndex(ctx context.Context) (*index, error) {
	if err := s.follower.CatchUp(ctx); err != nil {
		return nil, err
	}
	return s.index.Load(), nil
}

// outdated says which parts of an index to read again.
type outdated struct {
	everything, pollers, groups bool
	minions, members            []int64
	// details are those of minions whose grains or pending updates changed.
	details []int64
}

func (s *Service) loadIndex(ctx context.Context, conn postgres.Conn) error {
	x := newIndex(s.masters.Names(), s.now)
	if err := s.reread(ctx, conn, x, outdated{everything: true, pollers: true, groups: true}); err != nil {
		return err
	}
	s.index.Store(x)
	return nil
}

func (s *Service) updateIndex(ctx context.Context, conn postgres.Conn, changes []postgres.Change) error {
	var parts outdated
	for _, change := range changes {
		switch change.Kind {
		case changedPollers:
			parts.pollers = true
		case changedGroups:
			parts.groups = true
		case changedMembers:
			parts.groups, parts.members = true, append(parts.members, change.Ref)
		case changedGrains, ChangedUpdates:
			parts.minions, parts.details = append(parts.minions, change.Ref), append(parts.details, change.Ref)
		default:
			parts.minions = append(parts.minions, change.Ref)
		}
	}
	slices.Sort(parts.minions)
	parts.minions = slices.Compact(parts.minions)
	return s.reread(ctx, conn, s.index.Load(), parts)
}

// reread takes the lock only once it has read everything, so readers never wait for the database or see half a change.
func (s *Service) reread(ctx context.Context, conn postgres.Conn, x *index, parts outdated) (err error) {
	var pollers []store.Poller
	var entries []*entry
	groups := x.groups
	if parts.pollers {
		if pollers, err = store.New(conn).Pollers(ctx, store.PollersParams{Masters: s.masters.Names(), Names: pollerNames()}); err != nil {
			return fmt.Errorf("read the pollers: %w", err)
		}
	}
	if parts.groups {
		if groups, err = readGroups(ctx, conn, groups, parts.members); err != nil {
			return fmt.Errorf("read the groups: %w", err)
		}
	}
	if parts.everything || len(parts.minions) > 0 {
		if entries, err = x.readEntries(ctx, conn, s.masters.Names(), parts.minions); err != nil {
			return fmt.Errorf("read the minions: %w", err)
		}
	}

	x.lock()
	defer x.unlock()
	if x.groups = groups; parts.pollers {
		x.setPollers(pollers)
	}
	if len(entries)+len(parts.minions) > 0 {
		x.version++
	}
	gone := SetOf(parts.minions...)
	for _, e := range entries {
		x.judgedUntil = min(x.judgedUntil, e.judge(x.now))
		x.file(e.ref, e)
		gone.Remove(e.ref)
	}
	for ref := range roaring.Values(gone) {
		x.file(ref, nil)
	}
	for _, ref := range parts.details {
		x.detailsChangedAt[ref] = x.version
	}
	return nil
}

func (x *index) setPollers(rows []store.Poller) {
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

// readGroups returns the groups by name. It reads the members of those that are new or have changed.
func readGroups(ctx context.Context, conn postgres.Conn, known []indexedGroup, changed []int64) ([]indexedGroup, error) {
	unchanged, members := []int64{}, map[int64]*roaring.Bitmap{}
	for _, group := range known {
		if !slices.Contains(changed, group.id) {
			unchanged, members[group.id] = append(unchanged, group.id), group.members
		}
	}
	rows, _ := conn.Query(ctx, `SELECT id, name, CASE WHEN id <> ALL($1) THEN ARRAY(
			SELECT minion_ref FROM group_members WHERE group_id = groups.id AND until_at IS NULL) END
		FROM groups WHERE deleted_at IS NULL ORDER BY lower(name)`, unchanged)
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (group indexedGroup, err error) {
		var refs []int64
		err = row.Scan(&group.id, &group.name, &refs)
		group.members = cmp.Or(members[group.id], SetOf(refs...))
		return group, err
	})
}

// A column that is added here must be added to its table's trigger too.
const selectEntries = `
	SELECT m.ref, m.master, m.id, m.status, coalesce(nullif(m.addresses, '{}'), array_remove(ARRAY[m.ip], '')), lower(m.fqdn),
	       m.os, m.os_family, m.osrelease, m.kernel, m.kernelrelease, m.virtual_type, m.saltversion,
	       m.num_cpus, m.mem_total_mb, m.last_seen_at, m.grains_at, m.grains_current,
	       EXISTS (SELECT FROM minion_grains g WHERE g.minion_ref = m.ref),
	       (SELECT coalesce(bit_or(1 << array_position($2::text[], k.bucket) - 1), 0) FROM minion_keys k WHERE k.master = m.master AND k.id = m.id),
	       coalesce(s.outcome, 'unknown'), coalesce(s.failure_kind, ''), coalesce(s.failure_text, ''),
	       s.attempted_at, s.good_at, s.oldest_pending_at, s.lists_updated_at, s.last_upgrade_at,
	       coalesce(s.pending_count, 0), coalesce(s.security_count, -1), coalesce(cardinality(s.kept_back), 0), coalesce(cardinality(s.held), 0),
	       coalesce(s.withheld_count, 0), coalesce((SELECT source::text FROM scan_sources WHERE minion_ref = m.ref), '{}'),
	       s.needs_setup IS TRUE, s.patching_needed IS TRUE, s.reboot_required IS TRUE, (cardinality(s.half_configured) > 0) IS TRUE,
	       s.outdated IS TRUE, (s.good_at < m.key_seen_at) IS TRUE, (s.contract > 0) IS TRUE, (s.refresh_error <> '') IS TRUE
	FROM minions m LEFT JOIN scans s ON s.minion_ref = m.ref WHERE m.removed_at IS NULL AND m.master = ANY($1)`

// ScanTimestamptz lets pgx read a moment.
func (m *moment) ScanTimestamptz(value pgtype.Timestamptz) error {
	if *m = never; value.Valid && value.InfinityModifier == pgtype.Finite {
		*m = momentOf(value.Time)
	}
	return nil
}

// readEntries reads the minions with the given refs, or all if there are none.
func (x *index) readEntries(ctx context.Context, conn postgres.Conn, masters []string, refs []int64) (entries []*entry, err error) {
	sql, args := selectEntries, []any{masters, keyBuckets()}
	if len(refs) > 0 {
		sql, args = sql+" AND m.ref = ANY($3)", append(args, refs)
	}
	// Forgetting the shared systems now and then lets go of those that no minion has any more.
	if len(x.systems) > len(x.entries)/8+1000 {
		clear(x.systems)
	}
	var (
		e                               entry
		p                               platform
		failed                          failure
		master, status, outcome, source string
		cpus, memory                    pgtype.Int8
		flags                           [8]bool
	)
	s, sources := &e.scan, map[string]unique.Handle[clean.Source]{}
	rows, _ := conn.Query(ctx, sql, args...)
	_, err = pgx.ForEachRow(rows, []any{&e.ref, &master, &e.id, &status, &e.addresses, &e.fqdn, &p.os, &p.family, &p.release, &p.kernel, &p.kernelRelease, &p.virtual, &p.salt,
		&cpus, &memory, &e.lastSeen, &e.grainsAt, &e.grainsCurrent, &e.hasGrains, &e.buckets, &outcome, &failed.kind, &failed.text,
		&s.attempted, &s.good, &s.oldest, &s.lists, &s.upgraded, &s.pending, &s.security, &s.keptBack, &s.held, &s.withheld, &source,
		&flags[0], &flags[1], &flags[2], &flags[3], &flags[4], &flags[5], &flags[6], &flags[7]}, func() error {
		if _, seen := sources[source]; !seen {
			var decoded clean.Source
			if err := json.Unmarshal([]byte(source), &decoded); err != nil {
				return err
			}
			sources[source] = unique.Make(decoded)
		}
		read := e
		read.scan.source = sources[source]
		p.polls = x.polls[master]
		read.system, read.foldedID, read.cpus, read.memory = x.systemOf(p), strings.ToLower(e.id), orAbsent(cpus), orAbsent(memory)
		read.status, read.scan.outcome = placeOf(statuses(), Status(status)), placeOf(scanStates(), Scan(outcome))
		if failed != (failure{}) {
			read.scan.failure = new(failed)
		}
		for bit, set := range flags {
			if set {
				read.scan.flags |= 1 << bit
			}
		}
		entries = append(entries, &read)
		return nil
	})
	return entries, err
}

// placeOf finds a value that a constraint of the table keeps within list.
func placeOf[T comparable](list [5]T, value T) uint8 {
	return uint8(slices.Index(list[:], value)) //nolint:gosec // It is from 0 to 4.
}

func orAbsent(n pgtype.Int8) int64 {
	if !n.Valid {
		return absent
	}
	return n.Int64
}

func (x *index) systemOf(p platform) *system {
	shared := x.systems[p]
	if shared == nil {
		shared = &system{platform: p, text: strings.ToLower(p.os + " " + p.release), foldedOS: strings.ToLower(p.os),
			osAndRelease: p.os + " " + p.release, releaseNumbers: numbersIn(p.release), kernelNumbers: numbersIn(p.kernelRelease), saltNumbers: numbersIn(p.salt)}
		x.systems[p] = shared
	}
	return shared
}
