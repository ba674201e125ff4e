package maintenance_test

import (
	"strings"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app"
	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/group"
	"github.com/saltern/saltern/internal/maintenance"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/recurring"
	"github.com/saltern/saltern/internal/rollout"
)

func weekly(name, weekday, opens, closes string, binding maintenance.Binding) maintenance.Draft {
	return maintenance.Draft{Name: name, Zone: "UTC", Weekdays: []string{weekday}, Opens: opens, Closes: closes, Binding: binding}
}

func wantFault(t *testing.T, err error, kind fault.Kind, text string) {
	t.Helper()
	if !fault.Is(err, kind) || !strings.Contains(fault.From(err).Message, text) {
		t.Errorf("got %v, want a fault %d that says %q", err, kind, text)
	}
}

// monday is a clock that stands at noon on Monday 4 January 2027.
func monday() time.Time { return time.Date(2027, time.January, 4, 12, 0, 0, 0, time.UTC) }

func TestWhoIsBoundByWhat(t *testing.T) {
	t.Parallel()
	env := apptest.Start(t, apptest.Options{Minions: apptest.Hosts("db", "left", "web")})
	ctx, admin := t.Context(), env.User(t, permit.Admin)
	windows := maintenance.NewService(env.DB, env.Audit, monday, env.Fleet)
	saved := func(id int64, err error) int64 {
		t.Helper()
		apptest.Must(t, err)
		return id
	}
	ids := []string{"db", "left", "web"}
	refs := apptest.Scalar[[]int64](t, env.DB, "SELECT array_agg(ref ORDER BY id) FROM minions")
	want := func(when string, chosen int64, expected ...string) {
		t.Helper()
		openings, err := maintenance.NextOpenings(ctx, env.DB, refs, chosen, monday())
		apptest.Must(t, err)
		for i, ref := range refs {
			got := "never"
			if opening, found := openings[ref]; found {
				if got = opening.Start.UTC().Format("2 15:04-"); !opening.End.IsZero() {
					got += opening.End.UTC().Format("2 15:04")
				}
			}
			if got != expected[i] {
				t.Errorf("%s: %s opens %s, want %s", when, ids[i], got, expected[i])
			}
		}
	}
	const always, saturday = "4 12:00-", "9 22:00-10 04:00"
	want("with nothing set", 0, always, always, always)

	databases, err := env.Groups.Create(ctx, admin, group.Draft{Name: "databases", MinionIDs: []string{"db", "left"}})
	apptest.Must(t, err)
	onDatabases := maintenance.Binding{GroupIDs: []int64{databases.ID}}
	nights := saved(windows.Create(ctx, admin, weekly("nights", "saturday", "22:00", "04:00", onDatabases)))
	want("with a group's window", 0, saturday, saturday, always)
	_, err = env.Groups.Update(ctx, admin, databases.ID, group.Draft{Name: "databases", MinionIDs: []string{"db"}})
	apptest.Must(t, err)

	early := saved(windows.Create(ctx, admin, weekly("early", "sunday", "02:00", "06:00", maintenance.Binding{})))
	lunch := saved(windows.Create(ctx, admin, weekly("lunch", "monday", "11:00", "13:00", maintenance.Binding{})))
	want("with windows that bind nobody", 0, saturday, always, always)
	want("with a chosen window", early, "10 02:00-10 04:00", "10 02:00-10 06:00", "10 02:00-10 06:00")
	want("with a chosen window that is open", lunch, "never", "4 12:00-4 13:00", "4 12:00-4 13:00")
	want("with a chosen window that is gone", 999, "never", "never", "never")

	freeze := saved(windows.CreateFreeze(ctx, admin, maintenance.FreezeDraft{Reason: "audit", From: "2027-01-10T01:00", Until: "2027-01-10T02:00", Zone: "Europe/Berlin", Binding: maintenance.Binding{Everyone: true}}))
	want("with a freeze in the window", 0, "9 22:00-10 00:00", "4 12:00-10 00:00", "4 12:00-10 00:00")
	longer := maintenance.FreezeDraft{Reason: "audit", From: "2027-01-01T00:00:00Z", Until: "2027-01-16T23:00:00Z", Binding: onDatabases}
	apptest.Must(t, windows.UpdateFreeze(ctx, admin, freeze, longer))
	want("with a group's freeze", 0, "16 23:00-17 04:00", always, always)

	apptest.Must(t, env.Groups.Delete(ctx, admin, databases.ID))
	want("with the group deleted", 0, "16 23:00-17 04:00", always, always)
	calendar, err := windows.Calendar(ctx, admin)
	if groups := calendar.GroupsOf(onDatabases); err != nil || len(groups) != 1 || !groups[0].Deleted {
		t.Errorf("got %+v, %v, want the group shown as deleted", groups, err)
	}
	apptest.Must(t, windows.Update(ctx, admin, nights, weekly("renamed", "saturday", "22:00", "04:00", onDatabases)))
	wantFault(t, windows.Update(ctx, admin, lunch, weekly("lunch", "monday", "11:00", "13:00", onDatabases)), fault.Invalid, "no group")

	apptest.Must(t, windows.DeleteFreeze(ctx, admin, freeze))
	apptest.Must(t, windows.Update(ctx, admin, early, weekly("early", "sunday", "02:00", "06:00", maintenance.Binding{Everyone: true})))
	want("with two windows that overlap", 0, "9 22:00-10 06:00", "10 02:00-10 06:00", "10 02:00-10 06:00")
}

