//go:build !quick

package web_test

import (
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/saltern/saltern/internal/app/apptest"
)

func TestBrowserSendsWhatTheScreenShows(t *testing.T) {
	t.Parallel()
	startLiveSite(t).steps(keepsTicksAndScope, tiesAllToItsFilters, exportsWhatWasJustTyped, keepsARefusal, sendsOnlyReviewedCalls)
}

func (s *liveSite) search(text string) {
	s.t.Helper()
	s.run(`const field = document.getElementById("q"); field.focus(); field.select()`)
	s.Do(chromedp.KeyEvent(kb.Backspace + text))
}

func keepsTicksAndScope(s *liveSite) {
	s.Open("/patching")
	s.Click("[data-pick=web-03]")
	s.Type("#scope", "Named")
	s.Type("#packages", "no/such")
	s.search("nothing-has-this")
	s.WaitFor(".empty", "Nothing matches")
	s.search("web-1")
	s.WaitFor("#ticked-away", "web-03")
	s.Click("[data-pick=web-12]")
	s.Click("thead a", "Minion")
	s.WaitFor("th[aria-sort]", "Minion")
	s.Click("button", "Dry run")
	s.WaitFor(".notice", "not a package name")
	s.WaitFor("#selection", "2 selected", "web-03")
	s.want("[scope.value, packages.value]", "packages,no/such")

	s.run(`packages.value = ""; packages.dispatchEvent(new Event("input", {bubbles: true}))`)
	s.Type("#packages", "openssl")
	s.Click("button", "Dry run")
	s.WaitFor("h1", "Rollout")
	planned := apptest.Scalar[string](s.t, s.DB, `SELECT string_agg(m.id, ' ' ORDER BY m.id) || ' ' || min(r.scope->>'packages')
		FROM rollouts r JOIN rollout_minions ON rollout_id = r.id JOIN minions m ON m.ref = minion_ref`)
	if planned != `web-03 web-12 ["openssl"]` {
		s.t.Errorf("planned %s", planned)
	}

	s.Type("#change_reference", "CHG-7")
	s.Click("button", "New dry run")
	s.WaitFor("h1", "Rollout 2")
	s.WaitFor("#change_reference")
	s.want("change_reference.value", "CHG-7")
}

func tiesAllToItsFilters(s *liveSite) {
	s.Open("/patching")
	s.want("[scope.value, document.querySelectorAll('[data-pick]:checked').length]", "all,0")
	s.Click("[data-pick-page]")
	s.WaitFor("#selection", "50 selected, not all 60")
	s.want("document.querySelector('[data-pick-page]').indeterminate", "true")
	s.Click("[data-pick-page]")
	s.search("web-2")
	s.WaitFor("#selection", "all 10 matching")
	s.Click("#all")
	s.awaitUpdate()
	s.WaitFor("#selection", "All 10 selected")
	s.search("web")
	s.WaitFor("#selection", "all 60 matching")
	s.want("[all.checked, document.querySelectorAll('[data-pick]:checked').length]", "false,0")
}

func exportsWhatWasJustTyped(s *liveSite) {
	for _, page := range []string{"/minions", "/audit"} {
		s.Open(page)
		// The click comes in the same moment as the key, and its download is noted in place of being made.
		s.run(`addEventListener("click", (event) => { event.preventDefault(); document.body.dataset.exported = event.target.search });
			q.value = "web-4"; q.dispatchEvent(new Event("input", { bubbles: true })); document.querySelector("a[href*='.csv']").click()`)
		s.WaitFor("body[data-exported]")
		s.want("document.body.dataset.exported", "?q=web-4")
	}
}

func keepsARefusal(s *liveSite) {
	s.Open("/keys/onboarding")
	s.Type("#hosts", "web/1")
	s.Click("#onboard .primary")
	s.WaitFor("#refusal", "web/1")
	s.awaitUpdate()
	s.want("[refusal.checkVisibility(), hosts.value]", "true,web/1")
}

func sendsOnlyReviewedCalls(s *liveSite) {
	s.Open("/run")
	s.Type("#text", "salt web-01 grains.get os\nsalt web-02 test.ping")
	s.Click("button", "Review")
	s.Click("button", "Run grains.get")
	s.WaitFor("section", "Call 1 of 2", "Sent as job")
	s.Type("#text", " ")
	s.WaitFor("[data-outdated]", "Review it again")
	s.want("[...document.querySelectorAll('main button')].filter((button) => button.checkVisibility()).map((button) => button.innerText.trim())", "Review")
	s.Do(chromedp.KeyEvent(kb.Backspace))
	s.Click("button", "Run test.ping")
	s.WaitFor("section", "Call 2 of 2", "Sent as job")
	if sent := strings.Count(s.Text("main"), "Sent as job"); sent != 2 {
		s.t.Errorf("the page says of %d calls that they were sent, want both", sent)
	}
}
