package page

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/keys"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/revision"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/slicex"
	"github.com/saltern/saltern/templ/layout"
	"github.com/saltern/saltern/templ/ui"
	"github.com/saltern/saltern/web/session"
)

func (r *Request) frame(p Page) (frame layout.Frame, err error) {
	var topics []string
	for _, topic := range append(p.Follows, fleet.TopicHealth, fleet.TopicKeys, rollout.Topic) {
		topics = append(topics, string(topic))
	}
	frame = layout.Frame{Title: p.Title, Topics: strings.Join(topics, ","), Answer: r.Method == http.MethodPost}
	if frame.Nav, err = r.site.navigation(r.Context(), r.Actor); err != nil {
		return frame, err
	}
	if frame.Failing, err = r.Failing(); err != nil {
		return frame, err
	}
	frame.Overtaken, err = r.site.overtaken(r.Context())
	return frame, err
}

// Failing returns one failing poller for each master: when a master is down they all say the same.
func (r *Request) Failing() ([]fleet.PollerStatus, error) {
	pollers, err := r.site.Fleet.Pollers(r.Context())
	failing := slices.DeleteFunc(pollers, func(poller fleet.PollerStatus) bool { return poller.Error == "" })
	return slices.CompactFunc(failing, func(a, b fleet.PollerStatus) bool { return a.Master == b.Master }), err
}

// navigation returns the pages that the actor may open, with what waits for them there.
func (s *Site) navigation(ctx context.Context, actor permit.Actor) ([]layout.NavItem, error) {
	pendingKeys, err := PendingKeys(ctx, s.Keys, actor)
	if err != nil {
		return nil, err
	}
	var waitingRollouts int
	if actor.CanSome(permit.ViewRollout) {
		if waitingRollouts, err = s.Rollouts.Count(ctx, actor, rollout.Query{NeedsMe: true}); err != nil {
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
	add(permit.ViewInventory, layout.NavItem{Label: "Repositories", Path: "/repositories", Icon: ui.IconDownload})
	add(permit.ViewInventory, layout.NavItem{Label: "Vulnerabilities", Path: "/vulnerabilities", Icon: ui.IconSecurity})
	add(permit.ViewRollout, layout.NavItem{Label: "Rollouts", Path: "/rollouts", Also: "/holds", Icon: ui.IconRollout, Waiting: waitingRollouts})
	add(permit.ViewCompliance, layout.NavItem{Label: "Compliance", Path: "/compliance", Icon: ui.IconVerified})
	add(permit.ViewJob, layout.NavItem{Label: "Jobs", Path: "/jobs", Icon: ui.IconJobs})
	add(permit.ExecuteSalt, layout.NavItem{Label: "Run", Path: "/run", Icon: ui.IconRun})
	add(permit.ViewAudit, layout.NavItem{Label: "Audit", Path: "/audit", Icon: ui.IconAudit})
	return append(nav, layout.NavItem{Label: "Settings", Path: "/settings", Icon: ui.IconSettings}), nil
}

// PendingKeys is zero for a user who cannot accept them.
func PendingKeys(ctx context.Context, service *keys.Service, actor permit.Actor) (int, error) {
	if !actor.CanSome(permit.ViewKey) || !actor.CanSome(permit.AcceptKey) {
		return 0, nil
	}
	counts, err := service.Count(ctx, actor, keys.Query{})
	return counts.In(salt.Pending), err
}

// overtaken returns what was changed under the form that the request sent, with groups by name.
func (s *Site) overtaken(ctx context.Context) ([]revision.Change, error) {
	changes := revision.BaseOf(ctx).Changes
	at := slices.IndexFunc(changes, func(change revision.Change) bool { return change.Label == revision.Groups })
	if at < 0 {
		return changes, nil
	}
	groups, err := s.Groups.Choices(ctx, session.Actor(ctx))
	names := map[string]string{}
	for _, group := range groups {
		names[strconv.FormatInt(group.ID, 10)] = group.Name
	}
	name := func(id string) string { return cmp.Or(names[id], "another group") }
	changes[at].Removed, changes[at].Added = slicex.Map(changes[at].Removed, name), slicex.Map(changes[at].Added, name)
	return changes, err
}
