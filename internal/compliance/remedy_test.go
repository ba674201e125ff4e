package compliance_test

import (
	"fmt"
	"testing"

	"github.com/saltern/saltern/internal/advisory"
	"github.com/saltern/saltern/internal/compliance"
	"github.com/saltern/saltern/internal/saltsim"
	"github.com/saltern/saltern/internal/slicex"
)

// history returns the findings of the last 30 days up to one, with the days on which they began.
func (w *world) history(on compliance.Day) []string {
	w.t.Helper()
	return slicex.Map(w.findings(compliance.FindingQuery{Filter: compliance.Filter{Day: on}, FixedDays: 30}), func(f compliance.Finding) string {
		return fmt.Sprint(f.Minion.ID, " ", f.Title(), " since ", int(f.Since.Sub(w.noon)/day), " ", f.Status)
	})
}

func TestOldCodeHasTheDeadlineOfAReboot(t *testing.T) {
	blind := host("blind")
	blind.NoSystemd = true
	w := start(t, host("web"), blind)
	stale := func(units ...string) { w.Sim.Update("web", func(m *saltsim.Minion) { m.StaleServices = units }) }
	stale("nginx.service")
	w.liveTo(2)
	stale("cron.service", "nginx.service")
	w.liveTo(10)
	equal(t, "day 10", w.verdicts("")["web"], "due_soon: A restart of services has waited 8 days; the limit is 10.")
	w.liveTo(14)
	equal(t, "day 14", w.verdicts(""), map[string]string{"blind": "compliant: Nothing is waiting.",
		"web": "overdue: A restart of services has waited 12 days; the limit is 10."})
	stale()
	w.liveTo(15)
	equal(t, "restarted", w.verdicts("")["web"], "compliant: Nothing is waiting.")
	equal(t, "findings", w.history(""), []string{"web Restart of services since 2 fixed_late"})
	equal(t, "before", w.history(w.day(1)), []string{})
}

func TestAnInterruptedDatabaseIsOverdueAndAFailingRepositoryUnknown(t *testing.T) {
	w := start(t, host("cut"), host("dead"))
	w.Sim.Update("cut", func(m *saltsim.Minion) { m.Interrupted = true })
	w.Sim.Update("dead", func(m *saltsim.Minion) { m.Sources = []saltsim.Repository{{ID: "tools", Problem: "404"}} })
	w.liveTo(1)
	equal(t, "verdicts", w.verdicts(""), map[string]string{"cut": "overdue: An installation was left unfinished.",
		"dead": "unknown: It cannot refresh the repository tools, so it may have missed updates."})
	equal(t, "findings", w.history(""), []string{"cut Half-configured packages since 1 overdue"})
}

func TestAHeldSecurityUpdateKeepsItsDeadline(t *testing.T) {
	w := start(t, host("web", securityFix("openssl")))
	w.change("web", "openssl", func(p *saltsim.Package) { p.Held = true })
	w.liveTo(16)
	equal(t, "verdict", w.verdicts("")["web"], "overdue: openssl is withheld on the minion and has waited 16 days; the limit is 14.")
	w.change("web", "openssl", func(p *saltsim.Package) { p.Held = false })
	w.liveTo(17)
	equal(t, "released", w.history(""), []string{"web openssl since 0 overdue"})
}

func TestGoingBackStartsNoDeadlineAfresh(t *testing.T) {
	w := start(t, host("plain", securityFix("openssl")), host("newer", securityFix("openssl")))
	w.installByHand("openssl", "plain", "newer")
	w.liveTo(5)
	w.change("newer", "openssl", func(p *saltsim.Package) { p.Candidate = "1.2" })
	w.liveTo(12)
	before := w.history("")
	w.goTo(16)
	for _, id := range w.answering {
		w.change(id, "openssl", func(p *saltsim.Package) { p.Installed = "1.0" })
	}
	w.scan()
	const late = "overdue: openssl has waited 16 days; the limit is 14."
	equal(t, "verdicts", w.verdicts(""), map[string]string{"plain": late, "newer": late})
	equal(t, "findings", w.history(""), []string{"newer openssl since 0 fixed", "newer openssl since 0 overdue", "newer openssl since 12 withdrawn",
		"plain openssl since 0 fixed", "plain openssl since 0 overdue"})
	equal(t, "the day that is over", w.history(w.day(12)), before)
}

func TestAVulnerabilityThatComesBackKeepsItsDate(t *testing.T) {
	w := startWithFeeds(t, host("downgraded", securityFix("openssl")), host("restored", frozen("openssl")))
	w.fix(1001, "openssl", "important", -10)
	live := func(number int) {
		w.goTo(number)
		w.scan()
		w.use(advisory.On)
	}
	w.installByHand("openssl", "downgraded")
	w.change("restored", "openssl", func(p *saltsim.Package) { p.Installed, p.Candidate = "", "" })
	live(1)
	equal(t, "fixed", w.verdicts(""), map[string]string{"downgraded": "compliant: Nothing is waiting.", "restored": "compliant: Nothing is waiting."})
	for _, id := range w.answering {
		w.change(id, "openssl", func(p *saltsim.Package) { p.Installed = "1.0" })
	}
	live(6)
	equal(t, "gone back", w.verdicts(""), map[string]string{"downgraded": "overdue: openssl has waited 16 days; the limit is 14.",
		"restored": "overdue: openssl is not offered its vendor's fix, and has waited 16 days; the limit is 14."})
}
