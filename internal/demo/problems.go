package demo

import (
	"slices"
	"time"

	"github.com/saltern/saltern/internal/saltsim"
)

// exampleGrain marks the minions that show what a kind of rollout is for, so that example:* finds them.
const exampleGrain = "example"

// example is one problem, for the first ordinary apt minion that has a package with an update.
type example struct {
	name, waitsFor string
	afflict        func(*saltsim.Minion, *saltsim.Package)
}

func examples() []example {
	return []example{
		{"update-breaks-service", "nginx", func(_ *saltsim.Minion, p *saltsim.Package) { p.Breaks = []string{"nginx.service"} }},
		{"boot-full", "linux-image-amd64", func(m *saltsim.Minion, _ *saltsim.Package) {
			m.BootFull, m.OldKernels = true, []string{"6.1.0-28-amd64", "6.1.0-31-amd64", "6.1.0-34-amd64"}
		}},
		{"half-configured", "curl", func(_ *saltsim.Minion, p *saltsim.Package) { p.Installed, p.HalfConfigured = p.Candidate, true }},
		{"held", "openssl", func(m *saltsim.Minion, p *saltsim.Package) { p.Held, m.Holds = true, []string{"bash"} }},
		{"dead-repository", "openssl", func(m *saltsim.Minion, _ *saltsim.Package) {
			const address = "https://[REDACTED]@packages.example.net/tools"
			m.Sources = append(m.Sources, saltsim.Repository{ID: "https://packages.example.net/tools stable", Name: "Example tools", URL: address,
				Problem: "The repository '" + address + " stable Release' no longer has a Release file."})
		}},
		{"old-code", "", func(m *saltsim.Minion, _ *saltsim.Package) {
			m.StaleServices = []string{"cron.service", "dbus.service", "salt-minion.service", "ssh.service"}
		}},
	}
}

func isOrdinary(m saltsim.Minion) bool {
	return m.Key == saltsim.Accepted && m.Behaviour == saltsim.Healthy && m.Synced && !m.SiteFormula && m.FixSource == "" && !m.RefreshFails && !m.DeniedTwin &&
		m.Grains[exampleGrain] == nil
}

// suits reports whether the minion waits for the example's package or, if that names none, for nothing.
func (e example) suits(m saltsim.Minion) bool {
	if !isOrdinary(m) || m.Manager != "apt" || len(m.RebootReasons) > 0 || slices.ContainsFunc(m.Packages, func(p saltsim.Package) bool { return p.Held || p.Phased }) {
		return false
	}
	waits := slices.ContainsFunc(m.Packages, func(p saltsim.Package) bool {
		return (p.Name == e.waitsFor || e.waitsFor == "") && p.Installed != p.Candidate
	})
	return waits == (e.waitsFor != "")
}

// addExamples leaves the first ten minions alone, as the simulator promises that they are healthy.
func addExamples(minions []saltsim.Minion) {
	minions = minions[min(10, len(minions)):]
	for _, e := range examples() {
		if at := slices.IndexFunc(minions, e.suits); at >= 0 {
			m := &minions[at]
			m.Packages, m.Grains[exampleGrain] = slices.Clone(m.Packages), e.name
			e.afflict(m, m.Package(e.waitsFor))
		}
	}
}

// addRepositories gives some roles a third party's repository, one with a key that soon expires, and one release a near end.
func addRepositories(minions []saltsim.Minion, now time.Time) {
	byRole := map[any][]saltsim.Repository{
		"db":  {{ID: "https://db.example.org/apt stable", Name: "Example database", URL: "https://db.example.org/apt", KeyExpires: now.Add(24 * day)}},
		"k8s": {{ID: "https://containers.example.org/deb stable", Name: "Example containers", URL: "https://containers.example.org/deb", KeyExpires: now.Add(700 * day)}},
	}
	for i := range minions {
		m := &minions[i]
		if m.Manager == "apt" {
			m.Sources = slices.Clip(byRole[m.Grains["role"]])
		}
		if m.SharedGrains["osrelease"] == "22.04" {
			m.SupportEnd = now.Add(151 * day).Format(time.DateOnly)
		}
	}
}
