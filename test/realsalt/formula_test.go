//go:build realsalt

package realsalt_test

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/ability"
	"github.com/saltern/saltern/internal/slicex"
	"github.com/saltern/saltern/test/saltlab"
)

// formulaSystem is what differs between package managers in the tests that they all pass.
type formulaSystem struct {
	os      saltlab.OS
	manager string
	// Shell commands: mark a package as a dependency, list those so marked, add a dead repository.
	markAutomatic, listAutomatic, addDeadRepository string
}

func TestFormula(t *testing.T) {
	lab := saltlab.Start(t, saltlab.Options{FileRoots: []string{formulaRoot}})
	t.Log("Salt", lab.SaltVersion(t))
	for _, system := range []formulaSystem{
		{saltlab.Debian, "apt", "apt-mark auto $0", "apt-mark showauto",
			"echo deb file:/nowhere stable main > /etc/apt/sources.list.d/gone.list"},
		{saltlab.Rocky, "dnf", "dnf -y mark remove $0", "dnf -qC repoquery --installed --qf '%{name} %{reason}' | sed -n 's/ dependency$//p'",
			"printf '[gone]\\nbaseurl=file:///nowhere\\nskip_if_unavailable=1\\n' > /etc/yum.repos.d/gone.repo"},
		{saltlab.SUSE, "zypper", "mkdir -p /var/lib/zypp; echo $0 >> /var/lib/zypp/AutoInstalled", "cat /var/lib/zypp/AutoInstalled",
			"printf '[gone]\\nbaseurl=file:///nowhere\\n' > /etc/zypp/repos.d/gone.repo"},
	} {
		t.Run(system.manager, func(t *testing.T) {
			host := formulaMinion(t, lab, system.manager+"-01", saltlab.MinionOptions{OS: system.os})
			// Each step starts from the host that the one before left.
			for _, step := range []struct {
				name string
				run  func(*testing.T, *formulaHost, formulaSystem)
			}{
				{"scan and patch by scope", formulaScopes},
				{"additions and removals", formulaFullUpgrade},
				{"only the reviewed version is installed", formulaPinning},
				{"holds", formulaHolds},
				{"edited configuration", formulaConfigFiles},
				{"a killed minion", formulaKilledMinion},
				{"a failing package script", formulaFailingScript},
				{"an unreachable repository", formulaFailedRefresh},
			} {
				if !t.Run(step.name, func(t *testing.T) { step.run(t, host, system) }) {
					return
				}
			}
		})
	}
}

func formulaScopes(t *testing.T, host *formulaHost, system formulaSystem) {
	one, rest := host.outdate(t, "one", ""), host.outdate(t, "rest", "")
	host.Install(t, saltlab.Package{Name: "libssl", Version: "1:3.4.0-2", Source: "openssl"})
	host.Publish(t, saltlab.Package{Name: "libssl", Version: "1:3.4.2-1", Source: "openssl", Security: true,
		Advisory: &saltlab.Advisory{ID: "SA-2026:1", Severity: "Important", CVEs: []string{"CVE-2026-0001"}}})
	host.state(t, "refresh", nil).succeeded(t, nil)

	// Merely to read, rpm and dnf touch SQLite's side files, a lock file and an empty history.
	const files = `find /etc /var/lib /var/cache /var/log -type f ! -path '*salt*' ! -name '*-shm' ! -name '*-wal' ! -name .rpm.lock ! -name history.sqlite -newer /run/mark`
	host.Run(t, "touch", "/run/mark")
	status := host.status(t)
	if changed := host.Run(t, "sh", "-c", files); changed != "" {
		t.Errorf("the scan wrote to:\n%s", changed)
	}

	want := formulaPending{Key: "libssl", Installed: "1:3.4.0-2", Candidate: "1:3.4.2-1", Source: "openssl",
		Security: "yes", State: "installable", Advisories: []string{}, CVEs: []string{}}
	if system.manager != "apt" {
		want.Severity, want.Advisories, want.CVEs = "important", []string{"SA-2026:1"}, []string{"CVE-2026-0001"}
	}
	if status.Contract != ability.Contract || status.Manager != system.manager || status.BootID != host.BootID(t) ||
		status.ListsUpdated == nil || status.PendingCount != 3 || len(status.Installed) != len(host.Installed(t)) {
		t.Fatalf("status = %+v", status)
	}
	// Debian's point releases fix CVEs too.
	ordinary := map[string]string{"apt": "unknown", "dnf": "no", "zypper": "no"}[system.manager]
	if !reflect.DeepEqual(status.Packages[0], want) || status.Packages[1].Security != ordinary {
		t.Errorf("packages = %+v, want %+v and then no security update", status.Packages, want)
	}
	known := host.Call(t, "patchreport.status", map[string]any{"known": []string{status.InstalledHash}})
	if inventory := formulaDecode[formulaStatus](t, known).Installed; inventory != nil {
		t.Errorf("a known inventory was sent again: %v", inventory)
	}

	host.patch(t, map[string]any{"scope": map[string]any{"security_only": true}}, formulaChanges{"libssl": {"1:3.4.0-2", "1:3.4.2-1"}})
	host.patch(t, map[string]any{"scope": map[string]any{"packages": []string{"one"}}}, one)
	host.dryRun(t, map[string]any{"scope": map[string]any{"exclude": []string{"re*"}}}).succeeded(t, nil)
	host.state(t, "apply", map[string]any{"test": true}).previewed(t, rest)
	host.state(t, "apply", nil).succeeded(t, rest)
	if status := host.status(t); status.PendingCount != 0 || len(status.Runs) != 3 || !maps.Equal(status.Runs[0].Changes, rest) {
		t.Errorf("afterwards, status = %+v", status)
	}
}

