package main

import (
	"log/slog"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
)

func TestAuditVerify(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	db, closeDatabase, err := openDatabase(t.Context(), "", postgres.EmbeddedOptions{DataDir: dir, Disposable: true, Logger: slog.New(slog.DiscardHandler)})
	apptest.Must(t, err)
	defer closeDatabase()
	for range 3 {
		apptest.Must(t, audit.NewLog(db, time.Now, nil).Record(t.Context(), db, permit.System(), audit.Action{Name: "user.create"}, audit.Success("")))
	}
	verify := func(head *string, wantFailure bool, want string) string {
		t.Helper()
		var out strings.Builder
		command := auditVerifyCommand{Head: head}
		command.DataDir = dir
		err := command.Run(t.Context(), &out)
		if err != nil {
			out.WriteString(err.Error())
		}
		if (err != nil) != wantFailure || !strings.Contains(out.String(), want) {
			t.Fatalf("got %q (%v), want %q", out.String(), err, want)
		}
		return out.String()
	}
	tamper := func(sql string) {
		_, err := db.Exec(t.Context(), "SET LOCAL session_replication_role = replica; "+sql)
		apptest.Must(t, err)
	}

	head := regexp.MustCompile(`Head: (\w{64})\n`).FindStringSubmatch(verify(nil, false, "3 records is intact"))[1]
	verify(&head, false, "holds the earlier head")
	verify(new(""), true, "--head is empty")
	tamper("DELETE FROM audit_log WHERE id = 3; DELETE FROM audit_chain WHERE record = 3")
	verify(nil, false, "2 records is intact")
	verify(&head, true, "the tail was cut")
	tamper("UPDATE audit_log SET action = 'auth.login' WHERE id = 1")
	verify(nil, true, "Record 1 was edited.")
}
