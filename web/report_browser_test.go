//go:build !quick

package web_test

import (
	"net/http"
	"net/url"
	"slices"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/notify"
	"github.com/saltern/saltern/internal/notify/notifytest"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/web"
	reportapi "github.com/saltern/saltern/web/api/report"
	"github.com/saltern/saltern/web/webtest"
)

func TestAMissedReportIsShownAndResentAndItsDestinationWarns(t *testing.T) {
	t.Parallel()
	ctx, sink := t.Context(), notifytest.NewSink(t)
	env := apptest.Start(t, apptest.Options{Minions: apptest.Hosts("web-1")})
	env.Stop()
	apptest.Must(t, env.Compliance.JudgeQueued(ctx))
	site := webtest.Serve(t, env.Console, web.Options{})
	admin := site.As(t, permit.Admin)
	relay, err := env.Notify.Create(ctx, env.User(t, permit.Admin), notify.Draft{Destination: notify.Destination{Name: "Relay", Channel: notify.Mail, Settings: sink.Settings}})
	apptest.Must(t, err)
	admin.Form("/compliance/schedules", url.Values{"name": {"Board"}, "cadence": {"weekly"}, "format": {"html"}, "recipients": {"a@x, b@x"}, "destination_id": {relay.ID.String()}}).Want(http.StatusSeeOther)
	schedule := webtest.Decode[reportapi.ReportScheduleList](admin.Get("/api/compliance/schedules")).Schedules[0]
	sink.Refuse("b@x", 550)
	env.Advance(schedule.NextAt.Sub(env.Now()) + time.Second)
	apptest.Must(t, env.Compliance.JudgeQueued(ctx))
	_, err = env.Reports.SendDue(ctx)
	apptest.Must(t, err)
	admin.Get("/api/compliance/schedules").Want(http.StatusOK, `"outcome":"partial"`, `"missed":[{"day":"`+*schedule.NextDay+`","recipients":["b@x"]`)

	sink.Refuse("b@x", 0)
	b := site.Browse(t, permit.Admin)
	b.Open("/")
	b.Click("#needs a", "The report “Board” did not reach everyone")
	b.WaitFor(".missed-report", "Board has not reached b@x", "550")
	b.Click("button", "Resend to 1 recipient")
	b.WaitFor("table", "was sent to 1 recipient")
	if got := sink.Recipients(); !slices.Equal(got, []string{"a@x", "b@x"}) {
		t.Errorf("it went to %v", got)
	}

	admin.JSON(http.MethodDelete, "/api/notifications/destinations/"+relay.ID.String(), nil).Want(http.StatusConflict, "destination_in_use", "Board")
	b.Open("/settings/notifications/" + relay.ID.String())
	b.Click("#delete-destination summary")
	b.WaitFor("#delete-destination", "Board")
	b.Click("button", "Delete it and stop 1 report")
	b.WaitFor("main", "No destinations yet")
}
