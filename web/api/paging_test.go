package api_test

import (
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/web"
	rolloutapi "github.com/saltern/saltern/web/api/rollout"
	"github.com/saltern/saltern/web/webtest"
)

func TestLongListsArriveWhole(t *testing.T) {
	t.Parallel()
	env := apptest.Start(t, apptest.Options{Stopped: true})
	_, err := env.DB.Exec(t.Context(), `
		INSERT INTO minions (master, id, bucket, fingerprint, key_seen_at) SELECT 'default', 'host-' || n, 'accepted', '', now() FROM generate_series(1000, 3099) n;
		INSERT INTO minion_keys SELECT master, bucket, id, '', now() FROM minions`)
	apptest.Must(t, err)
	client := webtest.Serve(t, env.Console, web.Options{}).As(t, permit.Admin)
	type row struct{ ID string }
	for _, list := range []string{"/api/minions", "/api/patches", "/api/keys"} {
		for window, want := range map[string]struct {
			count int
			last  string
		}{"": {2100, "host-3099"}, "?offset=7&limit=1200": {1200, "host-2206"}} {
			body := webtest.Decode[struct {
				Total         int
				Minions, Keys []row
			}](client.Get(list + window).Want(http.StatusOK))
			rows := slices.Compact(slices.Concat(body.Minions, body.Keys))
			if body.Total != 2100 || len(rows) != want.count || rows[len(rows)-1].ID != want.last {
				t.Errorf("%s%s has %d of %d rows, want %+v", list, window, len(rows), body.Total, want)
			}
		}
	}
	if lines := strings.Count(client.Get("/minions.csv").Want(http.StatusOK).Body, "\n"); lines != 2101 {
		t.Errorf("the export has %d lines, want 2101", lines)
	}
}

func TestPagesOfAListMeet(t *testing.T) {
	t.Parallel()
	env := apptest.Start(t, apptest.Options{Minions: apptest.Hosts("web-1", "web-2", "web-3")})
	site := webtest.Serve(t, env.Console, web.Options{})
	admin := site.As(t, "admin")
	for _, role := range []string{"viewer", "operator"} {
		env.User(t, role)
	}
	for range 3 {
		id := webtest.Decode[rolloutapi.Rollout](admin.JSON(http.MethodPost, "/api/rollouts", object{"search": "*"}).Want(http.StatusCreated)).ID
		admin.AwaitRollout(fmt.Sprint("/rollouts/", id), "planned")
	}
	env.Stop()
	for list, field := range map[string]string{"/api/minions": "minions", "/api/patches": "minions", "/api/keys": "keys", "/api/packages": "packages",
		"/api/packages/openssl": "minions", "/api/rollouts": "rollouts", "/api/users": "users", "/api/compliance/hosts": "hosts", "/api/audit": "entries"} {
		page := func(window string) (rows []any, total any) {
			body := webtest.Decode[object](admin.Get(list + window).Want(http.StatusOK))
			rows, isList := body[field].([]any)
			if !isList {
				t.Fatalf("%s%s has %v as its %s", list, window, body[field], field)
			}
			return rows, body["total"]
		}
		whole, total := page("")
		first, firstTotal := page("?limit=2")
		rest, restTotal := page("?limit=100&offset=2")
		beyond, _ := page("?offset=1000")
		if len(whole) < 3 || len(first) != 2 || len(beyond) != 0 || !reflect.DeepEqual(append(first, rest...), whole) {
			t.Errorf("%s has %d rows, but its pages have %d, %d and %d, or other ones", list, len(whole), len(first), len(rest), len(beyond))
		}
		if total != float64(len(whole)) || firstTotal != total || restTotal != total {
			t.Errorf("%s has %d rows, but the totals %v, %v and %v", list, len(whole), total, firstTotal, restTotal)
		}
	}
}

func TestAWindowOutOfRangeIsRefused(t *testing.T) {
	t.Parallel()
	admin := serve(t).As(t, "admin")
	for operation, path := range operations() {
		for _, parameter := range operation.Parameters {
			if value, isWindow := map[string]string{"limit": "0", "offset": "-1"}[parameter.Name]; isWindow {
				admin.Get(path+"?"+parameter.Name+"="+value).Want(http.StatusUnprocessableEntity, `"loc":["query","`+parameter.Name+`"]`)
			}
		}
	}
}
