package compliance_test

import (
	"fmt"
	"testing"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/compliance"
	"github.com/saltern/saltern/internal/patch"
	"github.com/saltern/saltern/internal/postgres/pgtest"
	"github.com/saltern/saltern/internal/saltsim"
	"github.com/saltern/saltern/internal/slicex"
)

func notFixed(burnDown compliance.BurnDown) []int {
	return slicex.Map(burnDown.Points, func(point compliance.Remaining) int { return point.NotFixed })
}

func TestEveryHostIsFixedNotFixedOrNotKnown(t *testing.T) {
	current := saltsim.Package{Name: "openssl", Installed: "1.1"}
	named, suse := securityFix("openssl"), securityFix("libopenssl3")
	named.CVEs, suse.Source = []string{"CVE-2027-1"}, "openssl-3"
	w := start(t, host("waiting", named), host("suse", suse), host("patched", current), host("without"), host("excused", current),
		host("half", saltsim.Package{Name: "acl", Installed: "1", HalfConfigured: true}, saltsim.Package{Name: "openssl", Installed: "1.1", HalfConfigured: true}),
		host("broken", current, saltsim.Package{Name: "acl", Installed: "1", HalfConfigured: true}))
	ctx := t.Context()
	w.Sim.Add(saltsim.Minion{ID: "never", Behaviour: saltsim.Dead})
	w.pollKeys()
	// Its exemption hides that it then loses its repository of fixes.
	w.exempt(compliance.Request{Minions: apptest.Names("excused"), Reason: "Frozen", LastDay: w.day(9)})
	w.Sim.Update("excused", func(m *saltsim.Minion) { m.FixSource = "missing" })
	w.scan()
	w.liveTo(2)

	for about, want := range map[string][3]string{
		"openssl":            {"[half waiting]", "[broken excused never suse]", "[patched without]"},
		"openssl, openssl-3": {"[half suse waiting]", "[broken excused never]", "[patched without]"},
		"cve-2027-1":         {"[waiting]", "[broken excused half never suse]", "[patched without]"},
	} {
		burnDown, err := w.Compliance.BurnDown(ctx, w.admin, 0, about, 2)
		w.must(err)
		for _, point := range burnDown.Points {
			for i, by := range []string{compliance.ByWaiting, compliance.ByNotKnown, compliance.ByFixed} {
				behind := ids(w.hosts(compliance.HostQuery{Filter: compliance.Filter{Day: point.Day}, By: by, Key: about, Sort: "id"}))
				equal(t, fmt.Sprint(about, " ", point.Day, " ", by), []any{fmt.Sprint(behind), point.In(compliance.FixOf(by))}, []any{want[i], len(behind)})
			}
		}
		if about == "openssl" {
			equal(t, "related names", burnDown.Related, []patch.Related{{Name: "openssl-3", Minions: 1}})
		}
	}

	// Packages tells the same story.
	list, err := w.Patch.Packages(ctx, w.admin, patch.PackageQuery{Name: "openssl"})
	w.must(err)
	equal(t, "on Packages", []any{list.Packages[0].Progress, list.HalfConfigured}, []any{patch.Progress{NotFixed: 2, NotKnown: 4, Fixed: 2}, []string{"acl", "openssl"}})
	for show, want := range map[patch.Show]string{
		"":          "[broken not_known excused not_known half not_fixed! patched fixed waiting not_fixed]",
		"not_known": "[broken not_known excused not_known never not_known suse not_known]",
	} {
		spread, err := w.Patch.Spread(ctx, w.admin, patch.PackageQuery{Name: "openssl", Show: show})
		w.must(err)
		equal(t, "the package's page", fmt.Sprint(slicex.Map(spread.Holders, func(h patch.Holder) string {
			return h.Minion.ID + " " + string(h.Fix) + map[bool]string{true: "!"}[h.HalfConfigured]
		})), want)
		equal(t, "its related names", spread.Related, []patch.Related{{Name: "libopenssl3", Minions: 1}})
	}
}

func TestTheEarlierRecordVouchesOnlyForWhatItSaw(t *testing.T) {
	t.Parallel()
	db := pgtest.Upgraded(t, 23, `
		INSERT INTO masters (name) VALUES ('default');
		INSERT INTO minions (master, id, bucket, fingerprint, key_seen_at) SELECT 'default', unnest('{half_configured,minion_exempt,up_to_date}'::text[]), 'accepted', 'aa', now();
		INSERT INTO compliance_periods SELECT ref, now(), NULL, NULL, 0, 0, 'compliant', id, 'libc6:i386', '', '{}', '{}' FROM minions`)
	equal(t, "periods", apptest.Scalar[string](t, db, "SELECT string_agg(concat(doubted, unfinished, vague), ' ' ORDER BY cause) FROM compliance_periods"), "f{libc6}1 t{}1 f{}0")
	equal(t, "stems", apptest.Scalar[string](t, db, `SELECT string_agg(package_stem(name), ' ')
		FROM unnest('{openssl-1_1,libssl3t64,python3.11,bind9,kernel-default,linux-signed-amd64,linux-firmware,apache2,389,7zip}'::text[]) name`),
		"openssl openssl python bind linux linux linux-firmware httpd 389 7zip")
}
