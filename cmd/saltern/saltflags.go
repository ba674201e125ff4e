package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/saltern/saltern/internal/salt"
)

const maxReplyMB = 1 << 16

// accountFlags decide what the Salt account must be allowed to do.
type accountFlags struct {
	SaltEauth           string `default:"file" help:"The account's eauth backend."`
	ReadOnly            bool   `help:"Send Salt nothing that changes anything."`
	PatchStatusFunction string `default:"patchreport.status" help:"The function that reports a minion's updates."`
	PatchState          string `default:"patch.apply" help:"The state that installs updates."`
	PackageStateID      string `default:"patch-apply" help:"The id, in that state, whose changes are the packages."`
}

func (f accountFlags) config() salt.Config {
	return salt.Config{Eauth: f.SaltEauth, ReadOnly: f.ReadOnly,
		StatusFunction: f.PatchStatusFunction, PatchState: f.PatchState, PackageStateID: f.PackageStateID}
}

// saltFlags say how to reach a master.
type saltFlags struct {
	SaltURL          string     `placeholder:"URL" help:"The https address of salt-api."`
	SaltUsername     string     `placeholder:"NAME" help:"The Salt account."`
	SaltPasswordFile string     `type:"path" placeholder:"FILE" help:"A file that holds its password, read again at each login. Or set SALTERN_SALT_PASSWORD."`
	SaltCAFile       string     `name:"salt-ca-file" type:"path" placeholder:"FILE" help:"The CA that signed salt-api's certificate, if it is a private one."`
	SaltEnv          string     `default:"base" placeholder:"NAME" help:"The Salt environment that holds the formula, or @minion for each minion's own."`
	Masters          masterList `hidden:"" env:"-" help:"Several masters, listed in the config file."`
	accountFlags
	AllowRaw bool `help:"Let users who hold execute:raw run functions outside the allow-list."`

	DryRunValidity         time.Duration `default:"60m" help:"How long a dry run can be confirmed for."`
	SaltRequestTimeout     time.Duration `default:"150s" help:"The deadline of one request. It must exceed the minion timeout."`
	SaltMinionTimeout      time.Duration `default:"120s" help:"How long the master waits for minions to answer."`
	SaltJobPollInterval    time.Duration `default:"5s" help:"The longest wait between looks at a rollout's running job."`
	SaltMaxAttempts        int           `default:"5" help:"Attempts at a request after HTTP 429, and at a read after 502, 503 or 504."`
	SaltInitialBackoff     time.Duration `default:"5s" help:"The wait before the second attempt."`
	SaltBackoffFactor      float64       `default:"2" help:"What each further wait is multiplied by."`
	SaltMaxBackoff         time.Duration `default:"30s" help:"The longest wait between attempts."`
	SaltTokenRefreshMargin time.Duration `default:"60s" help:"How long before it expires a Salt token is renewed."`
	SaltMaxReplyMB         int64         `name:"salt-max-reply-mb" default:"128" help:"The largest reply accepted, in MiB."`
	SaltUserAgent          string        `default:"Saltern/{version}" help:"The User-Agent of requests to Salt. {version} stands for Saltern's version."`
	SaltRequestLogLevel    slog.Level    `default:"debug" help:"The level at which each request's method, path, status and duration are logged."`
}

func (f saltFlags) masters(logger *slog.Logger) (salt.Masters, error) {
	if err := f.checkLimits(); err != nil {
		return nil, err
	}
	if f.ReadOnly && f.PatchStatusFunction != salt.DefaultStatusFunction {
		logger.Warn("--patch-status-function is ignored with --read-only: scans call "+salt.DefaultStatusFunction+
			", and a minion without it shows Needs set-up", "ignored", f.PatchStatusFunction)
	}
	shared := f.sharedConfig(logger)
	if len(f.Masters) > 0 {
		if f.SaltURL != "" {
			return nil, errors.New("--salt-url and the config file's masters are both set: move that master into the list, named " + salt.DefaultMaster)
		}
		return f.Masters.connect(shared)
	}
	if f.SaltURL == "" {
		return nil, errors.New("--salt-url is not set: name your Salt master with it, --salt-username and SALTERN_SALT_PASSWORD " +
			"(docs/getting-started.md), or try `saltern demo`, which needs none")
	}
	password, err := secretFrom(saltPasswordVariable, "--salt-password-file", f.SaltPasswordFile)
	switch {
	case err != nil:
		return nil, err
	case f.SaltUsername == "":
		return nil, errors.New("--salt-username is not set: name the Salt account, such as saltern")
	case password == "":
		return nil, errors.New("the Salt account has no password: set " + saltPasswordVariable + " or --salt-password-file")
	}
	shared.URL, shared.Password = f.SaltURL, fixedPassword(password)
	if f.SaltPasswordFile != "" {
		shared.Password = passwordFromFile(f.SaltPasswordFile)
	}
	master, err := salt.NewMaster(shared)
	if err != nil {
		return nil, inFlagTerms(err)
	}
	return salt.Masters{salt.DefaultMaster: master}, nil
}

