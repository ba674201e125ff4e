//go:build realsalt

package realsalt_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/test/saltlab"
	"github.com/saltern/saltern/web"
	"github.com/saltern/saltern/web/webtest"
)

// ward is an admin in a browser, and the one minion that they look after.
type ward struct {
	*webtest.Browser
	t      *testing.T
	env    *apptest.Env
	minion *saltlab.Minion
	system saltlab.OS
}

// The stories share a minion, as a lab takes a minute to start. Each leaves it with nothing pending.
func TestBrowserFinishesTheJob(t *testing.T) {
	for _, system := range []saltlab.OS{saltlab.Debian, saltlab.Rocky, saltlab.SUSE} {
		t.Run(string(system), func(t *testing.T) {
			lab := saltlab.Start(t, consoleLab())
			minion := lab.AddMinion(t, "web", saltlab.MinionOptions{OS: system})
			minion.ServeRepository(t)
			minion.Call(t, "state.apply", nil, "patch.setup")
			env := &apptest.Env{Console: startConsole(t, lab, nil)}
			env.AwaitScans(t)
			site := webtest.Serve(t, env.Console, web.Options{})
			tell := func(name string, story func(ward)) {
				t.Run(name, func(t *testing.T) { story(ward{site.Browse(t, "admin"), t, env, minion, system}) })
			}
			tell("progress", watchAnApply)
			tell("repair", repairAKilledTransaction)
			tell("log", readTheLogAndGoBack)
			tell("kernels", removeOldKernelsFromAFullBoot)
			tell("hold", holdAndRelease)
			tell("without", planWithoutADeadRepository)
			tell("kept", goBackToKeptVersions)
		})
	}
}

func built(name, version string, depends ...string) saltlab.Package {
	return saltlab.Package{Name: name, Version: version + "-1", Depends: depends, Files: map[string]string{"/usr/share/" + name: version}}
}

// visit opens the minion's page, once the console knows what was done to the minion behind its back.
func (w ward) visit() {
	w.t.Helper()
	w.env.Rescan(w.t)
	w.Open("/minions/web")
}

// press clicks the button that starts a dry run, and waits for its rollout's page.
func (w ward) press(button string) {
	w.t.Helper()
	next := apptest.Scalar[int](w.t, w.env.DB, "SELECT count(*) + 1 FROM rollouts")
	w.Click("button", button)
	w.WaitFor("h1", fmt.Sprint("Rollout ", next))
	w.outlast("planning")
}

// outlast waits while the latest rollout has one of these statuses, which can take longer than a browser waits.
func (w ward) outlast(statuses ...string) {
	w.t.Helper()
	deadline := time.Now().Add(10 * time.Minute)
	for slices.Contains(statuses, apptest.Scalar[string](w.t, w.env.DB, "SELECT status FROM rollouts ORDER BY id DESC LIMIT 1")) {
		if time.Now().After(deadline) {
			w.t.Fatalf("the rollout does not move on:\n%s", w.Text("main"))
		}
		time.Sleep(500 * time.Millisecond)
	}
}

func (w ward) planUpdates() {
	w.t.Helper()
	w.visit()
	w.press("Dry run")
}

// review waits for a plan with these rows, each given as its words.
func (w ward) review(rows ...string) {
	w.t.Helper()
	w.WaitFor("#rollout-status", "Ready for review")
	for _, row := range rows {
		w.WaitFor(".plan tr", strings.Fields(row)...)
	}
}

// confirm applies the plan on the page, and waits for the minion's row to say so.
func (w ward) confirm(outcome ...string) {
	w.t.Helper()
	w.begin()
	w.see(outcome...)
}

func (w ward) begin() {
	w.t.Helper()
	w.WaitFor("#rollout-status", "Ready for review")
	w.Type("#change_reference", "CHG-1")
	w.Click("#confirm_real_apply")
	w.Click("#confirmation button.danger")
}

func (w ward) see(outcome ...string) {
	w.t.Helper()
	w.outlast("planned", "scheduled", "running")
	w.WaitFor("#result")
	w.WaitFor("#hosts tr", outcome...)
}

// has checks versions, given as name=version; an empty one is an absent package.
func (w ward) has(packages ...string) {
	w.t.Helper()
	installed := w.minion.Installed(w.t)
	for _, each := range packages {
		name, version, _ := strings.Cut(each, "=")
		if installed[name] != version {
			w.t.Fatalf("it has %v, want %s", installed, each)
		}
	}
}

