package fleet

import (
	"unique"

	"github.com/saltern/saltern/internal/ability"
	"github.com/saltern/saltern/internal/clean"
	"github.com/saltern/saltern/internal/slicex"
)

// This file declares every fact that minions are listed, searched or sorted by.
//
// To add one from a grain, give it a field in System or Machine, a row in facts, and a migration that
// adds its column to minions and fills it. One from a scan has a field in Figures, which patch.ReadScans fills, and a row.
// A row in templ/fleet/columns.go then puts it on the Minions list and in its export.

// System is what a minion's grains say that many minions have in common.
type System struct {
	OS, OSFamily, OSRelease        string
	Kernel, KernelRelease, Virtual string
	SaltVersion                    string
}

// Machine is what they say of this one alone.
type Machine struct {
	// Addresses are all that it can be reached at, the one to show first.
	Addresses      []string
	FQDN           string
	CPUs, MemoryMB *int64
}

// Figures are what a minion's scans found that is shown as it is stored.
type Figures struct {
	// WithheldCount is how many held updates are, or may be, security ones.
	PendingCount, KeptBackCount, HeldCount, WithheldCount int
	NeedsSetup, PatchingNeeded, RebootRequired, BootFull  bool
	// StaleServices is how many services run old code. It is negative when the host cannot tell.
	StaleServices int32
	// Can is what its last good scan showed that it can do.
	Can      ability.Set
	Exposure Exposure
}

// LastScan is what is stored of a minion's latest scan, and of its last good one. There may be 100,000, so it is kept small.
type LastScan struct {
	Figures
	Outcome                                  Scan
	Failure                                  *Failure
	Attempted, Good, Oldest, Lists, Upgraded moment
	Source                                   unique.Handle[clean.Source]
	// Security is negative when the host cannot tell.
	Security int32
	// BeingPatched says that the figures are from before an apply.
	HalfConfigured, BeingPatched, RefreshFailed bool
}

// Failure is why a scan failed.
type Failure struct{ Kind, Text string }

// fact has the names, parted by spaces, that searches know it by, and the name that lists are sorted by. Either may be empty.
type fact struct {
	search, sort string
	kind
}

func facts() []fact {
	return []fact{
		{"id", "id", kind{field: textField(func(r row) string { return r.id }), compare: byID}},
		{"master", "", text(func(r row) string { return r.master })},
		{"status", "status", kind{field: choiceField(statusTests), compare: byNumber(func(r row) int64 { return int64(r.status) })}},
		{"stale", "", kind{field: staleField}},
		{"seen", "seen", age(row.seenAt)},
		{"group", "", kind{field: groupField}},

		// A grain is named by its column of minions, and then as Salt has it.
		{"os", "os", textGrain("os", "os", func(s *System) *string { return &s.OS }).with(osField(), byOS)},
		{"os_family family", "", textGrain("os_family", "os_family", func(s *System) *string { return &s.OSFamily })},
		{"osrelease release", "", versionGrain("osrelease", "osrelease", func(s *System) *string { return &s.OSRelease })},
		{"", "", textGrain("kernel", "kernel", func(s *System) *string { return &s.Kernel })},
		{"kernelrelease", "", versionGrain("kernelrelease", "kernelrelease", func(s *System) *string { return &s.KernelRelease })},
		{"", "", textGrain("virtual_type", "virtual", func(s *System) *string { return &s.Virtual })},
		{"saltversion salt", "salt", versionGrain("saltversion", "saltversion", func(s *System) *string { return &s.SaltVersion })},
		{"num_cpus cpus", "", numberGrain("num_cpus", "num_cpus", func(m *Machine) **int64 { return &m.CPUs })},
		{"mem_total memory", "", numberGrain("mem_total_mb", "mem_total", func(m *Machine) **int64 { return &m.MemoryMB })},
		{"", "", stored("fqdn", func(g grains) any { return g.text("fqdn") }, func(m *Minion) any { return &m.FQDN })},
		{"", "", stored("ip", func(g grains) any { return slicex.At(g.addresses(), 0) }, func(m *Minion) any { return &m.IP })},
		{"ip", "ip", stored("addresses", func(g grains) any { return g.addresses() }, func(m *Minion) any { return &m.Addresses }).with(addressField, byAddress)},

		{"scan", "", kind{field: choiceField(scanTests)}},
		{"need", "patches", kind{field: choiceField(needTests), compare: byNeed()}},
		{"reason", "", kind{field: choiceField(reasonTests)}},
		{"package", "", kind{field: packageField}},
		{"updates", "updates", number(func(r row) int64 { return r.figure(r.scan.PendingCount) })},
		{"security", "security", number(row.securityUpdates)},
		{"cve", "", kind{field: cveField}},
		{"vulnerabilities", "vulnerabilities", number(row.fixableVulnerabilities)},
		{"severity", "", kind{field: severityField}},
		{"exploited", "", kind{field: flagField(row.exploited)}},
		{"kept_back", "kept_back", number(func(r row) int64 { return r.figure(r.scan.KeptBackCount) })},
		{"held", "held", number(func(r row) int64 { return r.figure(r.scan.HeldCount) })},
		{"reboot", "", kind{field: flagField(row.needsReboot)}},
		{"restart", "", kind{field: flagField(row.needsRestart)}},
		{"boot_full", "", kind{field: flagField(func(r row) truth { return r.vouched(r.scan.BootFull) })}},
		{"attention", "", kind{field: flagField(row.needsAttention)}},
		{"oldest", "oldest", age(func(r row) moment { return r.date(r.scan.Oldest) })},
		{"lists", "lists", scanAge(func(r row) moment { return r.scan.Lists })},
		{"upgraded", "upgraded", scanAge(func(r row) moment { return r.scan.Upgraded })},
		{"scanned", "scanned", age(func(r row) moment { return r.scan.Attempted })},
	}
}
