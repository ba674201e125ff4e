//go:build realsalt

package realsalt_test

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/saltern/saltern/test/saltlab"
)

func TestExternalLogin(t *testing.T) {
	connection := saltlab.Connect(t, saltlab.Options{FileRoots: []string{formulaRoot}})
	if status := labPost(t, connection, "/login", nil); status != http.StatusOK {
		t.Fatalf("logging in to %s as %s gave status %d", connection.URL, connection.Username, status)
	}
}

func TestLabMaster(t *testing.T) {
	lab := saltlab.Start(t, saltlab.Options{ACL: `
external_auth:
  file:
    saltern:
      - '@wheel': ['key\.list_all$']
`})
	t.Log("Salt", lab.SaltVersion(t))
	listKeys := map[string]any{"client": "wheel", "fun": "key.list_all"}

	t.Run("both backends follow the ACL", func(t *testing.T) {
		for _, eauth := range []string{saltlab.Eauth, saltlab.SecondEauth} {
			connection := lab.Connection
			connection.Eauth = eauth
			if status := labPost(t, connection, "/run", listKeys); status != http.StatusOK {
				t.Errorf("%s: an allowed call gave %d", eauth, status)
			}
			if status := labPost(t, connection, "/run", map[string]any{"client": "wheel", "fun": "key.finger", "match": "*"}); status != http.StatusUnauthorized {
				t.Errorf("%s: a call outside the ACL gave %d", eauth, status)
			}
			connection.Password = "wrong"
			if status := labPost(t, connection, "/login", nil); status != http.StatusUnauthorized {
				t.Errorf("%s: a wrong password gave %d", eauth, status)
			}
		}
	})

	t.Run("planted keys are listed after a restart", func(t *testing.T) {
		lab.PlantKey(t, saltlab.Pending, "web*")
		lab.PlantKey(t, saltlab.Denied, "a, b")
		lab.StopMaster(t)
		lab.StartMaster(t)
		lab.RestartAPI(t)
		keys := labDecode[struct {
			Data struct{ Return map[saltlab.Bucket][]string }
		}](t, lab.Call(t, listKeys)).Data.Return
		if !slices.Equal(keys[saltlab.Pending], []string{"web*"}) || !slices.Equal(keys[saltlab.Denied], []string{"a, b"}) {
			t.Errorf("keys = %v", keys)
		}
	})
}

func TestLabMinion(t *testing.T) {
	lab := saltlab.Start(t, saltlab.Options{})
	minion := lab.AddMinion(t, "1001", saltlab.MinionOptions{Pending: true})
	if pending := lab.Keys(t, saltlab.Pending); !slices.Equal(pending, []string{"1001"}) {
		t.Fatalf("pending keys = %q", pending)
	}
	lab.Call(t, map[string]any{"client": "wheel", "fun": "key.accept_dict", "match": map[string][]string{"minions_pre": {"1001"}}})
	minion.WaitReady(t)

	t.Run("is present until killed", func(t *testing.T) {
		present := func() []string {
			return labDecode[[]string](t, lab.Call(t, map[string]any{"client": "runner", "fun": "manage.present"}))
		}
		if ids := present(); !slices.Equal(ids, []string{"1001"}) {
			t.Errorf("present = %q", ids)
		}
		minion.Kill(t)
		if ids := present(); len(ids) != 0 {
			t.Errorf("present after the kill = %q", ids)
		}
		minion.Start(t)
	})

	t.Run("writes only to its own root", func(t *testing.T) {
		for _, dir := range []string{"/var/lib/dpkg", "/run", "/usr/share", t.TempDir()} {
			minion.WriteFile(t, dir+"/saltlab-probe", "")
			if os.Remove(dir+"/saltlab-probe") == nil {
				t.Errorf("a write to %s left the root", dir)
			}
		}
	})

	t.Run("reboots", func(t *testing.T) {
		minion.SetBootID(t, "before")
		if id := labDecode[string](t, minion.Call(t, "file.read", nil, "/proc/sys/kernel/random/boot_id")); id != "before\n" {
			t.Errorf("Salt reads the boot id %q", id)
		}
		minion.Run(t, "touch", "/run/reboot-required")
		minion.Run(t, "shutdown", "-r", "+1")
		minion.Reboot(t)
		if requests := minion.RebootRequests(t); !slices.Equal(requests, []string{"shutdown -r +1"}) {
			t.Errorf("reboot requests = %q", requests)
		}
		if minion.BootID(t) == "before" || strings.Contains(minion.Run(t, "ls", "/run"), "reboot-required") {
			t.Error("the boot id or /run outlived the reboot")
		}
	})

	t.Run("a second key for its id is denied", func(t *testing.T) {
		lab.AddMinion(t, "1001", saltlab.MinionOptions{Pending: true})
		if denied := lab.Keys(t, saltlab.Denied); !slices.Equal(denied, []string{"1001"}) {
			t.Errorf("denied keys = %q", denied)
		}
	})
}

