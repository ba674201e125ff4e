package fleet_test

import (
	"testing"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/keys"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/saltsim"
)

func TestAMachineThatTakesOverAnIDDoesNotInheritItsScan(t *testing.T) {
	t.Parallel()
	env := apptest.Start(t, apptest.Options{Minions: []saltsim.Minion{{ID: "web-01", Synced: true, DeniedTwin: true}}})
	env.Stop()
	admin := env.User(t, "admin")
	apptest.Must(t, env.Keys.Act(t.Context(), admin, keys.Delete, keys.Selector{ID: "web-01", Bucket: salt.Accepted}))
	apptest.Must(t, env.Keys.Act(t.Context(), admin, keys.Accept, keys.Selector{ID: "web-01", Bucket: salt.Denied}))
	apptest.Must(t, env.Fleet.RecordPresence(t.Context(), salt.DefaultMaster, []string{"web-01"}, nil))

	minion, err := env.Fleet.Get(t.Context(), admin, fleet.Name{ID: "web-01"})
	apptest.Must(t, err)
	if minion.Status != fleet.Online || minion.Scan != fleet.ScanStale {
		t.Errorf("the newcomer is %s with a scan that is %s, want online and stale", minion.Status, minion.Scan)
	}
}
