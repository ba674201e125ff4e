package web_test

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/web"
	auditapi "github.com/saltern/saltern/web/api/audit"
	"github.com/saltern/saltern/web/webtest"
)

func auditRecordAt(t *testing.T, env *apptest.Env, at string, actor permit.Actor, action audit.Action, outcome audit.Outcome) {
	t.Helper()
	when, err := time.Parse(time.RFC3339, at)
	apptest.Must(t, err)
	apptest.Must(t, audit.NewLog(env.DB, func() time.Time { return when }, nil).Record(t.Context(), env.DB, actor, action, outcome))
}

func auditSheet(t *testing.T, reply webtest.Reply) (rows []map[string]string) {
	t.Helper()
	cells, err := csv.NewReader(strings.NewReader(strings.TrimPrefix(reply.Want(http.StatusOK).Body, "\uFEFF"))).ReadAll()
	apptest.Must(t, err)
	for _, line := range cells[1:] {
		row := map[string]string{}
		for i, heading := range cells[0] {
			row[heading] = line[i]
		}
		rows = append(rows, row)
	}
	return rows
}

func TestAudit(t *testing.T) {
	t.Parallel()
	env := apptest.Start(t, apptest.Options{Stopped: true})
	site := webtest.Serve(t, env.Console, web.Options{})
	manager, ada := site.As(t, "manager"), permit.Actor{UserID: uuid.New(), Username: "ada", Via: "password", Address: "192.0.2.7"}
	const hostile = `=1+1<script>alert(1)</script>`
	auditRecordAt(t, env, "2020-03-01T22:59:59Z", ada, audit.Action{Name: "key.accept", Resource: "key:web/01", Minions: []string{"web/01"}}, audit.Success(""))
	auditRecordAt(t, env, "2020-03-01T23:00:00Z", ada, audit.Action{Name: "patch.apply", Resource: "rollout:7", Minions: []string{hostile}, JID: "42",
		ChangeReference: hostile, Args: map[string]any{"password": "hunter2", "note": hostile}}, audit.Failure(fault.New(fault.SaltFailed, "salt", hostile)))
	for i := range 60 {
		auditRecordAt(t, env, "2019-09-08T03:30:00Z", permit.System(), audit.Action{Name: "inventory.refresh", Resource: fmt.Sprint("minion:db-", i)}, audit.Success(""))
	}

	t.Run("Halite's API", func(t *testing.T) {
		got := webtest.Decode[struct {
			Total   int
			Entries []map[string]any
		}](manager.Get("/api/audit?decision=deny&user_id=" + ada.UserID.String()).Want(http.StatusOK))
		if got.Total != 1 {
			t.Fatalf("%+v", got)
		}
		for field, want := range map[string]any{"at": "2020-03-01T23:00:00Z", "user_id": ada.UserID.String(), "action": "patch.apply", "resource": "rollout:7",
			"salt_jid": "42", "decision": "deny", "result_code": 502.0, "duration_ms": 0.0} {
			if got.Entries[0][field] != want {
				t.Errorf("%s is %v, want %v", field, got.Entries[0][field], want)
			}
		}
		manager.Get("/api/audit?action=patch.apply").Want(http.StatusOK, `"password":"[REDACTED]"`)
		manager.Get("/api/audit?action=inventory.refresh&limit=1").Want(http.StatusOK, `"user_id":null`, `"args_json":null`, `"salt_jid":null`, `minion:db-59`)
		manager.Get("/api/audit?action=none").Want(http.StatusOK, `"entries":[]`)
		for query, want := range map[string][2]int{
			"action=inventory.refresh":                                   {60, 50},
			"action=inventory.refresh&limit=500&offset=55":               {60, 5},
			"since=2020-03-01T22:59:59Z&until=2020-03-01T23:00:00Z":      {1, 1},
			"since=2020-03-02T00:00:00%2B01:00&until=2020-03-02":         {1, 1},
			"since=2020-03-01T22:00:00&until=2020-03-01T23:00:00.000001": {2, 2},
			"user=ada&outcome=succeeded&minion=web%2F01":                 {1, 1},
		} {
			if got := webtest.Decode[auditapi.AuditList](manager.Get("/api/audit?" + query).Want(http.StatusOK)); [2]int{got.Total, len(got.Entries)} != want {
				t.Errorf("%s: %d of %d, want %v", query, len(got.Entries), got.Total, want)
			}
		}
		for _, query := range []string{"limit=0", "limit=501", "offset=-1", "since=yesterday", "user_id=7", "decision=maybe"} {
			name, _, _ := strings.Cut(query, "=")
			manager.Get("/api/audit?"+query).Want(http.StatusUnprocessableEntity, `"loc":["query","`+name+`"]`)
		}
	})

	t.Run("the page", func(t *testing.T) {
		body := manager.Get("/audit?user=ada").Want(http.StatusOK, `href="/rollouts/7"`, `href="/keys?q=web%2F01"`, "1–2 of 2",
			`href="/audit/export.csv?user=ada"`, "&lt;script&gt;").Body
		if strings.Contains(body, "<script>alert") || strings.Contains(body, "hunter2") {
			t.Errorf("markup or a password got through: %s", body)
		}
		manager.Get("/audit?action=inventory.refresh&page=9").Want(http.StatusOK, "51–60 of 60", `href="/minions/db-0"`)
		manager.Get("/audit?result=failed&resource=rollout:7").Want(http.StatusOK, "1–1 of 1")
		manager.Get("/audit?from=soon").Want(http.StatusUnprocessableEntity, "is not a date")

		_, err := env.Audit.Intend(t.Context(), env.DB, permit.System(), audit.Action{Name: "key.delete"})
		apptest.Must(t, err)
		_, err = env.DB.Exec(t.Context(), "UPDATE audit_leases SET expires_at = now()")
		apptest.Must(t, err)
		manager.Get("/audit?result=interrupted").Want(http.StatusOK, "1–1 of 1", "may or may not have happened")
	})

	t.Run("dates are days in the viewer's zone", func(t *testing.T) {
		defer manager.Header.Del("Cookie")
		for _, test := range []struct{ zone, day, want string }{
			{"UTC", "2020-03-01", "1–2 of 2"},
			{"Europe/Berlin", "2020-03-01", "1 Mar 2020 23:59:59"},
			{"Europe/Berlin", "2020-03-01", "1–1 of 1"},
			{"Europe/Berlin", "2020-03-02", "2 Mar 2020 00:00:00"},
			// Here the 8th had no midnight.
			{"America/Santiago", "2019-09-07", "1–50 of 60"},
			{"America/Santiago", "2019-09-08", "Nothing matches"},
		} {
			manager.Header.Set("Cookie", "saltern_zone="+test.zone)
			manager.Get("/audit?from="+test.day+"&to="+test.day).Want(http.StatusOK, test.want)
		}
	})

	t.Run("exports", func(t *testing.T) {
		if rows := auditSheet(t, manager.Get("/audit/export.csv?action=inventory.refresh&page=2")); len(rows) != 60 {
			t.Errorf("%d rows", len(rows))
		}
		row := auditSheet(t, manager.Get("/audit/export.csv?action=patch.apply"))[0]
		for heading, want := range map[string]string{"at": "2020-03-01T23:00:00Z", "username": "ada", "via": "password", "address": "192.0.2.7",
			"minions": "'" + hostile, "change_reference": "'" + hostile, "message": "'" + hostile, "outcome": "failed",
			"arguments": `{"note":"` + hostile + `","password":"[REDACTED]"}`} {
			if row[heading] != want {
				t.Errorf("%s is %q, want %q", heading, row[heading], want)
			}
		}
		for _, path := range []string{"/audit/export.jsonl", "/api/audit/export"} {
			reply := manager.Get(path + "?user=ada").Want(http.StatusOK)
			var references []string
			for line := range strings.Lines(reply.Body) {
				var entry struct {
					Reference string `json:"change_reference"`
				}
				apptest.Must(t, json.Unmarshal([]byte(line), &entry))
				references = append(references, entry.Reference)
			}
			if !slices.Equal(references, []string{hostile, ""}) || reply.Header.Get("Content-Type") != "application/jsonl; charset=utf-8" {
				t.Errorf("%s: %v %s", path, reply.Header, reply.Body)
			}
		}
		manager.Get("/api/audit?action=audit.export&user=manager&outcome=succeeded").Want(http.StatusOK, `"total":4`, "Exported 60 rows.")
	})

	t.Run("a viewer is refused", func(t *testing.T) {
		viewer := site.As(t, "viewer")
		for _, path := range []string{"/audit", "/audit/verify", "/audit/export.csv", "/audit/export.jsonl", "/api/audit", "/api/audit/export"} {
			viewer.Get(path).Want(http.StatusForbidden)
		}
		viewer.Form("/audit/verify", nil).Want(http.StatusForbidden)
		viewer.JSON(http.MethodPost, "/api/audit/verify", nil).Want(http.StatusForbidden)
		manager.Get("/api/audit?user=viewer&outcome=refused&resource=audit:log").Want(http.StatusOK, `"total":5`)
	})

	t.Run("verifying", func(t *testing.T) {
		manager.Get("/audit/verify").Want(http.StatusOK, "Not verified yet")
		manager.Form("/audit/verify", url.Values{"head": {"oops"}}).Want(http.StatusUnprocessableEntity, "64 hexadecimal", `value="oops"`)
		manager.Form("/audit/verify", nil).Want(http.StatusSeeOther)
		head := regexp.MustCompile(`<code>([0-9a-f]{64})</code>`).FindStringSubmatch(manager.Get("/audit/verify").Want(http.StatusOK, "is intact").Body)[1]
		manager.JSON(http.MethodPost, "/api/audit/verify", map[string]string{"head": head}).Want(http.StatusOK, `"intact":true`, `"problems":[]`)

		id := apptest.Scalar[int](t, env.DB, "SELECT id FROM audit_log WHERE action = 'patch.apply'")
		_, err := env.DB.Exec(t.Context(), "SET LOCAL session_replication_role = replica; UPDATE audit_log SET username = 'bob' WHERE action = 'patch.apply'")
		apptest.Must(t, err)
		manager.Form("/audit/verify", url.Values{"head": {strings.Repeat("a", 64)}}).Want(http.StatusSeeOther)
		manager.Get("/audit/verify").Want(http.StatusOK, "has been altered: 2 problems", fmt.Sprintf("Record %d was edited.", id), "The earlier head is not in the chain")
		manager.JSON(http.MethodPost, "/api/audit/verify", nil).Want(http.StatusOK, `"intact":false`, fmt.Sprintf(`"kind":"edited","record":%d`, id))
	})
}

func TestABrokenAuditExportIsNotAWholeFile(t *testing.T) {
	t.Parallel()
	env := apptest.Start(t, apptest.Options{Stopped: true})
	manager := webtest.Serve(t, env.Console, web.Options{}).As(t, "manager")
	// The oldest row cannot be read, and is reached only after a batch has been sent.
	_, err := env.DB.Exec(t.Context(), `INSERT INTO audit_log (at, action, outcome, args)
		SELECT now(), 'filler', 'succeeded', CASE WHEN n = 1 THEN '[]'::jsonb END FROM generate_series(1, 600) n`)
	apptest.Must(t, err)
	for _, path := range []string{"/audit/export.csv", "/audit/export.jsonl", "/api/audit/export"} {
		if err := manager.Download(path + "?action=filler"); err == nil {
			t.Errorf("%s ended as if it were whole", path)
		}
	}
	manager.Get("/api/audit?action=audit.export&outcome=failed").Want(http.StatusOK, `"total":3`, "Broke off after 500 rows.")
}
