package web_test

import (
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app"
	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/web"
	groupapi "github.com/saltern/saltern/web/api/group"
	maintenanceapi "github.com/saltern/saltern/web/api/maintenance"
	"github.com/saltern/saltern/web/webtest"
)

func TestWindowPagesAndAPI(t *testing.T) {
	t.Parallel()
	env := apptest.Start(t, apptest.Options{Stopped: true, Console: func(o *app.Options) {
		o.Now = func() time.Time { return time.Date(2027, time.January, 4, 12, 0, 0, 0, time.UTC) }
	}})
	site := webtest.Serve(t, env.Console, web.Options{})
	admin, viewer := site.As(t, "admin"), site.As(t, "viewer")
	admin.Get("/settings/windows").Want(http.StatusOK, "No windows yet")
	admin.JSON(http.MethodPost, "/api/groups", groupapi.GroupDraft{Name: "web", Search: "web*"}).Want(http.StatusCreated)

	form := url.Values{"name": {"<b>Sundays"}, "zone": {"New York"}, "weekday": {"sunday"}, "opens": {"02:30"}, "closes": {"05:00"}, "group": {"1"}}
	admin.Form("/settings/windows", form).Want(http.StatusUnprocessableEntity, "is not a time zone", `value="&lt;b&gt;Sundays"`, `value="sunday" checked`, `value="1" checked`)
	form.Set("zone", "America/New_York")
	viewer.Form("/settings/windows", form).Want(http.StatusForbidden)
	admin.Form("/settings/windows", form).Want(http.StatusSeeOther)
	freeze := url.Values{"reason": {"Audit"}, "from": {"2027-01-10T09:00"}, "until": {"2027-01-01T00:00"}, "zone": {"Europe/Berlin"}, "everyone": {"yes"}}
	admin.Form("/settings/windows/freezes", freeze).Want(http.StatusUnprocessableEntity, "end after it starts", `value="2027-01-10T09:00"`)
	freeze.Set("until", "2027-01-18T00:00")
	admin.Form("/settings/windows/freezes", freeze).Want(http.StatusSeeOther)
	admin.Get("/settings/windows/freezes/1").Want(http.StatusOK, `value="2027-01-10T09:00"`, `value="Europe/Berlin"`)
	admin.Get("/settings/windows").Want(http.StatusOK, "Binds web", "Sun 10 Jan 2027 02:30 – 05:00 EST", "Sun 10 Jan 2027 07:30 – 10:00 UTC",
		"Cut by a freeze", "Audit, from 03:00 EST", "Frozen", "Sun 14 Mar 2027 03:00 – 05:00 EDT", "The clocks skip 02:30")
	admin.JSON(http.MethodDelete, "/api/groups/1", nil).Want(http.StatusNoContent)
	admin.Get("/settings/windows").Want(http.StatusOK, "Binds the last members of web", "Group deleted")

	viewer.Get("/settings/windows").Want(http.StatusForbidden)
	viewer.JSON(http.MethodDelete, "/api/freezes/1", nil).Want(http.StatusForbidden)
	viewer.Get("/api/freezes").Want(http.StatusOK, `"from":"2027-01-10T08:00:00Z"`)
	listed := webtest.Decode[maintenanceapi.WindowList](viewer.Get("/api/windows").Want(http.StatusOK,
		`"deleted_group_ids":[1]`, `"opens_at":"2027-03-14T07:00:00Z"`, `"freeze_ids":[1]`))
	draft := listed.Windows[0].WindowDraft
	draft.Week, draft.DaysAfter, draft.Weekdays = "second", 4, []string{"tuesday"}
	admin.JSON(http.MethodPut, "/api/windows/1", draft).Want(http.StatusOK, "4 days after the second Tuesday", `"opens_at":"2027-01-16T07:30:00Z"`)
	admin.Get("/settings/windows/1").Want(http.StatusOK, `value="second" selected`, `value="4"`)
	admin.JSON(http.MethodPost, "/api/windows", map[string]any{"name": "Other", "zone": "UTC", "weekdays": []string{"friday"}, "opens": "20:00", "closes": "21:00"}).
		Want(http.StatusCreated, `"id":2`)
	later := maintenanceapi.FreezeDraft{Reason: "Sale", From: "2027-02-01T00:00:00+01:00", Until: "2027-02-02T00:00:00Z", Everyone: true}
	admin.JSON(http.MethodPost, "/api/freezes", later).Want(http.StatusCreated, `"from":"2027-01-31T23:00:00Z"`)
	admin.JSON(http.MethodPut, "/api/freezes/1", later).Want(http.StatusOK, "Sale")

	admin.Form("/settings/windows/1/delete", nil).Want(http.StatusSeeOther)
	admin.Form("/settings/windows/freezes/1/delete", nil).Want(http.StatusSeeOther)
	admin.JSON(http.MethodDelete, "/api/windows/2", nil).Want(http.StatusNoContent)
	admin.JSON(http.MethodDelete, "/api/freezes/2", nil).Want(http.StatusNoContent)
	for _, gone := range []string{"/settings/windows/1", "/settings/windows/freezes/1", "/api/windows/2", "/api/freezes/2"} {
		admin.Get(gone).Want(http.StatusNotFound)
	}
	admin.Get("/api/audit?action=window.update").Want(http.StatusOK, "Every Sunday, 02:30 to 05:00", "4 days after")
}
