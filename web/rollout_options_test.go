package web_test

import (
	"fmt"
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/changecheck/changechecktest"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/web"
	groupapi "github.com/saltern/saltern/web/api/group"
	rolloutapi "github.com/saltern/saltern/web/api/rollout"
	"github.com/saltern/saltern/web/webtest"
)

// serveDatabases has a replica in group 1, a primary in group 2, and a web server.
func serveDatabases(t *testing.T) (*apptest.Env, *webtest.Site, *webtest.Client) {
	t.Helper()
	env := apptest.Start(t, apptest.Options{Minions: apptest.Hosts("db-1", "db-2", "web-1")})
	env.AwaitScans(t)
	site := webtest.Serve(t, env.Console, web.Options{})
	admin := site.As(t, "admin")
	for i, group := range []groupapi.GroupDraft{{Name: "replicas", MinionIDs: []string{"db-2"}}, {Name: "primaries", MinionIDs: []string{"db-1"}}} {
		admin.JSON(http.MethodPost, "/api/groups", group).Want(http.StatusCreated, fmt.Sprintf(`"id":%d`, i+1))
	}
	return env, site, admin
}

func TestTheConfirmationReadsAStartInItsZoneAndKeepsARefusedOrder(t *testing.T) {
	t.Parallel()
	env, _, admin := serveDatabases(t)
	path, start := planSearch(t, admin, "*"), env.Now().Add(72*time.Hour).UTC().Truncate(time.Minute)
	form := url.Values{"change_reference": {"CHG-1"}, "confirm_real_apply": {"yes"}, "canaries": {"web-1"}, "group_order": {"1", "", "2"},
		"start_at": {start.Add(9 * time.Hour).Format("2006-01-02T15:04")}, "zone": {"Asia/Tokio"}}
	admin.Form(path+"/apply", form).Want(http.StatusUnprocessableEntity, "is not a time zone", `value="`+form.Get("start_at"), `value="web-1"`, `value="2" selected`)

	form.Set("zone", "Asia/Tokyo")
	admin.Form(path+"/preview", form).Want(http.StatusOK, "It starts on", "The canary, web-1, goes first", "In order: replicas (1), then primaries (1).", "Schedule 3 minions")
	admin.Form(path+"/apply", form).Want(http.StatusSeeOther)
	if got := admin.AwaitRollout(path, "scheduled"); !got.HoldUntil.Equal(start) || !got.Options.StartAt.Equal(start) || *got.Minions[0].Wave != 2 || *got.Minions[2].Wave != 0 {
		t.Errorf("it waits until %v, want %v, with %+v", got.HoldUntil, start, got.Minions)
	}
	admin.Get(path).Want(http.StatusOK, "Waiting for its start time.", "replicas, then primaries, then any others", "A canary of web-1")
}

func TestThePlanAndTheResultNameTheMinionsThatAreNeverRebooted(t *testing.T) {
	t.Parallel()
	_, _, admin := serveDatabases(t)
	admin.Form("/settings/reboots", url.Values{"group": {"2"}}).Want(http.StatusSeeOther)
	admin.JSON(http.MethodPut, "/api/settings/approvals", map[string]any{"approval": "never"}).Want(http.StatusOK)
	admin.Get("/api/settings/reboots").Want(http.StatusOK, `"never_reboot_groups":[2]`)
	path := planSearch(t, admin, "id:db-*")
	admin.Get(path).Want(http.StatusOK, "No rollout reboots db-1,", "Never rebooted")
	admin.Form(path+"/apply", url.Values{"change_reference": {"CHG-1"}, "confirm_real_apply": {"yes"}, "name": {"Spring"}, "reboot": {"if_needed"}}).Want(http.StatusSeeOther)
	if got := admin.AwaitRollout(path, "succeeded").Minions; got[0].Rebooted || !got[0].OwesReboot || !got[0].NeverRebooted || !got[1].Rebooted {
		t.Errorf("got %+v", got)
	}
	wantAbsent(t, admin.Get(path).Want(http.StatusOK, "A reboot is owed on 1 minion that no rollout reboots."), "Plan 1 reboot")
	admin.Get(path+"/report.csv").Want(http.StatusOK, ",Name", ",Spring")
}

