package main

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/saltern/saltern/internal/app/apptest"
)

func TestAStatusFunctionThatReadOnlyIgnoresIsWarnedOf(t *testing.T) {
	t.Parallel()
	master := "salt-url: https://127.0.0.1:1\nsalt-username: saltern\nsalt-password-file: " + doctorFile(t, "secret") + "\n"
	for settings, want := range map[string]bool{
		"read-only: true\npatch-status-function: site.status": true,
		"read-only: true":                    false,
		"patch-status-function: site.status": false,
	} {
		var log strings.Builder
		_, err := parseServe(t, master+settings).Salt.masters(slog.New(slog.NewTextHandler(&log, nil)))
		apptest.Must(t, err)
		if warned := strings.Contains(log.String(), `WARN msg="--patch-status-function is ignored with --read-only: scans call patchreport.status`); warned != want {
			t.Errorf("%q logged %q", settings, log.String())
		}
	}
}

func TestTheUserAgentHasTheVersionUnlessItIsSet(t *testing.T) {
	t.Parallel()
	// A test binary has no release number.
	for settings, want := range map[string]string{"read-only: false": "Saltern/devel", "salt-user-agent: Probe": "Probe"} {
		if got := parseServe(t, settings).Salt.sharedConfig(nil).UserAgent; got != want {
			t.Errorf("%q gave %q, want %q", settings, got, want)
		}
	}
}

func TestAMasterHasItsOwnEnvironmentOrTheSharedOne(t *testing.T) {
	t.Parallel()
	account := "username: u, password_file: " + doctorFile(t, "secret")
	list := "masters:\n- {name: eu, url: 'https://127.0.0.1:1', " + account + "}\n- {name: us, url: 'https://127.0.0.1:2', env: us, " + account + "}\n"
	for settings, want := range map[string]string{"": "base", "salt-env: prod": "prod"} {
		masters, err := parseServe(t, list+settings).Salt.masters(slog.New(slog.DiscardHandler))
		apptest.Must(t, err)
		if eu, us := masters["eu"].Config().Env, masters["us"].Config().Env; eu != want || us != "us" {
			t.Errorf("%q gave %q and %q", settings, eu, us)
		}
	}
}
