package salt

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/saltsim"
)

func TestRecordedReads(t *testing.T) {
	t.Parallel()
	ctx, db := t.Context(), []string{"db01"}
	read := func(names ...string) *Reader { return replay(t, names...).Read() }

	pings := must(read("jobs-sync-dead-minion/0").Ping(ctx, []string{"web01", "old01", "ghost", "absent"}))(t)
	equal(t, pings["web01"], Result[bool]{Value: true})
	for id, kind := range map[string]FailureKind{"old01": FalseResponse, "ghost": StringResponse, "absent": NotReturned} {
		equal(t, []any{kindOf(pings[id].Failure), pings[id].Failure.Silent()}, []any{kind, true})
	}
	equal(t, must(read("presence/0").Present(ctx))(t), []string{"1001", "db01", "web01", "web02"})
	for fixture, want := range map[string][2]string{"pkg-list/2": {"demo-plain", "1.10"}, "pkg-list/4": {"demo-ssl", "1:3.0.1-1"}} {
		versions, _ := decodeVersions(must(read(fixture).Execute(ctx, local("pkg.list_pkgs")))(t).Minions["web01"].Value)
		equal(t, versions[want[0]], want[1])
	}
	equal(t, must(read("patch-concurrent/3").Running(ctx, db))(t)["db01"].Value, []RunningJob{{JID: "20261225103858627048", Function: "state.apply", Args: []any{"patch.apply"}}})
	equal(t, must(read("patch-concurrent/2").FindJob(ctx, db, testJID))(t), Results[bool]{"db01": {Value: true}})
	equal(t, must(read("patch-concurrent/10").FindJob(ctx, db, testJID))(t), Results[bool]{"db01": {}})

	killer := must(replay(t, "patch-kill-job/1", "patch-kill-job/5").Kill())(t)
	equal(t, must(killer.Kill(ctx, db, testJID))(t), Results[bool]{"db01": {Value: true}})
	equal(t, must(killer.Kill(ctx, db, testJID))(t), Results[bool]{"db01": {}})

	reply := must(must(replay(t, "jobs-sync-dead-minion/2").Raw())(t).Execute(ctx, local("test.ping")))(t)
	equal(t, []any{string(reply.Minions["web01"].Value), reply.Minions.Failed()}, []any{"true", []string{"old01"}})
}

func TestNoIDsSendNothingAndNoMatchIsNoSuccess(t *testing.T) {
	t.Parallel()
	api, m := serve(t, returning(`{}`))
	equal(t, must(m.Read().Ping(t.Context(), nil))(t).AllSucceeded(), false)
	equal(t, len(must(m.Read().CachedGrains(t.Context(), nil))(t)), 0)
	equal(t, api.traffic(), [2]int{})
	equal(t, errOf(m.Read().Execute(t.Context(), local("test.ping"))), ErrNoMinions)
	err := errOf(replay(t, "jobs-submit/1").Read().Submit(t.Context(), "", local("test.ping")))
	equal(t, []any{err, MayHaveReached(err)}, []any{ErrNoMinions, false})
}

func TestGrainsAreStorableAndAnEmptyCacheIsLeftOut(t *testing.T) {
	t.Parallel()
	_, m := serve(t, returning(`{"a":{"n":[NaN,-Infinity,Infinity,-1],"NaN":"\"NaN\\","z":"\u0000\\u0000\ud800\ud83d\ude00"},"b":{},"c":null,"stranger":{"x":1}}`))
	equal(t, must(m.Read().CachedGrains(t.Context(), []string{"a", "b", "c", "d"}))(t), map[string]json.RawMessage{
		"a": json.RawMessage(`{"n":[null,null,null,-1],"NaN":"\"NaN\\","z":"\ufffd\\u0000\ufffd\ud83d\ude00"}`),
	})
}

func TestOneGrainMayBeTextOrAList(t *testing.T) {
	t.Parallel()
	_, m := serve(t, returning(`{"a":"k8s","b":["web"],"c":"","dead":false,"gone":"Minion did not return. [Not connected]","old":"'grains.get' is not available."}`))
	equal(t, must(m.Read().Execute(t.Context(), local("grains.get", "role")))(t).Minions.Failed(), strings.Fields("dead gone old"))
}

