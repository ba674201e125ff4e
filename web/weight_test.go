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
	env := startWithEstateFeeds(t, minions)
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
		"/packages", "/packages/openssl", "/rollouts", "/jobs", "/run", "/audit", "/settings/account", "/compliance", "/compliance/hosts",
		"/vulnerabilities", "/vulnerabilities/" + saltsim.ExploitedCVE(), host + "/vulnerabilities"} {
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
