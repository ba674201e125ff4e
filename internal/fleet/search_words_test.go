package fleet_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres/pgtest"
	"github.com/saltern/saltern/internal/prose"
	"github.com/saltern/saltern/internal/saltsim"
	"github.com/saltern/saltern/internal/slicex"
)

func TestPlainWordsFindWhatPeopleMean(t *testing.T) {
	t.Parallel()
	minion := func(id, os, release, fqdn string, addresses ...any) saltsim.Minion {
		return saltsim.Minion{ID: id, Grains: map[string]any{"os": os, "os_family": "Debian", "osrelease": release, "fqdn": fqdn,
			"ip4_interfaces": map[string]any{"eth0": addresses}, "ip6_interfaces": nil, "ip_interfaces": nil, "ipv4": nil, "ipv6": nil, "fqdn_ip4": nil, "fqdn_ip6": nil}}
	}
	env := apptest.Polled(t, apptest.Options{Minions: []saltsim.Minion{
		minion("web1", "Debian", "12.5", "Shop.prod.example", "10.0.0.1", "192.0.2.9"),
		minion("web12", "Debian", "11", "web12.prod.example", "10.0.0.12"),
		minion("web2", "Ubuntu", "24.04", "web2.test.example", "2001:db8::12"),
	}})
	fingerprint := env.Sim.Fingerprint(saltsim.Accepted, "web2")
	for search, want := range map[string]string{
		"": "web1 web2 web12", "debian": "web1 web12", "deb*": "web1 web12", "family:debian": "web1 web2 web12",
		"Debian 12": "web1", `"debian 12"`: "web1", "debian 12.5": "web1", "debian 1": "", "ubuntu 24.04": "web2", "web 12": "web1 web2 web12",
		"shop.prod.example": "web1", "SHOP": "web1", ".prod.": "web1 web12", "*.test.example": "web2", "prod": "",
		"192.0.2.9": "web1", "ip:192.0.2.0/24": "web1", "2001:0DB8:0:0::12": "web2", "ip:2001:db8:0::12": "web2", "ip:2001:db8::/32": "web2",
		fingerprint: "web2", strings.ToUpper(fingerprint[:11]): "web2", strings.ReplaceAll(fingerprint, ":", ""): "web2",
	} {
		found, err := env.Fleet.List(t.Context(), env.User(t, permit.Admin), fleet.Query{Search: search})
		apptest.Must(t, err)
		if got := strings.Join(slicex.Map(found, func(m fleet.Minion) string { return m.ID }), " "); got != want {
			t.Errorf("%s finds %q, want %q", search, got, want)
		}
	}
}

func TestTheDatabaseAndTheIndexAgreeOnNaturalOrder(t *testing.T) {
	t.Parallel()
	want := strings.Fields("9a 10a db DB-2 db-10 web web_1 web-1 web-1.b web-02 web-10 web.a web01 web1 web1a Web2 web10 web99999999999999999999999 weba")
	ids := slices.Sorted(slices.Values(want))
	db := pgtest.Upgraded(t, 23, "")
	if got := apptest.Scalar[[]string](t, db, "SELECT ARRAY(SELECT id FROM unnest($1::text[]) id ORDER BY id COLLATE natural_order)", ids); !slices.Equal(got, want) {
		t.Errorf("the database has %q", got)
	}
	if slices.SortFunc(ids, prose.CompareNames); !slices.Equal(ids, want) {
		t.Errorf("the index has %q", ids)
	}
}

func TestAnUpgradeFindsAddressesAndKeepsWhatSavedSearchesSelect(t *testing.T) {
	t.Parallel()
	db := pgtest.Upgraded(t, 23, `
		INSERT INTO masters (name) VALUES ('default');
		INSERT INTO minions (master, id, ip, bucket, fingerprint, key_seen_at) VALUES ('default', 'a', '', 'accepted', '', now()), ('default', 'b', '10.0.0.1', 'accepted', '', now());
		INSERT INTO minion_grains SELECT ref, '{"fqdn": "x.example", "ipv6": ["::1", 5, "fe80::1", "2001:db8::5"]}' FROM minions;
		INSERT INTO groups (name, search) SELECT search, search FROM unnest(ARRAY['Debian', 'web -redhat env:prod', '"suse" debian,redhat', 'os:Debian debian-1 "a debian b"',
			'severity:"p 1" -cve:x "a severity:b" app:severity:c']) search`)
	for sql, want := range map[string]string{
		"SELECT string_agg(concat_ws(' ', ip, addresses, fqdn), '|' ORDER BY id) FROM minions": "2001:db8::5 {2001:db8::5} x.example|10.0.0.1 {10.0.0.1,2001:db8::5} x.example",
		"SELECT string_agg(search, '|' ORDER BY id) FROM groups": `family:Debian|web -family:redhat env:prod|family:suse family:debian,redhat|os:Debian debian-1 "a debian b"|` +
			`grain:severity:"p 1" -grain:cve:x "a severity:b" app:severity:c`,
	} {
		if got := apptest.Scalar[string](t, db, sql); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
