package advisory_test

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/advisory"
	"github.com/saltern/saltern/internal/advisory/osvtest"
	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/postgres/pgtest"
	"github.com/saltern/saltern/internal/schedule"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

var must = apptest.Must

// site is the feeds' service alone, with a fleet and a clock that a test sets.
type site struct {
	*advisory.Service
	t        testing.TB
	db       *postgres.DB
	dir      string
	releases []advisory.Release
	ahead    time.Duration
}

// newSite has not started: a test first writes to its folder, and then calls start.
func newSite(t testing.TB, releases ...advisory.Release) *site {
	return &site{t: t, db: pgtest.New(t), dir: t.TempDir(), releases: releases}
}

// localSite reads from a folder.
func localSite(t testing.TB, releases ...advisory.Release) *site {
	s := newSite(t, releases...)
	s.start(advisory.Options{OSVURL: s.dir})
	return s
}

func (s *site) now() time.Time { return time.Now().Add(s.ahead) }

func (s *site) start(options advisory.Options) {
	s.t.Helper()
	logger := slog.New(slog.NewTextHandler(s.t.Output(), nil))
	var err error
	s.Service, err = advisory.NewService(s.db, audit.NewLog(s.db, s.now, nil), schedule.New(s.db, postgres.NewSignals(s.db, logger), logger), logger, s.now,
		func(context.Context, postgres.Conn) ([]advisory.Release, error) { return s.releases, nil }, options)
	must(s.t, err)
	must(s.t, s.Start(s.t.Context()))
}

func (s *site) admin() permit.Actor {
	actor := permit.System()
	permission, err := permit.Parse("edit:settings:*")
	must(s.t, err)
	actor.Permissions = []permit.Permission{permission}
	return actor
}

func (s *site) refresh() {
	s.t.Helper()
	must(s.t, s.Refresh(s.t.Context()))
}

// publish replaces the archives, and imports them.
func (s *site) publish(records ...osvtest.Record) {
	s.t.Helper()
	must(s.t, osvtest.Write(s.dir, records...))
	s.refresh()
}

// refused wants an import to fail, with words that the page shows too.
func (s *site) refused(feed advisory.Feed, words string) {
	s.t.Helper()
	if err := s.Refresh(s.t.Context()); err == nil || !strings.Contains(err.Error(), words) {
		s.t.Fatalf("got the error %v, want one with %q", err, words)
	}
	if shown := s.feed(feed).Error; !strings.Contains(shown, words) {
		s.t.Fatalf("the feed shows %q, want %q", shown, words)
	}
}

func (s *site) feed(feed advisory.Feed) advisory.FeedStatus {
	s.t.Helper()
	status, err := s.Status(s.t.Context(), s.admin())
	must(s.t, err)
	return status.Feeds[slices.IndexFunc(status.Feeds, func(f advisory.FeedStatus) bool { return f.Feed == feed })]
}

func (s *site) coverage() advisory.Coverage {
	s.t.Helper()
	coverage, err := advisory.ReadCoverage(s.t.Context(), s.db)
	must(s.t, err)
	return coverage
}

func (s *site) ranges(release advisory.Release, name string) (found []advisory.Range) {
	s.t.Helper()
	must(s.t, advisory.EachPackage(s.t.Context(), s.db, release, []string{name}, func(_ string, ranges []advisory.Range) { found = ranges }))
	return found
}

// holds wants exactly some records to be stored, and to have ranges.
func (s *site) holds(names ...string) {
	s.t.Helper()
	for _, query := range []string{"SELECT name FROM advisory_records", `SELECT DISTINCT (r ->> 'r') COLLATE "C" FROM affected_packages, json_array_elements(ranges) r`} {
		if got := apptest.Scalar[[]string](s.t, s.db, "SELECT ARRAY("+query+" ORDER BY 1)"); !slices.Equal(got, names) {
			s.t.Fatalf("%s gives %q, want %q", query, got, names)
		}
	}
}

func (s *site) writeFile(name string, content []byte) {
	s.t.Helper()
	must(s.t, os.MkdirAll(filepath.Dir(filepath.Join(s.dir, name)), 0o755))
	must(s.t, os.WriteFile(filepath.Join(s.dir, name), content, 0o644))
}

func (s *site) age(name string, by time.Duration) {
	s.t.Helper()
	must(s.t, os.Chtimes(filepath.Join(s.dir, name), time.Time{}, time.Now().Add(-by)))
}

// mirror serves a site's folder, and notes what it sends.
type mirror struct {
	*httptest.Server
	mutex sync.Mutex
	sent  []string
	// instead, if set, answers every request.
	instead http.HandlerFunc
}

type statusWriter struct {
	http.ResponseWriter
	note func(status int)
}

func (w statusWriter) WriteHeader(status int) { w.note(status); w.ResponseWriter.WriteHeader(status) }

func (s *site) serve() *mirror {
	m := &mirror{}
	m.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		m.mutex.Lock()
		defer m.mutex.Unlock()
		if m.instead != nil {
			m.instead(w, r)
			return
		}
		http.FileServer(http.Dir(s.dir)).ServeHTTP(statusWriter{w, func(status int) {
			if status == http.StatusOK {
				m.sent = append(m.sent, r.URL.Path)
			}
		}}, r)
	}))
	s.t.Cleanup(m.Close)
	return m
}

func (m *mirror) answer(with http.HandlerFunc) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.instead = with
}

// wantSent checks which files were sent since it was last called.
func (m *mirror) wantSent(t testing.TB, paths ...string) {
	t.Helper()
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if slices.Sort(m.sent); !slices.Equal(m.sent, paths) {
		t.Fatalf("the mirror sent %q, want %q", m.sent, paths)
	}
	m.sent = nil
}

const (
	debian12 advisory.Release = "Debian:12"
	day                       = 24 * time.Hour
)

func date(n int) time.Time { return time.Date(2024, 1, n, 0, 0, 0, 0, time.UTC) }

// notice fixes a package in Debian 12 and 13.
func notice(id, name string, published time.Time) osvtest.Record {
	return osvtest.Record{ID: id, CVEs: []string{"CVE-2024-9000"}, Published: published, Affected: []osvtest.Affected{
		{Ecosystem: "Debian:12", Package: name, Fixed: "2-1"}, {Ecosystem: "Debian:13", Package: name, Fixed: "3-1"}}}
}
