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
	"github.com/saltern/saltern/internal/console/consoletest"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/test/saltlab"
)

// rolloutHooks returns a file root whose hooks each log their name, and the version of hello, on the minion.
func rolloutHooks(t *testing.T) string {
	t.Helper()
	root := t.TempDir()
	consoletest.Must(t, os.MkdirAll(filepath.Join(root, "patch", "hooks"), 0o755))
	for _, name := range []string{"drain", "health", "undrain"} {
		state := name + ":\n  cmd.run:\n    - name: echo " + name + " $(dpkg-query -W hello | cut -f 2) >> /var/log/hooks\n"
		consoletest.Must(t, os.WriteFile(filepath.Join(root, "patch", "hooks", name+".sls"), []byte(state), 0o644))
	}
	return root
}

func TestRolloutsInWaves(t *testing.T) {
	options := consoleLab()
	options.FileRoots = append(options.FileRoots, rolloutHooks(t))
	lab := saltlab.Start(t, options)
	ids := []string{"web-1", "web-2", "web-3"}
	var minions []*saltlab.Minion
	for _, id := range ids {
		minion := lab.AddMinion(t, id, saltlab.MinionOptions{Installed: []saltlab.Package{{Name: "hello", Version: "1.0"}}, Available: []saltlab.Package{{Name: "hello", Version: "2.0"}}})
		minion.Call(t, "state.apply", map[string]any{"sync_mods": "modules,states"}, "patch.setup")
		minions = append(minions, minion)
	}
	// Only the last minion's upgrade asks for a reboot.
	minions[2].Publish(t, saltlab.Package{Name: "hello", Version: "2.1", Postinst: "touch /run/reboot-required"})
	c := startConsole(t, lab, nil)
	operator, err := c.Accounts.Provision(t.Context(), account.LocalUser{Username: "operator", Password: consoletest.Password, Roles: []string{"operator"}})
	consoletest.Must(t, err)
	consoletest.Eventually(t, "the minions to be listed", func() bool { return consoletest.Scalar[int](t, c.DB, "SELECT count(*) FROM minions WHERE online") == 3 })

	await := func(t *testing.T, id int64, holds func(rollout.Rollout) bool) rollout.Rollout {
		t.Helper()
		for deadline := time.Now().Add(10 * time.Minute); ; time.Sleep(300 * time.Millisecond) {
			found, err := c.Rollouts.Get(t.Context(), operator, id)
			consoletest.Must(t, err)
			if holds(found) {
				return found
			}
			if found.Status.Finished() || found.Status == rollout.Paused || time.Now().After(deadline) {
				t.Fatalf("the rollout is %s (%s): %+v", found.Status, found.Hold, found.Hosts)
			}
		}
	}
	is := func(status rollout.Status) func(rollout.Rollout) bool {
		return func(found rollout.Rollout) bool { return found.Status == status }
	}
	order := func(t *testing.T, options rollout.Options) int64 {
		t.Helper()
		id, err := c.Rollouts.Create(t.Context(), operator, consoletest.Names(ids...), rollout.Scope{})
		consoletest.Must(t, err)
		await(t, id, is(rollout.Planned))
		consoletest.Must(t, c.Rollouts.Confirm(t.Context(), operator, id, rollout.Confirmation{ChangeReference: "CHG-1", Confirmed: true, Options: &options}))
		return id
	}

	t.Run("three waves with hooks and a reboot", func(t *testing.T) {
		id := order(t, rollout.Options{WaveSize: 1, Reboot: rollout.RebootIfNeeded, DrainHook: "drain", HealthHook: "health", UndrainHook: "undrain"})
		await(t, id, func(rollout.Rollout) bool { return len(minions[2].RebootRequests(t)) > 0 })
		minions[2].Reboot(t)
		hosts := await(t, id, is(rollout.Succeeded)).Hosts

		for i, version := range []string{"2.0", "2.0", "2.1"} {
			want := []string{"drain", "1.0", "health", version, "undrain", version}
			if got := strings.Fields(minions[i].Run(t, "cat", "/var/log/hooks")); !slices.Equal(got, want) {
				t.Errorf("%s ran %v, want %v", ids[i], got, want)
			}
			if reboots := len(minions[i].RebootRequests(t)); *hosts[i].Wave != i+1 || hosts[i].Rebooted != (i == 2) || reboots != i/2 {
				t.Errorf("%s was in wave %d, with %d reboots", ids[i], *hosts[i].Wave, reboots)
			}
		}
	})

	t.Run("a failing package pauses it", func(t *testing.T) {
		for _, minion := range minions {
			minion.Publish(t, saltlab.Package{Name: "hello", Version: "3.0", Postinst: "exit 1"})
		}
		hosts := await(t, order(t, rollout.Options{Canary: new(1)}), is(rollout.Paused)).Hosts
		if hosts[0].Status != rollout.HostFailed || !strings.Contains(hosts[0].Message, "hello") {
			t.Errorf("the canary is %s: %s", hosts[0].Status, hosts[0].Message)
		}
		for i, version := range map[int]string{1: "2.0", 2: "2.1"} {
			if got := minions[i].Installed(t)["hello"]; got != version || hosts[i].Status != rollout.HostWaiting {
				t.Errorf("%s is %s with hello %s", ids[i], hosts[i].Status, got)
			}
		}
	})
}
