//go:build realsalt

package realsalt_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/account"
	"github.com/saltern/saltern/internal/app"
	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/patch"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/test/saltlab"
)

// rolloutHooks returns a file root whose hooks each log their name, and the version of hello, on the minion.
func rolloutHooks(t *testing.T) string {
	t.Helper()
	root := t.TempDir()
	apptest.Must(t, os.MkdirAll(filepath.Join(root, "patch", "hooks"), 0o755))
	for _, name := range []string{"drain", "health", "undrain"} {
		state := name + ":\n  cmd.run:\n    - name: echo " + name + " $(dpkg-query -W hello | cut -f 2) >> /var/log/hooks\n"
		apptest.Must(t, os.WriteFile(filepath.Join(root, "patch", "hooks", name+".sls"), []byte(state), 0o644))
	}
	return root
}

// desk is an operator at a console.
type desk struct {
	*app.Console
	operator permit.Actor
}

func openDesk(t *testing.T, lab *saltlab.Lab, minions int, shape ...func(*app.Options)) desk {
	t.Helper()
	c := startConsole(t, lab, nil, shape...)
	operator, err := c.Accounts.Provision(t.Context(), account.LocalUser{Username: "operator", Password: apptest.Password, Roles: []string{"operator"}})
	apptest.Must(t, err)
	apptest.Eventually(t, "the minions to be listed", func() bool {
		return apptest.Scalar[int](t, c.DB, "SELECT count(*) FROM minions WHERE online") == minions
	})
	return desk{c, operator}
}

func (d desk) await(t *testing.T, id int64, holds func(rollout.Rollout) bool) rollout.Rollout {
	t.Helper()
	for deadline := time.Now().Add(10 * time.Minute); ; time.Sleep(300 * time.Millisecond) {
		found, err := d.Rollouts.Get(t.Context(), d.operator, id)
		apptest.Must(t, err)
		if holds(found) {
			return found
		}
		if found.Status.Finished() || found.Status == rollout.Paused || time.Now().After(deadline) {
			t.Fatalf("the rollout is %s (%s): %+v", found.Status, found.Wait.Text, found.Hosts)
		}
	}
}

func hasStatus(status rollout.Status) func(rollout.Rollout) bool {
	return func(found rollout.Rollout) bool { return found.Status == status }
}

func (d desk) plan(t *testing.T, scope rollout.Scope, ids ...string) int64 {
	t.Helper()
	id, err := d.Rollouts.Create(t.Context(), d.operator, apptest.Names(ids...), scope)
	apptest.Must(t, err)
	d.await(t, id, hasStatus(rollout.Planned))
	return id
}

func (d desk) confirm(t *testing.T, id int64, options rollout.Options) int64 {
	t.Helper()
	apptest.Must(t, d.Rollouts.Confirm(t.Context(), d.operator, id, rollout.Confirmation{ChangeReference: "CHG-1", Confirmed: true, Options: &options}))
	return id
}

func TestRolloutsInWaves(t *testing.T) {
	options := consoleLab()
	options.FileRoots = append(options.FileRoots, rolloutHooks(t))
	lab := saltlab.Start(t, options)
	ids := []string{"web-1", "web-2", "web-3"}
	var minions []*saltlab.Minion
	for _, id := range ids {
		minion := lab.AddMinion(t, id, saltlab.MinionOptions{Installed: []saltlab.Package{{Name: "hello", Version: "1.0"}}, Available: []saltlab.Package{{Name: "hello", Version: "2.0"}}})
		minion.Call(t, "state.apply", nil, "patch.setup")
		minions = append(minions, minion)
	}
	// Only the last minion's upgrade asks for a reboot.
	minions[2].Publish(t, saltlab.Package{Name: "hello", Version: "2.1", Postinst: "touch /run/reboot-required"})
	desk := openDesk(t, lab, len(ids))

	t.Run("three waves with hooks and a reboot", func(t *testing.T) {
		id := desk.confirm(t, desk.plan(t, rollout.Scope{}, ids...), rollout.Options{WaveSize: 1, Reboot: rollout.RebootIfNeeded, DrainHook: "drain", HealthHook: "health", UndrainHook: "undrain"})
		desk.await(t, id, func(rollout.Rollout) bool { return len(minions[2].RebootRequests(t)) > 0 })
		minions[2].Reboot(t)
		hosts := desk.await(t, id, hasStatus(rollout.Succeeded)).Hosts

		for i, version := range []string{"2.0", "2.0", "2.1"} {
			want := []string{"drain", "1.0", "health", version, "undrain", version}
			if got := strings.Fields(minions[i].Run(t, "cat", "/var/log/hooks")); !slices.Equal(got, want) {
				t.Errorf("%s ran %v, want %v", ids[i], got, want)
			}
			if reboots := len(minions[i].RebootRequests(t)); *hosts[i].Wave != i+1 || hosts[i].Rebooted() != (i == 2) || reboots != i/2 {
				t.Errorf("%s was in wave %d, with %d reboots", ids[i], *hosts[i].Wave, reboots)
			}
		}
	})

	t.Run("a failing package pauses it", func(t *testing.T) {
		for _, minion := range minions {
			minion.Publish(t, saltlab.Package{Name: "hello", Version: "3.0", Postinst: "exit 1"})
		}
		hosts := desk.await(t, desk.confirm(t, desk.plan(t, rollout.Scope{}, ids...), rollout.Options{Canary: new(1)}), hasStatus(rollout.Paused)).Hosts
		if hosts[0].Status != rollout.HostFailed || !strings.Contains(hosts[0].Message(), "hello") {
			t.Errorf("the canary is %s: %s", hosts[0].Status, hosts[0].Message())
		}
		for i, version := range map[int]string{1: "2.0", 2: "2.1"} {
			if got := minions[i].Installed(t)["hello"]; got != version || hosts[i].Status != rollout.HostWaiting {
				t.Errorf("%s is %s with hello %s", ids[i], hosts[i].Status, got)
			}
		}
	})
}

