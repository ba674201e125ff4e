package advisory_test

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/advisory"
	"github.com/saltern/saltern/internal/advisory/osvtest"
	"github.com/saltern/saltern/internal/app/apptest"
)

const debianZip = "Debian/all.zip"

func zipOf(t testing.TB, files map[string]string) []byte {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		entry, err := archive.Create(name)
		must(t, err)
		_, err = entry.Write([]byte(files[name]))
		must(t, err)
	}
	must(t, archive.Close())
	return packed.Bytes()
}

func textOf(t testing.TB, record osvtest.Record) string {
	encoded, err := json.Marshal(record)
	must(t, err)
	return string(encoded)
}

func TestOnlyTheFleetsReleasesAreKept(t *testing.T) {
	t.Parallel()
	s := localSite(t, debian12, "Debian:10")
	first := notice("DSA-1-1", "openssl", date(1))
	first.Summary, first.Details, first.Severity, first.CVSS = "A <b>flaw</b>", "NUL\x00here", "low", "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:H/A:H"
	first.Links = []string{"javascript:alert(1)", "https://example.com/a", "https://www.debian.org/security/DSA-1-1"}
	other := notice("DSA-2-1", "curl", date(5))
	other.Affected = other.Affected[1:]
	s.publish(first, other)

	s.holds("DSA-1-1")
	want := []advisory.Range{{Record: "DSA-1-1", CVEs: []string{"CVE-2024-9000"}, Notice: true, Fixed: "2-1", FixedAt: date(1).Unix(), Severity: "low"}}
	if got := s.ranges(debian12, "openssl"); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	records, err := advisory.RecordsAbout(t.Context(), s.db, []string{"CVE-2024-9000"})
	must(t, err)
	if r := records[0]; r.Summary != first.Summary || r.Details != "NUL\uFFFDhere" || *r.Score != 9.8 || r.Severity != "low" || !r.Published.Equal(date(1)) ||
		!slices.Equal(r.Links, []string{first.Links[2], first.Links[1]}) {
		t.Errorf("the record is %+v", r)
	}
	coverage := s.coverage()
	if c := coverage.Releases[debian12]; coverage.Use != advisory.On || !c.Newest.Equal(date(1)) || !c.FeedNewest.Equal(date(5)) || time.Since(c.CheckedAt) > time.Hour {
		t.Errorf("the coverage is %+v", coverage)
	}
	if c, imported := coverage.Releases["Debian:10"]; !imported || c.Newest != nil || len(coverage.Releases) != 2 {
		t.Errorf("a release that the feed has nothing for is covered as %+v", coverage.Releases)
	}

	s.releases = append(s.releases, "Debian:13")
	s.refresh()
	s.holds("DSA-1-1", "DSA-2-1")

	s.releases = []advisory.Release{debian12}
	s.ahead = 29 * day
	s.refresh()
	s.holds("DSA-1-1", "DSA-2-1")
	s.ahead = 31 * day
	s.refresh()
	s.holds("DSA-1-1")
	s.releases, s.ahead = nil, 62*day
	s.refresh()
	s.holds()
	if left := s.coverage().Releases; len(left) != 0 {
		t.Errorf("still covered: %v", left)
	}
}

func TestOnlyChangedPackagesGetANewRevision(t *testing.T) {
	t.Parallel()
	s := localSite(t, debian12)
	a, b, c := notice("DSA-1-1", "openssl", date(1)), notice("DSA-2-1", "curl", date(2)), notice("DSA-3-1", "vim", date(3))
	expect := func(revision int64, rows string) {
		t.Helper()
		got := apptest.Scalar[string](t, s.db, "SELECT string_agg(concat(package, ':', revision, ':', json_array_length(ranges)), ' ' ORDER BY package) FROM affected_packages")
		if got != rows || s.coverage().Revision != revision {
			t.Fatalf("revision %d has %s, want %d with %s", s.coverage().Revision, got, revision, rows)
		}
	}
	s.publish(a, b, c)
	expect(1, "curl:1:1 openssl:1:1 vim:1:1")
	a.Details = "Reworded."
	s.publish(c, b, a)
	expect(1, "curl:1:1 openssl:1:1 vim:1:1")
	if records, err := advisory.RecordsAbout(t.Context(), s.db, []string{a.ID}); err != nil || records[0].Details != a.Details {
		t.Errorf("the record is %+v: %v", records, err)
	}
	b.Withdrawn = date(9)
	s.publish(a, b, c)
	expect(2, "curl:2:0 openssl:1:1 vim:1:1")
	s.publish(notice("DSA-1-1", "gnutls", date(1)), b)
	expect(3, "curl:2:0 gnutls:3:1 openssl:3:0 vim:3:0")
	s.holds("DSA-1-1")
}

