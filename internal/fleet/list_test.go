package fleet_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/saltsim"
)

func TestListSortsFiltersAndPages(t *testing.T) {
	t.Parallel()
	env := searchFleet(t)
	admin := env.User(t, permit.Admin)
	for _, c := range []struct {
		query fleet.Query
		want  string
	}{
		{fleet.Query{Sort: "-id"}, "web rack old new db App"},
		{fleet.Query{Sort: "-status"}, "new App db old rack web"},
		{fleet.Query{Sort: "os"}, "old rack db App web new"},
		{fleet.Query{Sort: "ip"}, "web db App old rack new"},
		{fleet.Query{Sort: "salt"}, "web db App old rack new"},
		{fleet.Query{Sort: "seen", Search: "new,web"}, "web new"},
		{fleet.Query{Sort: "patches"}, "rack db web old App new"},
		{fleet.Query{Sort: "updates"}, "App old db web new rack"},
		{fleet.Query{Sort: "-updates"}, "web db App old new rack"},
		{fleet.Query{Sort: "-security"}, "web App db old new rack"},
		{fleet.Query{Sort: "-updates", Page: postgres.Page{Limit: 2, Offset: 1}}, "db App"},
		{fleet.Query{Status: fleet.Pending}, "new"},
		{fleet.Query{Need: fleet.NeedStaleLists}, "old"},
		{fleet.Query{Patchable: true}, "App db old rack web"},
		{fleet.Query{Sort: "id; drop"}, `error: Minions cannot be sorted by "id; drop".`},
		{fleet.Query{Status: "up"}, `error: There is no status "up".`},
	} {
		if got := searchIDs(t, env, admin, c.query); got != c.want {
			t.Errorf("%+v gives %q, want %q", c.query, got, c.want)
		}
	}

	counts, err := env.Fleet.Count(t.Context(), admin, fleet.Query{Search: "-id:db", Need: fleet.NeedUpdates})
	apptest.Must(t, err)
	got := []int{counts.Matching, counts.Total, counts.ByStatus[fleet.Online], counts.ByNeed[fleet.NeedNothing], counts.ByNeed[fleet.NeedUnknown]}
	if want := []int{1, 5, 4, 1, 2}; !slices.Equal(got, want) {
		t.Errorf("matching, total, online, clean and unknown are %v, want %v", got, want)
	}
	if _, err := env.Fleet.List(t.Context(), env.Limited(t, "view:key:*"), fleet.Query{}); !fault.Is(err, fault.Forbidden) {
		t.Errorf("without view:minion: %v, want Forbidden", err)
	}
}

func TestStaleRowsListsAndScans(t *testing.T) {
	t.Parallel()
	env := apptest.Start(t, apptest.Options{Stopped: true,
		Minions: append(apptest.Hosts("alive", "dying"), saltsim.Minion{ID: "waiting", Key: saltsim.Pending})})
	admin := env.User(t, permit.Admin)
	poll := func(names ...fleet.PollerName) {
		t.Helper()
		for _, name := range names {
			apptest.Must(t, env.Pollers.PollNow(t.Context(), name, salt.DefaultMaster))
		}
	}
	expect := func(when string, listIsStale bool, staleRows string) {
		t.Helper()
		freshness, err := env.Fleet.Freshness(t.Context())
		apptest.Must(t, err)
		if rows := searchIDs(t, env, admin, fleet.Query{Search: "stale:yes"}); freshness.Stale != listIsStale || rows != staleRows {
			t.Errorf("%s: the list is stale: %t, and rows %q; want %t and %q", when, freshness.Stale, rows, listIsStale, staleRows)
		}
	}

	expect("never polled", true, "")
	poll(fleet.PollKeys, fleet.PollPresence)
	expect("grains never polled", true, "alive dying")
	poll(fleet.PollGrains, fleet.PollPatches)
	expect("all polled", false, "")
	env.Advance(8 * time.Minute)
	expect("under ten minutes", false, "")
	env.Advance(3 * time.Minute)
	expect("over ten minutes", true, "alive dying waiting")
	poll(fleet.PollKeys, fleet.PollPresence)
	expect("only grains are old", true, "alive dying")
	env.Sim.SetBehaviour("dying", saltsim.Dead)
	poll(fleet.PollPresence, fleet.PollGrains)
	expect("one host is dead", false, "dying")

	scans := func(when, want string) {
		t.Helper()
		if got := searchIDs(t, env, admin, fleet.Query{Search: "updates:>=0"}); got != want {
			t.Errorf("%s: %q have a current scan, want %q", when, got, want)
		}
	}
	scans("one host is dead", "alive")
	_, err := env.DB.Exec(t.Context(), "UPDATE pollers SET interval_seconds = 120 WHERE name = 'patches'")
	apptest.Must(t, err)
	scans("three intervals have passed", "")
}

func TestBrowseGrainsLeavesLargeValuesInTheDatabase(t *testing.T) {
	t.Parallel()
	host := apptest.Host("big")
	host.Grains = map[string]any{"blob": strings.Repeat("x", 2<<20), "many": map[string]any{"rows": slices.Repeat([]any{"row"}, 20_000)},
		"none": nil, "small": []any{1}, strings.Repeat("z", 5000): 1}
	env := apptest.Start(t, apptest.Options{Minions: []saltsim.Minion{host}})
	minion, err := env.Fleet.Get(t.Context(), env.User(t, permit.Admin), fleet.Name{ID: "big"})
	apptest.Must(t, err)

	top, err := env.Fleet.BrowseGrains(t.Context(), minion, nil, postgres.Page{})
	apptest.Must(t, err)
	byName := map[string]fleet.Grain{}
	for _, grain := range top.Grains {
		byName[grain.Name] = grain
		if len(grain.Name)+len(grain.Text) > 1000 {
			t.Errorf("%.20s brings %d bytes", grain.Name, len(grain.Name)+len(grain.Text))
		}
	}
	if blob, many, small := byName["blob"], byName["many"], byName["small"]; blob.Whole || blob.Bytes < 2<<20 || many.Whole || !many.Nested ||
		!small.Whole || byName["none"].Text != "null" {
		t.Errorf("got %+v", top.Grains)
	}

	rows, err := env.Fleet.BrowseGrains(t.Context(), minion, []string{"many", "rows"}, postgres.Page{Limit: 2, Offset: 9})
	apptest.Must(t, err)
	if rows.Total != 20_000 || len(rows.Grains) != 2 || rows.Grains[1].Name != "10" || rows.Grains[1].Text != "row" {
		t.Errorf("got %+v, want entries 9 and 10 of 20000", rows)
	}
	for _, path := range [][]string{{"blob"}, {"absent"}, {"many", "rows", "x"}} {
		if page, err := env.Fleet.BrowseGrains(t.Context(), minion, path, postgres.Page{}); err != nil || page.Total != 0 {
			t.Errorf("%q has %d entries and error %v, want none", path, page.Total, err)
		}
	}
}
