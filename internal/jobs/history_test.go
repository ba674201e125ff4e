package jobs_test

import (
	"maps"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/jobs"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/saltsim"
)

// startHearing is start, once events are known to arrive.
func startHearing(t *testing.T, minions ...saltsim.Minion) rig {
	t.Helper()
	r := start(t, apptest.Options{Minions: minions})
	apptest.Eventually(t, "the event stream and the first catch-up", func() bool {
		return r.count("tasks WHERE kind = 'jobs.after_gap'")+r.count("pollers WHERE name = 'jobs' AND last_success_at IS NOT NULL") == 2
	})
	return r
}

func TestPollingAloneFindsJobsAndLateReturns(t *testing.T) {
	r := startDeaf(t, apptest.Hosts("web-1", "web-2")...)
	r.Sim.SetBehaviour("web-2", saltsim.Frozen)
	name := r.elsewhere("salt '*' test.echo hello")
	r.Advance(time.Minute)
	r.catchUp()
	if job := r.await(name, jobs.Unknown); !maps.Equal(job.Counts, jobs.Counts{jobs.Succeeded: 1, jobs.Unknown: 1}) || job.Target != "*" {
		t.Errorf("job = %+v", job)
	}

	r.Sim.SetBehaviour("web-2", saltsim.Healthy)
	apptest.Eventually(t, "the late run", func() bool { return len(r.Sim.Running("web-2")) == 0 })
	r.Advance(time.Hour)
	r.catchUp()
	r.await(name, jobs.Succeeded)
}

func TestEmptyLookupKeepsResultsAndEndsUnknown(t *testing.T) {
	r := startHearing(t, apptest.Hosts("web-1", "web-2")...)
	r.Sim.SetBehaviour("web-2", saltsim.Dead)
	name := r.elsewhere("salt '*' test.echo hello")
	apptest.Eventually(t, "the first return", func() bool { return r.count("job_minions WHERE status = 'succeeded'") == 1 })
	r.Sim.ForgetJobs()
	r.Advance(time.Minute)
	r.await(name, jobs.Unknown)
	if results := r.results(r.admin, name); results[0].Minion != "web-2" || results[1].Status != jobs.Succeeded || results[1].Value != "hello" {
		t.Errorf("results = %+v", results)
	}
}

func TestMastersRecordOverrulesEvents(t *testing.T) {
	r := startHearing(t, apptest.Hosts("web-1", "web-2", "web-3", "db-1")...)
	r.Sim.SetBehaviour("web-2", saltsim.Dead)
	r.Sim.SetBehaviour("web-3", saltsim.Frozen)
	r.Sim.Override("web-3", "test.echo", saltsim.Return{Value: "broken", Retcode: 1})
	name := r.elsewhere("salt 'web*' test.echo hello")
	for _, id := range []string{"db-1", "nobody", "web-1", "web-2", "web-3"} {
		r.Sim.Emit("salt/job/"+name.JID+"/ret/"+id, map[string]any{"id": id, "jid": name.JID, "fun": "test.echo", "return": "untrue", "retcode": 0, "success": true})
	}
	r.await(name, jobs.Succeeded)
	r.Sim.SetBehaviour("web-3", saltsim.Healthy)
	apptest.Eventually(t, "the true return", func() bool { return len(r.Sim.Running("web-3")) == 0 })
	r.Advance(time.Minute)
	job := r.await(name, jobs.Failed)
	results := r.results(r.admin, name)
	if !maps.Equal(job.Counts, jobs.Counts{jobs.Failed: 1, jobs.Unknown: 1, jobs.Succeeded: 1}) || results[0].Value != "broken" || results[2].Value != "hello" {
		t.Errorf("results = %+v", results)
	}
}

