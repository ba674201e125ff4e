package advisory

import (
	"cmp"
	"strings"

	cvss20 "github.com/pandatix/go-cvss/20"
	cvss30 "github.com/pandatix/go-cvss/30"
	cvss31 "github.com/pandatix/go-cvss/31"
	cvss40 "github.com/pandatix/go-cvss/40"
)

// redHatRatings is the page that each of Red Hat's records links to, at its own severity.
const redHatRatings = "access.redhat.com/security/updates/classification"

// severityNamed knows every vendor's words. Debian marks a word that it took from elsewhere with stars.
func severityNamed(word string) string {
	switch strings.ToLower(strings.Trim(word, "* ")) {
	case Low, "negligible", "unimportant":
		return Low
	case Moderate, "medium":
		return Moderate
	case Important, "high":
		return Important
	case Critical:
		return Critical
	}
	return ""
}

// worstWord passes over CVSS vectors, which are no words.
func worstWord(severities []osvSeverity) (worst string) {
	for _, s := range severities {
		worst = Worse(worst, severityNamed(s.Score))
	}
	return worst
}

// severityWord is the vendor's own rating of the whole record, if it gives one.
func (r *osvRecord) severityWord() string {
	prefix, _, _ := strings.Cut(r.Summary, ":")
	suffix := strings.TrimSuffix(r.Summary[strings.LastIndexByte(r.Summary, '(')+1:], ")")
	word := cmp.Or(worstWord(r.Severity), severityNamed(prefix), severityNamed(suffix))
	for _, reference := range r.References {
		if page, anchor, _ := strings.Cut(reference.URL, "#"); word == "" && strings.Contains(page, redHatRatings) {
			word = severityNamed(anchor)
		}
	}
	return word
}

// rate narrows a range's severity and CVEs to what the vendor says for this package and release.
func (a osvAffected) rate(document []byte, feed Feed, r *Range) error {
	var severities list[osvSeverity]
	var specific struct {
		Urgency  string `json:"urgency"`
		Priority string `json:"ubuntu_priority"`
	}
	var database struct {
		Map struct {
			CVEs list[struct {
				ID       string            `json:"id"`
				Severity list[osvSeverity] `json:"severity"`
			}] `json:"cves"`
		} `json:"cves_map"`
	}
	err := a.Severity.decode(document, &severities)
	if feed == Debian || feed == Ubuntu {
		err = cmp.Or(err, a.Ecosystem.decode(document, &specific), a.Database.decode(document, &database))
	}
	var ids []string
	mapped, score := "", baseScore(severities)
	for _, cve := range database.Map.CVEs {
		ids, mapped = append(ids, cve.ID), Worse(mapped, cmp.Or(worstWord(cve.Severity), severityOfScore(baseScore(cve.Severity))))
	}
	if cves := cvesIn(ids); cves != nil && r.Notice {
		r.CVEs = cves
	}
	r.Severity = cmp.Or(worstWord(severities), severityNamed(specific.Urgency), severityNamed(specific.Priority), mapped, r.Severity, severityOfScore(score))
	return err
}

// baseScore is the highest among the vectors that can be read. Version 2 counts only if there is no later one.
func baseScore(severities []osvSeverity) *float32 {
	best, old := -1.0, -1.0
	for _, s := range severities {
		switch {
		case strings.HasPrefix(s.Score, "CVSS:4.0/"):
			if vector, err := cvss40.ParseVector(s.Score); err == nil {
				best = max(best, vector.Score())
			}
		case strings.HasPrefix(s.Score, "CVSS:3.1/"):
			if vector, err := cvss31.ParseVector(s.Score); err == nil {
				best = max(best, vector.BaseScore())
			}
		case strings.HasPrefix(s.Score, "CVSS:3.0/"):
			if vector, err := cvss30.ParseVector(s.Score); err == nil {
				best = max(best, vector.BaseScore())
			}
		case s.Type == "CVSS_V2":
			if vector, err := cvss20.ParseVector(s.Score); err == nil {
				old = max(old, vector.BaseScore())
			}
		}
	}
	if best < 0 {
		best = old
	}
	if best < 0 {
		return nil
	}
	return new(float32(best))
}

// severityOfScore goes by CVSS's own scale.
func severityOfScore(score *float32) string {
	switch {
	case score == nil:
		return ""
	case *score >= 9:
		return Critical
	case *score >= 7:
		return Important
	case *score >= 4:
		return Moderate
	}
	return Low
}
