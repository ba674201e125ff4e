package main

import (
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/alecthomas/kong"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/saltsim"
)

func runCommand(t *testing.T, args ...string) (string, error) {
	t.Helper()
	var out strings.Builder
	command, err := newParser(t.Context(), &out).Parse(args)
	if err == nil {
		err = command.Run()
	}
	return out.String(), err
}

func parseServe(t *testing.T, config string) serveCommand {
	t.Helper()
	command, err := newParser(t.Context(), io.Discard).Parse([]string{"serve", "--config", doctorFile(t, config)})
	apptest.Must(t, err)
	return command.Selected().Target.Interface().(serveCommand)
}

func TestABadSettingIsNamedWithItsFix(t *testing.T) {
	t.Parallel()
	good := []string{"serve", "--salt-url=https://127.0.0.1:1", "--salt-username=saltern", "--salt-password-file", doctorFile(t, "secret"),
		"--listen=127.0.0.1:0", "--data-dir", doctorFile(t, "a file, so that no database can start")}
	for setting, fix := range map[string]string{
		"--listen=8080":                    "such as 127.0.0.1:8080",
		"--listen=":                        "such as 127.0.0.1:8080",
		"--log-level=loud":                 "debug, info, warn or error",
		"--session-idle=1d":                "such as 90s",
		"--dry-run-validity=0s":            "more than zero",
		"--salt-url=salt:8000":             "https address",
		"--salt-ca-file=" + os.DevNull:     "no PEM certificate",
		"--salt-minion-timeout=5m":         "raise one",
		"--salt-max-attempts=0":            "at least 1",
		"--salt-max-attempts=many":         "whole number",
		"--salt-backoff-factor=NaN":        "at least 1",
		"--salt-max-reply-mb=999999999999": "from 1 to",
		"--salt-user-agent=a\nb":           "one line",
		"--salt-eauth=":                    "one line",
		"--patch-state=a b":                "such as patch.apply",
		"--patch-status-function=status":   "module.function",
		"--oidc-name=Acme":                 "--oidc-issuer",
		"--database-url=mysql://db":        "postgres://",
	} {
		name, _, _ := strings.Cut(setting, "=")
		if _, err := runCommand(t, append(slices.Clone(good), setting)...); err == nil || !strings.Contains(err.Error(), name) || !strings.Contains(err.Error(), fix) {
			t.Errorf("%s gave %v, want its name and %q", setting, err, fix)
		}
	}
}

func TestAMistakeInTheConfigFileIsNamedWithItsLine(t *testing.T) {
	t.Parallel()
	for line, want := range map[string]string{
		"read-onyl: true":        "did you mean read-only?",
		"Read-Only: true":        "did you mean read-only?",
		"salt:\n  url: x":        `no setting "salt"`,
		"force: true":            `no setting "force"`,
		"config: other.yaml":     `no setting "config"`,
		"salt-password: hunter2": "set SALTERN_SALT_PASSWORD in the environment",
		"log_level: warn":        "set twice",
		"listen:":                "no value",
		"read-only:":             "no value",
		"read-only: maybe":       "must be true",
		"session-idle: 30":       "such as 90s",
		"listen: [a, b]":         "one value",
	} {
		_, err := runCommand(t, "serve", "--config", doctorFile(t, "log-level: info\n"+line+"\n"))
		if err == nil || !strings.Contains(err.Error(), "line 2 of") || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gave %v, want line 2 and %q", line, err, want)
		}
	}
}

func TestTheConfigFileIsReadAsItWasWritten(t *testing.T) {
	t.Parallel()
	serve := parseServe(t, "\uFEFFsalt_username: 0123\r\nsession-idle: &short 5m\r\nsession-lifetime: *short\r\noidc-scopes: [1.10, no]\r\n"+
		"public-url: null\r\n---\r\nread-only: yes\r\n")
	if serve.Salt.SaltUsername != "0123" || serve.SignIn.SessionLifetime != 5*time.Minute || serve.Network.PublicURL != "" ||
		!slices.Equal(serve.SignIn.OIDCScopes, []string{"1.10", "no"}) || !serve.Salt.ReadOnly {
		t.Errorf("got %+v", serve)
	}
}

