package web_test

import (
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/account"
	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/group"
	"github.com/saltern/saltern/internal/maintenance"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/recurring"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/slicex"
	"github.com/saltern/saltern/web"
	calendarapi "github.com/saltern/saltern/web/api/calendar"
	"github.com/saltern/saltern/web/webtest"
)

const awkwardName = `<b>Web</b>; nights, \n Köln and a tail that is long enough to be folded: ääääääääääääää`

// agenda is a console whose two teams each have a weekly window, which first opens in two or three days.
type agenda struct {
	*apptest.Env
	site  *webtest.Site
	admin permit.Actor
	// day is midnight before the first opening, in UTC.
	day time.Time
}

func startAgenda(t *testing.T) agenda {
	t.Helper()
	ctx, env := t.Context(), apptest.Start(t, apptest.Options{Minions: apptest.Hosts("web-1", "web-2", "db-1")})
	a := agenda{env, webtest.Serve(t, env.Console, web.Options{}), env.User(t, permit.Admin), env.Now().UTC().Truncate(24*time.Hour).AddDate(0, 0, 3)}
	bindings := map[string]maintenance.Binding{}
	for i, team := range []string{"web", "db"} {
		saved, err := env.Groups.Create(ctx, a.admin, group.Draft{Name: team, MinionIDs: []string{team + "-1", team + "-2"}})
		apptest.Must(t, err)
		bindings[team] = maintenance.Binding{GroupIDs: []int64{saved.ID}}
		_, err = env.Windows.Create(ctx, a.admin, maintenance.Draft{Name: []string{string([]rune(awkwardName)[:80]), "Databases"}[i], Zone: "UTC", Weekdays: []string{a.day.Weekday().String()},
			Opens: fmt.Sprintf("1%d:00", i), Closes: "14:00", Binding: bindings[team]})
		apptest.Must(t, err)
	}
	for _, freeze := range []maintenance.FreezeDraft{
		{Reason: "Audit", From: a.day.AddDate(0, 0, 1).Format(time.RFC3339), Until: a.day.AddDate(0, 0, 2).Format(time.RFC3339), Binding: bindings["db"]},
		{Reason: "Sale", From: a.day.AddDate(0, 0, 6).Format(time.RFC3339), Until: a.day.AddDate(0, 0, 9).Format(time.RFC3339), Binding: maintenance.Binding{Everyone: true}},
	} {
		_, err := env.Windows.CreateFreeze(ctx, a.admin, freeze)
		apptest.Must(t, err)
	}
	_, err := env.Recurring.Create(ctx, a.admin, recurring.Draft{Name: "Weekly databases", Search: "group:db", WindowID: 2, LeadHours: 1})
	apptest.Must(t, err)
	id, err := env.Rollouts.Create(ctx, a.admin, apptest.Names("web-1", "web-2", "db-1"), rollout.Scope{})
	apptest.Must(t, err)
	client := a.site.As(t, permit.Admin)
	client.AwaitRollout("/rollouts/1", "planned")
	apptest.Must(t, env.Rollouts.Confirm(ctx, a.admin, id, rollout.Confirmation{ChangeReference: "CHG-1", Confirmed: true, AllowMany: true}))
	client.AwaitRollout("/rollouts/1", "scheduled")
	return a
}

func (a agenda) entries(client *webtest.Client, days int) []string {
	span := url.Values{"until": {a.day.AddDate(0, 0, days).Format(time.RFC3339)}}
	return slicex.Map(webtest.Decode[calendarapi.Calendar](client.Get("/api/calendar?"+span.Encode())).Entries, func(e calendarapi.CalendarEntry) string {
		return fmt.Sprintf("%s %d at %.0f, %t: %s", e.Kind, e.ID, e.StartsAt.Sub(a.day).Hours(), e.Tentative, e.Detail)
	})
}

// member returns a client of a user who sees only the web team's minions.
func (a agenda) member(t *testing.T) *webtest.Client {
	t.Helper()
	a.site.As(t, permit.Admin).JSON(http.MethodPost, "/api/roles", map[string]any{"name": "web", "permissions": []string{"view:minion:web-*", "view:rollout:web-*"}}).Want(http.StatusCreated)
	return a.site.As(t, "web")
}

func TestTheCalendarShowsWhatIsAheadToThoseWhoMayViewIt(t *testing.T) {
	t.Parallel()
	a := startAgenda(t)
	admin, member := a.site.As(t, permit.Admin), a.member(t)
	const sale = "Freezes: Sale, for every minion."
	want := []string{
		"window 1 at 10, false: Binds web.", "rollout 1 at 10, false: 2 minions. Change reference: CHG-1.",
		"window 2 at 11, false: Binds db.", "rollout 1 at 11, false: 1 minion. Change reference: CHG-1.", "recurrence 1 at 11, true: In the window Databases.",
		"freeze 1 at 24, false: Binds db.", "freeze 2 at 144, false: Binds every minion.",
		"window 1 at 178, true: Binds web. " + sale, "window 2 at 179, true: Binds db. " + sale, "recurrence 1 at 179, true: In the window Databases. " + sale,
	}
	if got := a.entries(admin, 8); !slices.Equal(got, want) {
		t.Errorf("the admin gets\n%q, want\n%q", got, want)
	}
	if got, want := a.entries(member, 8), []string{want[0], want[1], want[6], want[7]}; !slices.Equal(got, want) {
		t.Errorf("the web team gets\n%q, want\n%q", got, want)
	}

	admin.Get("/rollouts/calendar").Want(http.StatusOK, "&lt;b&gt;Web", "Databases", "10:00–14:00", "Scheduled", "All day", "Frozen", "Will need confirming", `href="/settings/windows/1"`)
	if page := member.Get("/rollouts/calendar").Want(http.StatusOK, `href="/rollouts/1"`).Body; strings.Contains(page, "atabases") || strings.Contains(page, "/settings/windows") {
		t.Errorf("the web team's page is %s", page)
	}
	admin.Get("/rollouts/calendar?month=9999-12").Want(http.StatusOK, "December 9999")
	admin.Get("/rollouts/calendar?month=soon").Want(http.StatusUnprocessableEntity, "Give a month such as")
	admin.Get("/api/calendar?from=2030-01-01T00:00:00Z&until=2032-01-01T00:00:00Z").Want(http.StatusUnprocessableEntity, "at most 366 days")
	admin.Get("/api/calendar?from=2020-01-01T00:00:00Z").Want(http.StatusOK, `"entries":[]`)
}

