package rollout

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/index"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/prose"
	"github.com/saltern/saltern/internal/slicex"
)

const (
	// The triggers note a rollout that gains or loses minions. A new status is noted twice: with its rollout, and with its minion.
	changedRollout, changedStatuses, changedMinion = "rollout", "rollout_statuses", "rollout_minion"
	// A sample is drawn from a rollout's first minions, so that a large one costs no more to name.
	sampleSize, sampleDrawnFrom = 3, 12
)

// hostIndex holds which minions each rollout has and how they fare, so that a list reads no row of a minion. It never changes.
type hostIndex struct {
	rollouts map[int64]hostSets
	// ids are those of the rollouts, oldest first.
	ids []int64
}

// hostSets are one rollout's minions.
type hostSets struct {
	all      *roaring.Bitmap
	byStatus index.Sets[HostStatus]
}

// KeepUp loads the index and keeps it near the database until ctx ends, so that requests have little to catch up on.
func (s *Service) KeepUp(ctx context.Context) { s.index.KeepUp(ctx) }

func updateIndex(ctx context.Context, conn postgres.Conn, earlier *hostIndex, changes []index.Change) (*hostIndex, error) {
	rollouts := map[int64]hostSets{}
	var replaced *roaring.Bitmap
	if earlier != nil {
		rollouts, replaced = maps.Clone(earlier.rollouts), index.Changed(changes, changedRollout)
		moved := index.Changed(changes, changedMinion)
		fresh, err := readStatuses(ctx, conn, index.Changed(changes, changedStatuses), "minion_ref = ANY($1)", index.Refs(moved))
		if err != nil {
			return nil, err
		}
		for id, byStatus := range fresh {
			rollouts[id] = hostSets{rollouts[id].all, rollouts[id].byStatus.Replaced(moved, byStatus)}
		}
		for _, id := range index.Refs(replaced) {
			delete(rollouts, id)
		}
	}
	fresh, err := readStatuses(ctx, conn, replaced, "true")
	for id, byStatus := range fresh {
		rollouts[id] = hostSets{byStatus.All(), byStatus.Replaced(nil, byStatus)}
	}
	return &hostIndex{rollouts, slices.Sorted(maps.Keys(rollouts))}, err
}

// readStatuses returns the minions that meet a condition, in some rollouts or, with nil, in all.
func readStatuses(ctx context.Context, conn postgres.Conn, rollouts *roaring.Bitmap, condition string, args ...any) (map[int64]index.Sets[HostStatus], error) {
	found := map[int64]index.Sets[HostStatus]{}
	if rollouts != nil && rollouts.IsEmpty() {
		return found, nil
	}
	var id int64
	var status HostStatus
	var refs []int64
	rows := index.Query(ctx, conn, "SELECT * FROM (SELECT rollout_id, status, array_agg(minion_ref) FROM rollout_minions WHERE "+condition+" GROUP BY 1, 2) sets WHERE true",
		"rollout_id", rollouts, args...)
	if _, err := pgx.ForEachRow(rows, []any{&id, &status, &refs}, func() error {
		if found[id] == nil {
			found[id] = index.Sets[HostStatus]{}
		}
		found[id][status] = index.SetOf(refs...)
		return nil
	}); err != nil {
		return nil, fmt.Errorf("read the rollouts' minions: %w", err)
	}
	return found, nil
}

// headcount counts those that are visible.
func (h hostSets) headcount(directory *fleet.Directory, visible *roaring.Bitmap) Headcount {
	counted := Headcount{Counts: map[HostStatus]int{}}
	for status, refs := range h.byStatus {
		if count := index.Overlap(refs, visible); count > 0 {
			counted.Counts[status], counted.Total = count, counted.Total+count
		}
	}
	for ref := range roaring.Values(h.all) {
		if len(counted.Sample) == min(sampleDrawnFrom, counted.Total) {
			break
		}
		if visible.Contains(ref) {
			counted.Sample = append(counted.Sample, directory.ID(ref))
		}
	}
	slices.SortFunc(counted.Sample, prose.CompareNames)
	counted.Sample = slicex.Page(counted.Sample, 0, sampleSize)
	return counted
}
