//go:build !quick

package web_test

import (
	"strings"
	"testing"

	"github.com/saltern/saltern/internal/saltsim"
)

func TestBrowserRunsAndKillsAJob(t *testing.T) {
	t.Parallel()
	env, site := serveJobs(t)
	env.Sim.SetBehaviour("web-2", saltsim.Frozen)
	browser := site.Browse(t, "admin")
	browser.Open("/run")
	browser.Type("#text", "salt 'web*' test.sleep 3000")
	browser.Click("button", "Review")
	browser.WaitFor("dd", "2 minions", "web-1", "web-2")
	browser.Click("input[name=confirmation]")
	browser.Click("button", "Run test.sleep on 2 minions")
	browser.WaitFor("summary", "web-2", "Waiting")

	env.Sim.Override("web-2", "test.sleep", saltsim.Return{Value: "awake"})
	env.Sim.SetBehaviour("web-2", saltsim.Healthy)
	browser.WaitFor("summary", "web-2", "Succeeded", "awake")

	browser.Click("button", "Kill…")
	browser.WaitFor(".notice", "can break the minion")
	browser.Click("button", "Kill the job on 1 minion")
	browser.WaitFor("summary", "web-1", "Killed by admin")
	if first := browser.Text(".job-result"); !strings.Contains(first, "web-1") {
		t.Errorf("the first result is %q, not the failure", first)
	}
}
