package poller_test

import (
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/saltsim"
)

func TestOddGrainsNeverBreakAPoll(t *testing.T) {
	t.Parallel()
	const columns = `concat_ws('|', os, osrelease, num_cpus, mem_total_mb)`
	cases := []struct{ id, grains, selected, want string }{
		{"numbers as strings", `{"os": "Debian", "osrelease": 12.10, "num_cpus": "4", "mem_total": " 2048.5 "}`, columns, "Debian|12.10|4|2048"},
		{"missing", `{"id": "missing"}`, columns + ` || ip`, "|"},
		{"wrong types", `{"os": ["x"], "osrelease": null, "num_cpus": -1, "mem_total": "lots", "ipv4": 5, "ip4_interfaces": []}`, columns + ` || ip`, "|"},
		{"NUL", `{"os": "De\u0000b", "a\u0000": ["\ud800"]}`, "os || (grains->'a\uFFFD'->>0)", "De\uFFFDb\uFFFD"},
		{"NaN", `{"os": "x", "num_cpus": NaN, "mem_total": "NaN", "load": [Infinity, -Infinity]}`, columns + ` || (grains->'load')::text`, "x|[null, null]"},
		{"exponents", `{"os": "x", "num_cpus": 1e999999, "mem_total": 1e300, "n": [1E-99999, 0e99999999999999999999, 1.5e3]}`,
			columns + ` || (grains->'n')::text`, `x|["1E-99999", "0e99999999999999999999", 1500]`},
		{"digits", `{"n": ` + strings.Repeat("9", 140_000) + `}`, `length(grains->>'n')`, "140000"},
		{"nesting", `{"os": "x", "n": ` + strings.Repeat("[", 900) + strings.Repeat("]", 900) + `}`, `os || (grains::text LIKE '%too deeply%')`, "xtrue"},
		{"long", `{"os": "` + strings.Repeat("é", 500) + `"}`, `length(os)`, "101"},

		{"hosts file", `{"fqdn_ip4": ["127.0.1.1"], "ipv4": ["10.4.0.7", "127.0.0.1"]}`, "ip", "10.4.0.7"},
		{"empty lists", `{"fqdn_ip4": [], "ipv4": []}`, "ip", ""},
		{"only loopback", `{"ipv4": ["127.0.0.1", "169.254.1.1", "junk"]}`, "ip", ""},
		{"gateway", `{"ip4_gw": "192.168.1.1", "ip4_interfaces": {"docker0": ["192.168.1.2"], "eth0": ["10.0.0.5"], "eth1": ["192.168.1.50"]}}`, "ip", "192.168.1.50"},
		{"gateway true", `{"ip4_gw": true, "ip4_interfaces": {"br-1f": ["172.18.0.1"], "ens3": ["10.0.0.5"]}}`, "ip", "10.0.0.5"},
		{"IPv6 only", `{"ipv4": ["127.0.0.1"], "ipv6": ["::1", "2001:DB8:0::5", "fe80::1"]}`, "ip", "2001:db8::5"},
		{"IPv6 and Docker", `{"ip4_interfaces": {"docker0": ["172.17.0.1"]}, "ipv4": ["172.17.0.1"], "ip6_interfaces": {"eth0": ["fe80::1%eth0", "fd00::7"]}}`, "addresses", "{fd00::7}"},
		{"tunnel only", `{"ip4_interfaces": {"docker0": ["10.0.0.1"], "tailscale0": ["100.64.0.9"]}, "ipv4": ["10.0.0.1", "100.64.0.9"]}`, "addresses", "{100.64.0.9}"},
		{"named bridge", `{"ip4_interfaces": {"br-lan": ["192.168.7.2"], "wg0": ["10.8.0.2"]}, "ip6_interfaces": {"br-lan": ["2001:db8::2"]}}`, "addresses", "{192.168.7.2,2001:db8::2,10.8.0.2}"},
		{"nothing else", `{"ip4_interfaces": {"docker0": ["172.17.0.1"], "virbr0": ["192.168.122.1"]}}`, "addresses", "{172.17.0.1}"},
		{"Windows", `{"os": "Windows", "osrelease": "2022Server", "num_cpus": 2, "ip4_interfaces": {"Microsoft KM-TEST Loopback Adapter": ["10.9.9.9"],
			"vmxnet3 Ethernet Adapter": ["10.1.1.4"], "vEthernet (nat)": ["172.20.0.1"]}}`, columns + ` || '|' || ip`, "Windows|2022Server|2|10.1.1.4"},
		{"BSD", `{"os": "FreeBSD", "osrelease": "14.1", "ip4_interfaces": {"lo0": ["127.0.0.1"], "lo1": ["10.0.9.1"], "vtnet0": ["10.2.2.2"]}}`,
			columns + ` || '|' || ip`, "FreeBSD|14.1|10.2.2.2"},
	}
	var minions []saltsim.Minion
	var entries []string
	for _, c := range cases {
		minions, entries = append(minions, saltsim.Minion{ID: c.id}), append(entries, fmt.Sprintf("%q: %s", c.id, c.grains))
	}
	env := apptest.Start(t, apptest.Options{Stopped: true, Minions: minions})
	env.Sim.Inject(saltsim.Fault{Function: "cache.grains", Status: 200, Body: `{"return": [{` + strings.Join(entries, ",") + `}]}`})
	env.Poll(t)
	for _, c := range cases {
		got := apptest.Scalar[string](t, env.DB, `SELECT (`+c.selected+`)::text FROM minions JOIN minion_grains ON minion_ref = ref WHERE id = $1`, c.id)
		if got != c.want {
			t.Errorf("%s: got %q, want %q", c.id, got, c.want)
		}
	}
}

