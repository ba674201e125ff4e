package keys_test

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/keys"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres/pgtest"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/saltsim"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// rig is a console without background work, so that every Salt call is the test's own.
type rig struct {
	*apptest.Env
	t     *testing.T
	admin permit.Actor
}

func start(t *testing.T, minions ...saltsim.Minion) rig {
	t.Parallel()
	env := apptest.Start(t, apptest.Options{Minions: minions, Stopped: true})
	r := rig{env, t, env.User(t, permit.Admin)}
	r.sync()
	return r
}

func pending(ids ...string) (minions []saltsim.Minion) {
	for _, id := range ids {
		minions = append(minions, saltsim.Minion{ID: id, Key: saltsim.Pending})
	}
	return minions
}

func (r rig) sync() {
	_, err := r.Fleet.SyncKeys(r.t.Context(), salt.DefaultMaster)
	apptest.Must(r.t, err)
}

// act wants the fault's code, or success if it is empty.
func (r rig) act(verb keys.Verb, selector keys.Selector, code string) {
	r.t.Helper()
	wantCode(r.t, r.Keys.Act(r.t.Context(), r.admin, verb, selector), code)
}

func (r rig) list(query keys.Query) []keys.Key {
	found, err := r.Keys.List(r.t.Context(), r.admin, query)
	apptest.Must(r.t, err)
	return found
}

func (r rig) changes() (changes []string) {
	for _, change := range r.Sim.Changes() {
		changes = append(changes, change.Detail+" "+change.Minion)
	}
	return changes
}

// audited counts the audit records of an action that ended in outcome.
func (r rig) audited(action string, outcome audit.Result) int {
	return apptest.Scalar[int](r.t, r.DB, `SELECT count(*) FROM audit_log a LEFT JOIN audit_log s ON s.settles = a.id
		WHERE a.action = $1 AND a.settles IS NULL AND coalesce(s.outcome, a.outcome) = $2`, action, string(outcome))
}

func wantCode(t *testing.T, err error, code string) {
	t.Helper()
	if code == "" && err != nil || code != "" && (err == nil || fault.From(err).Code != code) {
		t.Errorf("got %v, want the code %q", err, code)
	}
}

func want(t *testing.T, got, wanted any) {
	t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(wanted) {
		t.Errorf("got %v, want %v", got, wanted)
	}
}

func TestAnActionTouchesOneKeyWhateverTheID(t *testing.T) {
	odd := []string{"*", "web*", "a,b", "[x]", "1001", "lab box"}
	r := start(t, pending(append([]string{"a", "b", "x", "web03", "a/b"}, odd...)...)...)
	var changes []string
	for _, id := range odd {
		r.act(keys.Accept, keys.Selector{ID: id}, "")
		r.act(keys.Accept, keys.Selector{ID: id}, "no_change")
		r.act(keys.Reject, keys.Selector{ID: id}, "")
		r.act(keys.Delete, keys.Selector{ID: id}, "")
		r.act(keys.Delete, keys.Selector{ID: id}, "not_found")
		changes = append(changes, "accept pending "+id, "reject accepted "+id, "delete rejected "+id)
	}
	r.act(keys.Delete, keys.Selector{ID: "../../scratch-file", Bucket: salt.Pending}, "not_found")
	r.act(keys.Delete, keys.Selector{ID: "a/b"}, "unsafe_id")
	want(t, r.changes(), changes)
	want(t, len(r.Sim.Calls("key.delete_dict")), len(odd))
	want(t, []int{r.audited("key.accept", audit.Succeeded), r.audited("key.accept", audit.Refused)}, []int{6, 6})
}

func TestAcceptIsBoundToTheFingerprintSeen(t *testing.T) {
	r := start(t, pending("web1")...)
	seen := r.list(keys.Query{})[0]
	r.Sim.ReplaceKey("web1")
	r.act(keys.Accept, seen.Selector(), "fingerprint_changed")
	r.act(keys.Accept, keys.Selector{ID: "web1", Fingerprint: keys.Unseen}, "fingerprint_changed")
	want(t, r.changes(), []string{})
	now := r.list(keys.Query{})[0]
	want(t, now.PreviousFingerprint, seen.Fingerprint)
	r.act(keys.Accept, keys.Selector{ID: "web1", Fingerprint: strings.ToUpper(now.Fingerprint)}, "")
}

