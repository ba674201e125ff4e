package audit_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/postgres"
)

type line struct {
	Level, Hash, Username, Resource, Outcome string
	Position, ID                             int
	Args                                     map[string]any `json:"args_json"`
}

// stream is a log stream that every replica writes to.
type stream struct {
	mu    sync.Mutex
	lines []line
	// failAt makes the write of that position fail, once.
	failAt int
}

func (s *stream) Write(text []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var written line
	if err := json.Unmarshal(text, &written); err != nil {
		return 0, err
	}
	if written.Position == s.failAt {
		s.failAt = 0
		return 0, errors.New("disk full")
	}
	s.lines = append(s.lines, written)
	return len(text), nil
}

func (s *stream) replica(t *testing.T, db *postgres.DB) (stop func()) {
	return run(t, audit.NewLog(db, time.Now, slog.New(slog.NewJSONHandler(s, nil))), db)
}

func (s *stream) await(t *testing.T, count int) (lines []line) {
	t.Helper()
	apptest.Eventually(t, fmt.Sprint(count, " lines"), func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		lines = slices.Clone(s.lines)
		return len(lines) >= count
	})
	return lines
}

func TestEachCommittedRecordIsCopiedOnce(t *testing.T) {
	t.Parallel()
	log, db := newLog(t)
	out := &stream{failAt: 10}
	stops := []func(){out.replica(t, db), out.replica(t, db)}

	slow, err := db.Begin(t.Context())
	must(t, err)
	defer func() { _ = slow.Rollback(t.Context()) }()
	record(t, log, slow, audit.Action{Resource: "committed late"})
	undone, err := db.Begin(t.Context())
	must(t, err)
	defer func() { _ = undone.Rollback(t.Context()) }()
	record(t, log, undone, audit.Action{Resource: "rolled back"})
	for range 20 {
		record(t, log, db, audit.Action{Resource: "ordinary"})
	}
	out.await(t, 20)
	must(t, undone.Rollback(t.Context()))
	must(t, slow.Commit(t.Context()))
	out.await(t, 21)

	for _, stop := range stops {
		stop()
	}
	intent, err := log.Intend(t.Context(), db, admin(t), audit.Action{Resource: "while down", Args: map[string]any{"token": "x"}})
	must(t, err)
	must(t, log.Finish(t.Context(), db, intent, audit.Success("")))
	stop := out.replica(t, db)
	out.await(t, 23)
	stop()

	lines := out.await(t, 23)
	want := append(slices.Repeat([]string{"ordinary succeeded"}, 20), "committed late succeeded", "while down open", "while down succeeded")
	if len(lines) != len(want) {
		t.Fatalf("%d lines: %+v", len(lines), lines)
	}
	for i, got := range lines {
		if got.Position != i+1 || got.Resource+" "+got.Outcome != want[i] || got.Username != "ada" {
			t.Errorf("line %d is %+v, want %s", i+1, got, want[i])
		}
	}
	if last := lines[22]; last.Hash != verify(t, db, "").Head || last.ID != int(intent) || last.Args["token"] != "[REDACTED]" {
		t.Errorf("the last line is %+v", last)
	}
}

func TestACutTailDoesNotSilenceTheCopy(t *testing.T) {
	t.Parallel()
	log, db := fiveRecords(t)
	out := &stream{}
	stop := out.replica(t, db)
	out.await(t, 5)
	stop()
	tamper(t, db, "DELETE FROM audit_log WHERE id > 1; DELETE FROM audit_chain WHERE record > 1")
	record(t, log, db, audit.Action{Resource: "after the cut"})
	out.replica(t, db)
	if lines := out.await(t, 8); lines[5].Level != "ERROR" || lines[7].Resource != "after the cut" {
		t.Errorf("%+v", lines[5:])
	}
}
