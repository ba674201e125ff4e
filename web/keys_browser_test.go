//go:build !quick

package web_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/saltsim"
	"github.com/saltern/saltern/web"
	"github.com/saltern/saltern/web/webtest"
)

func TestDeletingAStrayKeyWarnsOfTheAcceptedOne(t *testing.T) {
	t.Parallel()
	env := apptest.Start(t, apptest.Options{Minions: apptest.Hosts("app-1", "app-2")})
	site := webtest.Serve(t, env.Console, web.Options{})
	operator := site.As(t, "operator")
	first, second := env.Sim.Fingerprint(saltsim.Accepted, "app-1"), env.Sim.Fingerprint(saltsim.Accepted, "app-2")
	env.Sim.SetSalt3008(true)
	env.Sim.PlantKey(saltsim.Pending, "app-1")
	env.Sim.PlantKey(saltsim.Pending, "app-2")

	operator.JSON(http.MethodDelete, "/api/keys/app-1", nil).Want(http.StatusConflict, "would_lose_accepted", first)
	operator.Get("/api/keys?q=app-1").Want(http.StatusOK, `"endangers":"`+first)
	operator.JSON(http.MethodDelete, "/api/keys/app-1?replaces="+first, nil).Want(http.StatusNoContent)

	b := site.Browse(t, "admin")
	b.Open("/keys")
	b.Click("button", "Delete… app-2")
	b.WaitFor("form", "also removes this id's accepted key", second)
	b.Click("button", "Delete the key of app-2")
	apptest.Eventually(t, "the keys to go", func() bool { return env.Sim.Fingerprint(saltsim.Accepted, "app-2") == "" })
}

func TestBrowserOnboardsTwoHundredKeys(t *testing.T) {
	t.Parallel()
	env := apptest.Start(t, apptest.Options{Stopped: true})
	list, wrong := "Hostname;Fingerprint\r\n", []string{"web-007", "web-100", "web-199"}
	for i := range 200 {
		id := fmt.Sprintf("web-%03d", i)
		env.Sim.Add(saltsim.Minion{ID: id, Key: saltsim.Pending})
		list += id + ";" + env.Sim.Fingerprint(saltsim.Pending, id) + "\r\n"
	}
	for _, id := range wrong {
		env.Sim.ReplaceKey(id)
	}
	env.Sim.Add(saltsim.Minion{ID: "app-1", DeniedTwin: true})
	env.Run(t)
	env.AwaitScans(t)
	file := filepath.Join(t.TempDir(), "rack.csv")
	apptest.Must(t, os.WriteFile(file, []byte(list), 0o600))
	b := webtest.Serve(t, env.Console, web.Options{}).Browse(t, "operator")

	b.Click("nav a", "Keys")
	b.Click("a", "Onboard hosts")
	b.WaitFor("#file")
	b.Do(chromedp.SetUploadFiles(chromedp.JSPath(`document.getElementById("file")`), []string{file}))
	b.Click("button", "Compare with the keys")
	b.Click("button", "Accept 197 verified keys")
	b.Click("button", "Set up 197 hosts")
	b.WaitFor("#progress", "197 of 197 accepted hosts scanned")
	for _, id := range wrong {
		b.WaitFor("tr", id, "Wrong fingerprint")
		if env.Sim.Fingerprint(saltsim.Pending, id) == "" {
			t.Errorf("%s is no longer pending", id)
		}
	}
	if calls := len(env.Sim.Calls("key.accept_dict")); b.Clicks >= 10 || calls != 1 {
		t.Errorf("it took %d clicks and %d calls", b.Clicks, calls)
	}

	b.Open("/keys?status=pending")
	b.Click("#all")
	b.Click("button", "Delete… the selected keys")
	b.Type("#count", "3")
	b.Click("button", "Delete 3 keys")
	b.WaitFor("h1", "Deleted 3 of 3 keys")

	b.Open("/keys")
	b.Click("button", "Replace… app-1")
	b.Click("button", "Replace the key of app-1")
	b.WaitFor("tr", "app-1", "Accepted", "New fingerprint")
}

func TestKeysAndAuditOnALaptop(t *testing.T) {
	t.Parallel()
	env := apptest.Start(t, apptest.Options{Minions: []saltsim.Minion{
		{ID: "app-fra-10", DeniedTwin: true}, {ID: "app-fra-2"}, {ID: "new-1.frankfurt.example.com", Key: saltsim.Pending}}})
	site := webtest.Serve(t, env.Console, web.Options{})
	site.As(t, "admin").JSON(http.MethodPost, "/api/groups", estateBody{"name": strings.Repeat("Long name ", 8), "search": strings.Repeat("x", 300)}).Want(http.StatusCreated)
	site.As(t, "admin").Get("/search?q="+env.Sim.Fingerprint(saltsim.Denied, "app-fra-10")).Want(http.StatusOK, "app-fra-10", "Denied")
	browser := site.Browse(t, "admin")
	browser.Do(chromedp.EmulateViewport(1280, 800))
	const overflows = `[...document.querySelectorAll(".table")].some(table => table.scrollWidth > table.clientWidth)`

	for _, page := range []string{"/minions", "/keys"} {
		browser.Open(page + "?status=denied")
		browser.WaitFor("tbody", "app-fra-10")
		if count := browser.Text(".card[aria-current] strong"); count != "1" {
			t.Errorf("%s counts %s as denied", page, count)
		}
	}
	browser.Open("/keys")
	if lines := webtest.Evaluate[int](browser, `Math.max(...[...document.querySelectorAll(".fingerprint")].map(cell => {
		const text = document.createRange(); text.selectNodeContents(cell); return new Set([...text.getClientRects()].map(line => line.top)).size }))`); lines != 1 {
		t.Errorf("a fingerprint takes %d lines", lines)
	}
	if webtest.Evaluate[bool](browser, overflows) {
		t.Error("Keys overflows")
	}
	browser.Open("/audit")
	if webtest.Evaluate[bool](browser, `document.querySelectorAll("td details").forEach(details => details.open = true), `+overflows) {
		t.Error("Audit's details overflow")
	}
}
