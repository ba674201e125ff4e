package keys_test

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/notify"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/saltsim"
	"github.com/saltern/saltern/internal/schedule"
)

func TestNewPendingKeysAreAnnouncedOncePerBurst(t *testing.T) {
	t.Parallel()
	for name, atFirstStart := range map[string][]saltsim.Minion{"an empty master": nil, "a key already pending": {{ID: "old", Key: saltsim.Pending}}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env := apptest.Start(t, apptest.Options{Minions: atFirstStart, Stopped: true})
			admin := env.User(t, permit.Admin)
			hook := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
			t.Cleanup(hook.Close)
			_, err := env.Notify.Create(t.Context(), admin, notify.Draft{Secrets: notify.Secrets{URL: hook.URL}, Destination: notify.Destination{
				Name: "chat", Channel: notify.Slack, Kinds: []notify.Kind{notify.PendingKeys}, Settings: notify.Settings{AllowHTTP: true}}})
			apptest.Must(t, err)
			env.Run(t)

			arrive := func(id string) {
				env.Sim.Add(saltsim.Minion{ID: id, Key: saltsim.Pending})
				_, err := env.Fleet.SyncKeys(t.Context(), salt.DefaultMaster)
				apptest.Must(t, err)
			}
			expect := func(count int, newest string) {
				t.Helper()
				// The scheduler goes by the database's clock, which Advance does not move.
				env.Advance(time.Hour)
				apptest.Must(t, schedule.Wake(t.Context(), env.DB, "keys.announce", salt.DefaultMaster))
				apptest.Eventually(t, "the announcement", func() bool {
					return apptest.Scalar[bool](t, env.DB, `SELECT NOT EXISTS (SELECT FROM tasks WHERE kind = 'keys.announce')`)
				})
				sent, err := env.Notify.Recent(t.Context(), admin)
				if err != nil || len(sent) != count || count > 0 && sent[0].Title+". "+sent[0].Text != newest {
					t.Fatalf("got %+v and %v, want %d messages, the newest %s", sent, err, count, newest)
				}
			}
			expect(0, "")
			arrive("b\nx")
			arrive("a")
			expect(1, `2 new keys are pending. Check each fingerprint before you accept it: "a", "b\nx"`)
			env.Stop()
			arrive("c")
			env.Replica(t)
			expect(2, `A new key is pending. Check each fingerprint before you accept it: "c"`)
		})
	}
}
