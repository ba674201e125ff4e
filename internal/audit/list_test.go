package audit_test

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/postgres/pgtest"
)

func TestFilters(t *testing.T) {
	t.Parallel()
	db, start := pgtest.New(t), time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)
	now := start
	log := audit.NewLog(db, func() time.Time { now = now.Add(time.Hour); return now }, nil)
	bob := admin(t)
	bob.Username = "bob"
	record(t, log, db, audit.Action{Name: "key.accept", Resource: "a", Master: "east", Minions: []string{"web-1"}})
	_ = log.Refuse(t.Context(), bob, audit.Action{Name: "key.delete", Resource: "b", Minions: []string{"web-10"}}, fault.New(fault.Forbidden, "", ""))
	record(t, log, db, audit.Action{Name: "patch.apply", Resource: "c", Master: "west", Minions: []string{"db", "web-1"}, ChangeReference: "CHG_1"})
	for name, test := range map[string]struct {
		query audit.Query
		want  []string
	}{
		"user id":      {audit.Query{UserID: bob.UserID}, []string{"b"}},
		"username":     {audit.Query{Username: "ada"}, []string{"a", "c"}},
		"action":       {audit.Query{Action: "key.accept"}, []string{"a"}},
		"resource":     {audit.Query{Resource: "c"}, []string{"c"}},
		"minion":       {audit.Query{Minion: "web-1"}, []string{"a", "c"}},
		"master":       {audit.Query{Master: "west"}, []string{"b", "c"}},
		"outcome":      {audit.Query{Result: audit.Refused}, []string{"b"}},
		"allowed":      {audit.Query{Allowed: new(true)}, []string{"a", "c"}},
		"search":       {audit.Query{Search: "chg_"}, []string{"c"}},
		"no wildcards": {audit.Query{Search: "%"}, nil},
		"not text":     {audit.Query{Search: "\x00\xff", Username: "\x00", Master: "\xff"}, nil},
		"times":        {audit.Query{Since: start.Add(2 * time.Hour), Until: start.Add(3 * time.Hour)}, []string{"b"}},
		"page":         {audit.Query{Page: postgres.Page{Limit: 1, Offset: 2}}, []string{"a"}},
	} {
		t.Run(name, func(t *testing.T) { wantResources(t, list(t, log, test.query), test.want...) })
	}
}

