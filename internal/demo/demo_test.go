package demo_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/compliance"
	"github.com/saltern/saltern/internal/demo"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/patch"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/saltsim"
	"github.com/saltern/saltern/internal/slicex"
)

func TestTheHistoryHoldsTogether(t *testing.T) {
	t.Parallel()
	now, ctx := time.Now(), t.Context()
	estate := saltsim.Instant(demo.Estate(100, now))
	outage := demo.PostponeOutage(estate)
	env := apptest.Start(t, apptest.Options{Minions: estate})
	admin := env.User(t, permit.Admin)
	apptest.Must(t, demo.Furnish(ctx, env.Console))
	apptest.Must(t, outage.Begin(ctx, env.Console, env.Sim))
	listedRollouts := func(t *testing.T) int {
		listed, err := env.Rollouts.Count(ctx, admin, rollout.Query{})
		apptest.Must(t, err)
		return listed
	}
	listedBefore := listedRollouts(t)
	apptest.Must(t, demo.Backfill(ctx, env.Console, now))
	trend, err := env.Compliance.Trend(ctx, admin, 0, demo.HistoryDays)
	apptest.Must(t, err)

	t.Run("it leads up to the present", func(t *testing.T) {
		if len(trend.Points) != demo.HistoryDays || trend.Security.Fixed == 0 {
			t.Fatalf("%d days and %d security fixes", len(trend.Points), trend.Security.Fixed)
		}
		today := trend.Points[len(trend.Points)-1].Counts
		if slices.ContainsFunc(compliance.States(), func(state compliance.State) bool { return today.In(state) == 0 }) || 2*today.Compliant <= today.Total() {
			t.Errorf("today has %+v; want every state, and most compliant", today)
		}
		// The console judged these from the stored facts, and must have found what the history ended on. One deadline may have passed meanwhile,
		// and the examples' problems are new.
		if changed := apptest.Scalar[[]string](t, env.DB, `SELECT ARRAY(SELECT p.minion_ref || ' ' || p.cause || ' ' || q.cause FROM compliance_periods p
			JOIN compliance_periods q ON q.minion_ref = p.minion_ref AND q.from_at = p.until_at WHERE p.until_at > $1 AND p.state <> q.state
			AND q.cause NOT IN ('never_scanned', 'being_patched', 'half_configured', 'repository_failing') AND p.cause <> 'not_set_up')`, now); len(changed) > 1 {
			t.Errorf("these changed state when the history ended: %q", changed)
		}
		if err := demo.WriteHistory(ctx, env.DB, demo.History{Now: now, Days: 30}); !errors.Is(err, demo.ErrHasHistory) {
			t.Errorf("a second history: %v", err)
		}
	})

	t.Run("each rollout has its audit trail", func(t *testing.T) {
		listed, err := env.Rollouts.List(ctx, admin, rollout.Query{})
		apptest.Must(t, err)
		for _, summary := range listed {
			entries, _, err := env.Audit.List(ctx, admin, audit.Query{Resource: rollout.Resource(summary.ID)})
			apptest.Must(t, err)
			slices.Reverse(entries)
			trail := slices.Compact(slicex.Map(entries, func(e audit.Entry) string { return e.Username + " " + e.Name }))
			want := []string{"operator rollout.create", "operator rollout.confirm", "approver rollout.approve", "operator patch.apply", permit.System().Username + " rollout.finish"}
			if !slices.Equal(trail, want) || summary.Name == "" {
				t.Fatalf("rollout %d, %q, has the trail %q", summary.ID, summary.Name, trail)
			}
			if last := entries[len(entries)-1]; !last.At.Equal(*summary.FinishedAt) || len(last.Minions) != summary.Total || string(last.Result) != string(summary.Status) {
				t.Errorf("rollout %d is %s, and its last record is %+v", summary.ID, summary.Status, last)
			}
		}
	})

	t.Run("offline minions are known as they were last seen", func(t *testing.T) {
		targets, err := env.Patch.Targets(ctx, admin, patch.PackageQuery{Name: "openssl"})
		apptest.Must(t, err)
		if !slices.ContainsFunc(targets.Minions, func(name fleet.Name) bool { return slices.Contains(outage, name.ID) }) {
			t.Errorf("patching openssl everywhere takes none of %q", outage)
		}
		if odd := apptest.Scalar[[]string](t, env.DB, `SELECT ARRAY(SELECT id FROM minions m WHERE id = ANY($1) AND (online OR
			EXISTS (SELECT FROM pending_updates WHERE minion_ref = m.ref AND from_at > m.last_seen_at)))`, []string(outage)); len(odd) > 0 {
			t.Errorf("%q are online, or reported an update while they were not", odd)
		}
	})

	t.Run("trend, hosts and findings agree", func(t *testing.T) {
		for i := len(trend.Points) - 2; i >= 0; i -= 11 {
			point := trend.Points[i]
			filter := compliance.Filter{Day: point.Day}
			late := map[fleet.Name]bool{}
			apptest.Must(t, env.Compliance.EachFinding(ctx, admin, compliance.FindingQuery{Filter: filter}, func(f compliance.Finding) error {
				late[f.Minion] = late[f.Minion] || f.Status == compliance.FindingOverdue
				return nil
			}))
			list, err := env.Compliance.Hosts(ctx, admin, compliance.HostQuery{Filter: filter})
			apptest.Must(t, err)
			if list.Counts != point.Counts {
				t.Errorf("%s: the hosts are %+v, and the trend says %+v", point.Day, list.Counts, point.Counts)
			}
			for _, host := range list.Hosts {
				if host.State != compliance.Unknown && late[host.Name] != (host.State == compliance.Overdue) {
					t.Errorf("%s: %s is %s (%s), but overdue findings: %t", point.Day, host.ID, host.State, host.Reason, late[host.Name])
				}
			}
		}
	})

	t.Run("a running console lists its rollouts", func(t *testing.T) {
		if listed, stored := listedRollouts(t), apptest.Scalar[int](t, env.DB, "SELECT count(*) FROM rollouts"); listed != stored || listed <= listedBefore {
			t.Errorf("%d of %d are listed, and %d were before", listed, stored, listedBefore)
		}
	})
	t.Run("fixes lead to their rollouts", func(t *testing.T) {
		byRollout, outside := map[int64]compliance.Finding{}, 0
		query := compliance.FindingQuery{FixedDays: demo.HistoryDays, OnlyFixed: true, Class: "updates"}
		apptest.Must(t, env.Compliance.EachFinding(ctx, admin, query, func(f compliance.Finding) error {
			if f.Fix == nil {
				outside++
			} else {
				byRollout[f.Fix.RolloutID] = f
			}
			return nil
		}))
		if len(byRollout) < 10 || outside == 0 || outside > trend.All.Fixed/4 {
			t.Errorf("%d rollouts, and %d of %d fixes outside them", len(byRollout), outside, trend.All.Fixed)
		}
		for id, f := range byRollout {
			r, err := env.Rollouts.Get(ctx, admin, id)
			apptest.Must(t, err)
			installed := false
			for _, host := range r.Hosts {
				installed = installed || host.ID == f.Minion.ID && slices.Contains(host.Result, salt.Change{Package: f.Package, Old: f.Installed, New: f.Candidate})
			}
			if !installed || !r.Status.Finished() || r.ApprovedBy != "approver" || r.ChangeReference == "" || r.FinishedAt.Before(*f.FixedAt) {
				t.Errorf("rollout %+v did not fix %+v", r.Summary, f)
			}
		}
	})

	t.Run("it has every turn of the story", func(t *testing.T) {
		for what, rows := range map[string]string{
			"a minion that joined": "minion_periods WHERE from_at > now() - interval '80 days'",
			"a minion that left":   "minion_periods WHERE until_at IS NOT NULL",
			"a silence that ended": "compliance_periods WHERE cause = 'silent' AND until_at < now() - interval '1 day'",
			"an edited policy":     "compliance_policies WHERE until_at IS NOT NULL",
			"an expired exemption": "exemptions WHERE expires_at < now()",
			"a waiting exemption":  "exemptions WHERE approved_at IS NULL",
		} {
			if !apptest.Scalar[bool](t, env.DB, "SELECT EXISTS (SELECT FROM "+rows+")") {
				t.Errorf("it lacks %s", what)
			}
		}
		burnDown, err := env.Compliance.BurnDown(ctx, admin, 0, "CVE-2099-9001", demo.HistoryDays)
		apptest.Must(t, err)
		peak := slices.MaxFunc(burnDown.Points, func(a, b compliance.Remaining) int { return a.NotFixed - b.NotFixed })
		if left := burnDown.Points[len(burnDown.Points)-1]; peak.NotFixed < 50 || left.NotFixed != 0 {
			t.Errorf("the advisory peaks at %+v and ends at %+v", peak, left)
		}
	})
}
