//go:build realsalt

package realsalt_test

import (
	"fmt"
	"testing"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/test/saltlab"
)

func TestAPromotionInstallsOnlyWhatWasTested(t *testing.T) {
	for _, system := range []saltlab.OS{saltlab.Debian, saltlab.Rocky, saltlab.SUSE} {
		t.Run(string(system), func(t *testing.T) { promoteOn(t, system) })
	}
}

func promoteOn(t *testing.T, system saltlab.OS) {
	at := func(name, version string, depends ...string) saltlab.Package {
		return saltlab.Package{Name: name, Version: version + "-1", Depends: depends}
	}
	// The update of app adds a library. That of tool needs a helper, which only staging has.
	updates := []saltlab.Package{at("app", "2.0", "library"), at("library", "1.0"), at("tool", "2.0", "helper"), at("helper", "1.0"), at("extra", "2.0")}
	lab := saltlab.Start(t, consoleLab())
	staging := lab.AddMinion(t, "staging", saltlab.MinionOptions{OS: system, Available: updates, Installed: []saltlab.Package{at("app", "1.0"), at("tool", "1.0"), at("helper", "1.0")}})
	production := lab.AddMinion(t, "production", saltlab.MinionOptions{OS: system, Available: updates, Installed: []saltlab.Package{at("app", "1.0"), at("tool", "1.0"), at("extra", "1.0")}})
	staging.Call(t, "state.apply", nil, "patch.setup")
	production.Call(t, "state.apply", nil, "patch.setup")
	d := openDesk(t, lab, 2)
	apptest.Eventually(t, "the grains", func() bool { return apptest.Scalar[int](t, d.DB, "SELECT count(*) FROM minion_grains") == 2 })
	first := d.await(t, d.confirm(t, d.plan(t, rollout.Scope{}, "staging"), rollout.Options{}), hasStatus(rollout.Succeeded))

	production.Publish(t, at("app", "3.0", "library"), at("library", "1.1"))
	id, err := d.Rollouts.Promote(t.Context(), d.operator, first.ID, rollout.Draft{Minions: apptest.Names("production")}, nil)
	apptest.Must(t, err)
	planned := d.await(t, id, hasStatus(rollout.Planned)).Hosts[0]
	if got := fmt.Sprint(planned.Plan, planned.Shortfall.Left); got != "[{app 1.0-1 2.0-1} {library  1.0-1}] [{app newer_untested} {extra untested} {tool untested}]" {
		t.Fatalf("the plan and what it leaves are %s", got)
	}

	ended := d.await(t, d.confirm(t, id, rollout.Options{}), hasStatus(rollout.Failed)).Hosts[0]
	t.Log("Salt", lab.SaltVersion(t), "on", ended.Platform+":", ended.Message())
	has := production.Installed(t)
	if got := fmt.Sprint([]string{has["app"], has["library"], has["tool"], has["helper"], has["extra"]}); got != "[2.0-1 1.0-1 1.0-1  1.0-1]" || ended.Status != rollout.HostIncomplete {
		t.Errorf("production is %s with %s", ended.Status, got)
	}
}
