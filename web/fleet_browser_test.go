//go:build !quick

package web_test

import (
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/web"
	"github.com/saltern/saltern/web/webtest"
)

func TestBrowserSearchesOpensThePanelAndSavesAGroup(t *testing.T) {
	t.Parallel()
	minions := apptest.Hosts("..", "web-1")
	minions[0].Grains = map[string]any{"marker": "odd-5."}
	site := webtest.Serve(t, apptest.Start(t, apptest.Options{Minions: minions}).Console, web.Options{})
	browser := site.Browse(t, "admin")
	browser.Open("/minions")
	browser.Type("#q", "marker:odd-5")
	browser.WaitFor("main", "Nothing matches")
	browser.Type("#q", ".")
	browser.Click("tbody td", "Online")
	browser.WaitFor("#minion-panel", "..", "openssl")
	browser.Do(chromedp.Reload())
	browser.Click("summary", "All grains")
	browser.WaitFor("#minion-panel dd", "odd-5.")
	browser.Click("summary", "Groups")
	browser.Click("a", "Save this search as a group")
	browser.Type("#name", "dots")
	browser.Click("button", "Save group")
	browser.Click("a", "1 minion")
	browser.Click("tbody a", "..")
	browser.Click("a", "Full page")
	browser.WaitFor("h1", "..")
}