func watchAnApply(w ward) {
	t, minion := w.t, w.minion
	slow := built("sluggard", "2")
	slow.Postinst = "until test -e /srv/seen; do sleep 1; done"
	minion.Install(t, built("sluggard", "1"))
	minion.Publish(t, slow)

	w.planUpdates()
	w.begin()
	func() {
		defer minion.Run(t, "touch", "/srv/seen")
		w.outlast("planned", "scheduled")
		w.WaitFor("#hosts tr", map[saltlab.OS]string{saltlab.Debian: "Configuring", saltlab.Rocky: "Configuring", saltlab.SUSE: "Installing"}[w.system]+" sluggard")
	}()
	w.see("Succeeded")
	w.has("sluggard=2-1")
}

func readTheLogAndGoBack(w ward) {
	t, minion := w.t, w.minion
	broken := built("app", "2", "helper")
	broken.Postinst = "echo 'app: cannot bind port 80, password=hunter2'; exit 1"
	minion.Install(t, built("app", "1"), built("dropped", "1"))
	minion.Publish(t, built("app", "1"), broken, built("helper", "1"), built("dropped", "2"))

	w.planUpdates()
	w.confirm("Failed", "cannot bind port 80")
	w.Click("#hosts a", "Log")
	w.WaitFor("#log", "app: cannot bind port 80", "helper")
	if strings.Contains(w.Text("body"), "hunter2") {
		t.Error("the log shows a password")
	}

	w.Click("main a", "Rollout")
	w.press("Go back")
	w.review("app 2-1 1-1", "helper 1-1")
	w.WaitFor("#hosts tr", "dropped")
	w.WaitFor("#confirmation", "does not undo changes to data")
	w.confirm("Incomplete", "dropped")
	w.has("app=1-1", "helper=", "dropped=2-1")

	w.Click("button", "Exclude these versions")
	w.WaitFor("#exclude", "app 2-1", "Excluded")
	w.planUpdates()
	w.WaitFor("#hosts tr", "Excluded", "app")
	minion.Withdraw(t, "app", "2-1")
	minion.Refresh(t)
}

func goBackToKeptVersions(w ward) {
	t, minion := w.t, w.minion
	minion.Install(t, built("shop", "1:1"))
	minion.Publish(t, built("shop", "1:2"))
	if w.system != saltlab.Debian { // which rebuilds what no repository has
		minion.Publish(t, built("shop", "1:1"))
	}

	w.planUpdates()
	w.Click("#keep_versions")
	w.confirm("Succeeded")
	w.has("shop=1:2-1")
	minion.Run(t, "rm", "-r", "/srv/repository")

	w.Click("#go-back summary")
	w.press("Plan going back on 1 minion")
	w.review("shop 1:2-1 1:1-1")
	w.confirm("Succeeded")
	w.has("shop=1:1-1")
	if text := minion.Run(t, "cat", "/usr/share/shop"); text != "1:1" {
		t.Errorf("its file holds %q", text)
	}
}

func repairAKilledTransaction(w ward) {
	t, minion := w.t, w.minion
	killer := built("library", "2")
	killer.Postinst = "if mkdir /srv/killed; then kill -KILL $PPID; else touch /srv/configured; fi"
	minion.Install(t, built("library", "1"))
	minion.Publish(t, killer)

	w.planUpdates()
	w.confirm("Failed")
	w.visit()
	w.WaitFor(".notice", "library", "Repair")
	w.press("Repair")
	w.review("library 2-1")
	w.confirm("Succeeded")

	w.has("library=2-1")
	minion.Run(t, "test", "-e", "/srv/configured")
}

func holdAndRelease(w ward) {
	t, minion := w.t, w.minion
	fix := built("ledger", "2")
	fix.Security = true
	minion.Install(t, built("ledger", "1"), built("free", "1"))
	minion.Publish(t, fix, built("free", "2"))
	minion.Refresh(t)
	hold := func() {
		w.visit()
		w.Click("#partial summary")
		webtest.Evaluate[string](w.Browser, `document.querySelector("#scope").value = "hold"`)
		w.Click("button", "Preview these")
		w.Type("#reason", "The vendor has yet to certify it")
		w.Type("#packages", "ledger")
		w.press("Plan the hold")
	}

	hold()
	if w.system == saltlab.Rocky {
		w.WaitFor("#hosts tr", "versionlock plugin")
		// Debian cannot install the plugin beside zypper.
		plugins := os.Getenv("SALTERN_DNF_PLUGINS")
		if plugins == "" {
			minion.Call(t, "state.apply", nil, "patch.apply")
			t.Fatal("Set SALTERN_DNF_PLUGINS to the folder of dnf's plugins, unpacked as formula/tests/testdata/README.md says.")
		}
		minion.UseVersionlock(t, plugins)
		hold()
	}
	w.review("ledger 1-1")
	w.confirm("Succeeded")
	w.planUpdates()
	w.confirm("Incomplete", "ledger")
	w.has("ledger=1-1", "free=2-1")

	w.Open("/holds")
	w.WaitFor("tr", "ledger", "The vendor has yet to certify it", "Withholds a fix")
	w.press("Release")
	w.confirm("Succeeded")
	w.planUpdates()
	w.confirm("Succeeded")
	w.has("ledger=2-1")
}