func formulaFullUpgrade(t *testing.T, host *formulaHost, system formulaSystem) {
	changes := host.outdate(t, "library", "")
	host.Install(t, saltlab.Package{Name: "app", Version: "1.0-1", Depends: []string{"library"}}, saltlab.Package{Name: "rival", Version: "1.0-1"})
	host.Publish(t,
		saltlab.Package{Name: "app", Version: "2.0-1", Depends: []string{"library", "plugin"}, Conflicts: []string{"rival"}},
		saltlab.Package{Name: "plugin", Version: "1.0-1"})
	host.Run(t, "sh", "-c", system.markAutomatic, "library")

	plain := host.dryRun(t, map[string]any{})
	plain.previewed(t, changes)
	if !slices.Equal(plain.Saltern.KeptBack, []string{"app"}) {
		t.Errorf("kept back: %v, want app", plain.Saltern.KeptBack)
	}

	maps.Copy(changes, formulaChanges{"app": {"1.0-1", "2.0-1"}, "plugin": {"", "1.0-1"}, "rival": {"1.0-1", ""}})
	host.patch(t, map[string]any{"mode": "full"}, changes)
	automatic := strings.Fields(host.Run(t, "sh", "-c", system.listAutomatic))
	if !slices.Contains(automatic, "library") || !slices.Contains(automatic, "plugin") || slices.Contains(automatic, "app") {
		t.Errorf("marked as dependencies: %v, want library and plugin but not app", automatic)
	}
}

func formulaPinning(t *testing.T, host *formulaHost, _ formulaSystem) {
	reviewed := host.outdate(t, "tool", "")
	host.dryRun(t, map[string]any{}).previewed(t, reviewed)
	host.Publish(t, saltlab.Package{Name: "tool", Version: "3.0-1"})

	host.send(t, "apply", host.planned(t, reviewed)).succeeded(t, reviewed)
	host.hasVersion(t, "tool", "2.0-1")

	host.Withdraw(t, "tool", "3.0-1")
	host.Publish(t, saltlab.Package{Name: "tool", Version: "4.0-1"})
	host.send(t, "apply", host.planned(t, formulaChanges{"tool": {"2.0-1", "3.0-1"}})).refused(t, "plan_outdated")
	host.hasVersion(t, "tool", "2.0-1")
	host.Withdraw(t, "tool", "4.0-1")
}

func formulaHolds(t *testing.T, host *formulaHost, _ formulaSystem) {
	reviewed := host.outdate(t, "frozen", "")
	host.Refresh(t)
	host.Hold(t, "frozen")

	status := host.status(t)
	if status.PendingCount != 0 || !slices.Equal(status.Held, []string{"frozen"}) || status.Packages[0].State != "held" {
		t.Errorf("status = %+v", status)
	}
	host.send(t, "apply", host.planned(t, reviewed)).refused(t, "plan_outdated")
	host.send(t, "apply", map[string]any{"mode": "full"}).succeeded(t, nil)
	host.hasVersion(t, "frozen", "1.0-1")
}

func formulaConfigFiles(t *testing.T, host *formulaHost, _ formulaSystem) {
	const path = "/etc/agent/agent.conf"
	host.Install(t, saltlab.Package{Name: "agent", Version: "1.0-1", Files: map[string]string{path: "shipped\n"}})
	host.WriteFile(t, path, "edited\n")
	host.Publish(t, saltlab.Package{Name: "agent", Version: "2.0-1", Files: map[string]string{path: "new\n"}})

	state := host.state(t, "apply", nil)

	state.succeeded(t, formulaChanges{"agent": {"1.0-1", "2.0-1"}})
	if text := host.Run(t, "cat", path); text != "edited\n" || !strings.Contains(state.Comment, path) {
		t.Errorf("the file says %q and the result %q", text, state.Comment)
	}
}

