package saltsim_test

import (
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/saltsim"
)

func patchable() saltsim.Minion {
	return saltsim.Minion{ID: "web", Synced: true, BootID: "boot-1", Packages: []saltsim.Package{
		{Name: "libssl3:i386", Source: "openssl", Installed: "1", Candidate: "2", Security: true, NeedsReboot: true},
		update("vim", "1", "2"), update("bash", "1", ""), update("linux-image-2", "", "2"),
		{Name: "linux-image", Installed: "1", Candidate: "2", KeptBack: true},
		{Name: "oldlib", Installed: "1", Obsolete: true},
		{Name: "nginx", Installed: "1", Candidate: "2", Held: true},
		{Name: "snapd", Installed: "1", Candidate: "2", Phased: true},
	}}
}

// ticket is the pillar of a valid run on patchable, with some keys replaced.
func ticket(extra object) object {
	saltern := object{"run_id": "r1", "start_by": time.Now().Add(time.Hour).Unix(), "boot_ids": object{"web": "boot-1"}}
	maps.Copy(saltern, extra)
	return object{"pillar": object{"saltern": saltern}}
}

func vimPlan() object {
	return ticket(object{"plan": []object{{"package": "vim", "old": "1", "new": "2"}}})
}

func TestSetupLoadsTheModules(t *testing.T) {
	t.Parallel()
	a := start(t, saltsim.Options{}, saltsim.Minion{ID: "web"})
	same(t, a.call("web", "patchreport.status", nil), `"'patchreport.status' is not available."`)
	if state := a.state("web", "patch.apply", nil); state["result"] != false || !strings.Contains(state["comment"].(string), "was not found in SLS") {
		t.Errorf("before the set-up: %v", state)
	}
	same(t, a.state("web", "patch.setup", nil)["result"], `true`)
	same(t, at(a.call("web", "patchreport.status", nil), "pending_count"), `0`)
}

func TestStatusSortsPackagesByState(t *testing.T) {
	t.Parallel()
	a := start(t, saltsim.Options{}, patchable(), saltsim.Minion{ID: "bsd", Synced: true, Behaviour: saltsim.UnsupportedOS, Grains: object{"os": "FreeBSD"}})
	status := a.call("web", "patchreport.status", nil)
	same(t, at(status, "pending_upgrades"), `{"libssl3:i386":"2","linux-image":"2","vim":"2"}`)
	same(t, []any{at(status, "pending_count"), at(status, "kept_back"), at(status, "held"), at(status, "runs")}, `[3,["linux-image"],["nginx"],[]]`)
	same(t, at(status, "packages", 0), `{"key":"libssl3:i386","name":"libssl3","arch":"i386","installed":"1","candidate":"2",
		"source":"openssl","origin":"","security":"yes","state":"installable","advisories":[],"severity":"","cves":[]}`)
	same(t, at(status, "installed", 0), `["bash","amd64","1","bash"]`)

	known := object{"known": []any{at(status, "installed_hash")}}
	same(t, at(a.call("web", "patchreport.status", known), "installed"), `null`)
	a.state("web", "patch.apply", nil)
	same(t, at(a.call("web", "patchreport.status", known), "installed", 1), `["libssl3","i386","2","openssl"]`)
	same(t, a.call("bsd", "patchreport.status", nil), `{"contract":4,"unsupported":"No supported package manager (apt, dnf, yum or zypper) on FreeBSD"}`)
}

func TestDryRunPreviewsWhatTheApplyDoes(t *testing.T) {
	t.Parallel()
	const ssl, vim = `"libssl3:i386":{"old":"1","new":"2"}`, `"vim":{"old":"1","new":"2"}`
	for name, c := range map[string]struct {
		pillar  object
		changes string
	}{
		"plain":    {object{}, ssl + "," + vim},
		"security": {object{"scope": object{"security_only": true}}, ssl},
		"source":   {object{"scope": object{"packages": []string{"openssl"}}}, ssl},
		"exclude":  {object{"scope": object{"exclude": []string{"lib*"}}}, vim},
		"plan":     {at(vimPlan(), "pillar", "saltern").(object), vim},
		"full": {object{"mode": "full"}, ssl + "," + vim +
			`,"linux-image":{"old":"1","new":"2"},"linux-image-2":{"old":"","new":"2"},"oldlib":{"old":"1","new":""}`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := start(t, saltsim.Options{}, patchable())
			apply := object{"pillar": object{"saltern": c.pillar}}
			preview := a.state("web", "patch.apply", object{"test": true, "pillar": apply["pillar"]})
			same(t, []any{preview["result"], preview["changes"], at(preview, "saltern", "boot_id")}, `[null,{`+c.changes+`},"boot-1"]`)
			same(t, a.Changes(), `null`)

			applied := a.state("web", "patch.apply", apply)
			same(t, []any{applied["result"], applied["changes"], len(a.Applies("web"))}, `[true,{`+c.changes+`},1]`)
			for _, before := range patchable().Packages {
				want := any(before.Installed)
				if change := at(applied["changes"], before.Name); change != nil {
					want = at(change, "new")
				}
				if got := a.minion("web").Package(before.Name).Installed; got != want {
					t.Errorf("%s is at %q, want %q", before.Name, got, want)
				}
			}
		})
	}
}