func TestThePackagedConfigFileNamesOnlyRealSettings(t *testing.T) {
	t.Parallel()
	content, err := os.ReadFile("../../packaging/saltern.yaml")
	apptest.Must(t, err)
	const password = "p@ss/w:rd?#% +"
	uncommented := regexp.MustCompile(`(?m)^#(\w)`).ReplaceAllString(string(content), "$1")
	serve := parseServe(t, strings.ReplaceAll(uncommented, "/etc/saltern/database-password", doctorFile(t, password+"\n")))
	address, err := url.Parse(serve.DatabaseURL)
	apptest.Must(t, err)
	if got, _ := address.User.Password(); got != password || address.Host != "db.example.com" {
		t.Errorf("the database URL is %s", serve.DatabaseURL)
	}
}

func TestASecretFileIsReadHoweverItWasSaved(t *testing.T) {
	t.Parallel()
	for content, want := range map[string]string{
		"é 1 \n": "é 1 ", "\uFEFFab\r\n\r\n": "ab", "\xff\xfea\x00b\x00\r\x00\n\x00": "ab",
		"\n": "", "# the password\nab\n": "", "a\x00b\x00": "",
	} {
		if got, err := readSecretFile(doctorFile(t, content)); got != want || (err != nil) != (want == "") {
			t.Errorf("%q gave %q, %v; want %q", content, got, err, want)
		}
	}
}

func TestAMisspeltVariableIsWarnedOfAndAnEmptyOneIsUnset(t *testing.T) {
	t.Parallel()
	p := startProgram(t, []string{"SALTERN_READ_ONYL=hunter2", "SALTERN_SESSION_IDLE=", "SALTERN_METRICS_TOKEN=x", "SALTERN_DATA_DIR=" + t.TempDir()}, "serve")
	_ = p.Wait() // it has no master
	if said := p.said(); strings.Count(said, "warning") != 1 || !strings.Contains(said, "did you mean SALTERN_READ_ONLY?") ||
		!strings.Contains(said, "--salt-url is not set") || strings.Contains(said, "hunter2") {
		t.Errorf("it said %q", said)
	}
}

func TestEveryExampleParses(t *testing.T) {
	t.Parallel()
	word := regexp.MustCompile(`"[^"]*"|[^\s\\]+`)
	for path, lines := range examples() {
		for _, line := range lines {
			line, _, _ = strings.Cut(line, " > ")
			command, err := kong.Trace(newParser(t.Context(), io.Discard), word.FindAllString(line, -1)[1:])
			apptest.Must(t, err)
			if command.Error != nil || path != "" && command.Selected().Path() != path {
				t.Errorf("%q is no example of %q (%v)", line, path, command.Error)
			}
		}
	}
}

func TestBashCompletesCommandsFlagsAndChoices(t *testing.T) {
	t.Parallel()
	script, err := runCommand(t, "completion", "bash")
	apptest.Must(t, err)
	self, err := filepath.Abs(os.Args[0])
	apptest.Must(t, err)
	for typed, want := range map[string]string{"d": "demo doctor", "user r": "reset reset-second-factor", "serve --listen :80 --tls": "--tls-cert-file --tls-key-file",
		"completion ''": "bash zsh fish", "comp": "completion", "serve --config ''": ""} {
		bash := exec.CommandContext(t.Context(), "bash", "-c",
			script+`COMP_WORDS=("$0" `+typed+`); COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _saltern; echo -n "${COMPREPLY[*]}"`, self)
		bash.Env = append(os.Environ(), asProgram+"=1")
		if got, err := bash.CombinedOutput(); err != nil || string(got) != want {
			t.Errorf("%q completes to %q (%v), want %q", typed, got, err, want)
		}
	}
}

func TestHealthPassesOnlyForAReadyConsoleWithTheRightCertificate(t *testing.T) {
	t.Parallel()
	var down atomic.Bool
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if down.Load() || r.URL.Path != "/readyz" {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	defer server.Close()
	health := func(certificate []byte) error {
		_, err := runCommand(t, "health", "--listen", server.Listener.Addr().String(), "--tls-cert-file", doctorFile(t, string(certificate)))
		return err
	}
	own := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	apptest.Must(t, health(own))
	other, err := saltsim.Start(saltsim.Options{})
	apptest.Must(t, err)
	defer other.Close()
	if err := health(other.CAPEM()); err == nil || !strings.Contains(err.Error(), "x509") {
		t.Errorf("another certificate gave %v", err)
	}
	down.Store(true)
	if err := health(own); err == nil || !strings.Contains(err.Error(), "503") {
		t.Errorf("a console that is not ready gave %v", err)
	}
}