// inFlagTerms rewords the Salt client's refusal of its configuration, which knows nothing of flags.
func inFlagTerms(err error) error {
	return errors.New(strings.NewReplacer("the Salt URL", "--salt-url", "the Salt CA file", "--salt-ca-file",
		"the Salt environment", "--salt-env", "the status function", "--patch-status-function", "the patch state", "--patch-state").Replace(err.Error()))
}

// checkLimits also refuses zeros, for which the Salt client would quietly use its defaults.
func (f saltFlags) checkLimits() error {
	var mistakes []error
	require := func(holds bool, format string, args ...any) {
		if !holds {
			mistakes = append(mistakes, fmt.Errorf(format, args...))
		}
	}
	times := map[string]time.Duration{"dry-run-validity": f.DryRunValidity, "salt-minion-timeout": f.SaltMinionTimeout,
		"salt-job-poll-interval": f.SaltJobPollInterval, "salt-initial-backoff": f.SaltInitialBackoff,
		"salt-max-backoff": f.SaltMaxBackoff, "salt-token-refresh-margin": f.SaltTokenRefreshMargin}
	for _, name := range slices.Sorted(maps.Keys(times)) {
		require(times[name] > 0, "--%s must be more than zero, such as 30s or 5m", name)
	}
	names := map[string]string{"salt-eauth": f.SaltEauth, "salt-env": f.SaltEnv, "salt-user-agent": f.SaltUserAgent, "patch-state": f.PatchState,
		"patch-status-function": f.PatchStatusFunction, "package-state-id": f.PackageStateID}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		require(names[name] != "" && !strings.ContainsFunc(names[name], unicode.IsControl), "--%s must be one line of text: correct it, or leave it out for the default", name)
	}
	require(f.SaltRequestTimeout > f.SaltMinionTimeout, "--salt-request-timeout (%s) must exceed --salt-minion-timeout (%s): raise one or lower the other",
		f.SaltRequestTimeout, f.SaltMinionTimeout)
	require(f.SaltMaxAttempts >= 1, "--salt-max-attempts must be at least 1")
	require(f.SaltBackoffFactor >= 1, "--salt-backoff-factor must be at least 1")
	require(f.SaltMaxReplyMB >= 1 && f.SaltMaxReplyMB <= maxReplyMB, "--salt-max-reply-mb must be from 1 to %d", maxReplyMB)
	return errors.Join(mistakes...)
}

// sharedConfig is what the flags say about every master.
func (f saltFlags) sharedConfig(logger *slog.Logger) salt.Config {
	config := f.config()
	config.Username, config.CAFile, config.Env, config.AllowRaw = f.SaltUsername, f.SaltCAFile, f.SaltEnv, f.AllowRaw
	config.DryRunValidity, config.RequestTimeout, config.MinionTimeout = f.DryRunValidity, f.SaltRequestTimeout, f.SaltMinionTimeout
	config.JobPollInterval, config.TokenRefreshMargin, config.MaxReplyBytes = f.SaltJobPollInterval, f.SaltTokenRefreshMargin, f.SaltMaxReplyMB<<20
	config.MaxAttempts, config.InitialBackOff, config.BackOffFactor, config.MaxBackOff = f.SaltMaxAttempts, f.SaltInitialBackoff, f.SaltBackoffFactor, f.SaltMaxBackoff
	config.UserAgent = strings.ReplaceAll(f.SaltUserAgent, "{version}", strings.Trim(versionNumber(), "()"))
	config.RequestLogLevel, config.Logger = f.SaltRequestLogLevel, logger
	if config.RequestLogLevel == slog.LevelInfo {
		config.RequestLogLevel++ // info is zero, which the client takes for debug
	}
	return config
}

func fixedPassword(password string) func(context.Context) (string, error) {
	return func(context.Context) (string, error) { return password, nil }
}

// passwordFromFile reads the file at each login, so that a new password needs no restart.
func passwordFromFile(path string) func(context.Context) (string, error) {
	return func(context.Context) (string, error) { return readSecretFile(path) }
}
