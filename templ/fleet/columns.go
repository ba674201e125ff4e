package fleetview

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/a-h/templ"

	"github.com/saltern/saltern/internal/clean"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/report"
	"github.com/saltern/saltern/internal/slicex"
	"github.com/saltern/saltern/templ/ui"
)

// column is one fact about a minion, in the export, in the list or in both.
type column struct {
	// exported is its heading in the CSV file, where text fills it.
	exported string
	text     func(fleet.Minion) string
	// place is where it stands in the list, from 1, or 0 if it is not listed.
	place int
	// listed is its heading there, and sort the name in fleet's facts that a click on that sorts by.
	listed, sort, class string
	// cell fills it, if that takes more than text.
	cell func(ui.List, fleet.Minion) templ.Component
	// needsFeeds keeps it out of the list while the vendors' advisories are not in use.
	needsFeeds bool
}

// columns are in the order of the CSV file. Scripts rely on that, so a new one goes last.
func columns() []column {
	type minion = fleet.Minion
	return []column{
		{exported: "Minion", text: func(m minion) string { return m.ID }, place: 1, listed: "Minion", sort: "id", cell: idCell},
		{exported: "Master", text: func(m minion) string { return m.Master }},
		{exported: "Status", text: func(m minion) string { return string(m.Status) }, place: 2, listed: "Status", sort: "status", cell: statusCell},
		{exported: "Stale", text: func(m minion) string { return report.YesNoCell(m.Stale) }},
		{exported: "IP address", text: func(m minion) string { return m.IP }, place: 8, listed: "IP address", sort: "ip", class: "secondary"},
		{text: osOf, place: 7, listed: "Operating system", sort: "os", class: "secondary"},
		{exported: "OS", text: func(m minion) string { return m.OS }},
		{exported: "OS family", text: func(m minion) string { return m.OSFamily }},
		{exported: "OS release", text: func(m minion) string { return m.OSRelease }},
		{exported: "Kernel", text: func(m minion) string { return m.Kernel }},
		{exported: "Kernel release", text: func(m minion) string { return m.KernelRelease }},
		{exported: "Virtualisation", text: func(m minion) string { return m.Virtual }},
		{exported: "CPUs", text: func(m minion) string { return plainNumber(m.CPUs) }},
		{exported: "Memory (MB)", text: func(m minion) string { return plainNumber(m.MemoryMB) }},
		{exported: "Salt version", text: func(m minion) string { return m.SaltVersion }, place: 9, listed: "Salt", sort: "salt", class: "secondary"},
		{exported: "Last seen", text: func(m minion) string { return report.MomentCell(m.LastSeen) }, place: 10, listed: "Last seen", sort: "seen", class: "secondary", cell: seenCell},
		{exported: "Refreshed", text: func(m minion) string { return report.MomentCell(m.Refreshed) }},
		{exported: "Scan", text: func(m minion) string { return string(m.Scan) }},
		{exported: "Scanned", text: func(m minion) string { return report.MomentCell(m.ScannedAt) }},
		{exported: "Updates", text: func(m minion) string { return scanned(m, plainNumber(&m.PendingCount)) }, place: 5, listed: "Updates", sort: "-updates", class: "number", cell: updatesCell},
		{exported: "Security updates", text: func(m minion) string { return scanned(m, plainNumber(m.SecurityCount)) }, place: 4, listed: "Security", sort: "-security", class: "number", cell: securityCell},
		{exported: "Needs reboot", text: func(m minion) string { return scanned(m, report.YesNoCell(m.RebootRequired)) }},
		{exported: "Clean", text: cleanText, place: 3, listed: "Patches", sort: "patches", cell: patchesCell},
		{exported: "Why not", text: func(m minion) string { return strings.Join(slicex.Map(m.Causes(), clean.Cause.Sentence), " ") }},
		{exported: "Vulnerabilities with a fix", text: func(m minion) string { return matched(m, m.Exposure.Fixable()) }, place: 6, listed: "CVEs", sort: "-vulnerabilities", class: "number secondary", cell: vulnerabilitiesCell, needsFeeds: true},
		{exported: "Critical vulnerabilities", text: func(m minion) string { return matched(m, int(m.Exposure.Critical)) }},
		{exported: "Exploited vulnerabilities", text: exploitedText},
		{exported: "Fixes not offered", text: func(m minion) string { return matched(m, int(m.Exposure.NotOffered)) }},
		{exported: "Vulnerabilities without a fix", text: func(m minion) string { return matched(m, int(m.Exposure.NoFix)) }},
		{exported: "Needs restart", text: restartText},
	}
}

func listedColumns(feedsOn bool) []column {
	listed := slicex.Filter(columns(), func(c column) bool { return c.place > 0 && (feedsOn || !c.needsFeeds) })
	slices.SortStableFunc(listed, func(a, b column) int { return a.place - b.place })
	return listed
}

// Sheet has a row for each minion, and is named for a day.
func Sheet(found fleet.Selection, day time.Time) report.Sheet {
	exported := slicex.Filter(columns(), func(c column) bool { return c.exported != "" })
	headings := slicex.Map(exported, func(c column) string { return c.exported })
	return report.Sheet{Filename: "minions-" + day.Format(time.DateOnly) + ".csv", Headings: headings, Fill: func(file report.CSV) error {
		for minions := range found.Batches(postgres.Page{}) {
			for _, minion := range minions {
				if err := file.Row(slicex.Map(exported, func(c column) string { return c.text(minion) })...); err != nil {
					return err
				}
			}
		}
		return nil
	}}
}

func plainNumber[N int | int64](n *N) string {
	if n == nil {
		return ""
	}
	return strconv.FormatInt(int64(*n), 10)
}

// scanned says "unknown" for a figure that no current scan vouches for, as a spreadsheet reads a blank as zero.
func scanned(m fleet.Minion, figure string) string {
	if m.Scan != fleet.ScanOK || figure == "" {
		return "unknown"
	}
	return figure
}

// matched is scanned for a count of vulnerabilities.
func matched(m fleet.Minion, count int) string {
	if !m.Exposure.Known {
		return "unknown"
	}
	return strconv.Itoa(count)
}

func restartText(m fleet.Minion) string {
	if m.StaleServices < 0 {
		return "unknown"
	}
	return scanned(m, report.YesNoCell(m.StaleServices > 0))
}

func exploitedText(m fleet.Minion) string {
	if !m.Exposure.KnowsExploited && m.Exposure.Exploited == 0 {
		return "unknown"
	}
	return matched(m, int(m.Exposure.Exploited))
}

// cleanText is unknown unless the minion is clean or is known to lack something.
func cleanText(m fleet.Minion) string {
	if !m.Verdict.Clean() && !m.Verdict.Lacking() {
		return "unknown"
	}
	return report.YesNoCell(m.Verdict.Clean())
}
