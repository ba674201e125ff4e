package saltsim_test

import (
	"fmt"
	"runtime"
	"slices"
	"testing"

	"github.com/saltern/saltern/internal/saltsim"
)

func TestHostsThatSharePackagesChangeApartAndOldAnswersStay(t *testing.T) {
	t.Parallel()
	host := func(id string, security bool) saltsim.Minion {
		return saltsim.Minion{ID: id, Synced: true, Packages: []saltsim.Package{{Name: "curl", Installed: "1", Candidate: "2", Security: security}}}
	}
	a := start(t, saltsim.Options{}, host("a", false), host("b", false), host("c", true))
	scan := func() string {
		return at(a.run(object{"client": "local_async", "tgt": "*", "fun": "patchreport.status"}), "jid").(string)
	}
	before := scan()
	a.call("a", "pkg.upgrade", nil)
	after := scan()
	for jid, want := range map[string]string{before: "1 1 yes", after: "0 1 yes"} {
		answers := at(a.ok("GET", "/jobs/"+jid, nil), "return", 0)
		if got := fmt.Sprintf("%v %v %v", at(answers, "a", "pending_count"), at(answers, "b", "pending_count"), at(answers, "c", "packages", 0, "security")); got != want {
			t.Errorf("job %s has %q, want %q", jid, got, want)
		}
	}
}

// BenchmarkMemory weighs a master of 10,000 minions, before and after a day of scans.
func BenchmarkMemory(b *testing.B) {
	const size, batch, rounds = 10_000, 100, 48
	live := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc) / size
	}
	for b.Loop() {
		a, empty := start(b, saltsim.Options{LedgerChangesOnly: true}), live()
		var ids []string
		for minion := range saltsim.ReferenceMinions(size, 1) {
			a.Add(minion)
			ids = append(ids, minion.ID)
		}
		b.ReportMetric(live()-empty, "B/minion")
		for range rounds {
			for targets := range slices.Chunk(ids, batch) {
				var known []string
				for _, id := range targets {
					known = append(known, "status of "+id, "packages of "+id)
				}
				a.run(object{"client": "local_async", "tgt": targets, "tgt_type": "list", "fun": "patchreport.status", "kwarg": object{"known": known}})
			}
		}
		b.ReportMetric(live()-empty, "B/minion-after-a-day")
		runtime.KeepAlive(a)
	}
}
