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

const taskRetally schedule.Kind = "patch.retally"

// share is what one minion adds to a package's row of package_totals.
type share struct {
	minions, pending, security int32
}

func sharesOf(ctx context.Context, tx pgx.Tx, ref int64) (map[string]share, error) {
	rows, _ := tx.Query(ctx, `
		SELECT name, max(pending::integer), max(security::integer) FROM (
			SELECT v.name, false AS pending, false AS security FROM package_versions v
			WHERE v.id = ANY((SELECT versions FROM inventories WHERE minion_ref = $1)::integer[])
			UNION ALL
			SELECT g.name, `+isPending+`, `+isSecurity+` FROM pending_updates u JOIN upgrades g ON g.id = u.upgrade_id
			WHERE u.minion_ref = $1 AND u.until_at IS NULL) held GROUP BY name`, ref)
	shares := map[string]share{}
	name, one := "", share{minions: 1}
	_, err := pgx.ForEachRow(rows, []any{&name, &one.pending, &one.security}, func() error {
		shares[name] = one
		return nil
	})
	return shares, err
}

// changePackages runs a change to a minion's packages, and keeps package_totals
// in step with it. tx must hold the lock on the minion's scan.
func changePackages(ctx context.Context, tx pgx.Tx, ref int64, tallied bool, change func() error) error {
	if !tallied {
		return change()
	}
	before, err := sharesOf(ctx, tx, ref)
	if err != nil {
		return err
	}
	if err := change(); err != nil {
		return err
	}
	after, err := sharesOf(ctx, tx, ref)
	if err != nil {
		return err
	}
	return adjustTotals(ctx, tx, before, after)
}

func adjustTotals(ctx context.Context, tx pgx.Tx, before, after map[string]share) error {
	var rows store.AddToTotalsParams
	// Writing in order keeps two scans from deadlocking.
	names := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if old, now := before[name], after[name]; old != now {
			rows.Names, rows.Minions = append(rows.Names, name), append(rows.Minions, now.minions-old.minions)
			rows.Pending, rows.Security = append(rows.Pending, now.pending-old.pending), append(rows.Security, now.security-old.security)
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
	for _, minion := range minions {
		err := s.DB.Tx(ctx, func(tx pgx.Tx) error {
			flipped, err := store.New(tx).SetTallied(ctx, store.SetTalliedParams{Ref: minion.MinionRef, Tallied: !minion.Tallied})
			if err != nil || flipped == 0 {
				return err
			}
			var before map[string]share
			after, err := sharesOf(ctx, tx, minion.MinionRef)
			if err != nil {
				return err
			}
			if minion.Tallied {
				before, after = after, nil
			}
			if err := adjustTotals(ctx, tx, before, after); err != nil {
				return err
			}
			return postgres.Signal(ctx, tx, fleet.TopicMinions)
		})
		if err != nil {
			return 0, fmt.Errorf("recount a minion's packages: %w", err)
		}
	}
	return schedule.Done, nil
}
