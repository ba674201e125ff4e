package web_test

import (
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/web"
	maintenanceapi "github.com/saltern/saltern/web/api/maintenance"
	recurringapi "github.com/saltern/saltern/web/api/recurring"
	"github.com/saltern/saltern/web/webtest"
)

func TestRecurrencePagesAndAPI(t *testing.T) {
	t.Parallel()
	env := apptest.Start(t, apptest.Options{Minions: apptest.Hosts("web1")})
	site := webtest.Serve(t, env.Console, web.Options{})
	admin, operator, viewer := site.As(t, "admin"), site.As(t, "operator"), site.As(t, "viewer")
	operator.Get("/rollouts/recurring/new").Want(http.StatusOK, "It needs a window")
	admin.JSON(http.MethodPost, "/api/windows", maintenanceapi.WindowDraft{Name: "Weekly", Zone: "UTC", Opens: "10:00", Closes: "14:00",
		Weekdays: []string{env.Now().UTC().AddDate(0, 0, 3).Weekday().String()}}).Want(http.StatusCreated)

	form := url.Values{"name": {"Web"}, "search": {"web*"}, "scope": {"all"}, "packages": {"openssl"}, "window_id": {"1"}, "lead_hours": {"100"}}
	operator.Form("/rollouts/recurring", form).Want(http.StatusUnprocessableEntity, "or clear the list", `value="openssl"`, `value="web*"`)
	form.Set("scope", "packages")
	viewer.Form("/rollouts/recurring", form).Want(http.StatusForbidden)
	operator.Form("/rollouts/recurring", form).Want(http.StatusSeeOther)
	var saved recurringapi.Recurrence
	apptest.Eventually(t, "the plan", func() bool {
		saved = webtest.Decode[recurringapi.Recurrence](viewer.Get("/api/recurrences/1").Want(http.StatusOK, `"packages":["openssl"]`))
		return len(saved.Results) == 1
	})
	viewer.Get("/rollouts/recurring").Want(http.StatusOK, "Active", `href="/rollouts/1"`, "Planned for the opening")
	viewer.Get("/rollouts/recurring/1").Want(http.StatusOK, "Next plan", "operator")
	admin.JSON(http.MethodDelete, "/api/windows/1", nil).Want(http.StatusConflict, "rollout 1, the recurring rollout Web")

	operator.Form("/rollouts/recurring/1/pause", nil).Want(http.StatusSeeOther)
	operator.JSON(http.MethodPost, "/api/recurrences/1/pause", nil).Want(http.StatusConflict, "already paused")
	saved.Scope.SecurityOnly = true
	admin.JSON(http.MethodPut, "/api/recurrences/1", saved.RecurrenceDraft).Want(http.StatusOK, `"owner":"admin"`, `"state":"paused"`)
	operator.Get("/rollouts/recurring/1").Want(http.StatusOK, `name="security_only" value="yes" checked`)
	form.Set("security_only", "yes")
	operator.Form("/rollouts/recurring/1", form).Want(http.StatusSeeOther)
	operator.JSON(http.MethodPost, "/api/recurrences/1/resume", nil).Want(http.StatusOK, `"state":"active"`, `"security_only":true`, `"plans_at"`)
	operator.Form("/rollouts/recurring/1/delete", nil).Want(http.StatusSeeOther)

	operator.JSON(http.MethodPost, "/api/recurrences", map[string]any{"name": "All", "search": "*", "window_id": 1, "lead_hours": 1}).Want(http.StatusCreated)
	operator.JSON(http.MethodDelete, "/api/recurrences/2", nil).Want(http.StatusNoContent)
	viewer.Get("/api/recurrences").Want(http.StatusOK, `"total":0`)
}

func TestStandingApprovalOverHTTP(t *testing.T) {
	t.Parallel()
	site := webtest.Serve(t, apptest.Start(t, apptest.Options{Minions: apptest.Hosts("web-1", "db-1")}).Console, web.Options{})
	operator, approver := site.As(t, "operator"), site.As(t, "approver")
	site.As(t, "admin").JSON(http.MethodPost, "/api/windows", map[string]any{"name": "Far", "zone": "UTC",
		"weekdays": []string{time.Now().UTC().AddDate(0, 0, 4).Weekday().String()}, "opens": "01:00", "closes": "02:00"}).Want(http.StatusCreated)
	rule := map[string]any{"name": "<b>Web</b>", "search": "web*", "window_id": 1, "lead_hours": 1, "change_reference": "CHG-7",
		"scope": map[string]any{"min_age_days": 3}, "options": map[string]any{"reboot": "if_needed", "wave_size": 2}}
	first := webtest.Decode[recurringapi.Recurrence](operator.JSON(http.MethodPost, "/api/recurrences", rule).Want(http.StatusCreated))
	approver.Get("/rollouts/recurring/1").Want(http.StatusOK, "&lt;b&gt;Web", "once 3 days old", "Reboot: if needed", "CHG-7", "1 minion now", first.Digest)

	rule["search"] = "*"
	edited := webtest.Decode[recurringapi.Recurrence](operator.JSON(http.MethodPut, "/api/recurrences/1", rule).Want(http.StatusOK))
	approver.JSON(http.MethodPost, "/api/recurrences/1/approve", map[string]any{"digest": first.Digest}).Want(http.StatusConflict, "rule_changed")
	terms := url.Values{"digest": {first.Digest}, "max_minions": {"17"}, "last_day": {time.Now().UTC().AddDate(0, 1, 0).Format(time.DateOnly)}}
	approver.Form("/rollouts/recurring/1/approve", terms).Want(http.StatusConflict, "Read it again", `value="17"`, edited.Digest)
	terms.Set("digest", edited.Digest)
	approver.Form("/rollouts/recurring/1/approve", terms).Want(http.StatusSeeOther)
	approval := webtest.Decode[recurringapi.Recurrence](approver.Get("/api/recurrences/1")).Approval
	if !approval.Stands || approval.MaxMinions != 17 || approval.Until.AddDate(0, 0, -1).Format(time.DateOnly) != terms.Get("last_day") {
		t.Errorf("got %+v for %v", approval, terms)
	}

	// The form, saved as it is shown, is no edit.
	form := url.Values{"name": {"<b>Web</b>"}, "search": {"*"}, "window_id": {"1"}, "lead_hours": {"1"}, "change_reference": {"CHG-7"},
		"scope": {"all"}, "min_age_days": {"3"}, "reboot": {"if_needed"}, "wave": {"2"}, "wait_hours": {"48"}}
	operator.Form("/rollouts/recurring/1", form).Want(http.StatusSeeOther)
	operator.Get("/rollouts/recurring").Want(http.StatusOK, "Runs by itself")
	form.Set("name", "Later")
	form.Set("follows_id", "1")
	operator.Form("/rollouts/recurring", form).Want(http.StatusSeeOther)
	rings := webtest.Decode[recurringapi.Cycle](approver.Get("/api/recurrences/2/cycle")).Rings
	if len(rings) != 2 || rings[1].Recurrence.WaitHours != 48 || rings[1].Block.Code != "ring_unproven" || rings[0].Block != nil {
		t.Errorf("the cycle is %+v", rings)
	}
	approver.JSON(http.MethodPost, "/api/recurrences/1/revoke", nil).Want(http.StatusOK, `"stands":false`, "approver revoked it")
}
