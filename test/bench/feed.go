package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/saltern/saltern/internal/advisory"
	"github.com/saltern/saltern/internal/advisory/osvtest"
	"github.com/saltern/saltern/internal/saltsim"
	"github.com/saltern/saltern/internal/slicex"
)

const (
	// The feeds have 70,000 records: an entry for each CVE from Debian and Ubuntu, and notices from three other vendors.
	entriesInFeed, noticesInFeed = 29_000, 4_000
	// changedInDay is how many records of each feed a day adds.
	changedInDay = 60
	// kernelFlavours is how many sources one of Ubuntu's kernel records names for each release.
	kernelFlavours = 30
	// exploitedCVE affects the minions that lack the latest openssl.
	exploitedCVE = "CVE-2098-10000"
)

// offering is what one release's repositories have.
type offering struct {
	ecosystem string
	sources   map[string]*offered
}

type offered struct{ binaries, versions []string }

// offerings are by feed and release.
type offerings map[advisory.Feed]map[advisory.Release]*offering

func (all offerings) learn(minion saltsim.Minion) {
	grains := minion.AllGrains()
	release, _ := advisory.ReleaseOf(fmt.Sprint(grains["os"]), fmt.Sprint(grains["osrelease"]))
	feed := release.Feed()
	if all[feed] == nil {
		all[feed] = map[advisory.Release]*offering{}
	}
	if all[feed][release] == nil {
		ecosystem := map[advisory.Feed]string{advisory.Ubuntu: string(release) + ":LTS", advisory.SUSE: "SUSE:Linux Enterprise Server 15 SP7"}[feed]
		all[feed][release] = &offering{cmp.Or(ecosystem, string(release)), map[string]*offered{}}
	}
	sources := all[feed][release].sources
	for _, row := range minion.Inventory() {
		if sources[row[3]] == nil {
			sources[row[3]] = &offered{}
		}
		s := sources[row[3]]
		if !slices.Contains(s.binaries, row[0]) {
			s.binaries = append(s.binaries, row[0])
		}
		if !slices.Contains(s.versions, row[2]) {
			s.versions = append(s.versions, row[2])
			slices.SortFunc(s.versions, func(a, b string) int { return bytes.Compare(feed.Scheme().Key(b), feed.Scheme().Key(a)) })
		}
	}
}

// write puts the feeds in a folder, as they are after some days of changes.
func (all offerings) write(dir string, days int) error {
	now, exploited := time.Now().Truncate(24*time.Hour), map[string]time.Time{}
	for i := range 1400 {
		exploited[fmt.Sprint("CVE-2098-", 10000+i*47)] = now
	}
	err := osvtest.WriteKEV(filepath.Join(dir, "kev.json"), exploited)
	for feed, releases := range all {
		err = errors.Join(err, osvtest.WriteArchive(dir, string(feed), recordsOf(feed, releases, days, now)))
	}
	return err
}

// recordsOf gives a quarter of a feed to the kernel, a quarter to the estate's other packages, and the rest to packages that no minion has.
func recordsOf(feed advisory.Feed, releases map[advisory.Release]*offering, days int, now time.Time) iter.Seq[osvtest.Record] {
	offers := slicex.Map(slices.Sorted(maps.Keys(releases)), func(release advisory.Release) *offering { return releases[release] })
	names, count := slices.Sorted(maps.Keys(offers[0].sources)), noticesInFeed
	updated := slicex.Filter(names, func(name string) bool { return len(offers[0].sources[name].versions) > 1 })
	prefix := map[advisory.Feed]string{advisory.AlmaLinux: "ALSA-2098:", advisory.Rocky: "RLSA-2098:", advisory.SUSE: "SUSE-SU-2098:"}[feed]
	if prefix == "" {
		prefix, count = strings.ToUpper(string(feed))+"-CVE-2098-", entriesInFeed
	}
	return func(yield func(osvtest.Record) bool) {
		random := rand.New(rand.NewPCG(estateSeed, uint64(len(feed)))) //nolint:gosec // It is to repeat.
		for i := range count + days*changedInDay {
			name := [...]string{"linux", names[random.IntN(len(names))], fmt.Sprint("absent-", random.IntN(3000)), fmt.Sprint("absent-", random.IntN(3000))}[i%4]
			// Most were fixed before any minion's version. back is how many versions ago the rest were.
			back, unfixed, recent := random.IntN(6), 0.03, 0.05
			if name == "linux" {
				unfixed, recent = 0.10, 0.20
			} else if i%16 == 1 {
				name, recent = updated[random.IntN(len(updated))], 0.25
			}
			roll := random.Float64()
			if i == 0 || i >= count {
				back, roll = 0, unfixed
			}
			if i == 0 {
				name = "openssl"
			}
			record := osvtest.Record{ID: fmt.Sprint(prefix, 10000+i), CVEs: []string{fmt.Sprint("CVE-2098-", 10000+i)}, Summary: name + " security update",
				Details: prose(random, 40+random.IntN(100)), Severity: []string{"low", "moderate", "moderate", "moderate", "important"}[random.IntN(5)],
				Published: now.AddDate(0, 0, -2-back*25)}
			if random.IntN(50) == 0 {
				record.Severity, record.CVSS = map[bool]string{false: "critical"}[feed == advisory.Debian], "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:H/A:H"
			}
			for range 2 + random.IntN(4) {
				record.Links = append(record.Links, fmt.Sprintf("https://git.example.org/%s/commit/%016x", name, random.Uint64()))
			}
			for _, offer := range offers {
				affected, source := osvtest.Affected{Ecosystem: offer.ecosystem, Package: name, Fixed: fmt.Sprint("0~", random.IntN(200), "-1")}, offer.sources[name]
				switch {
				case roll < unfixed && count == entriesInFeed:
					affected.Fixed = ""
				case roll < unfixed+recent && source != nil && len(source.versions) > 1:
					affected.Fixed = source.versions[min(back, len(source.versions)-1)]
				}
				record.Affected = append(record.Affected, spread(feed, affected, source)...)
			}
			if !yield(record) {
				return
			}
		}
	}
}

// spread names the packages as the feed's vendor does.
func spread(feed advisory.Feed, affected osvtest.Affected, source *offered) []osvtest.Affected {
	names := []string{affected.Package}
	if source != nil && !feed.NamesSources() {
		names = source.binaries
	}
	for i := 1; feed == advisory.Ubuntu && affected.Package == "linux" && i < kernelFlavours; i++ {
		names = append(names, fmt.Sprint("linux-flavour", i))
	}
	return slicex.Map(names, func(name string) osvtest.Affected { affected.Package = name; return affected })
}

// prose compresses about as well as a real description.
func prose(random *rand.Rand, words int) string {
	common := strings.Fields("the a in of to when is an that could allow attacker local remote denial service memory buffer function crafted via before after issue")
	var text strings.Builder
	for range words {
		if text.WriteString(common[random.IntN(len(common))] + " "); random.IntN(3) == 0 {
			text.WriteString(strconv.FormatUint(random.Uint64N(1<<30), 36) + " ")
		}
	}
	return text.String()
}
