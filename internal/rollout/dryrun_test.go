package rollout_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/saltsim"
)

func state(id string, result any, changes map[string]any) map[string]any {
	return map[string]any{"__id__": id, "name": id, "result": result, "changes": changes, "comment": "as it went", "__run_num__": 0}
}

var opensslChange = map[string]any{"openssl": map[string]any{"old": "3.0.1", "new": "3.0.2"}}

const packageState = "pkg_|-patch-apply_|-patch-apply_|-uptodate"

func TestOnlyAWellFormedSuccessfulDryRunIsAPass(t *testing.T) {
	t.Parallel()
	good := state("patch-apply", nil, opensslChange)
	answers := map[string]saltsim.Return{
		"empty-object":     {Value: map[string]any{}},
		"list-of-strings":  {Value: []string{"No matching sls found for 'patch.apply'"}, Retcode: 1},
		"string":           {Value: "The minion function caused an exception"},
		"false":            {Value: false},
		"null":             {Value: nil},
		"failed-state":     {Value: map[string]any{packageState: state("patch-apply", false, nil)}, Retcode: 2},
		"failed-neighbour": {Value: map[string]any{packageState: good, "file_|-x_|-x_|-managed": state("x", false, map[string]any{})}},
		"no-package-state": {Value: map[string]any{"file_|-x_|-x_|-managed": state("x", true, map[string]any{})}},
		"retcode":          {Value: map[string]any{packageState: good}, Retcode: 1},
		"never-returns":    {Lost: true},
	}
	bad := append(slices.Sorted(maps.Keys(answers)), "dead", "unsynced")
	b := start(t, apptest.Hosts(append(bad, "zz-good")...)...)
	for id, answer := range answers {
		b.Sim.Override(id, "state.apply", answer)
	}
	b.Sim.SetBehaviour("dead", saltsim.Dead)
	b.Sim.Update("unsynced", func(m *saltsim.Minion) { m.Synced = false })

	planned := b.plan(t, append(bad, "zz-good")...)
	for _, host := range planned.Hosts[:len(bad)] {
		if host.Status != rollout.HostPlanFailed || host.Message() == "" || host.PassedAt != nil {
			t.Errorf("%s is %s (%q) with pass %v, want plan_failed with a reason", host.ID, host.Status, host.Message(), host.PassedAt)
		}
	}
	ended := b.apply(t, planned.ID)
	if ended.Status != rollout.Failed || ended.Counts[rollout.HostSucceeded] != 1 {
		t.Errorf("the rollout is %s with %v, want failed with one minion patched", ended.Status, ended.Counts)
	}
	for _, id := range bad {
		if b.realRuns(id) != 0 {
			t.Errorf("%s was sent an apply", id)
		}
	}
}

func TestADryRunChangesNothingAndShowsVersions(t *testing.T) {
	t.Parallel()
	b := start(t, apptest.Host("web-01"), saltsim.Minion{ID: "web-02", Synced: true})
	planned := b.plan(t, "web-01", "web-02", "web-01")

	wantStatuses(t, planned, rollout.Planned, rollout.HostPlanned, rollout.HostUpToDate)
	want := []salt.Change{{Package: "linux-image", Old: "6.1.1", New: "6.1.2"}, {Package: "openssl", Old: "3.0.1", New: "3.0.2"}}
	if !slices.Equal(planned.Hosts[0].Plan, want) || !planned.Hosts[0].Pinned() || len(b.Sim.Changes()) != 0 {
		t.Errorf("plan %v, changes %v", planned.Hosts[0].Plan, b.Sim.Changes())
	}
	wantStatuses(t, b.plan(t, "web-02"), rollout.Succeeded, rollout.HostUpToDate)

	apptest.Must(t, b.Rollouts.Cancel(t.Context(), b.operator, planned.ID))
	b.refuse(t, planned.ID, confirmed, fault.Conflict, salt.GuardDryRun)
}

func TestAScopeNarrowsThePlanAndTheApply(t *testing.T) {
	t.Parallel()
	keptBack := with(apptest.Host("full"), func(m *saltsim.Minion) { m.Package("linux-image").KeptBack = true })
	site := with(apptest.Host("site"), func(m *saltsim.Minion) { m.SiteFormula = true })
	b := start(t, append(apptest.Hosts("named", "security"), keptBack, site)...)

	for id, check := range map[string]struct {
		scope           rollout.Scope
		openssl, kernel string
	}{
		"security": {rollout.Scope{SecurityOnly: true}, "3.0.2", "6.1.1"},
		"named":    {rollout.Scope{Packages: []string{"linux-image"}}, "3.0.1", "6.1.2"},
		"full":     {rollout.Scope{Full: true}, "3.0.2", "6.1.2"},
	} {
		wantStatuses(t, b.apply(t, b.atRest(t, b.create(t, check.scope, id)).ID), rollout.Succeeded, rollout.HostSucceeded)
		if openssl, kernel := b.installed(id, "openssl"), b.installed(id, "linux-image"); openssl != check.openssl || kernel != check.kernel {
			t.Errorf("%s has openssl %s and kernel %s, want %s and %s", id, openssl, kernel, check.openssl, check.kernel)
		}
	}

	refused := b.atRest(t, b.create(t, rollout.Scope{SecurityOnly: true}, "site"))
	wantStatuses(t, refused, rollout.Failed, rollout.HostPlanFailed)
	if !strings.Contains(refused.Hosts[0].Message(), "cannot be narrowed") {
		t.Errorf("a site's own state was refused with %q", refused.Hosts[0].Message())
	}
	for _, packages := range [][]string{{}, {"--allow-downgrades"}, {"a b"}, {"*"}} {
		if _, err := b.Rollouts.Create(t.Context(), b.operator, apptest.Names("named"), rollout.Scope{Packages: packages}); !fault.Is(err, fault.Invalid) {
			t.Errorf("packages %q gave %v, want an invalid scope", packages, err)
		}
	}
}

func TestADryRunFailsVisiblyWhenSaltIsDown(t *testing.T) {
	t.Parallel()
	b := start(t, apptest.Host("web-01"))
	b.Sim.StopAPI()
	wantStatuses(t, b.plan(t, "web-01"), rollout.Failed, rollout.HostPlanFailed)

	apptest.Must(t, b.Sim.StartAPI())
	wantStatuses(t, b.plan(t, "web-01"), rollout.Planned, rollout.HostPlanned)
}
