package web_test

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/advisory"
	"github.com/saltern/saltern/internal/advisory/osvtest"
	"github.com/saltern/saltern/internal/app"
	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/compliance"
	"github.com/saltern/saltern/internal/saltsim"
	"github.com/saltern/saltern/web"
	advisoryapi "github.com/saltern/saltern/web/api/advisory"
	"github.com/saltern/saltern/web/webtest"
)

// oldFix is one that the simulator's hosts have lacked for a year.
func oldFix(id, ecosystem string) osvtest.Record {
	return osvtest.Record{ID: id, CVEs: []string{"CVE-2024-9000"}, Severity: "important", Published: time.Now().AddDate(-1, 0, 0),
		Affected: []osvtest.Affected{{Ecosystem: ecosystem, Package: "openssl", Fixed: "3.0.2"}}}
}

// standInForPublicFeeds returns options whose public addresses are a server of the test's, which asks gate before each answer.
func standInForPublicFeeds(t *testing.T, gate func()) func(*app.Options) {
	dir := t.TempDir()
	apptest.Must(t, osvtest.Write(dir, oldFix("DSA-9000-1", "Debian:12"), osvtest.Record{ID: "DSA-9001-1", Published: time.Now(),
		Affected: []osvtest.Affected{{Ecosystem: "Debian:12", Package: "absent", Fixed: "2"}}}))
	apptest.Must(t, osvtest.WriteKEV(filepath.Join(dir, "kev.json"), map[string]time.Time{"CVE-2024-9000": time.Now().AddDate(0, -6, 0)}))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		gate()
		http.FileServer(http.Dir(dir)).ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return func(o *app.Options) {
		o.Feeds = advisory.Options{PublicOSV: server.URL, PublicKEV: server.URL + "/kev.json"}
	}
}

func awaitFeeds(t *testing.T, admin *webtest.Client, what string, holds func(advisoryapi.FeedSettings) bool) (feeds advisoryapi.FeedSettings) {
	t.Helper()
	apptest.Eventually(t, what, func() bool {
		feeds = webtest.Decode[advisoryapi.FeedSettings](admin.Get("/api/settings/feeds").Want(http.StatusOK))
		return !feeds.Busy && holds(feeds)
	})
	return feeds
}

func TestFeedsAreTriedBeforeTheyCount(t *testing.T) {
	t.Parallel()
	var calls atomic.Int32
	env := apptest.Start(t, apptest.Options{Minions: apptest.Hosts("web-1"), Console: standInForPublicFeeds(t, func() { calls.Add(1) })})
	admin := webtest.Serve(t, env.Console, web.Options{}).As(t, "admin")
	overdue := func() int {
		counts, _, err := env.Compliance.Count(t.Context(), env.User(t, "admin"), compliance.Filter{})
		apptest.Must(t, err)
		return counts.Overdue
	}
	admin.Get("/settings/feeds").Want(http.StatusOK, "Get advisories downloads from http://127.0.0.1", "Debian Security Team")
	admin.JSON(http.MethodPost, "/api/settings/feeds/check", nil).Want(http.StatusConflict, "feeds_off")
	admin.JSON(http.MethodPost, "/api/settings/feeds/use", map[string]string{"use": "maybe"}).Want(http.StatusUnprocessableEntity)
	if calls.Load() != 0 {
		t.Fatal("it called out unasked")
	}

	admin.Form("/settings/feeds/get", nil).Want(http.StatusSeeOther)
	feeds := awaitFeeds(t, admin, "the import", func(advisoryapi.FeedSettings) bool { return true })
	if feeds.Use != advisory.Trial || feeds.Feeds[0].Releases[0].Records != 2 || feeds.Feeds[1].Records != 1 {
		t.Fatalf("got %+v", feeds)
	}
	admin.Get("/settings/feeds").Want(http.StatusOK, "1 host would change state.", "2 records")
	admin.Get("/").Want(http.StatusOK, "Advisory feeds are on trial")
	effect := webtest.Decode[advisoryapi.FeedEffect](admin.Get("/api/settings/feeds/effect").Want(http.StatusOK))
	if effect.Before.Overdue != 0 || effect.After.Overdue != 1 || overdue() != 0 {
		t.Fatalf("on trial, %d are overdue, and the effect is %+v", overdue(), effect)
	}

	admin.Form("/settings/feeds/use", url.Values{"use": {"on"}}).Want(http.StatusSeeOther)
	apptest.Eventually(t, "the effect to come true", func() bool { return overdue() == 1 })
	before := calls.Load()
	admin.JSON(http.MethodPost, "/api/settings/feeds/check", nil).Want(http.StatusAccepted)
	awaitFeeds(t, admin, "a check", func(advisoryapi.FeedSettings) bool { return calls.Load() > before })
}

func TestAFolderIsWatched(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	apptest.Must(t, osvtest.Write(dir, oldFix("DSA-9000-1", "Debian:12"), oldFix("DSA-9001-1", "Debian:13")))
	env := apptest.Start(t, apptest.Options{Minions: apptest.Hosts("web-1"), Console: func(o *app.Options) { o.Feeds.OSVURL = dir }})
	admin := webtest.Serve(t, env.Console, web.Options{}).As(t, "admin")
	awaitFeeds(t, admin, "the first import", func(f advisoryapi.FeedSettings) bool { return f.Use == advisory.On && f.Feeds[0].CheckedAt != nil })

	newer := apptest.Host("web-2")
	newer.Key, newer.Grains = saltsim.Accepted, map[string]any{"os": "Debian", "os_family": "Debian", "osrelease": "13"}
	env.Sim.Add(newer)
	env.Poll(t)
	awaitFeeds(t, admin, "a new release", func(f advisoryapi.FeedSettings) bool {
		return len(f.Feeds[0].Releases) == 2 && f.Feeds[0].Releases[1].Records == 1
	})

	apptest.Must(t, os.WriteFile(filepath.Join(dir, "Debian", "all.zip"), []byte("<b>no zip</b>"), 0o644))
	awaitFeeds(t, admin, "a replaced file", func(f advisoryapi.FeedSettings) bool { return f.Feeds[0].Error != nil })
	if page := admin.Get("/settings/feeds").Want(http.StatusOK, "is not a zip archive", "The last data is kept.", "1 record").Body; strings.Contains(page, "Get advisories") {
		t.Error("it offers public feeds that it has no address for")
	}
}
