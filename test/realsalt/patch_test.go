//go:build realsalt

package realsalt_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/saltern/saltern/internal/account"
	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/patch"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/test/saltlab"
)

const patchSiteModule = `def status():
    __salt__["cmd.retcode"]("false")
    upgrades = __salt__["pkg.list_upgrades"](refresh=False)
    return {"pending_upgrades": upgrades, "pending_count": len(upgrades), "kept_back": [], "held": [],
            "kernelpkg_needs_reboot": None, "reboot_required_file": False, "last_upgrade_epoch": None, "last_upgrade_source": None}
`

func TestConsoleScansAndRefreshesRealMinions(t *testing.T) {
	lab := saltlab.Start(t, consoleLab())
	t.Log("Salt", lab.SaltVersion(t))
	ids := []string{"apt", "dnf", "zypper"}
	minions := map[string]*saltlab.Minion{}
	options := saltlab.MinionOptions{
		Installed: []saltlab.Package{{Name: "hello", Version: "1.9-1", Source: "greetings"}, {Name: "tool", Version: "1.0-1"}},
		Available: []saltlab.Package{{Name: "hello", Version: "1.10-1", Source: "greetings", Security: true,
			Advisory: &saltlab.Advisory{ID: "LAB-2025:1", Severity: "Important", CVEs: []string{"CVE-2025-0001"}}}},
	}
	minions["apt"] = lab.AddMinion(t, "apt", options)
	options.OS = saltlab.Rocky
	minions["dnf"] = lab.AddMinion(t, "dnf", options)
	options.OS = saltlab.SUSE
	minions["zypper"] = lab.AddMinion(t, "zypper", options)

	c := startConsole(t, lab, nil)
	admin, err := c.Accounts.Provision(t.Context(), account.LocalUser{Username: "admin", Password: apptest.Password, Roles: []string{permit.Admin}})
	apptest.Must(t, err)
	await := func(what string, ids []string, holds func(patch.Report) bool) {
		t.Helper()
		for _, id := range ids {
			var last string
			apptest.Eventually(t, id+" "+what, func() bool {
				report, err := c.Patch.Report(t.Context(), admin, fleet.Name{ID: id})
				if problem := report.Minion.FailureText + report.RefreshError; problem != last {
					last = problem
					t.Logf("%s: %s", id, problem)
				}
				return err == nil && holds(report)
			})
		}
	}
	expectTargets := func(query patch.PackageQuery, want ...string) {
		t.Helper()
		targets, err := c.Patch.Targets(t.Context(), admin, query)
		if got := fleet.NamedIDs(targets.Minions); err != nil || !slices.Equal(got, want) {
			t.Errorf("%+v is pending on %v (%v), want %v", query, got, err, want)
		}
	}

	await("to need set-up", ids, func(r patch.Report) bool { return r.Minion.NeedsSetup })
	err = c.Patch.SetUp(t.Context(), admin, apptest.Names(ids...))
	apptest.Must(t, err)
	await("to have one security update", ids, func(r patch.Report) bool {
		return r.Minion.Scan == fleet.ScanOK && r.Minion.PendingCount == 1 && *r.Minion.SecurityCount == 1
	})
	expectTargets(patch.PackageQuery{Search: "CVE-2025-0001"}, "dnf", "zypper")
	expectTargets(patch.PackageQuery{Search: "greetings", OlderThan: "1.10"}, ids...)
	expectTargets(patch.PackageQuery{Search: "greetings", OlderThan: "1.9"})
	spread, err := c.Patch.Spread(t.Context(), admin, patch.PackageQuery{Name: "hello"})
	if got := fmt.Sprint(spread.Installed); err != nil || got != "[{1.9-1 deb 1} {1.9-1 rpm 2}]" {
		t.Errorf("hello is installed as %s (%v)", got, err)
	}

	for _, minion := range minions {
		minion.Publish(t, saltlab.Package{Name: "tool", Version: "1.1-1"})
	}
	before := c.Now()
	_, err = c.Patch.Refresh(t.Context(), admin, apptest.Names(ids...))
	apptest.Must(t, err)
	await("to find the new update in fresh lists", ids, func(r patch.Report) bool {
		return r.Minion.PendingCount == 2 && r.RefreshError == "" && r.Minion.ListsUpdated.Unix() >= before.Unix()
	})
	expectTargets(patch.PackageQuery{Name: "tool", Version: "1.0-1"}, ids...)

	apt := minions["apt"]
	apt.WriteFile(t, "/etc/apt/sources.list.d/gone.list", "deb [trusted=yes] file:/no/such/repository gone main\n")
	_, err = c.Patch.Refresh(t.Context(), admin, apptest.Names("apt"))
	apptest.Must(t, err)
	await("to show a failed refresh", ids[:1], func(r patch.Report) bool { return r.RefreshError != "" })

	// The minion goes over to a site's own module, which leaves an exit code behind.
	var modules string
	apptest.Must(t, json.Unmarshal(apt.Call(t, "config.get", nil, "extension_modules"), &modules))
	apt.WriteFile(t, modules+"/modules/patchreport.py", patchSiteModule)
	apt.Install(t, saltlab.Package{Name: "extra", Version: "3"})
	apt.Restart(t)
	await("to be scanned when it starts", ids[:1], func(r patch.Report) bool {
		inventory, err := c.Patch.Inventory(t.Context(), admin, fleet.Name{ID: "apt"})
		return err == nil && r.Minion.Scan == fleet.ScanOK && r.Minion.Can.OwnModule() && r.Minion.SecurityCount == nil &&
			slices.Contains(inventory.Packages, salt.InstalledPackage{Name: "extra", Version: "3"})
	})
}
