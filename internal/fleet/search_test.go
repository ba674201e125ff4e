package fleet_test

import (
	"flag"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/group"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/saltsim"
)

// The searches that rapid draws are the same on every run, unless -rapid.seed is given.
func init() {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
}

// searchFleet is a console at rest. Only web, db, app and old have a good scan, and only new has no grains.
func searchFleet(t *testing.T) *apptest.Env {
	t.Helper()
	system := func(minion saltsim.Minion, os, family, release, ip, salt string, more map[string]any) saltsim.Minion {
		minion.SharedGrains = map[string]any{"os": os, "os_family": family, "osrelease": release, "ipv4": []any{ip}, "saltversion": salt}
		minion.Grains = more
		return minion
	}
	db := saltsim.Minion{ID: "db", Synced: true, RebootReasons: []string{"kernel"}, Packages: []saltsim.Package{
		{Name: "libfoo:i386", Installed: "1", Candidate: "2"}}}
	env := apptest.Start(t, apptest.Options{Minions: []saltsim.Minion{
		system(apptest.Host("web"), "Ubuntu", "Debian", "22.04", "10.0.0.9", "3006.9", map[string]any{
			"env": "prod", "roles": []any{"front", "cache"}, "num_cpus": 4, "ipv6": []any{"2001:db8::5"}, "pci": true, "tier": "7", "os.name": "x",
			"ec2": map[string]any{"tags": map[string]any{"team": "core ops"}}, "macs": map[string]any{"eth0": "aa:bb:cc"}}),
		system(db, "Rocky", "RedHat", "9.4", "10.0.0.10", "3006.10", map[string]any{
			"env": "prod", "num_cpus": "16", "pci": false, "tier": 12, "master": "hq", "disks": []any{map[string]any{"kind": "ssd"}}}),
		system(saltsim.Minion{ID: "App", Synced: true}, "Rocky", "RedHat", "10.0", "10.1.0.1", "3007.1", map[string]any{"env": "preprod", "tier": "n/a"}),
		system(saltsim.Minion{ID: "old", Synced: true, RefreshFails: true, ListsAge: 30 * 24 * time.Hour}, "Debian", "Debian", "12", "10.1.0.2", "3007.1", nil),
		system(saltsim.Minion{ID: "rack:12 100%"}, "Debian", "Debian", "12", "10.1.0.3", "3007.1", nil),
		{ID: "new", Key: saltsim.Pending},
	}})
	env.Stop()
	return env
}

func searchIDs(t *testing.T, env *apptest.Env, actor permit.Actor, query fleet.Query) string {
	t.Helper()
	minions, err := env.Fleet.List(t.Context(), actor, query)
	if err != nil {
		return "error: " + err.Error()
	}
	var ids []string
	for _, minion := range minions {
		ids = append(ids, strings.TrimSuffix(minion.ID, ":12 100%"))
	}
	return strings.Join(ids, " ")
}

