package jobs_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/saltern/saltern/internal/app"
	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/jobs"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/postgres/pgtest"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/saltsim"
)

func TestSecretsAreNotStoredOrShown(t *testing.T) {
	r := startHearing(t, apptest.Host("web-1"))
	viewer := r.User(t, "viewer")
	r.Sim.Override("web-1", "pillar.items", saltsim.Return{Value: map[string]any{"db": "from-the-pillar"}})
	r.Sim.Override("web-1", "state.apply", saltsim.Return{Value: map[string]any{
		"file_|-conf_|-/etc/app_|-managed":       state(true, map[string]any{"diff": "+db = from-the-pillar"}),
		"cmd_|-login_|-login inline-value_|-run": state(true, nil)}})

	outside := r.elsewhere("salt web-1 pillar.items")
	echo := r.run(r.admin, `salt web-1 test.arg password=hunter22 'pillar={"db": "inline-value"}'`)
	r.await(outside, jobs.Succeeded)
	r.await(echo, jobs.Succeeded)
	stored := apptest.Scalar[string](t, r.DB, `SELECT concat((SELECT string_agg(j::text, '') FROM jobs j),
		(SELECT string_agg(r::text, '') FROM job_minions r), (SELECT string_agg(a::text, '') FROM audit_log a))`)
	wantText(t, stored, []string{"REDACTED"}, []string{"hunter22", "inline-value", "from-the-pillar"})

	for _, text := range []string{"salt web-1 pillar.items", `salt web-1 state.apply app 'pillar={"db": "inline-value"}'`} {
		name := r.run(r.admin, text)
		r.await(name, jobs.Succeeded)
		wantText(t, r.results(r.admin, name), []string{"from-the-pillar"}, []string{"inline-value"})
		wantText(t, r.results(viewer, name), []string{"needs reveal:output"}, []string{"from-the-pillar", "inline-value"})
	}
}

func TestAJobIsPrivateToItsSenderAndThoseWhoMayReveal(t *testing.T) {
	r := startHearing(t, apptest.Hosts("web-1", "db-1")...)
	r.Sim.Override("db-1", "test.arg", saltsim.Return{Value: "failed on unmarked-word", Retcode: 1})
	outside := r.elsewhere("salt '*' test.arg unmarked-word")
	r.await(outside, jobs.Failed)
	operator := r.User(t, "operator")
	own := r.run(operator, "salt web-1 grains.get nothing unmarked-word")
	r.await(own, jobs.Succeeded)
	webLead := r.Limited(t, "view:*", "reveal:output:web-*")
	sees := func(actor permit.Actor, name jobs.Name) (parts []string) {
		job, err := r.Jobs.Get(t.Context(), actor, name)
		apptest.Must(t, err)
		again, _ := r.Jobs.Again(t.Context(), actor, name)
		shown := map[string]any{"arguments": job, "again": again}
		for _, result := range r.results(actor, name) {
			shown[result.Minion] = result
		}
		shown["audit"], _, _ = r.Audit.List(t.Context(), actor, audit.Query{Search: name.JID})
		for _, part := range slices.Sorted(maps.Keys(shown)) {
			if strings.Contains(fmt.Sprint(shown[part]), "unmarked-word") {
				parts = append(parts, part)
			}
		}
		return parts
	}
	for _, c := range []struct {
		who   string
		actor permit.Actor
		job   jobs.Name
		want  string
	}{
		{"a viewer", r.User(t, "viewer"), outside, ""},
		{"view:* and execute:*", r.Limited(t, "view:*", "execute:*"), outside, ""},
		{"an operator", operator, outside, ""},
		{"the web lead", webLead, outside, "again arguments web-1"},
		{"an admin", r.admin, outside, "again arguments db-1 web-1"},
		{"its sender", operator, own, "again arguments web-1"},
		{"a manager", r.User(t, "manager"), own, ""},
		{"an admin, of the operator's", r.admin, own, "again arguments audit web-1"},
	} {
		if got := strings.Join(sees(c.actor, c.job), " "); got != c.want {
			t.Errorf("%s sees %q, want %q", c.who, got, c.want)
		}
	}

	r.Sim.Override("web-1", "saltutil.running", saltsim.Return{Value: []any{map[string]any{"arg": []string{"unmarked-word"}}}})
	others := r.run(operator, "salt web-1 saltutil.running")
	r.await(others, jobs.Succeeded)
	wantText(t, r.results(operator, others), []string{"needs reveal:output"}, []string{"unmarked-word"})
}

