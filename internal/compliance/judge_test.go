package compliance_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/ability"
	"github.com/saltern/saltern/internal/clean"
	"github.com/saltern/saltern/internal/compliance"
	"github.com/saltern/saltern/internal/patch"
)

func judgedAt() time.Time { return time.Date(2027, time.March, 31, 12, 0, 0, 0, time.UTC) }

func daysAgo(count float64) *time.Time {
	return new(judgedAt().Add(-time.Duration(count * float64(day))))
}

func waiting(name, security string, age float64) compliance.Update {
	return compliance.Update{Package: name, Source: name, Security: security, State: patch.Installable, Since: *daysAgo(age)}
}

func TestVerdicts(t *testing.T) {
	type facts = compliance.Facts
	with := func(update compliance.Update, change func(*compliance.Update)) func(*facts) {
		return func(f *facts) { change(&update); f.Updates = append(f.Updates, update) }
	}
	has := func(update compliance.Update) func(*facts) { return with(update, func(*compliance.Update) {}) }
	inState := func(state string) func(*facts) {
		return with(waiting("openssl", "yes", 19), func(u *compliance.Update) { u.State = state })
	}
	exempt := func(pattern string, daysLeft float64) func(*facts) {
		return func(f *facts) {
			f.Exemptions = append(f.Exemptions, compliance.MinionExemption{ID: 1, Package: pattern, Expires: *daysAgo(-daysLeft)})
		}
	}
	late := has(waiting("openssl", "yes", 19))
	silent := func(f *facts) { f.Blind, f.ScannedAt = clean.Silent, daysAgo(2) }
	broken := func(f *facts) { f.HalfConfigured = []string{"libc6"} }
	oldLists := func(f *facts) { f.ListsAt = daysAgo(20) }

	for name, c := range map[string]struct {
		given []func(*facts)
		want  string
	}{
		"nothing waits":       {nil, "compliant: Nothing is waiting."},
		"within the deadline": {[]func(*facts){has(waiting("openssl", "yes", 10.9))}, "compliant: openssl has waited 10 days; the limit is 14."},
		"warning begins":      {[]func(*facts){has(waiting("openssl", "yes", 11))}, "due_soon: openssl has waited 11 days; the limit is 14."},
		"on the deadline":     {[]func(*facts){has(waiting("openssl", "yes", 14))}, "overdue: openssl has waited over 14 days; the limit is 14."},
		"late":                {[]func(*facts){late}, "overdue: openssl has waited 19 days; the limit is 14."},
		"another update":      {[]func(*facts){has(waiting("tzdata", "no", 19))}, "compliant: tzdata has waited 19 days; the limit is 30."},
		"may be security":     {[]func(*facts){has(waiting("curl", "unknown", 19))}, "overdue: curl has waited 19 days; the limit is 14."},
		"critical": {[]func(*facts){with(waiting("sudo", "yes", 9), func(u *compliance.Update) { u.Severity = "critical" })},
			"overdue: sudo has waited 9 days; the limit is 7."},
		"severity with no limit of its own": {[]func(*facts){with(waiting("sudo", "yes", 9), func(u *compliance.Update) { u.Severity = "low" })},
			"compliant: sudo has waited 9 days; the limit is 14."},
		"the earliest deadline is named":   {[]func(*facts){has(waiting("tzdata", "no", 31)), late}, "overdue: openssl has waited 19 days; the limit is 14."},
		"kept back":                        {[]func(*facts){inState(patch.KeptBack)}, "overdue: openssl is kept back and has waited 19 days; the limit is 14."},
		"held":                             {[]func(*facts){inState(patch.Held)}, "overdue: openssl is withheld on the minion and has waited 19 days; the limit is 14."},
		"phased":                           {[]func(*facts){inState(patch.Phased)}, "compliant: Nothing is waiting."},
		"reboot":                           {[]func(*facts){func(f *facts) { f.RebootSince = daysAgo(12) }}, "overdue: A reboot has waited 12 days; the limit is 10."},
		"half-configured":                  {[]func(*facts){broken}, "overdue: The installation of libc6 was left unfinished."},
		"half-configured, package exempt":  {[]func(*facts){broken, exempt("*", 5)}, "overdue: The installation of libc6 was left unfinished."},
		"silent":                           {[]func(*facts){silent}, "unknown: It does not answer; the last good scan was 2 days ago."},
		"old scan":                         {[]func(*facts){func(f *facts) { f.ScannedAt = daysAgo(13) }}, "unknown: It has not been scanned for 13 days; the limit is 12."},
		"old lists":                        {[]func(*facts){oldLists}, "unknown: Its package lists have not been refreshed for 20 days; the limit is 12."},
		"old lists hide no lateness":       {[]func(*facts){oldLists, late}, "overdue: openssl has waited 19 days; the limit is 14."},
		"no lists":                         {[]func(*facts){func(f *facts) { f.ListsAt = nil }}, "unknown: It has no package lists, so it cannot see new updates."},
		"a site's function dates no lists": {[]func(*facts){func(f *facts) { f.ListsAt, f.Can = nil, ability.Of(0) }}, "compliant: Nothing is waiting."},
		"failed refresh": {[]func(*facts){func(f *facts) { f.RefreshFailed = true }},
			"unknown: Its package lists could not be refreshed, so it may have missed updates."},
		"minion exempt":             {[]func(*facts){silent, exempt("", 5)}, "exempt: It is exempt, and that ends in 5 days."},
		"package exempt":            {[]func(*facts){late, exempt("open*", 1)}, "exempt: openssl is late but exempt, and that ends in 1 day."},
		"another package exempt":    {[]func(*facts){late, exempt("curl", 5)}, "overdue: openssl has waited 19 days; the limit is 14."},
		"package exempt but silent": {[]func(*facts){late, silent, exempt("openssl", 5)}, "unknown: It does not answer; the last good scan was 2 days ago."},
		"exemption lapsed":          {[]func(*facts){late, exempt("", 0), exempt("openssl", 0)}, "overdue: openssl has waited 19 days; the limit is 14."},
	} {
		f := facts{Limits: testLimits(), ScannedAt: daysAgo(0), Sight: clean.Sight{ListsAt: daysAgo(0)}}
		for _, change := range c.given {
			change(&f)
		}
		verdict := compliance.Judge(f, judgedAt())
		equal(t, name, string(verdict.State)+": "+verdict.Sentence(judgedAt()), c.want)
	}
}

