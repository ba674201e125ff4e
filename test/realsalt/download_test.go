//go:build realsalt

package realsalt_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/test/saltlab"
)

func TestAPlanSurvivesUntilItsWindow(t *testing.T) {
	for _, system := range []saltlab.OS{saltlab.Debian, saltlab.Rocky, saltlab.SUSE} {
		t.Run(string(system), func(t *testing.T) { surviveOn(t, system) })
	}
}

func surviveOn(t *testing.T, system saltlab.OS) {
	const stores = "/var/cache/saltern-downloads"
	at := func(name, version string, depends ...string) saltlab.Package {
		return saltlab.Package{Name: name, Version: version + "-1", Depends: depends}
	}
	lab := saltlab.Start(t, consoleLab())
	web := lab.AddMinion(t, "web", saltlab.MinionOptions{OS: system,
		Installed: []saltlab.Package{at("app", "1.0"), at("outranked", "1.0"), at("spoilt", "1.0"), at("user", "1.0"), at("unserved", "1.0")},
		Available: []saltlab.Package{at("app", "1:2.0", "library"), at("library", "1.0"), at("outranked", "2.0"), at("spoilt", "2.0"),
			at("user", "2.0", "part"), at("part", "1.0"), at("unserved", "2.0")}})
	web.ServeRepository(t)
	web.Call(t, "state.apply", nil, "patch.setup")
	d := openDesk(t, lab, 1)
	apptest.Eventually(t, "the grains", func() bool { return apptest.Scalar[int](t, d.DB, "SELECT count(*) FROM minion_grains") == 1 })
	execute := func(sql string) {
		_, err := d.DB.Exec(t.Context(), sql)
		apptest.Must(t, err)
	}
	execute("INSERT INTO freezes (reason, from_at, until_at, everyone, group_ids) VALUES ('audit', now() - '1 hour'::interval, now() + '1 day', true, '{}')")
	downloaded := func() int64 {
		id := d.confirm(t, d.plan(t, rollout.Scope{}, "web"), rollout.Options{})
		host := d.await(t, id, func(r rollout.Rollout) bool { return r.Hosts[0].Download.State != "" && r.Hosts[0].Stage == "" }).Hosts[0]
		if host.Download.State != rollout.Downloaded || host.Download.Packages != 7 || web.Installed(t)["app"] != "1.0-1" {
			t.Fatalf("the download is %+v, and it has %v", host.Download, web.Installed(t))
		}
		return id
	}

	cancelled := downloaded()
	apptest.Must(t, d.Rollouts.Cancel(t.Context(), d.operator, cancelled))
	apptest.Eventually(t, "the clean-up", func() bool {
		return apptest.Scalar[bool](t, d.DB, "SELECT stage = '' FROM rollout_minions WHERE rollout_id = $1", cancelled)
	})
	if left := web.Run(t, "ls", "-A", stores); left != "" {
		t.Fatalf("a cancel left %s", left)
	}

	id := downloaded()
	web.Publish(t, at("app", "1:3.0", "library"), at("library", "1.1"), at("outranked", "3.0"), at("spoilt", "3.0"))
	for name, version := range map[string]string{"app": "1:2.0-1", "library": "1.0-1", "spoilt": "2.0-1", "part": "1.0-1"} {
		web.Withdraw(t, name, version)
	}
	clean := map[saltlab.OS]string{saltlab.Debian: "apt-get clean", saltlab.Rocky: "dnf clean all", saltlab.SUSE: "zypper clean --all"}[system]
	// One file is still listed but no longer served, and two downloads are damaged without a change of size.
	web.Run(t, "sh", "-ec", clean+"; find /srv/repository/ -name 'unserved*' -delete; for file in $(find "+stores+" -name 'spoilt*' -o -name 'part[-_]*'); do "+
		"printf XXXX | dd of=$file bs=1 seek=200 conv=notrunc; done")
	web.Refresh(t)
	execute("UPDATE rollout_minions SET passed_at = NULL; DELETE FROM freezes")

	ended := d.await(t, id, hasStatus(rollout.Failed)).Hosts[0]
	t.Log("Salt", lab.SaltVersion(t), "on", ended.Platform+":", ended.Message())
	has := web.Installed(t)
	got := fmt.Sprint([]string{strings.TrimPrefix(has["app"], "1:"), has["library"], has["outranked"], has["unserved"], has["spoilt"], has["user"], has["part"]})
	if got != "[2.0-1 1.0-1 2.0-1 2.0-1 1.0-1 1.0-1 ]" || ended.Status != rollout.HostIncomplete {
		t.Errorf("it is %s with %s", ended.Status, got)
	}
	if got := fmt.Sprint(ended.Shortfall.Packages("gone"), ended.Shortfall.Packages("needs_gone")); got != "[part spoilt] [user]" {
		t.Errorf("it leaves %s", got)
	}
	if left := web.Run(t, "ls", "-A", stores); left != "" {
		t.Errorf("the apply left %s", left)
	}
}

