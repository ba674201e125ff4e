package postgres_test

import (
	"bufio"
	"errors"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/saltern/saltern/internal/postgres"
)

func embeddedIn(dir string) postgres.EmbeddedOptions {
	return postgres.EmbeddedOptions{DataDir: dir, Logger: slog.New(slog.DiscardHandler)}
}

func connect(t *testing.T, dir string) (*postgres.DB, func()) {
	t.Helper()
	server, err := postgres.StartEmbedded(t.Context(), embeddedIn(dir))
	must(t, err)
	db, err := postgres.Open(t.Context(), server.URL())
	must(t, err)
	return db, func() {
		db.Close()
		server.Stop()
	}
}

func TestTheEmbeddedServerKeepsItsDataToItself(t *testing.T) {
	t.Parallel()
	// Too long for a socket's path, with awkward characters, under a folder that only we may enter.
	dir := filepath.Join(t.TempDir(), strings.Repeat("it's a long, näme ", 8))
	db, stop := connect(t, dir)
	_, err := db.Exec(t.Context(), "CREATE TABLE kept AS SELECT 'É' AS letter")
	must(t, err)
	if addresses := scalar[string](t, db, "SHOW listen_addresses"); addresses != "" {
		t.Errorf("the server listens on %q", addresses)
	}
	if _, err := postgres.StartEmbedded(t.Context(), embeddedIn(dir)); !errors.Is(err, postgres.ErrInUse) {
		t.Errorf("a second server on the folder gave %v", err)
	}

	pidFile, err := os.ReadFile(filepath.Join(dir, "postgres", "postmaster.pid"))
	must(t, err)
	pid, err := strconv.Atoi(strings.Fields(string(pidFile))[0])
	must(t, err)
	started := scalar[string](t, db, "SELECT pg_postmaster_start_time()::text")
	must(t, syscall.Kill(pid, syscall.SIGQUIT))
	eventually(t, "the crashed server to be restarted", func() bool {
		var again string
		return db.QueryRow(t.Context(), "SELECT pg_postmaster_start_time()::text").Scan(&again) == nil && again != started
	})
	stop()

	db, stop = connect(t, dir)
	defer stop()
	if letter := scalar[string](t, db, "SELECT lower(letter) FROM kept"); letter != "é" {
		t.Errorf("read back %q, want é", letter)
	}
}

func TestTheEmbeddedServerRunsUnprivilegedAndDiesWithItsParent(t *testing.T) {
	t.Parallel()
	// The test's own folders are closed to other users.
	home, err := os.MkdirTemp("", "saltern-unprivileged-")
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(home) })
	self, err := os.Executable()
	must(t, err)
	program, dir := filepath.Join(home, "child"), filepath.Join(home, "data")
	must(t, exec.CommandContext(t.Context(), "install", "-m", "755", self, program).Run())

	child := exec.CommandContext(t.Context(), program)
	child.Dir, child.Env = home, append(os.Environ(), childDataDir+"="+dir)
	if os.Geteuid() == 0 {
		const nobody = 65534
		must(t, os.Chown(home, nobody, nobody))
		child.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	output, err := child.StdoutPipe()
	must(t, err)
	must(t, child.Start())
	if line, _ := bufio.NewReader(output).ReadString('\n'); line != "ready\n" {
		t.Fatalf("the child said %q", line)
	}

	must(t, child.Process.Kill())
	_ = child.Wait()
	eventually(t, "the orphaned server to stop", func() bool {
		_, err := os.Stat(filepath.Join(dir, "postgres", "postmaster.pid"))
		return os.IsNotExist(err)
	})
	_, stop := connect(t, dir)
	stop()
}

func TestTheEmbeddedServerSaysWhatIsMissing(t *testing.T) {
	t.Parallel()
	options := embeddedIn(t.TempDir())
	options.BinDir = t.TempDir()
	if _, err := postgres.StartEmbedded(t.Context(), options); err == nil || !strings.Contains(err.Error(), "does not hold PostgreSQL's initdb") {
		t.Errorf("without programs: %v", err)
	}

	options.BinDir = ""
	must(t, os.Mkdir(filepath.Join(options.DataDir, "postgres"), 0o700))
	must(t, os.WriteFile(filepath.Join(options.DataDir, "postgres", "PG_VERSION"), []byte("99\n"), 0o600))
	if _, err := postgres.StartEmbedded(t.Context(), options); err == nil || !strings.Contains(err.Error(), "install PostgreSQL 99") {
		t.Errorf("with another version's data: %v", err)
	}
}
