package keys

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/slicex"
)

// Offer is a set of matches that can be accepted in one step.
type Offer struct {
	Count int
	// Token stands for exactly these keys and fingerprints. It is empty if there are none.
	Token string
}

const (
	offerVerified = "verified"
	offerAll      = "all"
)

// Verified offers the keys whose id and fingerprint both match.
func (r Review) Verified() Offer { return offerOf(offerVerified, r.matches(offerVerified)) }

// All offers the verified keys, and those that match by id alone.
func (r Review) All() Offer { return offerOf(offerAll, r.matches(offerAll)) }

func (r Review) matches(kind string) []Key {
	var keys []Key
	for _, host := range r.Hosts {
		if host.Verdict == Match || host.Verdict == Unverified && kind == offerAll {
			keys = append(keys, *host.Key)
		}
	}
	slices.SortFunc(keys, func(a, b Key) int { return strings.Compare(a.ID, b.ID) })
	return keys
}

// offerOf puts the newest key's time in the token, so that keys which arrive
// after it was shown are left out of the offer and do not void it.
func offerOf(kind string, keys []Key) Offer {
	if len(keys) == 0 {
		return Offer{}
	}
	var newest int64
	digest := sha256.New()
	for _, key := range keys {
		newest = max(newest, key.FirstSeen.UnixMicro())
		digest.Write([]byte(key.ID + "\x00" + key.Fingerprint + "\x00"))
	}
	return Offer{len(keys), fmt.Sprintf("%s.%d.%x", kind, newest, digest.Sum(nil))}
}

// offered returns the keys that a token stands for, unless any of them has changed.
func (r Review) offered(token string) ([]Key, error) {
	kind, rest, _ := strings.Cut(token, ".")
	micros, _, _ := strings.Cut(rest, ".")
	newest, _ := strconv.ParseInt(micros, 10, 64) // a token that is not ours fails the comparison below
	keys := slices.DeleteFunc(r.matches(kind), func(key Key) bool { return key.FirstSeen.UnixMicro() > newest })
	if len(keys) == 0 || offerOf(kind, keys).Token != token {
		return nil, conflict("matches_changed", "Nothing was accepted, because the matches are no longer those that you saw. Check them again.")
	}
	return keys, nil
}

// AcceptMatches accepts the keys of an Offer, as ActOnMany would, and keeps each result with its host.
func (s *Service) AcceptMatches(ctx context.Context, actor permit.Actor, id int64, token string) ([]Result, error) {
	selectors, err := s.offeredKeys(ctx, actor, id, token)
	if err != nil {
		return nil, s.audit.Refuse(ctx, actor, audit.Action{Name: "key.accept", Resource: onboardingResource(id)}, err)
	}
	ctx = context.WithoutCancel(ctx)
	results, err := s.run(ctx, request{actor: actor, verb: Accept, bulk: true, origin: map[string]any{"onboarding": id}}, selectors)
	if err != nil {
		return nil, err
	}
	ids, outcomes, messages := columnsOf(results)
	if _, err := s.db.Exec(ctx, `
		UPDATE onboarding_hosts h SET outcome = r.outcome, message = r.message
		FROM unnest($2::text[], $3::text[], $4::text[]) AS r (id, outcome, message)
		WHERE h.onboarding_id = $1 AND h.id = r.id`, id, ids, outcomes, messages); err != nil {
		return nil, fmt.Errorf("store the results: %w", err)
	}
	return results, postgres.Signal(ctx, s.db, Topic)
}

func (s *Service) offeredKeys(ctx context.Context, actor permit.Actor, id int64, token string) ([]Selector, error) {
	if err := actor.Require(permit.AcceptKey); err != nil {
		return nil, err
	}
	review, err := s.Review(ctx, actor, id)
	if err != nil {
		return nil, err
	}
	keys, err := review.offered(token)
	return slicex.Map(keys, Key.Selector), err
}
