package rollout_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/saltsim"
)

func having(id string, packages ...saltsim.Package) saltsim.Minion {
	return saltsim.Minion{ID: id, Synced: true, Packages: append(packages, saltsim.Package{Name: "bash", Installed: "5.2"})}
}

func wantMessage(t *testing.T, host rollout.Host, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(host.Message(), part) {
			t.Errorf("%s is %s and says %q, want %q in that", host.ID, host.Status, host.Message(), part)
		}
	}
}

func TestAnEmptyPlanIsUpToDateOnlyOnEvidence(t *testing.T) {
	t.Parallel()
	fix := saltsim.Package{Name: "curl", Installed: "1", Candidate: "2", Security: true}
	changed := func(p saltsim.Package, change func(*saltsim.Package)) saltsim.Package { change(&p); return p }
	keptBack := changed(fix, func(p *saltsim.Package) { p.KeptBack = true })
	cases := []struct {
		minion saltsim.Minion
		want   rollout.HostStatus
		says   string
	}{
		{having("clean"), rollout.HostUpToDate, ""},
		{having("held-ordinary", changed(fix, func(p *saltsim.Package) { p.Held, p.Security = true, false })), rollout.HostUpToDate, ""},
		{having("phased", changed(fix, func(p *saltsim.Package) { p.Phased = true })), rollout.HostUpToDate, ""},
		{having("kept-back", keptBack), rollout.HostIncomplete, "Kept back: curl."},
		{having("pinned", changed(fix, func(p *saltsim.Package) { p.Held = true })), rollout.HostIncomplete, "Withheld on the minion: curl."},
		{with(having("no-source"), func(m *saltsim.Minion) { m.FixSource = "missing" }), rollout.HostIncomplete, "bookworm-security"},
		{with(having("ended"), func(m *saltsim.Minion) { m.SupportEnd = "2024-06-30" }), rollout.HostIncomplete, "end of life"},
		{with(having("old-formula"), func(m *saltsim.Minion) { m.OldFormula = true }), rollout.HostIncomplete, "older formula"},
		{with(having("kernel"), func(m *saltsim.Minion) { m.PinnedKernel, m.UnusedKernel = "6.8.4-2-pve", "6.8.12-4-pve" }), rollout.HostIncomplete, "6.8.4-2-pve"},
		{having("excluded", fix), rollout.HostExcluded, "Left out by exclusions: curl."},
		{having("unscannable"), rollout.HostPlanFailed, "no scan could bear that out"},
	}
	var minions []saltsim.Minion
	for _, c := range cases {
		minions = append(minions, c.minion)
	}
	b := start(t, minions...)
	b.exclude(t, "excluded", "cur*")
	b.Sim.Override("unscannable", "patchreport.status", saltsim.Return{Value: "ERROR: dpkg is broken", Retcode: 1})
	for _, c := range cases {
		ended, status := b.plan(t, c.minion.ID), rollout.Failed
		if c.want == rollout.HostUpToDate {
			status = rollout.Succeeded
		}
		wantStatuses(t, ended, status, c.want)
		wantMessage(t, ended.Hosts[0], c.says)
		if (c.want == rollout.HostExcluded) != (ended.Wait.Text == "Exclusions left nothing to install.") {
			t.Errorf("the rollout on %s says %q", c.minion.ID, ended.Wait.Text)
		}
	}
}

func TestAPatchedMinionThatStillLacksUpdatesIsIncompleteAndHoldsNobodyUp(t *testing.T) {
	t.Parallel()
	hooks := map[string]bool{"patch.hooks.drain": true, "patch.hooks.undrain": true, "patch.hooks.health": true}
	minions := apptest.Hosts("a-canary", "b-site-lists", "c-fine")
	minions[0].Package("linux-image").KeptBack, minions[1].FixSource = true, "disabled"
	for i := range minions {
		minions[i].States = hooks
	}
	b := start(t, minions...)
	planned := b.plan(t, "a-canary", "b-site-lists", "c-fine")
	wantMessage(t, planned.Hosts[0], "Kept back: linux-image.")
	b.order(t, planned.ID, rollout.Options{Canary: new(1), WaveSize: 1, Reboot: rollout.RebootIfNeeded, DrainHook: "drain", UndrainHook: "undrain", HealthHook: "health"})

	ended := b.awaitStatus(t, planned.ID, rollout.Failed)
	wantStatuses(t, ended, rollout.Failed, rollout.HostIncomplete, rollout.HostIncomplete, rollout.HostSucceeded)
	wantMessage(t, ended.Hosts[0], "Kept back: linux-image.")
	wantMessage(t, ended.Hosts[1], "disabled", "Enable that")
	if *ended.Hosts[1].Wave == 0 || slices.ContainsFunc(ended.Hosts, rollout.Host.Unsettled) || len(ended.Undone()) != 2 {
		t.Errorf("got %+v, want one canary, nothing unsettled, and two to retry", ended.Hosts)
	}
}