func TestAFixForAnEntryIsDatedByItsArrival(t *testing.T) {
	t.Parallel()
	s := localSite(t, debian12)
	entry, seenFixed := notice("DEBIAN-CVE-2024-9000", "openssl", date(1)), notice("DEBIAN-CVE-2024-9001", "curl", date(1))
	entry.Affected[0].Fixed, seenFixed.Modified = "", date(4)
	s.publish(entry, seenFixed, notice("DSA-1-1", "vim", time.Now().Add(100*day)))
	if at := s.ranges(debian12, "vim")[0].Published(); at.After(time.Now()) {
		t.Errorf("a fix is published in the future, at %s", at)
	}
	for i, modified := range []time.Time{date(10), date(20), date(25)} {
		entry.Affected[0].Fixed, entry.Modified, seenFixed.Modified = []string{"2-1", "2-1", "2-2"}[i], modified, modified
		s.publish(entry, seenFixed)
		if late, first := s.ranges(debian12, "openssl")[0].Published(), s.ranges(debian12, "curl")[0].Published(); !late.Equal(date(10)) || !first.Equal(date(1)) {
			t.Errorf("the fixes are dated %s and %s", late, first)
		}
	}
}

func TestABadArchiveKeepsTheLastData(t *testing.T) {
	t.Parallel()
	s := localSite(t, debian12)
	s.refused(advisory.Debian, "There is no file")
	s.writeFile(debianZip, zipOf(t, nil))
	s.refused(advisory.Debian, "holds no records")
	if covered := s.coverage().Releases; len(covered) != 0 {
		t.Fatalf("an empty first archive covers %v", covered)
	}
	s.publish(notice("DSA-1-1", "openssl", date(1)))
	good, err := os.ReadFile(filepath.Join(s.dir, debianZip))
	must(t, err)
	before := s.coverage()
	foreign := osvtest.Record{ID: "USN-1-1", Published: date(1), Affected: []osvtest.Affected{{Ecosystem: "Ubuntu:22.04:LTS", Package: "vim"}}}
	for words, content := range map[string][]byte{
		"is cut short":            good[:len(good)-30],
		"is not a zip archive":    []byte("<html>Sign in to the proxy</html>"),
		"holds no records":        zipOf(t, map[string]string{"README": "hello"}),
		"no record about Debian":  zipOf(t, map[string]string{"USN-1-1.json": textOf(t, foreign)}),
		"it is not JSON":          zipOf(t, map[string]string{"DSA-1-1.json": "{"}),
		"larger than the limit o": zipOf(t, map[string]string{"DSA-1-1.json": strings.Repeat(" ", 65<<20)}),
	} {
		s.writeFile(debianZip, content)
		s.refused(advisory.Debian, words)
		s.holds("DSA-1-1")
		if after := s.coverage(); !reflect.DeepEqual(after, before) {
			t.Errorf("after %q the coverage is %+v, and was %+v", words, after, before)
		}
	}
	must(t, os.Truncate(filepath.Join(s.dir, debianZip), 5<<30))
	s.refused(advisory.Debian, "larger than the limit of 4096 MiB")
	s.writeFile(debianZip, good)
	s.refresh()
	if shown := s.feed(advisory.Debian).Error; shown != "" {
		t.Errorf("the error stays: %s", shown)
	}
}

func TestAnEarlierCopyOfTheArchiveIsRefused(t *testing.T) {
	t.Parallel()
	s := localSite(t, debian12)
	var records []osvtest.Record
	for day := 1; day <= 25; day++ {
		records = append(records, notice(fmt.Sprintf("DSA-%d-1", day), "openssl", date(day)))
	}
	s.publish(records...)
	must(t, osvtest.Write(s.dir, records[:15]...))
	s.refused(advisory.Debian, "lost its 10 newest records")
	if kept := len(s.ranges(debian12, "openssl")); kept != 25 {
		t.Errorf("%d records are kept", kept)
	}
	s.publish(records[10:]...)
	if kept := len(s.ranges(debian12, "openssl")); kept != 15 {
		t.Errorf("without the oldest, %d records are kept", kept)
	}
}

func TestAShrunkenFeedWaitsForAnAdmin(t *testing.T) {
	t.Parallel()
	s := localSite(t, debian12)
	var records []osvtest.Record
	for i := range 30 {
		records = append(records, notice(fmt.Sprintf("DSA-%d-1", i), "openssl", date(1)))
	}
	s.publish(records...)
	// Accepting in advance accepts nothing.
	must(t, s.Check(t.Context(), s.admin(), true))
	must(t, osvtest.Write(s.dir, records[:14]...))
	s.refused(advisory.Debian, "shrunk from 30 to 14 records for Debian 12")
	must(t, s.Check(t.Context(), s.admin(), false))
	s.refused(advisory.Debian, "shrunk")
	if kept := len(s.ranges(debian12, "openssl")); kept != 30 || !s.feed(advisory.Debian).Shrunk {
		t.Fatalf("%d ranges are kept", kept)
	}
	must(t, s.Check(t.Context(), s.admin(), true))
	s.refresh()
	if kept := s.feed(advisory.Debian).Releases[0].Records; kept != 14 {
		t.Fatalf("%d records are kept", kept)
	}
	must(t, osvtest.Write(s.dir, records[:1]...))
	s.refused(advisory.Debian, "shrunk from 14 to 1")
}

