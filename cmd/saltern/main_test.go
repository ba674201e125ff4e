package main

import (
	"bytes"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/postgres/pgtest"
	"github.com/saltern/saltern/internal/saltsim"
	"github.com/saltern/saltern/web/webtest"
)

// asProgram turns the test binary into saltern itself.
const asProgram = "RUN_AS_SALTERN"

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		main()
		return
	}
	pgtest.Main(m)
}

// program is a running saltern.
type program struct {
	*exec.Cmd
	mu     sync.Mutex
	output bytes.Buffer
}

func (p *program) Write(text []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.Write(text)
}

func (p *program) said() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.String()
}

func startProgram(t *testing.T, env []string, args ...string) *program {
	t.Helper()
	p := &program{Cmd: exec.CommandContext(t.Context(), os.Args[0], args...)}
	p.Env, p.Stdout, p.Stderr = append(env, asProgram+"=1", "PATH="+os.Getenv("PATH")), p, p
	p.Cancel = func() error { return p.Process.Signal(syscall.SIGTERM) }
	apptest.Must(t, p.Start())
	t.Cleanup(func() {
		_ = p.Wait()
		if t.Failed() {
			t.Log(p.said())
		}
	})
	return p
}

// await returns the first group of pattern, once the program has printed it.
func (p *program) await(t *testing.T, pattern string) string {
	t.Helper()
	compiled := regexp.MustCompile(pattern)
	apptest.Eventually(t, pattern, func() bool { return compiled.MatchString(p.said()) })
	return compiled.FindStringSubmatch(p.said())[1]
}

func (p *program) client(t *testing.T) *webtest.Client {
	t.Helper()
	return webtest.NewClient(t, p.await(t, `running at (\S+)\n`))
}

func (p *program) stop(t *testing.T) {
	t.Helper()
	apptest.Must(t, p.Cancel())
	apptest.Must(t, p.Wait())
}

func wantRefusal(t *testing.T, reason string, env []string, args ...string) {
	t.Helper()
	if p := startProgram(t, env, args...); p.Wait() == nil || !strings.Contains(p.said(), reason) {
		t.Errorf("saltern %v said %q, want a failure with %q", args, p.said(), reason)
	}
}

func awaitText(t *testing.T, client *webtest.Client, path, text string) {
	t.Helper()
	apptest.Eventually(t, text+" at "+path, func() bool { return strings.Contains(client.Get(path).Want(http.StatusOK).Body, text) })
}

func TestServeStartsWithSaltDownRecoversAndKeepsItsData(t *testing.T) {
	t.Parallel()
	sim, err := saltsim.Start(saltsim.Options{})
	apptest.Must(t, err)
	defer sim.Close()
	sim.Add(apptest.Host("web-01"))
	sim.StopAPI()
	dir := t.TempDir()
	caFile, passwordFile, data := filepath.Join(dir, "ca.pem"), filepath.Join(dir, "password"), filepath.Join(dir, "data")
	apptest.Must(t, os.WriteFile(caFile, sim.CAPEM(), 0o600))
	apptest.Must(t, os.WriteFile(passwordFile, []byte(sim.Password()+"\r\n"), 0o600))
	env := []string{"SALTERN_SALT_URL=" + sim.URL(), "SALTERN_SALT_PASSWORD_FILE=" + passwordFile, "SALTERN_SALT_CA_FILE=" + caFile}
	args := []string{"serve", "--listen=127.0.0.1:0", "--data-dir", data, "--salt-username", sim.Username(), "--log-level=debug", "--salt-initial-backoff=10ms"}

	first := startProgram(t, env, args...)
	admin, password := first.client(t), first.await(t, `with the password (\S+)\n`)
	admin.Get("/readyz").Want(http.StatusOK)
	admin.Get("/api/minions").Want(http.StatusUnauthorized)
	admin.Get("/metrics").Want(http.StatusUnauthorized)
	admin.SignIn("admin", password)
	awaitText(t, admin, "/minions", "Cannot read")
	admin.Get("/api/minions").Want(http.StatusOK, `"total":0`, `"is_stale":true`)

	apptest.Must(t, sim.StartAPI())
	awaitText(t, admin, "/api/patches", `"pending_count":2`)
	apptest.Eventually(t, "the warning to go", func() bool { return !strings.Contains(admin.Get("/minions").Body, "Cannot read") })
	admin.Get("/metrics").Want(http.StatusOK, `saltern_poller_last_success_timestamp_seconds{master="default",poller="keys"}`)
	wantRefusal(t, "another Saltern process", env, args...)
	wantRefusal(t, "real console's data", nil, "demo", "--listen=127.0.0.1:0", "--data-dir", data)
	first.stop(t)

	sim.StopAPI()
	second := startProgram(t, env, args...)
	admin = second.client(t)
	admin.SignIn("admin", password)
	admin.Get("/api/minions").Want(http.StatusOK, `"id":"web-01"`)
	if strings.Contains(second.said(), "password ") || strings.Contains(first.said(), sim.Password()) {
		t.Error("a password was printed again, or logged")
	}
}

func TestTheDemoHasAFleetAndASignInForEachRole(t *testing.T) {
	t.Parallel()
	data := t.TempDir()
	demo := startProgram(t, nil, "demo", "--listen=127.0.0.1:0", "--data-dir", data, "--minions=20")
	client, password := demo.client(t), demo.await(t, `with the password (\S+)\n`)
	client.Get("/login").Want(http.StatusOK, "Simulated.")
	for _, role := range []string{"viewer", "manager", "approver", "operator", "admin"} {
		client.SignIn(role, password)
		client.Get("/api/auth/me").Want(http.StatusOK, `"roles":["`+role+`"]`)
	}
	awaitText(t, client, "/api/minions", `"total":20`)
	demo.stop(t)

	wantRefusal(t, "belongs to the demo", nil, "serve", "--data-dir", data)
}

func TestServeNamesABadSettingAndNeverFallsBackToTheSimulator(t *testing.T) {
	t.Parallel()
	env := []string{"SALTERN_DATA_DIR=" + t.TempDir(), "SALTERN_SALT_USERNAME=saltern", "SALTERN_SALT_PASSWORD=secret"}
	wantRefusal(t, "--salt-url", env, "serve")
	wantRefusal(t, "https", env, "serve", "--salt-url=http://127.0.0.1:1")
	wantRefusal(t, "--public-url", env, "serve", "--salt-url=https://127.0.0.1:1", "--public-url=patch.example.com")
}

func TestFormulaWritesItsFilesAndKeepsASitesOwn(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	state := filepath.Join(dir, "patch", "apply.sls")
	apptest.Must(t, os.Mkdir(filepath.Dir(state), 0o700))
	apptest.Must(t, os.WriteFile(state, []byte("ours"), 0o600))
	wantRefusal(t, "--force", nil, "formula", dir)
	if entries, _ := os.ReadDir(dir); len(entries) != 1 {
		t.Errorf("a refused run wrote %v", entries)
	}

	apptest.Must(t, startProgram(t, nil, "formula", dir, "--force", "--salt-username=console").Wait())
	for name, text := range map[string]string{"patch/apply.sls": "patch-apply", "_modules/patchreport.py": "def status", aclFile: "    console:\n"} {
		if content, err := os.ReadFile(filepath.Join(dir, name)); err != nil || !strings.Contains(string(content), text) {
			t.Errorf("%s lacks %q (%v)", name, text, err)
		}
	}
}