func TestWhatWasNotAskedForIsNamedAndFailsNothing(t *testing.T) {
	t.Parallel()
	fix := saltsim.Package{Name: "curl", Installed: "1", Candidate: "2", Security: true}
	b := start(t, having("a", fix, saltsim.Package{Name: "vim", Installed: "1", Candidate: "2", SecurityUnknown: true},
		saltsim.Package{Name: "kubelet", Installed: "1", Candidate: "2", Security: true, Held: true}), having("b", fix))
	b.exclude(t, "a", "kubelet")
	b.exclude(t, "b", "curl")
	planned := b.atRest(t, b.create(t, rollout.Scope{SecurityOnly: true}, "a", "b"))
	b.Sim.Update("a", func(m *saltsim.Minion) { m.Package("bash").Candidate, m.Package("bash").Security = "5.3", true })

	ended := b.apply(t, planned.ID)
	wantStatuses(t, ended, rollout.Succeeded, rollout.HostSucceeded, rollout.HostExcluded)
	want := []salt.Omission{{Package: "bash", Why: "newer"}, {Package: "kubelet", Why: "excluded"}, {Package: "vim", Why: "unclassified"}}
	if got := ended.Hosts[0].Shortfall.Left; !slices.Equal(got, want) {
		t.Errorf("left %v, want %v", got, want)
	}
	wantMessage(t, ended.Hosts[0], "Published since the dry run: bash.", "exclusions: kubelet.", "security updates: vim.")
}

func TestUpdatesThatMayBeSecurityOnesAreNeverUpToDate(t *testing.T) {
	t.Parallel()
	b := start(t, having("a", saltsim.Package{Name: "curl", Installed: "1", Candidate: "2", Security: true}),
		having("b", saltsim.Package{Name: "vim", Installed: "1", Candidate: "2", SecurityUnknown: true}))
	plan := func() rollout.Rollout { return b.atRest(t, b.create(t, rollout.Scope{SecurityOnly: true}, "a", "b")) }
	wantStatuses(t, b.apply(t, plan().ID), rollout.Succeeded, rollout.HostSucceeded, rollout.HostUnclassified)

	again := plan()
	wantStatuses(t, again, rollout.Failed, rollout.HostUpToDate, rollout.HostUnclassified)
	if wantMessage(t, again.Hosts[1], "security updates: vim."); !strings.HasPrefix(again.Wait.Text, "Nothing was installed") {
		t.Errorf("the rollout says %q, want why it installed nothing", again.Wait.Text)
	}
}

func TestTheDefaultPlanAddsANewKernelAndTheMinionMustComeBackOnIt(t *testing.T) {
	t.Parallel()
	kernel := []saltsim.Package{{Name: "linux-image-amd64", Installed: "6.1.1", Candidate: "6.1.2", Security: true, AddsPackages: true},
		{Name: "linux-image-6.1.2-amd64", Candidate: "6.1.2", NeedsReboot: true}}
	b := start(t, having("new", kernel...), with(having("old", kernel...), func(m *saltsim.Minion) { m.BootsOldKernel = true }))
	planned := b.plan(t, "new", "old")
	if len(planned.Hosts[0].Plan) != 2 {
		t.Fatalf("the plan is %v, want the new kernel in it", planned.Hosts[0].Plan)
	}
	b.order(t, planned.ID, rollout.Options{Reboot: rollout.RebootIfNeeded})
	ended := b.awaitStatus(t, planned.ID, rollout.Failed)
	wantStatuses(t, ended, rollout.Failed, rollout.HostSucceeded, rollout.HostFailed)
	wantMessage(t, ended.Hosts[1], "came back on an old kernel")

	again := b.atRest(t, b.create(t, rollout.Scope{RebootOnly: true}, "old"))
	wantStatuses(t, b.apply(t, again.ID), rollout.Failed, rollout.HostFailed)
}

func TestANameThatNoSelectedMinionHasIsRefused(t *testing.T) {
	t.Parallel()
	b := start(t, having("a", saltsim.Package{Name: "libssl3", Source: "openssl", Installed: "1", Candidate: "2"}, saltsim.Package{Name: "libc6:i386", Installed: "1"}),
		having("b"), having("other", saltsim.Package{Name: "nginx", Installed: "1"}))
	b.create(t, rollout.Scope{Packages: []string{"openssl", "libssl3", "libc6:i386", "bash"}}, "a", "b")
	_, err := b.Rollouts.Create(t.Context(), b.operator, apptest.Names("a", "b"), rollout.Scope{Packages: []string{"bash", "opensssl", "nginx", "bash:i386"}})
	if refusal := fault.From(err); err == nil || refusal.Code != "unknown_package" || !strings.Contains(refusal.Message, "had bash:i386, nginx, opensssl installed") {
		t.Errorf("got %v, want the three names refused", err)
	}
}
