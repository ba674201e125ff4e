package rollout_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/saltsim"
	"github.com/saltern/saltern/internal/slicex"
)

func stepOf(name string) saltsim.Package {
	return saltsim.Package{Name: name, Installed: "1", Candidate: "2", Security: true}
}

func superseded(p saltsim.Package, by string) saltsim.Package {
	p.StillOffered, p.Candidate = []string{p.Candidate}, by
	return p
}

func (b bench) promote(t *testing.T, actor permit.Actor, source int64, ids ...string) rollout.Rollout {
	t.Helper()
	id, err := b.Rollouts.Promote(t.Context(), actor, source, rollout.Draft{Minions: apptest.Names(ids...)}, nil)
	apptest.Must(t, err)
	return b.atRest(t, id)
}

func TestAPromotionInstallsOnlyTestedVersions(t *testing.T) {
	t.Parallel()
	grains := func(id, name, value string, packages ...saltsim.Package) saltsim.Minion {
		return with(having(id, packages...), func(m *saltsim.Minion) {
			m.Grains = map[string]any{"os": "Debian", "os_family": "Debian", "osrelease": "12", "osarch": "amd64"}
			m.Grains[name] = value
		})
	}
	needing := altered(vim(), func(p *saltsim.Package) { p.AddsPackages = true })
	cases := []ending{
		{having("a-same", vim()), rollout.HostSucceeded, "vim", ""},
		{having("b-newer", superseded(vim(), "3")), rollout.HostSucceeded, "vim", "vim:newer_untested"},
		{having("c-more", vim(), stepOf("less")), rollout.HostIncomplete, "vim", "less:untested"},
		{having("d-other", stepOf("less")), rollout.HostIncomplete, "", "less:untested"},
		{having("e-gone", altered(vim(), func(p *saltsim.Package) { p.Candidate = "3" })), rollout.HostIncomplete, "", "vim:untested"},
		{having("f-dependency", needing, saltsim.Package{Name: "libnew", Candidate: "1"}), rollout.HostIncomplete, "", "vim:untested"},
		{having("g-current"), rollout.HostUpToDate, "", ""},
		{grains("h-arm", "osarch", "arm64", vim()), rollout.HostIncomplete, "", "vim:untested"},
		{grains("i-release", "osrelease", "13"), rollout.HostIncomplete, "", ""},
		{having("j-excluded", vim()), rollout.HostExcluded, "", "vim:excluded"},
		{grains("k-unknown", "osarch", "", vim()), rollout.HostIncomplete, "", "vim:untested"},
	}
	b := start(t, append(minionsOf(cases), having("staging", vim()))...)
	b.exclude(t, "j-excluded", "vim")
	_, source := b.carryOut(t, rollout.Scope{}, "staging")
	before := len(b.Sim.StateRuns())
	planned := b.promote(t, b.operator, source.ID, slicex.Map(cases, func(c ending) string { return c.minion.ID })...)
	dryRuns := slicex.Count(b.Sim.StateRuns()[before:], func(run saltsim.Entry) bool { return run.Args[0] == "patch.apply" })
	if dryRuns != 3 {
		t.Errorf("%d dry runs, want one for the tested platform, one for the exclusion and one for the rest", dryRuns)
	}
	b.order(t, planned.ID, rollout.Options{})
	ended := b.awaitStatus(t, planned.ID, rollout.Failed)
	for i, c := range cases {
		host := ended.Hosts[i]
		if host.Status != c.status || packagesIn(host) != c.plan || leftOn(host) != c.left || leftOn(planned.Hosts[i]) != c.left {
			t.Errorf("%s is %s with the plan %q, leaving %q after %q", host.ID, host.Status, packagesIn(host), leftOn(host), leftOn(planned.Hosts[i]))
		}
		if host.Has(rollout.UntestedPlatform) != slices.Contains([]string{"h-arm", "i-release"}, host.ID) || host.Has(rollout.UnknownPlatform) != (host.ID == "k-unknown") {
			t.Errorf("%s says %q", host.ID, host.Message())
		}
	}
	if got := b.installed("b-newer", "vim"); got != "2" {
		t.Errorf("vim is at %s", got)
	}
	created := b.trail(t, planned.ID)[0]
	if !strings.Contains(created.Message, fmt.Sprint("rollout ", source.ID)) || ended.Follows != (rollout.Parent{ID: source.ID, As: rollout.AsPromotion}) {
		t.Errorf("it follows %v, and its record is %+v", ended.Follows, created)
	}

	t.Run("a retry is held to the same versions", func(t *testing.T) {
		id, err := b.Rollouts.Replan(t.Context(), b.operator, ended.ID)
		apptest.Must(t, err)
		for _, host := range b.awaitStatus(t, id, rollout.Failed).Hosts {
			if host.Status != rollout.HostIncomplete || len(host.Plan) > 0 {
				t.Errorf("%s is %s with the plan %v", host.ID, host.Status, host.Plan)
			}
		}
	})
	t.Run("a promotion can be promoted", func(t *testing.T) {
		if chain := b.promote(t, b.operator, ended.ID, "d-other").Scope.Promotion.Chain(); !slices.Equal(chain, []int64{ended.ID, source.ID}) {
			t.Errorf("the chain is %v", chain)
		}
	})
	t.Run("no caller can supply one", func(t *testing.T) {
		_, err := b.Rollouts.Create(t.Context(), b.operator, apptest.Names("d-other"), ended.Scope)
		wantFault(t, "promoting", err, "bad_scope")
	})
}

