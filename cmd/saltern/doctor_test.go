package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/saltsim"
)

func doctorFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	apptest.Must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func runDoctorWith(t *testing.T, config string) (string, error) {
	t.Helper()
	var out strings.Builder
	command, err := newParser(t.Context(), &out).Parse([]string{"doctor", "--config", doctorFile(t, config)})
	if err == nil {
		err = command.Run()
	}
	return out.String(), err
}

func TestDoctorChecksEveryMasterInTheConfigFile(t *testing.T) {
	t.Parallel()
	config := "listen: 127.0.0.1:9000\nsalt_username: shared\nmasters:\n"
	var sims []*saltsim.Master
	for name, options := range map[string]saltsim.Options{"eu": {Username: "shared"}, "us": {Username: "0123", Eauth: "pam"}} {
		sim, err := saltsim.Start(options)
		apptest.Must(t, err)
		t.Cleanup(sim.Close)
		sim.Add(apptest.Host(name + "-web"))
		config += fmt.Sprintf("  - name: %s\n    url: %s\n    ca_file: %s\n    password-file: %s\n",
			name, sim.URL(), doctorFile(t, string(sim.CAPEM())), doctorFile(t, "\uFEFF"+sim.Password()+"\r\n"))
		if name == "us" {
			config += "    username: 0123\n    eauth: pam\n"
		}
		sims = append(sims, sim)
	}

	out, err := runDoctorWith(t, config)
	if err != nil || !strings.Contains(out, "eu-web: patchreport.status answers") || !strings.Contains(out, "as 0123 (pam)") {
		t.Fatalf("got %v and:\n%s", err, out)
	}
	sims[0].SetPassword("changed")
	out, err = runDoctorWith(t, config)
	if err == nil || strings.Count(out, "FAIL") != 1 || strings.Count(out, "patchreport.status answers") != 1 {
		t.Errorf("with one master broken, got %v and:\n%s", err, out)
	}
}

func TestMistakesInTheListOfMastersAreNamed(t *testing.T) {
	t.Parallel()
	eu := "  - name: eu\n    url: https://127.0.0.1:1\n    username: u\n    password_file: " + doctorFile(t, "password") + "\n"
	with := func(old, replacement string) string { return "masters:\n" + strings.Replace(eu, old, replacement, 1) }
	for config, want := range map[string]string{
		with("username", "password"):                      `line 4 of the config file: a master has no setting "password"`,
		with("username: u", "name: us"):                   `"name" is set twice`,
		with("username: u", "username: [u]"):              `"username" needs one value`,
		with("    username: u\n", ""):                     `the master "eu": the Salt user name is missing`,
		with("name: eu", "name: e/u"):                     "each master needs a name",
		with("url:", "eauth:"):                            "needs a url and a password_file",
		with("https", "http"):                             "must be an https address",
		with("password_file: ", "password_file: /absent"): "no such file",
		with("name: eu", "name: us") + eu:                 "has the name or url of an earlier one",
		with(":1", ":2") + eu:                             "has the name or url of an earlier one",
		with("", "") + "salt-url: https://127.0.0.1:2\n":  "both set",
		with("", "") + "mastres: []\n":                    `there is no setting "mastres"`,
		"masters: eu\n":                                   "must be a list",
		"masters: []\n":                                   "at least one entry",
		"masters: [eu]\n":                                 "must be a map",
		"salt-url: a\nsalt_url: b\n":                      "set twice",
	} {
		if out, err := runDoctorWith(t, config); err == nil || !strings.Contains(err.Error(), want) || out != "" {
			t.Errorf("got %v, want %q, for:\n%s", err, want, config)
		}
	}
}
