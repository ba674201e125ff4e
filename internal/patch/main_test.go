package patch_test

import (
	"reflect"
	"testing"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/patch"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres/pgtest"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/saltsim"
)

const statusFunction = "patchreport.status"

func TestMain(m *testing.M) { pgtest.Main(m) }

// world is a console, with its admin.
type world struct {
	*apptest.Env
	t     *testing.T
	admin permit.Actor
}

func start(t *testing.T, minions ...saltsim.Minion) world {
	t.Helper()
	return startWith(t, apptest.Options{Minions: minions})
}

func startWith(t *testing.T, options apptest.Options) world {
	t.Helper()
	t.Parallel()
	env := apptest.Start(t, options)
	w := world{env, t, env.User(t, permit.Admin)}
	apptest.Eventually(t, "the first round", func() bool {
		return apptest.Scalar[bool](t, w.DB, `SELECT NOT EXISTS (SELECT FROM pollers WHERE name = 'patches' AND last_success_at IS NULL)`)
	})
	w.settle()
	return w
}

// settle waits until no scan is due and no job is open.
func (w world) settle() {
	w.t.Helper()
	apptest.Eventually(w.t, "the scans to finish", func() bool {
		return apptest.Scalar[bool](w.t, w.DB, `SELECT NOT EXISTS (SELECT FROM scan_jobs) AND NOT EXISTS (
			SELECT FROM scans JOIN minions ON ref = minion_ref WHERE online AND due_at <= $1)`, w.Now())
	})
}

func (w world) rescan(ids ...string) {
	w.t.Helper()
	apptest.Must(w.t, w.Patch.RequestScan(w.t.Context(), w.admin, apptest.Names(ids...)))
	w.settle()
}

func (w world) report(id string) patch.Report {
	w.t.Helper()
	report, err := w.Patch.Report(w.t.Context(), w.admin, fleet.Name{ID: id})
	apptest.Must(w.t, err)
	return report
}

func (w world) await(id, what string, holds func(patch.Report) bool) {
	w.t.Helper()
	apptest.Eventually(w.t, id+" "+what, func() bool { return holds(w.report(id)) })
}

// installed returns a minion's inventory as "name version".
func (w world) installed(id string) (packages []string) {
	w.t.Helper()
	inventory, err := w.Patch.Inventory(w.t.Context(), w.admin, fleet.Name{ID: id})
	apptest.Must(w.t, err)
	for _, p := range inventory.Packages {
		packages = append(packages, p.Name+" "+p.Version)
	}
	return packages
}

func (w world) exec(sql string, args ...any) {
	w.t.Helper()
	_, err := w.DB.Exec(w.t.Context(), sql, args...)
	apptest.Must(w.t, err)
}

// lock has a rollout hold a minion, with a dry run that never ends.
func (w world) lock(id string) {
	w.t.Helper()
	w.Sim.Hold(id)
	_, err := w.Rollouts.Create(w.t.Context(), w.admin, apptest.Names(id), rollout.Scope{})
	apptest.Must(w.t, err)
	apptest.Eventually(w.t, "the dry run to start", func() bool { return len(w.Sim.Running(id)) > 0 })
}

// outcomes returns how each audited action of a name ended, oldest first.
func (w world) outcomes(action string) []audit.Result {
	w.t.Helper()
	return apptest.Scalar[[]audit.Result](w.t, w.DB, `SELECT ARRAY(SELECT coalesce(a.outcome, s.outcome, 'open')
		FROM audit_log a LEFT JOIN audit_log s ON s.settles = a.id WHERE a.action = $1 AND a.settles IS NULL ORDER BY a.id)`, action)
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func refused(t *testing.T, err error, code string) {
	t.Helper()
	if err == nil || fault.From(err).Code != code {
		t.Errorf("got %v, want the refusal %s", err, code)
	}
}