func TestLabPackages(t *testing.T) {
	lab := saltlab.Start(t, saltlab.Options{})
	for _, system := range []struct {
		os                saltlab.OS
		family, release   string
		list, upgrade     string
		security, markers string
	}{
		{
			os: saltlab.Debian, family: "Debian",
			list: "apt-cache policy app", upgrade: "apt-get -y dist-upgrade",
			security: "apt-get -s dist-upgrade; apt-cache show app", markers: "Debian-Security suite",
		},
		{
			os: saltlab.Rocky, family: "RedHat", release: "-1",
			list: "dnf --cacheonly list app", upgrade: "dnf -y upgrade",
			security: "dnf updateinfo info --security; dnf repoquery --source app", markers: "LAB-1 Important CVE-2025-0001 suite",
		},
		{
			os: saltlab.SUSE, family: "Suse", release: "-1",
			list: "zypper --no-refresh search -s app", upgrade: "zypper -n update",
			security: "zypper list-patches --category security --cve; zypper info app", markers: "LAB-1 Important CVE-2025-0001 suite",
		},
	} {
		t.Run(string(system.os), func(t *testing.T) {
			minion := lab.AddMinion(t, string(system.os), saltlab.MinionOptions{
				OS:        system.os,
				Installed: []saltlab.Package{{Name: "app", Version: "1.0"}, {Name: "pinned", Version: "1.0"}},
				Available: []saltlab.Package{{Name: "pinned", Version: "2.0"}},
			})
			if family := labDecode[string](t, minion.Call(t, "grains.get", nil, "os_family")); family != system.family {
				t.Errorf("os_family = %q", family)
			}
			minion.Hold(t, "pinned")
			minion.Publish(t,
				saltlab.Package{
					Name: "app", Version: "1:2.5", Source: "suite", Depends: []string{"helper"},
					Files: map[string]string{"/etc/app.conf": "new\n"}, Postinst: "cp /etc/app.conf /run/postinst",
					Security: true, Advisory: &saltlab.Advisory{ID: "LAB-1", Severity: "Important", CVEs: []string{"CVE-2025-0001"}},
				},
				saltlab.Package{Name: "app", Version: "1:3.0"},
				saltlab.Package{Name: "helper", Version: "1.0"},
			)
			minion.Withdraw(t, "app", "1:3.0")
			if list := minion.Run(t, "sh", "-ec", system.list); strings.Contains(list, "1:2.5") {
				t.Errorf("the update shows before a refresh:\n%s", list)
			}

			minion.Refresh(t)
			details := minion.Run(t, "sh", "-ec", system.security)
			for marker := range strings.FieldsSeq(system.markers) {
				if !strings.Contains(strings.ToLower(details), strings.ToLower(marker)) {
					t.Errorf("no %s in:\n%s", marker, details)
				}
			}

			minion.Call(t, "cmd.run", nil, system.upgrade)
			installed := minion.Installed(t)
			for name, version := range map[string]string{"app": "1:2.5", "helper": "1.0", "pinned": "1.0"} {
				if installed[name] != version+system.release {
					t.Errorf("%s is at %q, want %s", name, installed[name], version+system.release)
				}
			}
			if got := minion.Run(t, "cat", "/run/postinst"); got != "new\n" {
				t.Errorf("the postinst script copied %q", got)
			}
		})
	}
}

// labPost sends lowstate with the connection's credentials and returns the HTTP status.
func labPost(t *testing.T, c saltlab.Connection, path string, lowstate map[string]any) int {
	t.Helper()
	var config tls.Config
	if c.CAFile != "" {
		ca, err := os.ReadFile(c.CAFile)
		if err != nil {
			t.Fatal(err)
		}
		config.RootCAs = x509.NewCertPool()
		config.RootCAs.AppendCertsFromPEM(ca)
	}
	body := map[string]any{"username": c.Username, "password": c.Password, "eauth": cmp.Or(c.Eauth, saltlab.Eauth)}
	maps.Copy(body, lowstate)
	encoded, err := json.Marshal([]any{body})
	if err != nil {
		t.Fatal(err)
	}
	client := http.Client{Timeout: 2 * time.Minute, Transport: &http.Transport{TLSClientConfig: &config, DisableKeepAlives: true}}
	response, err := client.Post(strings.TrimSuffix(c.URL, "/")+path, "application/json", bytes.NewReader(encoded))
	if err != nil {
		t.Fatal(err)
	}
	if err := response.Body.Close(); err != nil {
		t.Fatal(err)
	}
	return response.StatusCode
}

func labDecode[T any](t *testing.T, reply json.RawMessage) T {
	t.Helper()
	var value T
	if err := json.Unmarshal(reply, &value); err != nil {
		t.Fatalf("%v in %s", err, reply)
	}
	return value
}
