package jobs_test

import (
	"net/http"
	"testing"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/jobs"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/saltsim"
)

func TestWhatAUserIsToldOfACall(t *testing.T) {
	r := start(t, apptest.Options{Minions: apptest.Hosts("web-1", "test")})

	t.Run("an orchestration ends as its value says", func(t *testing.T) {
		for value, want := range map[string]audit.Result{
			`{"data": {"master": ["No matching sls found"]}, "outputter": "highstate", "retcode": 1}`: audit.Failed,
			`{"tag": "salt/run/1/ret", "data": {"return": {}, "success": false}}`:                     audit.Failed,
			`{"data": {"master": {}}, "outputter": "highstate", "retcode": 0}`:                        audit.Succeeded,
		} {
			r.Sim.Inject(saltsim.Fault{Function: "state.orchestrate", Status: http.StatusOK,
				Header: http.Header{"Content-Type": {"application/json"}}, Body: `{"return": [` + value + `]}`})
			name := r.run(r.admin, "salt-run state.orchestrate deploy")
			if got := r.results(r.admin, name)[0].Status; string(got) != string(want) {
				t.Fatalf("%s is %s", value, got)
			}
			r.awaitAudit("salt.run", name, want)
		}
	})

	t.Run("a wheel call's output needs every key", func(t *testing.T) {
		name := r.run(r.admin, `{"client": "wheel", "fun": "key.list_all"}`)
		wantText(t, r.results(r.admin, name), []string{"minions_pre"}, nil)
		wantText(t, r.results(r.Limited(t, "view:job:*", "view:minion:*"), name), []string{"needs view:key:*"}, []string{"minions_pre"})
	})

	t.Run("a job that lost an argument to the hiddenIDs does not run again as it is", func(t *testing.T) {
		scoped := r.Limited(t, "view:job:*", "view:minion:web-*", "execute:raw:*")
		for text, refused := range map[string]bool{"salt web-1 state.apply app test=True": true, "salt web-1 state.apply app": false} {
			again, err := r.Jobs.Again(t.Context(), scoped, r.run(r.admin, text))
			apptest.Must(t, err)
			if refusal := r.review(scoped, again.Text).Refusal; (refusal != nil) != refused || refused && refusal.Code != "redacted_argument" {
				t.Errorf("%s came back as %s, with the refusal %v", text, again.Text, refusal)
			}
		}
	})

	t.Run("a resubmission finds its job although the minions have changed", func(t *testing.T) {
		const text = "salt 'web*' cmd.run id"
		request := jobs.Request{Draft: jobs.Draft{Text: text}, Confirmation: r.review(r.admin, text).Confirmation}
		first, err := r.Jobs.Run(t.Context(), r.admin, request)
		apptest.Must(t, err)
		r.Sim.Add(apptest.Host("web-2"))
		apptest.Must(t, r.Pollers.PollNow(t.Context(), fleet.PollKeys, salt.DefaultMaster))
		second, err := r.Jobs.Run(t.Context(), r.admin, request)
		wantCode(t, err, "already_sent")
		if second.Name != first.Name {
			t.Errorf("it points to %v, not %v", second.Name, first.Name)
		}
	})
}