func TestSearch(t *testing.T) {
	t.Parallel()
	env := searchFleet(t)
	admin := env.User(t, permit.Admin)
	_, err := env.Groups.Create(t.Context(), admin, group.Draft{Name: "Front line", MinionIDs: []string{"web", "new"}})
	apptest.Must(t, err)

	t.Run("finds", func(t *testing.T) {
		for _, c := range [][2]string{
			{"", "App db new old rack web"},
			{"Debian", "old rack"}, {"ubuntu 22.04", "web"}, {"10.1.", "App old rack"}, {"WE", "web"}, {"web,old", "old web"},
			{"%", "rack"}, {"_", ""}, {`\`, ""}, {"w*", "web"}, {"e*", ""}, {"d?", "db"}, {`"*"`, ""}, {"-debian", "App db new web"},
			{"rack:12", "rack"}, {"rack:", "rack"}, {"rack:1*", "rack"}, {`"rack:12 100%"`, "rack"}, {"2001:db8::5", "web"}, {"DB8::", "web"}, {"fe80::1", ""},

			{"os:ubuntu", "web"}, {"OS:Debian", "old rack"}, {"os:Ubuntu,Rocky", "App db web"}, {"os:Ub", ""}, {"os:Ub*", "web"},
			{`os:"Rocky 9.4"`, "db"}, {"os:“Rocky 9.4”", "db"}, {"os:'Rocky 9.4'", "db"}, {"-os:Rocky", "old rack web"}, {"family:debian", "old rack web"},
			{"id:app", "App"}, {"release:9", "db"}, {"os:Rocky release:>9.4", "App"}, {"release:<=9", "db"}, {"salt:>3006.9 salt:<3007", "db"},
			{"cpus:>4", "db"}, {"ip:10.0.0.0/24", "db web"}, {"ip:10.0.0.1", ""}, {"ip:10.0.*", "db web"},
			{"status:pending,denied", "new"}, {"-status:accepted", "new"}, {"seen:<1h", "App db old rack web"}, {"seen:>1h", ""}, {"stale:yes", ""},

			{"env:prod", "db web"}, {"env:PROD and os:Rocky", "db"}, {"env:*prod", "App db web"}, {"env:*", "App db web"}, {"env:pro.", ""},
			{"-env:prod", "App old rack"}, {"!env:prod,preprod", "old rack"}, {"roles:cache", "web"}, {"ec2:*", "web"},
			{`ec2:tags:team:"core ops"`, "web"}, {"ec2.tags.team:core*", "web"}, {"os.name:x", "web"}, {"macs:eth0:aa:bb:cc", "web"}, {"disks:kind:ssd", "db"},
			{"pci:true", "web"}, {"pci:no", "db"}, {"tier:12", "db"}, {"tier:7", "web"}, {"tier:>=7", "db web"}, {"tier:>7.5", "db"}, {"grain:master:hq", "db"},

			{"os:Rocky env:prod reboot:yes", "db"}, {"updates:>1", "web"}, {"updates>=1", "db web"}, {"updates:yes", "db web"}, {"security:1", "web"},
			{"package:openssl", "web"}, {"package:libfoo", "db"}, {"package:lib*,linux-*", "db web"}, {"package:bash", ""}, {"package:open", ""},
			{"lists:>7d", "old"}, {"need:stale_lists", "old"}, {"need:clean", "App"}, {"need:unknown", "old rack"}, {"reason:old_lists", "old"}, {"scan:failed", "rack"},

			// Neither a figure nor its negation matches a minion with no good scan.
			{"reboot:no", "App old web"}, {"-reboot:yes", "App old web"}, {"updates:0", "App old"}, {"-updates:>0", "App old"},
			{"-package:openssl", "App db old"}, {"-need:updates", "App old"}, {"held:0", "App db old web"},

			{`group:"front LINE"`, "new web"}, {`-group:"Front line" debian`, "old rack"},
		} {
			if got := searchIDs(t, env, admin, fleet.Query{Search: c[0]}); got != c[1] {
				t.Errorf("%s finds %q, want %q", c[0], got, c[1])
			}
		}
	})

	t.Run("explains a mistake", func(t *testing.T) {
		for search, want := range map[string]string{
			`os:"Rocky`: "never closed", `""`: "nothing between", "os: Ubuntu": "needs a value", "reboot:maybe": "yes or no", "updates:>lots": "whole number",
			"status:up": "offline, online", "seen:2d": "an age", "ip:10.0.0.0/40": "network", "release:>x": "a version", "os:>5": "not a comparison",
			"-group:typo": "no group called typo", "grain:env": "name and a value", "tier:>1.2.3": "with a number", "web OR db": "comma", "not web": "minus",
			strings.Repeat("x", 1001): "1000 characters", strings.Repeat("x ", 41): "40 terms",
		} {
			_, err := env.Fleet.List(t.Context(), admin, fleet.Query{Search: search})
			if err == nil || fault.From(err).Code != fleet.BadSearch || !strings.Contains(err.Error(), want) {
				t.Errorf("%.30s gives %v, want a mistake about %q", search, err, want)
			}
		}
	})

	t.Run("hides patch facts outside the inventory scope", func(t *testing.T) {
		actor := env.Limited(t, "view:minion:[dw]*", "view:inventory:db")
		for search, want := range map[string]string{"": "db web", "updates:>0": "db", "package:openssl": "", "-package:libfoo": "", "scanned:<1d": "db"} {
			if got := searchIDs(t, env, actor, fleet.Query{Search: search}); got != want {
				t.Errorf("%s finds %q, want %q", search, got, want)
			}
		}
	})

	t.Run("never upsets the database", func(t *testing.T) {
		pieces := []string{"os", "env", "ip", "release", "updates", "seen", "group", "grain", "package", ":", ":", ":", ",", " ", "-", `"`, "'", `\`, "*", "?",
			">", "<=", "0", "007", "1.5", "99999999999999999999", "9999w", ".", "/8", "::", "$1", "%", "(", "[", "{1", "\x00", "\xff", "é", "😀", "\u2028", "\x01"}
		rapid.Check(t, func(r *rapid.T) {
			search := strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 1, 9).Draw(r, "pieces"), "")
			if _, err := env.Fleet.Count(t.Context(), admin, fleet.Query{Search: search}); err != nil && fault.From(err).Code != fleet.BadSearch {
				r.Fatalf("%q: %v", search, err)
			}
		})
	})
}

func TestInGroupReplacesTheGroupAndKeepsTheRest(t *testing.T) {
	t.Parallel()
	if got, want := fleet.InGroup(`os:"Rocky 9" group:a -group:b`, "c d"), `group:"c d" os:"Rocky 9" -group:b`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	rapid.Check(t, func(r *rapid.T) {
		name := rapid.StringOfN(rapid.RuneFrom([]rune(`ab -:,*"'\“”‘<=é`)), 1, 8, -1).Draw(r, "name")
		if got := fleet.GroupsIn(fleet.InGroup("web", name)); !slices.Equal(got, []string{name}) {
			r.Fatalf("%q comes back as %q", name, got)
		}
	})
}
