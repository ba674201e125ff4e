//go:build !quick

package web_test

import (
	"testing"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/saltsim"
	"github.com/saltern/saltern/web"
	"github.com/saltern/saltern/web/webtest"
)

func TestBrowserPatchesANewMinionFromKeyToAuditLog(t *testing.T) {
	t.Parallel()
	newcomer := apptest.Host("web-02")
	newcomer.Key, newcomer.Synced = saltsim.Pending, false
	env := apptest.Start(t, apptest.Options{Minions: []saltsim.Minion{apptest.Host("web-01"), newcomer}})
	browser := webtest.Serve(t, env.Console, web.Options{}).Browse(t, "admin")

	webtest.WalkPatchPath(browser, "web-02",
		webtest.Upgrade{Package: "openssl", Old: "3.0.1", New: "3.0.2"}, webtest.Upgrade{Package: "linux-image", Old: "6.1.1", New: "6.1.2"})

	patched, _ := env.Sim.Minion("web-02")
	if got := patched.Package("openssl").Installed; got != "3.0.2" {
		t.Errorf("openssl is at %s, want 3.0.2", got)
	}
	if applies, strays := len(env.Sim.Applies("web-02")), len(env.Sim.Applies("web-01")); applies != 1 || strays != 0 {
		t.Errorf("%d applies on the chosen minion and %d on the other, want 1 and 0", applies, strays)
	}
}