func TestOnlyVisibleMinionsThatEndedWellAreEvidence(t *testing.T) {
	t.Parallel()
	failing := altered(stepOf("broken"), func(p *saltsim.Package) { p.FailsToConfigure = true })
	held := altered(stepOf("held"), func(p *saltsim.Package) { p.Held = true })
	b := start(t, having("db-hidden", stepOf("hidden")), having("web-failed", failing), having("web-incomplete", stepOf("less"), held), having("web-ok", vim()),
		having("web-prod", stepOf("broken"), stepOf("held"), stepOf("hidden"), stepOf("less"), vim()))
	source := b.plan(t, "db-hidden", "web-failed", "web-incomplete", "web-ok")
	refusal := func(actor permit.Actor) error {
		_, err := b.Rollouts.Promote(t.Context(), actor, source.ID, rollout.Draft{Minions: apptest.Names("web-prod")}, nil)
		return err
	}
	wantFault(t, "promoting", refusal(b.operator), "wrong_status")
	b.order(t, source.ID, rollout.Options{FailureBudget: new(4)})
	b.awaitStatus(t, source.ID, rollout.Failed)

	wantFault(t, "promoting", refusal(b.User(t, "viewer")), "forbidden")
	wantFault(t, "promoting", refusal(b.Limited(t, "view:minion:web-*", "view:rollout:web-prod", "plan:patch:web-prod")), "not_found")
	wantFault(t, "promoting", refusal(b.Limited(t, "view:minion:web-*", "view:rollout:web-prod", "view:rollout:web-failed", "plan:patch:web-prod")), "nothing_tested")
	narrow := b.promote(t, b.Limited(t, "view:minion:web-*", "view:rollout:web-*", "plan:patch:web-prod"), source.ID, "web-prod")
	if host := narrow.Hosts[0]; packagesIn(host) != "less vim" || leftOn(host) != "broken:untested held:untested hidden:untested" {
		t.Errorf("the plan is %q, leaving %q", packagesIn(host), leftOn(host))
	}
	again, err := b.Rollouts.Replan(t.Context(), b.operator, narrow.ID)
	apptest.Must(t, err)
	if got := packagesIn(b.atRest(t, again).Hosts[0]); got != "less vim" {
		t.Errorf("planned again by someone who sees more, it is %q", got)
	}
	if got := packagesIn(b.promote(t, b.operator, source.ID, "web-prod").Hosts[0]); got != "hidden less vim" {
		t.Errorf("promoted by someone who sees more, it is %q", got)
	}
}

