package web_test

import (
	"encoding/csv"
	"fmt"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/maintenance"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/recurring"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/saltsim"
	"github.com/saltern/saltern/web"
	"github.com/saltern/saltern/web/webtest"
)

func wantAbsent(t *testing.T, page webtest.Reply, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if strings.Contains(page.Body, text) {
			t.Errorf("the page has %q", text)
		}
	}
}

func TestAFinishedRolloutSaysWhatHappenedAndWhatIsLeft(t *testing.T) {
	t.Parallel()
	minions := apptest.Hosts("away-1", "away-2", "bad-1", "bad-2", "good-1", "good-2", "good-3", "stale-1")
	minions[7].RefreshFails = true
	minions = append(minions, saltsim.Minion{ID: "idle-1", Synced: true, RebootReasons: []string{"linux-image"}, Packages: []saltsim.Package{{Name: "curl", Installed: "1"}}})
	env := apptest.Start(t, apptest.Options{Minions: minions})
	env.AwaitScans(t)
	for id, behaviour := range map[string]saltsim.Behaviour{"away-1": saltsim.Dead, "away-2": saltsim.Dead, "bad-1": saltsim.FailingPostinst, "bad-2": saltsim.FailingPostinst} {
		env.Sim.SetBehaviour(id, behaviour)
	}
	admin := webtest.Serve(t, env.Console, web.Options{}).As(t, "admin")
	scan := func(ids ...string) {
		admin.JSON(http.MethodPost, "/api/scans", map[string]any{"minion_ids": ids}).Want(http.StatusAccepted)
	}
	scan("away-1", "away-2")
	patchingAwait(t, admin, "/api/minions?status=offline", `"total":2`)
	path := admin.Form("/rollouts", url.Values{"all": {"yes"}}).Header.Get("Location")
	admin.AwaitRollout(path, "planned")
	admin.Get(path).Want(http.StatusOK, "does not reboot the 1 with nothing to install")
	admin.Form(path+"/apply", url.Values{"change_reference": {"=CHG-3"}, "confirm_real_apply": {"yes"}, "failure_budget": {"5"}, "reboot": {"if_needed"},
		"max_in_flight": {"7"}}).Want(http.StatusSeeOther)
	admin.AwaitRollout(path, "failed")

	t.Run("it accounts for every minion", func(t *testing.T) {
		admin.Get(path).Want(http.StatusOK, "Of 9 minions, 3 succeeded, 1 had nothing to install, 2 failed, 3 failed the dry run. It rebooted 3 minions.")
		admin.Get("/rollouts").Want(http.StatusOK, "4 of 9 done", "5 failed")
		rows, err := csv.NewReader(strings.NewReader(strings.TrimPrefix(admin.Get(path+"/report.csv").Want(http.StatusOK).Body, "\uFEFF"))).ReadAll()
		apptest.Must(t, err)
		good := rows[slices.IndexFunc(rows, func(row []string) bool { return row[0] == "good-1" })]
		const changes = "linux-image 6.1.1 → 6.1.2; openssl 3.0.1 → 3.0.2"
		if len(rows) != 10 || good[2] != "succeeded" || !slices.Equal(good[7:13], []string{"yes", changes, changes, "1", "'=CHG-3", "admin"}) {
			t.Errorf("%d rows, among them %q", len(rows), good)
		}
	})

	t.Run("each cause leads to its minions", func(t *testing.T) {
		var causes []string
		for _, node := range parsePage(t, admin.Get(path)) {
			if link, _, _ := strings.Cut(nodeAttribute(node, "href"), "#"); strings.Contains(link, "cause=") {
				var ids []string
				for _, row := range rowsOf(t, admin.Get(link)) {
					if id, rest, _ := strings.Cut(row, " "); strings.Contains(strings.ToLower(rest), "failed") {
						ids = append(ids, id)
					}
				}
				causes = append(causes, fmt.Sprint(nodeText(node), ids))
			}
		}
		if want := []string{"2 failed such as bad-1[bad-1 bad-2]", "2 dry run failed such as away-1[away-1 away-2]", "1 dry run failed stale-1[stale-1]"}; !slices.Equal(causes, want) {
			t.Errorf("got %q, want %q", causes, want)
		}
	})

	t.Run("only a minion that was away is called back", func(t *testing.T) {
		env.Sim.SetBehaviour("away-1", saltsim.Healthy)
		scan("away-1")
		patchingAwait(t, admin, path, "1 back online: away-1.")
		admin.Get(path).Want(http.StatusOK, "It could not reach 2 minions.", "1 still offline: away-2.")
	})

	t.Run("the reboots that are left get a plan of their own", func(t *testing.T) {
		admin.Get(path).Want(http.StatusOK, "Plan 1 reboot")
		next := admin.Form(path+"/reboots", nil).Want(http.StatusSeeOther).Header.Get("Location")
		if planned := admin.AwaitRollout(next, "planned").Minions; len(planned) != 1 || planned[0].ID != "idle-1" || len(env.Sim.Reboots("idle-1")) != 0 {
			t.Errorf("planned %+v, or rebooted at once", planned)
		}
		admin.Get(next).Want(http.StatusOK, "Reboot 1 minion", `name="max_in_flight" value="7"`)
		wantAbsent(t, admin.Get(path).Want(http.StatusOK, "Reboots planned in rollout 2", "Retry 5 minions"), "Plan 1 reboot")
	})

	t.Run("an open retry takes the place of the button", func(t *testing.T) {
		retry := admin.Form(path+"/replan", nil).Want(http.StatusSeeOther).Header.Get("Location")
		admin.AwaitRollout(retry, "planned")
		wantAbsent(t, admin.Get(path).Want(http.StatusOK, `href="/rollouts/3">Being retried in rollout 3`), "Retry 5 minions")
		again := admin.Form(retry+"/replan", nil).Want(http.StatusSeeOther).Header.Get("Location")
		admin.AwaitRollout(again, "planned")
		admin.Get(path).Want(http.StatusOK, "Being retried in rollout 4")
		admin.Form(again+"/cancel", nil).Want(http.StatusSeeOther)
		admin.Get(path).Want(http.StatusOK, "Retry 5 minions")
	})

	t.Run("only the API has the raw text", func(t *testing.T) {
		_, err := env.DB.Exec(t.Context(), `UPDATE rollout_minions SET reasons = CASE status WHEN 'failed' THEN $1::jsonb ELSE $2::jsonb END
			WHERE rollout_id = 1 AND status IN ('failed', 'plan_failed')`, `[{"code": "exclusion_added", "subject": "[main]"}]`,
			`[{"code": "lacks_modules", "detail": "State 'saltern.patched' was not found in SLS 'patch.apply'"}]`)
		apptest.Must(t, err)
		raw := []string{"[exclusion_added]", "not found in SLS"}
		wantAbsent(t, admin.Get(path).Want(http.StatusOK, "the plan for [main].</p>", "shows it as set up.</p>"), raw...)
		admin.Get("/api"+path).Want(http.StatusOK, append(raw, `"reasons":[{"code":"exclusion_added","subject":"[main]"}]`)...)
	})
}

