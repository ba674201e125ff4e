package recurring_test

import (
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/account"
	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/group"
	"github.com/saltern/saltern/internal/maintenance"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/recurring"
	"github.com/saltern/saltern/internal/rollout"
)

const week = 7 * 24 * time.Hour

// fixture has a weekly window from 10:00 to 14:00 UTC that first opens in about three days.
type fixture struct {
	*apptest.Env
	t               *testing.T
	admin, operator permit.Actor
	window          maintenance.Draft
	windowID        int64
	opens           time.Time
}

func start(t *testing.T) *fixture {
	t.Helper()
	env := apptest.Start(t, apptest.Options{Minions: apptest.Hosts("db1", "web1", "web2")})
	f := &fixture{Env: env, t: t, admin: env.User(t, permit.Admin), operator: env.User(t, "operator"),
		opens: env.Now().UTC().Truncate(24 * time.Hour).Add(82 * time.Hour)}
	f.window = maintenance.Draft{Name: "Weekly", Zone: "UTC", Weekdays: []string{f.opens.Weekday().String()}, Opens: "10:00", Closes: "14:00"}
	var err error
	f.windowID, err = env.Windows.Create(t.Context(), f.admin, f.window)
	apptest.Must(t, err)
	return f
}

// startByHand leaves it to the test to say when the recurrences are looked at.
func startByHand(t *testing.T) *fixture {
	t.Helper()
	f := start(t)
	f.Stop()
	f.exec(`INSERT INTO notify_destinations VALUES (gen_random_uuid(), 'team', 'webhook', '{approval_needed,paused}', '{}', '{}')`)
	return f
}

func (f *fixture) exec(sql string) {
	f.t.Helper()
	_, err := f.DB.Exec(f.t.Context(), sql)
	apptest.Must(f.t, err)
}

func (f *fixture) draft(name, search string) recurring.Draft {
	return recurring.Draft{Name: name, Search: search, Scope: rollout.Scope{SecurityOnly: true}, WindowID: f.windowID, LeadHours: 24}
}

func (f *fixture) create(actor permit.Actor, draft recurring.Draft) int64 {
	f.t.Helper()
	id, err := f.Recurring.Create(f.t.Context(), actor, draft)
	apptest.Must(f.t, err)
	return id
}

// at moves the clock to a time from the first opening, has four workers look at a recurrence at once, and returns it.
func (f *fixture) at(offset time.Duration, id int64) recurring.Recurrence {
	f.t.Helper()
	f.Advance(f.opens.Add(offset).Sub(f.Now()))
	var workers sync.WaitGroup
	for range 4 {
		workers.Go(func() {
			if _, err := f.Recurring.PlanIfDue(f.t.Context(), id); err != nil {
				f.t.Error(err)
			}
		})
	}
	workers.Wait()
	found, err := f.Recurring.Get(f.t.Context(), f.admin, id)
	apptest.Must(f.t, err)
	return found
}

func (f *fixture) wantCount(rows string, want int) {
	f.t.Helper()
	if got := apptest.Scalar[int](f.t, f.DB, "SELECT count(*) FROM "+rows); got != want {
		f.t.Fatalf("%s: got %d, want %d", rows, got, want)
	}
}

func (f *fixture) wantMinions(rolloutID int64, want string) {
	f.t.Helper()
	if got := apptest.Scalar[string](f.t, f.DB, `SELECT coalesce(string_agg(m.id, ' ' ORDER BY m.id), '')
		FROM rollout_minions JOIN minions m ON m.ref = minion_ref WHERE rollout_id = $1`, rolloutID); got != want {
		f.t.Errorf("rollout %d has %q, want %q", rolloutID, got, want)
	}
}

func (f *fixture) userWith(name string, permissions ...string) permit.Actor {
	f.t.Helper()
	apptest.Must(f.t, f.Accounts.CreateRole(f.t.Context(), f.admin, account.RoleDraft{Name: name, Permissions: permissions}))
	return f.User(f.t, name)
}

func wantText(t *testing.T, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("%q does not say %q", got, want)
	}
}

