package clean_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/clean"
)

var (
	now    = time.Date(2026, 12, 31, 12, 0, 0, 0, time.UTC)
	limits = clean.Limits{Scan: time.Hour, Lists: 7 * 24 * time.Hour}
)

func cleanFacts() clean.Facts {
	return clean.Facts{Scan: clean.Scan{Attempted: true, Good: true, Online: true}, ScannedAt: now, Sight: clean.Sight{ListsAt: &now}}
}

// flaws has the one way in which each reason comes about.
func flaws() map[clean.Reason]func(*clean.Facts) {
	fault := func(reason clean.Reason) func(*clean.Facts) { return func(f *clean.Facts) { f.Source.Fault = reason } }
	return map[clean.Reason]func(*clean.Facts){
		clean.NeverScanned:      func(f *clean.Facts) { f.Attempted = false },
		clean.Silent:            func(f *clean.Facts) { f.Online = false },
		clean.NotSetUp:          func(f *clean.Facts) { f.NeedsSetup = true },
		clean.Unsupported:       func(f *clean.Facts) { f.Unsupported = true },
		clean.ScanFailed:        func(f *clean.Facts) { f.Good = false },
		clean.Replaced:          func(f *clean.Facts) { f.Replaced = true },
		clean.BeingPatched:      func(f *clean.Facts) { f.BeingPatched = true },
		clean.OldScan:           func(f *clean.Facts) { f.ScannedAt = now.Add(-2 * time.Hour) },
		clean.HalfConfigured:    func(f *clean.Facts) { f.HalfConfigured = true },
		clean.Update:            func(f *clean.Facts) { f.Updates = true },
		clean.KeptBack:          func(f *clean.Facts) { f.KeptBack = true },
		clean.NotOffered:        func(f *clean.Facts) { f.NotOffered = true },
		clean.Unmatched:         func(f *clean.Facts) { f.Unmatched = true },
		clean.Held:              func(f *clean.Facts) { f.Withheld = true },
		clean.Reboot:            func(f *clean.Facts) { f.Reboot = true },
		clean.Restart:           func(f *clean.Facts) { f.Restart = true },
		clean.RepositoryFailing: func(f *clean.Facts) { f.Source.Failing = "tools" },
		clean.OldFormula:        fault(clean.OldFormula),
		clean.SourceMissing:     fault(clean.SourceMissing),
		clean.SourceDisabled:    fault(clean.SourceDisabled),
		clean.SourceEmpty:       fault(clean.SourceEmpty),
		clean.ReleaseLocked:     fault(clean.ReleaseLocked),
		clean.EndOfLife:         func(f *clean.Facts) { f.Source.SupportEnd = now },
		clean.KernelPinned:      func(f *clean.Facts) { f.Source.PinnedKernel, f.Source.UnusedKernel = "6.8.1", "6.8.2" },
		clean.RefreshFailed:     func(f *clean.Facts) { f.RefreshFailed = true },
		clean.OldLists:          func(f *clean.Facts) { f.ListsAt = nil },
		clean.UnnamedUpdates:    func(f *clean.Facts) { f.UnnamedUpdates = true },
	}
}

func TestEachFlawAloneKeepsAMinionFromBeingClean(t *testing.T) {
	if verdict := clean.Judge(cleanFacts(), limits, now); !verdict.Clean() {
		t.Fatalf("a flawless minion has %v", verdict.Reasons())
	}
	if clean.Judge(clean.Facts{}, limits, now).Clean() {
		t.Error("a minion of which nothing is known is clean")
	}
	lacks := []clean.Reason{clean.HalfConfigured, clean.Update, clean.KeptBack, clean.Held, clean.NotOffered, clean.Reboot, clean.Restart}
	for i, reason := range clean.Reasons() {
		facts := cleanFacts()
		flaws()[reason](&facts)
		verdict := clean.Judge(facts, limits, now)
		if lacking := slices.Contains(lacks, reason); !slices.Equal(verdict.Reasons(), []clean.Reason{reason}) ||
			verdict.Lacking() != lacking || verdict.Unknown() == lacking || verdict.Blind() != (i <= slices.Index(clean.Reasons(), clean.OldScan)) {
			t.Errorf("%s: got %v, lacking %t, unknown %t, blind %t", reason, verdict.Reasons(), verdict.Lacking(), verdict.Unknown(), verdict.Blind())
		}
		if cause := verdict.Causes(facts.Source)[0]; !strings.HasSuffix(cause.Sentence(), ".") || cause.Remedy() == "" {
			t.Errorf("%s is explained as %q", reason, cause)
		}
		for other, flaw := range flaws() {
			both := facts
			if flaw(&both); clean.Judge(both, limits, now).Clean() {
				t.Errorf("%s and %s cancel out", reason, other)
			}
		}
	}
}

func TestAMirrorLiftsOnlyWhatWasStated(t *testing.T) {
	for _, c := range []struct {
		source clean.Source
		want   clean.Reason
	}{
		{clean.Source{Fault: clean.SourceMissing, Mirrored: true}, ""},
		{clean.Source{Fault: clean.SourceDisabled, Mirrored: true}, ""},
		{clean.Source{Fault: clean.SourceMissing, Mirrored: true, SupportEnd: now}, clean.EndOfLife},
		{clean.Source{Fault: clean.SourceMissing, Mirrored: true, Extended: true, SupportEnd: now}, ""},
		{clean.Source{Fault: clean.ReleaseLocked, Mirrored: true, Extended: true}, clean.ReleaseLocked},
		{clean.Source{Fault: clean.OldFormula, Mirrored: true, Extended: true}, clean.OldFormula},
		{clean.Source{SupportEnd: now.Add(time.Second)}, ""},
	} {
		if got := c.source.Doubt(now).Reason; got != c.want {
			t.Errorf("%+v: got %q, want %q", c.source, got, c.want)
		}
	}
}

func TestTheEndOfARelease(t *testing.T) {
	const none = "0001-01-01"
	for given, want := range map[[3]string]string{
		{"debian", "11"}: "2026-09-01", {"debian", "9"}: "2024-07-01", {"Debian", "12.11"}: "2028-07-01", {"raspbian", "10"}: "2024-07-01",
		{"debian", ""}: none, {"Debian", "testing"}: none, {"debian", "14"}: none,
		{"ubuntu", "20.04"}: "2025-05-30", {"ubuntu", "22.04"}: "2027-06-02", {"ubuntu", "23.04"}: "2024-07-12", {"ubuntu", "28.04"}: none,
		{"rocky", "9.6"}: "2032-06-01", {"RedHat", "7.9"}: "2024-07-01", {"almalinux", "10.0"}: "2035-06-01", {"centos", "7"}: "2024-07-01",
		{"amzn", "2"}: "2026-07-01", {"amzn", "2023"}: none, {"sles", "15.6"}: "2026-01-01", {"sles", "15"}: "2025-01-01", {"sles", "16.0"}: none,
		{"opensuse-tumbleweed", "20261230"}: none, {"linuxmint", "21"}: none, {"", ""}: none,
		{"fedora", "41", "2025-12-15"}: "2025-12-16", {"debian", "10", "2029-06-30"}: "2029-07-01", {"debian", "11", "soon"}: "2026-09-01",
	} {
		if got := clean.SupportEnd(given[0], given[1], given[2]).Format(time.DateOnly); got != want {
			t.Errorf("%q: got %s, want %s", given, got, want)
		}
	}
}
