package compliance

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/advisory"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/vulnerability"
)

// FeedEffect is what turning on the feeds that are on trial would do to the present figures.
type FeedEffect struct {
	Before, After Counts
	// Changed counts the minions whose state would change, and NotOffered those that lack a published fix which they are not offered.
	Changed, NotOffered int
	// NotKnown counts those for which the feeds would not tell everything.
	NotKnown int
}

const keptEffects = 8

type effectKey struct {
	actor             string
	minute, attempted int64
}

// RecentFeedEffect is FeedEffect as it was within this minute, and since the feeds were last fetched.
// It spares the fleet from being judged again at each live update of a page.
func (s *Service) RecentFeedEffect(ctx context.Context, actor permit.Actor, status advisory.Status) (*FeedEffect, error) {
	key := effectKey{actor: actor.Digest(), minute: s.Now().Truncate(time.Minute).Unix()}
	for _, feed := range status.Feeds {
		if feed.AttemptedAt != nil {
			key.attempted = max(key.attempted, feed.AttemptedAt.UnixMicro())
		}
	}
	if effect, kept := s.effects.Get(key); kept {
		return &effect, nil
	}
	effect, err := s.FeedEffect(ctx, actor)
	if err == nil {
		s.effects.Add(key, effect)
	}
	return &effect, err
}

// FeedEffect judges every minion twice, and stores nothing. It needs edit:settings, and counts the minions on which the actor holds view:compliance.
func (s *Service) FeedEffect(ctx context.Context, actor permit.Actor) (effect FeedEffect, err error) {
	if err := actor.Require(permit.EditSettings); err != nil || !actor.CanSome(permit.ViewCompliance) {
		return effect, err
	}
	now := s.now()
	policies, err := readPolicies(ctx, s.DB, now, "p.until_at IS NULL")
	if err != nil {
		return effect, err
	}
	rows, _ := s.DB.Query(ctx, "SELECT ref FROM minions WHERE bucket = 'accepted' AND removed_at IS NULL AND master = ANY($1) AND id ~ ALL($2::text[])",
		s.Masters.Names(), actor.Scope(permit.ViewCompliance))
	refs, err := pgx.CollectRows(rows, pgx.RowTo[int64])
	if err != nil {
		return effect, fmt.Errorf("list the minions: %w", err)
	}
	for some := range slices.Chunk(refs, judgedAtOnce) {
		minions, err := s.readStoredFacts(ctx, s.DB, chosenByRef, some, now)
		if err != nil {
			return effect, err
		}
		exposures, err := s.vulnerabilities.TrialExposures(ctx, s.DB, some)
		if err != nil {
			return effect, err
		}
		addExposures(minions, exposures)
		for _, d := range minions {
			effect.add(d, d.facts(Strictest(binding(policies, d.Groups))), now)
		}
	}
	return effect, nil
}

func (e *FeedEffect) add(d storedFacts, facts Facts, now time.Time) {
	after := Judge(facts, now).State
	facts.Outstanding = nil
	before := Judge(facts, now).State
	*e.Before.of(before)++
	*e.After.of(after)++
	if before != after {
		e.Changed++
	}
	if !d.matched || facts.Blind != "" {
		e.NotKnown++
	}
	if slices.ContainsFunc(d.outstanding, func(o Outstanding) bool {
		return slices.ContainsFunc(o.Fixes, func(fix vulnerability.Fix) bool { return fix.State == vulnerability.NotOffered })
	}) {
		e.NotOffered++
	}
}