func planWithoutADeadRepository(w ward) {
	t, minion := w.t, w.minion
	minion.Install(t, built("mailer", "1"))
	minion.Publish(t, built("mailer", "2"))
	address := "http://deploy:hunter2@" + minion.ServeNothing(t) + "/acme"
	section := "[acme]\nname=Acme tools\ngpgcheck=0\nbaseurl=" + address + "\n"
	source := map[saltlab.OS][2]string{
		saltlab.Debian: {"/etc/apt/sources.list.d/acme.list", "deb " + address + " tools main\n"},
		saltlab.Rocky:  {"/etc/yum.repos.d/acme.repo", section},
		saltlab.SUSE:   {"/etc/zypp/repos.d/acme.repo", section},
	}[w.system]
	minion.WriteFile(t, source[0], source[1])
	defer minion.Run(t, "rm", source[0])

	w.planUpdates()
	w.WaitFor("#without-repositories", "acme")
	w.press("Plan again without")
	w.review("mailer 1-1 2-1")
	w.WaitFor("#confirmation", "It goes on without", "acme")
	w.confirm("web")
	w.has("mailer=2-1")

	w.visit()
	w.WaitFor(".notice", "It cannot refresh", "acme")
	w.Open("/repositories")
	w.WaitFor("tr", "acme", "Failing")
	if stored := apptest.Scalar[string](t, w.env.DB, "SELECT concat((SELECT json_agg(s) FROM scans s), (SELECT json_agg(h) FROM rollout_minions h))"); strings.Contains(stored+w.Text("body"), "hunter2") {
		t.Errorf("the console has the repository's password: %s", stored)
	}
	if text := minion.Run(t, "cat", source[0]); text != source[1] {
		t.Errorf("%s is now %q", source[0], text)
	}
}

func removeOldKernelsFromAFullBoot(w ward) {
	t, minion := w.t, w.minion
	kernel := func(number int) saltlab.Package {
		p := saltlab.Package{Name: "kernel-default", Version: fmt.Sprintf("6.4.0-%d.1", number),
			Fields: map[string]string{"Provides": "installonlypkg(kernel), multiversion(kernel)"}}
		release := fmt.Sprintf("6.4.0-%d-default", number)
		switch w.system {
		case saltlab.Debian:
			p.Name, p.Fields = "linux-image-"+release, nil
		case saltlab.Rocky:
			p.Name, release = "kernel-core", p.Version+".noarch"
		case saltlab.SUSE:
		}
		p.Files = map[string]string{"/boot/vmlinuz-" + release: strings.Repeat("x", 200<<10)}
		return p
	}
	offer := func(number int) {
		minion.Publish(t, kernel(number))
		if w.system == saltlab.Debian {
			minion.Publish(t, built("linux-image-default", fmt.Sprint(number), kernel(number).Name))
		}
	}
	minion.Run(t, "mount", "-t", "tmpfs", "-o", "size=560k", "tmpfs", "/boot")
	minion.WriteFile(t, "/etc/zypp/zypp.conf", "[main]\nmultiversion = provides:multiversion(kernel)\n")
	minion.Install(t, kernel(1))
	if w.system == saltlab.Debian {
		minion.Install(t, built("linux-image-default", "1"))
	}
	offer(2)
	minion.Call(t, "state.apply", nil, "patch.apply")
	offer(3)

	w.planUpdates()
	w.WaitFor("#hosts tr", "/boot")
	w.press("Remove old kernels")
	w.review(kernel(1).Name + " " + kernel(1).Version)
	w.confirm("Succeeded")
	w.planUpdates()
	if w.system == saltlab.SUSE {
		// A Leap with a kernel takes its fixes from a repository that the lab does not have.
		defer minion.Run(t, "rpm", "--erase", "--allmatches", "kernel-default")
		w.confirm("Incomplete", "repo-sle-update")
	} else {
		w.confirm("Succeeded")
	}

	if images := minion.Run(t, "ls", "/boot"); strings.Count(images, "vmlinuz") != 2 || strings.Contains(images, "6.4.0-1") {
		t.Errorf("/boot has %s", images)
	}
}
