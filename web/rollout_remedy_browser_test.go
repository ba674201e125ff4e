//go:build !quick

package web_test

import (
	"strings"
	"testing"

	"github.com/saltern/saltern/web/webtest"
)

// remedying is an operator at the pages of rollouts.
type remedying struct {
	*webtest.Browser
	t *testing.T
}

func (b remedying) inspect(texts ...string) {
	b.t.Helper()
	b.WaitFor("main", texts...)
	for _, problem := range b.Inspect() {
		// Leaving an earlier page may have cut its live update short.
		if !strings.Contains(problem, "htmx:sendAbort") && !strings.Contains(problem, "htmx:afterRequest") {
			b.t.Error(problem)
		}
	}
}

func (b remedying) plan(scope string, ids ...string) {
	b.t.Helper()
	b.Open("/patching")
	for _, id := range ids {
		b.Click(`input[name=minion][value="default/` + id + `"]`)
	}
	webtest.Evaluate[bool](b.Browser, `(document.querySelector("select[name=scope]").value = "`+scope+`") !== ""`)
	b.Click("button", "Dry run")
}

func (b remedying) confirm(button, status string) {
	b.t.Helper()
	b.Type("#change_reference", "CHG-1")
	b.Click("#confirm_real_apply")
	b.Click("button", button)
	b.WaitFor("#rollout-status", status)
}

func TestFromABrokenServiceBackToTheOldVersion(t *testing.T) {
	t.Parallel()
	b := remedying{startTroubled(t).Browse(t, "operator"), t}
	b.plan("security", "web-1", "web-2")
	b.WaitFor("main", "Ready for review", "Services that may be restarted afterwards", "only a reboot cures: dbus.service")
	b.Click("#keep_versions")
	b.Click("#order-options summary")
	b.Type("#canary", "1")
	b.confirm("Apply to 2 minions", "Paused")
	b.inspect("Running before, but no longer: nginx.service")

	b.Click("#hosts a", "Log")
	b.WaitFor("main", "nginx: <emerg> unknown directive")
	b.Click("main a", "Rollout 1")
	b.Click("#hosts button", "Go back")
	b.inspect("Ready for review", "A downgrade does not undo changes to data")
	b.confirm("Go back on 1 minion", "Succeeded")
	b.Click("button", "Exclude these versions")
	b.WaitFor("#exclude", "openssl 3.0.2", "Excluded")
	b.Click("#related a", "Rollout 1")
	b.WaitFor("main", "Sent back in rollout 2", "Will be skipped: the exclusion openssl=3.0.2")
}

func TestEachFailedDryRunHasItsCureBesideIt(t *testing.T) {
	t.Parallel()
	b := remedying{startTroubled(t).Browse(t, "operator"), t}
	b.plan("all", "half", "full", "cut-off")
	b.inspect("3 failed the dry run", "No answer from https://agent.example/apt stable")
	b.Click("#hosts button", "Repair")
	b.WaitFor("main", "Ready for review", "Configure")
	b.confirm("Repair 1 minion", "Succeeded")

	b.Open("/rollouts/1")
	b.Click("#hosts button", "Remove old kernels")
	b.WaitFor("main", "Ready for review", "6.1.0-9-amd64")
	b.confirm("Remove from 1 minion", "Succeeded")

	b.Open("/rollouts/1")
	b.Click("button", "Plan again without")
	b.WaitFor("main", "It goes on without https://agent.example/apt stable", "Apply to 3 minions")
}

func TestRestartingHoldingAndReleasing(t *testing.T) {
	t.Parallel()
	b := remedying{startTroubled(t).Browse(t, "operator"), t}
	b.plan("restart", "stale", "half")
	b.WaitFor("main", "Ready for review", "2 services", "systemd", "Nothing to restart")
	b.confirm("Restart on 1 minion", "Succeeded")
	b.Click("#hosts button", "Reboot")
	b.WaitFor("main", "Ready for review", "Reboot only")
	if policy := webtest.Evaluate[string](b.Browser, `document.querySelector("#reboot").value`); policy != "always" {
		t.Errorf("the reboot that cures dbus is offered as %q", policy)
	}

	b.plan("hold", "web-1")
	b.WaitFor("main", "On 1 minion: web-1")
	b.Type("#packages", "openssl")
	b.Type("#reason", "The vendor certified this version")
	b.Click("button", "Plan the hold")
	b.WaitFor("main", "Ready for review", "The hold has no end")
	b.confirm("Hold on 1 minion", "Succeeded")
	b.Open("/holds")
	b.inspect("The vendor certified this version", "Held outside Saltern", "Withholds a fix")
	b.Click("button", "Release openssl on web-1")
	b.confirm("Release on 1 minion", "Succeeded")
}
