package saltsim_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/saltern/saltern/internal/saltsim"
)

// When imported, pepper makes Python's unverified TLS context the default. This
// start-up hook puts the verifying one in that context's place first.
const verifyTLS = "import ssl\nssl._create_stdlib_context = ssl.create_default_context\n"

// pepper runs Salt's own command-line client against a master, trusting only ca.
func pepper(t *testing.T, master *saltsim.Master, ca []byte, args ...string) (string, error) {
	t.Helper()
	// Debian renames the program.
	program, err := exec.LookPath("salt-pepper")
	if err != nil {
		program, err = exec.LookPath("pepper")
	}
	if err != nil {
		t.Fatal("pepper is not installed; on Debian or Ubuntu run: apt-get install salt-pepper")
	}
	home := t.TempDir()
	for name, content := range map[string][]byte{"ca.pem": ca, "sitecustomize.py": []byte(verifyTLS)} {
		if err := os.WriteFile(filepath.Join(home, name), content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	command := exec.CommandContext(t.Context(), program, args...)
	// Nothing is inherited, so no ~/.pepperrc or proxy can send it elsewhere.
	command.Env = []string{
		"HOME=" + home, "PYTHONPATH=" + home, "PYTHONWARNINGS=ignore",
		"SSL_CERT_FILE=" + filepath.Join(home, "ca.pem"), "SSL_CERT_DIR=" + home,
		"SALTAPI_URL=" + master.URL(), "SALTAPI_EAUTH=file", "SALTAPI_USER=" + master.Username(), "SALTAPI_PASS=" + master.Password(),
	}
	output, err := command.CombinedOutput()
	return string(output), err
}

func TestPepperLogsInAndRunsAJob(t *testing.T) {
	t.Parallel()
	a := start(t, saltsim.Options{}, patchable())
	output, err := pepper(t, a.Master, a.CAPEM(), "web*", "state.apply", "patch.apply")
	if err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	same(t, at(unmarshal(t, output), "return", 0, "web", "saltern_|-patch-apply_|-patch-apply_|-patched", "changes", "vim"), `{"old":"1","new":"2"}`)
	same(t, len(a.Applies("web")), `1`)
}

func TestPepperRefusesAnotherCA(t *testing.T) {
	t.Parallel()
	a, other := start(t, saltsim.Options{}, patchable()), start(t, saltsim.Options{})
	before := a.Stats().Requests
	output, err := pepper(t, a.Master, other.CAPEM(), "web*", "test.ping")
	if err == nil || !strings.Contains(output, "CERTIFICATE_VERIFY_FAILED") || a.Stats().Requests != before {
		t.Errorf("error %v after %d requests: %s", err, a.Stats().Requests-before, output)
	}
}
