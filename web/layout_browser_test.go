//go:build !quick

package web_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/saltsim"
	"github.com/saltern/saltern/web"
	"github.com/saltern/saltern/web/webtest"
)

func TestBrowserFitsListsOnALaptop(t *testing.T) {
	t.Parallel()
	minions := saltsim.Instant(saltsim.Estate(60, 1))
	env := startWithEstateFeeds(t, minions)
	site := webtest.Serve(t, env.Console, web.Options{Simulated: true})
	site.As(t, "admin").JSON(http.MethodPost, "/api/run", estateBody{"target": "*", "fun": "grains.get", "args": []string{strings.Repeat("long ", 40)}}).Want(http.StatusAccepted)
	b := site.Browse(t, "admin")
	b.Do(chromedp.EmulateViewport(1280, 720))

	b.Open("/patching")
	b.WaitFor(".page-head .notice")
	if rows := webtest.Evaluate[int](b, `[...document.querySelectorAll("tbody tr")].filter((row) => row.getBoundingClientRect().bottom <= innerHeight).length`); rows < 20 {
		t.Errorf("Patching shows %d rows, want 20", rows)
	}
	for _, path := range []string{"/patching", "/minions", "/keys", "/packages", "/jobs", "/audit", "/compliance/hosts", "/vulnerabilities"} {
		b.Open(path)
		if beyond := webtest.Evaluate[int](b, `Math.max(...[...document.querySelectorAll(".table")].map((table) => table.scrollWidth - table.clientWidth))`); beyond > 0 {
			t.Errorf("the table at %s is %d px too wide", path, beyond)
		}
	}
}

func TestBrowserKeepsShortVersionsOnOneLine(t *testing.T) {
	t.Parallel()
	env := apptest.Start(t, apptest.Options{Minions: []saltsim.Minion{patchedHost("web", func(m *saltsim.Minion) { m.Packages[0].Candidate = "2" })}})
	env.AwaitScans(t)
	b := webtest.Serve(t, env.Console, web.Options{}).Browse(t, "admin")
	b.Do(chromedp.EmulateViewport(1280, 720))
	b.Open("/minions/web")
	b.WaitFor(".updates .version")
	if tops := webtest.Evaluate[[]float64](b, `[...document.querySelectorAll(".updates tbody .version")].map((cell) => cell.getBoundingClientRect().top)`); len(tops) != 2 || tops[0] != tops[1] {
		t.Errorf("the versions are at %v", tops)
	}
}