func TestAScopedReaderSeesNothingOfOtherMinions(t *testing.T) {
	t.Parallel()
	log, db := newLog(t)
	web, both := []string{"web-01"}, []string{"web-01", "db-01"}
	record(t, log, db,
		audit.Action{Name: "auth.login", Resource: "user:ada"},
		audit.Action{Name: "inventory.refresh", Resource: "minion:web-01", Minions: web},
		audit.Action{Name: "key.accept", Resource: "key:web-01", Minions: web, Args: map[string]any{"bucket": "pending"}},
		audit.Action{Name: "patch.apply", Resource: "rollout:1", Minions: web},
		audit.Action{Name: "salt.run", Resource: "salt:test.ping", Minions: web, Args: map[string]any{"target": "* and not db-01"}},
		audit.Action{Name: "key.delete", Resource: "key:db-01", Minions: []string{"db-01"}},
		audit.Action{Name: "patch.dry_run", Resource: "rollout:2", Minions: both},
		audit.Action{Name: "patch.setup", Resource: "minion:db-01", Minions: web},
		audit.Action{Name: "fleet.poll", Resource: "master:east", Minions: web},
		audit.Action{Name: "group.create", Resource: "group:g", Args: map[string]any{"ids": both}},
	)
	for name, test := range map[string]struct{ permissions, want []string }{
		"no minions":        {nil, []string{"user:ada"}},
		"web minions":       {[]string{"view:minion:web-*"}, []string{"user:ada", "minion:web-01"}},
		"all keys":          {[]string{"view:key:*"}, []string{"user:ada", "key:web-01", "key:db-01"}},
		"everything on web": {[]string{"*:*:web-*"}, []string{"user:ada", "minion:web-01", "key:web-01", "rollout:1", "salt:test.ping"}},
	} {
		t.Run(name, func(t *testing.T) {
			reader := holding(t, append(test.permissions, "view:audit:*")...)
			entries, total, err := log.List(t.Context(), reader, audit.Query{})
			must(t, err)
			wantResources(t, entries, test.want...)
			if total != len(test.want) {
				t.Errorf("the total is %d", total)
			}
			export, err := log.StartExport(t.Context(), reader, audit.Query{}, "csv")
			must(t, err)
			var exported []audit.Entry
			must(t, export.Each(t.Context(), func(entry audit.Entry) error { exported = append(exported, entry); return nil }))
			wantResources(t, exported, test.want...)
			if _, err := log.Check(t.Context(), reader, ""); !fault.Is(err, fault.Forbidden) {
				t.Errorf("verifying: %v", err)
			}
			if _, _, err := log.LastCheck(t.Context(), reader); !fault.Is(err, fault.Forbidden) {
				t.Errorf("the last verification: %v", err)
			}
		})
	}

	entries, _, err := log.List(t.Context(), holding(t, "view:audit:*", "*:*:web-*"), audit.Query{})
	must(t, err)
	if text := fmt.Sprint(entries); strings.Contains(text, "db-01") || !strings.Contains(text, "withheld") || !strings.Contains(text, "bucket:pending") {
		t.Errorf("the arguments are not as scoped: %s", text)
	}
	reader := holding(t, "view:audit:*", "view:minion:web-*")
	if _, total, err := log.List(t.Context(), reader, audit.Query{Search: "db-01"}); total != 0 || err != nil {
		t.Errorf("a search counts %d hidden entries: %v", total, err)
	}
	choices, err := log.Choices(t.Context(), reader)
	must(t, err)
	if want := (audit.Choices{Usernames: []string{"ada"}, Actions: []string{"auth.login", "inventory.refresh"}}); !reflect.DeepEqual(choices, want) {
		t.Errorf("the choices are %+v", choices)
	}
	if _, _, err := log.List(t.Context(), holding(t, "view:minion:*", "view:key:*"), audit.Query{}); !fault.Is(err, fault.Forbidden) {
		t.Errorf("without view:audit: %v", err)
	}
}

func TestAnExportHasEveryMatchAndIsAudited(t *testing.T) {
	t.Parallel()
	log, db := newLog(t)
	const matches = 1003
	must(t, db.Tx(t.Context(), func(tx pgx.Tx) error {
		exec(t, tx, fmt.Sprintf(`INSERT INTO audit_log (at, action, outcome)
			SELECT now(), CASE WHEN n <= %d THEN 'wanted' ELSE 'other' END, 'succeeded' FROM generate_series(1, 1010) n`, matches))
		return nil
	}))
	query := audit.Query{Action: "wanted", Page: postgres.Page{Limit: 5}}
	export, err := log.StartExport(t.Context(), admin(t), query, "csv")
	must(t, err)
	next := int64(matches)
	must(t, export.Each(t.Context(), func(entry audit.Entry) error {
		if entry.ID != next {
			return fmt.Errorf("got entry %d, want %d", entry.ID, next)
		}
		if next--; next%400 == 0 {
			record(t, log, db, audit.Action{Name: "wanted"})
		}
		return nil
	}))

	export, err = log.StartExport(t.Context(), admin(t), query, "jsonl")
	must(t, err)
	gone := errors.New("the client has gone")
	if err := export.Each(t.Context(), func(audit.Entry) error { return gone }); !errors.Is(err, gone) {
		t.Errorf("a broken export: %v", err)
	}
	if _, err := log.StartExport(t.Context(), holding(t), query, "csv"); !fault.Is(err, fault.Forbidden) {
		t.Errorf("without view:audit: %v", err)
	}
	var got []string
	for _, entry := range list(t, log, audit.Query{Action: "audit.export"}) {
		got = append(got, fmt.Sprintf("%s %v %s", entry.Result, entry.Args, entry.Message))
	}
	if want := []string{
		"refused map[filters:map[action:wanted] format:csv] You need the permission view:audit.",
		"failed map[filters:map[action:wanted] format:jsonl] Broke off after 0 rows.",
		"succeeded map[filters:map[action:wanted] format:csv] Exported 1003 rows.",
	}; next != 0 || !reflect.DeepEqual(got, want) {
		t.Errorf("%d entries were left out; recorded %q", next, got)
	}
}
