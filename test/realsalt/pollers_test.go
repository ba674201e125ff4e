//go:build realsalt

package realsalt_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/account"
	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/doctor"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/test/saltlab"
)

// doctorSays examines a lab, and checks the number of failures and that the report holds each of texts.
func doctorSays(t *testing.T, lab *saltlab.Lab, adjust func(*salt.Config), failures int, texts ...string) {
	t.Helper()
	config := salt.Config{URL: lab.URL, CAFile: lab.CAFile, Eauth: lab.Eauth, Username: lab.Username,
		Password: func(context.Context) (string, error) { return lab.Password, nil }}
	if adjust != nil {
		adjust(&config)
	}
	master, err := salt.NewMaster(config)
	apptest.Must(t, err)
	report := doctor.Examine(t.Context(), salt.DefaultMaster, master.Config())
	t.Log(report.Text(false))
	if got := report.Count(doctor.Failed); got != failures {
		t.Errorf("%d checks failed, want %d", got, failures)
	}
	for _, text := range texts {
		if !strings.Contains(strings.Join(strings.Fields(report.Text(false)), " "), text) {
			t.Errorf("the report lacks %q", text)
		}
	}
	if log := lab.MasterLog() + lab.APILog(); strings.Contains(log, "Authorization") || strings.Contains(log, `failure of type "token"`) {
		t.Errorf("Salt denied a call:\n%s", log)
	}
}

func TestDoctorOnABrokenMaster(t *testing.T) {
	acl := strings.NewReplacer(`jobs\.list_job$`, `other$`, `patch\.apply$`, `other$`).Replace(consoleLab().ACL)
	acl = strings.Replace(acl, salt.EnableClientsLine, "", 1)
	lab := saltlab.Start(t, saltlab.Options{ACL: acl, Config: map[string]any{"netapi_enable_clients": []string{}}})
	doctorSays(t, lab, nil, 3, "The password is accepted", "lacks wheel, runner, local, local_async", `- 'jobs\.list_job$'`, `{args: ['patch\.apply$']}`)
	doctorSays(t, lab, func(c *salt.Config) { c.CAFile = "" }, 1, "is not trusted")
	doctorSays(t, lab, func(c *salt.Config) { c.Username = "nobody" }, 1, "Salt refused the login")
}

func TestDoctorThenPollersAndEvents(t *testing.T) {
	lab := saltlab.Start(t, consoleLab())
	t.Log("Salt", lab.SaltVersion(t))
	doctorSays(t, lab, nil, 0, "wheel, runner, local, local_async.", "no accepted minion")
	web := lab.AddMinion(t, "web1", saltlab.MinionOptions{})
	doctorSays(t, lab, nil, 1, "web1: patchreport.status is not installed")
	web.Call(t, "state.apply", nil, "patch.setup")
	doctorSays(t, lab, nil, 0, "web1: patchreport.status answers", "carries job events")

	c := startConsole(t, lab, nil)
	admin, err := c.Accounts.Provision(t.Context(), account.LocalUser{Username: "admin", Password: apptest.Password, Roles: []string{permit.Admin}})
	apptest.Must(t, err)
	const day = 24 * 60 * 60
	apptest.Must(t, c.Pollers.SetCadences(t.Context(), admin, map[fleet.PollerName]int{fleet.PollKeys: day, fleet.PollPresence: day, fleet.PollGrains: day}))
	await := func(what, want string) {
		t.Helper()
		began := time.Now()
		apptest.Eventually(t, what, func() bool {
			return want == apptest.Scalar[string](t, c.DB,
				`SELECT coalesce(string_agg(trim(concat_ws(' ', id, status, os)), ', ' ORDER BY id), '') FROM minions WHERE removed_at IS NULL`)
		})
		t.Logf("%s showed after %s", what, time.Since(began).Round(time.Millisecond))
	}
	await("the first polls", "web1 online Debian")

	lab.AddMinion(t, "web2", saltlab.MinionOptions{Pending: true})
	await("a new key", "web1 online Debian, web2 pending")
	lab.Call(t, map[string]any{"client": "wheel", "fun": "key.reject", "match": "web2"})
	await("a key rejected elsewhere", "web1 online Debian, web2 rejected")

	web.Kill(t)
	apptest.Must(t, c.Pollers.RequestPoll(t.Context(), admin, fleet.PollPresence, ""))
	await("a dead minion", "web1 offline Debian, web2 rejected")
	web.Start(t)
	await("a started minion", "web1 online Debian, web2 rejected")

	_, err = c.DB.Exec(t.Context(), `UPDATE minions SET online = false, missed_pings = 9, presence_at = now() WHERE id = 'web1'`)
	apptest.Must(t, err)
	lab.Call(t, map[string]any{"client": "local_async", "tgt": "web1", "fun": "test.version"})
	await("a job's return", "web1 online Debian, web2 rejected")

	lab.StopAPI(t)
	lab.PlantKey(t, saltlab.Pending, "web3")
	lab.StartAPI(t)
	await("a key that came during a gap", "web1 online Debian, web2 rejected, web3 pending")
}
