package saltsim

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"
)

const day = 24 * time.Hour

type role struct {
	name         string
	weight       int
	cpus, memory int
}

func roles() []role {
	return []role{
		{"web", 26, 4, 7940}, {"app", 24, 8, 15990}, {"db", 10, 16, 64290}, {"cache", 7, 4, 32090},
		{"k8s", 16, 16, 64290}, {"lb", 5, 2, 3915}, {"ci", 6, 8, 32090}, {"mail", 2, 2, 3915}, {"mon", 4, 4, 15990},
	}
}

// Estate returns n minions of a believable mixed fleet, the same for the same
// arguments. From 42 minions on it holds every kind of trouble: hosts that are
// dead, slow, failing, unsynced, unsupported or on a mirror without fixes, pending and rejected keys, and
// an id that is both accepted and denied. The first ten are accepted, synced and
// healthy, and have updates. Every host has the hooks drain, undrain and health.
// State runs take a few seconds; see Instant.
//
// The minions share package lists, grains and states, so do not write to those except
// through Master.Update.
func Estate(n int, seed uint64) []Minion {
	b := newEstateBuilder(seed)
	minions := make([]Minion, max(n, 0))
	for i := range minions {
		minions[i] = b.minion(i)
	}
	return minions
}

// Instant takes the waiting out of minions, for tests and benchmarks, and returns them.
func Instant(minions []Minion) []Minion {
	for i := range minions {
		n := &minions[i]
		if n.RunTime, n.RebootDelay, n.RebootTime = 0, 0, 0; n.Behaviour == Slow {
			n.Delay = time.Millisecond
		}
	}
	return minions
}

type estateBuilder struct {
	source   *rand.PCG
	random   *rand.Rand
	hooks    map[string]bool
	releases []*release
	roles    []role
	serial   map[string]int
	hosts    [4]int
	packages map[profile][]Package
}

func newEstateBuilder(seed uint64) *estateBuilder {
	source := rand.NewPCG(seed, 0x5a17)
	return &estateBuilder{
		source: source, random: rand.New(source), //nolint:gosec // Repeatable on purpose.
		serial: map[string]int{}, packages: map[profile][]Package{},
		hooks:    map[string]bool{hookPrefix + "drain": true, hookPrefix + "undrain": true, hookPrefix + "health": true},
		releases: releases(), roles: roles(),
	}
}

// profile decides a host's packages, so hosts with the same one share them.
type profile struct {
	release *release
	role    string
	// behind is how many rounds of updates the host has missed.
	behind int
	// quirk is "held", "new_kernel", "phased" or empty.
	quirk string
}

func weighted[T any](random *rand.Rand, choices []T, weight func(T) int) T {
	total := 0
	for _, choice := range choices {
		total += weight(choice)
	}
	left := random.IntN(total)
	return choices[slices.IndexFunc(choices, func(choice T) bool {
		left -= weight(choice)
		return left < 0
	})]
}

// trouble says what is wrong with the i-th host. Each kind comes once early on,
// so that a small estate has it, and then by chance.
func (b *estateBuilder) trouble(i int) string {
	early := []string{
		"pending", "dead", "slow", "failing", "unsynced", "rejected", "windows", "freebsd", "twin", "nat", "pending", "stale", "site", "pending", "dead",
		"mirror",
	}
	type chance struct {
		trouble     string
		perThousand int
	}
	chances := []chance{
		{"", 956}, {"dead", 14}, {"slow", 8}, {"nat", 5}, {"failing", 5}, {"unsynced", 5}, {"stale", 3}, {"pending", 3}, {"rejected", 1},
	}
	switch {
	case i >= 10+2*len(early):
		return weighted(b.random, chances, func(c chance) int { return c.perThousand }).trouble
	case i >= 10 && i%2 == 0:
		return early[(i-10)/2]
	}
	return ""
}