func TestAPresetIsCopiedIntoRolloutsAndOnlyItsOwnerChangesIt(t *testing.T) {
	t.Parallel()
	_, site, admin := serveDatabases(t)
	operator := site.As(t, "operator")
	draft := rolloutapi.PresetDraft{Name: "Databases", Scope: rollout.Scope{SecurityOnly: true}, Options: rollout.Options{GroupOrder: []int64{1, 2}, MaxInFlight: 7}}
	admin.JSON(http.MethodPost, "/api/presets", draft).Want(http.StatusCreated, `"editable":true`)
	operator.JSON(http.MethodPut, "/api/presets/1", draft).Want(http.StatusForbidden, "can change this preset")
	operator.JSON(http.MethodDelete, "/api/presets/1", nil).Want(http.StatusForbidden)
	admin.JSON(http.MethodDelete, "/api/groups/1", nil).Want(http.StatusConflict, "A preset has replicas")
	operator.Form("/rollouts/presets", url.Values{"name": {"DATABASES"}, "wave": {"3"}}).Want(http.StatusConflict, "already a preset", `name="wave" value="3"`)
	operator.Form("/rollouts/presets", url.Values{"name": {"x"}, "packages": {"curl"}}).Want(http.StatusUnprocessableEntity, "Packages are listed", `value="curl"`)
	operator.JSON(http.MethodPost, "/api/presets", rolloutapi.PresetDraft{Name: "x", Options: rollout.Options{OverrideReason: "always"}}).Want(http.StatusUnprocessableEntity, "belong to one rollout")

	operator.JSON(http.MethodPost, "/api/rollouts", map[string]any{"search": "*", "preset_id": 1, "full_upgrade": true}).Want(http.StatusUnprocessableEntity, "its own scope")
	operator.JSON(http.MethodPost, "/api/rollouts", map[string]any{"search": "*", "preset_id": 9}).Want(http.StatusNotFound, "no such preset")
	operator.JSON(http.MethodPost, "/api/rollouts", map[string]any{"search": "*", "preset_id": 1}).Want(http.StatusCreated)
	admin.Form("/rollouts/presets/1/delete", nil).Want(http.StatusSeeOther)
	if got := operator.AwaitRollout("/rollouts/1", "planned"); *got.Name != "Databases" || !got.Scope.SecurityOnly || got.Options.MaxInFlight != 7 || len(got.Options.GroupOrder) != 2 {
		t.Errorf("got %+v", got.RolloutSummary)
	}
	// A menu that still offers it plans nothing, rather than every update.
	operator.Form("/rollouts", url.Values{"minion": {"default/web-1"}, "scope": {"preset-1"}}).Want(http.StatusSeeOther)
	operator.Get("/api/rollouts").Want(http.StatusOK, `"total":1`)
}

func TestTheCheckOfReferencesIsSetUpTriedAndEnforcedWithoutShowingItsSecret(t *testing.T) {
	t.Parallel()
	_, _, admin := serveDatabases(t)
	const settings = "/settings/approvals/check"
	desk := changechecktest.NewDesk(t)
	desk.Set("CHG-1", "Approved")
	admin.Get(settings+"?recipe=Jira").Want(http.StatusOK, "atlassian.net", "key = {reference}")
	form := url.Values{"url": {desk.Draft().URL}, "conditions": {"fields.status.name"}, "username": {changechecktest.Username}, "secret": {changechecktest.Secret}, "ca": {desk.CA()}}
	wantAbsent(t, admin.Form(settings, form).Want(http.StatusUnprocessableEntity, "is not a condition", desk.URL, "Enter it again"), changechecktest.Secret)
	form.Set("conditions", "fields.status.name = Approved | Implementing\r\n")
	admin.Form(settings, form).Want(http.StatusSeeOther)
	admin.Form(settings+"/test", url.Values{"change_reference": {"CHG-1"}}).Want(http.StatusOK, "CHG-1 has a yes")
	admin.JSON(http.MethodPost, "/api"+settings+"/test", map[string]any{"change_reference": "CHG-2"}).Want(http.StatusOK, `"answer":"no"`, "404")

	form.Del("secret")
	form.Set("enabled", "yes")
	admin.Form(settings, form).Want(http.StatusSeeOther)
	for _, path := range []string{settings, "/api" + settings, "/api/audit"} {
		wantAbsent(t, admin.Get(path).Want(http.StatusOK), changechecktest.Secret)
	}
	path := planSearch(t, admin, "id:web-1")
	admin.JSON(http.MethodPost, "/api"+path+"/apply", map[string]any{"change_reference": "CHG-2", "confirm_real_apply": true}).Want(http.StatusConflict, "change_check", "CHG-2 has no yes")
	admin.Form(path+"/apply", url.Values{"change_reference": {"CHG-1"}, "confirm_real_apply": {"yes"}}).Want(http.StatusSeeOther)
	admin.AwaitRollout(path, "succeeded")
}
