//go:build realsalt

package realsalt_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/ability"
	"github.com/saltern/saltern/internal/doctor"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/test/saltlab"
)

// siteRoot makes a file root, with a copy of the formula if asked.
func siteRoot(t *testing.T, withFormula bool, files map[string]string) string {
	t.Helper()
	root := t.TempDir()
	if withFormula {
		if err := os.CopyFS(root, os.DirFS(formulaRoot)); err != nil {
			t.Fatal(err)
		}
	}
	for name, text := range files {
		siteWrite(t, filepath.Join(root, name), text)
	}
	return root
}

func siteWrite(t *testing.T, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
}

func siteLab(t *testing.T, base, prod string) *clientLab {
	t.Helper()
	lab := &clientLab{Lab: saltlab.Start(t, saltlab.Options{ACL: salt.ExternalAuth(saltlab.Eauth, saltlab.Username, salt.Config{}),
		Config: map[string]any{"file_roots": map[string]any{"base": []string{base}, "prod": []string{prod}}, "fileserver_list_cache_time": 0}})}
	t.Log("Salt", lab.SaltVersion(t))
	return lab
}

// siteHost drives one minion, which has one update, through the client.
type siteHost struct {
	*saltlab.Minion
	master *salt.Master
}

func (l *clientLab) siteHost(t *testing.T, id, env string, config map[string]any) siteHost {
	t.Helper()
	return siteHost{l.AddMinion(t, id, saltlab.MinionOptions{Config: config,
		Installed: []saltlab.Package{{Name: "hello", Version: "1.0"}}, Available: []saltlab.Package{{Name: "hello", Version: "2.0"}}}),
		l.connect(t, func(c *salt.Config) { c.Env = env })}
}

func (h siteHost) ids() []string { return []string{h.ID} }

func (h siteHost) returned(t *testing.T, submitted salt.Submitted) salt.Return {
	t.Helper()
	return clientGot(h.master.Read().WaitForJob(t.Context(), submitted, time.Minute))(t).Returns[h.ID]
}

// idle waits, as a job is still listed for a moment after it has returned.
func (h siteHost) idle(t *testing.T) (running salt.Results[[]salt.RunningJob]) {
	t.Helper()
	formulaWait(t, "an idle minion", func() bool {
		running = clientGot(h.master.Read().Running(t.Context(), h.ids()))(t)
		return running.AllSucceeded() && len(running[h.ID].Value) == 0
	})
	return running
}

func (h siteHost) setUp(t *testing.T) *salt.Failure {
	t.Helper()
	h.idle(t)
	submitted := clientGot(clientGot(h.master.Scan())(t).Setup(t.Context(), salt.NewJID(time.Now()), h.ids()))(t)
	return salt.DecodeStateRun(h.returned(t, submitted)).Failure
}

func (h siteHost) status(t *testing.T) salt.PatchStatus {
	t.Helper()
	result := clientGot(h.master.Read().PatchStatus(t.Context(), h.ids(), nil))(t)[h.ID]
	if result.Failure != nil {
		t.Fatalf("the status of %s: %+v", h.ID, result.Failure)
	}
	return result.Value
}

func (h siteHost) dryRun(t *testing.T) salt.PatchRun {
	t.Helper()
	submitted := clientGot(clientGot(h.master.Apply())(t).DryRun(t.Context(), salt.NewJID(time.Now()), h.ids(), salt.DryRunOptions{}))(t)
	return h.master.DecodePatchRun(h.returned(t, submitted))
}

func (h siteHost) patch(t *testing.T) {
	t.Helper()
	h.idle(t)
	plan := h.dryRun(t)
	clientWant(t, []any{plan.Problem, plan.Changes}, []any{"", []salt.Change{{Package: "hello", Old: "1.0", New: "2.0"}}})
	applier := clientGot(h.master.Apply())(t)
	request := salt.ApplyRequest{JID: salt.NewJID(time.Now()), Minions: h.ids(), Confirmed: true, ChangeReference: "CHG-1",
		DryRunPassed: map[string]time.Time{h.ID: time.Now()}, Running: h.idle(t)}
	if plan.Can.Has(ability.FollowPlans) {
		request.Plan, request.RunID, request.StartBy, request.BootIDs = plan.Changes, "apply", time.Now().Add(time.Hour), map[string]string{h.ID: plan.BootID}
	}
	run := h.master.DecodePatchRun(h.returned(t, clientGot(applier.Apply(t.Context(), clientGot(applier.Clear(request))(t)))(t)))
	clientWant(t, []any{run.Problem, run.Preview, h.Installed(t)["hello"]}, []any{"", false, "2.0"})
}

