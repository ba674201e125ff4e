package jobs

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/saltern/saltern/internal/callformat"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/jobs/store"
	"github.com/saltern/saltern/internal/permit"
)

// Matched is the accepted minions that a target matches, among those that the user may view.
type Matched struct {
	Minions []string
	// Offline are those of Minions that are not expected to answer.
	Offline []string
	// Undecided are left out of Minions: the master has no grains to match them by.
	Undecided []string
}

// matchCache remembers the targets of one draft, whose calls often share one.
type matchCache map[string]Matched

func (s *Service) matchTarget(ctx context.Context, actor permit.Actor, master string, call callformat.Call, known matchCache) (Matched, error) {
	if _, given := call.Options["delimiter"]; given {
		return Matched{}, fault.New(fault.Invalid, "unsupported_call", "The minions of a target with its own delimiter cannot be worked out. Use colons, or list them.")
	}
	matched, resolved := known[encode(call.Target)]
	if !resolved {
		var err error
		if matched, err = s.resolve(ctx, actor, master, call.Target); err != nil {
			return matched, err
		}
		known[encode(call.Target)] = matched
	}
	if len(matched.Minions) == 0 {
		return matched, fault.New(fault.Invalid, "no_minions", "No accepted minion matches the target.")
	}
	return matched, nil
}

func (s *Service) resolve(ctx context.Context, actor permit.Actor, master string, target callformat.Target) (matched Matched, err error) {
	if err := actor.Require(permit.ViewMinion); err != nil {
		return matched, err
	}
	accepted, err := store.New(s.db).AcceptedMinions(ctx, store.AcceptedMinionsParams{Master: master, Scope: actor.Scope(permit.ViewMinion)})
	if err != nil {
		return matched, fmt.Errorf("list the accepted minions: %w", err)
	}
	var matches func(id string) (match, sure bool)
	switch target.Type {
	case "list":
		matches, err = matchList(target.IDs, accepted)
	case "glob":
		matches, err = matchGlob(target.Expression)
	default:
		matches, err = s.matchOnMaster(ctx, master, target)
	}
	if err != nil {
		return matched, err
	}
	for _, minion := range accepted {
		switch match, sure := matches(minion.ID); {
		case !match:
		case !sure:
			matched.Undecided = append(matched.Undecided, minion.ID)
		default:
			matched.Minions = append(matched.Minions, minion.ID)
			if !minion.Online {
				matched.Offline = append(matched.Offline, minion.ID)
			}
		}
	}
	return matched, nil
}

// matchList refuses an id that Salt would silently drop. A hidden id is as unknown as a mistyped one.
func matchList(ids []string, accepted []store.AcceptedMinionsRow) (func(string) (bool, bool), error) {
	known, listed := make(map[string]bool, len(accepted)), make(map[string]bool, len(ids))
	for _, minion := range accepted {
		known[minion.ID] = true
	}
	for _, id := range ids {
		listed[id] = true
	}
	if unknown := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return known[id] }); len(unknown) > 0 {
		return nil, fault.New(fault.Invalid, "unknown_minion", "No such accepted minion: %s.", fault.Names(unknown))
	}
	return func(id string) (bool, bool) { return listed[id], true }, nil
}

// matchGlob borrows the globs of permissions, which follow the same rules as Salt's.
func matchGlob(glob string) (func(string) (bool, bool), error) {
	permission, err := permit.Parse(permit.ViewMinion.String() + ":" + glob)
	if err != nil {
		return nil, fault.New(fault.Invalid, "bad_call", "The target is not a valid glob.")
	}
	holder := permit.Actor{Permissions: []permit.Permission{permission}}
	return func(id string) (bool, bool) { return holder.Can(permit.ViewMinion, id), true }, nil
}

// matchOnMaster has the master match a target against its cache, which publishes nothing.
// It counts a minion that it knows nothing about as a match.
func (s *Service) matchOnMaster(ctx context.Context, master string, target callformat.Target) (func(string) (bool, bool), error) {
	reply, err := s.masters[master].Read().Execute(ctx, callformat.Call{Client: callformat.Runner, Function: "cache.grains",
		Kwargs: map[string]any{"tgt": target.Expression, "tgt_type": target.Type}})
	if err != nil {
		return nil, fleet.SaltFault(err)
	}
	var cached map[string]struct {
		ID json.RawMessage `json:"id"`
	}
	if json.Unmarshal(reply.Value, &cached) != nil {
		return nil, fault.New(fault.SaltFailed, "salt_failed", "The master could not say which minions match the target.")
	}
	return func(id string) (bool, bool) {
		grains, match := cached[id]
		return match, grains.ID != nil || target.Type == "pcre"
	}, nil
}
