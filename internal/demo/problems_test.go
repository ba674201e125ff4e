package demo_test

import (
	"slices"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/demo"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/patch"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/saltsim"
)

func TestTheDemoHasAMinionForEachRemedy(t *testing.T) {
	t.Parallel()
	estate := slices.DeleteFunc(saltsim.Instant(demo.Estate(200, time.Now())), func(m saltsim.Minion) bool {
		return m.Grains["example"] == nil && (m.Grains["role"] != "db" || m.Behaviour != saltsim.Healthy)
	})
	env := apptest.Start(t, apptest.Options{Minions: estate})
	admin := env.User(t, permit.Admin)
	for _, search := range []string{"example:update-breaks-service package:nginx", "example:boot-full boot_full:yes", "example:half-configured reason:half_configured",
		"example:held reason:held", "example:dead-repository reason:repository_failing", "example:old-code restart:yes updates:0"} {
		apptest.Eventually(t, search, func() bool {
			counts, err := env.Fleet.Count(t.Context(), admin, fleet.Query{Search: search})
			return err == nil && counts.Matching == 1
		})
	}
	list, err := env.Patch.Repositories(t.Context(), admin, patch.RepositoryQuery{})
	if apptest.Must(t, err); list.Failing != 1 || list.Expiring != 1 || len(list.Releases) != 1 {
		t.Errorf("the repositories are %+v", list)
	}
}
