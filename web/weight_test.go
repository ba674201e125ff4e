package web_test

import (
	"compress/gzip"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/saltsim"
	"github.com/saltern/saltern/web"
	"github.com/saltern/saltern/web/webtest"
)

func TestAFirstLoadMovesAtMost100KB(t *testing.T) {
	t.Parallel()
	minions := saltsim.Instant(saltsim.Estate(60, 1))
	env := apptest.Start(t, apptest.Options{Minions: minions})
	client := webtest.Serve(t, env.Console, web.Options{}).As(t, permit.Admin)
	client.Header.Set("Accept-Encoding", "gzip")
	fetch := func(path string) (reply webtest.Reply, text string) {
		t.Helper()
		reply = client.Get(path).Want(http.StatusOK)
		reader, err := gzip.NewReader(strings.NewReader(reply.Body))
		if err != nil || reply.Header.Get("Content-Encoding") != "gzip" {
			t.Fatalf("%s is not compressed: %v", path, err)
		}
		content, err := io.ReadAll(reader)
		apptest.Must(t, err)
		return reply, string(content)
	}

	assetPattern, host := regexp.MustCompile(`/static/[^"#]+`), "/minions/"+minions[0].ID
	for _, path := range []string{"/", "/minions", "/minions?open=" + minions[0].ID, host, host + "/packages", "/keys", "/patching",
		"/packages", "/packages/openssl", "/rollouts", "/jobs", "/run", "/audit", "/settings/account", "/compliance", "/compliance/hosts"} {
		page, html := fetch(path)
		total, assets := len(page.Body), assetPattern.FindAllString(html, -1)
		slices.Sort(assets)
		for _, address := range slices.Compact(assets) {
			asset, _ := fetch(address)
			if total += len(asset.Body); !strings.Contains(asset.Header.Get("Cache-Control"), "immutable") {
				t.Errorf("%s is not cached", address)
			}
		}
		if t.Logf("%s moves %d bytes", path, total); len(assets) == 0 || total > 100_000 {
			t.Errorf("%s moves %d bytes with its assets", path, total)
		}
	}
}

func TestLongListsArriveWhole(t *testing.T) {
	t.Parallel()
	env := apptest.Start(t, apptest.Options{Stopped: true})
	_, err := env.DB.Exec(t.Context(), `
		INSERT INTO minions (master, id, bucket, fingerprint, key_seen_at) SELECT 'default', 'host-' || n, 'accepted', '', now() FROM generate_series(1000, 3099) n;
		INSERT INTO minion_keys SELECT master, bucket, id, '', now() FROM minions`)
	apptest.Must(t, err)
	client := webtest.Serve(t, env.Console, web.Options{}).As(t, permit.Admin)
	type row struct{ ID string }
	for _, list := range []string{"/api/minions", "/api/patches", "/api/keys"} {
		for window, want := range map[string]struct {
			count int
			last  string
		}{"": {2100, "host-3099"}, "?offset=7&limit=1200": {1200, "host-2206"}} {
			body := webtest.Decode[struct {
				Total         int
				Minions, Keys []row
			}](client.Get(list + window).Want(http.StatusOK))
			rows := slices.Compact(slices.Concat(body.Minions, body.Keys))
			if body.Total != 2100 || len(rows) != want.count || rows[len(rows)-1].ID != want.last {
				t.Errorf("%s%s has %d of %d rows, want %+v", list, window, len(rows), body.Total, want)
			}
		}
	}
	if lines := strings.Count(client.Get("/minions.csv").Want(http.StatusOK).Body, "\n"); lines != 2101 {
		t.Errorf("the export has %d lines, want 2101", lines)
	}
}
