package web_test

import (
	"net/http"
	"net/url"
	"testing"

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
