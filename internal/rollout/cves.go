package rollout

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/saltern/saltern/internal/advisory"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/rollout/store"
	"github.com/saltern/saltern/internal/slicex"
)

// CVE is a vulnerability that a plan fixes, as it was known at the dry run. One that has no CVE goes by its advisory's id.
type CVE struct {
	ID        string `json:"id"`
	Severity  string `json:"severity,omitempty"`
	Exploited bool   `json:"exploited,omitempty"`
	// OwnWord means that no feed said so, but only the minions' repositories.
	OwnWord bool `json:"own_word,omitempty"`
}

// cveSet is what one upgrade fixes. It is stored once, however many minions and rollouts have that upgrade.
type cveSet struct{ digest, encoded string }

// cveSetOf is nil for none.
func cveSetOf(cves []CVE) *cveSet {
	if len(cves) == 0 {
		return nil
	}
	for i := range cves {
		cves[i].ID = postgres.Text(cves[i].ID)
	}
	encoded, _ := json.Marshal(cves) // it is only text
	return &cveSet{postgres.Digest(string(encoded)), string(encoded)}
}

// storeCVEs records what the plans of some minions fix, as the inventory that tells it is about to change.
func storeCVEs(ctx context.Context, conn postgres.Conn, rolloutID int64, exposures map[int64]scopedExposure) error {
	ids, queries := map[*cveSet]int32{}, store.New(conn)
	for _, seen := range exposures {
		for _, set := range seen.fixes {
			ids[set] = 0
		}
	}
	delete(ids, nil)
	sets := slices.Collect(maps.Keys(ids))
	stored, err := postgres.InternByDigest(ctx, conn, "SELECT id FROM cve_sets WHERE digest = wanted", sets, func(set *cveSet) string { return set.digest },
		func(digests []string, missing []*cveSet) error {
			return queries.InsertCVESets(ctx, store.InsertCVESetsParams{Digests: digests, Sets: slicex.Map(missing, func(set *cveSet) string { return set.encoded })})
		})
	if err != nil {
		return fmt.Errorf("store what upgrades fix: %w", err)
	}
	for i, set := range sets {
		ids[set] = stored[i]
	}
	var rows []store.SaveCVEsParams
	for _, ref := range slices.Sorted(maps.Keys(exposures)) {
		own := slicex.Map(slicex.Filter(exposures[ref].fixes, func(set *cveSet) bool { return set != nil }), func(set *cveSet) int32 { return ids[set] })
		if len(own) > 0 || exposures[ref].unknown == "" {
			rows = append(rows, store.SaveCVEsParams{RolloutID: rolloutID, MinionRef: ref, CveSets: slicex.Union(own), CvesKnown: exposures[ref].unknown == ""})
		}
	}
	if len(rows) == 0 {
		return nil
	}
	if err := queries.SaveCVEs(ctx, rows).Close(); err != nil {
		return fmt.Errorf("record what the plans fix: %w", err)
	}
	return nil
}

// CVEs tells what the plans of a rollout's minions fix.
type CVEs struct {
	// all are the most urgent first. A set holds places in that.
	all    []CVE
	sets   map[int32][]int
	byHost map[int64]store.PlannedCVEsRow
}