func wantFault(t *testing.T, err error, kind fault.Kind, text string) {
	t.Helper()
	if !fault.Is(err, kind) || !strings.Contains(fault.From(err).Message, text) {
		t.Errorf("got %v, want a fault %d that says %q", err, kind, text)
	}
}

func TestItPlansInTheBackgroundAndThenWaits(t *testing.T) {
	t.Parallel()
	f := start(t)
	f.Replica(t)
	draft := f.draft("Web", "web*")
	draft.LeadHours = 100
	id := f.create(f.operator, draft)
	var found recurring.Recurrence
	apptest.Eventually(t, "a finished dry run", func() bool {
		var err error
		found, err = f.Recurring.Get(t.Context(), f.operator, id)
		return err == nil && len(found.Results) == 1 && found.Results[0].Status == rollout.Planned
	})
	planned, err := f.Rollouts.Get(t.Context(), f.operator, found.Results[0].RolloutID)
	if err != nil || planned.CreatedBy != "operator" || !planned.Scope.SecurityOnly || planned.Options.WindowID != f.windowID {
		t.Errorf("got %+v, %v, want the operator's security rollout in the window", planned, err)
	}
	f.wantMinions(planned.ID, "web1 web2")
	f.at(time.Hour, id)
	f.wantCount("rollouts", 1)
	f.wantCount("rollouts WHERE status = 'planned' AND confirmed_by IS NULL", 1)
}

func TestEachOpeningGetsOneRollout(t *testing.T) {
	t.Parallel()
	f := startByHand(t)
	ctx, id := t.Context(), f.create(f.operator, f.draft("All", "*"))
	if r := f.at(-25*time.Hour, id); len(r.Results) != 0 || !r.Next.PlansAt.Equal(f.opens.Add(-24*time.Hour)) || !r.Next.Opening.Start.Equal(f.opens) {
		t.Errorf("too early: got %+v, then %+v", r.Results, r.Next)
	}
	if r := f.at(-24*time.Hour, id); len(r.Results) != 1 || !r.Next.Opening.Start.Equal(f.opens.Add(week)) {
		t.Errorf("on time: got %+v, then %+v", r.Results, r.Next)
	}
	f.wantCount("rollouts", 1)
	f.wantCount("audit_log WHERE action = 'rollout.create' AND username = 'operator'", 1)
	f.wantCount("notify_deliveries WHERE kind = 'approval_needed'", 1)

	// Neither new hours nor a longer lead plan it again, or plan the next one early.
	f.window.Opens = "11:00"
	apptest.Must(t, f.Windows.Update(ctx, f.admin, f.windowID, f.window))
	draft := f.draft("All", "*")
	draft.LeadHours = recurring.MaxLeadHours
	apptest.Must(t, f.Recurring.Update(ctx, f.operator, id, draft))
	if r := f.at(2*time.Hour, id); !r.Next.PlansAt.Equal(f.opens.Add(4 * time.Hour)) {
		t.Errorf("the next plan is due at %v, want when this opening closes", r.Next.PlansAt)
	}
	f.wantCount("rollouts", 1)
	f.at(4*time.Hour, id)
	f.wantCount("rollouts", 2)

	// The console was down for the whole third opening, and comes back during the fourth.
	r := f.at(3*week+2*time.Hour, id)
	f.wantCount("rollouts", 3)
	if len(r.Results) != 4 || r.Results[0].RolloutID == 0 || !strings.HasPrefix(r.Results[1].Message, "Missed") {
		t.Errorf("got %+v, want a late plan after a missed opening", r.Results)
	}

	apptest.Must(t, f.Recurring.Pause(ctx, f.operator, id))
	if r := f.at(5*week-time.Hour, id); r.State != recurring.Paused || r.Next != nil || len(r.Results) != 4 {
		t.Errorf("paused: got %+v", r)
	}
	apptest.Must(t, f.Recurring.Resume(ctx, f.operator, id))
	if r := f.at(5*week-time.Hour, id); len(r.Results) != 5 {
		t.Errorf("resumed: got %+v, want one more plan and nothing missed", r.Results)
	}
	apptest.Must(t, f.Recurring.Delete(ctx, f.operator, id))
	f.wantCount("rollouts", 4)
	f.wantCount("audit_log WHERE action LIKE 'recurrence.%' AND username = 'operator' AND outcome = 'succeeded'", 5)
}