func TestAnIDInTwoBuckets(t *testing.T) {
	r := start(t, saltsim.Minion{ID: "app-1", DeniedTwin: true}, saltsim.Minion{ID: "app-2", DeniedTwin: true},
		saltsim.Minion{ID: "app-0"}, saltsim.Minion{ID: "new", Key: saltsim.Pending, DeniedTwin: true})
	var order []string
	for _, key := range r.list(keys.Query{PendingFirst: true}) {
		order = append(order, key.ID+" "+string(key.Bucket))
	}
	want(t, order, "[new denied new pending app-1 accepted app-1 denied app-2 accepted app-2 denied app-0 accepted]")

	denied := r.list(keys.Query{ID: "app-1", Bucket: salt.Denied})[0]
	old := r.Sim.Fingerprint(saltsim.Accepted, "app-1")
	want(t, denied.Others, map[salt.Bucket]string{salt.Accepted: old})
	r.act(keys.Delete, keys.Selector{ID: "app-1"}, "ambiguous_key")
	r.act(keys.Accept, denied.Selector(), "would_replace_key")
	r.act(keys.Reject, denied.Selector(), "would_lock_out")
	replacing := denied.Selector()
	r.act(keys.Replace, replacing, "fingerprint_changed")
	replacing.Replaces = old
	wantCode(t, r.Keys.Act(t.Context(), r.User(t, "approver"), keys.Replace, replacing), "forbidden")
	results, err := r.Keys.ActOnMany(t.Context(), r.admin, keys.Reject, []keys.Selector{{ID: "new", Bucket: salt.Pending}, {ID: "new", Bucket: salt.Denied}}, 0)
	apptest.Must(t, err)
	wantCode(t, results[0].Problem, "ambiguous_key")
	want(t, r.changes(), []string{})

	r.act(keys.Replace, replacing, "")
	want(t, r.Sim.Fingerprint(saltsim.Accepted, "app-1"), denied.Fingerprint)
	want(t, r.list(keys.Query{ID: "app-1"})[0].PreviousFingerprint, old)
	r.act(keys.Delete, keys.Selector{ID: "app-2", Bucket: salt.Denied}, "")
	want(t, r.changes(), "[accept denied app-1 delete denied app-2]")
}

// recorded returns a reply that a real master gave.
func recorded(t *testing.T, file, note string) string {
	t.Helper()
	content, err := os.ReadFile("../saltsim/testdata/" + file)
	apptest.Must(t, err)
	var recording struct {
		Exchanges []struct {
			Note     string
			Response struct{ Body json.RawMessage }
		}
	}
	apptest.Must(t, json.Unmarshal(content, &recording))
	for _, exchange := range recording.Exchanges {
		if exchange.Note == note {
			return string(exchange.Response.Body)
		}
	}
	t.Fatalf("%s has no exchange %q", file, note)
	return ""
}

func TestListsARecordedMaster(t *testing.T) {
	r := start(t)
	r.letReadKeys(false) // The recording has no keys.
	r.Sim.Inject(saltsim.Fault{Function: "key.list_all", Body: recorded(t, "keys-list.json", "key.list_all")})
	r.Sim.Inject(saltsim.Fault{Function: "key.finger", Body: recorded(t, "keys-list.json", "every key in one call")})
	r.sync()
	want(t, len(r.list(keys.Query{})), 14)
	want(t, r.list(keys.Query{ID: "[x]"})[0].Fingerprint[:8], "3d:f1:ed")
	twins := r.list(keys.Query{ID: "web02"})
	want(t, []string{twins[0].Fingerprint[:8], twins[1].Fingerprint[:8]}, "[dd:a4:0a 06:01:8c]")
}