func TestRPMDownloadsAreVerifiedAndCoverKernels(t *testing.T) {
	for system, repository := range map[saltlab.OS]string{saltlab.Rocky: "/etc/yum.repos.d/baseos.repo", saltlab.SUSE: "/etc/zypp/repos.d/repo-update.repo"} {
		t.Run(string(system), func(t *testing.T) {
			kernel := func(version string) saltlab.Package {
				return saltlab.Package{Name: "kernel-default", Version: version, Fields: map[string]string{"Provides": "installonlypkg(kernel), multiversion(kernel)"}}
			}
			web := saltlab.Start(t, consoleLab()).AddMinion(t, "web", saltlab.MinionOptions{OS: system,
				Installed: []saltlab.Package{kernel("1-1")}, Available: []saltlab.Package{kernel("2-1")}})
			web.WriteFile(t, "/etc/zypp/zypp.conf", "[main]\nmultiversion = provides:multiversion(kernel)\n")
			web.ServeRepository(t)
			web.Call(t, "state.apply", nil, "patch.setup")
			settings := map[string]any{"downloads": "june", "plan": []salt.Change{{Package: "kernel-default", Old: "1-1", New: "2-1"}}}
			send := func(sls string) salt.Return {
				return salt.Return{Value: web.Call(t, "state.apply", map[string]any{"pillar": map[string]any{"saltern": settings}}, sls)}
			}

			web.Run(t, "sed", "--in-place", "s/^gpgcheck=0/gpgcheck=1\\nrepo_gpgcheck=0/", repository)
			unsigned := salt.DecodeDownloadRun(send(salt.DownloadState))
			t.Log(unsigned.Problem)
			if kept := web.Run(t, "find", "/var/cache/saltern-downloads", "-name", "*.rpm"); !strings.Contains(unsigned.Problem, "sign") || kept != "" {
				t.Fatalf("an unsigned package gave %q, and %q was kept", unsigned.Problem, kept)
			}
			web.Run(t, "sed", "--in-place", "s/^gpgcheck=1/gpgcheck=0/", repository)
			if run := salt.DecodeDownloadRun(send(salt.DownloadState)); run.Problem != "" || run.Downloaded.Packages != 1 {
				t.Fatalf("the download gave %+v", run)
			}

			web.Withdraw(t, "kernel-default", "2-1")
			settings["run_id"], settings["start_by"], settings["boot_ids"] = "run-1", time.Now().Add(time.Hour).Unix(), map[string]string{"web": web.BootID(t)}
			applied := salt.DecodeStateRun(send(salt.DefaultPatchState))
			if has := web.Installed(t)["kernel-default"]; applied.Failure != nil || has != "1-1 2-1" {
				t.Errorf("it has the kernels %q after %v", has, applied.Failure)
			}
		})
	}
}
