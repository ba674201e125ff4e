package postgres_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/postgres/pgtest"
)

// childDataDir turns the test binary into a process that runs a server until it is killed.
const childDataDir = "SALTERN_TEST_CHILD_DATA_DIR"

func TestMain(m *testing.M) {
	dir := os.Getenv(childDataDir)
	if dir == "" {
		pgtest.Main(m)
	}
	if _, err := postgres.StartEmbedded(context.Background(), postgres.EmbeddedOptions{DataDir: dir, Logger: slog.Default()}); err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
	fmt.Println("ready")
	time.Sleep(10 * time.Minute)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func scalar[T any](t *testing.T, conn postgres.Conn, sql string, args ...any) (value T) {
	t.Helper()
	must(t, conn.QueryRow(t.Context(), sql, args...).Scan(&value))
	return value
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
