package report

import (
	"strconv"
	"strings"
	"time"

	"github.com/saltern/saltern/internal/clean"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/slicex"
)

// MinionSheet has a row for each minion, and is named for a day.
func MinionSheet(found fleet.Selection, day time.Time) Sheet {
	headings := []string{"Minion", "Master", "Status", "Stale", "IP address", "OS", "OS family", "OS release", "Kernel", "Kernel release", "Virtualisation",
		"CPUs", "Memory (MB)", "Salt version", "Last seen", "Refreshed", "Scan", "Scanned", "Updates", "Security updates", "Needs reboot",
		"Clean", "Why not"}
	return Sheet{"minions-" + day.Format(time.DateOnly) + ".csv", headings, func(file CSV) error {
		for minions := range found.Batches(postgres.Page{}) {
			for _, minion := range minions {
				if err := file.Row(minionCells(minion)...); err != nil {
					return err
				}
			}
		}
		return nil
	}}
}

// minionCells says "unknown" for patch figures that no current scan vouches for, as a spreadsheet reads a blank as zero.
func minionCells(m fleet.Minion) []string {
	number := func(n *int64) string {
		if n == nil {
			return ""
		}
		return strconv.FormatInt(*n, 10)
	}
	updates, security, reboot := "unknown", "unknown", "unknown"
	if m.Scan == fleet.ScanOK {
		updates, reboot = strconv.Itoa(m.PendingCount), yesNoCell(m.RebootRequired)
		if m.SecurityCount != nil {
			security = strconv.Itoa(*m.SecurityCount)
		}
	}
	return []string{m.ID, m.Master, string(m.Status), yesNoCell(m.Stale), m.IP, m.OS, m.OSFamily, m.OSRelease, m.Kernel, m.KernelRelease, m.Virtual,
		number(m.CPUs), number(m.MemoryMB), m.SaltVersion, momentCell(m.LastSeen), momentCell(m.Refreshed), string(m.Scan), momentCell(m.ScannedAt),
		updates, security, reboot, cleanCell(m), strings.Join(slicex.Map(m.Causes(), clean.Cause.Sentence), " ")}
}

// cleanCell is unknown unless the minion is clean or is known to lack something.
func cleanCell(m fleet.Minion) string {
	if !m.Verdict.Clean() && !m.Verdict.Lacking() {
		return "unknown"
	}
	return yesNoCell(m.Verdict.Clean())
}
