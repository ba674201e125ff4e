package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/demo"
	"github.com/saltern/saltern/internal/hostlist"
	"github.com/saltern/saltern/internal/saltsim"
)

func TestDemoStagesNewAndReturningHosts(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	estate := []saltsim.Minion{{ID: "back", Behaviour: saltsim.Dead}, {ID: "gone", Behaviour: saltsim.Dead}}
	simulator, _, err := startSimulator(estate, dir)
	apptest.Must(t, err)
	t.Cleanup(simulator.Close)
	scene, outage := sceneFlags{NewHosts: 12, OfflineFor: time.Millisecond}, demo.Outage{"back", "gone"}
	told, err := scene.stage(simulator, outage, dir)
	apptest.Must(t, err)
	if !strings.Contains(told, "among them back,") || !strings.Contains(told, filepath.Join(dir, newHostsFile)) {
		t.Errorf("the demo says %q", told)
	}

	content, err := os.ReadFile(filepath.Join(dir, newHostsFile))
	apptest.Must(t, err)
	list, err := hostlist.Read(content)
	apptest.Must(t, err)
	var unverified []string
	for _, host := range list.Hosts {
		if host.Fingerprint == "" || host.Fingerprint != simulator.Fingerprint(saltsim.Pending, host.ID) {
			unverified = append(unverified, host.ID)
		}
	}
	if got := strings.Join(unverified, " "); len(list.Hosts) != 14 || got != "new-rebuilt new-missing" {
		t.Errorf("of %d hosts, these match no pending key: %s", len(list.Hosts), got)
	}

	isDead := func(id string) bool {
		minion, _ := simulator.Minion(id)
		return minion.Behaviour == saltsim.Dead
	}
	scene.endOutage(t.Context(), simulator, outage, time.Now())
	if isDead("back") || !isDead("gone") {
		t.Error("it is not every other offline minion that came back")
	}
}
