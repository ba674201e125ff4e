package jobs_test

import (
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/callformat"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/jobs"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/saltsim"
)

func TestRunIsJudgedBeforeItIsSent(t *testing.T) {
	r := start(t, apptest.Options{Minions: apptest.Hosts("web-1", "web-2", "db-1")})
	operator := r.User(t, "operator")
	scoped := r.Limited(t, "view:minion:web-*", "execute:salt:*", "execute:raw:cmd.*")
	for _, c := range []struct {
		actor      permit.Actor
		text, code string
	}{
		{r.User(t, "viewer"), "salt '*' test.ping", "forbidden"},
		{operator, "salt '*' cmd.run id", "forbidden"},
		{r.Limited(t, "view:minion:*", "execute:salt:grains.*"), "salt '*' test.ping", "forbidden"},
		{r.Limited(t, "view:minion:*", "view:key:web-*", "execute:salt:*"), `{"client": "wheel", "fun": "key.list_all"}`, "forbidden"},
		{scoped, "salt '*' service.stop nginx", "forbidden"},
		{scoped, "salt-run manage.present", "forbidden"},
		{scoped, "salt -L web-1,db-1 test.ping", "unknown_minion"},
		{scoped, "salt 'db*' test.ping", "no_minions"},
		{r.admin, "salt '*' state.apply patch.apply", "reserved_call"},
		{r.admin, `{"client": "wheel", "fun": "key.accept", "match": "*"}`, "reserved_call"},
		{r.admin, "salt -b 1 '*' cmd.run id", "unsupported_call"},
		{r.admin, "vim: {pkg.installed: []}", "no_target"},
		{r.admin, "salt '*' cmd.run id password=[REDACTED]x", "redacted_argument"},
		{r.admin, "salt '*' cmd.run 'ssh [hidden]'", "redacted_argument"},
		{r.admin, "salt '*' cmd.run id", "confirmation_required"},
		{r.admin, "salt '*' test.ping,grains.items ,", "bad_call"},
		{r.admin, "", "bad_call"},
	} {
		before := r.count("audit_log WHERE action = 'salt.run' AND outcome = 'refused'")
		_, err := r.Jobs.Run(t.Context(), c.actor, jobs.Request{Draft: jobs.Draft{Text: c.text}})
		wantCode(t, err, c.code)
		if r.count("audit_log WHERE action = 'salt.run' AND outcome = 'refused'") != before+1 {
			t.Errorf("%s: the refusal was not audited", c.text)
		}
	}
	if r.count("jobs WHERE origin = 'run'") != 0 || len(r.Sim.Changes()) != 0 {
		t.Error("a refused call was sent")
	}

	t.Run("a limited user's target becomes a list of their minions", func(t *testing.T) {
		for _, target := range []string{"'*'", "-G os:Debian", "-E '.*'", "-C 'not nothing'"} {
			name := r.run(scoped, "salt "+target+" grains.get os")
			sent := r.Sim.Calls("grains.get")
			if last := sent[len(sent)-1]; last.JID != name.JID || last.TargetType != "list" || !slices.Equal(last.Minions, []string{"web-1", "web-2"}) {
				t.Errorf("%s was sent as %+v", target, last)
			}
		}
	})

	t.Run("a state gets the target that is given beside it", func(t *testing.T) {
		preview, err := r.Jobs.Preview(t.Context(), r.admin, jobs.Draft{Text: "vim: {pkg.installed: []}", Form: callformat.Form{Target: "db*"}})
		apptest.Must(t, err)
		if review := preview.Reviews[0]; review.Refusal != nil || !slices.Equal(review.Minions, []string{"db-1"}) {
			t.Errorf("review = %+v", review)
		}
	})

	t.Run("a runner's answer is kept", func(t *testing.T) {
		name := r.run(operator, "salt-run manage.present")
		wantText(t, r.results(operator, name), []string{`"Status":"succeeded"`, "db-1"}, nil)
		r.awaitAudit("salt.run", name, audit.Succeeded)
	})

	t.Run("a minion without cached grains is not guessed at", func(t *testing.T) {
		r.Sim.Update("web-2", func(minion *saltsim.Minion) { minion.NoCachedGrains = true })
		review := r.review(r.admin, "salt -G os:Debian cmd.run id")
		if !slices.Equal(review.Sent().Target.IDs, []string{"db-1", "web-1"}) || !slices.Equal(review.Undecided, []string{"web-2"}) {
			t.Errorf("review = %+v", review)
		}
	})
}