func TestPollersLeaveOneRowACallForAnHour(t *testing.T) {
	r := startHearing(t, apptest.Hosts("web-1", "web-2")...)
	apptest.Must(t, r.Pollers.PollNow(t.Context(), fleet.PollPatches, salt.DefaultMaster))
	marker := r.elsewhere("salt web-1 test.echo done")
	r.await(marker, jobs.Succeeded)
	r.catchUp()
	listed, err := r.Jobs.List(t.Context(), r.admin, jobs.Query{})
	apptest.Must(t, err)
	routine, err := r.Jobs.List(t.Context(), r.admin, jobs.Query{Origin: jobs.Routine})
	apptest.Must(t, err)
	wantText(t, routine, []string{salt.DefaultStatusFunction, "manage.present", "untracked"}, []string{"test.echo"})
	if len(listed) != 1 || r.count("job_minions") != 1 {
		t.Errorf("listed %+v with %d results stored", listed, r.count("job_minions"))
	}

	old := r.Now()
	r.Advance(2 * time.Hour)
	r.catchUp()
	apptest.Eventually(t, "the purge", func() bool { return r.count("jobs WHERE started_at < $1", old) == 1 })

	for _, bad := range []jobs.Retention{{}, {Days: 3651, OutputDays: 1}, {Days: 2, OutputDays: 3}} {
		wantCode(t, r.Jobs.SetRetention(t.Context(), r.admin, bad), "bad_retention")
	}
	wantCode(t, r.Jobs.SetRetention(t.Context(), r.User(t, "operator"), jobs.Retention{Days: 1, OutputDays: 1}), "forbidden")
	r.Advance(48 * time.Hour)
	apptest.Must(t, r.Jobs.SetRetention(t.Context(), r.admin, jobs.Retention{Days: 5, OutputDays: 1}))
	apptest.Eventually(t, "the output to go", func() bool { return r.count("job_minions WHERE output = ''") == 1 })
	wantText(t, r.results(r.admin, marker), []string{"succeeded", "past its retention"}, nil)
	apptest.Must(t, r.Jobs.SetRetention(t.Context(), r.admin, jobs.Retention{Days: 1, OutputDays: 1}))
	apptest.Eventually(t, "the job to go", func() bool { return r.count("job_minions") == 0 })
}

func TestLimitedUserLearnsNoHiddenID(t *testing.T) {
	r := startHearing(t, apptest.Hosts("web-1", "vault", "web-vault")...)
	r.Sim.Override("vault", "test.arg", saltsim.Return{Value: "no", Retcode: 1})
	scoped := r.Limited(t, "view:job:*", "view:minion:web-*", "execute:salt:*")
	mixed := r.run(r.admin, `salt -L web-1,vault test.arg 'ssh vault:22' 'peers={"vault": 1, "web-1": ["vault", "web-1"]}'`)
	hidden := []jobs.Name{r.run(r.admin, "salt vault test.ping"), r.run(r.admin, "salt-run manage.present")}
	r.await(mixed, jobs.Failed)

	listed, err := r.Jobs.List(t.Context(), scoped, jobs.Query{WithRoutine: true})
	apptest.Must(t, err)
	if len(listed) != 1 || listed[0].Status != jobs.Succeeded || listed[0].Counts.Total() != 1 || listed[0].Target != "web-1" {
		t.Fatalf("listed %+v", listed)
	}
	again, err := r.Jobs.Again(t.Context(), scoped, mixed)
	apptest.Must(t, err)
	wantText(t, []any{listed, r.results(scoped, mixed), again}, []string{"ssh [hidden]:22", `"__pub_tgt":["web-1"]`}, []string{"vault"})
	for _, query := range []jobs.Query{{Search: "vault"}, {Search: "vau"}, {Minion: "vault"}} {
		if counts, err := r.Jobs.Count(t.Context(), scoped, query); err != nil || counts.Total() != 0 {
			t.Errorf("%+v counts %v, %v", query, counts, err)
		}
	}
	if hours, err := r.Jobs.Activity(t.Context(), scoped, 2); err != nil || hours[0].Count+hours[1].Count != 1 {
		t.Errorf("activity = %v, %v", hours, err)
	}
	for _, name := range hidden {
		_, err := r.Jobs.Refresh(t.Context(), scoped, name)
		wantCode(t, err, "not_found")
	}

	own := r.run(scoped, "salt web-vault grains.get id")
	r.await(own, jobs.Succeeded)
	if value := r.results(scoped, own)[0].Value; value != "web-vault" {
		t.Errorf("a visible id that holds a hidden one reads %q", value)
	}
}