func TestOddIDsAreNeverPatterns(t *testing.T) {
	t.Parallel()
	sim, m := simulate(t, saltsim.Options{})
	ids := []string{"web*", "lab box", "a,b", "1001", "50%"}
	for _, id := range ids {
		sim.Add(saltsim.Minion{ID: id})
		equal(t, must(m.Read().Grains(t.Context(), []string{id}))(t)[id].Failure, nil)
	}
	for i, entry := range sim.Calls("grains.items") {
		equal(t, entry.Minions, ids[i:i+1])
	}
}

func TestAMinionBehindNATAnswersThoughAbsent(t *testing.T) {
	t.Parallel()
	sim, m := simulate(t, saltsim.Options{})
	sim.SetBehaviour("web1", saltsim.BehindNAT)
	sim.SetBehaviour("web2", saltsim.Frozen)
	equal(t, must(m.Read().Present(t.Context()))(t), []string{"web2"})
	equal(t, must(m.Read().Ping(t.Context(), []string{"web1", "web2"}))(t).Failed(), []string{"web2"})
}

func TestRecordedKeys(t *testing.T) {
	t.Parallel()
	keys := must(replay(t, "keys-list/0", "keys-list/6").Read().ListKeys(t.Context()))(t)
	names := must(replay(t, "keys-list/1").Read().KeyNames(t.Context()))(t)
	equal(t, []int{len(keys), len(names)}, []int{14, 14})
	accepted, denied := keys[4], keys[13]
	equal(t, []any{accepted.Bucket, accepted.ID, accepted.Fingerprint[:5]}, []any{Accepted, "web02", "dd:a4"})
	equal(t, []any{denied.Bucket, denied.ID, denied.Fingerprint[:5]}, []any{Denied, "web02", "06:01"})
	failsAs(t, must(replay(t, "keys-transitions/2").Keys())(t).Accept(t.Context(), Pending, web1()), FunctionFailed, true, "FileNotFoundError")
}

func TestAnIncompleteKeyListingIsAnError(t *testing.T) {
	t.Parallel()
	for _, listing := range []string{`{}`, `null`, `{"minions":[],"minions_pre":[],"minions_rejected":[]}`,
		`{"minions":null,"minions_pre":[],"minions_rejected":[],"minions_denied":[]}`,
		`{"minions":[null],"minions_pre":[],"minions_rejected":[],"minions_denied":[]}`} {
		_, m := serve(t, returning(`{"data":{"success":true,"return":`+listing+`}}`))
		failsAs(t, errOf(m.Read().ListKeys(t.Context())), BadReply, true, "")
	}
}

func TestKeyChangesTouchOnlyTheNamedKey(t *testing.T) {
	t.Parallel()
	sim, m := simulate(t, saltsim.Options{})
	for _, id := range []string{"*", "[x]", "x", "a,b", "a"} {
		sim.Add(saltsim.Minion{ID: id, Key: saltsim.Pending})
	}
	sim.Update("web1", func(n *saltsim.Minion) { n.DeniedTwin = true })
	ctx, writer := t.Context(), must(m.Keys())(t)
	equal(t, errors.Join(
		writer.Accept(ctx, Pending, []string{"*"}), writer.Reject(ctx, Pending, []string{"[x]"}), writer.Accept(ctx, Rejected, []string{"[x]"}),
		writer.Delete(ctx, Pending, []string{"a,b"}), writer.Delete(ctx, Denied, web1()), writer.Reject(ctx, Accepted, []string{"web2"}),
	), nil)
	var got []string
	for _, key := range must(m.Read().ListKeys(ctx))(t) {
		got = append(got, fmt.Sprint(key.Bucket, " ", key.ID))
	}
	equal(t, got, []string{"accepted *", "accepted [x]", "accepted web1", "pending a", "pending x", "rejected web2"})

	requests := sim.Stats().Requests
	for _, err := range []error{
		writer.Delete(ctx, Pending, []string{"x", "../../shadow"}), writer.Delete(ctx, Pending, []string{".."}), writer.Delete(ctx, Pending, []string{""}),
		writer.Delete(ctx, "local", []string{"master.pem"}), writer.Accept(ctx, Accepted, web1()), writer.Reject(ctx, Rejected, web1()),
	} {
		failsAs(t, err, Refused, false, "")
	}
	equal(t, sim.Stats().Requests, requests)
}

