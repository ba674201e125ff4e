package doctor_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/callformat"
	"github.com/saltern/saltern/internal/doctor"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/saltsim"
)

// setUp is a master as the manual has it, less what its fields change.
type setUp struct {
	// acl holds pairs of old and new text for the generated master configuration.
	acl     []string
	perms   []any
	minions []saltsim.Minion
	client  func(*salt.Config)
	master  func(*saltsim.Options)
	spoil   func(*saltsim.Master)
}

func (s setUp) start(t *testing.T) (*saltsim.Master, *salt.Master) {
	t.Helper()
	config := salt.Config{Username: "saltern", CAFile: filepath.Join(t.TempDir(), "ca.pem"), InitialBackOff: time.Millisecond}
	options := saltsim.Options{Perms: s.perms}
	config.Password = func(context.Context) (string, error) { return "the-password", nil }
	caFile := config.CAFile
	if s.client != nil {
		s.client(&config)
	}
	if options.Password = "the-password"; s.perms == nil {
		options.MasterConfig = strings.NewReplacer(s.acl...).Replace(salt.ExternalAuth("file", "saltern", config))
	}
	if s.master != nil {
		s.master(&options)
	}
	sim, err := saltsim.Start(options)
	apptest.Must(t, err)
	t.Cleanup(sim.Close)
	if s.minions == nil {
		s.minions = apptest.Hosts("db1", "web1")
	}
	sim.Add(s.minions...)
	if s.spoil != nil {
		s.spoil(sim)
	}
	apptest.Must(t, os.WriteFile(caFile, sim.CAPEM(), 0o600))
	config.URL = sim.URL()
	master, err := salt.NewMaster(config)
	apptest.Must(t, err)
	return sim, master
}

// troubles lists the areas that did not pass, as in "Rights failed".
func troubles(report doctor.Report) string {
	var found []string
	for _, check := range report.Checks {
		if entry := fmt.Sprint(check.Area, " ", check.Status); check.Status != doctor.Passed && (len(found) == 0 || found[len(found)-1] != entry) {
			found = append(found, entry)
		}
	}
	return strings.Join(found, ", ")
}

