package compliance_test

import (
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/compliance"
	"github.com/saltern/saltern/internal/postgres/pgtest"
)

func TestANewTimeZoneLeavesPastDaysAndExemptionsAlone(t *testing.T) {
	w := start(t, host("a", securityFix("openssl")), host("b"))
	ctx := t.Context()
	id := w.exempt(compliance.Request{Minions: apptest.Names("b"), Reason: "Frozen", LastDay: w.day(9)})
	// At noon in UTC, it is the next day in Auckland.
	w.goTo(2)
	w.installByHand("openssl", "a")
	w.scan()
	w.goTo(4)
	evidence := func(day int) compliance.Evidence {
		found, err := w.Compliance.Evidence(ctx, w.admin, compliance.Filter{Day: w.day(day)})
		w.must(err)
		return found
	}
	midnight := func(day int) time.Time { return w.noon.Add(time.Duration(day)*24*time.Hour + 12*time.Hour) }
	change := func(zone string, today int, ends time.Time) {
		t.Helper()
		w.must(w.Compliance.SaveSettings(ctx, w.admin, compliance.Settings{RetentionDays: 400, TimeZone: zone}))
		calendar, err := w.Compliance.Calendar(ctx, w.admin)
		w.must(err)
		equal(t, zone+": the days", []compliance.Day{calendar.First, calendar.Today}, []compliance.Day{w.day(0), w.day(today)})
		equal(t, zone+": today's end", calendar.End(calendar.Today).UTC(), ends)
		for day := range 4 {
			past := evidence(day)
			equal(t, zone+": a past day", []any{past.Day, past.At.UTC(), past.Zone.String()}, []any{w.day(day), midnight(day).Add(-time.Microsecond), "UTC"})
		}
		burnDown, err := w.Compliance.BurnDown(ctx, w.admin, 0, "openssl", 30)
		w.must(err)
		equal(t, zone+": hosts waiting", []int{burnDown.Points[1].NotFixed, burnDown.Points[2].NotFixed}, []int{1, 0})
		exemption, err := w.Compliance.Exemption(ctx, w.admin, id)
		w.must(err)
		equal(t, zone+": the exemption", []any{calendar.LastDay(exemption), exemption.Zone, exemption.Expires.UTC()}, []any{w.day(9), "UTC", midnight(9)})
	}
	change("Pacific/Auckland", 5, midnight(5).Add(-13*time.Hour))
	cutShort := evidence(4).At
	if since := w.Now().Sub(cutShort); since < 0 || since > 10*time.Minute {
		t.Errorf("the day of the change ended %v ago", since)
	}
	// It is still the day before there, and that stays over.
	change("America/Los_Angeles", 5, midnight(5).Add(8*time.Hour))
	equal(t, "the day of the first change", evidence(4).At, cutShort)

	later, err := w.Compliance.Exemption(ctx, w.admin, w.exempt(compliance.Request{Minions: apptest.Names("a"), Reason: "Too", LastDay: w.day(9)}))
	w.must(err)
	equal(t, "a later exemption", []any{later.Zone, later.Expires.UTC()}, []any{"America/Los_Angeles", midnight(9).Add(8 * time.Hour)})
}

func TestStoredExemptionsGetTheZoneThatTheyWereAskedForIn(t *testing.T) {
	t.Parallel()
	db := pgtest.Upgraded(t, 23, `
		INSERT INTO users (username, display_name, roles, created_at) VALUES ('asker', '', '{}', now());
		INSERT INTO audit_log (at, action, args, outcome) VALUES
			('2026-02-01', 'compliance.configure', '{"time_zone": "Asia/Tokyo"}', 'succeeded'),
			('2026-02-02', 'compliance.configure', '{"time_zone": "Mars/Olympus"}', 'refused'),
			('2026-04-01', 'compliance.configure', '{"time_zone": "Europe/Berlin"}', 'succeeded');
		INSERT INTO exemptions (package, reason, owner, expires_at, requested_by, requested_at)
		SELECT '', 'r', 'o', now(), id, unnest('{2026-01-01,2026-03-01,2026-05-01}'::timestamptz[]) FROM users WHERE username = 'asker'`)
	equal(t, "zones", apptest.Scalar[string](t, db, "SELECT string_agg(time_zone, ' ' ORDER BY requested_at) FROM exemptions"), "UTC Asia/Tokyo Europe/Berlin")
}
