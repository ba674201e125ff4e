package group_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/group"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/revision"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/saltsim"
)

func membersAt(t *testing.T, env *apptest.Env, g group.Group, at time.Time) string {
	t.Helper()
	return apptest.Scalar[string](t, env.DB, `SELECT coalesce(string_agg(m.id, ' ' ORDER BY m.id), '')
		FROM group_members JOIN minions m ON m.ref = minion_ref WHERE group_id = $1 AND coalesce(m.removed_at > $2, true) AND from_at <= $2 AND (until_at IS NULL OR until_at > $2)`, g.ID, at)
}

func create(t *testing.T, env *apptest.Env, actor permit.Actor, draft group.Draft) group.Group {
	t.Helper()
	created, err := env.Groups.Create(t.Context(), actor, draft)
	apptest.Must(t, err)
	return created
}

func inEnv(id, env string) saltsim.Minion {
	host := apptest.Host(id)
	host.Grains = map[string]any{"env": env}
	return host
}

func TestMembershipFollowsTheFleetAndKeepsItsPast(t *testing.T) {
	t.Parallel()
	env := apptest.Start(t, apptest.Options{Minions: []saltsim.Minion{inEnv("a", "prod"), inEnv("b", "dev"), inEnv("c", "prod")}})
	admin := env.User(t, permit.Admin)
	prod := create(t, env, admin, group.Draft{Name: "prod", Search: "env:prod"})
	listed := create(t, env, admin, group.Draft{Name: "listed", Pasted: "A, c, later"})
	both := create(t, env, admin, group.Draft{Name: "both", Search: "group:prod group:listed"})
	if listed.Members != 2 || !slices.Equal(listed.UnknownIDs, []string{"later"}) || both.Members != 2 {
		t.Errorf("got %+v and %+v, want two members each and one unknown id", listed, both)
	}
	before := env.Now()

	env.Sim.Update("a", func(m *saltsim.Minion) { m.Grains["env"] = "dev" })
	env.Sim.Update("c", func(m *saltsim.Minion) { m.Key = saltsim.Deleted })
	env.Sim.Add(inEnv("later", "prod"))
	for _, poller := range []fleet.PollerName{fleet.PollKeys, fleet.PollPresence, fleet.PollGrains} {
		apptest.Must(t, env.Pollers.PollNow(t.Context(), poller, salt.DefaultMaster))
	}
	apptest.Eventually(t, "the groups to follow", func() bool {
		now := env.Now()
		return membersAt(t, env, prod, now) == "later" && membersAt(t, env, listed, now) == "a later" && membersAt(t, env, both, now) == "later"
	})

	const history = "SELECT count(*) FROM group_members"
	rows := apptest.Scalar[int](t, env.DB, history)
	apptest.Must(t, env.Groups.Refresh(t.Context()))
	if after := apptest.Scalar[int](t, env.DB, history); after != rows {
		t.Errorf("a refresh with no change took the history from %d to %d rows", rows, after)
	}

	_, err := env.Groups.Update(t.Context(), admin, listed.ID, group.Draft{Name: "listed", MinionIDs: []string{"b"}})
	apptest.Must(t, err)
	if got := membersAt(t, env, both, env.Now()); got != "" {
		t.Errorf("a group built on an edited one still holds %q", got)
	}
	apptest.Must(t, env.Groups.Delete(t.Context(), admin, both.ID))
	apptest.Must(t, env.Groups.Delete(t.Context(), admin, prod.ID))
	if then, now := membersAt(t, env, prod, before), membersAt(t, env, prod, env.Now()); then != "a c" || now != "" {
		t.Errorf("a deleted group held %q and holds %q, want a c and nothing", then, now)
	}
	create(t, env, admin, group.Draft{Name: "prod", Search: "b"})
}