func TestStateRuns(t *testing.T) {
	r := startHearing(t, apptest.Host("web-1"))
	changes := map[string]any{"old": "1"}
	for _, c := range []struct {
		text   string
		answer any
		job    jobs.Status
		want   jobs.StateRun
	}{
		{"state.highstate", map[string]any{"pkg_|-a_|-a_|-installed": state(true, nil)}, jobs.Succeeded,
			jobs.StateRun{Health: jobs.Healthy, StateCounts: jobs.StateCounts{Passed: 1, Total: 1, Took: 10 * time.Millisecond}}},
		{"state.highstate", map[string]any{"pkg_|-a_|-a_|-installed": state(true, changes), "pkg_|-z_|-z_|-installed": state(false, nil)}, jobs.Failed,
			jobs.StateRun{Health: jobs.Unhealthy, StateCounts: jobs.StateCounts{Passed: 1, Failed: 1, Changed: 1, Total: 2, Took: 21 * time.Millisecond}}},
		{"state.highstate test=True", map[string]any{"pkg_|-a_|-a_|-installed": state(true, nil)}, jobs.Succeeded,
			jobs.StateRun{Health: jobs.Healthy, DryRun: true, StateCounts: jobs.StateCounts{Passed: 1, Total: 1, Took: 10 * time.Millisecond}}},
		// A minion can be configured for dry runs, which the arguments do not show.
		{"state.highstate", map[string]any{"pkg_|-a_|-a_|-installed": state(nil, changes)}, jobs.Succeeded,
			jobs.StateRun{Health: jobs.Changed, DryRun: true, StateCounts: jobs.StateCounts{Changed: 1, Total: 1, Took: 10 * time.Millisecond}}},
		{"state.highstate", []string{"Rendering SLS failed"}, jobs.Failed, jobs.StateRun{Health: jobs.Unhealthy}},
		{"state.highstate", "Minion did not return. [No response]", jobs.Failed, jobs.StateRun{Health: jobs.Blocked}},
	} {
		r.Sim.Override("web-1", "state.highstate", saltsim.Return{Value: c.answer})
		name := r.elsewhere("salt web-1 " + c.text)
		r.await(name, c.job)
		runs, err := r.Jobs.StateRuns(t.Context(), r.admin, fleet.Name{ID: "web-1"}, jobs.RunQuery{Limit: 1})
		apptest.Must(t, err)
		if run := runs[0]; run.JID != name.JID || run.Health != c.want.Health || run.DryRun != c.want.DryRun || run.StateCounts != c.want.StateCounts {
			t.Errorf("%v gave %+v", c.answer, run)
		}
		if states := r.results(r.admin, name)[0].States(); len(states) != c.want.Total || c.want.Failed > 0 && !states[0].Failed() {
			t.Errorf("%v has the states %+v", c.answer, states)
		}
	}

	// A minion's own scheduled run has a return and no publication.
	jid := salt.NewJID(r.Now())
	r.Sim.Emit("salt/job/"+jid+"/ret/web-1", map[string]any{"id": "web-1", "jid": jid, "fun": "state.apply", "retcode": 0, "success": true,
		"return": map[string]any{"pkg_|-a_|-a_|-installed": state(true, nil)}})
	r.await(jobs.Name{JID: jid}, jobs.Succeeded)
	if runs, err := r.Jobs.StateRuns(t.Context(), r.admin, fleet.Name{ID: "web-1"}, jobs.RunQuery{Limit: 20, RealOnly: true}); err != nil || len(runs) != 5 {
		t.Errorf("real runs = %+v, %v", runs, err)
	}
	if runs, err := r.Jobs.StateRuns(t.Context(), r.Limited(t, "view:minion:db-*"), fleet.Name{ID: "web-1"}, jobs.RunQuery{Limit: 20}); err != nil || len(runs) != 0 {
		t.Errorf("a hidden minion's runs = %+v, %v", runs, err)
	}
}

func TestAMinionsJobsHaveTheStatusThatTheyHadThere(t *testing.T) {
	r := startHearing(t, apptest.Hosts("good", "bad")...)
	r.Sim.Override("bad", "test.arg", saltsim.Return{Value: "no", Retcode: 1})
	name := r.elsewhere("salt '*' test.arg")
	apptest.Eventually(t, "both results", func() bool { return r.await(name, jobs.Failed).Counts[jobs.Succeeded] == 1 })
	for minion, want := range map[string]jobs.Status{"good": jobs.Succeeded, "bad": jobs.Failed} {
		query := jobs.Query{Minion: minion, Function: "test.arg", Status: want}
		found, listErr := r.Jobs.List(t.Context(), r.admin, query)
		counts, countErr := r.Jobs.Count(t.Context(), r.admin, query)
		if listErr != nil || countErr != nil || len(found) != 1 || found[0].Status != want || counts[want] != 1 {
			t.Errorf("%s: got %+v and %v (%v, %v), want one job that %s", minion, found, counts, listErr, countErr, want)
		}
	}
}

func TestAJobThatCannotBeReadSaysWhyUntilItCan(t *testing.T) {
	r := startDeaf(t, apptest.Host("web-1"))
	r.Sim.Inject(saltsim.Fault{Path: "/jobs/", Times: -1, Status: http.StatusOK, Body: `{"info": [7]}`})
	name := r.run(r.admin, "salt web-1 test.ping")
	apptest.Eventually(t, "the cause", func() bool {
		job, _ := r.Jobs.Get(t.Context(), r.admin, name)
		return strings.Contains(job.Unreadable, "jobs.list_job")
	})
	r.Sim.ClearFaults()
	apptest.Eventually(t, "the cause to go", func() bool { return r.await(name, jobs.Succeeded).Unreadable == "" })
}
