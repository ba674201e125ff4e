package web_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/saltsim"
	"github.com/saltern/saltern/templ/ui"
	"github.com/saltern/saltern/web"
	"github.com/saltern/saltern/web/webtest"
)

func TestAWrongFingerprintIsShownWhereverAKeyIsDecided(t *testing.T) {
	t.Parallel()
	env := apptest.Start(t, apptest.Options{Minions: []saltsim.Minion{{ID: "good", Key: saltsim.Pending}, {ID: "impostor", Key: saltsim.Pending}}})
	operator := webtest.Serve(t, env.Console, web.Options{}).As(t, "operator")
	good, sent, expected := env.Sim.Fingerprint(saltsim.Pending, "good"), env.Sim.Fingerprint(saltsim.Pending, "impostor"), strings.Repeat("ab:", 31)+"ab"
	operator.Do(http.MethodPost, "/api/onboardings", "text/plain", strings.NewReader("good "+good+"\nimpostor "+expected)).Want(http.StatusCreated)

	const warning = "not the key that the onboarding list expects"
	operator.Get("/keys?q=impostor").Want(http.StatusOK, "Wrong fingerprint", warning, expected, "Accept…")
	operator.Get("/api/keys?q=impostor").Want(http.StatusOK, `"expected_fingerprint":"`+expected)
	operator.Get("/api/keys?q=good").Want(http.StatusOK, `"expected_fingerprint":null`)
	batch := operator.Form("/keys/bulk", url.Values{"action": {"accept"}, "all": {"yes"}}).Header.Get("Location")
	if review := operator.Get(batch).Want(http.StatusOK, "This includes 1 key with another fingerprint", warning).Body; strings.Index(review, sent) > strings.Index(review, good) {
		t.Error("the key with the warning does not come first")
	}

	// This is the button of a page from before the list.
	form := url.Values{"key": {ui.EncodeName("default", "impostor")}, "bucket": {"pending"}, "fingerprint": {sent}}
	operator.Get(operator.Form("/keys/accept", form).Header.Get("Location")).Want(http.StatusOK, "Accept the pending key of impostor?", warning)
	if changes := env.Sim.Changes(); len(changes) > 0 {
		t.Fatalf("it was accepted unasked: %v", changes)
	}
	form.Set("confirmed", "yes")
	operator.Form("/keys/accept", form)
	operator.Get("/api/keys?status=accepted").Want(http.StatusOK, "impostor")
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