func TestExamine(t *testing.T) {
	t.Parallel()
	const afterLogin = "Clock skipped, Rights skipped, Clients skipped, Events skipped, Formula skipped"
	password := func(text string, err error) func(*salt.Config) {
		return func(c *salt.Config) { c.Password = func(context.Context) (string, error) { return text, err } }
	}
	clock := func(by time.Duration) func(*salt.Config) {
		return func(c *salt.Config) { c.Now = func() time.Time { return time.Now().Add(by) } }
	}
	inject := func(fault saltsim.Fault) func(*saltsim.Master) {
		return func(sim *saltsim.Master) { fault.Times = -1; sim.Inject(fault) }
	}
	inProd := func(o *saltsim.Options) { o.Envs = []string{"prod"} }
	for _, c := range []struct {
		name     string
		setUp    setUp
		troubles string
		says     string
	}{
		{"as the manual says", setUp{}, "", "db1, web1: patchreport.status answers."},
		{"read-only, with only the rights to read", setUp{client: func(c *salt.Config) { c.ReadOnly = true }}, "", "carries job events"},
		{"salt-api stopped", setUp{spoil: (*saltsim.Master).StopAPI}, "TLS failed, Login skipped, " + afterLogin, "that salt-api is running"},
		{"an unknown CA", setUp{client: func(c *salt.Config) { c.CAFile = "" }}, "TLS failed, Login skipped, " + afterLogin, "--salt-ca-file"},
		{"a wrong password", setUp{client: password("wrong", nil)}, "Login failed, " + afterLogin, "Check the user name and password"},
		{"no password file", setUp{client: password("", os.ErrNotExist)}, "Login failed, TLS skipped, " + afterLogin, "Put the password in its file"},
		{"the formula in another environment", setUp{master: inProd}, "Formula failed", "in env 'base'. Put the formula in that environment, or set --salt-env"},
		{"that environment named", setUp{master: inProd, client: func(c *salt.Config) { c.Env = "prod" }}, "", "db1, web1: The environment prod holds the formula."},
		{"a minion locked to another", setUp{minions: []saltsim.Minion{{ID: "a", Synced: true, Settings: saltsim.Settings{Saltenv: "prod", LockSaltenv: true}}}},
			"Formula failed", "or to @minion"},
		{"a terse minion", setUp{minions: []saltsim.Minion{{ID: "a", Synced: true, Settings: saltsim.Settings{Terse: true}}}}, "", "base holds the formula"},
		{"a minion in a highstate", setUp{spoil: func(sim *saltsim.Master) { sim.StartHighstate("db1") }}, "Formula skipped", "busy or slow"},
		{"an old formula on a minion", setUp{spoil: func(sim *saltsim.Master) { sim.Update("db1", func(n *saltsim.Minion) { n.OldFormula = true }) }},
			"Formula warning", "db1: The formula is an old one (contract 1, not 4)"},
		{"a formula from before downloads", setUp{minions: []saltsim.Minion{{ID: "a", Synced: true, CannotDownload: true}}}, "Formula warning", "cannot download packages ahead"},
		{"an ACL from before downloads", setUp{acl: []string{`patch\.download`, "other"}}, "Rights warning", `- '*': - 'state\.apply$': {args: ['patch\.download$']}`},
		{"an old formula on the master", setUp{minions: []saltsim.Minion{{ID: "a"}}, master: func(o *saltsim.Options) { o.SetupNeedsSync = true }},
			"Formula failed", "a: The environment base holds an older formula"},
		{"rights that the login does not list", setUp{master: unlisted}, "Rights warning", "db1, web1: patchreport.status answers."},
		{"an ACL from before key.print", setUp{acl: []string{`key\.print`, "other"}}, "Rights failed", `- '@wheel': - 'key\.print$'`},
		{"salt-master stopped", setUp{spoil: inject(saltsim.Fault{Path: "/login", Hang: true}),
			client: func(c *salt.Config) { c.RequestTimeout = 3 * time.Second }}, "Login failed, " + afterLogin, "Check that salt-master is running"},
		{"no netapi_enable_clients", setUp{acl: []string{salt.EnableClientsLine, "netapi_enable_clients: []"}},
			"Clients failed, Formula skipped", "The login works, but the master's netapi_enable_clients lacks wheel, runner, local, local_async. " +
				"Fix: Set this in the master's configuration, then restart salt-master and salt-api: " + salt.EnableClientsLine},
		{"one client missing", setUp{acl: []string{"local_async, ", ""}}, "Clients failed, Formula skipped", "lacks local_async."},
		{"only .*", setUp{perms: []any{".*"}}, "Rights failed, Clients skipped, Formula skipped", `- '@runner': - 'jobs\.list_job$'`},
		{"no right to apply", setUp{acl: []string{`patch\.apply$`, `other$`}}, "Rights failed", `- '*': - 'state\.apply$': {args: ['patch\.apply$']}`},
		{"no right to the status", setUp{acl: []string{`patchreport\.status`, `other\.status`}}, "Rights failed, Formula skipped", `- 'patchreport\.status$'`},
		{"rights on some minions", setUp{acl: []string{"- '*':", "- 'web*':"}}, "Rights warning, Clients skipped", "Formula web1: patchreport.status answers."},
		{"a clock a little off", setUp{client: clock(30 * time.Second)}, "Clock warning", "behind this host's"},
		{"a clock far off", setUp{client: clock(-10 * time.Minute)}, "Clock failed", "ahead of this host's"},
		{"a proxy that blocks events", setUp{spoil: inject(saltsim.Fault{Path: "/events", Status: http.StatusForbidden})}, "Events failed", "proxy_buffering off;"},
		{"a proxy that swallows events", setUp{spoil: inject(saltsim.Fault{Path: "/events", Status: http.StatusOK, Body: "retry: 400\n",
			Header: http.Header{"Content-Type": {"text/event-stream"}}})}, "Events failed", "a ping caused no event"},
		{"no minions", setUp{minions: []saltsim.Minion{{ID: "new", Key: saltsim.Pending}}}, "Formula warning", "Accept a minion's key"},
		{"no formula", setUp{minions: []saltsim.Minion{{ID: "web1"}}}, "Formula failed", "saltern formula /srv/salt"},
		{"every minion dead", setUp{minions: []saltsim.Minion{{ID: "web1", Behaviour: saltsim.Dead}}}, "Formula failed", "web1: No answer."},
		{"a mixed fleet", setUp{minions: []saltsim.Minion{apptest.Host("a"), {ID: "b"}, {ID: "c", Behaviour: saltsim.Dead},
			{ID: "d", Synced: true, Behaviour: saltsim.UnsupportedOS}, {ID: "e", SiteFormula: true}}}, "Formula warning", "d: The system is not supported"},
		{"an error that steers terminals", setUp{spoil: func(sim *saltsim.Master) {
			sim.Override("db1", salt.DefaultStatusFunction, saltsim.Return{Value: "ERROR: \x1b[2Jboom", Retcode: 1})
		}}, "Formula failed", "db1: patchreport.status failed: ERROR: [2Jboom"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			sim, master := c.setUp.start(t)
			report := doctor.Examine(t.Context(), "default", master.Config())

			text := report.Text(false)
			if got := troubles(report); got != c.troubles || !strings.Contains(strings.Join(strings.Fields(text), " "), c.says) || strings.Contains(text, "the-password") {
				t.Errorf("got %q, want %q and the text %q in:\n%s", got, c.troubles, c.says, text)
			}
			runs := slices.DeleteFunc(sim.StateRuns(), func(run saltsim.Entry) bool { return run.IsDryRun() && run.SLS() == salt.SetupState })
			if denials, changes := sim.Stats().Denials, sim.Changes(); denials+len(changes)+len(runs) > 0 {
				t.Errorf("%d denied calls, the changes %v and the state runs %v, want none", denials, changes, runs)
			}
		})
	}
}

