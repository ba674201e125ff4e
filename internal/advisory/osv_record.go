package advisory

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/slicex"
)

// What is kept of a record's text. Entries for CVEs are many, and their links lead to the rest.
const (
	maxSummary       = 200
	maxNoticeDetails = 2000
	maxEntryDetails  = 600
	maxLinks         = 3
	maxLinkLength    = 300
)

var (
	// A record's name becomes part of an address or a path, and is stored in JSON unescaped.
	recordName = regexp.MustCompile(`^[A-Za-z0-9][\w:.+-]{0,99}$`)
	cveName    = regexp.MustCompile(`^(?:[A-Z]+-)?(CVE-\d{4}-\d{4,19})$`)
	cveLink    = regexp.MustCompile(`/(CVE-\d{4}-\d{4,19})(?:\.html|/)?$`)
	// Bug-fix, enhancement, recommended, feature and optional updates. And Ubuntu's live patches, each of
	// which gives one late kernel as the fix of CVEs that earlier kernels had fixed.
	leftOut    = regexp.MustCompile(`^(?:(?:AL|RH|RL|RX)[BE]A|(?:open)?SUSE-[RFO]U|LSN)-`)
	streamName = regexp.MustCompile(`\b[A-Za-z0-9][\w.+-]*:\w(?:[\w.]*\w)?`)
)

// packageKey names a row of affected_packages.
type packageKey struct {
	Release Release
	Package string
}

// parsed is what a record says about the releases that are wanted. It has no ranges if it says nothing that counts.
type parsed struct {
	Record
	ranges map[packageKey][]Range
	// own says that it is about the feed's vendor at all, and counts that it is a security record of some release, wanted or not.
	own, counts bool
}

// parser reads the records of one feed.
type parser struct {
	feed   Feed
	wanted []Release
	now    time.Time
}

func (p parser) parse(document []byte) (record parsed, err error) {
	document = withoutBOM(document)
	var raw osvRecord
	if err := decodeJSON(document, &raw); err != nil {
		return record, err
	}
	if !recordName.MatchString(raw.ID) {
		return record, errors.New("it has no usable id")
	}
	record.Feed, record.Name = p.feed, raw.ID
	published, publishedErr := parseTime(raw.Published)
	modified, modifiedErr := parseTime(raw.Modified)
	withdrawn, withdrawnErr := parseTime(raw.Withdrawn)
	if err := cmp.Or(publishedErr, modifiedErr, withdrawnErr); err != nil {
		return record, err
	}
	if record.Modified = cmp.Or(modified, published); record.Modified.IsZero() {
		return record, errors.New("it has no date")
	}
	record.Published = earlier(cmp.Or(published, modified), p.now)
	record.own = !withdrawn.IsZero() || slices.ContainsFunc(raw.Affected, func(a osvAffected) bool {
		return Release(a.Package.Ecosystem).Feed() == p.feed
	})
	if !withdrawn.IsZero() || leftOut.MatchString(raw.ID) {
		return record, nil
	}
	return record, p.describe(&record, &raw, document)
}

