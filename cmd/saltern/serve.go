package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"

	"github.com/alecthomas/kong"

	"github.com/saltern/saltern/internal/account"
	"github.com/saltern/saltern/internal/app"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/web"
)

type serveCommand struct {
	Config          kong.ConfigFlag `placeholder:"FILE" help:"A YAML file whose keys are the names of these flags."`
	Listen          string          `default:"127.0.0.1:8080" help:"The address to serve on."`
	LogLevel        slog.Level      `default:"info" help:"debug, info, warn or error."`
	AuditToLog      bool            `help:"Copy every audit record to standard output as a line of JSON, for a SIEM."`
	DownloadsAtOnce uint16          `default:"10" help:"How many minions download a waiting rollout's packages at once. 0 turns downloading ahead off."`
	databaseFlags
	Salt    saltFlags    `embed:"" group:"Salt"`
	SignIn  signInFlags  `embed:"" group:"Sign-in"`
	Feeds   feedFlags    `embed:"" group:"Advisory feeds"`
	Network networkFlags `embed:"" group:"Proxy and TLS"`
}

func (c serveCommand) Run(ctx context.Context, out io.Writer) error {
	logger := newLogger(c.LogLevel)
	masters, mastersErr := c.Salt.masters(logger)
	publicURL, publicErr := c.Network.publicURL()
	proxies, proxiesErr := c.Network.proxies()
	tlsConfig, tlsErr := c.Network.tlsConfig(logger)
	signIn, signInErr := c.SignIn.options(publicURL)
	adminPassword, adminErr := secret(adminPasswordVariable)
	metricsToken, metricsErr := secret(metricsTokenVariable)
	embedded, embeddedErr := c.embedded()
	key, keyErr := c.givenKey()
	if err := errors.Join(checkListen(c.Listen), mastersErr, publicErr, proxiesErr, tlsErr, signInErr, adminErr, metricsErr, embeddedErr, keyErr,
		c.Feeds.options().Check()); err != nil {
		return err
	}
	if key.Missing() {
		key = c.ownKey(logger)
	}
	var auditCopy *slog.Logger
	if c.AuditToLog {
		auditCopy = slog.New(slog.NewJSONHandler(out, nil))
	}
	return launch{
		auditCopy: auditCopy, signIn: signIn, tls: tlsConfig, secretKey: key, feeds: c.Feeds.options(),
		timing: rollout.Timing{Downloads: cmp.Or(int(c.DownloadsAtOnce), rollout.NoDownloads)},
		listen: c.Listen, databaseURL: c.DatabaseURL, embedded: embedded, masters: masters, logger: logger,
		web: web.Options{PublicURL: publicURL, TrustedProxies: proxies, TLS: tlsConfig != nil, MetricsToken: metricsToken},
		prepare: func(ctx context.Context, c *app.Console) (string, error) {
			return createFirstAdmin(ctx, c.Accounts, adminPassword)
		},
	}.run(ctx, out)
}

func (c serveCommand) embedded() (postgres.EmbeddedOptions, error) {
	if c.DatabaseURL != "" {
		return postgres.EmbeddedOptions{}, nil
	}
	dir, err := c.dataDir("saltern")
	if isDemoDir(dir) {
		err = fmt.Errorf("%s belongs to the demo, whose accounts must not reach a real master: choose another --data-dir", dir)
	}
	return postgres.EmbeddedOptions{DataDir: dir, BinDir: c.PostgresBinDir}, err
}

func createFirstAdmin(ctx context.Context, accounts *account.Service, chosen string) (string, error) {
	if accounts.Options().NoPasswords {
		return "", nil
	}
	password := cmp.Or(chosen, account.GeneratePassword())
	created, err := accounts.CreateFirstAdmin(ctx, password)
	switch {
	case err != nil:
		return "", fmt.Errorf("create the admin account from %s: %w", adminPasswordVariable, err)
	case !created:
		return "", nil
	case chosen != "":
		return "Sign in as admin with the password from " + adminPasswordVariable + ".\n", nil
	}
	return "Sign in as admin with the password " + password + "\nIt is shown only this once.\n", nil
}
