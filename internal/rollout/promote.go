package rollout

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/rollout/store"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/slicex"
)

// Promotion holds a scope to the versions that succeeded in another rollout. As a part of
// the scope, it is reviewed and audited with it, and binds every retry.
type Promotion struct {
	From      int64     `json:"from" doc:"The rollout whose versions it installs."`
	Earlier   []int64   `json:"earlier,omitempty" doc:"The rollouts that that one was promoted from in turn and, for a ring, those of earlier openings. The nearest is first."`
	Platforms []string  `json:"platforms" doc:"The systems, releases and architectures on which something was tested."`
	PlannedAt time.Time `json:"planned_at,omitzero" required:"false" doc:"When the latest test was planned. An update that came out since was not missed by it."`
	Digest    string    `json:"digest" doc:"Identifies the tested versions, which never change."`
}

// Chain lists the rollouts that the versions have come through, the nearest first. A nil Promotion has none.
func (p *Promotion) Chain() []int64 {
	if p == nil {
		return nil
	}
	return append([]int64{p.From}, p.Earlier...)
}

// plannedAt is when a rollout's versions were chosen, which for a promotion was in the first of the chain.
func (s Summary) plannedAt() time.Time {
	if s.Scope.Promotion != nil {
		return s.Scope.Promotion.PlannedAt
	}
	return s.CreatedAt
}

// shutsOut reports whether nothing was tested on a host's platform.
func (p *Promotion) shutsOut(host Host) bool {
	return p != nil && !slices.Contains(p.Platforms, host.Platform)
}

// testedSet holds the versions that succeeded, by platform.
type testedSet map[string][]salt.Tested

// IsWitness reports whether the minion's changes count as tested: it installed its plan, a scan bore that out,
// and its reboot and hooks went well. What an incomplete one lacks casts no doubt on that. A person's settling proves none of it,
// and going back takes it back. Only a plan of updates knows its platform.
func (h Host) IsWitness() bool {
	return h.tookItsTurn() && h.did(StageApply) && h.Pinned() && !h.Has(Settled) && h.UndoneBy == 0 && h.Platform != "" && len(h.Result) > 0
}

func testedIn(changes []salt.Change) (tested []salt.Tested) {
	for _, change := range changes {
		// One of several versions that stand side by side is named key@version. The removal of one tests nothing.
		if key, _, beside := strings.Cut(change.Package, "@"); !beside || change.New != "" {
			tested = append(tested, salt.Tested{Package: key, Version: change.New})
		}
	}
	return tested
}

func compareTested(a, b salt.Tested) int {
	return cmp.Or(strings.Compare(a.Package, b.Package), strings.Compare(a.Version, b.Version))
}

func testedBy(witnesses []Host) testedSet {
	set := testedSet{}
	for platform, hosts := range slicex.GroupBy(witnesses, func(host Host) string { return host.Platform }) {
		distinct := map[salt.Tested]bool{}
		for _, host := range hosts {
			for _, tested := range testedIn(host.Result) {
				distinct[tested] = true
			}
		}
		set[platform] = slices.SortedFunc(maps.Keys(distinct), compareTested)
	}
	return set
}

// Promote starts a dry run that may plan, for the draft's minions, only what succeeded in a finished rollout on minions that the
// actor may view. It takes that rollout's scope, and needs its own confirmation and approval. also is as for CreateFrom.
func (s *Service) Promote(ctx context.Context, actor permit.Actor, id int64, draft Draft, also func(tx pgx.Tx, id int64) error) (int64, error) {
	source, err := s.Get(ctx, actor, id)
	if err != nil {
		return 0, err
	}
	tested := testedBy(slicex.Filter(source.Hosts, Host.IsWitness))
	switch err = actor.Require(permit.PlanPatch); {
	case err != nil:
	case !source.Status.Finished():
		err = fault.New(fault.Conflict, "wrong_status", "Only a finished rollout can be promoted; this one is %s.", source.Status)
	case len(tested) == 0:
		err = fault.New(fault.Conflict, CodeNothingTested, "There is nothing to promote: no minion of this rollout that you may view is known to have installed its plan and ended well.")
	}
	if err != nil {
		return 0, s.Audit.Refuse(ctx, actor, audit.Action{Name: "rollout.create", Resource: Resource(id)}, err)
	}
	draft.Scope, draft.Origin = source.Scope, fmt.Sprintf("Promoted what succeeded in rollout %d.", id)
	return s.promote(ctx, actor, Promotion{From: id, Earlier: source.Scope.Promotion.Chain(), PlannedAt: source.plannedAt()}, tested, draft, also)
}

// promote holds the draft's scope to what was tested. The promotion says only where that was.
func (s *Service) promote(ctx context.Context, actor permit.Actor, promotion Promotion, tested testedSet, draft Draft, also func(tx pgx.Tx, id int64) error) (int64, error) {
	versions, err := json.Marshal(tested)
	if err != nil {
		return 0, err
	}
	sum := sha256.Sum256(versions)
	promotion.Platforms, promotion.Digest = slices.Sorted(maps.Keys(tested)), hex.EncodeToString(sum[:16])
	draft.Scope.Promotion, draft.Again, draft.follows = &promotion, true, Parent{promotion.From, AsPromotion}
	return s.CreateFrom(ctx, actor, draft, func(tx pgx.Tx, created int64) error {
		if err := store.New(tx).InsertTestedSet(ctx, store.InsertTestedSetParams{Digest: promotion.Digest, Versions: versions}); err != nil || also == nil {
			return err
		}
		return also(tx, created)
	})
}

// testedFor is nil for a scope that is not promoted.
func testedFor(ctx context.Context, conn postgres.Conn, scope Scope) (tested testedSet, err error) {
	if scope.Promotion == nil {
		return nil, nil
	}
	versions, err := store.New(conn).TestedSet(ctx, scope.Promotion.Digest)
	if err != nil {
		return nil, fmt.Errorf("load what rollout %d tested: %w", scope.Promotion.From, err)
	}
	err = json.Unmarshal(versions, &tested)
	return tested, err
}

func platformsOf(ctx context.Context, conn postgres.Conn, hosts []Host) (map[int64]string, error) {
	rows, err := store.New(conn).Platforms(ctx, refsOf(hosts))
	if err != nil {
		return nil, fmt.Errorf("read the minions' platforms: %w", err)
	}
	platforms := make(map[int64]string, len(rows))
	for _, row := range rows {
		platforms[row.MinionRef] = row.Platform
	}
	return platforms, nil
}