// describe fills in the ranges and the text of a record that stands.
func (p parser) describe(record *parsed, raw *osvRecord, document []byte) error {
	cves, notice := raw.cves()
	word := raw.severityWord()
	record.Score = baseScore(raw.Severity)
	common := Range{Record: raw.ID, CVEs: cves, Notice: notice, Severity: cmp.Or(word, severityOfScore(record.Score))}
	streams := slicex.Union(streamName.FindAllString(postgres.Clip(raw.Summary, 5*maxSummary), -1))
	streams = slices.DeleteFunc(streams, func(name string) bool { return name == raw.ID })
	record.ranges = map[packageKey][]Range{}
	var ecosystem string
	var release Release
	for _, affected := range raw.Affected {
		if affected.Package.Ecosystem != ecosystem {
			ecosystem = affected.Package.Ecosystem
			if release, common.Branch = releaseNamed(ecosystem); strings.HasPrefix(raw.ID, "RXSA-") {
				common.Branch = Cloud
			}
		}
		record.counts = record.counts || release.Feed() == p.feed
		if !slices.Contains(p.wanted, release) {
			continue
		}
		subjects, ranges, err := affected.read(document, p.feed, common)
		if err != nil {
			return fmt.Errorf("for the package %.60q, %w", affected.Package.Name, err)
		}
		for _, r := range ranges {
			if r.Fixed != "" {
				r.FixedAt = record.Published.Unix()
			}
			if strings.Contains(r.Fixed, ".module") {
				r.Streams = streams
			}
			for _, s := range subjects {
				key, own := packageKey{release, s.name}, r
				if r.Fixed != "" {
					own.Fixed = cmp.Or(s.fixed, r.Fixed)
				}
				record.ranges[key] = withRange(record.ranges[key], own, p.feed.Scheme())
				if len(record.ranges) > maxListLength || len(record.ranges[key]) > maxRanges {
					return errors.New("it has too many packages or ranges")
				}
			}
		}
	}
	if len(record.ranges) == 0 {
		return nil
	}
	about := map[string]bool{}
	for _, ranges := range record.ranges {
		slices.SortFunc(ranges, compareRanges)
		for _, r := range ranges {
			record.Severity = Worse(record.Severity, r.Severity)
			for _, id := range r.About() {
				if !about[id] {
					about[id], record.About = true, append(record.About, id)
				}
			}
		}
	}
	slices.Sort(record.About)
	limit := maxEntryDetails
	if notice {
		limit = maxNoticeDetails
	}
	record.Summary, record.Details = postgres.Clip(strings.TrimSpace(raw.Summary), maxSummary), postgres.Clip(strings.TrimSpace(raw.Details), limit)
	record.Links = raw.links(p.feed)
	return nil
}

// cves returns the CVEs that a record is about. An entry for one CVE may name others as related, and is not about those.
func (r *osvRecord) cves() (cves []string, notice bool) {
	if own := cvesIn([]string{r.ID}); own != nil {
		return own, false
	}
	if cves = cvesIn(slices.Concat(r.Aliases, r.Upstream, r.Related)); cves != nil {
		return cves, true
	}
	for _, reference := range r.References {
		if found := cveLink.FindStringSubmatch(reference.URL); found != nil {
			cves = append(cves, found[1])
		}
	}
	return slicex.Union(cves), true
}

// cvesIn picks the CVEs from some ids, which may be those of a vendor's entries.
func cvesIn(ids []string) (cves []string) {
	for _, id := range ids {
		if found := cveName.FindStringSubmatch(id); found != nil {
			cves = append(cves, found[1])
		}
	}
	return slicex.Union(cves)
}

// links puts the vendor's page for this record first, then the vendor's other pages, then others' advisories.
func (r *osvRecord) links(feed Feed) []string {
	var ranked [4][]string
	own := strings.ReplaceAll(strings.TrimPrefix(strings.TrimPrefix(r.ID, "UBUNTU-"), "DEBIAN-"), ":", "-")
	for _, reference := range r.References {
		link, err := url.Parse(reference.URL)
		if err != nil || link.Scheme != "http" && link.Scheme != "https" || link.Host == "" || link.User != nil ||
			len(reference.URL) > maxLinkLength || strings.Contains(reference.URL, redHatRatings) {
			continue
		}
		rank, vendors := 3, strings.HasSuffix("."+link.Hostname(), "."+feed.vendor().domain)
		switch {
		case vendors && strings.Contains(strings.ReplaceAll(link.Path, ":", "-"), own):
			rank = 0
		case vendors && reference.Type == "ADVISORY":
			rank = 1
		case vendors || reference.Type == "ADVISORY":
			rank = 2
		}
		if text := postgres.Text(reference.URL); len(ranked[rank]) < maxLinks && !slices.Contains(ranked[rank], text) {
			ranked[rank] = append(ranked[rank], text)
		}
	}
	links := []string{}
	for _, link := range slices.Concat(ranked[:]...) {
		if len(links) < maxLinks && !slices.Contains(links, link) {
			links = append(links, link)
		}
	}
	return links
}
