package fleet

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet/store"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/slicex"
)

// Get returns one minion. One that the actor may not view is not found.
func (s *Service) Get(ctx context.Context, actor permit.Actor, name Name) (Minion, error) {
	var minions []Minion
	found, fingerprints, err := s.resolve(ctx, actor, []Name{name})
	if err == nil {
		minions, err = s.List(ctx, actor, Query{Refs: Refs(found)})
	}
	if fault.Is(err, fault.Invalid) || err == nil && len(minions) == 0 {
		return Minion{}, fault.New(fault.NotFound, "not_found", "Minion not found")
	}
	if err != nil {
		return Minion{}, err
	}
	minions[0].Fingerprint = fingerprints[found[0].Ref]
	return minions[0], nil
}

// Grains returns the grains of a minion that Get returned, or nil if none are known.
func (s *Service) Grains(ctx context.Context, minion Minion) (json.RawMessage, error) {
	grains, err := store.New(s.db).Grains(ctx, minion.Ref)
	if err != nil && !postgres.IsNoRows(err) {
		return nil, fmt.Errorf("read grains: %w", err)
	}
	return grains, nil
}

// Resolve finds each named minion once. Ids that are unknown, or hidden from the
// actor, are an Invalid fault; one that several masters know is a Conflict.
func (s *Service) Resolve(ctx context.Context, actor permit.Actor, names []Name) ([]Identity, error) {
	found, _, err := s.resolve(ctx, actor, names)
	return found, err
}

// resolve also returns the fingerprints, by ref.
func (s *Service) resolve(ctx context.Context, actor permit.Actor, names []Name) ([]Identity, map[int64]string, error) {
	if err := actor.Require(permit.ViewMinion); err != nil {
		return nil, nil, err
	}
	rows, err := store.New(s.db).Resolve(ctx, store.ResolveParams{
		Ids: postgres.Texts(NamedIDs(names)), Masters: s.masters.Names(), Scope: actor.Scope(permit.ViewMinion)})
	if err != nil {
		return nil, nil, fmt.Errorf("find minions: %w", err)
	}
	candidates, fingerprints := map[Name][]Identity{}, map[int64]string{}
	for _, row := range rows {
		fingerprints[row.Ref] = row.Fingerprint
		for _, name := range []Name{{ID: row.ID}, {row.Master, row.ID}} {
			candidates[name] = append(candidates[name], Identity{row.Ref, row.Master, row.ID, Status(row.Status)})
		}
	}
	var found []Identity
	var unknown, ambiguous []string
	for _, name := range names {
		switch matches := candidates[name]; len(matches) {
		case 0:
			unknown = append(unknown, name.ID)
		case 1:
			found = append(found, matches[0])
		default:
			ambiguous = append(ambiguous, name.ID)
		}
	}
	if len(unknown) > 0 {
		return nil, nil, fault.New(fault.Invalid, "unknown_minion", "No such minion: %s.", fault.Names(unknown))
	}
	if len(ambiguous) > 0 {
		return nil, nil, fault.New(fault.Conflict, "ambiguous_minion", "Several masters know %s. Say which with ?master=.", fault.Names(ambiguous))
	}
	slices.SortFunc(found, func(a, b Identity) int { return int(a.Ref - b.Ref) })
	return slices.Compact(found), fingerprints, nil
}

// IDs returns the ids of minions.
func IDs(minions []Identity) []string {
	return slicex.Map(minions, func(minion Identity) string { return minion.ID })
}

// Refs returns the refs of minions.
func Refs(minions []Identity) []int64 {
	return slicex.Map(minions, func(minion Identity) int64 { return minion.Ref })
}

// ByMaster groups minions by their master.
func ByMaster(minions []Identity) map[string][]Identity {
	return slicex.GroupBy(minions, func(minion Identity) string { return minion.Master })
}

// ResolveTargets is Resolve for an action: there must be at least one minion,
// each with an accepted key, and the actor must hold right on them all.
func (s *Service) ResolveTargets(ctx context.Context, actor permit.Actor, right permit.Right, names []Name) ([]Identity, error) {
	if err := actor.Require(right); err != nil {
		return nil, err
	}
	if len(names) == 0 {
		return nil, fault.New(fault.Invalid, "no_minions", "Choose at least one minion.")
	}
	minions, err := s.Resolve(ctx, actor, names)
	if err != nil {
		return nil, err
	}
	if err := actor.Require(right, IDs(minions)...); err != nil {
		return nil, err
	}
	unaccepted := slices.DeleteFunc(slices.Clone(minions), func(minion Identity) bool { return minion.Status.Accepted() })
	if len(unaccepted) > 0 {
		return nil, fault.New(fault.Invalid, "key_not_accepted", "The key of %s is not accepted.", fault.Names(IDs(unaccepted)))
	}
	return minions, nil
}

// NamedIDs returns the ids in names.
func NamedIDs(names []Name) []string {
	return slicex.Map(names, func(name Name) string { return name.ID })
}

// FindIDs counts the minions or keys whose ids are in a scope, and returns the first so many ids. It checks no permission.
func (s *Service) FindIDs(ctx context.Context, subject permit.Subject, scope []string, limit int) (total int, first []string, err error) {
	listed := "SELECT master, id FROM minions WHERE removed_at IS NULL"
	if subject == permit.Keys {
		listed = "SELECT master, id FROM minion_keys"
	}
	err = s.db.QueryRow(ctx, "SELECT count(*), (array_agg(id ORDER BY id))[:$3] FROM ("+listed+") listed WHERE master = ANY($1) AND id ~ ALL($2::text[])",
		s.masters.Names(), scope, limit).Scan(&total, &first)
	return total, first, err
}
