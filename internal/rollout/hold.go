package rollout

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/rollout/store"
	"github.com/saltern/saltern/internal/schedule"
	"github.com/saltern/saltern/internal/slicex"
)

// Hold keeps packages at their installed versions, by the package manager's own means.
type Hold struct {
	Packages []string   `json:"packages"`
	Reason   string     `json:"reason"`
	Until    *time.Time `json:"until,omitempty" doc:"When their release is planned and confirmed, in the name of whoever confirmed the hold."`
}

func (h Hold) tidied() Hold {
	if h.Packages, h.Reason = slicex.Union(h.Packages), strings.TrimSpace(h.Reason); h.Until != nil {
		h.Until = new(h.Until.UTC().Truncate(time.Second))
	}
	return h
}

func (h Hold) check() error {
	_, err := requireReason(h.Reason)
	return cmp.Or(checkPackages(h.Packages), err)
}

func (h *Hold) checkEnd(now time.Time) error {
	if h != nil && h.Until != nil && !h.Until.After(now) {
		return badScope("The end of the hold has passed. Choose a later one, or none.")
	}
	return nil
}

// recordHolds does so before the job is sent, so that a hold whose result is lost still has its reason and its end.
func recordHolds(ctx context.Context, t *transaction, hosts []Host) error {
	rows := store.InsertHoldsParams{RolloutID: t.rollout.ID, SentAt: t.Now(), UntilAt: t.rollout.scope.Hold.Until}
	for _, host := range hosts {
		for _, name := range slicex.Union(host.Work.Names()) {
			rows.Refs, rows.Packages = append(rows.Refs, host.Ref), append(rows.Packages, name)
		}
	}
	if err := t.queries.InsertHolds(ctx, rows); err != nil {
		return fmt.Errorf("record the holds: %w", err)
	}
	return schedule.Wake(ctx, t.tx, taskHolds, "")
}

// HeldPackage is one that a minion's latest scan shows as held.
type HeldPackage struct {
	Master, Minion, Package string
	// WithholdsFix means that an update waits which is, or may be, a security one.
	WithholdsFix bool
	// RolloutID is 0 for a hold that was made outside Saltern, and the rest is then empty.
	RolloutID    int64
	Reason, By   string
	Since, Until *time.Time
	// ReleaseID, unless 0, is the rollout that was planned at its end.
	ReleaseID int64
}

// HoldQuery selects held packages. Search is part of a minion's id, a package or a reason.
type HoldQuery struct {
	Minion, Search string
	Page           postgres.Page
}

// Holds lists the held packages of the minions that the actor may view, and counts all that match.
func (s *Service) Holds(ctx context.Context, actor permit.Actor, query HoldQuery) (held []HeldPackage, total int, err error) {
	if err := cmp.Or(actor.Require(permit.ViewRollout), actor.Require(permit.ViewInventory)); err != nil {
		return nil, 0, err
	}
	rows, err := store.New(s.DB).ListHolds(ctx, store.ListHoldsParams{Scope: actor.Scope(permit.ViewMinion, permit.ViewInventory, permit.ViewRollout),
		Minion: postgres.Text(query.Minion), Search: postgres.Text(strings.TrimSpace(query.Search)), PageLimit: int64(query.Page.Limit), PageOffset: int64(query.Page.Offset)})
	if err != nil {
		return nil, 0, fmt.Errorf("list the holds: %w", err)
	}
	for _, row := range rows {
		held, total = append(held, HeldPackage{row.Master, row.ID, row.Package, row.WithholdsFix, row.RolloutID, row.Reason, row.HeldBy, row.SentAt, row.UntilAt, row.ReleaseID}), int(row.Total)
	}
	return held, total, nil
}
