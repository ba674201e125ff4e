package main

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/saltern/saltern/internal/demo"
	"github.com/saltern/saltern/internal/saltsim"
)

const (
	maxNewHosts  = 10_000
	newHostsFile = "new-hosts.csv"
)

// sceneFlags set up what an evaluator cannot do to a simulated fleet from the console.
type sceneFlags struct {
	NewHosts   int           `help:"Add this many hosts whose keys are pending, and write a list to onboard them with."`
	OfflineFor time.Duration `default:"15m" help:"When every other offline minion comes back. 0 keeps them all away."`
}

func (f sceneFlags) check() error {
	if f.NewHosts < 0 || f.NewHosts > maxNewHosts {
		return fmt.Errorf("--new-hosts must be from 0 to %d", maxNewHosts)
	}
	if f.OfflineFor < 0 {
		return fmt.Errorf("--offline-for must not be negative, but is %s", f.OfflineFor)
	}
	return nil
}

// stage sets the scenes up, and returns what to tell the user about them.
func (f sceneFlags) stage(simulator *saltsim.Master, outage demo.Outage, dir string) (string, error) {
	var told strings.Builder
	if len(outage) > 0 && f.OfflineFor > 0 {
		fmt.Fprintf(&told, "Half of the offline minions, among them %s, come back in %s.\n", outage[0], f.OfflineFor)
	}
	if f.NewHosts == 0 {
		return told.String(), nil
	}
	path := filepath.Join(dir, newHostsFile)
	if err := os.WriteFile(path, []byte(addNewHosts(simulator, f.NewHosts)), 0o600); err != nil {
		return "", fmt.Errorf("write the list of new hosts: %w", err)
	}
	fmt.Fprintf(&told, "To onboard the new hosts, upload %s under Keys > Onboard hosts.\n", path)
	return told.String(), nil
}

// endOutage brings every other offline minion back, when their time has come.
func (f sceneFlags) endOutage(ctx context.Context, simulator *saltsim.Master, outage demo.Outage, began time.Time) {
	if f.OfflineFor == 0 {
		return
	}
	select {
	case <-ctx.Done():
	case <-time.After(time.Until(began.Add(f.OfflineFor))):
		for i := 0; i < len(outage); i += 2 {
			simulator.SetBehaviour(outage[i], saltsim.Healthy)
		}
	}
}

// addNewHosts returns their list as CSV. Like a real one, it also has a host
// whose key is not the expected one, and a host that never turns up.
func addNewHosts(simulator *saltsim.Master, count int) string {
	// The first ten of an estate are healthy.
	models := saltsim.Estate(10, 1)
	var list strings.Builder
	list.WriteString("id,fingerprint\n")
	add := func(id string, number int) {
		host := models[number%len(models)]
		address := fmt.Sprintf("10.250.%d.%d", number/240, 10+number%240)
		host.ID, host.Key, host.Synced, host.Grains = id, saltsim.Pending, false, maps.Clone(host.Grains)
		maps.Copy(host.Grains, map[string]any{"host": id, "fqdn": id + ".example.com", "ipv4": []any{address, "127.0.0.1"},
			"fqdn_ip4": []any{address}, "ip4_interfaces": map[string]any{"eth0": []any{address}}})
		simulator.Add(host)
		fmt.Fprintf(&list, "%s,%s\n", id, simulator.Fingerprint(saltsim.Pending, id))
	}
	for i := range count {
		add(fmt.Sprintf("new-%03d", i+1), i)
	}
	add("new-rebuilt", count)
	simulator.ReplaceKey("new-rebuilt")
	return list.String() + "new-missing,\n"
}