// loadCVEs reads nothing about other minions than hosts.
func loadCVEs(ctx context.Context, conn postgres.Conn, rolloutID int64, hosts []Host) (CVEs, error) {
	c := CVEs{sets: map[int32][]int{}, byHost: map[int64]store.PlannedCVEsRow{}}
	planned := slicex.Filter(hosts, func(host Host) bool { return len(host.Plan) > 0 })
	if len(planned) == 0 {
		return c, nil
	}
	rows, err := store.New(conn).PlannedCVEs(ctx, store.PlannedCVEsParams{RolloutID: rolloutID, Refs: refsOf(planned)})
	if err != nil {
		return c, fmt.Errorf("read what the plans fix: %w", err)
	}
	for _, row := range rows {
		c.byHost[row.MinionRef] = row
		for _, id := range row.CveSets {
			c.sets[id] = nil
		}
	}
	if len(c.sets) == 0 {
		return c, nil
	}
	stored, err := store.New(conn).CVESets(ctx, slices.Collect(maps.Keys(c.sets)))
	if err != nil {
		return c, fmt.Errorf("read what upgrades fix: %w", err)
	}
	decoded, merged := map[int32][]CVE{}, map[string]CVE{}
	for _, set := range stored {
		var cves []CVE
		if err := json.Unmarshal(set.Cves, &cves); err != nil {
			return c, fmt.Errorf("read what upgrades fix: %w", err)
		}
		decoded[set.ID] = cves
		for _, cve := range cves {
			if other, met := merged[cve.ID]; met {
				cve = CVE{cve.ID, advisory.Worse(cve.Severity, other.Severity), cve.Exploited || other.Exploited, cve.OwnWord && other.OwnWord}
			}
			merged[cve.ID] = cve
		}
	}
	c.all = slices.SortedFunc(maps.Values(merged), func(a, b CVE) int {
		return cmp.Or(b.urgency()-a.urgency(), strings.Compare(b.ID, a.ID))
	})
	places := make(map[string]int, len(c.all))
	for i, cve := range c.all {
		places[cve.ID] = i
	}
	for id, cves := range decoded {
		c.sets[id] = slicex.Map(cves, func(cve CVE) int { return places[cve.ID] })
	}
	return c, nil
}

func (c CVE) urgency() int {
	if c.Exploited {
		return len(advisory.Severities()) + 1 + advisory.Rank(c.Severity)
	}
	return advisory.Rank(c.Severity)
}

// FixedCVE is a vulnerability, and on how many minions it is fixed.
type FixedCVE struct {
	CVE
	Minions int
}

// CVECount says how many vulnerabilities are fixed on some minions.
type CVECount struct {
	Total, Exploited int
	// Known counts the minions that a feed covered, and Unknown those whose plans may fix more.
	Known, Unknown int
}

// Said reports whether there is anything to tell. A count that is not known is never zero.
func (c CVECount) Said() bool { return c.Total > 0 || c.Known > 0 && c.Unknown == 0 }

// On returns what the plans of some minions fix, the most urgent first.
func (c CVEs) On(hosts ...Host) (fixed []FixedCVE, count CVECount) {
	// last holds the latest minion that had each, which may have it in several packages.
	minions, last := make([]int32, len(c.all)), make([]int32, len(c.all))
	for i, host := range hosts {
		if c.byHost[host.Ref].CvesKnown {
			count.Known++
		}
		for _, set := range c.byHost[host.Ref].CveSets {
			for _, place := range c.sets[set] {
				if number := int32(i + 1); last[place] != number {
					minions[place], last[place] = minions[place]+1, number
				}
			}
		}
	}
	for place, cve := range c.all {
		if minions[place] > 0 {
			fixed = append(fixed, FixedCVE{cve, int(minions[place])})
		}
	}
	count.Total, count.Exploited, count.Unknown = len(fixed), slicex.Count(fixed, func(f FixedCVE) bool { return f.Exploited }), len(hosts)-count.Known
	return fixed, count
}

// Counter returns what counts for one minion after another, far faster than On.
func (c CVEs) Counter() func(Host) CVECount {
	last, number := make([]int, len(c.all)), 0
	return func(host Host) CVECount {
		own, count := c.byHost[host.Ref], CVECount{Unknown: 1}
		if number++; own.CvesKnown {
			count = CVECount{Known: 1}
		}
		for _, set := range own.CveSets {
			for _, place := range c.sets[set] {
				if last[place] == number {
					continue
				}
				last[place], count.Total = number, count.Total+1
				if c.all[place].Exploited {
					count.Exploited++
				}
			}
		}
		return count
	}
}

// Fixing returns the minions whose plans count towards what the rollout fixes: those that installed theirs, or still may.
func (r Rollout) Fixing() []Host {
	return slicex.Filter(r.Hosts, func(host Host) bool {
		if host.did(StageApply) {
			// A site's own state may leave some of its plan, and so does a version that is gone.
			return (host.Pinned() || !host.Has(NotChanged)) && !host.Has(VersionGone)
		}
		return len(host.Plan) > 0 && !host.Outdated() && (host.Status == HostPlanned || host.Status == HostWaiting || host.Status.InFlight()) && !r.Status.Finished()
	})
}
