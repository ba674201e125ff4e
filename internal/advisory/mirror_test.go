package advisory_test

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/advisory"
	"github.com/saltern/saltern/internal/advisory/osvtest"
	"github.com/saltern/saltern/internal/app/apptest"
)

const debianList = "Debian/modified_id.csv"

func mirroredSite(t *testing.T) (*site, *mirror) {
	s := newSite(t, debian12)
	m := s.serve()
	s.start(advisory.Options{OSVURL: m.URL})
	return s, m
}

func TestOnlyChangesAreFetched(t *testing.T) {
	t.Parallel()
	s, m := mirroredSite(t)
	a, b, c := notice("DSA-1-1", "openssl", date(1)), notice("DSA-2-1", "curl", date(2)), notice("DSA-3-1", "vim", date(3))
	must(t, osvtest.Write(s.dir, a, b, osvtest.Record{ID: "USN-1-1", Published: date(1), Affected: []osvtest.Affected{{Ecosystem: "Ubuntu:22.04:LTS", Package: "vim"}}}))
	must(t, osvtest.WriteChanges(s.dir, a, b))
	s.age(debianZip, time.Hour)
	s.age(debianList, time.Hour-time.Minute)
	s.refresh()
	m.wantSent(t, "/"+debianZip, "/"+debianList)
	s.refresh()
	m.wantSent(t)

	a.Modified, a.Withdrawn = date(4), date(4)
	must(t, osvtest.WriteChanges(s.dir, a, b, c))
	s.refresh()
	m.wantSent(t, "/Debian/DSA-1-1.json", "/Debian/DSA-3-1.json", "/"+debianList)
	s.holds("DSA-2-1", "DSA-3-1")

	// The weekly archive shows what was deleted, and may not have the latest change yet.
	a.Modified, a.Withdrawn = date(2), date(2)
	must(t, osvtest.Write(s.dir, a))
	s.age(debianList, time.Minute)
	s.ahead = 8 * day
	s.refresh()
	s.holds("DSA-3-1")
}

func TestTheArchiveStandsInForTheList(t *testing.T) {
	t.Parallel()
	var many strings.Builder
	for i := range 2001 {
		fmt.Fprintf(&many, "2024-02-01T00:00:00Z,DSA-%d-9\n", i)
	}
	for name, c := range map[string]struct{ list, warning string }{
		"none":            {},
		"too many":        {list: many.String()},
		"not a list":      {"<html>", "Line 1 of"},
		"a path":          {"2024-02-01T00:00:00Z,../secret\n", "Line 1 of"},
		"a file is amiss": {"2024-02-01T00:00:00Z,DSA-2-1\n", "DSA-2-1.json answered 404"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, _ := mirroredSite(t)
			a := notice("DSA-1-1", "openssl", date(1))
			s.publish(a)
			if c.list != "" {
				s.writeFile(debianList, []byte(c.list))
			}
			s.publish(a, notice("DSA-2-1", "curl", date(2)))
			s.holds("DSA-1-1", "DSA-2-1")
			if got := s.feed(advisory.Debian).Warning; !strings.Contains(got, c.warning) || c.warning == "" && got != "" {
				t.Errorf("the warning is %q, want %q", got, c.warning)
			}
		})
	}
}

func TestAFailedDownloadKeepsTheLastData(t *testing.T) {
	t.Parallel()
	s, m := mirroredSite(t)
	s.publish(notice("DSA-1-1", "openssl", date(1)))
	for words, answer := range map[string]http.HandlerFunc{
		"answered 503":          func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) },
		"is not a zip archive":  func(http.ResponseWriter, *http.Request) {},
		"redirects too often":   func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, r.URL.Path, http.StatusFound) },
		"larger than the limit": func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", "9000000000") },
		"broke off after 2 bytes": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "1000")
			_, _ = w.Write([]byte("PK"))
		},
	} {
		m.answer(answer)
		s.refused(advisory.Debian, words)
		s.holds("DSA-1-1")
	}
	m.Close()
	s.refused(advisory.Debian, "cannot be reached")
}

func TestAFrozenMirrorGrowsOld(t *testing.T) {
	t.Parallel()
	s, m := mirroredSite(t)
	a := notice("DSA-1-1", "openssl", date(1))
	must(t, osvtest.Write(s.dir, a))
	isOld := func(want bool, why string) {
		t.Helper()
		s.refresh()
		if f := s.feed(advisory.Debian); f.Old != want || f.Frozen != want {
			t.Errorf("%s shows as %+v", why, f)
		}
	}
	s.age(debianZip, 6*day)
	isOld(false, "a quiet week")
	s.ahead = 9 * day
	isOld(true, "a frozen mirror")

	s.age(debianZip, 60*day)
	s.start(advisory.Options{PublicOSV: m.URL})
	must(t, s.Get(t.Context(), s.admin()))
	isOld(false, "the publisher's own")

	s.start(advisory.Options{OSVURL: m.URL + "/undated"})
	m.answer(func(w http.ResponseWriter, r *http.Request) {
		content, err := os.ReadFile(filepath.Join(s.dir, strings.TrimPrefix(r.URL.Path, "/undated")))
		if err != nil {
			w.WriteHeader(http.StatusNotFound)
		}
		_, _ = w.Write(content)
	})
	isOld(false, "a new mirror without dates")
	s.ahead += 15 * day
	isOld(true, "a frozen mirror without dates")
	must(t, osvtest.Write(s.dir, a, notice("DSA-2-1", "curl", date(2))))
	isOld(false, "a changed mirror without dates")
}

func TestAPrivateMirror(t *testing.T) {
	t.Parallel()
	s := newSite(t, "Rocky Linux:9")
	must(t, osvtest.Write(s.dir, osvtest.Record{ID: "RLSA-2024:1", Published: date(1), Affected: []osvtest.Affected{{Ecosystem: "Rocky Linux:9", Package: "vim", Fixed: "2-1"}}}))
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "hunter2" || r.URL.Query().Get("token") != "hunter3" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		http.FileServer(http.Dir(s.dir)).ServeHTTP(w, r)
	}))
	defer server.Close()
	options := advisory.Options{OSVURL: strings.Replace(server.URL, "://", "://hunter1:hunter2@", 1) + "/?token=hunter3"}
	s.start(options)
	s.refused(advisory.Rocky, "--feed-ca-file")
	s.writeFile("ca.pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	options.CAFile = filepath.Join(s.dir, "ca.pem")
	s.start(options)
	s.refresh()
	s.holds("RLSA-2024:1")
	server.Close()
	s.refused(advisory.Rocky, "cannot be reached")
	kept := apptest.Scalar[string](t, s.db, "SELECT concat((SELECT json_agg(f) FROM feeds f), (SELECT json_agg(a) FROM audit_log a))")
	if shown := fmt.Sprint(s.feed(advisory.Rocky)) + kept; strings.Contains(shown, "hunter") {
		t.Errorf("credentials are in %s", shown)
	}
}

func TestBadOptionsNameTheirFlag(t *testing.T) {
	t.Parallel()
	for words, options := range map[string]advisory.Options{
		"--osv-url: give an http": {OSVURL: "ftp://user:hunter2@example.com"},
		"--kev-url: give an http": {KEVURL: "https://user:hunter2@example.com:port/"},
		"--osv-url: give":         {OSVURL: "file://relative/path"},
		"--feed-ca-file":          {CAFile: filepath.Join(t.TempDir(), "absent")},
	} {
		if err := options.Check(); err == nil || !strings.Contains(err.Error(), words) || strings.Contains(err.Error(), "hunter") {
			t.Errorf("%+v gives %v", options, err)
		}
	}
}
