package compliance_test

import (
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app"
	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/compliance"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres/pgtest"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/saltsim"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

const day = 24 * time.Hour

// testLimits let a test skip ten days between scans.
func testLimits() compliance.Limits {
	return compliance.Limits{Security: 14, Critical: 7, Other: 30, Reboot: 10, Scan: 12, Lists: 12, Warning: 3}
}

// world is a console whose clock starts at noon on day 0, next New Year's Day.
type world struct {
	*apptest.Env
	t     *testing.T
	admin permit.Actor
	noon  time.Time
	// answering are the minions that scan refreshes and scans.
	answering []string
}

func start(t *testing.T, minions ...saltsim.Minion) *world {
	t.Helper()
	return startWith(t, nil, minions...)
}

func startWith(t *testing.T, adjust func(*app.Options), minions ...saltsim.Minion) *world {
	t.Helper()
	t.Parallel()
	w := &world{Env: apptest.Start(t, apptest.Options{Stopped: true, Console: adjust}), t: t,
		noon: time.Date(time.Now().Year()+1, time.January, 1, 12, 0, 0, 0, time.UTC)}
	w.goTo(0)
	w.admin = w.User(t, permit.Admin)
	w.Sim.Add(minions...)
	for _, minion := range minions {
		w.answering = append(w.answering, minion.ID)
	}
	_, err := w.Compliance.SavePolicy(t.Context(), w.admin, compliance.Policy{ID: 1, Name: "Default", Limits: testLimits()})
	w.must(err)
	w.Run(t)
	w.AwaitScans(t)
	w.scan()
	return w
}

func host(id string, packages ...saltsim.Package) saltsim.Minion {
	return saltsim.Minion{ID: id, Synced: true, Packages: append(packages, saltsim.Package{Name: "bash", Installed: "5.2"})}
}

func securityFix(name string) saltsim.Package {
	return saltsim.Package{Name: name, Installed: "1.0", Candidate: "1.1", Security: true}
}

// goTo sets the clock to noon of a day, plus a minute for each day so that no wait falls just short of whole days.
func (w *world) goTo(number int) {
	w.Advance(w.noon.Add(time.Duration(number) * (day + time.Minute)).Sub(w.Now()))
}

func (w *world) day(number int) compliance.Day {
	return compliance.Day(w.noon.Format(time.DateOnly)).Add(number)
}

// scan refreshes the package lists of the minions that answer, and waits until they are scanned and judged.
func (w *world) scan() {
	w.t.Helper()
	for _, id := range w.answering {
		w.Sim.Update(id, func(m *saltsim.Minion) { m.ListsUpdated = w.Now() })
	}
	w.scanAsItIs(w.answering...)
}

func (w *world) scanAsItIs(ids ...string) {
	w.t.Helper()
	asked := w.Now()
	w.must(w.Patch.RequestScan(w.t.Context(), w.admin, apptest.Names(ids...)))
	apptest.Eventually(w.t, "the scans", func() bool {
		return apptest.Scalar[int](w.t, w.DB, `SELECT count(*) FROM scans JOIN minions ON ref = minion_ref
			WHERE id = ANY($1) AND attempted_at >= $2 AND NOT requested AND NOT EXISTS (SELECT FROM scan_jobs)`, ids, asked) == len(ids)
	})
	w.must(w.Compliance.JudgeQueued(w.t.Context()))
}

// liveTo scans every ten days up to a day, and on it.
func (w *world) liveTo(number int) {
	w.t.Helper()
	for next := int(w.Now().Sub(w.noon)/day) + 10; next < number; next += 10 {
		w.goTo(next)
		w.scan()
	}
	w.goTo(number)
	w.scan()
}

func (w *world) offer(update saltsim.Package, ids ...string) {
	for _, id := range ids {
		w.Sim.Update(id, func(m *saltsim.Minion) { m.Packages = append(m.Packages, update) })
	}
}

func (w *world) change(id, name string, change func(*saltsim.Package)) {
	w.Sim.Update(id, func(m *saltsim.Minion) {
		change(&m.Packages[slices.IndexFunc(m.Packages, func(p saltsim.Package) bool { return p.Name == name })])
	})
}

// installByHand upgrades a package without Saltern.
func (w *world) installByHand(name string, ids ...string) {
	for _, id := range ids {
		w.change(id, name, func(p *saltsim.Package) { p.Installed = p.Candidate })
	}
}

func (w *world) pollKeys() {
	w.t.Helper()
	w.must(w.Pollers.PollNow(w.t.Context(), fleet.PollKeys, salt.DefaultMaster))
}

func (w *world) hosts(query compliance.HostQuery) []compliance.Host {
	w.t.Helper()
	list, err := w.Compliance.Hosts(w.t.Context(), w.admin, query)
	w.must(err)
	return list.Hosts
}

// verdicts returns "state: sentence" by id.
func (w *world) verdicts(on compliance.Day) map[string]string {
	w.t.Helper()
	verdicts := map[string]string{}
	for _, host := range w.hosts(compliance.HostQuery{Filter: compliance.Filter{Day: on}}) {
		verdicts[host.ID] = string(host.State) + ": " + host.Reason
	}
	return verdicts
}

func (w *world) findings(query compliance.FindingQuery) []compliance.Finding {
	w.t.Helper()
	list, err := w.Compliance.Findings(w.t.Context(), w.admin, query)
	w.must(err)
	return list.Findings
}

// exempt has an operator ask for an exemption and a manager approve it.
func (w *world) exempt(request compliance.Request) int64 {
	w.t.Helper()
	id, err := w.Compliance.RequestExemption(w.t.Context(), w.User(w.t, "operator"), request)
	w.must(err)
	w.must(w.Compliance.ApproveExemption(w.t.Context(), w.User(w.t, "manager"), id))
	return id
}

func (w *world) must(err error) {
	w.t.Helper()
	apptest.Must(w.t, err)
}

func ids(hosts []compliance.Host) []string {
	found := []string{}
	for _, host := range hosts {
		found = append(found, host.ID)
	}
	return found
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func refused(t *testing.T, err error, code string) {
	t.Helper()
	if err == nil || fault.From(err).Code != code {
		t.Errorf("got %v, want the refusal %s", err, code)
	}
}
