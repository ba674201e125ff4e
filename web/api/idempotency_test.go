package api_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/idempotency"
	"github.com/saltern/saltern/web"
	"github.com/saltern/saltern/web/webtest"
)

func TestAnIdempotencyKeyHasOneEffectAndOneAnswer(t *testing.T) {
	t.Parallel()
	env := apptest.Start(t, apptest.Options{Minions: apptest.Hosts("db-1", "web-1")})
	sites := []*webtest.Site{webtest.Serve(t, env.Console, web.Options{}), webtest.Serve(t, env.Replica(t), web.Options{})}
	operator := sites[0].As(t, "operator")
	token := operator.NewToken()
	post := func(site int, token, key, path, body string) webtest.Reply {
		client := sites[site%2].Anonymous(t)
		client.Header = http.Header{"Authorization": {"Bearer " + token}, "Idempotency-Key": {key}}
		return client.Do(http.MethodPost, path, "application/json", strings.NewReader(body))
	}
	race := func(status int, key, path, body string) string {
		t.Helper()
		replies := make([]webtest.Reply, 6)
		var senders sync.WaitGroup
		for i := range replies {
			senders.Go(func() { replies[i] = post(i, token, key, path, body+strings.Repeat(" ", i)) })
		}
		senders.Wait()
		firsts := 0
		for _, reply := range replies {
			if reply.Want(status).Body != replies[0].Body {
				t.Fatalf("two answers differ:\n%s\n%s", reply.Body, replies[0].Body)
			}
			if reply.Header.Get("Idempotent-Replayed") == "false" {
				firsts++
			}
		}
		if firsts != 1 {
			t.Fatalf("%d requests claim the effect", firsts)
		}
		return replies[0].Body
	}
	const plan, order = `{"minion_ids":["db-1","web-1"]}`, `{"change_reference":"CHG-1","confirm_real_apply":true}`

	created := race(http.StatusCreated, "plan", "/api/rollouts", plan)
	path := fmt.Sprint("/api/rollouts/", apptest.Scalar[int](t, env.DB, "SELECT id FROM rollouts"))
	operator.AwaitRollout(strings.TrimPrefix(path, "/api"), "planned")
	operator.Get(path).Want(http.StatusOK, `"needs_approval":false`)
	post(0, token, "go", path+"/apply", `{}`).Want(http.StatusUnprocessableEntity, "guard_refused")
	post(0, token, "plan", path+"/apply", order).Want(http.StatusUnprocessableEntity, "idempotency_key_reused")
	post(0, token, "plan", "/api/rollouts", `{"minion_ids":["db-1"]}`).Want(http.StatusUnprocessableEntity, "idempotency_key_reused")
	post(0, token, strings.Repeat("k", 256), "/api/rollouts", plan).Want(http.StatusUnprocessableEntity, "255")
	applied := race(http.StatusAccepted, "go", path+"/apply", order)
	operator.AwaitRollout(strings.TrimPrefix(path, "/api"), "succeeded")
	post(1, token, "plan", "/api/rollouts", plan).Want(http.StatusCreated, created)
	post(1, token, "go", path+"/apply", order).Want(http.StatusAccepted, applied)
	post(1, token, "again", path+"/apply", order).Want(http.StatusConflict)
	if narrow := post(1, operator.NewToken("view:minion:web-*", "view:rollout:web-*"), "plan", "/api/rollouts", plan); strings.Contains(narrow.Body, "db-1") {
		t.Errorf("a stored answer shows a hidden minion: %s", narrow.Body)
	}
	rollouts := func(want int) {
		t.Helper()
		operator.Get("/api/rollouts?minion=db-1").Want(http.StatusOK, fmt.Sprintf(`{"total":%d,`, want))
	}
	rollouts(1)
	operator.Get("/api/rollouts?open=true").Want(http.StatusOK, `{"total":0,`)
	if applies := len(env.Sim.Applies("web-1")); applies != 1 {
		t.Errorf("web-1 had %d applies", applies)
	}

	post(0, sites[0].As(t, "admin").NewToken(), "plan", "/api/rollouts", plan).Want(http.StatusCreated)
	rollouts(2)
	env.Advance(idempotency.Lifetime + time.Second)
	post(0, token, "plan", "/api/rollouts", plan).Want(http.StatusCreated)
	rollouts(3)
}
