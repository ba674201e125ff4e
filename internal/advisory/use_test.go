package advisory_test

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/advisory"
	"github.com/saltern/saltern/internal/advisory/osvtest"
	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/permit"
)

func (s *site) publishKEV(count int) {
	added := map[string]time.Time{}
	for i := range count {
		added[fmt.Sprint("CVE-2024-", 9000+i)] = date(2)
	}
	must(s.t, osvtest.WriteKEV(filepath.Join(s.dir, "kev.json"), added))
}

func TestNothingCallsOutUntilAnAdminSaysSo(t *testing.T) {
	t.Parallel()
	s := newSite(t, debian12)
	public := s.serve()
	must(t, osvtest.Write(s.dir, notice("DSA-1-1", "openssl", date(1))))
	s.publishKEV(1)
	options := advisory.Options{PublicOSV: public.URL, PublicKEV: public.URL + "/kev.json"}
	expect := func(use advisory.Use, sent ...string) {
		t.Helper()
		s.refresh()
		public.wantSent(t, sent...)
		if got := s.coverage().Use; got != use {
			t.Fatalf("the use is %s, want %s", got, use)
		}
	}
	s.start(options)
	expect(advisory.Off)
	if err := s.Get(t.Context(), permit.System()); !fault.Is(err, fault.Forbidden) {
		t.Fatalf("without the right: %v", err)
	}
	must(t, s.SetUse(t.Context(), s.admin(), advisory.On))
	expect(advisory.On)
	must(t, s.SetUse(t.Context(), s.admin(), advisory.Off))

	flagged := options
	flagged.KEVURL = "file://" + filepath.Join(s.dir, "kev.json")
	s.start(flagged)
	expect(advisory.On)
	must(t, s.Get(t.Context(), s.admin()))
	s.start(flagged)
	expect(advisory.Trial, "/"+debianZip)

	// A flag takes back the consent for its feed, so removing it calls nothing, and lifts nothing.
	flagged.OSVURL = s.dir
	s.start(flagged)
	s.start(options)
	expect(advisory.On)
	s.holds("DSA-1-1")
	if f := s.feed(advisory.Debian); f.Source != "" || f.CheckedAt == nil {
		t.Errorf("the feed shows as %+v", f)
	}

	must(t, s.Get(t.Context(), s.admin()))
	expect(advisory.On, "/"+debianZip, "/kev.json")
	must(t, s.SetUse(t.Context(), s.admin(), advisory.Off))
	expect(advisory.Off)
	must(t, s.SetUse(t.Context(), s.admin(), advisory.Trial))
	expect(advisory.Trial)
	if flags := apptest.Scalar[int](t, s.db, "SELECT count(*) FROM audit_log a WHERE a::text LIKE '%kev_url%'"); flags != 2 {
		t.Errorf("the flags' changes have %d audit records", flags)
	}
}

func TestTurningOffEndsADownload(t *testing.T) {
	t.Parallel()
	s, m := mirroredSite(t)
	m.answer(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Length", "1000")
		_, _ = w.Write([]byte("PK"))
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	})
	ended := make(chan error)
	go func() { ended <- s.Refresh(t.Context()) }()
	apptest.Eventually(t, "progress", func() bool {
		progress := s.feed(advisory.Debian).Progress
		return progress != nil && *progress == advisory.Progress{Phase: advisory.Downloading, Done: 2, Total: 1000}
	})
	must(t, s.SetUse(t.Context(), s.admin(), advisory.Off))
	must(t, <-ended)
}

func TestTheCatalogue(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.start(advisory.Options{KEVURL: filepath.Join(s.dir, "kev.json")})
	expect := func(revision int64, count int) {
		t.Helper()
		exploited, err := advisory.Exploited(t.Context(), s.db)
		must(t, err)
		if c := s.coverage(); c.Revision != revision || c.ExploitedAt == nil || len(exploited) != count || !exploited["CVE-2024-9000"].Equal(date(2)) {
			t.Fatalf("revision %d has %v, want %d with %d", c.Revision, exploited, revision, count)
		}
	}
	for _, step := range [][2]int{{1, 31}, {1, 31}, {2, 30}} {
		s.publishKEV(step[1])
		s.refresh()
		expect(int64(step[0]), step[1])
	}
	const entry = `{"cveID":"CVE-2024-9000","dateAdded":"2024-01-02"}`
	for words, content := range map[string]string{
		"is cut short":         `{"vulnerabilities":[` + entry,
		"it is not JSON":       "cveID,dateAdded\n",
		"lists no CVEs":        `{"vulnerabilities":[]}`,
		"only 1 of its 30":     `{"count":30,"vulnerabilities":[` + entry + `]}`,
		"shrunk from 30 to 1 ": `{"vulnerabilities":[` + entry + `]}`,
	} {
		s.writeFile("kev.json", []byte(content))
		s.refused("KEV", words)
		expect(2, 30)
	}
	utf16 := "\xff\xfe" + strings.Join(strings.Split(`{"vulnerabilities":[{"cveID":7},{"cveID":"CVE-2025-1000","dateAdded":"2025-01-02"}]}`, ""), "\x00") + "\x00"
	s.writeFile("kev.json", []byte(utf16))
	s.refresh()
	expect(3, 31)
	if shown := s.feed("KEV").Unreadable; len(shown) != 1 {
		t.Errorf("it shows %v as unreadable", shown)
	}
}