func TestGrainsTooLargeToStoreAreNamed(t *testing.T) {
	t.Parallel()
	env := apptest.Polled(t, apptest.Options{Minions: []saltsim.Minion{{ID: "a", Grains: map[string]any{"os": "Debian", "load": math.NaN(),
		"large": strings.Repeat("x", 2<<20), "huge": json.RawMessage(`"` + strings.Repeat("x", 6<<20) + `"`)}}}})
	got := apptest.Scalar[string](t, env.DB, `SELECT concat_ws('|', grains->>'os', length(grains->>'large'), grains->>'huge', grains->>'saltern_left_out') FROM minion_grains`)
	if want := "Debian|2097152|Too large to store: huge"; got != want {
		t.Errorf("got %.100q, want %q", got, want)
	}
}

func TestGrainsOverTheReplyLimitSpoilNoOtherMinion(t *testing.T) {
	t.Parallel()
	sized := func(id string, kilobytes int) saltsim.Minion {
		return saltsim.Minion{ID: id, Grains: map[string]any{"os": "Debian", "blob": strings.Repeat("x", kilobytes<<10)}}
	}
	env := apptest.Polled(t, apptest.Options{Minions: []saltsim.Minion{sized("a", 40), sized("b", 40), sized("c", 100), sized("d", 1)},
		Salt: func(config *salt.Config) { config.MaxReplyBytes = 64 << 10 }})
	wantPolled(t, env, "a:online b:online c:online d:online")
	if got := apptest.Scalar[string](t, env.DB, `SELECT string_agg(id, '' ORDER BY id) FROM minions WHERE grains_current`); got != "abd" {
		t.Errorf("%q have grains, want abd", got)
	}
}

func TestGrainsComeFromTheCacheInBatches(t *testing.T) {
	t.Parallel()
	minions := []saltsim.Minion{{ID: "uncached", NoCachedGrains: true}}
	for i := range 200 {
		minions = append(minions, saltsim.Minion{ID: fmt.Sprint("web", i), Grains: map[string]any{"os": "Debian"}})
	}
	env := apptest.Polled(t, apptest.Options{Minions: minions})
	described := apptest.Scalar[int](t, env.DB, `SELECT count(*) FROM minions WHERE os = 'Debian'`)
	if batches := len(env.Sim.Calls("cache.grains")); batches != 2 || described != 201 {
		t.Errorf("%d calls described %d minions, want 2 and 201", batches, described)
	}
	for _, step := range []struct {
		wait time.Duration
		asks int
	}{{5 * time.Minute, 1}, {5 * time.Minute, 1}, {time.Hour, 2}} {
		env.Advance(step.wait)
		env.Poll(t)
		if asks := env.Sim.Calls("grains.items"); len(asks) != step.asks || len(asks[len(asks)-1].Minions) != 1 {
			t.Fatalf("minions were asked %d times, want the uncached one alone %d times", len(asks), step.asks)
		}
	}
}
