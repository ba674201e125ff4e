package rollout

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/revision"
	"github.com/saltern/saltern/internal/rollout/store"
	"github.com/saltern/saltern/internal/slicex"
)

// RebootRules are the site's limits on reboots. They stand apart from Policy, so that a client which knows only that cannot lift them.
type RebootRules struct {
	NeverGroups []int64 `json:"never_reboot_groups" doc:"No rollout reboots a member of these groups, whatever its kind or options."`
}

// Fields are what an edit can change.
func (r RebootRules) Fields() revision.Fields { return revision.Fields{revision.Groups: r.NeverGroups} }

// RebootRules returns those in force. It needs edit:settings.
func (s *Service) RebootRules(ctx context.Context, actor permit.Actor) (RebootRules, error) {
	if err := actor.Require(permit.EditSettings); err != nil {
		return RebootRules{}, err
	}
	return readRebootRules(ctx, store.New(s.DB))
}

func readRebootRules(ctx context.Context, queries *store.Queries) (RebootRules, error) {
	ids, err := queries.NeverRebootGroups(ctx)
	if err != nil {
		return RebootRules{}, fmt.Errorf("read the groups that are never rebooted: %w", err)
	}
	return RebootRules{append([]int64{}, ids...)}, nil
}

// SetRebootRules needs edit:settings. A group that is added binds running rollouts too, and one that is taken off binds those already confirmed.
func (s *Service) SetRebootRules(ctx context.Context, actor permit.Actor, rules RebootRules) error {
	ids := append([]int64{}, slicex.Union(rules.NeverGroups)...)
	action := audit.Action{Name: "settings.reboots.update", Resource: "settings:reboots", Args: map[string]any{"never_reboot_groups": ids}}
	return s.Audit.Change(ctx, actor, permit.EditSettings, &action, Topic, func(tx pgx.Tx) error {
		queries := store.New(tx)
		if err := queries.LockNeverRebootGroups(ctx); err != nil {
			return err
		}
		before, err := readRebootRules(ctx, queries)
		if err != nil {
			return err
		}
		if err := revision.Check(ctx, before.Fields()); err != nil {
			return err
		}
		action.Args["lifted"] = slicex.Without(before.NeverGroups, ids)
		if err := queries.SetNeverRebootGroups(ctx, ids); err != nil {
			return err
		}
		// Counted last: the foreign key has waited for any deletion that was under way.
		known, err := queries.CountGroups(ctx, ids)
		if err == nil && int(known) < len(ids) {
			return fault.New(fault.Invalid, "bad_policy", "One of those groups does not exist.")
		}
		return err
	})
}

// NeverRebooted reports whether this rollout may not reboot the minion: its group says so now, or did when the plan was confirmed.
func (h Host) NeverRebooted() bool { return h.keptUp || h.inNeverRebootGroup }

// AwaitsRebootRollout reports whether the minion owes a reboot that another rollout could give it.
func (h Host) AwaitsRebootRollout() bool { return h.OwesReboot() && !h.inNeverRebootGroup }

// withheldReboot is the reason of a minion that the options would have rebooted, or none.
func (r record) withheldReboot(h Host) []Reason {
	if h.NeverRebooted() && h.did(StageApply) && !h.Rebooted() && r.options.wouldReboot(h) {
		return []Reason{because(RebootBarred)}
	}
	return nil
}

// withoutReboot goes on past the reboot. If that was all the rollout is for, the minion lacks what was asked.
func withoutReboot(f facts, host Host, why Reason) Host {
	if f.rollout.kind.IsFor(StageReboot) {
		return f.rollout.end(host, HostIncomplete, why)
	}
	return f.rollout.advance(host.noting(why))
}