func formulaKilledMinion(t *testing.T, host *formulaHost, _ formulaSystem) {
	host.interrupt(t, "slow", func(string) {
		host.Kill(t)
		host.Start(t)
	})
}

// interrupt stops an apply inside a package script, disturbs it, and expects it to finish.
func (h *formulaHost) interrupt(t *testing.T, name string, disturb func(jid string)) {
	t.Helper()
	flag := "/run/" + name
	changes := h.outdate(t, name, "touch "+flag+"; while [ -e "+flag+" ]; do sleep 0.1; done")
	pillar := h.planned(t, changes)
	job := formulaDecode[struct{ JID string }](t, h.lab.Call(t, map[string]any{
		"client": "local_async", "tgt": []string{h.ID}, "tgt_type": "list", "fun": "state.apply",
		"arg": []string{"patch.apply"}, "kwarg": map[string]any{"pillar": map[string]any{"saltern": pillar}},
	}))
	formulaWait(t, "the package script", func() bool { return h.Command("test", "-e", flag).Run() == nil })

	disturb(job.JID)

	if status := h.status(t); !status.Running || status.Runs[0].State != "running" {
		t.Fatalf("during the transaction, status = %+v", status)
	}
	h.send(t, "apply", pillar).refused(t, "repeat")
	h.send(t, "apply", h.planned(t, changes)).refused(t, "busy")
	h.send(t, "reboot", h.ticket(t)).refused(t, "busy")

	h.Run(t, "rm", flag)
	formulaWait(t, "the transaction", func() bool { return !h.status(t).Running })
	status := h.status(t)
	at := slices.IndexFunc(status.Runs, func(run formulaRun) bool { return run.RunID == pillar["run_id"] })
	if at < 0 || status.Runs[at].State != "succeeded" || !maps.Equal(status.Runs[at].Changes, changes) || len(status.HalfConfigured) > 0 {
		t.Fatalf("afterwards, status = %+v", status)
	}
	h.hasVersion(t, name, "2.0-1")
}

func formulaFailingScript(t *testing.T, host *formulaHost, system formulaSystem) {
	changes := host.outdate(t, "broken", "exit 1")
	maps.Copy(changes, host.outdate(t, "sound", ""))

	state := host.send(t, "apply", host.planned(t, changes))

	state.failed(t, "broken")
	status := host.status(t)
	if !maps.Equal(state.Changes, changes) || status.Runs[0].State != "failed" {
		t.Errorf("state = %+v, runs = %+v", state, status.Runs)
	}
	if system.manager == "apt" {
		if !slices.Equal(status.HalfConfigured, []string{"broken"}) {
			t.Errorf("half-configured: %v", status.HalfConfigured)
		}
		host.dryRun(t, map[string]any{}).failed(t, "Repair the host first")
	}
}

func formulaFailedRefresh(t *testing.T, host *formulaHost, system formulaSystem) {
	host.Run(t, "sh", "-c", system.addDeadRepository)

	host.state(t, "refresh", nil).failed(t, "nowhere")
	host.dryRun(t, map[string]any{}).failed(t, "Could not refresh")
	failing := slicex.Filter(host.status(t).Repositories, func(r formulaRepository) bool { return r.Problem != "" })
	if len(failing) != 1 || !strings.Contains(failing[0].URL, "nowhere") {
		t.Errorf("the status has the failing repositories %+v, want only the dead one", failing)
	}
}

func TestFormulaKernelsWithDnf(t *testing.T) {
	lab := saltlab.Start(t, saltlab.Options{FileRoots: []string{formulaRoot}})
	host := formulaMinion(t, lab, "db-01", saltlab.MinionOptions{OS: saltlab.Rocky})
	kernel := func(version string) saltlab.Package {
		return saltlab.Package{Name: "kernel-core", Version: version, Fields: map[string]string{"Provides": "installonlypkg(kernel)"}}
	}
	host.Install(t, kernel("5.14.0-1"))
	host.Run(t, "sed", "-i", "-e", "/^installonly_limit/d", "-e", `/^\[main\]/a installonly_limit=2`, "/etc/dnf/dnf.conf")
	host.Publish(t, kernel("5.14.0-2"))
	host.state(t, "apply", nil).succeeded(t, formulaChanges{"kernel-core": {"5.14.0-1", "5.14.0-2"}})
	host.Publish(t, kernel("5.14.0-3"))

	changes := formulaChanges{"kernel-core": {"5.14.0-2", "5.14.0-3"}}
	host.send(t, "apply", host.planned(t, changes)).refused(t, "plan_outdated")
	changes["kernel-core@5.14.0-1"] = formulaChange{"5.14.0-1", ""}
	host.dryRun(t, map[string]any{}).previewed(t, changes)
	host.send(t, "apply", host.planned(t, changes)).succeeded(t, changes)

	host.hasVersion(t, "kernel-core", "5.14.0-2 5.14.0-3")
	if status := host.status(t); status.PendingCount != 0 || len(status.HalfConfigured) != 0 {
		t.Errorf("status = %+v", status)
	}
}