func TestChangesAreCheckedAndAudited(t *testing.T) {
	t.Parallel()
	env := apptest.Start(t, apptest.Options{Stopped: true, Console: func(o *app.Options) { o.Now = monday }})
	ctx, admin, operator := t.Context(), env.User(t, permit.Admin), env.User(t, "operator")
	good := weekly("Nights", "saturday", "22:00", "04:00", maintenance.Binding{})
	id, err := env.Windows.Create(ctx, admin, good)
	apptest.Must(t, err)
	spoilers := map[string]func(*maintenance.Draft){
		"a name of 1 to 80":          func(d *maintenance.Draft) { d.Name = " " },
		"printable":                  func(d *maintenance.Draft) { d.Name = "a\x00b" },
		`"" is not a time zone`:      func(d *maintenance.Draft) { d.Zone = "" },
		`"Local" is not a time zone`: func(d *maintenance.Draft) { d.Zone = "Local" },
		`"EST" is not a time zone`:   func(d *maintenance.Draft) { d.Zone = "EST" },
		`"Europe/Atlantis" is not`:   func(d *maintenance.Draft) { d.Zone = "Europe/Atlantis" },
		"at least one weekday":       func(d *maintenance.Draft) { d.Weekdays = nil },
		`"sat" is not a weekday`:     func(d *maintenance.Draft) { d.Weekdays = []string{"sat"} },
		"fourth, last":               func(d *maintenance.Draft) { d.Week = "fifth" },
		"from 0 to 27 days":          func(d *maintenance.Draft) { d.Week, d.DaysAfter = "first", 28 },
		"Only a monthly window":      func(d *maintenance.Draft) { d.DaysAfter = 1 },
		`"24:00" is not a time`:      func(d *maintenance.Draft) { d.Closes = "24:00" },
		"no group with the id 9":     func(d *maintenance.Draft) { d.GroupIDs = []int64{9} },
	}
	for text, spoil := range spoilers {
		draft := good
		spoil(&draft)
		wantFault(t, env.Windows.Update(ctx, admin, id, draft), fault.Invalid, text)
	}
	_, err = env.Windows.Create(ctx, admin, weekly("NIGHTS", "monday", "01:00", "02:00", maintenance.Binding{}))
	wantFault(t, err, fault.Conflict, "already a window called NIGHTS")
	wantFault(t, env.Windows.Update(ctx, admin, id+9, good), fault.NotFound, "no such window")
	wantFault(t, env.Windows.Delete(ctx, operator, id), fault.Forbidden, "edit:settings")
	const recorded = "SELECT count(*) FROM audit_log WHERE action LIKE 'window.%' AND outcome = $1"
	if refused, done := apptest.Scalar[int](t, env.DB, recorded, "refused"), apptest.Scalar[int](t, env.DB, recorded, "succeeded"); refused != len(spoilers)+3 || done != 1 {
		t.Errorf("the log holds %d refusals and %d changes, want %d and 1", refused, done, len(spoilers)+3)
	}

	for text, spoil := range map[string]func(*maintenance.FreezeDraft){
		"a reason":            func(d *maintenance.FreezeDraft) { d.Reason = strings.Repeat("x", 201) },
		"not a date and time": func(d *maintenance.FreezeDraft) { d.From = "2027-02-30T00:00" },
		"not a time zone":     func(d *maintenance.FreezeDraft) { d.Zone = "" },
		"end after it starts": func(d *maintenance.FreezeDraft) { d.Until = d.From },
		"already be over":     func(d *maintenance.FreezeDraft) { d.Until = "2027-01-04T12:00" },
		"within 10 years":     func(d *maintenance.FreezeDraft) { d.Until = "2207-01-04T12:00" },
		"at least one group":  func(d *maintenance.FreezeDraft) { d.Everyone = false },
	} {
		draft := maintenance.FreezeDraft{Reason: "audit", From: "2027-01-01T00:00", Until: "2027-02-01T00:00", Zone: "UTC", Binding: maintenance.Binding{Everyone: true}}
		spoil(&draft)
		_, err := env.Windows.CreateFreeze(ctx, admin, draft)
		wantFault(t, err, fault.Invalid, text)
	}
	_, err = env.Windows.Calendar(ctx, env.Limited(t, "view:minion:*"))
	wantFault(t, err, fault.Forbidden, "view:rollout")
}