func TestEveryViewerSeesIntoARolloutsJobButNotThePillarInIt(t *testing.T) {
	r := startHearing(t, apptest.Hosts("web-1", "web-2")...)
	r.Sim.Override("web-2", "state.apply", saltsim.Return{Retcode: 1,
		Value: []string{"Rendering SLS 'base:db' failed: mapping values are not allowed here; line 3\n\n---\n  - from-the-pillar: <===\n---"}})
	_, err := r.Rollouts.Create(t.Context(), r.admin, apptest.Names("web-1", "web-2"), rollout.Scope{})
	apptest.Must(t, err)
	var found []jobs.Job
	apptest.Eventually(t, "the dry run", func() bool {
		found, _ = r.Jobs.List(t.Context(), r.admin, jobs.Query{Function: "state.apply", Status: jobs.Failed})
		return len(found) == 1 && found[0].Counts[jobs.Succeeded] == 1
	})
	wantText(t, r.results(r.User(t, "viewer"), found[0].Name), []string{"openssl", "line 3"}, []string{"from-the-pillar"})
	wantText(t, r.results(r.admin, found[0].Name), []string{"from-the-pillar"}, nil)
}

func TestRecognisableSecretsAndSecretGrainsAreNeverStored(t *testing.T) {
	host := apptest.Host("web-1")
	host.Grains = map[string]any{"db_password": "hunter22", "env": "prod"}
	r := startHearing(t, host)
	for _, name := range []jobs.Name{r.elsewhere("salt web-1 test.arg 'dump --password hunter22 https://ci:hunter22@ci.example'"),
		r.run(r.admin, "salt web-1 grains.get db_password"), r.run(r.admin, "salt web-1 grains.items")} {
		r.await(name, jobs.Succeeded)
	}
	wantText(t, everythingStored(t, r.DB), []string{"ci.example", "db_password", "prod"}, []string{"hunter22"})
}

func everythingStored(t *testing.T, db *postgres.DB) (stored []string) {
	for _, table := range []string{"jobs", "job_minions", "saved_commands", "minion_grains", "audit_log"} {
		stored = append(stored, apptest.Scalar[string](t, db, "SELECT coalesce(string_agg(r::text, ''), '') FROM "+table+" r"))
	}
	return stored
}

func TestTheUpgradeMasksWhatIsStoredAndMovesNobodyOutOfAGroup(t *testing.T) {
	t.Parallel()
	db := pgtest.Upgraded(t, 23, `
		INSERT INTO masters (name) VALUES ('default');
		INSERT INTO users (username, display_name, roles, created_at) VALUES ('operator', '', '{operator}', now() - interval '1 day');
		INSERT INTO minions (master, id, bucket, fingerprint, key_seen_at, online, grains_hash, grains_at) VALUES ('default', 'web-1', 'accepted', 'aa', now(), true, 'x', now());
		INSERT INTO groups (name, search, minion_ids) VALUES ('blue', 'token_ring:blue', '{}');
		INSERT INTO group_members (group_id, minion_ref, from_at) VALUES (1, 1, now());
		INSERT INTO minion_grains VALUES (1, '{"env": "prod", "db_password": "hunter22", "token_ring": "blue"}', '{"old_token": "hunter22"}');
		INSERT INTO jobs (master, jid, origin, client, fun, target, target_type, args, kwargs, username, dry_run, confidential, started_at) VALUES
			('default', '1', 'run', 'local', 'cmd.run', 'db_password:hunter22', 'grain', '["dump --password hunter22 shop"]', '{"url":"ftp://a:hunter22@b"}', 'operator', false, false, now()),
			('default', '2', 'salt', 'local', 'grains.get', '*', 'glob', '["db_password"]', 'null', 'root', false, false, now());
		INSERT INTO job_minions (job_ref, minion, status, returned_at, message, output) VALUES
			(1, 'web-1', 'failed', now(), 'refused hunter22', '{"said":"refused hunter22","rows":12345678901234567890}'), (2, 'web-1', 'succeeded', now(), '', '"hunter22"');
		INSERT INTO saved_commands (owner, name, shared, command) SELECT id, 'dump', true, $$salt -I role:db cmd.run 'dump --password hunter22'$$ FROM users`)
	wantText(t, everythingStored(t, db), []string{"prod", "shop", "refused", "12345678901234567890", "role:db"}, []string{"hunter22"})

	env := apptest.Start(t, apptest.Options{Stopped: true, Console: func(options *app.Options) { options.DB = db }})
	r := rig{env, t, env.User(t, permit.Admin)}
	apptest.Must(t, r.Groups.Refresh(t.Context()))
	if members := r.count("group_members WHERE until_at IS NULL"); members != 1 {
		t.Errorf("the group has %d members, want the one that it had", members)
	}
	for search, want := range map[string]int{"token_ring:blue": 0, "-token_ring:blue": 0, "token_ring:*": 1, "-other_token:blue": 1} {
		if found, err := r.Fleet.List(t.Context(), r.admin, fleet.Query{Search: search}); err != nil || len(found) != want {
			t.Errorf("%s finds %d (%v), want %d", search, len(found), err, want)
		}
	}
	wantText(t, r.results(r.User(t, "operator"), jobs.Name{JID: "1"}), []string{"refused"}, nil)
}
