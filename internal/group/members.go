package group

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/background"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/index"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/schedule"
	"github.com/saltern/saltern/internal/slicex"
)

const (
	// taskFleetChanged is woken for each master, and folds those wakings into one taskRefresh.
	taskFleetChanged schedule.Kind = "group.fleet_changed"
	taskRefresh      schedule.Kind = "group.refresh"
	// refreshInterval catches what wakes no task: scans, and the passing of time.
	refreshInterval = 20 * time.Second
	// restFactor is how many times longer than a refresh the pause after it is.
	restFactor = 9
)

// definition is a row of the groups table.
type definition struct {
	ID           int64
	Name, Search string
	MinionIDs    []string
}

func (s *Service) wakeRefresh(ctx context.Context, _ string) (time.Duration, error) {
	return schedule.Done, schedule.Wake(ctx, s.DB, taskRefresh, "")
}

func (s *Service) keepCurrent(ctx context.Context, _ string) (time.Duration, error) {
	started := time.Now()
	if err := s.Refresh(ctx); err != nil {
		return 0, err
	}
	// A large fleet changes all the time, and each change wakes this task. Resting within the run folds those wakings into one.
	rest := min(restFactor*time.Since(started), refreshInterval)
	background.Sleep(ctx, rest)
	return refreshInterval - rest, nil
}

// Refresh brings every group's membership up to date. The background work
// does so within seconds of a change; call this where that is not soon enough.
func (s *Service) Refresh(ctx context.Context) error {
	return s.DB.Tx(ctx, func(tx pgx.Tx) error {
		groups, err := lockGroups(ctx, tx)
		if err != nil {
			return err
		}
		return s.refresh(ctx, tx, groups, false)
	})
}

// lockGroups returns the groups, oldest first, and keeps other writers out until tx ends.
func lockGroups(ctx context.Context, tx pgx.Tx) ([]definition, error) {
	if _, err := tx.Exec(ctx, "SELECT pg_advisory_xact_lock(hashtext('saltern.groups'))"); err != nil {
		return nil, fmt.Errorf("lock the groups: %w", err)
	}
	rows, _ := tx.Query(ctx, "SELECT id, name, search, minion_ids FROM groups WHERE deleted_at IS NULL ORDER BY id")
	groups, err := pgx.CollectRows(rows, pgx.RowToStructByPos[definition])
	if err != nil {
		return nil, fmt.Errorf("read groups: %w", err)
	}
	return groups, nil
}

// refresh needs one pass, oldest first, because a search may only mention older groups.
// redefined says that the first has just been given another search.
func (s *Service) refresh(ctx context.Context, tx pgx.Tx, groups []definition, redefined bool) error {
	changed := false
	for i, group := range groups {
		members, err := membersOf(ctx, tx, group.ID)
		if err != nil {
			return err
		}
		refs, err := s.match(ctx, tx, group, members, redefined && i == 0)
		if err != nil {
			return err
		}
		moved, err := s.setMembers(ctx, tx, group.ID, members, refs)
		if err != nil {
			return err
		}
		changed = changed || moved
	}
	if !changed {
		return nil
	}
	return cmp.Or(postgres.Signal(ctx, tx, Topic), postgres.Signal(ctx, tx, fleet.TopicMinions))
}

// match includes minions whose keys are gone, as those may be back with the next poll.
func (s *Service) match(ctx context.Context, tx pgx.Tx, group definition, members []int64, redefined bool) ([]int64, error) {
	if group.Search != "" {
		return s.fleet.Members(ctx, tx, group.Search, members, redefined, func(name string) (*roaring.Bitmap, error) { return membersByName(ctx, tx, name) })
	}
	rows, _ := tx.Query(ctx, "SELECT ref FROM minions WHERE id = ANY($1)", group.MinionIDs)
	refs, err := pgx.CollectRows(rows, pgx.RowTo[int64])
	if err != nil {
		return nil, fmt.Errorf("find the minions of group %d: %w", group.ID, err)
	}
	return refs, nil
}

func membersOf(ctx context.Context, tx pgx.Tx, id int64) (members []int64, err error) {
	err = tx.QueryRow(ctx, "SELECT "+presentMembers+" FROM groups WHERE id = $1", id).Scan(&members)
	if err != nil {
		return nil, fmt.Errorf("read the members of group %d: %w", id, err)
	}
	return members, nil
}

// membersByName returns nil if there is no such group.
func membersByName(ctx context.Context, tx pgx.Tx, name string) (*roaring.Bitmap, error) {
	var refs []int64
	err := tx.QueryRow(ctx, "SELECT "+presentMembers+" FROM groups WHERE deleted_at IS NULL AND lower(name) = lower($1)", name).Scan(&refs)
	if postgres.IsNoRows(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("read a group's members: %w", err)
	}
	return index.SetOf(refs...), nil
}

const presentMembers = "ARRAY(SELECT minion_ref FROM group_members WHERE group_id = groups.id AND until_at IS NULL)"

// ReadAll is the Groups of fleet.Sources.
func ReadAll(ctx context.Context, conn postgres.Conn, known []int64) ([]fleet.Group, error) {
	rows, _ := conn.Query(ctx, "SELECT id, name, CASE WHEN id <> ALL($1) THEN "+presentMembers+" END FROM groups WHERE deleted_at IS NULL ORDER BY lower(name)", known)
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (group fleet.Group, err error) {
		var refs []int64
		err = row.Scan(&group.ID, &group.Name, &refs)
		group.Members = index.SetOf(refs...)
		return group, err
	})
}

// setMembers writes only the joinings and leavings that turn members into refs, and reports whether there were any.
func (s *Service) setMembers(ctx context.Context, tx pgx.Tx, id int64, members, refs []int64) (changed bool, err error) {
	slices.Sort(refs)
	gone, joined := slicex.Without(members, refs), slicex.Without(refs, members)
	if len(gone)+len(joined) == 0 {
		return false, nil
	}
	_, err = tx.Exec(ctx, `
		WITH gone AS (UPDATE group_members SET until_at = greatest(from_at, $4) WHERE group_id = $1 AND until_at IS NULL AND minion_ref = ANY($2))
		INSERT INTO group_members (group_id, minion_ref, from_at) SELECT $1, unnest($3::bigint[]), $4`, id, gone, joined, s.Now())
	if err != nil {
		return false, fmt.Errorf("store the members of group %d: %w", id, err)
	}
	return true, nil
}
