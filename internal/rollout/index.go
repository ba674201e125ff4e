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
	// changedRollout is how the triggers name a change to a rollout's minions or their statuses.
	changedRollout = "rollout"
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
	var changed *roaring.Bitmap
	if earlier != nil {
		rollouts, changed = maps.Clone(earlier.rollouts), index.Changed(changes)
		for _, change := range changes {
			delete(rollouts, change.Ref)
		}
	}
	var id int64
	var status HostStatus
	var ref uint32
	rows := index.Query(ctx, conn, "SELECT rollout_id, status, minion_ref FROM rollout_minions WHERE true", "rollout_id", changed)
	if _, err := pgx.ForEachRow(rows, []any{&id, &status, &ref}, func() error {
		if rollouts[id].all == nil {
			rollouts[id] = hostSets{roaring.New(), index.Sets[HostStatus]{}}
		}
		rollouts[id].all.Add(ref)
		rollouts[id].byStatus.Add(status, ref)
		return nil
	}); err != nil {
		return nil, fmt.Errorf("read the rollouts' minions: %w", err)
	}
	return &hostIndex{rollouts, slices.Sorted(maps.Keys(rollouts))}, nil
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