func (b *estateBuilder) minion(i int) Minion {
	trouble := b.trouble(i)
	r := weighted(b.random, b.roles, func(r role) int { return r.weight })
	p := profile{release: weighted(b.random, b.releases, func(r *release) int { return r.weight }), role: r.name}
	p.behind = []int{0, 0, 0, 0, 1, 1, 1, 2, 2, 3}[b.random.IntN(10)]
	if trouble == "mirror" {
		p.behind = 0
	} else if i < 10 || trouble != "" {
		p.behind = max(p.behind, 1)
	}
	if trouble == "failing" || trouble == "site" || trouble == "mirror" {
		p.release = b.releases[0]
	}
	if roll := b.random.IntN(25); roll < 3 && i >= 10 && p.behind > 0 && p.release.manager == "apt" {
		p.quirk = []string{"held", "new_kernel", "phased"}[roll]
	}
	if b.packages[p] == nil {
		b.packages[p] = p.packages()
	}
	switch trouble {
	case "windows":
		r.name = "ad"
	case "freebsd":
		r.name = "fw"
	}
	n := Minion{
		Synced: true, Manager: p.release.manager, SharedGrains: p.release.grains,
		Packages: b.packages[p], SharedPackages: p.release.steady,
		States:         b.hooks,
		ListsAge:       b.between(10*time.Minute, 14*time.Hour),
		LastUpgradeAge: time.Duration(p.behind*p.behind)*8*day + b.between(3*time.Hour, 5*day),
		RunTime:        b.between(3*time.Second, 8*time.Second), RebootTime: b.between(6*time.Second, 12*time.Second),
	}
	n.ID, n.Grains = b.identity(r)
	if b.random.IntN(9) == 0 && i >= 10 {
		n.RebootReasons = []string{p.release.kernelPackage}
	}
	if b.random.IntN(12) == 0 {
		n.StaleServices = []string{"cron.service", "systemd-journald.service"}
	}
	n.afflict(trouble)
	return n
}

func (n *Minion) afflict(trouble string) {
	switch trouble {
	case "pending":
		n.Key, n.Synced = Pending, false
	case "rejected":
		n.Key, n.Synced = Rejected, false
	case "twin":
		n.DeniedTwin = true
	case "unsynced":
		n.Synced = false
	case "site":
		n.SiteFormula = true
	case "mirror":
		n.FixSource, n.Repositories = "missing", []string{"Example/bookworm"}
	case "dead":
		n.Behaviour = Dead
	case "nat":
		n.Behaviour = BehindNAT
	case "failing":
		n.Behaviour = FailingPostinst
	case "slow":
		n.Behaviour, n.Delay, n.RunTime = Slow, 1500*time.Millisecond, 2*n.RunTime
	case "stale":
		n.RefreshFails, n.ListsAge = true, 41*day
	case "windows", "freebsd":
		n.Behaviour, n.SharedGrains = UnsupportedOS, foreignGrains(trouble)
		n.Packages, n.SharedPackages, n.RebootReasons, n.StaleServices = nil, nil, nil, nil
	}
}

func (b *estateBuilder) between(low, high time.Duration) time.Duration {
	return low + time.Duration(b.random.Int64N(int64(high-low)))
}

func (b *estateBuilder) identity(r role) (string, object) {
	siteIndex := []int{0, 0, 0, 0, 1, 1, 1, 2, 2, 3}[b.random.IntN(10)]
	site := []string{"fra", "ams", "nyc", "sgp"}[siteIndex]
	stem := r.name + "-" + site
	b.serial[stem]++
	id := fmt.Sprintf("%s-%02d", stem, b.serial[stem])
	position := b.hosts[siteIndex]
	b.hosts[siteIndex]++
	subnet := fmt.Sprintf("10.%d.%d.", 20*(siteIndex+1)+position/(240*256), position/240%256)
	address := fmt.Sprint(subnet, 10+position%240)
	virtual := "kvm"
	if r.name == "db" {
		virtual = "physical"
	} else if site == "nyc" {
		virtual = "VMware"
	}
	return id, object{
		"host": id, "fqdn": id + ".example.com", "role": r.name, "site": site, "virtual": virtual,
		"env":      []string{"prod", "prod", "prod", "prod", "prod", "prod", "staging", "staging", "dev", "dev"}[b.random.IntN(10)],
		"num_cpus": r.cpus, "mem_total": r.memory, "machine_id": fmt.Sprintf("%016x%016x", b.random.Uint64(), b.random.Uint64()),
		"ipv4": []any{address, "127.0.0.1"}, "fqdn_ip4": []any{address}, "ip4_gw": subnet + "1",
		"ip4_interfaces": object{"lo": []any{"127.0.0.1"}, "eth0": []any{address}},
	}
}
