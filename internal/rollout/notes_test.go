package rollout_test

import (
	"strings"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/saltsim"
)

func (b bench) cutOff(fails bool, ids ...string) {
	for _, id := range ids {
		b.Sim.Update(id, func(m *saltsim.Minion) { m.RefreshFails = fails })
	}
}

func (b bench) wantRefreshFailed(t *testing.T, want bool, ids ...string) {
	t.Helper()
	for _, id := range ids {
		report, err := b.Patch.Report(t.Context(), b.operator, fleet.Name{ID: id})
		apptest.Must(t, err)
		if got := report.RefreshError; want != (got != "") || want && !strings.Contains(got, "mirror.example.com") {
			t.Fatalf("%s has the refresh error %q, want one with its cause: %t", id, got, want)
		}
	}
}

func TestARefreshThatFailsInADryRunIsKeptUntilOneWorks(t *testing.T) {
	t.Parallel()
	b := start(t, saltsim.Minion{ID: "clean", Synced: true}, with(apptest.Host("half"), func(m *saltsim.Minion) { m.Package("bash").HalfConfigured = true }))
	b.cutOff(true, "clean")
	wantStatuses(t, b.plan(t, "clean", "half"), rollout.Failed, rollout.HostPlanFailed, rollout.HostPlanFailed)
	b.wantRefreshFailed(t, true, "clean")
	b.wantRefreshFailed(t, false, "half")

	apptest.Eventually(t, "a scan after the failure", func() bool {
		return apptest.Scalar[bool](t, b.DB, "SELECT EXISTS (SELECT FROM scans WHERE good_at >= refresh_at)")
	})
	b.wantRefreshFailed(t, true, "clean")

	b.cutOff(false, "clean")
	b.Sim.Override("clean", "patchreport.status", saltsim.Return{Value: "ERROR: no scan can clear it"})
	wantStatuses(t, b.plan(t, "clean"), rollout.Failed, rollout.HostPlanFailed)
	b.wantRefreshFailed(t, false, "clean")
}

func TestARefreshThatFailsInAnApplyIsKeptEvenIfItsReturnIsLost(t *testing.T) {
	t.Parallel()
	b := start(t, apptest.Host("answers"), with(apptest.Host("lost"), func(m *saltsim.Minion) { m.Behaviour = saltsim.ReturnLost }))
	planned := b.plan(t, "answers", "lost")
	b.cutOff(true, "answers", "lost")
	b.order(t, planned.ID, rollout.Options{})
	b.await(t, planned.ID, func(r rollout.Rollout) bool { return r.Counts[rollout.HostFailed] == 2 })
	b.wantRefreshFailed(t, true, "answers", "lost")
}

func TestOnlyARefreshSentAfterAFailureClearsIt(t *testing.T) {
	t.Parallel()
	b := start(t, apptest.Host("web-01"))
	planned := b.plan(t, "web-01")
	ref := planned.Hosts[0].Ref
	b.Advance(time.Minute)
	earlier := b.Now().Add(-time.Second)
	apptest.Must(t, b.Patch.NoteRefreshes(t.Context(), salt.DefaultMaster, earlier, map[int64]string{ref: "No route to mirror.example.com."}))
	apptest.Must(t, b.Patch.NoteRefreshes(t.Context(), salt.DefaultMaster, earlier, map[int64]string{ref: ""}))
	b.wantRefreshFailed(t, true, "web-01")

	wantStatuses(t, b.apply(t, planned.ID), rollout.Succeeded, rollout.HostSucceeded)
	b.wantRefreshFailed(t, false, "web-01")
}

func TestEditedConfigurationFilesAreNamedHoweverAMinionEnds(t *testing.T) {
	t.Parallel()
	const notes = "Local configuration files were kept in place of new versions: /etc/a.conf, /etc/b.conf.\n" +
		"rpm set these local configuration files aside as .rpmsave: /etc/c.conf."
	minions := apptest.Hosts("answers", "lost", "plain", "unhealthy")
	for i := range minions {
		m := &minions[i]
		m.States = map[string]bool{"patch.hooks.health": m.ID != "unhealthy"}
		if m.ID != "plain" {
			m.KeptConfigs, m.ReplacedConfigs = []string{"/etc/a.conf", "/etc/b.conf"}, []string{"/etc/c.conf"}
		}
	}
	minions[1].Behaviour = saltsim.ReturnLost
	b := start(t, minions...)
	id := b.plan(t, "answers", "lost", "plain", "unhealthy").ID
	b.order(t, id, rollout.Options{Reboot: rollout.RebootAlways, HealthHook: "health"})

	hosts := b.await(t, id, func(r rollout.Rollout) bool {
		return r.Counts[rollout.HostSucceeded] == 3 && r.Counts[rollout.HostFailed] == 1
	}).Hosts
	for i, want := range []string{notes, notes, ""} {
		if hosts[i].Message() != want {
			t.Errorf("%s says %q, want %q", hosts[i].ID, hosts[i].Message(), want)
		}
	}
	if got := hosts[3].Message(); !strings.HasPrefix(got, "The health check did not pass.") || !strings.HasSuffix(got, "\n"+notes) {
		t.Errorf("the unhealthy minion says %q", got)
	}
}
