//go:build !quick

package web_test

import (
	"sync"
	"testing"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/web"
	"github.com/saltern/saltern/web/webtest"
)

func TestFromFirstStepsToFeedsThatCount(t *testing.T) {
	t.Parallel()
	gate := make(chan struct{})
	open := sync.OnceFunc(func() { close(gate) })
	defer open()
	env := apptest.Start(t, apptest.Options{Console: standInForPublicFeeds(t, func() { <-gate })})
	browser := webtest.Serve(t, env.Console, web.Options{}).Browse(t, "admin")
	browser.Open("/")
	browser.Click(".first-steps button", "Get advisories")
	browser.WaitFor(".feeds", "Asking for changes")
	open()
	browser.WaitFor(".feeds", "1 CVE")

	env.Sim.Add(apptest.Host("web-1"))
	env.Poll(t)
	browser.WaitFor("#effect", "1 host would change state.")
	if problems := browser.Inspect(); len(problems) > 0 {
		t.Error(problems)
	}
	browser.Click("#use button", "Turn on")
	browser.WaitFor("#use", "Advisories count")
}
