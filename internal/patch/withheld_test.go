package patch_test

import (
	"slices"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/patch"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/saltsim"
)

func TestWhatAScanCannotVouchForIsNotHidden(t *testing.T) {
	t.Parallel()
	held := apptest.Host("held")
	held.Package("openssl").Held = true
	env := apptest.Start(t, apptest.Options{Minions: []saltsim.Minion{held, apptest.Host("plain"),
		{ID: "clean", Synced: true, ListsAge: time.Hour}, {ID: "unrefreshed", Synced: true, ListsAge: time.Hour, RefreshFails: true}}})
	admin := env.User(t, "admin")

	targets, err := env.Patch.Targets(t.Context(), admin, patch.PackageQuery{Name: "openssl"})
	apptest.Must(t, err)
	affected, err := env.Patch.Affected(t.Context(), admin, patch.PackageQuery{Name: "openssl"})
	apptest.Must(t, err)
	var withheld []string
	for minions := range affected.Withheld.Batches(postgres.Page{}) {
		for _, minion := range minions {
			withheld = append(withheld, minion.ID)
		}
	}
	if !slices.Equal(fleet.NamedIDs(targets.Minions), []string{"plain"}) || !slices.Equal(withheld, []string{"held"}) {
		t.Errorf("patching openssl everywhere covers %v and names %v as withheld", targets.Minions, withheld)
	}

	_, err = env.Patch.Refresh(t.Context(), admin, apptest.Names("unrefreshed"))
	apptest.Must(t, err)
	apptest.Eventually(t, "only the minion whose refresh did not fail to count as up to date", func() bool {
		clean, err := env.Fleet.List(t.Context(), admin, fleet.Query{Need: fleet.NeedNothing})
		apptest.Must(t, err)
		return len(clean) == 1 && clean[0].ID == "clean"
	})
}