func TestAQuietWeekIsAResultAndTheNextIsPlanned(t *testing.T) {
	t.Parallel()
	f := startByHand(t)
	id := f.create(f.operator, f.draft("Late", "web* os:Quiet"))
	for _, offset := range []time.Duration{-time.Hour, time.Hour, 5 * time.Hour} {
		r := f.at(offset, id)
		if wantText(t, r.Results[0].Message, "Nothing to do"); r.State != recurring.Active || len(r.Results) != 1 {
			t.Fatalf("after a quiet week: %+v", r)
		}
	}
	f.wantCount("audit_log WHERE action = 'recurrence.skip'", 1)
	f.wantCount("notify_deliveries", 0)

	f.exec("UPDATE minions SET os = 'Quiet'")
	f.exec("INSERT INTO scans (minion_ref, outcome) SELECT ref, 'unsupported' FROM minions ON CONFLICT (minion_ref) DO UPDATE SET outcome = 'unsupported'")
	wantText(t, f.at(week-2*time.Hour, id).Results[0].Message, "cannot patch the system of any minion")
	f.exec("UPDATE scans SET outcome = 'unknown' FROM minions WHERE ref = minion_ref AND id = 'web1'")
	planned, err := f.Rollouts.Get(t.Context(), f.operator, f.at(week-time.Hour, id).Results[0].RolloutID)
	if err != nil || planned.Name != "Late" || planned.Counts[rollout.HostPlanning] != 1 || planned.Counts[rollout.HostUnsupported] != 1 {
		t.Errorf("got %+v, %v", planned.Summary, err)
	}
}

func TestASkippedOpeningIsToldOnceForEachCauseHoweverThatIsWorded(t *testing.T) {
	t.Parallel()
	f := startByHand(t)
	f.exec("UPDATE notify_destinations SET kinds = '{missed}'")
	f.exec("INSERT INTO freezes (reason, from_at, until_at, everyone, group_ids) VALUES ('Year end', now(), now() + '9 days', true, '{}')")
	id := f.create(f.operator, f.draft("All", "os:Debian"))
	f.exec("UPDATE minions SET os = 'Debian'")
	wantText(t, f.at(-3*time.Hour, id).Results[0].Message, "Year end")
	f.exec("UPDATE freezes SET reason = 'Audit'")
	wantText(t, f.at(-2*time.Hour, id).Results[0].Message, "Audit")
	f.wantCount("notify_deliveries", 1)
	f.wantCount("audit_log WHERE action = 'recurrence.skip'", 1)

	f.exec("UPDATE minions SET os = 'Other'")
	wantText(t, f.at(-time.Hour, id).Results[0].Message, "Nothing to do")
	f.at(5*time.Hour, id)
	f.wantCount("notify_deliveries", 2)
}

