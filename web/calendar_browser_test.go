//go:build !quick

package web_test

import (
	"testing"

	"github.com/saltern/saltern/internal/permit"
)

func TestTheCalendarLeadsToARolloutAndToItsFeed(t *testing.T) {
	t.Parallel()
	b := startAgenda(t).site.Browse(t, permit.Admin)
	b.Open("/rollouts")
	b.Click("a", "Calendar")
	b.WaitFor("h1", "Calendar")
	b.Click(".month-entry summary", "Rollout 1")
	b.WaitFor(".month-entry[open]", "2 minions")
	for _, problem := range b.Inspect() {
		t.Error(problem)
	}
	b.Click(`.month-entry[open] a[href="/rollouts/1"]`, "Open")
	b.WaitFor("h1", "Rollout 1")

	b.Open("/rollouts/calendar/subscriptions")
	b.Type("#name", "Phone")
	b.Click("button", "Make an address")
	b.WaitFor("#shown-once", "/calendar.ics?token=saltern_cal_")
	b.Click("button", "Revoke")
	b.WaitFor("main", "You have none yet.")
}