func TestFormulaRuns(t *testing.T) {
	lab := saltlab.Start(t, saltlab.Options{FileRoots: []string{formulaRoot}})
	host := formulaMinion(t, lab, "web-01", saltlab.MinionOptions{})

	t.Run("late, misdirected, malformed and repeated runs are refused", func(t *testing.T) {
		changes := host.outdate(t, "hello", "")
		for code, fields := range map[string]map[string]any{
			"late":          {"start_by": time.Now().Add(-time.Minute).Unix()},
			"boot_mismatch": {"boot_ids": map[string]string{host.ID: "another boot"}},
			"bad_request":   {"plan": []map[string]string{{"package": "{{ 1 + 1 }}", "old": "1", "new": "2"}}},
		} {
			pillar := host.planned(t, changes)
			maps.Copy(pillar, fields)
			host.send(t, "apply", pillar).refused(t, code)
		}
		host.hasVersion(t, "hello", "1.0-1")

		pillar := host.planned(t, changes)
		host.send(t, "apply", pillar).succeeded(t, changes)
		host.Install(t, saltlab.Package{Name: "hello", Version: "1.0-1"})
		host.Restart(t)
		host.send(t, "apply", pillar).refused(t, "repeat")
		host.hasVersion(t, "hello", "1.0-1")
	})

	t.Run("an empty plan is still a plan when it has passed through Salt", func(t *testing.T) {
		host.outdate(t, "spared", "")
		host.send(t, "apply", host.planned(t, nil)).succeeded(t, nil)
		host.hasVersion(t, "spared", "1.0-1")
	})

	t.Run("versions that look like numbers stay text", func(t *testing.T) {
		host.Install(t, saltlab.Package{Name: "numeric", Version: "1.10"})
		host.Publish(t, saltlab.Package{Name: "numeric", Version: "010"})
		host.patch(t, map[string]any{"scope": map[string]any{"packages": []string{"numeric"}}}, formulaChanges{"numeric": {"1.10", "010"}})
	})

	t.Run("killing the job spares the transaction", func(t *testing.T) {
		host.interrupt(t, "slow", func(jid string) {
			host.Call(t, "saltutil.kill_job", nil, jid)
			formulaWait(t, "the job to end", func() bool { return string(host.Call(t, "saltutil.running", nil)) == "[]" })
		})
	})

	t.Run("with systemd a transaction asks for a scope of its own", func(t *testing.T) {
		// A root has no systemd, so a stand-in notes the options and runs the command.
		host.WriteFile(t, "/usr/bin/systemd-run", "#!/bin/sh\necho $1 $2 >> /run/scopes; shift 3; exec \"$@\"\n")
		host.Run(t, "sh", "-c", "chmod +x /usr/bin/systemd-run; mkdir -p /run/systemd/system")
		defer host.Run(t, "rm", "-r", "/usr/bin/systemd-run", "/run/systemd/system")
		host.send(t, "apply", host.planned(t, nil)).succeeded(t, nil)
		if scopes := host.Run(t, "cat", "/run/scopes"); !strings.Contains(scopes, "--scope --quiet") {
			t.Errorf("systemd-run was given %q", scopes)
		}
	})

	t.Run("a reboot happens once and succeeds only with a new boot", func(t *testing.T) {
		host.state(t, "reboot", nil).refused(t, "bad_request")
		pillar, stale := host.ticket(t), host.ticket(t)
		host.send(t, "reboot", pillar).succeeded(t, nil)
		host.send(t, "reboot", pillar).refused(t, "repeat")
		if run := host.status(t).Runs[0]; run.Kind != "reboot" || run.State != "running" {
			t.Errorf("before the reboot, the run is %+v", run)
		}

		host.Reboot(t)

		if run := host.status(t).Runs[0]; run.RunID != pillar["run_id"] || run.State != "succeeded" {
			t.Errorf("after the reboot, the run is %+v", run)
		}
		host.send(t, "reboot", stale).refused(t, "boot_mismatch")
		if requests := host.RebootRequests(t); len(requests) != 1 || !strings.HasPrefix(requests[0], "shutdown -r +1") {
			t.Errorf("reboot requests: %q", requests)
		}
	})
}
