package backup_test

import (
	"archive/zip"
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/backup"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/postgres/pgtest"
)

func open(t *testing.T, path string) *backup.File {
	t.Helper()
	file, err := backup.Open(path)
	apptest.Must(t, err)
	t.Cleanup(func() { _ = file.Close() })
	return file
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want an error with %q", err, text)
	}
}

func TestOnlyAWholeBackupOfAKnownSchemaOpens(t *testing.T) {
	t.Parallel()
	db, dir := pgtest.New(t), t.TempDir()
	path := filepath.Join(dir, "backup.zip")
	apptest.Must(t, backup.Write(t.Context(), db, "", path))
	if info, err := os.Stat(path); err != nil || info.Mode() != 0o600 {
		t.Fatalf("the file is %v (%v)", info, err)
	}
	open(t, path)
	whole, err := os.ReadFile(path)
	apptest.Must(t, err)
	flipped := slices.Clone(whole)
	flipped[len(whole)/2] ^= 1
	for name, content := range map[string][]byte{"empty": nil, "text": []byte("-- PostgreSQL database dump"), "half": whole[:len(whole)/2],
		"a byte short": whole[:len(whole)-1], "a flipped bit": flipped, "sent as text": bytes.ReplaceAll(whole, []byte("\n"), []byte("\r\n"))} {
		bad := filepath.Join(t.TempDir(), name)
		apptest.Must(t, os.WriteFile(bad, content, 0o600))
		_, err := backup.Open(bad)
		wantError(t, err, name+" is damaged")
	}

	exec(t, db, "INSERT INTO goose_db_version (version_id, is_applied) VALUES (99999, true)")
	apptest.Must(t, backup.Write(t.Context(), db, "", path))
	_, err = backup.Open(path)
	wantError(t, err, "newer release")
}

func TestAFailedBackupLeavesTheEarlierFileAlone(t *testing.T) {
	t.Parallel()
	db, dir := pgtest.New(t), t.TempDir()
	path := filepath.Join(dir, "backup.zip")
	apptest.Must(t, os.WriteFile(path, []byte("earlier"), 0o600))
	exec(t, db, "CREATE ROLE half_reader LOGIN; GRANT SELECT ON goose_db_version TO half_reader")
	limited, err := postgres.Open(t.Context(), db.Config().ConnString()+" user=half_reader password='a secret' pool_max_conns=2")
	apptest.Must(t, err)
	defer limited.Close()
	wantError(t, backup.Write(t.Context(), limited, "", path), "permission denied")
	wantError(t, backup.Write(t.Context(), db, dir, path), "--postgres-bin-dir")
	entries, _ := os.ReadDir(dir)
	if content, _ := os.ReadFile(path); len(entries) != 1 || string(content) != "earlier" {
		t.Errorf("the folder holds %v, and the file %.20q", entries, content)
	}
}

func TestRestoreRefusesADatabaseWithData(t *testing.T) {
	t.Parallel()
	db, path := pgtest.New(t), filepath.Join(t.TempDir(), "backup.zip")
	apptest.Must(t, backup.Write(t.Context(), db, "", path))
	_, err := open(t, path).Restore(t.Context(), db, backup.Options{})
	wantError(t, err, "not empty")
}

func TestMarkRestoredRefusesAConsoleOrATransactionButNotAPoolersIdleConnection(t *testing.T) {
	t.Parallel()
	ctx, env := t.Context(), apptest.Start(t, apptest.Options{})
	apptest.Eventually(t, "the console", func() bool {
		running, err := postgres.RunningMarks(ctx, env.DB)
		return err == nil && len(running) == 1
	})
	_, err := backup.MarkRestored(ctx, env.DB, backup.Options{})
	wantError(t, err, "in use")
	env.Stop()

	other, err := pgx.ConnectConfig(ctx, env.DB.Config().ConnConfig)
	apptest.Must(t, err)
	defer func() { _ = other.Close(ctx) }()
	_, err = other.Exec(ctx, "BEGIN")
	apptest.Must(t, err)
	_, err = backup.MarkRestored(ctx, env.DB, backup.Options{})
	wantError(t, err, "in use")

	// This is how PgBouncer leaves a connection whose client has gone.
	for _, statement := range []string{"ROLLBACK", "DISCARD ALL"} {
		_, err = other.Exec(ctx, statement)
		apptest.Must(t, err)
	}
	_, err = backup.MarkRestored(ctx, env.DB, backup.Options{})
	apptest.Must(t, err)
}

// halved rewrites a backup with good checksums around half of its dump.
func halved(t *testing.T, path string) string {
	t.Helper()
	in, err := zip.OpenReader(path)
	apptest.Must(t, err)
	defer func() { _ = in.Close() }()
	var rewritten bytes.Buffer
	out := zip.NewWriter(&rewritten)
	for _, file := range in.File {
		content, err := fs.ReadFile(in, file.Name)
		apptest.Must(t, err)
		if file.Name == "database.dump" {
			content = content[:len(content)/2]
		}
		entry, err := out.Create(file.Name)
		apptest.Must(t, err)
		_, err = entry.Write(content)
		apptest.Must(t, err)
	}
	apptest.Must(t, out.Close())
	apptest.Must(t, os.WriteFile(path+".half", rewritten.Bytes(), 0o600))
	return path + ".half"
}

func TestARestoreThatBrokeOffKeepsConsolesOutUntilItIsRepeated(t *testing.T) {
	t.Parallel()
	db, path := pgtest.Empty(t), filepath.Join(t.TempDir(), "backup.zip")
	apptest.Must(t, backup.Write(t.Context(), pgtest.New(t), "", path))
	_, err := open(t, halved(t, path)).Restore(t.Context(), db, backup.Options{})
	wantError(t, err, "pg_restore")
	wantError(t, backup.RequireFinished(t.Context(), db), "did not finish")
	_, err = backup.MarkRestored(t.Context(), db, backup.Options{})
	wantError(t, err, "restore it first")
	_, err = open(t, path).Restore(t.Context(), db, backup.Options{})
	apptest.Must(t, err)
	apptest.Must(t, backup.RequireFinished(t.Context(), db))
}

func TestABackupWithRiversTablesRestoresWithoutThem(t *testing.T) {
	t.Parallel()
	old := pgtest.Released(t, 32, "CREATE TYPE river_job_state AS ENUM ('available'); CREATE TABLE river_job AS SELECT 'available'::river_job_state AS state")
	db, path := pgtest.Empty(t), filepath.Join(t.TempDir(), "backup.zip")
	apptest.Must(t, backup.Write(t.Context(), old, "", path))
	_, err := open(t, path).Restore(t.Context(), db, backup.Options{})
	apptest.Must(t, err)
	if apptest.Scalar[bool](t, db, "SELECT to_regclass('river_job') IS NOT NULL") {
		t.Error("River's tables came back")
	}
}
