// Package osvtest writes invented advisories as the vendors and CISA publish them, for tests, the demo and the benchmark.
package osvtest

import (
	"cmp"
	"encoding/json"
	"strings"
	"time"
)

// Record is an OSV record. An ID with "CVE-" in it, such as DEBIAN-CVE-2030-1000, makes it the
// vendor's entry for that CVE. Any other, such as DSA-9000-1 or ALSA-2030:1000, makes it a notice.
type Record struct {
	ID               string
	CVEs             []string
	Summary, Details string
	// Severity is low, moderate, important or critical. It is written where, and in the words that, the feed's
	// vendor uses. Debian has no word for critical, so give a CVSS vector, and no Severity, for that.
	Severity, CVSS string
	// Modified defaults to Published. Withdrawn is zero for a record that stands.
	Published, Modified, Withdrawn time.Time
	Links                          []string
	Affected                       []Affected
}

// Affected is a range of one package's versions. With neither Fixed nor Last, it has no fix.
type Affected struct {
	// Ecosystem is as OSV has it, such as "Debian:12", "Ubuntu:22.04:LTS", "AlmaLinux:9" or "Red Hat:enterprise_linux:9::baseos".
	Ecosystem, Package      string
	Introduced, Fixed, Last string
	// Versions and Binaries are the lists that make real records large.
	Versions, Binaries []string
}

// Feed is the folder that the record belongs in.
func (r Record) Feed() string {
	if len(r.Affected) == 0 {
		return ""
	}
	feed, _, _ := strings.Cut(r.Affected[0].Ecosystem, ":")
	return feed
}

func (r Record) modified() time.Time { return cmp.Or(r.Modified, r.Published).UTC() }

type object = map[string]any

// MarshalJSON writes the record in OSV's schema.
func (r Record) MarshalJSON() ([]byte, error) {
	record := object{"schema_version": "1.7.0", "id": r.ID, "summary": r.Summary, "details": r.Details, "upstream": r.CVEs,
		"published": r.Published.UTC(), "modified": r.modified()}
	if !r.Withdrawn.IsZero() {
		record["withdrawn"] = r.Withdrawn.UTC()
	}
	var severities, references, affected []object
	if r.CVSS != "" {
		kind := "CVSS_V2"
		if rest, versioned := strings.CutPrefix(r.CVSS, "CVSS:"); versioned && rest != "" {
			kind = "CVSS_V" + rest[:1]
		}
		severities = append(severities, object{"type": kind, "score": r.CVSS})
	}
	for _, link := range r.Links {
		references = append(references, object{"type": "ADVISORY", "url": link})
	}
	word := cmp.Or(map[string]string{"moderate": "medium", "important": "high"}[r.Severity], r.Severity)
	urgency := "not yet assigned"
	switch feed := r.Feed(); {
	case r.Severity == "":
	case feed == "Ubuntu":
		severities = append(severities, object{"type": "Ubuntu", "score": word})
	case feed == "Debian":
		urgency = strings.Replace(word, "critical", "high", 1)
	case feed == "Red Hat":
		references = append(references, object{"type": "ARTICLE", "url": "https://access.redhat.com/security/updates/classification/#" + r.Severity})
	default:
		record["summary"] = strings.ToUpper(r.Severity[:1]) + r.Severity[1:] + ": " + r.Summary
	}
	for _, a := range r.Affected {
		affected = append(affected, a.object(r.Feed(), urgency))
	}
	record["severity"], record["references"], record["affected"] = severities, references, affected
	return json.Marshal(record)
}

func (a Affected) object(feed, urgency string) object {
	events := []object{{"introduced": cmp.Or(a.Introduced, "0")}}
	if a.Fixed != "" {
		events = append(events, object{"fixed": a.Fixed})
	} else if a.Last != "" {
		events = append(events, object{"last_affected": a.Last})
	}
	var binaries []object
	for _, name := range a.Binaries {
		if feed == "Ubuntu" {
			binaries = append(binaries, object{"binary_name": name, "binary_version": a.Fixed})
		} else {
			binaries = append(binaries, object{name: a.Fixed})
		}
	}
	specific := object{"binaries": binaries}
	if feed == "Debian" {
		specific = object{"urgency": urgency}
	}
	return object{"package": object{"ecosystem": a.Ecosystem, "name": a.Package}, "versions": a.Versions,
		"ranges": []object{{"type": "ECOSYSTEM", "events": events}}, "ecosystem_specific": specific}
}
