package demo_test

import (
	"testing"
	"time"

	"github.com/saltern/saltern/internal/advisory"
	"github.com/saltern/saltern/internal/app"
	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/compliance"
	"github.com/saltern/saltern/internal/demo"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/saltsim"
	"github.com/saltern/saltern/internal/vulnerability"
)

// startFed returns once the minions are matched, and checks that the feeds explain each security update and invent no fix.
func startFed(t *testing.T, feeds advisory.Options, minions []saltsim.Minion) (*apptest.Env, permit.Actor) {
	t.Helper()
	env := apptest.Start(t, apptest.Options{Minions: saltsim.Instant(minions), Console: func(options *app.Options) { options.Feeds = feeds }})
	apptest.Must(t, env.Advisories.Refresh(t.Context()))
	apptest.Must(t, env.Compliance.JudgeQueued(t.Context()))
	admin := env.User(t, permit.Admin)
	unexplained, err := env.Fleet.List(t.Context(), admin, fleet.Query{Search: "security:yes vulnerabilities:0"})
	if err != nil || len(unexplained) > 0 {
		t.Fatalf("%d minions have a security update that fixes nothing: %v", len(unexplained), err)
	}
	return env, admin
}

func TestTheDemosFeedShowsEveryState(t *testing.T) {
	t.Parallel()
	now, ctx := time.Now(), t.Context()
	feeds, err := demo.WriteFeeds(t.TempDir(), now)
	apptest.Must(t, err)
	env, admin := startFed(t, feeds, demo.Estate(100, now))
	apptest.Must(t, demo.Furnish(ctx, env.Console))
	apptest.Must(t, demo.Backfill(ctx, env.Console, now))

	list, err := env.Vulnerabilities.List(ctx, admin, vulnerability.Query{})
	apptest.Must(t, err)
	for _, state := range vulnerability.States() {
		if list.ByState.In(state) == 0 {
			t.Errorf("none is in the state %s", state)
		}
	}
	if list.Exploited != 1 || list.Critical == 0 || list.NotKnown[vulnerability.UncoveredRelease] == 0 || list.NotKnown[vulnerability.UnknownKernel] > 0 {
		t.Errorf("the figures are %+v and %+v", list.Figures, list.Coverage)
	}
	exploited, err := env.Vulnerabilities.Get(ctx, admin, saltsim.ExploitedCVE(), "")
	apptest.Must(t, err)
	feedsMatched := map[advisory.Feed]bool{}
	for _, build := range exploited.Builds {
		feedsMatched[build.Release.Feed()] = true
	}
	if len(feedsMatched) != 5 {
		t.Errorf("only %v match", feedsMatched)
	}
	counts, _, err := env.Compliance.Count(ctx, admin, compliance.Filter{})
	if percent, _ := counts.Percent(); err != nil || percent < 70 || percent > 95 {
		t.Errorf("compliance is %+v: %v", counts, err)
	}
	burnDown, err := env.Compliance.BurnDown(ctx, admin, 0, saltsim.ExploitedCVE(), 5)
	apptest.Must(t, err)
	if first, last := burnDown.Points[0], burnDown.Points[4]; first.NotFixed <= last.NotFixed || first.Fixed == 0 {
		t.Errorf("the burn-down is %+v", burnDown.Points)
	}
}
