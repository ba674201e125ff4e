package compliance_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/compliance"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/saltsim"
	"github.com/saltern/saltern/internal/slicex"
)

func TestFiguresAndTheHostsBehindThem(t *testing.T) {
	withRoles := func(minion saltsim.Minion, roles ...any) saltsim.Minion {
		minion.Grains = map[string]any{"os": "Ubuntu", "osrelease": "24.04", "os_family": "Debian", "app": map[string]any{"roles": roles}}
		return minion
	}
	w := start(t, withRoles(host("web-1", securityFix("openssl")), "proxy", "cache"),
		withRoles(host("web-2", securityFix("openssl"), securityFix("curl")), "proxy"), host("db-1", securityFix("openssl")), host("db-2"), host("db-3"))
	w.liveTo(10)
	w.offer(securityFix("vim"), "db-2")
	w.installByHand("openssl", "db-1")
	w.scan()
	w.liveTo(20)
	summarize := func(by string) compliance.Summary {
		summary, err := w.Compliance.Summary(t.Context(), w.admin, compliance.Filter{}, by)
		w.must(err)
		return summary
	}

	t.Run("packages", func(t *testing.T) {
		equal(t, "ranking", summarize("").Packages, []compliance.PackageImpact{{"openssl", 2, 1}, {"curl", 1, 0}})
		equal(t, "hosts", ids(w.hosts(compliance.HostQuery{Package: "openssl"})), []string{"web-1", "web-2"})
		equal(t, "alone", ids(w.hosts(compliance.HostQuery{Package: "openssl", Alone: true})), []string{"web-1"})
		equal(t, "none", ids(w.hosts(compliance.HostQuery{Package: "emacs"})), []string{})
	})
	t.Run("ages", func(t *testing.T) {
		ages := summarize("").Ages
		equal(t, "buckets", ages[:4], []compliance.AgeBucket{{0, 7, 0}, {7, 14, 1}, {14, 30, 2}, {30, 60, 0}})
		equal(t, "hosts", ids(w.hosts(compliance.HostQuery{Age: &ages[1]})), []string{"db-2"})
	})
	t.Run("breakdowns", func(t *testing.T) {
		for by, want := range map[string]string{
			compliance.ByOS:   "Ubuntu 24.04 [web-1 web-2]; Debian 12 [db-1 db-2 db-3]; ",
			"grain:app:roles": "proxy [web-1 web-2]; cache [web-1]; Not known [db-1 db-2 db-3]; ",
		} {
			got := ""
			for _, slice := range summarize(by).Breakdown {
				hosts := ids(w.hosts(compliance.HostQuery{By: by, Key: slice.Key}))
				equal(t, slice.Label, slice.Counts.Total(), len(hosts))
				got += fmt.Sprint(slice.Label, " ", hosts, "; ")
			}
			equal(t, by, got, want)
		}
		_, err := w.Compliance.Summary(t.Context(), w.admin, compliance.Filter{Day: w.day(5)}, "grain:app:roles")
		refused(t, err, "no_grain_history")
	})
	t.Run("order and pages", func(t *testing.T) {
		equal(t, "urgent first", ids(w.hosts(compliance.HostQuery{Page: postgres.Page{Limit: 2, Offset: 1}})), []string{"web-2", "db-1"})
		equal(t, "by id", ids(w.hosts(compliance.HostQuery{Sort: "id", Search: "-2"})), []string{"db-2", "web-2"})
		equal(t, "past the end", ids(w.hosts(compliance.HostQuery{Page: postgres.Page{Limit: 2, Offset: 9}})), []string{})
		list, err := w.Compliance.Findings(t.Context(), w.admin, compliance.FindingQuery{Page: postgres.Page{Limit: 3}})
		w.must(err)
		equal(t, "findings", fmt.Sprint(len(list.Findings), list.More), "3 true")
	})
	t.Run("a scoped reader", func(t *testing.T) {
		reader := w.Limited(t, "view:compliance:web-*", "view:minion:web-1")
		for _, on := range []compliance.Day{"", w.day(19)} {
			evidence, err := w.Compliance.Evidence(t.Context(), reader, compliance.Filter{Day: on})
			w.must(err)
			equal(t, "counts", evidence.Counts, compliance.Counts{Overdue: 2})
			equal(t, "partial", evidence.Partial, true)
		}
		// The admin's totals are cached first, and must not be handed on.
		everyone, err := w.Compliance.Trend(t.Context(), w.admin, 0, 30)
		w.must(err)
		trend, err := w.Compliance.Trend(t.Context(), reader, 0, 30)
		w.must(err)
		equal(t, "totals and fixes", []int{everyone.Points[3].Counts.Total(), everyone.All.Fixed, trend.Points[3].Counts.Total(), trend.All.Fixed}, []int{5, 1, 2, 0})
		burnDown, err := w.Compliance.BurnDown(t.Context(), reader, 0, "openssl", 30)
		w.must(err)
		equal(t, "burn-down", burnDown.Points[3].NotFixed, 2)
		var found []string
		w.must(w.Compliance.EachFinding(t.Context(), reader, compliance.FindingQuery{FixedDays: 30}, func(f compliance.Finding) error {
			found = append(found, f.Minion.ID+" "+f.Package)
			return nil
		}))
		equal(t, "findings", found, []string{"web-1 openssl", "web-2 curl", "web-2 openssl"})
		for scope, want := range map[string][]string{"web-*": found, "*-2": {"db-2 vim", "web-2 curl", "web-2 openssl"}, "mail-*": {}} {
			page, err := w.Compliance.Findings(t.Context(), w.Limited(t, "view:compliance:"+scope), compliance.FindingQuery{Page: postgres.Page{Limit: 5}})
			w.must(err)
			equal(t, "findings of "+scope, strings.Join(slicex.Map(page.Findings, func(f compliance.Finding) string { return f.Minion.ID + " " + f.Package }), ","), strings.Join(want, ","))
		}
		byGrain, err := w.Compliance.Summary(t.Context(), reader, compliance.Filter{}, "grain:os")
		w.must(err)
		equal(t, "grains of web-1 alone", byGrain.Breakdown, []compliance.Slice{{"", "Not known", compliance.Counts{Overdue: 1}}, {"Ubuntu", "Ubuntu", compliance.Counts{Overdue: 1}}})
		hidden, err := w.Fleet.Get(t.Context(), w.admin, fleet.Name{ID: "db-1"})
		w.must(err)
		_, err = w.Compliance.Timeline(t.Context(), reader, hidden.Identity, 30)
		refused(t, err, "not_found")
		_, _, err = w.Compliance.Count(t.Context(), w.Limited(t, "view:minion:*"), compliance.Filter{})
		refused(t, err, "forbidden")
	})
	t.Run("another replica sees a change at once", func(t *testing.T) {
		replica := w.Replica(t).Compliance
		before, err := replica.FleetCounts(t.Context())
		w.must(err)
		w.exempt(compliance.Request{Minions: apptest.Names("web-2"), Reason: "retiring", LastDay: w.day(25)})
		after, err := replica.FleetCounts(t.Context())
		w.must(err)
		equal(t, "counts", []compliance.Counts{before, after}, []compliance.Counts{{Compliant: 3, Overdue: 2}, {Compliant: 3, Overdue: 1, Exempt: 1}})
	})
}