func TestRolloutsOnEveryPackageManager(t *testing.T) {
	const busy = "/run/installing"
	lab := saltlab.Start(t, consoleLab())
	ids := []string{"apt-01", "dnf-01", "zypper-01"}
	var minions []*saltlab.Minion
	for i, system := range []saltlab.OS{saltlab.Debian, saltlab.Rocky, saltlab.SUSE} {
		minion := lab.AddMinion(t, ids[i], saltlab.MinionOptions{OS: system,
			Installed: []saltlab.Package{{Name: "secure", Version: "1.0-1"}, {Name: "named", Version: "1.0-1"}, {Name: "slow", Version: "1.0-1"}},
			Available: []saltlab.Package{{Name: "secure", Version: "2.0-1", Security: true}, {Name: "named", Version: "2.0-1"},
				{Name: "slow", Version: "2.0-1", Postinst: "touch " + busy + "; while [ -e " + busy + " ]; do sleep 0.1; done"}}})
		minion.Call(t, "state.apply", nil, "patch.setup")
		minions = append(minions, minion)
	}
	desk := openDesk(t, lab, len(ids))
	wantInstalled := func(id int64, want string) {
		t.Helper()
		for i, host := range desk.await(t, id, hasStatus(rollout.Succeeded)).Hosts {
			has := minions[i].Installed(t)
			if got := has["secure"] + " " + has["named"] + " " + has["slow"]; got != want || len(host.Result) != 1 {
				t.Errorf("%s has %s after the result %v, want %s", host.ID, got, host.Result, want)
			}
		}
	}

	wantInstalled(desk.confirm(t, desk.plan(t, rollout.Scope{SecurityOnly: true}, ids...), rollout.Options{}), "2.0-1 1.0-1 1.0-1")
	wantInstalled(desk.confirm(t, desk.plan(t, rollout.Scope{Packages: []string{"named"}}, ids...), rollout.Options{}), "2.0-1 2.0-1 1.0-1")

	// Newer versions appear after the dry run, and each minion is killed inside the package's script.
	id := desk.plan(t, rollout.Scope{}, ids...)
	for _, minion := range minions {
		minion.Publish(t, saltlab.Package{Name: "slow", Version: "3.0-1"}, saltlab.Package{Name: "named", Version: "3.0-1"})
	}
	desk.confirm(t, id, rollout.Options{})
	for _, minion := range minions {
		desk.await(t, id, func(rollout.Rollout) bool { return minion.Command("test", "-e", busy).Run() == nil })
		minion.Kill(t)
		minion.Run(t, "rm", busy)
		minion.Start(t)
	}
	wantInstalled(id, "2.0-1 2.0-1 2.0-1")
}

func TestRolloutsReportDeadRepositoriesAndKeptFiles(t *testing.T) {
	const conf, repository = "/etc/agent.conf", "/srv/repository"
	agent := func(version string) []saltlab.Package {
		return []saltlab.Package{{Name: "agent", Version: version, Files: map[string]string{conf: version + "\n"}}}
	}
	lab := saltlab.Start(t, consoleLab())
	minion := lab.AddMinion(t, "web-1", saltlab.MinionOptions{Installed: agent("1.0"), Available: agent("2.0")})
	minion.Call(t, "state.apply", nil, "patch.setup")
	minion.WriteFile(t, conf, "edited\n")
	desk := openDesk(t, lab, 1)
	dryRun := func(ending rollout.Status) patch.Report {
		t.Helper()
		id, err := desk.Rollouts.Create(t.Context(), desk.operator, apptest.Names("web-1"), rollout.Scope{})
		apptest.Must(t, err)
		desk.await(t, id, hasStatus(ending))
		apptest.Eventually(t, "a scan after the dry run", func() bool {
			return apptest.Scalar[bool](t, desk.DB, "SELECT EXISTS (SELECT FROM scans WHERE attempted_at >= refresh_at)")
		})
		report, err := desk.Patch.Report(t.Context(), desk.operator, fleet.Name{ID: "web-1"})
		apptest.Must(t, err)
		t.Logf("scan %s, %d pending, refresh error %q", report.Minion.Scan, report.Minion.PendingCount, report.RefreshError)
		return report
	}

	host := desk.await(t, desk.confirm(t, desk.plan(t, rollout.Scope{}, "web-1"), rollout.Options{}), hasStatus(rollout.Succeeded)).Hosts[0]
	if want := "Local configuration files were kept in place of new versions: " + conf + "."; host.Message() != want {
		t.Errorf("the minion says %q, want %q", host.Message(), want)
	}
	if got := strings.Fields(minion.Run(t, "cat", conf, conf+".dpkg-dist")); !slices.Equal(got, []string{"edited", "2.0"}) {
		t.Errorf("the file and its new version hold %v", got)
	}

	minion.Run(t, "mv", repository, repository+".away")
	if report := dryRun(rollout.Failed); report.Minion.Scan != fleet.ScanOK || report.Minion.PendingCount != 0 || !strings.Contains(report.RefreshError, repository) {
		t.Errorf("with a dead repository: %+v", report)
	}
	minion.Run(t, "mv", repository+".away", repository)
	if report := dryRun(rollout.Succeeded); report.RefreshError != "" {
		t.Errorf("after a good dry run: %+v", report)
	}
}