func TestEditingGroups(t *testing.T) {
	t.Parallel()
	env := apptest.Start(t, apptest.Options{Minions: apptest.Hosts("db-1", "web-1", "web-2")})
	ctx, admin := t.Context(), env.User(t, permit.Admin)
	base := create(t, env, admin, group.Draft{Name: " Base  set ", MinionIDs: []string{"db-1", "db-9", "web-1"}})
	derived := create(t, env, admin, group.Draft{Name: "derived", Search: `group:"base set" db-1`})
	refused := func(t *testing.T, err error, kind fault.Kind, text string) {
		t.Helper()
		if !fault.Is(err, kind) || !strings.Contains(err.Error(), text) {
			t.Errorf("got %v, want status %d about %q", err, kind, text)
		}
	}

	t.Run("a bad draft is refused and stores nothing", func(t *testing.T) {
		for text, draft := range map[string]group.Draft{
			"a name":         {Name: " ", Search: "web"},
			"at least one":   {Name: "x", Pasted: "# nothing"},
			"not both":       {Name: "x", Search: "web", Pasted: "web-1"},
			"yes or no":      {Name: "x", Search: "reboot:maybe"},
			"no group":       {Name: "x", Search: "-group:typo"},
			"made before it": {Name: "x", Search: "group:x"},
			"1 to 255 bytes": {Name: "x", Pasted: strings.Repeat("y", 300)},
		} {
			_, err := env.Groups.Create(ctx, admin, draft)
			refused(t, err, fault.Invalid, text)
		}
		_, err := env.Groups.Create(ctx, admin, group.Draft{Name: "BASE SET", Search: "web"})
		refused(t, err, fault.Conflict, "already")
		for _, id := range []int64{0, 999} {
			_, err = env.Groups.Update(ctx, admin, id, group.Draft{Name: "x", Search: "web"})
			refused(t, err, fault.NotFound, "no such group")
		}
		if count := apptest.Scalar[int](t, env.DB, "SELECT count(*) FROM groups"); count != 2 {
			t.Errorf("there are %d groups, want 2", count)
		}
	})

	t.Run("a group in use stays", func(t *testing.T) {
		refused(t, env.Groups.Delete(ctx, admin, base.ID), fault.Conflict, "derived")
		_, err := env.Groups.Update(ctx, admin, base.ID, group.Draft{Name: "renamed", Search: "web"})
		refused(t, err, fault.Conflict, "derived")
		_, err = env.Groups.Update(ctx, admin, base.ID, group.Draft{Name: base.Name, Search: "group:derived"})
		refused(t, err, fault.Invalid, "made before it")
		_, err = env.DB.Exec(ctx, "INSERT INTO exclusions (pattern, group_id, reason, created_by, from_at) VALUES ('linux-*', $1, '', '', now())", derived.ID)
		apptest.Must(t, err)
		refused(t, env.Groups.Delete(ctx, admin, derived.ID), fault.Conflict, "excluded")
	})

	t.Run("a viewer sees only their own minions", func(t *testing.T) {
		viewer := env.Limited(t, "view:minion:web-*")
		groups, err := env.Groups.List(ctx, viewer)
		apptest.Must(t, err)
		if got := groups[0]; got.Members != 1 || !slices.Equal(got.MinionIDs, []string{"web-1"}) || len(got.UnknownIDs) > 0 || len(groups) > 1 {
			t.Errorf("got %+v", groups)
		}
		choices, err := env.Groups.Choices(ctx, viewer)
		apptest.Must(t, err)
		if want := []group.Choice{{ID: base.ID, Name: "Base set", Members: 1}}; !slices.Equal(choices, want) {
			t.Errorf("got %+v, want %+v", choices, want)
		}
		_, err = env.Groups.Get(ctx, viewer, derived.ID)
		refused(t, err, fault.NotFound, "no such group")
		_, err = env.Fleet.List(ctx, viewer, fleet.Query{Search: "group:derived"})
		refused(t, err, fault.Invalid, "no group called derived")
		if none, err := env.Fleet.List(ctx, viewer, fleet.Query{Search: "group:derived", Saved: true}); err != nil || len(none) > 0 {
			t.Errorf("a search that was saved earlier finds %v, %v", none, err)
		}
		_, err = env.Groups.List(ctx, env.Limited(t, "view:key:*"))
		refused(t, err, fault.Forbidden, "view:minion")
	})

	t.Run("an editor keeps the ids that they cannot see, and is audited", func(t *testing.T) {
		editor := env.Limited(t, "view:minion:web-*", "edit:settings:*")
		_, err := env.Groups.Update(ctx, editor, base.ID, group.Draft{Name: base.Name, Pasted: "web-2"})
		apptest.Must(t, err)
		if got := membersAt(t, env, base, env.Now()); got != "db-1 web-2" {
			t.Errorf("the members are %q, want db-1 web-2", got)
		}
		entries, _, err := env.Audit.List(ctx, admin, audit.Query{Action: "group.update", Result: audit.Succeeded})
		apptest.Must(t, err)
		if len(entries) != 1 || entries[0].Resource != "group:Base set" || !slices.Equal(slices.Sorted(slices.Values(entries[0].Minions)), []string{"web-1", "web-2"}) {
			t.Errorf("got %+v", entries)
		}
	})

	t.Run("editing needs edit:settings", func(t *testing.T) {
		operator := env.User(t, "operator")
		_, err := env.Groups.Create(ctx, operator, group.Draft{Name: "x", Search: "web"})
		refused(t, err, fault.Forbidden, "edit:settings")
		_, err = env.Groups.Update(ctx, operator, base.ID, group.Draft{Name: "x", Search: "web"})
		refused(t, err, fault.Forbidden, "edit:settings")
		refused(t, env.Groups.Delete(ctx, operator, base.ID), fault.Forbidden, "edit:settings")
		if _, total, err := env.Audit.List(ctx, admin, audit.Query{Username: "operator", Result: audit.Refused}); err != nil || total != 3 {
			t.Errorf("%d refusals are recorded (%v), want 3", total, err)
		}
	})
}

func TestAListIsNotStaleForTheOrderOfItsIDs(t *testing.T) {
	t.Parallel()
	env := apptest.Start(t, apptest.Options{Stopped: true})
	admin := env.User(t, permit.Admin)
	shown := create(t, env, admin, group.Draft{Name: "web", MinionIDs: []string{"web2", "web10"}})
	ctx := revision.WithIfMatch(t.Context(), shown.Fields().ETag())
	if _, err := env.Groups.Update(ctx, admin, shown.ID, group.Draft{Name: "front", MinionIDs: shown.MinionIDs}); err != nil {
		t.Errorf("an edit of what was shown is refused: %v", err)
	}
}