func TestFreezes(t *testing.T) {
	t.Parallel()
	f := startByHand(t)
	ctx, id := t.Context(), f.create(f.operator, f.draft("All", "*"))
	databases, err := f.Groups.Create(ctx, f.admin, group.Draft{Name: "databases", Search: "db*"})
	apptest.Must(t, err)
	freeze := func(from, until time.Duration, binding maintenance.Binding) int64 {
		id, err := f.Windows.CreateFreeze(ctx, f.admin, maintenance.FreezeDraft{Reason: "Year end", Binding: binding,
			From: f.opens.Add(from).Format(time.RFC3339), Until: f.opens.Add(until).Format(time.RFC3339)})
		apptest.Must(t, err)
		return id
	}
	everyone := maintenance.Binding{Everyone: true}
	freeze(0, 4*time.Hour, everyone)
	for _, offset := range []time.Duration{-time.Hour, time.Hour, 5 * time.Hour} {
		wantText(t, f.at(offset, id).Results[0].Message, "a freeze covers this opening (Year end)")
	}
	f.wantCount("rollouts", 0)
	f.wantCount("audit_log WHERE action = 'recurrence.skip'", 1)

	lifted := freeze(week, week+4*time.Hour, everyone)
	f.at(week-2*time.Hour, id)
	f.wantCount("rollouts", 0)
	apptest.Must(t, f.Windows.DeleteFreeze(ctx, f.admin, lifted))
	f.wantMinions(f.at(week-time.Hour, id).Results[0].RolloutID, "db1 web1 web2")

	freeze(2*week, 2*week+3*time.Hour, everyone)
	freeze(2*week, 3*week, maintenance.Binding{GroupIDs: []int64{databases.ID}})
	result := f.at(2*week-time.Hour, id).Results[0]
	f.wantMinions(result.RolloutID, "web1 web2")
	wantText(t, result.Message, "Left out 1 of 3 minions")
}

func TestItStopsAndSaysWhy(t *testing.T) {
	t.Parallel()
	f := startByHand(t)
	ctx := t.Context()
	var groups []group.Group
	for _, name := range []string{"emptied", "deleted"} {
		made, err := f.Groups.Create(ctx, f.admin, group.Draft{Name: name, Search: "web*"})
		apptest.Must(t, err)
		groups = append(groups, made)
	}
	emptied := f.create(f.operator, f.draft("a", "group:emptied"))
	reasons := map[int64]string{
		f.create(f.operator, f.draft("b", "-group:deleted")):                      "search no longer works",
		f.create(f.userWith("narrowed", "view:*", "plan:*"), f.draft("c", "*")):   "narrowed, may not plan",
		f.create(f.userWith("demoted", "view:*", "plan:*"), f.draft("d", "web1")): "demoted, no longer holds plan:patch",
	}
	orphan := f.create(f.userWith("gone", "view:*", "plan:*"), f.draft("e", "*"))
	reasons[orphan] = "gone, is disabled"
	_, err := f.Groups.Update(ctx, f.admin, groups[0].ID, group.Draft{Name: "emptied", Search: "nothing"})
	apptest.Must(t, err)
	apptest.Must(t, f.Groups.Delete(ctx, f.admin, groups[1].ID))
	apptest.Must(t, f.Accounts.UpdateRole(ctx, f.admin, account.RoleDraft{Name: "narrowed", Permissions: []string{"view:*", "plan:patch:web*"}}))
	apptest.Must(t, f.Accounts.UpdateRole(ctx, f.admin, account.RoleDraft{Name: "demoted", Permissions: []string{"view:*"}}))
	f.exec("UPDATE users SET disabled = true WHERE username = 'gone'")
	for id, reason := range reasons {
		r := f.at(-time.Hour, id)
		if wantText(t, r.StopReason, reason); r.State != recurring.Stopped {
			t.Errorf("%s is %s, want stopped", r.Name, r.State)
		}
	}
	wantText(t, f.at(-time.Hour, emptied).Results[0].Message, "Nothing to do")
	f.wantCount("rollouts", 0)
	f.wantCount("audit_log WHERE action = 'recurrence.stop'", len(reasons))
	f.wantCount("notify_deliveries WHERE kind = 'paused'", len(reasons))

	apptest.Must(t, f.Recurring.Resume(ctx, f.operator, orphan))
	if r := f.at(-time.Hour, orphan); r.Owner != "operator" || r.StopReason != "" || len(r.Results) != 1 {
		t.Errorf("got %+v, want it planned by its new owner", r)
	}
}