func TestRawNeedsItsFlag(t *testing.T) {
	for code, config := range map[string]func(*salt.Config){
		"raw_disabled": func(*salt.Config) {},
		"read_only":    func(config *salt.Config) { config.ReadOnly = true },
	} {
		t.Run(code, func(t *testing.T) {
			r := start(t, apptest.Options{Minions: apptest.Hosts("web-1"), Salt: config})
			_, err := r.try(r.admin, "salt '*' cmd.run id")
			wantCode(t, err, code)
			r.awaitAudit("salt.run", r.run(r.admin, "salt '*' test.ping"), audit.Succeeded)
		})
	}
}

func TestWhatWasConfirmedIsSentOnce(t *testing.T) {
	r := start(t, apptest.Options{Minions: apptest.Hosts("web-1", "db-1")})
	const text = "salt 'web*' cmd.run 'echo 1'"
	run := func(text, confirmation string) (jobs.Started, error) {
		return r.Jobs.Run(t.Context(), r.admin, jobs.Request{Draft: jobs.Draft{Text: text}, Confirmation: confirmation})
	}
	confirmation := r.review(r.admin, text).Confirmation
	for _, other := range []string{"salt 'web*' cmd.run 'echo 2'", "salt 'db*' cmd.run 'echo 1'", text + " runas=www", "salt 'web*' cmd.shell 'echo 1'"} {
		_, err := run(other, confirmation)
		wantCode(t, err, "review_outdated")
	}

	var clicks sync.WaitGroup
	jids := make([]string, 4)
	for i := range jids {
		clicks.Go(func() {
			started, _ := run(text, confirmation)
			jids[i] = started.JID
		})
	}
	clicks.Wait()
	if sent := r.Sim.Calls("cmd.run"); len(sent) != 1 || sent[0].TargetType != "list" || !slices.Equal(slices.Compact(jids), []string{sent[0].JID}) {
		t.Fatalf("four clicks gave the jobs %v and sent %+v", jids, sent)
	}

	confirmation = r.review(r.admin, text).Confirmation
	r.Sim.Add(apptest.Host("web-2"))
	apptest.Must(t, r.Pollers.PollNow(t.Context(), fleet.PollKeys, salt.DefaultMaster))
	_, err := run(text, confirmation)
	wantCode(t, err, "review_outdated")

	confirmation = r.review(r.admin, text).Confirmation
	r.Sim.Hold("web-1")
	_, err = r.Rollouts.Create(t.Context(), r.admin, apptest.Names("web-1"), rollout.Scope{})
	apptest.Must(t, err)
	apptest.Eventually(t, "the rollout's lock", func() bool { return r.count("minion_locks") == 1 })
	_, err = run(text, confirmation)
	wantCode(t, err, "minion_locked")
	_, err = r.try(r.admin, "salt-run salt.execute web-1 cmd.run")
	wantCode(t, err, "minion_locked")
	r.run(r.admin, "salt web-1 test.ping")
	r.run(r.admin, "salt db-1 cmd.shell id")
	if sent := r.Sim.Calls("cmd.run"); len(sent) != 1 {
		t.Errorf("sent %+v", sent)
	}
}

func TestBrokenSendIsNeverRepeated(t *testing.T) {
	r := startDeaf(t, apptest.Host("web-1"))

	r.Sim.Inject(saltsim.Fault{Function: "cmd.run", AfterRunning: true, Cut: true})
	ran, err := r.try(r.admin, "salt '*' cmd.run 'echo ran'")
	wantCode(t, err, "outcome_unknown")
	r.awaitAudit("salt.run", ran.Name, audit.Succeeded)

	r.Sim.Inject(saltsim.Fault{Function: "cmd.run", Cut: true})
	lost, err := r.try(r.admin, "salt '*' cmd.run 'echo lost'")
	wantCode(t, err, "outcome_unknown")
	r.Advance(time.Minute)
	r.await(lost.Name, jobs.Unknown)
	r.awaitAudit("salt.run", lost.Name, audit.Unknown)

	r.Sim.SetPerms([]any{"test.ping", "@runner", "@wheel"})
	denied, err := r.try(r.admin, "salt '*' cmd.run 'echo denied'")
	wantCode(t, err, "salt_failed")
	wantText(t, r.results(r.admin, denied.Name), []string{`"Status":"failed"`, "Not sent."}, nil)
	r.awaitAudit("salt.run", denied.Name, audit.Failed)

	if sent := r.Sim.Calls("cmd.run"); len(sent) != 1 {
		t.Errorf("sent %+v", sent)
	}
}

