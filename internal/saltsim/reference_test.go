package saltsim_test

import (
	"encoding/json"
	"reflect"
	"slices"
	"testing"

	"github.com/saltern/saltern/internal/saltsim"
)

func TestTheReferenceEstateIsWhatTheBenchmarkSays(t *testing.T) {
	t.Parallel()
	minions := slices.DeleteFunc(saltsim.ReferenceEstate(1000, 1), func(n saltsim.Minion) bool { return n.Behaviour == saltsim.UnsupportedOS })
	var installed, pending, grains int
	names, inventories := map[string]bool{}, map[string]bool{}
	for _, minion := range minions {
		rows, own := minion.Inventory(), make([]byte, 0, 1<<15)
		for i, row := range rows {
			if i > 0 && rows[i-1][0] >= row[0] {
				t.Fatalf("%s lists %s before %s", minion.ID, rows[i-1][0], row[0])
			}
			names[row[0]], own = true, append(append(own, row[0]...), row[2]...)
		}
		encoded, err := json.Marshal(minion.AllGrains())
		if err != nil {
			t.Fatal(err)
		}
		inventories[string(own)] = true
		installed, pending, grains = installed+len(rows), pending+len(minion.Packages), grains+len(encoded)
	}
	n := len(minions)
	for _, figure := range []struct {
		name           string
		got, low, high int
	}{
		{"installed packages a host", installed / n, 600, 610}, {"pending updates a host", pending / n, 29, 33},
		{"bytes of grains a host", grains / n, 5000, 5400}, {"package names", len(names), 4950, 5000}, {"different inventories", len(inventories), n, n},
	} {
		if figure.got < figure.low || figure.got > figure.high {
			t.Errorf("%d %s, want %d to %d", figure.got, figure.name, figure.low, figure.high)
		}
	}
	if again := saltsim.ReferenceEstate(5, 1)[4]; again.ID != minions[4].ID || !reflect.DeepEqual(again.Inventory(), minions[4].Inventory()) {
		t.Error("a smaller estate is not the start of a larger one")
	}
}