// step runs a hook, or without one a reboot, and returns its problem.
func (h siteHost) step(t *testing.T, hook string) string {
	t.Helper()
	applier := clientGot(h.master.Apply())(t)
	clearance := clientGot(hookOrReboot(applier, hook, salt.StepRequest{JID: salt.NewJID(time.Now()), Minions: h.ids(), ChangeReference: "CHG-1", Running: h.idle(t),
		Ticket: salt.Ticket{RunID: "step-" + hook, StartBy: time.Now().Add(time.Hour), BootIDs: map[string]string{h.ID: h.BootID(t)}}}))(t)
	return salt.DecodeStepRun(h.returned(t, clientGot(applier.Apply(t.Context(), clearance))(t))).Problem
}

func TestTheSitesModulesAndOursOutliveEachOther(t *testing.T) {
	base := siteRoot(t, true, map[string]string{"top.sls": "prod:\n  '*': [site]\n"})
	prod := siteRoot(t, false, map[string]string{"site.sls": "site: test.nop\n", "_modules/site_tools.py": "def hello():\n    return 'hello'\n"})
	host := siteLab(t, base, prod).siteHost(t, "web1", "", nil)
	version := filepath.Join(base, "_modules/_saltern/__init__.py")
	current := string(clientGot(os.ReadFile(version))(t))
	highstate := func() {
		host.idle(t)
		clientWant(t, salt.DecodeStateRun(salt.Return{Value: host.Call(t, "state.highstate", nil)}).Failure, nil)
	}

	highstate()
	siteWrite(t, version, "CONTRACT = 1\n")
	clientWant(t, host.setUp(t), nil)
	clientWant(t, string(host.Call(t, "site_tools.hello", nil)), `"hello"`)
	clientWant(t, host.status(t).Contract, 1)

	siteWrite(t, version, current)
	clientWant(t, host.setUp(t), nil)
	upgraded := host.status(t).Contract
	if upgraded < 2 {
		t.Errorf("the contract is still %d", upgraded)
	}

	highstate()
	if files := host.Run(t, "find", "/var/cache/salt", "-path", "*/extmods/*", "-name", "saltern*.py"); files != "" {
		t.Fatalf("the highstate was to delete the synced files, but left %s", files)
	}
	clientWant(t, host.status(t).Contract, upgraded)
	host.Restart(t)
	host.patch(t)
	if complaint := regexp.MustCompile(`\[(ERROR|WARNING).*(collision|_kept).*`).FindString(host.Log()); complaint != "" {
		t.Errorf("the loader complains: %s", complaint)
	}
}

func TestMinionsInOtherEnvironments(t *testing.T) {
	hook := func(env string) map[string]string {
		return map[string]string{"patch/hooks/drain.sls": "drain:\n  cmd.run:\n    - name: echo " + env + " >/run/drained\n"}
	}
	lab := siteLab(t, siteRoot(t, true, hook("base")), siteRoot(t, true, hook("prod")))
	locked := map[string]any{"saltenv": "prod", "lock_saltenv": true, "pillarenv_from_saltenv": true}
	for _, c := range []struct {
		id, env, hook string
		config        map[string]any
	}{
		{"prod", "", "base", map[string]any{"saltenv": "prod", "pillarenv": "prod"}},
		{"locked", "prod", "prod", locked},
		{"own", salt.MinionsOwnEnv, "prod", locked},
	} {
		t.Run(c.id, func(t *testing.T) {
			host := lab.siteHost(t, c.id, c.env, c.config)
			elsewhere := siteHost{host.Minion, lab.connect(t, func(c *salt.Config) { c.Env = "absent" })}
			if failure := elsewhere.setUp(t); failure == nil || !failure.WrongEnv() || !strings.Contains(failure.Text, "--salt-env") {
				t.Errorf("in an environment that it cannot use: %+v", failure)
			}
			clientWant(t, host.setUp(t), nil)
			host.patch(t)
			clientWant(t, host.step(t, "drain"), "")
			clientWant(t, host.Run(t, "cat", "/run/drained"), c.hook+"\n")
		})
	}
}