func TestWhatMakesAWitness(t *testing.T) {
	t.Parallel()
	_, ended := start(t, having("web-1", vim())).carryOut(t, rollout.Scope{}, "web-1")
	for name, spoil := range map[string]func(*rollout.Host){
		"unhealthy": func(h *rollout.Host) {
			h.Status, h.Reasons = rollout.HostFailed, []rollout.Reason{{Code: rollout.HealthFailed}}
		},
		"settled by hand": func(h *rollout.Host) { h.Reasons = []rollout.Reason{{Code: rollout.Settled}} },
		"unknown":         func(h *rollout.Host) { h.Status = rollout.HostUnknown },
		"of no platform":  func(h *rollout.Host) { h.Platform = "" },
	} {
		host := ended.Hosts[0]
		if spoil(&host); host.IsWitness() || !ended.Hosts[0].IsWitness() {
			t.Errorf("a minion that is %s counts, or one that succeeded does not", name)
		}
	}
}

func TestAPromotedFixThatIsNotEnoughIsIncomplete(t *testing.T) {
	t.Parallel()
	pager := saltsim.Package{Name: "less", Installed: "1", Candidate: "2"}
	b := startFed(t, flaws(), having("staging", tls("3.0-1", "3.0-3")), having("prod-1", superseded(tls("3.0-1", "3.0-3"), "3.0-4"), vim()), having("prod-2", tls("3.0-1", "3.0-3"), pager))
	_, source := b.carryOut(t, byCVE(inTLS, inPager), "staging")
	ended := b.apply(t, b.promote(t, b.operator, source.ID, "prod-1", "prod-2").ID)
	wantStatuses(t, ended, rollout.Failed, rollout.HostSucceeded, rollout.HostIncomplete)
	if left, has := leftOn(ended.Hosts[1]), b.installed("prod-1", "libssl3"); left != "less:untested" || has != "3.0-3" {
		t.Errorf("prod-2 lacks %q, and prod-1 has %s", left, has)
	}
}

func TestAPromotionThatStopsShortOfAFixSaysSoFromTheStart(t *testing.T) {
	t.Parallel()
	const later = "CVE-2030-1006"
	for _, c := range []struct {
		scope  rollout.Scope
		status rollout.HostStatus
		left   string
	}{
		{rollout.Scope{}, rollout.HostSucceeded, "libssl3:newer_untested"},
		{rollout.Scope{SecurityOnly: true}, rollout.HostSucceeded, "libssl3:newer_untested"},
		{byCVE(inTLS, later), rollout.HostIncomplete, "libssl3:untested"},
	} {
		b := startFed(t, append(flaws(), flaw(later, "important", "openssl", "3.0-4")), having("staging", tls("3.0-1", "3.0-3")), having("prod", superseded(tls("3.0-1", "3.0-3"), "3.0-4")))
		_, source := b.carryOut(t, c.scope, "staging")
		planned := b.promote(t, b.operator, source.ID, "prod")
		if host := b.apply(t, planned.ID).Hosts[0]; host.Status != c.status || leftOn(host) != c.left || leftOn(planned.Hosts[0]) != c.left {
			t.Errorf("in %+v it is %s, leaving %q after %q", c.scope, host.Status, leftOn(host), leftOn(planned.Hosts[0]))
		}
	}
}

func TestASitesOwnStateCannotBePromotedTo(t *testing.T) {
	t.Parallel()
	b := start(t, having("staging", vim()), with(having("own", vim()), func(m *saltsim.Minion) { m.SiteFormula = true }))
	_, source := b.carryOut(t, rollout.Scope{}, "staging")
	if host := b.promote(t, b.operator, source.ID, "own").Hosts[0]; host.Status != rollout.HostPlanFailed || !host.Has(rollout.SiteState) {
		t.Errorf("it is %s: %s", host.Status, host.Message())
	}
}