func TestAnUnreadableRecordKeepsItsLastVersion(t *testing.T) {
	t.Parallel()
	s := localSite(t, debian12)
	a, b := notice("DSA-1-1", "openssl", date(1)), notice("DSA-2-1", "curl", date(2))
	s.publish(a, b)
	for _, broken := range []string{"", "null", `{"id":"DSA-1-1","affected":7}`, strings.Replace(textOf(t, a), `"2-1"`, "2", 1)} {
		s.writeFile(debianZip, zipOf(t, map[string]string{"DSA-1-1.json": broken, "DSA-2-1.json": textOf(t, b)}))
		s.refresh()
		s.holds("DSA-1-1", "DSA-2-1")
		if shown := s.feed(advisory.Debian).Unreadable; len(shown) != 1 || shown[0].Name != "DSA-1-1" {
			t.Errorf("for %q, it shows %v", broken, shown)
		}
	}
	s.publish(a, b)
	if shown := s.feed(advisory.Debian).Unreadable; shown != nil {
		t.Errorf("it still shows %v", shown)
	}
}

func TestAnArchiveMadeByHand(t *testing.T) {
	t.Parallel()
	s := localSite(t, debian12)
	files := map[string]string{
		"Debian/": "", "Debian/DSA-1-1.json": "\uFEFF" + textOf(t, notice("DSA-1-1", "openssl", date(1))), "__MACOSX/Debian/._DSA-1-1.json": "\x00\x05",
		`Debian\second.JSON`: textOf(t, notice("DSA-2-1", "curl", date(1))), "Debian/again/DSA-1-1.json": textOf(t, notice("DSA-1-1", "vim", date(1))),
		"Debian/.DS_Store": "x",
	}
	for _, note := range []string{"first", "second"} {
		files["notes.txt"] = note
		s.writeFile(debianZip, zipOf(t, files))
		s.refresh()
		s.holds("DSA-1-1", "DSA-2-1")
		if shown := s.feed(advisory.Debian).Unreadable; shown != nil || s.ranges(debian12, "vim") != nil {
			t.Errorf("it shows %v, and vim has %v", shown, s.ranges(debian12, "vim"))
		}
	}
	files[`Debian\second.JSON`] = "{"
	s.writeFile(debianZip, zipOf(t, files))
	s.refresh()
	s.holds("DSA-1-1", "DSA-2-1")
}

func TestALocalCopyIsAsOldAsItsFile(t *testing.T) {
	t.Parallel()
	s := localSite(t, debian12)
	must(t, osvtest.Write(s.dir, notice("DSA-1-1", "openssl", date(1))))
	s.age(debianZip, 60*day)
	s.refresh()
	if f := s.feed(advisory.Debian); !f.Old || !f.Frozen || time.Since(*f.CheckedAt).Round(time.Hour) != 60*day {
		t.Errorf("a copy made two months ago shows as %+v", f)
	}
	s.age(debianZip, 0)
	s.refresh()
	if f := s.feed(advisory.Debian); f.Old {
		t.Errorf("a new copy shows as %+v", f)
	}
	s.ahead = 4 * day
	s.refresh()
	if f := s.feed(advisory.Debian); !f.Old {
		t.Errorf("reading it again made it current: %+v", f)
	}
}

func TestManyRangesPassThroughTheSpool(t *testing.T) {
	t.Parallel()
	s := localSite(t, debian12)
	var records []osvtest.Record
	for i := range 1200 {
		r := osvtest.Record{ID: fmt.Sprint("DEBIAN-CVE-2024-", 1000+i), Published: date(1)}
		for flavour := range 50 {
			r.Affected = append(r.Affected, osvtest.Affected{Ecosystem: "Debian:12", Package: fmt.Sprint("linux-", flavour), Fixed: fmt.Sprint(flavour, ".", i)})
		}
		records = append(records, r)
	}
	s.publish(records...)
	ranges := s.ranges(debian12, "linux-49")
	for i, r := range ranges {
		if r.Record != records[i].ID || r.Fixed != fmt.Sprint("49.", i) {
			t.Fatalf("range %d is %+v", i, r)
		}
	}
	if stored := apptest.Scalar[int](t, s.db, "SELECT count(*) FROM advisory_records"); len(ranges) != len(records) || stored != len(records) {
		t.Errorf("%d ranges and %d records are stored", len(ranges), stored)
	}
}