func TestTheListingDecidesWhatHappened(t *testing.T) {
	r := start(t, pending("web03", "cut")...)
	web03 := keys.Selector{ID: "web03"}
	for _, c := range []struct {
		verb             keys.Verb
		file, note, code string
	}{
		{keys.Accept, "keys-transitions.json", "accept pending", "no_change"},
		{keys.Accept, "keys-transitions.json", "accept it again", "salt_failed"},
		{keys.Accept, "keys-odd-ids-by-dict.json", "accept_dict *", "no_change"},
		{keys.Accept, "keys-denied-duplicate.json", "accept denied, no flag", "no_change"},
		{keys.Reject, "keys-transitions.json", "reject_dict missing", "no_change"},
		{keys.Delete, "keys-deleted-still-answers.json", "key.delete_dict", "no_change"},
	} {
		r.Sim.Inject(saltsim.Fault{Function: "key." + string(c.verb) + "_dict", Body: recorded(t, c.file, c.note)})
		r.act(c.verb, web03, c.code)
	}
	r.Sim.Inject(saltsim.Fault{Function: "key.accept_dict", Cut: true})
	r.act(keys.Accept, web03, "outcome_unknown")
	r.Sim.Inject(saltsim.Fault{Function: "key.accept_dict", Cut: true, AfterRunning: true})
	r.act(keys.Accept, keys.Selector{ID: "cut"}, "")
	want(t, r.changes(), "[accept pending cut]")
	want(t, []int{r.audited("key.accept", audit.Failed), r.audited("key.accept", audit.Unknown), r.audited("key.accept", audit.Succeeded)}, []int{4, 1, 1})
}

func TestBulkActionsReportEachKeyInFewCalls(t *testing.T) {
	r := start(t, append(pending("web1", "web2", "web3", "db1"), saltsim.Minion{ID: "web4", Key: saltsim.Denied})...)
	var selectors []keys.Selector
	for _, key := range r.list(keys.Query{}) {
		selectors = append(selectors, key.Selector())
	}
	r.Sim.ReplaceKey("web2")
	calls := len(r.Sim.Ledger())
	results, err := r.Keys.ActOnMany(t.Context(), r.Limited(t, "view:key:web*", "accept:key:*"), keys.Accept, append(selectors, selectors[1]), 0)
	apptest.Must(t, err)
	var codes []string
	for _, result := range results {
		if codes = append(codes, string(result.Outcome)); result.Problem != nil {
			codes[len(codes)-1] = result.Problem.Code
		}
	}
	want(t, codes, "[not_found succeeded fingerprint_changed succeeded denied_key duplicate_key]")
	want(t, len(r.Sim.Ledger())-calls, 6) // One reads the new key of web2.
	want(t, []int{r.audited("key.accept", audit.Succeeded), r.audited("key.accept", audit.Refused)}, []int{2, 4})

	doomed := []keys.Selector{{ID: "db1"}, {ID: "ghost"}, {ID: "web1"}}
	_, err = r.Keys.ActOnMany(t.Context(), r.admin, keys.Delete, doomed, 2)
	wantCode(t, err, "count_mismatch")
	id, err := r.Keys.ProposeBatch(t.Context(), r.admin, keys.Delete, doomed)
	apptest.Must(t, err)
	wantCode(t, r.Keys.ConfirmBatch(t.Context(), r.User(t, "operator"), id, 3), "not_found")
	wantCode(t, r.Keys.ConfirmBatch(t.Context(), r.admin, id, 0), "count_mismatch")
	want(t, len(r.changes()), 2)
	wantCode(t, r.Keys.ConfirmBatch(t.Context(), r.admin, id, 3), "")
	wantCode(t, r.Keys.ConfirmBatch(t.Context(), r.admin, id, 3), "already_confirmed")
	batch, err := r.Keys.Batch(t.Context(), r.admin, id)
	apptest.Must(t, err)
	want(t, []any{batch.Keys[0].ID, batch.Keys[0].Outcome, batch.Keys[1].Outcome, batch.Keys[2].Outcome}, "[ghost refused succeeded succeeded]")
	want(t, slices.Sorted(slices.Values(r.changes()[2:])), "[delete accepted web1 delete pending db1]")
}