func TestRefusedRunChangesNothing(t *testing.T) {
	t.Parallel()
	edit := func(name string, edit func(*saltsim.Package)) func(*api) {
		return change("web", func(n *saltsim.Minion) { edit(n.Package(name)) })
	}
	plan := at(vimPlan(), "pillar", "saltern", "plan")
	for name, c := range map[string]struct {
		before func(*api)
		kwarg  object
		code   string
	}{
		"seen before": {change("web", func(n *saltsim.Minion) { n.Runs = []saltsim.Run{{ID: "r1", State: "failed"}} }), vimPlan(), "repeat"},
		"late":        {func(a *api) { a.advance(2 * time.Hour) }, vimPlan(), "late"},
		"rebooted":    {func(a *api) { a.Reboot("web") }, vimPlan(), "boot_mismatch"},
		"new machine": {func(a *api) { a.ReplaceKey("web") }, vimPlan(), "boot_mismatch"},
		"withdrawn":   {edit("vim", func(p *saltsim.Package) { p.Published = "3" }), vimPlan(), "plan_outdated"},
		"drifted":     {edit("vim", func(p *saltsim.Package) { p.Installed = "1.5" }), vimPlan(), "plan_outdated"},
		"held":        {edit("vim", func(p *saltsim.Package) { p.Held = true }), vimPlan(), "plan_outdated"},
		"busy":        {change("web", func(n *saltsim.Minion) { n.Runs = []saltsim.Run{{ID: "r0", State: "running"}} }), vimPlan(), "busy"},
		"no run id":   {func(*api) {}, object{"pillar": object{"saltern": object{"plan": plan}}}, "bad_request"},
		"misspelt":    {func(*api) {}, ticket(object{"plans": plan}), "bad_request"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := start(t, saltsim.Options{}, patchable())
			c.before(a)
			state := a.state("web", "patch.apply", c.kwarg)
			same(t, []any{state["result"], state["changes"], at(state, "saltern", "refused"), a.Changes()}, `[false,{},"`+c.code+`",null]`)
		})
	}
}

func TestPlanInstallsTheReviewedVersion(t *testing.T) {
	t.Parallel()
	web := patchable()
	web.Package("vim").Published, web.Package("vim").StillOffered = "3", []string{"2"}
	a := start(t, saltsim.Options{}, web)
	a.state("web", "patch.apply", vimPlan())
	vim := a.minion("web").Package("vim")
	same(t, []string{vim.Installed, vim.Candidate}, `["2","3"]`)
}

func TestSiteFormulaIgnoresThePlan(t *testing.T) {
	t.Parallel()
	web := patchable()
	web.SiteFormula = true
	a := start(t, saltsim.Options{}, web)
	state := a.state("web", "patch.apply", vimPlan())
	same(t, []any{len(state["changes"].(object)), state["saltern"], len(a.call("web", "patchreport.status", nil).(object))}, `[2,null,8]`)
}