func TestAWindowInUseIsNotDeleted(t *testing.T) {
	t.Parallel()
	env := apptest.Start(t, apptest.Options{Minions: apptest.Hosts("db")})
	ctx, admin, operator := t.Context(), env.User(t, permit.Admin), env.User(t, "operator")
	changed := env.Signals.Subscribe(ctx, maintenance.Topic)
	farOff := env.Now().UTC().AddDate(0, 0, 3).Weekday().String()
	id, err := env.Windows.Create(ctx, admin, weekly("Nights", farOff, "22:00", "04:00", maintenance.Binding{}))
	apptest.Must(t, err)
	apptest.Eventually(t, "the signal", func() bool { return len(changed) > 0 })
	waiting, err := env.Rollouts.CreateFrom(ctx, operator, rollout.Draft{Minions: apptest.Names("db"), Options: rollout.Options{WindowID: id}}, nil)
	apptest.Must(t, err)
	recurrence, err := env.Recurring.Create(ctx, operator, recurring.Draft{Name: "db weekly", Search: "db", WindowID: id, LeadHours: 1})
	apptest.Must(t, err)

	wantFault(t, env.Windows.Delete(ctx, admin, id), fault.Conflict, "Nights is used by rollout 1, the recurring rollout db weekly.")
	scoped := env.Limited(t, "edit:settings:*", "view:*:web*")
	wantFault(t, env.Windows.Delete(ctx, scoped, id), fault.Conflict, "Nights is used by rollouts that you may not view.")
	apptest.Must(t, env.Recurring.Delete(ctx, operator, recurrence))
	wantFault(t, env.Windows.Delete(ctx, admin, id), fault.Conflict, "Nights is used by rollout 1.")
	apptest.Must(t, env.Rollouts.Cancel(ctx, operator, waiting))
	apptest.Must(t, env.Windows.Delete(ctx, admin, id))
}
