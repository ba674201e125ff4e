//go:build !quick

package web_test

import "testing"

func TestPromotingFromAFinishedRollout(t *testing.T) {
	t.Parallel()
	site, source := startStaged(t)
	browser := site.Browse(t, "admin")
	inspect := func() {
		t.Helper()
		for _, problem := range browser.Inspect() {
			t.Error(problem)
		}
	}
	browser.Open(source)
	inspect()
	browser.Type("#promote-search", "id:prod-*")
	browser.Click("#promote button", "Promote")
	browser.WaitFor("button", "Apply to 2 minions")
	browser.WaitFor("main", "This plan has only versions that succeeded in Rollout 1")
	inspect()
}