func TestMinionOptionsThatAlterStateRuns(t *testing.T) {
	lab := siteLab(t, siteRoot(t, true, map[string]string{
		"top.sls":                 "base:\n  '*': [slow]\n",
		"slow.sls":                "slow:\n  cmd.run:\n    - name: touch /run/began; until test -e /run/end; do sleep 0.2; done\n",
		"patch/hooks/healthy.sls": "healthy: test.succeed_without_changes\n",
		"patch/hooks/sick.sls":    "sick: test.fail_without_changes\n",
		"patch/hooks/empty.sls":   "",
	}), siteRoot(t, false, map[string]string{"patch/apply.sls": "patch-apply: pkg.uptodate\n"}))
	options := map[string]any{"test": true, "state_data": "terse", "state_queue": true, "state_verbose": false,
		"state_output": "terse", "state_events": true, "failhard": true}

	t.Run("the formula", func(t *testing.T) {
		host := lab.siteHost(t, "web1", "", options)
		clientWant(t, host.setUp(t), nil)
		clientWant(t, host.setUp(t), nil)
		host.idle(t)
		refresh := clientGot(clientGot(host.master.Scan())(t).Refresh(t.Context(), salt.NewJID(time.Now()), host.ids()))(t)
		refreshed := salt.DecodeStateRun(host.returned(t, refresh))
		if refreshed.Failure != nil || refreshed.Value.States[0].Result == nil {
			t.Errorf("the refresh: %+v", refreshed)
		}

		host.idle(t)
		lab.Call(t, map[string]any{"client": "local_async", "tgt": host.ID, "fun": "state.highstate", "kwarg": map[string]any{"test": false}})
		formulaWait(t, "the highstate", func() bool { return host.Command("test", "-e", "/run/began").Run() == nil })
		if run := host.dryRun(t); run.Failure == nil || !run.Failure.Busy() {
			t.Errorf("during a highstate: %+v", run)
		}
		host.Run(t, "touch", "/run/end")

		host.patch(t)
		host.idle(t)
		again := host.dryRun(t)
		clientWant(t, []any{again.Problem, len(again.Changes)}, []any{"", 0})
		clientWant(t, host.step(t, "healthy"), "")
		for hook, want := range map[string]string{"sick": "sick failed", "empty": "has no states", "absent": "No matching sls"} {
			if problem := host.step(t, hook); !strings.Contains(problem, want) {
				t.Errorf("the hook %s: %q", hook, problem)
			}
		}
		clientWant(t, host.step(t, ""), "")
		clientWant(t, len(host.RebootRequests(t)), 1)
	})

	t.Run("a site's own state", func(t *testing.T) {
		host := lab.siteHost(t, "web2", "prod", options)
		host.patch(t)
		host.idle(t)
		if run := host.dryRun(t); !strings.Contains(run.Problem, "state_data: terse") {
			t.Errorf("with nothing to do, and so nothing returned: %s", clientGot(json.Marshal(run))(t))
		}
	})
}

func TestDoctorOnASiteWhoseLoginListsNoRights(t *testing.T) {
	modules := siteRoot(t, false, map[string]string{"site_acl.py": `
def acl(username, **kwargs):
    return [".*", "@runner", "@wheel"]
`})
	old := siteRoot(t, false, map[string]string{"patch/setup.sls": "patch-setup: saltern.ready\n"})
	lab := &clientLab{Lab: saltlab.Start(t, saltlab.Options{ACL: "external_auth: {file: {saltern: []}}", Config: map[string]any{
		"eauth_acl_module": "site_acl", "keep_acl_in_token": true, "auth_dirs": []string{modules},
		"file_roots": map[string]any{"base": []string{siteRoot(t, true, nil)}, "old": []string{old}}}})}
	t.Log("Salt", lab.SaltVersion(t))
	host := lab.siteHost(t, "web1", "", nil)
	clientWant(t, len(clientGot(host.master.Login(t.Context()))(t).Perms), 0)
	examine := func(env, want string) doctor.Report {
		t.Helper()
		host.idle(t)
		config := host.master.Config()
		config.Env = env
		report := doctor.Examine(t.Context(), "default", config)
		if text := strings.Join(strings.Fields(report.Text(false)), " "); !strings.Contains(text, want) {
			t.Errorf("no %q in: %s", want, text)
		}
		return report
	}
	examine("old", "holds an older formula")
	examine("absent", "set --salt-env")
	examine("base", "base holds the formula")
	clientWant(t, clientGot(host.master.Read().PatchStatus(t.Context(), host.ids(), nil))(t).Failed(), host.ids())
	host.idle(t)
	clientWant(t, host.setUp(t), nil)
	clientWant(t, examine("base", "base holds the formula").Count(doctor.Failed), 0)
}