func TestARecurringPlanIsFilledInAsItRanLastTime(t *testing.T) {
	t.Parallel()
	env, ctx := apptest.Start(t, apptest.Options{Minions: apptest.Hosts("web-1")}), t.Context()
	env.AwaitScans(t)
	actor, now := env.User(t, permit.Admin), env.Now().UTC()
	opens := now.Add(-time.Hour)
	windowID, err := env.Windows.Create(ctx, actor, maintenance.Draft{Name: "Weekly", Zone: "UTC", Weekdays: []string{opens.Weekday().String()},
		Opens: opens.Format("15:04"), Closes: opens.Add(6 * time.Hour).Format("15:04")})
	apptest.Must(t, err)
	id, err := env.Recurring.Create(ctx, actor, recurring.Draft{Name: "Web", Search: "*", WindowID: windowID, LeadHours: 1})
	apptest.Must(t, err)
	site := webtest.Serve(t, env.Console, web.Options{})
	admin := site.As(t, "admin")
	patchingAwait(t, admin, "/api/rollouts", `"status":"planned"`)
	admin.Form("/rollouts/1/apply", url.Values{"change_reference": {"CHG-1"}, "confirm_real_apply": {"yes"}, "reboot": {"always"}, "max_in_flight": {"7"},
		"override_reason": {"Cannot wait"}}).Want(http.StatusSeeOther)
	admin.AwaitRollout("/rollouts/1", "succeeded")

	env.Sim.Update("web-1", func(m *saltsim.Minion) {
		m.Packages = []saltsim.Package{{Name: "curl", Installed: "1", Candidate: "2"}}
	})
	env.Advance(7 * 24 * time.Hour)
	_, err = env.Recurring.PlanIfDue(ctx, id)
	apptest.Must(t, err)
	admin = site.As(t, "admin")
	admin.AwaitRollout("/rollouts/2", "planned")
	page := admin.Get("/rollouts/2").Want(http.StatusOK, "filled in from last time", `value="always" selected`, `name="max_in_flight" value="7"`)
	if strings.Contains(page.Body, "Cannot wait") {
		t.Error("the emergency carried over")
	}
	if second, err := env.Rollouts.Get(ctx, actor, 2); err != nil || !reflect.DeepEqual(second.Options, rollout.Options{WindowID: windowID}) {
		t.Errorf("a script would be given %+v (%v)", second.Options, err)
	}
}