func TestTheStrictestOfEachLimitWins(t *testing.T) {
	everyone := compliance.Limits{Security: 14, Low: 60, Moderate: 30, Other: 60, Reboot: 7, Scan: 3, Lists: 7, Warning: 3}
	group := compliance.Limits{Security: 20, Critical: 2, Low: 90, Other: 30, Reboot: 14, Scan: 1, Lists: 9, Warning: 5}
	equal(t, "limits", compliance.Strictest([]compliance.Policy{{Limits: everyone}, {Limits: group}}),
		compliance.Limits{Security: 14, Exploited: 2, Critical: 2, Important: 14, Moderate: 20, Low: 60, Other: 30, Reboot: 7, Scan: 1, Lists: 7, Warning: 5})
}

func TestPercentIsRoundedDownAndLeavesOutOnlyTheExempt(t *testing.T) {
	for want, counts := range map[string]compliance.Counts{
		"99.9 true": {Compliant: 99_999, Unknown: 1},
		"50 true":   {Compliant: 1, DueSoon: 1, Overdue: 1, Unknown: 1, Exempt: 6},
		"0 false":   {Exempt: 3},
	} {
		equal(t, want, fmt.Sprint(counts.Percent()), want)
	}
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func randomFacts(random *rand.Rand) compliance.Facts {
	limit := func() int { return 1 + random.IntN(40) }
	optional := func() int { return pick(random, 0, limit()) }
	age := func(most float64) *time.Time { return daysAgo(random.Float64() * most) }
	f := compliance.Facts{ScannedAt: age(3), Sight: clean.Sight{ListsAt: age(5)}, Limits: compliance.Limits{Security: limit(), Critical: optional(), Important: optional(),
		Moderate: optional(), Low: optional(), Reboot: limit(), Scan: limit(), Lists: limit(), Warning: random.IntN(5)}}
	f.Limits.Other = f.Limits.Security + random.IntN(30)
	for i := range random.IntN(4) {
		f.Updates = append(f.Updates, compliance.Update{Package: fmt.Sprint("lib", i), Source: fmt.Sprint("source", i), Since: *age(30),
			Security: pick(random, "yes", "no", "unknown"), State: pick(random, patch.Installable, patch.Installable, patch.KeptBack, patch.Held, patch.Phased)})
		if f.Updates[i].Security == "yes" {
			f.Updates[i].Severity = pick(random, "", "critical", "important", "moderate", "low")
		}
	}
	if random.IntN(4) == 0 {
		f.RebootSince = age(30)
	}
	if random.IntN(12) == 0 {
		f.HalfConfigured = []string{"libc6"}
	}
	if random.IntN(4) == 0 {
		f.Exemptions = []compliance.MinionExemption{{ID: 1, Package: pick(random, "", "lib0", "source*"), Expires: age(20).Add(15 * day)}}
	}
	return f
}

// lose takes one piece of knowledge away, in the ways that a real scan can.
func lose(random *rand.Rand, f compliance.Facts) compliance.Facts {
	f.Updates = slices.Clone(f.Updates)
	eachUpdate := func(change func(*compliance.Update)) func() {
		return func() {
			for i := range f.Updates {
				change(&f.Updates[i])
			}
		}
	}
	forgetSeverity := func(u *compliance.Update) {
		if u.Severity != "" {
			u.Severity, u.EarlierSeverity = "", u.Severity
		}
	}
	older := func(at *time.Time) *time.Time {
		if at == nil {
			return nil
		}
		return new(at.Add(-time.Duration(random.Int64N(int64(40 * day)))))
	}
	pick(random,
		func() {
			f.Blind = pick(random, clean.Silent, clean.ScanFailed, clean.Unsupported, clean.NotSetUp, clean.Replaced, clean.BeingPatched)
		},
		func() { f = compliance.Facts{Limits: f.Limits, Exemptions: f.Exemptions} },
		func() { f.ScannedAt = older(f.ScannedAt) },
		func() { f.ListsAt = older(f.ListsAt) },
		func() { f.ListsAt, f.Updates = nil, nil },
		func() { f.RefreshFailed, f.Updates = true, f.Updates[:len(f.Updates)/2] },
		func() { f.UnnamedUpdates, f.Updates = true, nil },
		func() {
			f.Source.Fault, f.Updates = pick(random, clean.SourceMissing, clean.SourceEmpty, clean.OldFormula), nil
		},
		func() { f.Exemptions = nil },
		eachUpdate(forgetSeverity),
		eachUpdate(func(u *compliance.Update) { forgetSeverity(u); u.Security = "unknown" }),
		eachUpdate(func(u *compliance.Update) { u.Source, u.State = "", patch.Installable }),
	)()
	return f
}

func TestLosingDataNeverMakesAHostCompliant(t *testing.T) {
	random := rand.New(rand.NewPCG(8, 1))
	failing := func(state compliance.State) bool { return state == compliance.Overdue || state == compliance.Unknown }
	seen := map[compliance.State]int{}
	for range 20_000 {
		f := randomFacts(random)
		for range 3 {
			less := lose(random, f)
			before, after := compliance.Judge(f, judgedAt()), compliance.Judge(less, judgedAt())
			// Dropping an exemption from a host that had no need of it shows what it is.
			unneeded := before.Cause == compliance.MinionExempt && len(less.Exemptions) == 0
			if failing(before.State) && !failing(after.State) || before.State != compliance.Compliant && after.State == compliance.Compliant && !unneeded {
				t.Fatalf("%+v became %+v\nwith %+v\nthen %+v", before, after, f, less)
			}
			if len(less.HalfConfigured) > 0 && !failing(after.State) && after.Cause != compliance.MinionExempt {
				t.Fatalf("a half-configured host is %+v", after)
			}
			seen[before.State]++
			f = less
		}
	}
	for _, state := range compliance.States() {
		if seen[state] < 500 {
			t.Errorf("only %d cases began %s", seen[state], state)
		}
	}
}

func TestAForecastAgreesWithJudgingEachMoment(t *testing.T) {
	random := rand.New(rand.NewPCG(8, 2))
	for range 2000 {
		f := randomFacts(random)
		steps := compliance.Forecast(f, judgedAt())
		for range 10 {
			at := judgedAt().Add(time.Duration(random.Int64N(int64(60 * day))))
			holding := steps[0]
			for _, step := range steps {
				if !step.At.After(at) {
					holding = step
				}
			}
			f.ScannedAt = &at
			if want := compliance.Judge(f, at); holding.State != want.State || holding.Sentence(at) != want.Sentence(at) {
				t.Fatalf("at %s the forecast says %+v and the judge %+v, given %+v", at, holding, want, f)
			}
		}
	}
}

func TestDaysEndAtTheZonesMidnight(t *testing.T) {
	for _, c := range []struct{ zone, day, end string }{
		{"Europe/Berlin", "2027-03-28", "2027-03-28T22:00:00Z"},
		{"America/Santiago", "2026-09-05", "2026-09-06T04:00:00Z"}, // the clocks skip that midnight
		{"Pacific/Kiritimati", "2026-12-31", "2026-12-31T10:00:00Z"},
	} {
		zone, err := time.LoadLocation(c.zone)
		if err != nil {
			t.Fatal(err)
		}
		equal(t, c.zone, compliance.Calendar{Zone: zone}.End(compliance.Day(c.day)).UTC().Format(time.RFC3339), c.end)
	}
}
