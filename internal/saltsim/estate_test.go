package saltsim_test

import (
	"fmt"
	"reflect"
	"testing"

	"github.com/saltern/saltern/internal/saltsim"
)

func TestEstateIsRepeatableAndHoldsEveryTrouble(t *testing.T) {
	t.Parallel()
	for seed := range uint64(10) {
		estate := saltsim.Estate(40, seed)
		if !reflect.DeepEqual(estate, saltsim.Estate(40, seed)) || reflect.DeepEqual(estate, saltsim.Estate(40, seed+1)) {
			t.Errorf("seed %d does not decide the estate", seed)
		}
		found := map[string]bool{}
		for _, n := range estate {
			found[fmt.Sprint(n.Key, n.Behaviour, n.Synced, n.DeniedTwin)] = true
		}
		for _, want := range []saltsim.Minion{
			{}, {Key: saltsim.Pending}, {Key: saltsim.Rejected}, {Synced: true, DeniedTwin: true},
			{Synced: true, Behaviour: saltsim.Dead}, {Synced: true, Behaviour: saltsim.Slow}, {Synced: true, Behaviour: saltsim.BehindNAT},
			{Synced: true, Behaviour: saltsim.FailingPostinst}, {Synced: true, Behaviour: saltsim.UnsupportedOS},
		} {
			if kind := fmt.Sprint(want.Key, want.Behaviour, want.Synced, want.DeniedTwin); !found[kind] {
				t.Errorf("seed %d has no minion that is %s", seed, kind)
			}
		}
	}
}

func TestEstateSharesPackagesButNoIdentity(t *testing.T) {
	t.Parallel()
	const size = 5000
	ids, addresses, lists := map[string]bool{}, map[any]bool{}, map[*saltsim.Package]bool{}
	for _, n := range saltsim.Estate(size, 1) {
		ids[n.ID], addresses[at(n.Grains["ipv4"], 0)] = true, true
		if len(n.Packages) > 0 {
			lists[&n.Packages[0]] = true
		}
	}
	if len(ids) != size || len(addresses) != size || len(lists) > size/8 {
		t.Errorf("%d ids, %d addresses and %d package lists for %d minions", len(ids), len(addresses), len(lists), size)
	}
}

func TestPatchingOneEstateHostLeavesTheOthers(t *testing.T) {
	t.Parallel()
	estate := saltsim.Instant(saltsim.Estate(200, 1))
	a := start(t, saltsim.Options{}, estate...)
	upToDate := func() int {
		count := 0
		for _, status := range a.run(object{"client": "local", "tgt": "*", "fun": "patchreport.status"}).(object) {
			if at(status, "pending_count") == 0.0 {
				count++
			}
		}
		return count
	}
	before := upToDate()
	if before < 40 || before > 100 {
		t.Errorf("%d of 200 minions are up to date", before)
	}
	for _, n := range estate[:10] {
		same(t, a.state(n.ID, "patch.apply", nil)["result"], `true`)
	}
	same(t, upToDate()-before, `10`)
	if !reflect.DeepEqual(estate, saltsim.Instant(saltsim.Estate(200, 1))) {
		t.Error("the master wrote to the estate that it was given")
	}
}

func BenchmarkEstate(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		master, err := saltsim.Start(saltsim.Options{})
		if err != nil {
			b.Fatal(err)
		}
		master.Add(saltsim.Estate(100_000, 1)...)
		master.Close()
	}
}