func TestRunRecordOutlivesALostReturn(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		mishap func(a *api, jid string)
		want   string
	}{
		"return lost":      {func(a *api, _ string) { a.SetBehaviour("web", saltsim.ReturnLost) }, `["succeeded",[]]`},
		"minion restarted": {func(a *api, _ string) { a.RestartMinion("web") }, `["succeeded",[]]`},
		"job killed":       {func(a *api, jid string) { a.call("web", "saltutil.kill_job", nil, jid) }, `["succeeded",[]]`},
		"master down":      {func(a *api, _ string) { a.SetMasterDown(true) }, `["succeeded",[]]`},
		"host rebooted":    {func(a *api, _ string) { a.Reboot("web") }, `["interrupted",["vim"]]`},
		"minion upgraded": {func(a *api, _ string) {
			a.Update("web", func(n *saltsim.Minion) { n.Package("vim").RestartsMinion = true })
		}, `["succeeded",[]]`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := start(t, saltsim.Options{}, patchable())
			a.HoldApplies("web")
			same(t, a.state("web", "patch.apply", object{"test": true})["result"], `null`)
			jid := a.submit("web", "patch.apply", vimPlan())
			same(t, at(a.call("web", "patchreport.status", nil), "running"), `true`)
			c.mishap(a, jid)
			a.Release("web")
			a.SetMasterDown(false)

			status := a.call("web", "patchreport.status", nil)
			same(t, []any{at(status, "runs", 0, "state"), at(status, "half_configured")}, c.want)
			same(t, []any{a.result(jid, "web"), at(status, "running"), len(a.Applies("web"))}, `[null,false,1]`)
		})
	}
}

func TestFailuresAreFailedStates(t *testing.T) {
	t.Parallel()
	web, offline := patchable(), patchable()
	web.Behaviour, offline.ID, offline.RefreshFails = saltsim.FailingPostinst, "offline", true
	a := start(t, saltsim.Options{}, web, offline)
	same(t, at(a.result(a.submit("web", "patch.apply", nil), "web"), "retcode"), `2`)
	status := a.call("web", "patchreport.status", nil)
	same(t, []any{at(status, "half_configured"), at(status, "runs", 0, "state")}, `[["libssl3:i386"],"failed"]`)
	same(t, a.state("web", "patch.apply", object{"test": true})["result"], `false`)
	same(t, a.state("offline", "patch.refresh", nil)["result"], `false`)
	same(t, a.state("offline", "patch.apply", object{"test": true})["result"], `false`)
}

func TestRebootGivesANewBootIDOnce(t *testing.T) {
	t.Parallel()
	web := patchable()
	web.RebootReasons, web.RebootDelay, web.RebootTime = []string{"libc6"}, time.Millisecond, time.Millisecond
	a := start(t, saltsim.Options{}, web)
	same(t, a.state("web", "patch.reboot", ticket(nil))["result"], `true`)
	eventually(t, "the host is back", func() bool { return a.minion("web").BootID != "boot-1" })
	status := a.call("web", "patchreport.status", nil)
	same(t, []any{at(status, "reboot_required_file"), at(status, "runs", 0, "kind"), at(status, "runs", 0, "state")}, `[false,"reboot","succeeded"]`)
	same(t, at(a.state("web", "patch.reboot", ticket(nil)), "saltern", "refused"), `"repeat"`)
	same(t, len(a.Reboots("web")), `1`)
}

func TestFrozenMinionRunsItsJobsLate(t *testing.T) {
	t.Parallel()
	a := start(t, saltsim.Options{}, patchable())
	a.SetBehaviour("web", saltsim.Frozen)
	jid := a.submit("web", "patch.apply", vimPlan())
	same(t, a.result(jid, "web"), `null`)
	a.advance(2 * time.Hour)
	a.SetBehaviour("web", saltsim.Healthy)
	same(t, at(a.result(jid, "web"), "return", "saltern_|-patch-apply_|-patch-apply_|-patched", "saltern", "refused"), `"late"`)
}

func TestStatusTellsBuildsAndTheRunningKernel(t *testing.T) {
	t.Parallel()
	a := start(t, saltsim.Options{}, saltsim.Minion{ID: "web", Synced: true, BootID: "boot-1", Packages: []saltsim.Package{
		{Name: "bsdutils", Source: "util-linux", Installed: "1:2-1", SourceVersion: "2-1", Candidate: "1:2-2", NextSourceVersion: "2-2", AddsPackages: true},
		update("linux-image-6.1.0-40-amd64", "", "6.1.153-1"), {Name: "nodejs", Installed: "18-1", Stream: "nodejs:18"},
	}})
	same(t, at(a.call("web", "patchreport.status", nil), "installed"), `[["bsdutils","amd64","1:2-1","util-linux","2-1"],["nodejs","amd64","18-1","nodejs","","nodejs:18"]]`)
	a.state("web", "patch.apply", nil)
	status := a.call("web", "patchreport.status", nil)
	same(t, []any{at(status, "installed", 0), at(status, "kernel_running")}, `[["bsdutils","amd64","1:2-2","util-linux","2-2"],"6.1.0-37-amd64"]`)
	a.Reboot("web")
	same(t, at(a.call("web", "patchreport.status", nil), "kernel_running"), `"6.1.0-40-amd64"`)
}
