package rolloutview

import (
	"slices"

	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/vulnerability"
	"github.com/saltern/saltern/templ/ui"
)

// listedCVEs is how many are shown unasked, as a kernel's update can fix hundreds.
const listedCVEs = 20

func (d RolloutDetail) withCVEs() RolloutDetail {
	fixing := d.Fixing()
	d.fixed, d.fixCount = d.CVEs.On(fixing...)
	d.fixing, d.countCVEs = map[int64]bool{}, d.CVEs.Counter()
	for _, host := range fixing {
		d.fixing[host.Ref] = true
	}
	d.allCVEs = !slices.ContainsFunc(d.fixed, func(f rollout.FixedCVE) bool { return !vulnerability.IsCVE(f.ID) })
	return d
}

// cvesInWords is for a count above zero, as in "14 CVEs, 1 exploited".
func (d RolloutDetail) cvesInWords(count rollout.CVECount) string {
	text := ui.Count(count.Total, "CVE")
	if !d.allCVEs && count.Total == 1 {
		text = "1 vulnerability"
	} else if !d.allCVEs {
		text = ui.Number(count.Total) + " vulnerabilities"
	}
	if count.Unknown > 0 {
		text = "at least " + text
	}
	if count.Exploited > 0 {
		text += ", " + ui.Number(count.Exploited) + " exploited"
	}
	return text
}

// cveHeadline claims of a finished rollout only that the fixes were installed, as some may wait for a reboot.
func (d RolloutDetail) cveHeadline() string {
	switch finished := d.Status.Finished(); {
	case finished && d.fixCount.Total == 0:
		return "What it installed fixes no known CVE"
	case finished:
		return "It installed the fixes for " + d.cvesInWords(d.fixCount)
	case d.fixCount.Total == 0:
		return "This plan fixes no known CVE"
	}
	return "This plan fixes " + d.cvesInWords(d.fixCount)
}

func (d RolloutDetail) shownCVEs() []rollout.FixedCVE {
	if d.List.Get("fixes") == "all" {
		return d.fixed
	}
	return d.fixed[:min(len(d.fixed), listedCVEs)]
}

// cvePath leads to the packages for one that only the minions' repositories know.
func cvePath(cve rollout.CVE) string {
	if cve.OwnWord {
		return ui.Path("/packages", "q", cve.ID)
	}
	return ui.VulnerabilityPath(cve.ID)
}