func TestWhoSeesAndChangesWhat(t *testing.T) {
	t.Parallel()
	f := startByHand(t)
	ctx, scoped, viewer := t.Context(), f.userWith("webteam", "view:*:web*", "plan:patch:web*"), f.User(t, "viewer")
	secret, own := f.create(f.operator, f.draft("Patch", "db1")), f.create(scoped, f.draft("Patch", "*"))
	if seen, err := f.Recurring.List(ctx, scoped); err != nil || len(seen) != 1 || seen[0].ID != own {
		t.Errorf("the scoped user sees %+v, %v, want only their own", seen, err)
	}
	if seen, err := f.Recurring.List(ctx, viewer); err != nil || len(seen) != 2 {
		t.Errorf("the viewer sees %+v, %v, want both", seen, err)
	}
	f.wantMinions(f.at(-time.Hour, own).Results[0].RolloutID, "web1 web2")

	wantFault(t, f.Recurring.Delete(ctx, scoped, secret), fault.NotFound, "no such")
	wantFault(t, f.Recurring.Pause(ctx, viewer, secret), fault.Forbidden, "plan:patch")
	partial := f.userWith("partial", "view:*", "plan:patch:web*")
	wantFault(t, f.Recurring.Pause(ctx, partial, secret), fault.Forbidden, "someone else's")
	f.wantCount("audit_log WHERE action LIKE 'recurrence.%' AND outcome = 'refused'", 3)
	_, err := f.Recurring.Create(ctx, partial, f.draft("Wide", "*"))
	wantFault(t, err, fault.Forbidden, "plan:patch on db1")
	_, err = f.Recurring.Create(ctx, f.Limited(t, "view:*:web*", "plan:patch:web*"), f.draft("Token", "*"))
	wantFault(t, err, fault.Forbidden, "a token that reaches fewer")
	_, err = f.Recurring.Create(ctx, f.operator, f.draft("PATCH", "*"))
	wantFault(t, err, fault.Conflict, "already have")

	for text, spoil := range map[string]func(*recurring.Draft){
		"a name":                 func(d *recurring.Draft) { d.Name = "" },
		"or * for all":           func(d *recurring.Draft) { d.Search = " " },
		"no group called nope":   func(d *recurring.Draft) { d.Search = "group:nope" },
		"had opensssl installed": func(d *recurring.Draft) { d.Search, d.Scope.Packages = "nothing", []string{"opensssl"} },
		"at least one package":   func(d *recurring.Draft) { d.Scope.Packages = []string{} },
		"a window that exists":   func(d *recurring.Draft) { d.WindowID = 99 },
		"from 1 to 336 hours":    func(d *recurring.Draft) { d.LeadHours = 0 },
	} {
		draft := f.draft("Patch", "*")
		spoil(&draft)
		wantFault(t, f.Recurring.Update(ctx, f.operator, secret, draft), fault.Invalid, text)
	}
}

func TestAPackageNameIsCheckedOnSavingAndNotAtEachOpening(t *testing.T) {
	t.Parallel()
	f := startByHand(t)
	draft := f.draft("Kernel", "*")
	draft.Scope.Packages = []string{"linux-imgae"}
	_, err := f.Recurring.Create(t.Context(), f.operator, draft)
	wantFault(t, err, fault.Invalid, "had linux-imgae installed")

	draft.Scope.Packages = []string{"linux-image"}
	id := f.create(f.operator, draft)
	f.exec(`UPDATE recurrences SET scope = '{"packages": ["since-removed"]}'`)
	f.wantMinions(f.at(-time.Hour, id).Results[0].RolloutID, "db1 web1 web2")
}

func TestAMinionThatOnlyLingersInItsGroupIsLeftOut(t *testing.T) {
	t.Parallel()
	f := startByHand(t)
	for _, draft := range []group.Draft{{Name: "debian", Search: "os:Debian"}, {Name: "web", Search: "group:debian web*"}} {
		_, err := f.Groups.Create(t.Context(), f.admin, draft)
		apptest.Must(t, err)
	}
	id := f.create(f.operator, f.draft("Web", "group:web"))
	f.exec(`UPDATE minion_grains SET missing = '{"os": "Debian"}' WHERE minion_ref = (SELECT ref FROM minions WHERE id = 'web2')`)
	result := f.at(-time.Hour, id).Results[0]
	f.wantMinions(result.RolloutID, "web1")
	wantText(t, result.Message, "Left out 1 of 2 minions, which have stopped reporting a grain")
}
