//go:build realsalt

package realsalt_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/account"
	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/schedule"
	"github.com/saltern/saltern/test/saltlab"
)

// meteredBody adds what is read to a total.
type meteredBody struct {
	io.ReadCloser
	total *atomic.Int64
}

func (b meteredBody) Read(into []byte) (int, error) {
	n, err := b.ReadCloser.Read(into)
	b.total.Add(int64(n))
	return n, err
}

// meter puts a proxy before a lab, which counts the bytes of replies and of events, uncompressed.
func meter(t *testing.T, lab *saltlab.Lab) (connection saltlab.Connection, replies, events *atomic.Int64) {
	t.Helper()
	target, err := url.Parse(lab.URL)
	apptest.Must(t, err)
	ca, err := os.ReadFile(lab.CAFile)
	apptest.Must(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)
	replies, events = new(atomic.Int64), new(atomic.Int64)
	proxy := httptest.NewTLSServer(&httputil.ReverseProxy{
		Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableCompression: true, DisableKeepAlives: true},
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(target)
			r.Out.Header.Del("Accept-Encoding")
		},
		ModifyResponse: func(r *http.Response) error {
			r.Body = meteredBody{r.Body, map[bool]*atomic.Int64{false: replies, true: events}[r.Request.URL.Path == "/events"]}
			return nil
		},
	})
	t.Cleanup(proxy.Close)
	connection = lab.Connection
	connection.URL, connection.CAFile = proxy.URL, filepath.Join(t.TempDir(), "ca.pem")
	apptest.Must(t, os.WriteFile(connection.CAFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: proxy.Certificate().Raw}), 0o600))
	return connection, replies, events
}

func TestAnIdleMasterIsAskedOnlyForWhatChanged(t *testing.T) {
	lab := saltlab.Start(t, consoleLab())
	t.Log("Salt", lab.SaltVersion(t))
	var options saltlab.MinionOptions
	for i := range 31 {
		name := fmt.Sprintf("package-%02d", i)
		options.Installed = append(options.Installed, saltlab.Package{Name: name, Version: "1.0"})
		options.Available = append(options.Available, saltlab.Package{Name: name, Version: "2.0"})
	}
	web := lab.AddMinion(t, "web1", options)
	web.Call(t, "state.apply", nil, "patch.setup")
	connection, replies, events := meter(t, lab)
	c := connectConsole(t, connection, nil)
	admin, err := c.Accounts.Provision(t.Context(), account.LocalUser{Username: "admin", Password: apptest.Password, Roles: []string{permit.Admin}})
	apptest.Must(t, err)
	const day = 24 * 60 * 60
	apptest.Must(t, c.Pollers.SetCadences(t.Context(), admin, map[fleet.PollerName]int{fleet.PollKeys: day, fleet.PollPresence: day}))
	exec := func(sql string) {
		_, err := c.DB.Exec(t.Context(), sql)
		apptest.Must(t, err)
	}
	await := func(what, sql string) {
		t.Helper()
		apptest.Eventually(t, what, func() bool { return apptest.Scalar[bool](t, c.DB, "SELECT "+sql) })
	}
	await("the first scan", `EXISTS (SELECT FROM scans JOIN minions ON ref = minion_ref WHERE pending_count = 31 AND grains_current)`)
	exec(`UPDATE tasks SET due_at = now() + interval '1 day' WHERE kind IN ('poll.keys', 'poll.presence', 'jobs.after_gap')`)

	// run returns the bytes of replies to a run, on request or as when its time comes.
	run := func(name fleet.PollerName, onRequest bool) int64 {
		t.Helper()
		const rests = `NOT EXISTS (SELECT FROM tasks WHERE kind LIKE 'poll.%' AND (lease IS NOT NULL OR due_at <= now()))
			AND NOT EXISTS (SELECT FROM scan_jobs) AND NOT EXISTS (SELECT FROM scans WHERE due_at <= now())`
		await("the console to rest", rests)
		repliesBefore, eventsBefore := replies.Load(), events.Load()
		if onRequest {
			apptest.Must(t, c.Pollers.RequestPoll(t.Context(), admin, name, ""))
		} else {
			apptest.Must(t, schedule.Wake(t.Context(), c.DB, name.Task(), salt.DefaultMaster))
		}
		await("the run", rests)
		// The stream repeats a reply a moment later.
		time.Sleep(time.Second)
		t.Logf("%s, in full %t: %d bytes of replies, %d of events", name, onRequest, replies.Load()-repliesBefore, events.Load()-eventsBefore)
		return replies.Load() - repliesBefore
	}
	for _, name := range []fleet.PollerName{fleet.PollKeys, fleet.PollGrains, fleet.PollPatches, fleet.PollJobs} {
		exec(`UPDATE scans SET status_digest = ''`)
		if full, idle := run(name, true), run(name, false); idle*3 > full {
			t.Errorf("%s took %d bytes with nothing changed, and %d in full", name, idle, full)
		}
	}
	await("a digest to count as a good scan", `EXISTS (SELECT FROM scans WHERE outcome = 'ok' AND good_at > reported_at AND pending_count = 31)`)

	run(fleet.PollKeys, true)
	run(fleet.PollKeys, false)
	run(fleet.PollPresence, false)
	if listed := run(fleet.PollJobs, false); listed > 0 {
		t.Errorf("the console's own calls led to a listing of %d bytes", listed)
	}

	web.Hold(t, "package-00")
	run(fleet.PollPatches, false)
	await("the hold", `EXISTS (SELECT FROM scans WHERE pending_count = 30)`)

	web.Call(t, "grains.setval", nil, "tier", "gold")
	apptest.Eventually(t, "the new grain", func() bool {
		run(fleet.PollGrains, false)
		return apptest.Scalar[bool](t, c.DB, `SELECT EXISTS (SELECT FROM minion_grains WHERE grains->>'tier' = 'gold')`)
	})
	await("the grain to have come without a full run", `last_full_at < last_success_at FROM pollers WHERE name = 'grains'`)

	web.Call(t, "cmd.run", nil, "true")
	lab.Call(t, map[string]any{"client": "runner", "fun": "test.arg"})
	await("the runner's event", `coalesce(full_wanted_at >= last_full_at, false) FROM pollers WHERE name = 'jobs'`)
	run(fleet.PollJobs, false)
	await("both jobs", `count(*) = 2 FROM jobs WHERE fun IN ('cmd.run', 'test.arg')`)
}