func TestKill(t *testing.T) {
	r := start(t, apptest.Options{Minions: apptest.Hosts("web-1", "db-1")})
	name := r.run(r.admin, "salt '*' test.sleep 3000")
	_, err := r.Jobs.Kill(t.Context(), r.User(t, "viewer"), name)
	wantCode(t, err, "forbidden")

	message, err := r.Jobs.Kill(t.Context(), r.Limited(t, "view:job:*", "view:minion:web-*", "kill:job:*"), name)
	if err != nil || message != "Killed the job on web-1." || len(r.Sim.Running("web-1")) != 0 || len(r.Sim.Running("db-1")) != 1 {
		t.Fatalf("a limited kill gave %q, %v", message, err)
	}
	r.awaitAudit("job.kill", name, audit.Succeeded)

	r.Advance(time.Minute)
	apptest.Eventually(t, "a probe", func() bool { return r.count("jobs WHERE jid = $1 AND probed_at IS NOT NULL", name.JID) == 1 })
	r.await(name, jobs.Running)

	_, err = r.Jobs.Kill(t.Context(), r.admin, name)
	apptest.Must(t, err)
	r.awaitAudit("salt.run", name, audit.Failed)
	_, err = r.Jobs.Kill(t.Context(), r.admin, name)
	wantCode(t, err, "not_running")
}

func TestSavedCommands(t *testing.T) {
	r := start(t, apptest.Options{Minions: apptest.Hosts("web-1", "db-1")})
	operator := r.User(t, "operator")
	save := func(actor permit.Actor, name string, shared bool, text string) jobs.Command {
		command, err := r.Jobs.Save(t.Context(), actor, name, shared, jobs.Draft{Text: text})
		apptest.Must(t, err)
		return command
	}
	list := func(actor permit.Actor) []jobs.Command {
		commands, err := r.Jobs.Commands(t.Context(), actor)
		apptest.Must(t, err)
		return commands
	}
	private := save(r.admin, "Mine alone", false, "salt '*' mysql.user_create bob password=hunter22")
	shared := save(r.admin, "Ping all", true, "salt '*' test.ping")
	save(operator, "Ping the database", true, "salt db-1 test.ping")
	save(operator, "No target", false, "vim: {pkg.installed: []}")

	wantText(t, list(r.admin), []string{"Mine alone", "REDACTED", "Ping the database"}, []string{"hunter22", "No target"})
	wantText(t, list(operator), []string{"Ping all", "No target"}, []string{"Mine alone"})
	wantText(t, list(r.Limited(t, "view:minion:web-*", "execute:salt:*")), []string{"Ping all"}, []string{"db-1"})
	_, err := r.Jobs.Save(t.Context(), r.admin, " Ping all ", false, jobs.Draft{Text: "salt '*' test.ping"})
	wantCode(t, err, "name_taken")
	if refusals := apptest.Scalar[int](t, r.DB, "SELECT count(*) FROM audit_log WHERE action = 'command.save' AND outcome = 'refused'"); refusals != 1 {
		t.Errorf("the taken name left %d refusals in the audit log, want 1", refusals)
	}
	wantCode(t, r.Jobs.DeleteCommand(t.Context(), operator, private.ID), "not_found")
	wantCode(t, r.Jobs.DeleteCommand(t.Context(), operator, shared.ID), "forbidden")
	apptest.Must(t, r.Jobs.DeleteCommand(t.Context(), r.admin, shared.ID))
	wantText(t, list(operator), nil, []string{"Ping all"})
}
