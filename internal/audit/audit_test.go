package audit_test

import (
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/keys"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres/pgtest"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/schedule"
)

func TestAnEntryHoldsItsIntentAndFirstOutcome(t *testing.T) {
	t.Parallel()
	db, actor := pgtest.New(t), admin(t)
	start := time.Date(2026, 3, 1, 9, 0, 0, 0, time.UTC)
	now := start
	log := audit.NewLog(db, func() time.Time { return now }, nil)
	action := audit.Action{Name: "patch.apply", Resource: "rollout:7", Master: "east", Minions: []string{"web-01"},
		Args: map[string]any{"reboot": true}, JID: "20260301090000000000", ChangeReference: "CHG-1"}
	intent, err := log.Intend(t.Context(), db, actor, action)
	must(t, err)
	now = now.Add(3 * time.Second)
	outcome := audit.Failure(fault.New(fault.SaltFailed, "salt", "No answer."))
	must(t, log.Finish(t.Context(), db, intent, outcome))
	must(t, log.Finish(t.Context(), db, intent, audit.Success("too late")))

	got := list(t, log, audit.Query{})
	got[0].At = got[0].At.UTC()
	want := []audit.Entry{{ID: intent, At: start, UserID: &actor.UserID, Username: "ada", Via: "password", Address: "192.0.2.7",
		Action: action, Outcome: audit.Outcome{Result: audit.Failed, Code: 502, Message: "No answer."}, Duration: 3 * time.Second}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestArgumentsAreRedactedAndStayReadable(t *testing.T) {
	t.Parallel()
	log, db := newLog(t)
	record(t, log, db, audit.Action{Args: map[string]any{
		"Password": "x", "ldap_pass": "x", "must_change_password": true, "token_name": "ci",
		"nested":  []any{struct{ ClientSecret, Host string }{"x", "db"}, map[string]string{"db_pw": "x", "api-key": "x"}},
		"args":    []string{"db_password=x", "name=nginx"},
		"numbers": json.RawMessage(`[100, 1.50, 0.0, 1e999999, 20260301090000123456]`),
	}})
	got, err := json.Marshal(list(t, log, audit.Query{})[0].Args)
	must(t, err)
	want := `{"Password":"[REDACTED]","args":["db_password=[REDACTED]","name=nginx"],"ldap_pass":"[REDACTED]","must_change_password":true,` +
		`"nested":[{"ClientSecret":"[REDACTED]","Host":"db"},{"api-key":"[REDACTED]","db_pw":"[REDACTED]"}],` +
		`"numbers":[100,1.5,0,"1e999999","20260301090000123456"],"token_name":"ci"}`
	if string(got) != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestNothingHappensIfTheIntentCannotBeStored(t *testing.T) {
	t.Parallel()
	env := apptest.Start(t, apptest.Options{Minions: apptest.Hosts("web-01"), Stopped: true})
	actor := env.User(t, permit.Admin)
	reject := func() error { return env.Keys.Act(t.Context(), actor, keys.Reject, keys.Selector{ID: "web-01"}) }
	bucket := func() salt.Bucket {
		listed, err := env.Fleet.SyncKeys(t.Context(), apptest.Scalar[string](t, env.DB, "SELECT DISTINCT master FROM pollers"))
		must(t, err)
		return listed[0].Bucket
	}
	// The first fails at the insert, and the second only at the commit.
	for _, table := range []string{"audit_log", "audit_chain"} {
		exec(t, env.DB, "ALTER TABLE "+table+" ADD CONSTRAINT disk_full CHECK (false) NOT VALID")
		if err := reject(); !fault.Is(err, fault.Internal) || bucket() != salt.Accepted {
			t.Fatalf("with %s full: %v, and the key is %s", table, err, bucket())
		}
		if _, err := env.Audit.StartExport(t.Context(), actor, audit.Query{}, "csv"); err == nil {
			t.Errorf("with %s full, an export began", table)
		}
		exec(t, env.DB, "ALTER TABLE "+table+" DROP CONSTRAINT disk_full")
	}
	must(t, reject())
	if entries := list(t, env.Audit, audit.Query{Action: "key.reject"}); bucket() != salt.Rejected || len(entries) != 1 || entries[0].Result != audit.Succeeded {
		t.Errorf("the key is %s, with %+v", bucket(), entries)
	}
}

func TestAnInterruptedIntentIsToldFromARunningOne(t *testing.T) {
	t.Parallel()
	alive, db := newLog(t)
	crashed := audit.NewLog(db, time.Now, nil)
	intend := func(log *audit.Log, resource, jid string) int64 {
		intent, err := log.Intend(t.Context(), db, admin(t), audit.Action{Resource: resource, JID: jid})
		must(t, err)
		return intent
	}
	intend(alive, "key:running", "")
	lost := intend(alive, "key:outcome-lost", "")
	crash := intend(crashed, "key:crashed", "")
	intend(crashed, "minion:followed", "123")
	intend(crashed, "rollout:7", "124")
	intend(crashed, "rollout:8", "125")
	must(t, schedule.Wake(t.Context(), db, "patch.follow_setup", "123"))
	must(t, schedule.Wake(t.Context(), db, "rollout.dispatch", "7"))
	if leases := apptest.Scalar[int](t, db, "SELECT count(*) FROM audit_leases WHERE expires_at > taken_at"); leases != 6 {
		t.Errorf("%d of 6 intents have a lease", leases)
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if alive.Finish(ended, db, lost, audit.Success("")) == nil {
		t.Fatal("settled without a connection")
	}

	// The leases run out, and only one process is left to renew its own.
	exec(t, db, "UPDATE audit_leases SET expires_at = now()")
	run(t, alive, db)
	apptest.Eventually(t, "the renewal", func() bool { return list(t, alive, audit.Query{Resource: "key:running"})[0].Result == audit.Open })
	wantResources(t, list(t, alive, audit.Query{Result: audit.Open}), "key:running", "minion:followed", "rollout:7")
	wantResources(t, list(t, alive, audit.Query{Result: audit.Interrupted}), "key:outcome-lost", "key:crashed", "rollout:8")

	must(t, alive.Finish(t.Context(), db, crash, audit.Success("")))
	wantResources(t, list(t, alive, audit.Query{Result: audit.Succeeded}), "key:crashed")
}

func TestADeadProcessesIntentEndsAsUnknownUnlessItsJobIsFollowed(t *testing.T) {
	t.Parallel()
	alive, db := newLog(t)
	crashed := audit.NewLog(db, time.Now, nil)
	intend := func(log *audit.Log, action audit.Action) {
		_, err := log.Intend(t.Context(), db, admin(t), action)
		must(t, err)
	}
	intend(alive, audit.Action{Resource: "key:slow"})
	intend(crashed, audit.Action{Resource: "key:crashed"})
	intend(crashed, audit.Action{Resource: "job:killed", Name: "job.kill", JID: "1"})
	intend(crashed, audit.Action{Resource: "minion:followed", JID: "2"})
	exec(t, db, "UPDATE audit_leases SET expires_at = now() - '1 minute'::interval")

	run(t, alive, db)
	apptest.Eventually(t, "the outcomes", func() bool { return len(list(t, alive, audit.Query{Result: audit.Unknown})) > 0 })
	wantResources(t, list(t, alive, audit.Query{Result: audit.Unknown}), "key:crashed", "job:killed")
}

func TestRefuseView(t *testing.T) {
	t.Parallel()
	db, now := pgtest.New(t), time.Now()
	log, actor := audit.NewLog(db, func() time.Time { return now }, nil), holding(t)
	forbidden := actor.Require(permit.ViewKey)
	refuse := func(path string, reason error) {
		t.Helper()
		if err := log.RefuseView(t.Context(), actor, path, reason); !errors.Is(err, reason) {
			t.Errorf("%s: got %v, want %v", path, err, reason)
		}
	}
	refuse("/keys", forbidden)
	refuse("/keys", forbidden)
	refuse("/fine", nil)
	refuse("/missing", fault.New(fault.NotFound, "not_found", "No."))
	refuse("/keys/accept", log.Refuse(t.Context(), actor, audit.Action{Name: "key.accept", Resource: "key:a"}, forbidden))
	now = now.Add(2 * time.Minute)
	refuse("/keys", forbidden)
	wantResources(t, list(t, log, audit.Query{Result: audit.Refused}), "path:/keys", "key:a", "path:/keys")
}