func TestAFigureAskedForAgainFollowsTheClockTheGrainsAndTheScans(t *testing.T) {
	w := start(t, host("web-1", securityFix("openssl")), host("web-2", securityFix("openssl")))
	figures := func() string {
		summary, err := w.Compliance.Summary(t.Context(), w.admin, compliance.Filter{}, "grain:env")
		w.must(err)
		burnDown, err := w.Compliance.BurnDown(t.Context(), w.admin, 0, "openssl", 2)
		w.must(err)
		text := fmt.Sprint("ages ", summary.Ages[0].Minions, summary.Ages[1].Minions, ", waiting ", burnDown.Points[0].NotFixed, burnDown.Points[1].NotFixed,
			", compliant ", ids(w.hosts(compliance.HostQuery{States: []compliance.State{compliance.Compliant}})))
		equal(t, "the hosts behind today", len(w.hosts(compliance.HostQuery{By: compliance.ByWaiting, Key: "openssl"})), burnDown.Points[1].NotFixed)
		for _, slice := range summary.Breakdown {
			text += fmt.Sprint(", ", slice.Label, " ", slice.Counts.Total())
		}
		return text
	}
	w.goTo(6)
	equal(t, "at first", figures(), "ages 2 0, waiting 2 2, compliant [web-1 web-2], Not known 2")
	w.goTo(7)
	equal(t, "a day later", figures(), "ages 0 2, waiting 2 2, compliant [web-1 web-2], Not known 2")
	for _, env := range []string{"prod", "test"} {
		_, err := w.DB.Exec(t.Context(), `UPDATE minion_grains SET grains = grains || jsonb_build_object('env', $1::text)
			WHERE minion_ref = (SELECT ref FROM minions WHERE id = 'web-1')`, env)
		w.must(err)
		equal(t, "with a grain", figures(), "ages 0 2, waiting 2 2, compliant [web-1 web-2], Not known 1, "+env+" 1")
	}
	w.installByHand("openssl", "web-2")
	w.liveTo(15)
	equal(t, "after a fix", figures(), "ages 0 0, waiting 2 1, compliant [web-2], test 1, Not known 1")
}

func TestFindingsOfAWideScopeComeInNaturalOrder(t *testing.T) {
	t.Parallel()
	env := apptest.Start(t, apptest.Options{Stopped: true})
	_, err := env.DB.Exec(t.Context(), `
		INSERT INTO minions (master, id, bucket, fingerprint, key_seen_at, online)
		SELECT 'default', prefix || n, 'accepted', '', now() - interval '1 day', true FROM generate_series(9, 520) n, unnest('{db,web}'::text[]) prefix;
		INSERT INTO scans (minion_ref, outcome, attempted_at, good_at, lists_updated_at, contract, pending_count) SELECT ref, 'ok', now(), now(), now(), 1, 1 FROM minions;
		INSERT INTO upgrades VALUES (DEFAULT, '', 'curl', 'curl', '1', '2', 'deb', '', '');
		INSERT INTO pending_updates (minion_ref, from_at, upgrade_id, package, security, state) SELECT ref, now(), 1, 'curl', 'yes', 'installable' FROM minions`)
	apptest.Must(t, err)
	apptest.Must(t, env.Compliance.JudgeQueued(t.Context()))
	list, err := env.Compliance.Findings(t.Context(), env.Limited(t, "view:compliance:web*"), compliance.FindingQuery{Page: postgres.Page{Limit: 3}})
	apptest.Must(t, err)
	equal(t, "hosts", slicex.Map(list.Findings, func(f compliance.Finding) string { return f.Minion.ID }), []string{"web9", "web10", "web11"})
}
