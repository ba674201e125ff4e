package jobs_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/callformat"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/jobs"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres/pgtest"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/saltsim"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// rig is a console with --allow-raw whose Salt account may run anything.
type rig struct {
	*apptest.Env
	t     *testing.T
	admin permit.Actor
}

func start(t *testing.T, options apptest.Options) rig {
	t.Helper()
	t.Parallel()
	if options.Salt == nil {
		options.Salt = func(config *salt.Config) { config.AllowRaw = true }
	}
	options.Simulator = func(sim *saltsim.Options) {
		sim.MasterConfig = salt.EnableClientsLine + "\nexternal_auth:\n  file:\n    saltern: ['.*', '@runner', '@wheel']\n"
	}
	env := apptest.Start(t, options)
	return rig{env, t, env.User(t, permit.Admin)}
}

// startDeaf is start with a master whose events never arrive.
func startDeaf(t *testing.T, minions ...saltsim.Minion) rig {
	t.Helper()
	r := start(t, apptest.Options{Minions: minions, Stopped: true})
	r.Sim.Inject(saltsim.Fault{Path: "/events", Times: -1, Hang: true})
	r.Run(t)
	r.AwaitScans(t)
	return r
}

func (r rig) review(actor permit.Actor, text string) jobs.Review {
	r.t.Helper()
	preview, err := r.Jobs.Preview(r.t.Context(), actor, jobs.Draft{Text: text})
	apptest.Must(r.t, err)
	return preview.Reviews[0]
}

func (r rig) try(actor permit.Actor, text string) (jobs.Started, error) {
	r.t.Helper()
	return r.Jobs.Run(r.t.Context(), actor, jobs.Request{Draft: jobs.Draft{Text: text}, Confirmation: r.review(actor, text).Confirmation})
}

func (r rig) run(actor permit.Actor, text string) jobs.Name {
	r.t.Helper()
	started, err := r.try(actor, text)
	apptest.Must(r.t, err)
	return started.Name
}

// elsewhere starts a job without the jobs service.
func (r rig) elsewhere(text string) jobs.Name {
	r.t.Helper()
	parsed, err := callformat.Parse(text, callformat.Detect)
	apptest.Must(r.t, err)
	raw, err := r.Masters[salt.DefaultMaster].Raw()
	apptest.Must(r.t, err)
	submitted, err := raw.Submit(r.t.Context(), "", parsed.Calls[0])
	apptest.Must(r.t, err)
	return jobs.Name{JID: submitted.JID}
}

func (r rig) await(name jobs.Name, status jobs.Status) (job jobs.Job) {
	r.t.Helper()
	apptest.Eventually(r.t, "the job to be "+string(status), func() bool {
		job, _ = r.Jobs.Get(r.t.Context(), r.admin, name)
		return job.Status == status && job.Counts.Total() > 0
	})
	return job
}

func (r rig) results(actor permit.Actor, name jobs.Name) []jobs.Result {
	r.t.Helper()
	job, err := r.Jobs.Get(r.t.Context(), actor, name)
	apptest.Must(r.t, err)
	results, _, err := r.Jobs.Results(r.t.Context(), actor, job, jobs.ResultQuery{})
	apptest.Must(r.t, err)
	return results
}

func (r rig) catchUp() {
	r.t.Helper()
	apptest.Must(r.t, r.Pollers.PollNow(r.t.Context(), fleet.PollJobs, salt.DefaultMaster))
}

func (r rig) count(sql string, args ...any) int {
	r.t.Helper()
	return apptest.Scalar[int](r.t, r.DB, "SELECT count(*) FROM "+sql, args...)
}

func (r rig) awaitAudit(action string, name jobs.Name, result audit.Result) {
	r.t.Helper()
	apptest.Eventually(r.t, "an audit entry that is "+string(result), func() bool {
		_, total, err := r.Audit.List(r.t.Context(), r.admin, audit.Query{Action: action, Search: name.JID, Result: result})
		return err == nil && total == 1
	})
}

func wantCode(t *testing.T, err error, code string) {
	t.Helper()
	if err == nil || fault.From(err).Code != code {
		t.Errorf("got %v, want the code %s", err, code)
	}
}

func wantText(t *testing.T, value any, present, absent []string) {
	t.Helper()
	encoded, err := json.Marshal(value)
	apptest.Must(t, err)
	for _, text := range present {
		if !strings.Contains(string(encoded), text) {
			t.Errorf("no %q in %s", text, encoded)
		}
	}
	for _, text := range absent {
		if strings.Contains(string(encoded), text) {
			t.Errorf("%q is in %s", text, encoded)
		}
	}
}

func state(result any, changes map[string]any) map[string]any {
	return map[string]any{"result": result, "changes": changes, "comment": "", "duration": 10.5}
}
