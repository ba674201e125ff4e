package fleet

import (
	"context"
	"regexp"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/saltern/saltern/internal/advisory"
	"github.com/saltern/saltern/internal/postgres"
)

// Exposure counts the vulnerabilities that vendors' advisories show a minion to have. It is stored as JSON, and zero while the feeds are off.
type Exposure struct {
	// Each vulnerability is in one of these.
	FixAvailable int32 `json:"fix_available,omitempty"`
	NotOffered   int32 `json:"not_offered,omitempty"`
	NeedsRestart int32 `json:"needs_restart,omitempty"`
	NoFix        int32 `json:"no_fix,omitempty"`
	Exploited    int32 `json:"exploited,omitempty"`
	// Critical counts those that have a fix. Severities has a bit for the advisory.Rank of each that has one.
	Critical   int32 `json:"critical,omitempty"`
	Severities uint8 `json:"severities,omitempty"`
	// Known says that it had no others. In a Minion, that also takes a current scan.
	Known          bool `json:"known,omitempty"`
	KnowsExploited bool `json:"knows_exploited,omitempty"`
	// Unmatched says that it has been scanned since, which lasts for a moment.
	Unmatched bool `json:"-"`
}

// Fixable counts the vulnerabilities for which a fix has been published.
func (e Exposure) Fixable() int { return int(e.FixAvailable + e.NotOffered + e.NeedsRestart) }

func (r row) matched() bool {
	return r.current() && r.scan.Exposure.Known && !r.scan.Exposure.Unmatched
}

// exposed is what was last seen, until there is evidence against it.
func (r row) exposed(seen bool) truth {
	if seen || r.matched() {
		return truthOf(seen)
	}
	return unknown
}

func (r row) fixableVulnerabilities() int64 {
	if !r.matched() {
		return absent
	}
	return int64(r.scan.Exposure.Fixable())
}

func (r row) exploited() truth {
	if e := r.scan.Exposure; e.Exploited > 0 || e.KnowsExploited {
		return r.exposed(e.Exploited > 0)
	}
	return unknown
}

func severityField(_ *condition, value word) (test, string) {
	operator, operand := value.comparison()
	name := strings.ToLower(operand.String())
	wanted := advisory.Rank(strings.NewReplacer("high", advisory.Important, "medium", advisory.Moderate).Replace(name))
	if wanted == 0 {
		return nil, "one of " + strings.Join(advisory.Severities(), ", ") + ", or a comparison such as >=important"
	}
	var ranks uint8
	for rank := 1; rank <= len(advisory.Severities()); rank++ {
		if satisfies(rank-wanted, operator) == yes {
			ranks |= 1 << rank
		}
	}
	return func(r row) truth { return r.exposed(r.scan.Exposure.Severities&ranks != 0) }, ""
}

var (
	vulnerabilityID = regexp.MustCompile(`^\pL[\pL\pN]*\p{Pd}[\pL\pN\p{Pd}:]{1,80}$`)
	bareCVE         = regexp.MustCompile(`^\d{4}-\d{4,}$`)
)

func cveField(c *condition, value word) (test, string) {
	id := value.String()
	if bareCVE.MatchString(id) {
		id = "CVE-" + id
	}
	if !vulnerabilityID.MatchString(id) {
		return nil, "the id of a CVE or an advisory, such as CVE-2024-6387"
	}
	// The advisories can change while no minion does, so nothing is kept.
	c.passing = true
	affected := c.lookUp("", func(ctx context.Context, conn postgres.Conn, _ *roaring.Bitmap) (*roaring.Bitmap, error) {
		return c.sources.Affected(ctx, conn, id)
	})
	// A scan that the user may not view was never attempted, as far as they can tell.
	return func(r row) truth { return r.exposed(r.scan.Attempted != never && affected.has(r)) }, ""
}
