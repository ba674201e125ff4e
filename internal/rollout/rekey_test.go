package rollout_test

import (
	"testing"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/saltsim"
)

func TestAPlanOutlastsAnUpgradeOfSaltOrOfSaltern(t *testing.T) {
	t.Parallel()
	b := start(t, apptest.Host("web-01"))
	planned := b.plan(t, "web-01")
	b.Sim.SetSalt3008(true)
	wantStatuses(t, b.apply(t, planned.ID), rollout.Succeeded, rollout.HostSucceeded)

	// Earlier releases stored the master's own fingerprints, as this one does if it may not read keys.
	setPerms := func(perms []any) {
		b.Sim.SetPerms(perms)
		_, err := b.Masters[salt.DefaultMaster].Login(t.Context())
		apptest.Must(t, err)
		_, err = b.Fleet.SyncKeys(t.Context(), salt.DefaultMaster)
		apptest.Must(t, err)
	}
	withheld := []any{".*", "@runner", map[string]any{"@wheel": []any{`key\.(list_all|finger)$`}}}
	setPerms(withheld)
	b.Sim.Add(apptest.Host("web-02"))
	setPerms(withheld)
	apptest.Eventually(t, "the scan of web-02", func() bool {
		return apptest.Scalar[int](t, b.DB, "SELECT count(*) FROM scans WHERE outcome = 'ok'") == 2
	})
	planned = b.plan(t, "web-02")
	setPerms(saltsim.AllPerms())
	wantStatuses(t, b.apply(t, planned.ID), rollout.Succeeded, rollout.HostSucceeded)
}