func TestTheFeedOpensOnlyTheCalendarWithItsOwnersPresentRights(t *testing.T) {
	t.Parallel()
	const page = "/rollouts/calendar/subscriptions"
	a := startAgenda(t)
	admin, member, program := a.site.As(t, permit.Admin), a.member(t), a.site.Anonymous(t)
	member.Form(page, url.Values{"name": {"Phone"}, "days": {"400"}}).Want(http.StatusUnprocessableEntity, "1 to 366 days", `value="Phone"`, `value="400"`)
	secret := regexp.MustCompile(account.CalendarTokenPrefix + `\w+`).FindString(member.Form(page, url.Values{"name": {"Phone"}, "days": {"30"}}).Want(http.StatusOK, "/calendar.ics?token=").Body)
	address := "/calendar.ics?token=" + secret

	reply := program.Get(address).Want(http.StatusOK, "BEGIN:VCALENDAR\r\n", "DTSTART:"+a.day.Format("20060102")+"T100000Z", "STATUS:TENTATIVE", "SUMMARY:Renew the subscription")
	feed := strings.ReplaceAll(reply.Body, "\r\n ", "")
	if !strings.Contains(feed, `SUMMARY:Window: <b>Web</b>\; nights\, \\n Köln`) || strings.Contains(feed, "atabases") || strings.Contains(feed, "Audit") {
		t.Errorf("the feed is %s", feed)
	}
	for line := range strings.Lines(reply.Body) {
		if len(line) > 77 || !strings.HasSuffix(line, "\r\n") || strings.ToValidUTF8(line, "") != line {
			t.Errorf("%q is not a line of RFC 5545", line)
		}
	}
	uids := regexp.MustCompile(`UID:(window-1-` + a.day.Format("20060102") + `|rollout-1|freeze-2)@.*`)
	apptest.Must(t, a.Windows.Update(t.Context(), a.admin, 1, maintenance.Draft{Name: "Later", Zone: "UTC", Weekdays: []string{a.day.Weekday().String()},
		Opens: "12:00", Closes: "15:00", Binding: maintenance.Binding{GroupIDs: []int64{1}}}))
	moved := strings.ReplaceAll(program.Get(address).Want(http.StatusOK, "Window: Later").Body, "\r\n ", "")
	if before, after := uids.FindAllString(feed, -1), uids.FindAllString(moved, -1); len(before) != 3 || !slices.Equal(before, after) {
		t.Errorf("the UIDs %q became %q", before, after)
	}

	if _, err := a.Accounts.Authenticate(t.Context(), secret); err == nil {
		t.Error("the address's token opens the API")
	}
	admin.Get("/calendar.ics?token="+admin.NewToken()).Want(http.StatusNotFound, "unknown or was revoked")
	if trail := admin.Get("/api/audit").Want(http.StatusOK, `"calendar":true`).Body; strings.Contains(trail+member.Get(page).Body, secret) ||
		apptest.Scalar[bool](t, a.DB, "SELECT bool_or(strpos(t::text, $1) > 0 OR position(convert_to($1, 'UTF8') IN secret_hash) > 0) FROM api_tokens t", secret) {
		t.Error("the secret is kept")
	}

	setRights := func(permissions ...string) {
		admin.JSON(http.MethodPut, "/api/roles/web", map[string]any{"permissions": permissions}).Want(http.StatusOK)
	}
	setRights("view:minion:*")
	program.Get(address).Want(http.StatusForbidden)
	member.JSON(http.MethodPost, "/api/calendar/subscriptions", map[string]any{"name": "Another", "expires_in_days": 1}).Want(http.StatusForbidden)
	setRights("view:minion:*", "view:rollout:*")
	program.Get(address).Want(http.StatusOK, "Window: Databases", "Recurring rollout: Weekly databases")

	listed := webtest.Decode[calendarapi.SubscriptionList](member.Get("/api/calendar/subscriptions")).Subscriptions
	if len(listed) != 1 || listed[0].UsedAt == nil {
		t.Fatalf("the addresses are %+v", listed)
	}
	admin.JSON(http.MethodDelete, "/api/users/web/tokens/"+listed[0].ID.String(), nil).Want(http.StatusNoContent)
	program.Get(address).Want(http.StatusNotFound)

	brief := webtest.Decode[calendarapi.CreatedSubscription](admin.JSON(http.MethodPost, "/api/calendar/subscriptions", map[string]any{"name": "Brief", "expires_in_days": 1}))
	program.Get(brief.URL).Want(http.StatusOK)
	a.Advance(25 * time.Hour)
	program.Get(brief.URL).Want(http.StatusNotFound, "The token expired")
}
