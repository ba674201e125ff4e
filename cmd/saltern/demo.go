package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/saltern/saltern/internal/account"
	"github.com/saltern/saltern/internal/app"
	"github.com/saltern/saltern/internal/background"
	"github.com/saltern/saltern/internal/demo"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/saltsim"
	"github.com/saltern/saltern/internal/seal"
	"github.com/saltern/saltern/web"
)

const (
	// demoMarker is the file that tells a demo's data folder from a real one.
	demoMarker     = "simulated"
	maxDemoMinions = 100_000
)

type demoCommand struct {
	Listen  string `default:"127.0.0.1:8080" help:"The address to serve on."`
	Minions int    `default:"200" help:"How many minions to simulate."`
	sceneFlags
	storageFlags
}

func (c demoCommand) Run(ctx context.Context, out io.Writer) error {
	if c.Minions < 0 || c.Minions > maxDemoMinions {
		return fmt.Errorf("--minions must be from 0 to %d", maxDemoMinions)
	}
	if err := c.check(); err != nil {
		return err
	}
	password, err := secret(adminPasswordVariable)
	if err != nil {
		return err
	}
	dir, err := c.dataDir("saltern-demo")
	if err != nil {
		return err
	}
	if err := claimDemoDir(dir); err != nil {
		return err
	}
	key, err := seal.Make(dir)
	if err != nil {
		return fmt.Errorf("make the secret key: %w", err)
	}
	began := time.Now()
	estate := demo.Estate(c.Minions, began)
	outage := demo.PostponeOutage(estate)
	simulator, master, err := startSimulator(estate, dir)
	if err != nil {
		return err
	}
	defer simulator.Close()
	scenes, err := c.stage(simulator, outage, dir)
	if err != nil {
		return err
	}
	feeds, err := demo.WriteFeeds(dir, began)
	if err != nil {
		return err
	}
	scene := c.sceneFlags
	return launch{
		listen: c.Listen, masters: salt.Masters{salt.DefaultMaster: master}, logger: newLogger(slog.LevelInfo), web: web.Options{Simulated: true}, secretKey: key, feeds: feeds,
		// The simulated fleet starts afresh each time, so what was stored about it must too.
		embedded: postgres.EmbeddedOptions{DataDir: dir, BinDir: c.PostgresBinDir, Disposable: true},
		prepare: func(ctx context.Context, c *app.Console) (string, error) {
			if err := demo.Furnish(ctx, c); err != nil {
				return "", err
			}
			signIn, err := createDemoUsers(ctx, c.Accounts, cmp.Or(password, account.GeneratePassword()), password == "")
			if err == nil {
				background.Go(c.Logger, func() { demo.KeepFeedsFresh(ctx, c.Logger, dir) })
				background.Go(c.Logger, func() {
					addHistory(ctx, c, simulator, outage, began)
					scene.endOutage(ctx, simulator, outage, began)
				})
			}
			return signIn + scenes, err
		},
	}.run(ctx, out)
}

// addHistory runs beside the console, so that a large demo opens before its first scans are in.
func addHistory(ctx context.Context, c *app.Console, simulator *saltsim.Master, outage demo.Outage, began time.Time) {
	err := outage.Begin(ctx, c, simulator)
	if err == nil {
		err = demo.Backfill(ctx, c, began)
	}
	if err == nil {
		c.Logger.Info("added the simulated history", "days", demo.HistoryDays)
	} else if ctx.Err() == nil {
		c.Logger.Error("could not add the simulated history", "error", err)
	}
}

func isDemoDir(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, demoMarker))
	return err == nil
}

// claimDemoDir marks dir as the demo's, unless it holds a real console's data.
func claimDemoDir(dir string) error {
	if _, err := os.Stat(filepath.Join(dir, "postgres")); !isDemoDir(dir) && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s holds a real console's data: give the demo a --data-dir of its own", dir)
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return fmt.Errorf("create the data folder: %w", err)
	}
	return os.WriteFile(filepath.Join(dir, demoMarker), []byte("This folder belongs to `saltern demo`, which empties it at every start.\n"), 0o600)
}

func startSimulator(minions []saltsim.Minion, dir string) (*saltsim.Master, *salt.Master, error) {
	const eauth, username = "file", "saltern"
	simulator, err := saltsim.Start(saltsim.Options{Eauth: eauth, Username: username, LedgerChangesOnly: true,
		MasterConfig: salt.ExternalAuth(eauth, username, salt.Config{})})
	if err != nil {
		return nil, nil, fmt.Errorf("start the simulator: %w", err)
	}
	simulator.Add(minions...)
	caFile := filepath.Join(dir, "simulator-ca.pem")
	writeErr := os.WriteFile(caFile, simulator.CAPEM(), 0o600)
	master, err := salt.NewMaster(salt.Config{URL: simulator.URL(), CAFile: caFile,
		Eauth: eauth, Username: username, Password: fixedPassword(simulator.Password())})
	if err := cmp.Or(writeErr, err); err != nil {
		simulator.Close()
		return nil, nil, err
	}
	return simulator, master, nil
}

func createDemoUsers(ctx context.Context, accounts *account.Service, password string, show bool) (string, error) {
	var names []string
	for _, role := range permit.BuiltInRoles() {
		user := account.LocalUser{Username: role.Name, DisplayName: "Demo " + role.Name, Password: password, Roles: []string{role.Name}}
		if _, err := accounts.Provision(ctx, user); err != nil {
			return "", fmt.Errorf("create the demo's accounts: %w", err)
		}
		names = append(names, role.Name)
	}
	if !show {
		password = "from " + adminPasswordVariable
	}
	return "The fleet is simulated. Sign in as any of: " + strings.Join(names, ", ") + "\nwith the password " + password + "\n", nil
}
