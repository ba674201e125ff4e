package saltsim

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/saltern/saltern/internal/advisory/osvtest"
)

// flaw is an invented vulnerability. Its year is one that no real CVE has.
type flaw struct{ cve, severity, details string }

// generations is how many of a source's builds each fixed a flaw. No host of an Estate is as far behind as the last.
const generations = 3

// flawIn returns what a source's latest build fixed, or with a later generation an earlier build. Every vendor agrees on it.
func flawIn(name string, generation int) flaw {
	project := cmp.Or(map[string]string{"kernel": "linux", "kernel-default": "linux", "openssl-3": "openssl", "gnutls28": "gnutls", "postgresql16": "postgresql",
		"python3-defaults": "python", "python3.9": "python", "java-17-openjdk": "openjdk"}[name], name)
	luck := luckOf(fmt.Sprint(project, generation))
	severity := []string{"low", "moderate", "moderate", "important", "important"}[luck%5]
	if generation == 0 {
		severity = cmp.Or(map[string]string{"openssl": "important", "linux": "important", "openssh": "critical", "libxml2": "critical", "nginx": "critical"}[project], severity)
	}
	kind := []string{"A heap buffer overflow", "A use after free", "An integer overflow", "A race condition", "An out-of-bounds read", "A missing check"}[luck/5%6]
	harm := map[string]string{"low": "a local user to learn the layout of its memory", "moderate": "a remote attacker to crash it with crafted input",
		"important": "a remote attacker to read its memory", "critical": "a remote attacker to run code without signing in"}[severity]
	return flaw{fmt.Sprintf("CVE-2099-%d", 10000+luck%90000), severity, kind + " in " + project + " allows " + harm + ". This vulnerability is invented."}
}

func (f flaw) vector() string {
	return "CVSS:3.1/" + map[string]string{"low": "AV:L/AC:L/PR:L/UI:N/S:U/C:L/I:N/A:N", "moderate": "AV:N/AC:H/PR:N/UI:N/S:U/C:N/I:N/A:H",
		"important": "AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:N/A:N", "critical": "AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:H/A:H"}[f.severity]
}

// ExploitedCVE is the one that the latest update of OpenSSL fixes.
func ExploitedCVE() string { return flawIn("openssl", 0).cve }

// Advisories invents what the vendors of an Estate's packages had published by a day, and the day on which each exploited CVE was listed.
// Every security update fixes a CVE, and on Debian and Ubuntu a few CVEs have no fix.
func Advisories(now time.Time) ([]osvtest.Record, map[string]time.Time) {
	today := now.UTC().Truncate(day)
	var all feed
	for _, r := range releases() {
		for i, s := range r.sources {
			latest := r.latest(i)
			for generation := 0; latest.security && generation < generations; generation++ {
				days := []int{5, 7, 20, 45}[latest.round-1] + 36*generation
				if s.isKernel() {
					days = 7 + 36*generation
				}
				all.publish(r, s, generation, r.version(s, latest.build-generation), today.AddDate(0, 0, -days).Add(13*time.Hour))
			}
		}
		for i, name := range strings.Fields("tar less libgcrypt20 util-linux wget libsqlite3-0 tmux cpio") {
			if r.manager == "apt" && (i+r.upstream)%4 != 0 {
				f := flawIn(name, generations)
				f.severity = []string{"low", "moderate"}[i%2]
				f.details = "A crafted file can crash " + name + ". This vulnerability is invented."
				all.add(r.entry(f, osvtest.Affected{Ecosystem: r.ecosystem(), Package: name}, today.AddDate(0, 0, -15*(i+1))))
			}
		}
	}
	return all, map[string]time.Time{ExploitedCVE(): today.AddDate(0, 0, -1)}
}

type feed []osvtest.Record

// add joins records of one id, as a vendor's covers all its releases.
func (all *feed) add(record osvtest.Record) {
	if at := slices.IndexFunc(*all, func(other osvtest.Record) bool { return other.ID == record.ID }); at >= 0 {
		(*all)[at].Affected = append((*all)[at].Affected, record.Affected...)
	} else {
		*all = append(*all, record)
	}
}

func (all *feed) publish(r *release, s source, generation int, fixed string, at time.Time) {
	f, names := flawIn(s.name, generation), []string{s.name}
	if os := r.grains["os"]; (os == "AlmaLinux" || os == "SUSE") && !s.isKernel() {
		names = s.binaries
	}
	notice := osvtest.Record{ID: r.notice(s, generation), CVEs: []string{f.cve}, Summary: s.name + " security update", Details: f.details, Published: at}
	notice.Links = []string{"https://advisories.example.com/" + notice.ID}
	for _, name := range names {
		notice.Affected = append(notice.Affected, osvtest.Affected{Ecosystem: r.ecosystem(), Package: name, Fixed: fixed})
	}
	if r.manager == "apt" {
		all.add(r.entry(f, notice.Affected[0], at))
	} else {
		notice.Severity, notice.CVSS = f.severity, f.vector()
	}
	all.add(notice)
}

// entry is Debian's or Ubuntu's record of one CVE.
func (r *release) entry(f flaw, affected osvtest.Affected, at time.Time) osvtest.Record {
	record := osvtest.Record{ID: strings.ToUpper(text(r.grains["os"])) + "-" + f.cve, CVEs: []string{f.cve}, Details: f.details, CVSS: f.vector(), Published: at,
		Links: []string{"https://advisories.example.com/" + f.cve}, Affected: []osvtest.Affected{affected}}
	if r.grains["os"] == "Ubuntu" {
		record.Severity = f.severity
	}
	return record
}

func (r *release) notice(s source, generation int) string {
	return fmt.Sprintf(r.advisory, 10000+luckOf(fmt.Sprint(s.name, r.revision, generation))%90000)
}

// ecosystem is the release as OSV names it.
func (r *release) ecosystem() string {
	number := text(r.grains["osrelease"])
	return map[any]string{"Debian": "Debian:" + number, "Ubuntu": "Ubuntu:" + number + ":LTS", "Rocky": "Rocky Linux:9", "AlmaLinux": "AlmaLinux:9",
		"SUSE": "SUSE:Linux Enterprise Module for Basesystem 15 SP7"}[r.grains["os"]]
}