func unlisted(options *saltsim.Options) { options.UnlistedPerms = true }

func TestUnlistedRightsAreTriedWithoutADeniedPublish(t *testing.T) {
	t.Parallel()
	for says, s := range map[string]setUp{
		`- 'key\.accept_dict$'`:                    {perms: []any{}},
		"may not run the wheel function key.print": {acl: []string{`key\.print`, "other"}, master: unlisted},
	} {
		sim, master := s.start(t)
		report := doctor.Examine(t.Context(), "default", master.Config())
		if text := strings.Join(strings.Fields(report.Text(false)), " "); report.Count(doctor.Failed) != 1 || !strings.Contains(text, says) {
			t.Errorf("want one failure and %q in: %s", says, text)
		}
		if stats := sim.Stats(); s.perms != nil && stats.Denials > 2 {
			t.Errorf("an account without rights was denied %d times, want one call and its retry", stats.Denials)
		}
	}
}

func TestAMissingJobLookupRightIsReportedAndTheJobIsNotResent(t *testing.T) {
	t.Parallel()
	sim, master := setUp{perms: []any{".*"}}.start(t)
	job, err := master.Read().Submit(t.Context(), "", callformat.Call{Client: callformat.LocalAsync, Function: "test.ping", Target: callformat.Target{Type: "list", IDs: []string{"web1"}}})
	apptest.Must(t, err)
	_, err = master.Read().Job(t.Context(), job.JID)

	if failure, ok := errors.AsType[*salt.Error](err); !ok || failure.Right == nil || failure.Right.Function != "jobs.list_job" {
		t.Errorf("got %v, want the missing right named", err)
	}
	if stats := sim.Stats(); stats.Logins != 2 || stats.Published != 1 {
		t.Errorf("%d logins and %d jobs, want 2 and 1", stats.Logins, stats.Published)
	}
}

func TestALargeFleetIsOnlySampled(t *testing.T) {
	t.Parallel()
	minions := apptest.Hosts("b", "c", "d", "e", "f", "g", "h", "i", "j", "k")
	sim, master := setUp{minions: append(minions, saltsim.Minion{ID: "a", Behaviour: saltsim.Dead})}.start(t)
	doctor.Examine(t.Context(), "default", master.Config())
	if calls := sim.Calls(salt.DefaultStatusFunction); len(calls) != 1 || strings.Join(calls[0].Minions, "") != "bdfhj" {
		t.Errorf("the status calls are %+v, want one to five connected minions", calls)
	}
	if stats := sim.Stats(); stats.Logins != 1 || stats.Logouts != 1 {
		t.Errorf("%d logins and %d logouts, want one of each", stats.Logins, stats.Logouts)
	}
}

func TestReportsNameOnlyMinionsThatTheReaderMayView(t *testing.T) {
	t.Parallel()
	env := apptest.Start(t, apptest.Options{Stopped: true, Minions: []saltsim.Minion{apptest.Host("web1"), {ID: "secret"}}})
	env.Sim.Override("secret", salt.DefaultStatusFunction, saltsim.Return{Value: "ERROR: secret is broken", Retcode: 1})
	service := env.Doctor
	apptest.Must(t, service.Check(t.Context(), env.User(t, permit.Admin), ""))

	reports, err := service.Reports(t.Context(), env.Limited(t, "edit:settings:*", "view:minion:web*"))
	apptest.Must(t, err)
	if text := reports[0].Text(false); strings.Contains(text, "secret") || !strings.Contains(text, "web1") || reports[0].Count(doctor.Failed) != 1 {
		t.Errorf("the report is:\n%s", text)
	}
}
