//go:build realsalt

package realsalt_test

import (
	"context"
	"log/slog"
	"regexp"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app"
	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/test/saltlab"
	"github.com/saltern/saltern/web"
	"github.com/saltern/saltern/web/webtest"
)

// consoleLab is a master set up as the manual says: the formula, and the least-privilege ACL.
func consoleLab() saltlab.Options {
	return saltlab.Options{ACL: salt.ExternalAuth(saltlab.Eauth, saltlab.Username, salt.Config{}), FileRoots: []string{formulaRoot}}
}

// startConsole runs a console against a lab. adjust may be nil.
func startConsole(t *testing.T, lab *saltlab.Lab, adjust func(*salt.Config), shape ...func(*app.Options)) *app.Console {
	t.Helper()
	return connectConsole(t, lab.Connection, adjust, shape...)
}

func connectConsole(t *testing.T, master saltlab.Connection, adjust func(*salt.Config), shape ...func(*app.Options)) *app.Console {
	t.Helper()
	logger := slog.New(slog.NewTextHandler(t.Output(), nil))
	server, err := postgres.StartEmbedded(t.Context(), postgres.EmbeddedOptions{DataDir: t.TempDir(), Disposable: true, Logger: logger})
	apptest.Must(t, err)
	t.Cleanup(server.Stop)
	db, err := postgres.Open(t.Context(), server.URL())
	apptest.Must(t, err)
	t.Cleanup(db.Close)
	apptest.Must(t, db.Migrate(t.Context()))

	config := salt.Config{URL: master.URL, CAFile: master.CAFile, Eauth: master.Eauth, Username: master.Username,
		Password: func(context.Context) (string, error) { return master.Password, nil }}
	if adjust != nil {
		adjust(&config)
	}
	client, err := salt.NewMaster(config)
	apptest.Must(t, err)
	options := app.Options{DB: db, Masters: salt.Masters{salt.DefaultMaster: client}, Logger: logger, Now: time.Now}
	for _, change := range shape {
		change(&options)
	}
	c, err := app.New(t.Context(), options)
	apptest.Must(t, err)
	apptest.RunConsole(t, c)
	return c
}

func TestBrowserPatchesARealMinion(t *testing.T) {
	lab := saltlab.Start(t, consoleLab())
	t.Log("Salt", lab.SaltVersion(t))
	options := saltlab.MinionOptions{
		Installed: []saltlab.Package{{Name: "hello", Version: "1.0"}, {Name: "kernel", Version: "6.1"}},
		Available: []saltlab.Package{{Name: "hello", Version: "2.0", Security: true}, {Name: "kernel", Version: "6.2", Postinst: "touch /run/reboot-required"}},
	}
	bystander := lab.AddMinion(t, "web-01", options)
	bystander.Call(t, "state.apply", nil, "patch.setup")
	options.Pending = true
	newcomer := lab.AddMinion(t, "web-02", options)
	browser := webtest.Serve(t, startConsole(t, lab, nil), web.Options{}).Browse(t, "admin")

	webtest.WalkPatchPath(browser, "web-02", webtest.Upgrade{Package: "hello", Old: "1.0", New: "2.0"}, webtest.Upgrade{Package: "kernel", Old: "6.1", New: "6.2"})

	for minion, want := range map[*saltlab.Minion]string{newcomer: `(?s)ii +hello +2\.0 .*ii +kernel +6\.2 `, bystander: `(?s)ii +hello +1\.0 .*ii +kernel +6\.1 `} {
		listing := minion.Run(t, "dpkg", "-l")
		t.Logf("dpkg -l on %s:\n%s", minion.ID, listing)
		if !regexp.MustCompile(want).MatchString(listing) {
			t.Errorf("dpkg -l on %s does not match %s", minion.ID, want)
		}
	}
}

// TestExternalConsoleFillsItsSnapshot may run against a master that is not ours, so its console is read-only.
func TestExternalConsoleFillsItsSnapshot(t *testing.T) {
	c := connectConsole(t, saltlab.Connect(t, consoleLab()), func(config *salt.Config) { config.ReadOnly = true })
	apptest.Eventually(t, "a minion to be online, with grains and an answer to its scan", func() bool {
		pollers, err := c.Fleet.Pollers(t.Context())
		apptest.Must(t, err)
		for _, poller := range pollers {
			if poller.Error != "" {
				t.Fatalf("the %s poller: %s", poller.Name, poller.Error)
			}
		}
		return apptest.Scalar[bool](t, c.DB, `SELECT EXISTS (SELECT FROM minions m JOIN scans s ON s.minion_ref = m.ref
			WHERE m.online AND m.os <> '' AND m.fingerprint <> '' AND s.attempted_at IS NOT NULL)`)
	})
}
