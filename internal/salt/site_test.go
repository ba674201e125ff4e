package salt

import (
	"strings"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/saltsim"
)

func TestAMinionsOwnSettingsDoNotAlterRuns(t *testing.T) {
	t.Parallel()
	locked := saltsim.Settings{Saltenv: "prod", LockSaltenv: true}
	for name, c := range map[string]struct {
		settings   saltsim.Settings
		env, holds string
		remedy     string
	}{
		"saltenv":           {settings: saltsim.Settings{Saltenv: "prod"}, holds: "base"},
		"test":              {settings: saltsim.Settings{Test: true}, holds: "base"},
		"terse":             {settings: saltsim.Settings{Terse: true}, holds: "base"},
		"locked to ours":    {settings: locked, env: "prod", holds: "prod"},
		"locked to its own": {settings: locked, env: MinionsOwnEnv, holds: "prod"},
		"locked to another": {settings: locked, holds: "base", remedy: "set --salt-env to that or to @minion"},
		"formula elsewhere": {holds: "prod", remedy: "in env 'base'. Put the formula in that environment"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			sim, m := simulate(t, saltsim.Options{Envs: []string{c.holds}}, func(config *Config) { config.Env = c.env })
			sim.Update("web1", func(n *saltsim.Minion) {
				n.Settings, n.Synced, n.BootID, n.RebootDelay, n.States = c.settings, false, "boot", time.Hour, map[string]bool{"patch.hooks.drain": true}
			})
			scanner, applier := must(m.Scan())(t), must(m.Apply())(t)
			returned := func(submitted Submitted, err error) Return {
				return must(m.Read().WaitForJob(t.Context(), must(submitted, err)(t), patience))(t).Returns["web1"]
			}
			jid := func() string { return NewJID(time.Now()) }

			failure := DecodeStateRun(returned(scanner.Setup(t.Context(), jid(), web1()))).Failure
			if c.remedy != "" {
				if failure == nil || !failure.WrongEnv() || !strings.Contains(failure.Text, c.remedy) {
					t.Errorf("got %+v, want %q", failure, c.remedy)
				}
				return
			}
			equal(t, failure, nil)
			refreshed := DecodeStateRun(returned(scanner.Refresh(t.Context(), jid(), web1())))
			equal(t, []any{refreshed.Failure == nil, refreshed.Value.States[0].Changed()}, []any{true, false})

			req := ApplyRequest{JID: jid(), Minions: web1(), Confirmed: true, ChangeReference: "CHG-1",
				DryRunPassed: map[string]time.Time{"web1": time.Now()}, Running: must(m.Read().Running(t.Context(), web1()))(t)}
			applied := m.DecodePatchRun(returned(applier.Apply(t.Context(), must(applier.Clear(req))(t))))
			equal(t, []any{applied.Problem, applied.Preview, len(applied.Changes)}, []any{"", false, 1})
			again := m.DecodePatchRun(returned(applier.DryRun(t.Context(), jid(), web1(), DryRunOptions{})))
			equal(t, []any{again.Problem, len(again.Changes)}, []any{"", 0})
			for _, hook := range []string{"drain", ""} {
				step := goodStep("run-" + hook)
				step.JID = jid()
				equal(t, DecodeStepRun(returned(applier.Apply(t.Context(), must(hookOrReboot(applier, hook, step))(t)))), PatchRun{})
			}
		})
	}
}

func TestATerseSiteStateWithNothingToSayIsNoPass(t *testing.T) {
	t.Parallel()
	sim, m := simulate(t, saltsim.Options{})
	sim.Add(saltsim.Minion{ID: "web1", SiteFormula: true, Settings: saltsim.Settings{Terse: true}})
	submitted := must(must(m.Apply())(t).DryRun(t.Context(), testJID, web1(), DryRunOptions{}))(t)
	run := m.DecodePatchRun(must(m.Read().WaitForJob(t.Context(), submitted, patience))(t).Returns["web1"])
	if !strings.Contains(run.Problem, "state_data: terse") {
		t.Errorf("got %+v", run)
	}
}

func TestTheEnvironmentIsOneName(t *testing.T) {
	t.Parallel()
	for env, valid := range map[string]bool{"release/2.1": true, MinionsOwnEnv: true, "base,prod": false, "../x": false, "@other": false, "a b": false} {
		if err := (Config{Env: env}).withDefaults().validateNames(); (err == nil) != valid {
			t.Errorf("%q: %v", env, err)
		}
	}
}

func TestSettingUpFromAnOldFormulaNamesIt(t *testing.T) {
	t.Parallel()
	sim, m := simulate(t, saltsim.Options{SetupNeedsSync: true})
	sim.Add(saltsim.Minion{ID: "web1"})
	submitted := must(must(m.Scan())(t).Setup(t.Context(), testJID, web1()))(t)
	run := DecodeStateRun(must(m.Read().WaitForJob(t.Context(), submitted, patience))(t).Returns["web1"])
	if failed := run.Value.Failed(); len(failed) != 1 || !strings.Contains(failed[0].Comment, "saltern formula --force") {
		t.Errorf("got %+v", run)
	}
}

func TestAcceptingAKeyThatHasGoneFailsOnEveryRelease(t *testing.T) {
	t.Parallel()
	sim, m := simulate(t, saltsim.Options{})
	for _, salt3008 := range []bool{false, true} {
		sim.SetSalt3008(salt3008)
		equal(t, KindOf(must(m.Keys())(t).Accept(t.Context(), Pending, []string{"ghost"})), FunctionFailed)
	}
}