func TestRecordedJobs(t *testing.T) {
	t.Parallel()
	const jid = "20261225104019564323"
	read := replay(t, "jobs-submit/0", "jobs-submit/5", "jobs-submit/6").Read()
	equal(t, must(read.Submit(t.Context(), "", local("test.ping")))(t), Submitted{JID: jid, Minions: []string{"web01", "old01"}})
	job := must(read.Job(t.Context(), jid))(t)
	equal(t, []any{job.Function, job.User, job.Target.IDs, job.Started}, []any{"test.ping", "console", []string{"web01", "old01", "ghost"}, time.Date(2026, 12, 25, 10, 40, 19, 564323000, time.UTC)})
	equal(t, job.Returns, map[string]Return{"web01": {Value: json.RawMessage("true"), Success: new(true)}})
	equal(t, job.Results(job.Minions).Failed(), []string{"old01"})
	equal(t, errOf(read.Job(t.Context(), jid)), ErrUnknownJob)
	failsAs(t, errOf(replay(t, "jobs-submit/5").Read().Job(t.Context(), testJID)), BadReply, true, "not the record")
}

func TestWaitingSurvivesOutagesAndAnEmptiedCache(t *testing.T) {
	t.Parallel()
	lookup := func(id string) http.HandlerFunc {
		return answer(200, `{"info":[{"Function":"test.ping","Result":{"`+id+`":{"return":true}}}]}`)
	}
	unknown := recorded(t, "jobs-submit/6")
	_, m := serve(t, inTurn(unknown, lookup("web1"), answer(500, ""), hangUp, unknown, lookup("web2")))
	job := must(m.Read().WaitForJob(t.Context(), Submitted{JID: testJID, Minions: []string{"web1", "web2"}}, patience))(t)
	equal(t, sortedKeys(job.Returns), []string{"web1", "web2"})

	// web3's return never arrives, as when a syndic loses it.
	job, err := m.Read().WaitForJob(t.Context(), Submitted{JID: testJID, Minions: []string{"web3"}}, 50*time.Millisecond)
	if !errors.Is(err, ErrJobUnfinished) || !MayHaveReached(err) || !job.Results([]string{"web3"})["web3"].Failure.Silent() {
		t.Errorf("got %+v, %v", job, err)
	}
}

func TestJobsAreListedNewestFirst(t *testing.T) {
	t.Parallel()
	_, m := simulate(t, saltsim.Options{})
	now := time.Now()
	jids := []string{NewJID(now), NewJID(now.Add(-time.Minute))}
	for _, jid := range jids {
		must(m.Read().Submit(t.Context(), jid, local("grains.get", "os")))(t)
	}
	jobs := must(m.Read().JobsExcept(t.Context(), func(job Job) bool { return job.Function != "grains.get" }))(t)
	if len(jobs) != 2 || jobs[0].JID != jids[0] || jobs[1].Args[0] != "os" || jobs[1].Target.Expression != "*" {
		t.Errorf("got %+v", jobs)
	}
}

func TestOnlyATrueTestArgumentIsADryRun(t *testing.T) {
	for arguments, want := range map[string]bool{
		`["s",{"__kwarg__":true,"test":true}]`: true, `["s","test=True"]`: true,
		`["s"]`: false, `["s",{"test":true}]`: false, `["s","test=True","test=False"]`: false,
		`["s","test=True",{"__kwarg__":true,"test":false}]`: false, `["s",{"__kwarg__":true,"pillar":{"test":true}}]`: false,
	} {
		if decodeJob(testJID, object{"Arguments": json.RawMessage(arguments)}).IsDryRun() != want {
			t.Errorf("%s: want %t", arguments, want)
		}
	}
}
