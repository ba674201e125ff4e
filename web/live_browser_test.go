//go:build !quick

package web_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/saltsim"
	"github.com/saltern/saltern/web"
	"github.com/saltern/saltern/web/webtest"
)

// liveSite is a console of 60 minions, open in a browser, whose server can be made to fail.
type liveSite struct {
	*apptest.Env
	*webtest.Browser
	t    *testing.T
	site *webtest.Site
	// failure is the status that every request gets, or cutConnection.
	failure, posts atomic.Int64
	added          int
	mu             sync.Mutex
	refetches      []time.Time
}

const cutConnection = -1

func startLiveSite(t *testing.T) *liveSite {
	var ids []string
	for i := range 60 {
		ids = append(ids, fmt.Sprintf("web-%02d", i))
	}
	s := &liveSite{Env: apptest.Start(t, apptest.Options{Minions: apptest.Hosts(ids...)}), t: t}
	s.site = webtest.Serve(t, s.Console, web.Options{})
	s.site.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodPost && !strings.HasSuffix(r.URL.Path, "/login") {
			s.posts.Add(1)
		}
		if r.Header.Get("HX-Trigger") == "live" {
			s.mu.Lock()
			s.refetches = append(s.refetches, time.Now())
			s.mu.Unlock()
		}
		failure := s.failure.Load()
		if failure == cutConnection {
			panic(http.ErrAbortHandler)
		} else if failure != 0 {
			w.WriteHeader(int(failure))
		}
		return failure != 0
	})
	s.Browser = s.site.Browse(t, "admin")
	return s
}

// addKey makes a change that every page shows. Its id sorts before all others.
func (s *liveSite) addKey() string {
	s.added++
	id := fmt.Sprint("added-", 100-s.added)
	s.Sim.Add(saltsim.Minion{ID: id, Key: saltsim.Pending})
	_, err := s.Fleet.SyncKeys(s.t.Context(), salt.DefaultMaster)
	apptest.Must(s.t, err)
	return id
}

func (s *liveSite) awaitUpdate() {
	s.t.Helper()
	s.addKey()
	s.WaitFor("nav a[href='/keys']", fmt.Sprint(s.added))
}

func (s *liveSite) run(script string) {
	s.t.Helper()
	webtest.Evaluate[bool](s.Browser, "{"+script+"}; true")
}

func (s *liveSite) want(script, want string) {
	s.t.Helper()
	if got := webtest.Evaluate[string](s.Browser, "String("+script+")"); got != want {
		s.t.Errorf("%s = %q, want %q", script, got, want)
	}
}

func (s *liveSite) takeRefetches() (times []time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	times, s.refetches = s.refetches, nil
	return times
}

func (s *liveSite) endSessions() {
	_, err := s.DB.Exec(s.t.Context(), "DELETE FROM sessions")
	apptest.Must(s.t, err)
}

func (s *liveSite) signIn(username, password string) {
	s.t.Helper()
	s.WaitFor("[name=username]")
	s.run(`document.querySelector("[name=username]").value = ""`)
	s.Type("[name=username]", username)
	s.Type("[name=password]", password)
	s.Click("button", "Sign in")
}

// steps runs checks in turn, because they share a browser.
func (s *liveSite) steps(checks ...func(*liveSite)) {
	for _, check := range checks {
		check(s)
	}
}

func TestBrowserUpdatesLeaveTheUserAlone(t *testing.T) {
	t.Parallel()
	startLiveSite(t).steps(keepsFocusTicksAndScroll, autofocusesOnlyOnce, keepsMenusAndCaret, waitsForSelectedText, goesBackAndReloads, refetchesGently)
}

func keepsFocusTicksAndScroll(s *liveSite) {
	s.Do(chromedp.EmulateViewport(450, 500))
	defer s.Do(chromedp.EmulateViewport(1440, 900))
	s.Open("/keys")
	s.Click("[data-pick]", "web-30")
	s.run(`window.button = document.querySelector("[aria-label='Delete… web-30'], [aria-label='Delete web-30']");
		button.focus(); window.table = document.querySelector(".table"); table.scrollLeft = 40;
		window.place = Math.round(button.getBoundingClientRect().top)`)
	s.want("scrollY > 0 && table.scrollLeft", "40")
	// A row and a paragraph arrive above the focused row.
	s.awaitUpdate()
	s.want("document.activeElement === button && button.ariaLabel.endsWith('web-30')", "true")
	s.want("Math.abs(button.getBoundingClientRect().top - place) < 2", "true")
	s.want("document.querySelector('.table').scrollLeft", "40")
	s.want("[...document.querySelectorAll('[data-pick]:checked')].map((box) => box.ariaLabel)", "Select the accepted key of web-30")

	// These rows have no ids of their own.
	s.Open("/search?q=e")
	s.run(`document.querySelector("a[href='/minions/web-02']").focus()`)
	s.awaitUpdate()
	s.want("document.activeElement.textContent", "web-02")
}

