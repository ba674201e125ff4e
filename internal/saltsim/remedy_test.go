package saltsim_test

import (
	"strings"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/saltsim"
)

func dry(pillar object) object { return object{"test": true, "pillar": object{"saltern": pillar}} }

func TestARestartTakesOnlyReviewedStepsAndNoticesWhatStops(t *testing.T) {
	t.Parallel()
	minion := patchable()
	minion.StaleServices = []string{"salt-minion.service", "ssh.service", "dbus.service", "auditd.service", "app.service"}
	minion.RebootOnly, minion.FailsOnRestart = []string{"auditd.service"}, []string{"app.service"}
	a := start(t, saltsim.Options{}, minion)
	found := a.state("web", "patch.remedy", dry(object{"remedy": "restart", "never": []string{"dbus*"}}))
	steps := at(found, "saltern", "steps").([]any)
	same(t, []any{found["result"], len(steps), at(steps, 2, "name")}, `[null,3,"salt-minion.service"]`)
	same(t, at(found, "saltern", "spared"), `[{"name":"auditd.service","why":"needs_reboot"},{"name":"dbus.service","why":"never_restart"}]`)

	done := a.state("web", "patch.remedy", ticket(object{"remedy": "restart", "steps": steps[:2]}))
	same(t, []any{done["result"], at(done, "saltern", "failed"), at(done, "saltern", "stopped_units")}, `[false,"units",["app.service"]]`)
	same(t, at(a.call("web", "patchreport.status", nil), "stale_services"), `["salt-minion.service","ssh.service","dbus.service","auditd.service"]`)
	if log := at(a.call("web", "patchreport.status", object{"run": "r1", "log": true}), "run", "log").(string); !strings.Contains(log, "Failed to start app.service") {
		t.Errorf("the log is %q", log)
	}
	if len(a.Remedies("web")) != 1 {
		t.Errorf("the ledger has %v", a.Changes())
	}
}

func TestARebootsRecordWaitsForTheBoot(t *testing.T) {
	t.Parallel()
	minion := patchable()
	minion.FailsOnBoot, minion.BootTime = []string{"app.service"}, time.Hour
	a := start(t, saltsim.Options{}, minion)
	a.state("web", "patch.reboot", ticket(nil))
	if after := a.minion("web"); after.BootID == "boot-1" || after.Runs[0].State != "running" {
		t.Errorf("while it boots: %s, %+v", after.BootID, after.Runs)
	}
	minion.BootTime = 0
	a.Add(minion)
	a.state("web", "patch.reboot", ticket(nil))
	run := at(a.call("web", "patchreport.status", nil), "runs", 0)
	same(t, []any{at(run, "state"), at(run, "stopped_units")}, `["failed",["app.service"]]`)
}

func TestAFullBootBlocksKernelsUntilOldOnesGo(t *testing.T) {
	t.Parallel()
	minion := patchable()
	minion.BootFull, minion.OldKernels = true, []string{"6.1.0-30-amd64", "6.1.0-37-amd64"}
	a := start(t, saltsim.Options{}, minion)
	same(t, at(a.state("web", "patch.apply", dry(object{"mode": "full"})), "saltern", "failed"), `"boot"`)
	same(t, a.state("web", "patch.apply", dry(object{"mode": "kernels"}))["changes"], `{"linux-image-6.1.0-30-amd64":{"old":"6.1.0-30","new":""}}`)
	running := []object{{"package": "linux-image-6.1.0-37-amd64", "old": "6.1.0-37", "new": ""}}
	same(t, at(a.state("web", "patch.apply", dry(object{"mode": "kernels", "plan": running})), "saltern", "refused"), `"plan_outdated"`)
	a.state("web", "patch.apply", ticket(object{"mode": "kernels", "plan": []object{{"package": "linux-image-6.1.0-30-amd64", "old": "6.1.0-30", "new": ""}}}))
	same(t, a.state("web", "patch.apply", dry(object{"mode": "full"}))["result"], `null`)
}

func TestARunCanDoWithoutAThirdPartyButNotTheVendor(t *testing.T) {
	t.Parallel()
	minion := patchable()
	minion.Sources = []saltsim.Repository{{ID: "vendor", Vendor: true}, {ID: "tools", Problem: "404"}}
	minion.Package("vim").Origin = "tools"
	a := start(t, saltsim.Options{}, minion)
	same(t, at(a.state("web", "patch.apply", dry(object{})), "saltern", "failed_repositories"), `[{"id":"tools","problem":"404"}]`)
	same(t, a.state("web", "patch.apply", dry(object{"without": []string{"tools"}}))["changes"], `{"libssl3:i386":{"old":"1","new":"2"}}`)
	same(t, at(a.state("web", "patch.apply", dry(object{"without": []string{"vendor"}})), "saltern", "refused"), `"bad_request"`)
}

func TestGoingBackNeedsTheOldVersion(t *testing.T) {
	t.Parallel()
	for keep, want := range map[bool]string{true: `[{"vim":{"old":"2","new":"1"}},null]`, false: `[{},[{"package":"vim","why":"gone"}]]`} {
		minion := patchable()
		minion.Package("vim").OldGone = true
		a := start(t, saltsim.Options{}, minion)
		a.state("web", "patch.apply", ticket(object{"keep": keep, "plan": []object{{"package": "vim", "old": "1", "new": "2"}}}))
		back := a.state("web", "patch.apply", dry(object{"mode": "back", "partial": true, "plan": []object{{"package": "vim", "old": "2", "new": "1"}}}))
		same(t, []any{back["changes"], back["saltern"].(object)["omitted"]}, want)
	}
}
