package web

import (
	"context"

	"github.com/saltern/saltern/internal/keys"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/templ/layout"
	"github.com/saltern/saltern/templ/ui"
)

// navigation returns the pages that the actor may open, with what waits for them there.
func (s *Server) navigation(ctx context.Context, actor permit.Actor) ([]layout.NavItem, error) {
	pendingKeys, err := s.pendingKeys(ctx, actor)
	if err != nil {
		return nil, err
	}
	var waitingRollouts int
	if actor.CanSome(permit.ViewRollout) {
		if waitingRollouts, err = s.console.Rollouts.Count(ctx, actor, rollout.Query{NeedsMe: true}); err != nil {
			return nil, err
		}
	}
	nav := []layout.NavItem{{Label: "Overview", Path: "/", Icon: ui.IconOverview}}
	add := func(right permit.Right, item layout.NavItem) {
		if actor.CanSome(right) {
			nav = append(nav, item)
		}
	}
	add(permit.ViewMinion, layout.NavItem{Label: "Minions", Path: "/minions", Icon: ui.IconMinion})
	add(permit.ViewKey, layout.NavItem{Label: "Keys", Path: "/keys", Icon: ui.IconKey, Waiting: pendingKeys})
	add(permit.ViewInventory, layout.NavItem{Label: "Patching", Path: "/patching", Icon: ui.IconPackage})
	add(permit.ViewInventory, layout.NavItem{Label: "Packages", Path: "/packages", Icon: ui.IconPackages})
	add(permit.ViewRollout, layout.NavItem{Label: "Rollouts", Path: "/rollouts", Icon: ui.IconRollout, Waiting: waitingRollouts})
	add(permit.ViewCompliance, layout.NavItem{Label: "Compliance", Path: "/compliance", Icon: ui.IconVerified})
	add(permit.ViewJob, layout.NavItem{Label: "Jobs", Path: "/jobs", Icon: ui.IconJobs})
	add(permit.ExecuteSalt, layout.NavItem{Label: "Run", Path: "/run", Icon: ui.IconRun})
	add(permit.ViewAudit, layout.NavItem{Label: "Audit", Path: "/audit", Icon: ui.IconAudit})
	return append(nav, layout.NavItem{Label: "Settings", Path: "/settings", Icon: ui.IconSettings}), nil
}

// pendingKeys is zero for a user who cannot accept them.
func (s *Server) pendingKeys(ctx context.Context, actor permit.Actor) (int, error) {
	if !actor.CanSome(permit.ViewKey) || !actor.CanSome(permit.AcceptKey) {
		return 0, nil
	}
	counts, err := s.console.Keys.Count(ctx, actor, keys.Query{})
	return counts.In(salt.Pending), err
}