func autofocusesOnlyOnce(s *liveSite) {
	s.Open("/settings/groups/new")
	s.WaitFor("#group [name=name]:focus")
	s.Type("#group [name=search]", "web")
	s.run(`document.addEventListener("htmx:afterSettle", () => (document.body.dataset.settled = document.querySelector("nav a[href='/keys']").innerText))`)
	s.awaitUpdate()
	// htmx moves the focus a moment after the swap.
	s.WaitFor(fmt.Sprintf("body[data-settled*='%d']", s.added))
	s.want("document.activeElement.name", "search")
}

func keepsMenusAndCaret(s *liveSite) {
	s.Open("/minions?open=web-01")
	s.Click("#search-help summary")
	s.Do(chromedp.KeyEvent("/"))
	// Unlike a keyboard, the driver types a character even when its key press was cancelled.
	s.run(`document.activeElement.value = ""`)
	s.Do(chromedp.KeyEvent("web-07"), chromedp.KeyEvent(kb.ArrowLeft))
	s.run(`document.querySelectorAll(".side-panel details").forEach((details) => (details.open = true)); document.querySelector(".side-panel").scrollTop = 30`)
	s.awaitUpdate()
	s.want("[document.activeElement.id, document.activeElement.value, document.activeElement.selectionStart]", "find,web-07,5")
	s.want("[document.getElementById('search-help').open, document.querySelector('.side-panel').scrollTop]", "true,30")
	s.Do(chromedp.KeyEvent(kb.Enter))
	s.WaitFor("h1", "web-07")
}

func waitsForSelectedText(s *liveSite) {
	s.Open("/minions")
	s.run(`getSelection().selectAllChildren(document.querySelector("tbody"));  window.selected = String(getSelection())`)
	id := s.addKey()
	s.WaitFor("#held", "Updates wait")
	s.want("String(getSelection()) === selected", "true")
	s.run(`getSelection().empty()`)
	s.WaitFor("tr", id)
	s.want("document.getElementById('held').hidden", "true")
}

func goesBackAndReloads(s *liveSite) {
	s.Open("/minions")
	s.Type("#q", "web-1")
	s.WaitFor("nav", "of 10")
	s.Click("tbody a", "web-12")
	s.WaitFor(".side-panel", "web-12")
	s.run(`history.back()`)
	s.WaitFor("main:not(:has(.side-panel)) nav", "of 10")
	s.Do(chromedp.Reload())
	s.want("[location.search, document.getElementById('q').value]", "?q=web-1,web-1")

	s.Click("nav a", "Keys")
	s.WaitFor("h1", "Keys")
	s.Click("nav a", "Settings")
	s.WaitFor("h1", "Settings")
	id := s.addKey()
	s.run(`history.back()`)
	s.WaitFor("tr", id)

	// A refused form is answered in place, and still reloads without being sent again.
	s.Open("/settings/groups/new")
	s.Type("#group [name=name]", "Broken")
	s.Type("#group [name=search]", "cpus:many")
	s.run(`const button = document.querySelector("#group .primary"); button.click(); button.click()`)
	s.WaitFor("#refusal", "cpus")
	s.Do(chromedp.Reload())
	s.WaitFor("#group")
	if posts := s.posts.Load(); posts != 1 {
		s.t.Errorf("a double click and a reload sent the form %d times", posts)
	}
}

