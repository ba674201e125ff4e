package advisory_test

import (
	"fmt"
	"iter"
	"math/rand/v2"
	"runtime"
	"runtime/metrics"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/advisory"
	"github.com/saltern/saltern/internal/advisory/osvtest"
	"github.com/saltern/saltern/internal/app/apptest"
)

const (
	benchRecords = 70_000
	benchChanges = 300
)

// ubuntuLike returns entries for three releases. One in kernelEvery is about 100 kernels in each. The first few have changed on a later day.
func ubuntuLike(kernelEvery, changed int) iter.Seq[osvtest.Record] {
	words := strings.Fields("a the of in to and allows attackers remote local denial service via crafted file memory buffer overflow function before version could result code")
	return func(yield func(osvtest.Record) bool) {
		random := rand.New(rand.NewPCG(1, 2))
		for i := range benchRecords {
			cve := fmt.Sprintf("CVE-%d-%d", 2010+i%15, 10000+i)
			r := osvtest.Record{ID: "UBUNTU-" + cve, Published: date(1).Add(-time.Duration(i) * time.Hour), Severity: advisory.Severities()[i%3],
				CVSS:  "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:N/I:N/A:H",
				Links: []string{"https://ubuntu.com/security/" + cve, "https://www.cve.org/CVERecord?id=" + cve, fmt.Sprintf("https://example.com/commit/%040x", random.Uint64())}}
			packages, length := []string{fmt.Sprint("package-", random.IntN(6000))}, 20+random.IntN(70)
			if i%kernelEvery == 0 {
				packages, length = nil, 250
				for flavour := range 100 {
					packages = append(packages, fmt.Sprint("linux-flavour", flavour))
				}
			}
			for range length {
				r.Details += words[random.IntN(len(words))] + " "
			}
			build := random.IntN(200)
			if i < changed {
				r.Modified, build = date(2), build+1
			}
			for _, release := range []string{"20.04", "22.04", "24.04"} {
				for n, name := range packages {
					a := osvtest.Affected{Ecosystem: "Ubuntu:" + release + ":LTS", Package: name, Binaries: []string{name, name + "-dev", name + "-doc"},
						Versions: slices.Repeat([]string{"5.15.0-1001.1"}, 20)}
					if (i+n)%3 > 0 {
						a.Fixed = fmt.Sprintf("5.15.0-%d.%d", 1000+build, build+n)
					}
					r.Affected = append(r.Affected, a)
				}
			}
			if !yield(r) {
				return
			}
		}
	}
}

// measure reports how long an import takes, and the most memory that it adds.
func measure(b *testing.B, name string, work func()) {
	runtime.GC()
	inUse := func() uint64 {
		samples := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
		metrics.Read(samples)
		return samples[0].Value.Uint64()
	}
	before, began, done, peak := inUse(), time.Now(), make(chan struct{}), make(chan uint64)
	go func() {
		for most := before; ; most = max(most, inUse()) {
			select {
			case <-done:
				peak <- most
				return
			case <-time.After(10 * time.Millisecond):
			}
		}
	}()
	work()
	close(done)
	b.ReportMetric(time.Since(began).Seconds(), name+"-s")
	b.ReportMetric(float64(<-peak-before)/(1<<20), name+"-MiB")
}

func BenchmarkImport(b *testing.B) {
	for _, kernels := range []int{700, 7000} {
		b.Run(fmt.Sprint(kernels, " kernel records"), func(b *testing.B) {
			for b.Loop() {
				s := localSite(b, "Ubuntu:22.04")
				must(b, osvtest.WriteArchive(s.dir, "Ubuntu", ubuntuLike(benchRecords/kernels, 0)))
				measure(b, "first", s.refresh)
				for _, table := range []string{"advisory_records", "affected_packages"} {
					b.ReportMetric(apptest.Scalar[float64](b, s.db, "SELECT pg_total_relation_size($1::text) / 1048576.0", table), table+"-MiB")
				}
				var changes []osvtest.Record
				for r := range ubuntuLike(benchRecords/kernels, benchChanges) {
					if changes = append(changes, r); len(changes) == benchChanges {
						break
					}
				}
				must(b, osvtest.WriteChanges(s.dir, changes...))
				measure(b, "changes", s.refresh)
				if revision := s.coverage().Revision; revision != 2 {
					b.Fatalf("the revision is %d after two imports", revision)
				}
			}
		})
	}
}
