package patch

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/patch/store"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/schedule"
)

const taskRetally = fleet.TaskKeysChanged

// share is what some minions add to a package's row of package_totals.
type share struct {
	minions, pending, security int32
}

// totalsChange is what to add to package_totals, by package name.
type totalsChange map[string]share

// holding is one minion's installed versions and open updates.
type holding struct {
	Versions          []int32
	Names             []string
	Pending, Security []bool
}

// add counts minions' packages as they are stored now: in with a sign of 1, or out with -1.
func (t totalsChange) add(ctx context.Context, tx pgx.Tx, refs []int64, sign int32) error {
	rows, _ := tx.Query(ctx, `
		SELECT (SELECT versions FROM inventories WHERE minion_ref = ref), updates.* FROM unnest($1::bigint[]) AS ref, LATERAL (
			SELECT array_agg((SELECT name FROM upgrades WHERE id = u.upgrade_id)), array_agg(`+isPending+`), array_agg(`+isSecurity+`)
			FROM pending_updates u WHERE u.minion_ref = ref AND u.until_at IS NULL) updates`, refs)
	holdings, err := pgx.CollectRows(rows, pgx.RowToStructByPos[holding])
	if err != nil {
		return err
	}
	names, err := versionNames(ctx, tx, holdings)
	if err != nil {
		return err
	}
	// A minion counts once for a package, however many versions and architectures of it it has.
	own := map[string]share{}
	for _, held := range holdings {
		clear(own)
		for _, id := range held.Versions {
			own[names[id]] = share{}
		}
		for i, name := range held.Names {
			one := own[name]
			if held.Pending[i] {
				one.pending = sign
			}
			if held.Security[i] {
				one.security = sign
			}
			own[name] = one
		}
		for name, one := range own {
			sum := t[name]
			t[name] = share{sum.minions + sign, sum.pending + one.pending, sum.security + one.security}
		}
	}
	return nil
}

func versionNames(ctx context.Context, tx pgx.Tx, holdings []holding) (map[int32]string, error) {
	names := map[int32]string{}
	for _, held := range holdings {
		for _, id := range held.Versions {
			names[id] = ""
		}
	}
	rows, _ := tx.Query(ctx, "SELECT id, name FROM package_versions WHERE id = ANY($1)", slices.Sorted(maps.Keys(names)))
	id, name := int32(0), ""
	_, err := pgx.ForEachRow(rows, []any{&id, &name}, func() error {
		names[id] = name
		return nil
	})
	return names, err
}

func (t totalsChange) save(ctx context.Context, tx pgx.Tx) error {
	var rows store.AddToTotalsParams
	// Writing in order keeps two scans from deadlocking.
	for _, name := range slices.Sorted(maps.Keys(t)) {
		if change := t[name]; change != (share{}) {
			rows.Names, rows.Minions = append(rows.Names, name), append(rows.Minions, change.minions)
			rows.Pending, rows.Security = append(rows.Pending, change.pending), append(rows.Security, change.security)
		}
	}
	return store.New(tx).AddToTotals(ctx, rows)
}

// retally takes minions out of the totals when their key stops being accepted, and puts them back when it is again.
func (s *Service) retally(ctx context.Context, _ string) (time.Duration, error) {
	minions, err := store.New(s.DB).Mistallied(ctx, s.Masters.Names())
	if err != nil {
		return 0, fmt.Errorf("find minions that came or went: %w", err)
	}
	bySign := map[int32][]int64{}
	for _, minion := range minions {
		sign := int32(1)
		if minion.Tallied {
			sign = -1
		}
		bySign[sign] = append(bySign[sign], minion.MinionRef)
	}
	for sign, refs := range bySign {
		for batch := range slices.Chunk(refs, batchSize) {
			if err := s.DB.Tx(ctx, func(tx pgx.Tx) error { return retallyBatch(ctx, tx, batch, sign) }); err != nil {
				return 0, fmt.Errorf("recount minions' packages: %w", err)
			}
		}
	}
	return schedule.Done, nil
}

func retallyBatch(ctx context.Context, tx pgx.Tx, refs []int64, sign int32) error {
	if err := store.New(tx).LockScans(ctx, refs); err != nil {
		return err
	}
	flipped, err := store.New(tx).SetTallied(ctx, store.SetTalliedParams{Refs: refs, Tallied: sign > 0})
	if err != nil || len(flipped) == 0 {
		return err
	}
	totals := totalsChange{}
	if err := totals.add(ctx, tx, flipped, sign); err != nil {
		return err
	}
	if err := totals.save(ctx, tx); err != nil {
		return err
	}
	return postgres.Signal(ctx, tx, fleet.TopicMinions)
}