func refetchesGently(s *liveSite) {
	s.Open("/keys")
	s.takeRefetches()
	signal := func() { apptest.Must(s.t, postgres.Signal(s.t.Context(), s.DB, fleet.TopicKeys)) }
	var times []time.Time
	apptest.Eventually(s.t, "three refetches", func() bool {
		signal()
		times = append(times, s.takeRefetches()...)
		return len(times) >= 3
	})
	if first, second := times[1].Sub(times[0]), times[2].Sub(times[1]); first < time.Second || second < 1500*time.Millisecond {
		s.t.Errorf("under constant change the page waited only %v and then %v", first, second)
	}

	hide := func(hidden bool) {
		s.run(fmt.Sprintf(`Object.defineProperty(document, "hidden", { value: %t, configurable: true }); document.dispatchEvent(new Event("visibilitychange"))`, hidden))
	}
	s.Open("/keys")
	hide(true)
	s.run(`window.sent = 0; document.addEventListener("htmx:beforeSend", () => sent++); setTimeout(() => (document.body.className = "waited"), 2500)`)
	id := s.addKey()
	s.WaitFor("body.waited")
	s.want("sent", "0")
	hide(false)
	s.WaitFor("tr", id)
}

func TestBrowserShowsFailuresAndKeepsInput(t *testing.T) {
	t.Parallel()
	startLiveSite(t).steps(outlastsAFailingServer, outlastsTheSession, showsNothingToTheNextUser)
}

func outlastsAFailingServer(s *liveSite) {
	for failure, message := range map[int64]string{500: "an error (500)", 503: "an error (503)", cutConnection: "cannot be reached"} {
		s.Open("/minions")
		s.failure.Store(failure)
		s.Type("#q", "web-1")
		s.WaitFor("#trouble", message)
		s.want("document.getElementById('q').value", "web-1")
		s.failure.Store(0)
		// With no further help, the list comes to match what was typed.
		s.WaitFor("body:has(#trouble[hidden]) nav", "of 10")
	}

	s.Open("/settings/groups/new")
	s.Type("#group [name=name]", "Patient")
	s.Type("#group [name=search]", "web")
	s.failure.Store(cutConnection)
	s.Click("#group .primary")
	s.WaitFor("#unsent", "was not sent", "not answering")
	s.failure.Store(0)
	s.Click("#group .primary")
	s.WaitFor("[role=alert]", "Patient")
}

func outlastsTheSession(s *liveSite) {
	const typed = "salt web-01 grains.get hunter2"
	s.posts.Store(0)
	s.Open("/run")
	s.Type("#text", typed)
	s.endSessions()
	s.addKey()
	s.WaitFor("main", "Your session has ended", "get back what you typed")
	s.want("document.getElementById('live')", "null")
	s.signIn("admin", "wrong")
	s.WaitFor("[role=alert]", "password is wrong")
	s.signIn("admin", apptest.Password)
	s.WaitFor("#text")
	s.want("document.getElementById('text').value", typed)
	// The Run page is never redrawn, but it follows changes again.
	s.takeRefetches()
	s.addKey()
	apptest.Eventually(s.t, "a refetch", func() bool { return len(s.takeRefetches()) > 0 })

	// Nothing tells the page of this end before the form is sent.
	s.run(`dispatchEvent(new Event("pagehide")); Object.defineProperty(document, "hidden", { value: true, configurable: true })`)
	s.WaitFor("#live:not(.htmx-request)")
	s.endSessions()
	s.Click("button", "Review")
	s.WaitFor("main", "Your session has ended")
	s.want("JSON.stringify([sessionStorage, localStorage]).includes('hunter2')", "false")
	s.run(`delete document.hidden`)
	s.signIn("admin", apptest.Password)
	s.WaitFor("#unsent", "was not sent", "session had ended")
	s.want("document.getElementById('text').value", typed)
	if posts := s.posts.Load(); posts != 0 {
		s.t.Errorf("%d forms were sent unasked", posts)
	}
	s.Click("button", "Review")
	s.WaitFor("form[action='/run']")

	// Without JavaScript the form does reach the server, which says what became of it.
	plain := s.site.Anonymous(s.t)
	plain.Header.Set("Referer", s.site.URL+"/run?mode=form")
	plain.Get(plain.Form("/run/review", nil).Want(http.StatusSeeOther).Header.Get("Location")).Want(http.StatusOK, "the form was not sent", `value="/run?mode=form"`)
}

func showsNothingToTheNextUser(s *liveSite) {
	s.User(s.t, "operator")
	s.Open("/run")
	s.Type("#text", "private")
	s.endSessions()
	s.addKey()
	s.signIn("operator", apptest.Password)
	s.WaitFor(".account", "operator")
	s.want("document.getElementById('text').value", "")
}