func TestAnIDOnTwoMastersNeedsItsMaster(t *testing.T) {
	t.Parallel()
	env := apptest.Start(t, apptest.Options{Minions: pending("web1"), OtherMasters: map[string][]saltsim.Minion{"east": pending("web1", "db1")}})
	r := rig{env, t, env.User(t, permit.Admin)}
	r.act(keys.Accept, keys.Selector{ID: "web1"}, "ambiguous_key")
	r.act(keys.Accept, keys.Selector{ID: "web1", Master: "east"}, "")
	r.act(keys.Accept, keys.Selector{ID: "db1"}, "")
	want(t, r.changes(), []string{})
}

// holdAccept starts accepting a key, and returns while a call of function is kept from the master.
func (r rig) holdAccept(id, function, code string) (finish func()) {
	arrived, proceed := make(chan struct{}), make(chan struct{})
	pause := sync.OnceFunc(func() { close(arrived); <-proceed })
	r.Sim.Inject(saltsim.Fault{When: func(call saltsim.Call) bool {
		if call.Function == function {
			pause()
		}
		return false
	}})
	var action sync.WaitGroup
	action.Go(func() { r.act(keys.Accept, keys.Selector{ID: id}, code) })
	<-arrived
	return func() {
		close(proceed)
		action.Wait()
	}
}

func (r rig) exec(sql string) {
	r.t.Helper()
	_, err := r.DB.Exec(r.t.Context(), sql)
	apptest.Must(r.t, err)
}

func TestADoubleClickIsSentOnceByOneProcessOrTwo(t *testing.T) {
	r := start(t, pending("web1")...)
	finish := r.holdAccept("web1", "key.accept_dict", "")
	r.act(keys.Accept, keys.Selector{ID: "web1"}, "in_progress")
	wantCode(t, keys.NewService(r.DB, r.Masters, r.Audit, r.Now, r.Fleet).Act(t.Context(), r.admin, keys.Delete, keys.Selector{ID: "web1"}), "in_progress")
	finish()
	want(t, []int{len(r.Sim.Calls("key.accept_dict")), r.audited("key.accept", audit.Succeeded), r.audited("key.accept", audit.Refused)}, []int{1, 1, 1})
	r.act(keys.Delete, keys.Selector{ID: "web1"}, "")
}

func TestAnActionThatLostItsLockSendsNothing(t *testing.T) {
	r := start(t, pending("web1")...)
	finish := r.holdAccept("web1", "key.list_all", "lock_lost")
	r.exec("DELETE FROM key_actions")
	finish()
	want(t, r.changes(), []string{})
	want(t, r.audited("key.accept", audit.Refused), 1)
}

func TestADeadProcessesLockHoldsUntilItRunsOut(t *testing.T) {
	r := start(t, pending("web1")...)
	r.exec(`WITH dead AS (INSERT INTO key_actions VALUES (gen_random_uuid(), 'infinity') RETURNING id)
		INSERT INTO key_locks SELECT sha256('default\000web1'::bytea), id FROM dead`)
	r.act(keys.Accept, keys.Selector{ID: "web1"}, "in_progress")
	r.exec("UPDATE key_actions SET held_until = now()")
	r.act(keys.Accept, keys.Selector{ID: "web1"}, "")
	want(t, apptest.Scalar[int](t, r.DB, "SELECT count(*) FROM key_actions"), 0)
}

func TestAChangeWhoseOutcomeCannotBeCommittedEndsAsUnknown(t *testing.T) {
	r := start(t, pending("web1")...)
	finish := r.holdAccept("web1", "key.accept_dict", "internal")
	// The chain is written at commit, when the outcome seems to have been stored.
	r.exec("ALTER TABLE audit_chain ADD CONSTRAINT full_disk CHECK (false) NOT VALID")
	finish()
	r.exec("ALTER TABLE audit_chain DROP CONSTRAINT full_disk")
	r.exec("UPDATE audit_leases SET expires_at = now() - '1 minute'::interval")
	r.Run(t)
	apptest.Eventually(t, "the outcome", func() bool { return r.audited("key.accept", audit.Unknown) == 1 })
	want(t, r.changes(), "[accept pending web1]")
}
