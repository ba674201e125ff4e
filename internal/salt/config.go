package salt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
)

// The names that the shipped formula uses.
const (
	DefaultStatusFunction = "patchreport.status"
	DefaultPatchState     = "patch.apply"
	DefaultPackageStateID = "patch-apply"
	SetupState            = "patch.setup"
	RefreshState          = "patch.refresh"
	HookState             = "patch.hook"
	RebootState           = "patch.reboot"
	DownloadState         = "patch.download"
	RemedyState           = "patch.remedy"
	hookPrefix            = "patch.hooks."
)

// DefaultEnv is the environment of the formula, unless Config.Env names another.
// With MinionsOwnEnv, each minion uses its own saltenv, or base if it has none.
const (
	DefaultEnv    = "base"
	MinionsOwnEnv = "@minion"
)

// Config describes one master. A zero value means the default.
type Config struct {
	// URL is salt-api's address. It must be https, and may have a path.
	URL      string
	Username string
	// Eauth is the authentication backend. Default: file.
	Eauth string
	// CAFile holds the PEM certificates to trust instead of the system's.
	CAFile string
	// Password is asked at each login, so a rotated secret needs no restart.
	Password func(context.Context) (string, error)

	// ReadOnly withholds every handle but the Reader.
	ReadOnly bool
	// AllowRaw makes the Raw handle available, unless ReadOnly is set.
	AllowRaw bool

	// RequestTimeout bounds each request, and must exceed MinionTimeout. Default: 150 s.
	RequestTimeout time.Duration
	// MinionTimeout is how long Salt waits for a silent minion. Default: 120 s,
	// or four fifths of a shorter RequestTimeout.
	MinionTimeout time.Duration
	// JobPollInterval is the pause between WaitForJob's lookups. Default: 5 s.
	JobPollInterval time.Duration
	// InitialBackOff is the pause before the second attempt. Default: 5 s.
	InitialBackOff time.Duration
	// MaxBackOff caps the pause between attempts. Default: 30 s.
	MaxBackOff time.Duration
	// TokenRefreshMargin is how long before its expiry a token is replaced. Default: 60 s.
	TokenRefreshMargin time.Duration
	// DryRunValidity is how long a passed dry run permits an apply. Default: 1 h.
	DryRunValidity time.Duration
	// DenialMemory is how long a call that the ACL denied is not sent again. Default: 5 min.
	DenialMemory time.Duration
	// MaxAttempts counts the first attempt and its retries. Default: 5.
	MaxAttempts int
	// BackOffFactor multiplies the pause after each attempt. Default: 2.
	BackOffFactor float64
	// MaxReplyBytes bounds one reply or event. Default: 128 MiB.
	MaxReplyBytes int64

	// Env is the Salt environment that holds the formula and the hooks.
	Env string
	// StatusFunction is what the Scanner calls for the patch status. It must change nothing.
	StatusFunction string
	// PatchState is the SLS of a dry run and an apply.
	PatchState string
	// PackageStateID is the id of the package state within PatchState.
	PackageStateID string
	// UserAgent defaults to "Saltern".
	UserAgent string

	// RequestLogLevel is the level of the line that gives each request's method,
	// path, status and duration. Its zero value means debug, so ask for info
	// as slog.LevelInfo+1.
	RequestLogLevel slog.Level
	// Logger defaults to one that discards.
	Logger *slog.Logger
	// Now defaults to time.Now.
	Now func() time.Time
}

func (c Config) withDefaults() Config {
	c.URL = strings.TrimRight(c.URL, "/")
	c.Eauth = cmp.Or(c.Eauth, "file")
	c.RequestTimeout = cmp.Or(c.RequestTimeout, 150*time.Second)
	c.MinionTimeout = cmp.Or(c.MinionTimeout, min(120*time.Second, c.RequestTimeout*4/5))
	c.JobPollInterval = cmp.Or(c.JobPollInterval, 5*time.Second)
	c.InitialBackOff = cmp.Or(c.InitialBackOff, 5*time.Second)
	c.MaxBackOff = cmp.Or(c.MaxBackOff, 30*time.Second)
	c.TokenRefreshMargin = cmp.Or(c.TokenRefreshMargin, time.Minute)
	c.DryRunValidity = cmp.Or(c.DryRunValidity, time.Hour)
	c.DenialMemory = cmp.Or(c.DenialMemory, 5*time.Minute)
	c.MaxAttempts = cmp.Or(c.MaxAttempts, 5)
	c.BackOffFactor = cmp.Or(c.BackOffFactor, 2)
	c.MaxReplyBytes = cmp.Or(c.MaxReplyBytes, 128<<20)
	c.Env = cmp.Or(c.Env, DefaultEnv)
	c.StatusFunction = cmp.Or(c.StatusFunction, DefaultStatusFunction)
	c.PatchState = cmp.Or(c.PatchState, DefaultPatchState)
	c.PackageStateID = cmp.Or(c.PackageStateID, DefaultPackageStateID)
	c.UserAgent = cmp.Or(c.UserAgent, "Saltern")
	c.RequestLogLevel = cmp.Or(c.RequestLogLevel, slog.LevelDebug)
	if c.Logger == nil {
		c.Logger = slog.New(slog.DiscardHandler)
	}
	if c.Now == nil {
		c.Now = time.Now
	}
	return c
}

var (
	functionPattern = regexp.MustCompile(`^[A-Za-z_]\w*\.[A-Za-z_]\w*$`)
	// With gitfs an environment is a branch, so it may have dots and slashes.
	envPattern = regexp.MustCompile(`^\w[\w./-]{0,99}$`)
	slsPattern = regexp.MustCompile(`^[\w-]+(\.[\w-]+)*$`)
)

func (c Config) validate() error {
	return errors.Join(c.validateAccount(), c.validateLimits(), c.validateNames())
}

func (c Config) validateAccount() error {
	// The address is never quoted back: it may hold a password.
	address, err := url.Parse(c.URL)
	switch {
	case err != nil || address.Scheme != "https" || address.Hostname() == "":
		return errors.New("the Salt URL must be an https address, such as https://salt.example.com:8000")
	case address.User != nil || strings.ContainsAny(c.URL, "?#"):
		return errors.New("the Salt URL must not hold a user name, a password, a query or a fragment")
	case c.Username == "":
		return errors.New("the Salt user name is missing")
	case c.Password == nil:
		return errors.New("the Salt password is missing")
	}
	return nil
}

func (c Config) validateLimits() error {
	shortest := min(c.RequestTimeout, c.MinionTimeout, c.JobPollInterval, c.InitialBackOff,
		c.MaxBackOff, c.TokenRefreshMargin, c.DryRunValidity, c.DenialMemory)
	switch {
	case shortest < 0:
		return errors.New("the Salt timeouts and intervals cannot be negative")
	case c.RequestTimeout <= c.MinionTimeout:
		return fmt.Errorf("the Salt request timeout (%s) must exceed the minion timeout (%s)", c.RequestTimeout, c.MinionTimeout)
	case c.MaxAttempts < 1:
		return errors.New("the number of attempts at a Salt request must be at least 1")
	case !(c.BackOffFactor >= 1):
		return errors.New("the Salt back-off factor must be at least 1")
	case c.MaxReplyBytes < 0:
		return errors.New("the Salt reply limit cannot be negative")
	}
	return nil
}

func (c Config) validateNames() error {
	module, _, _ := strings.Cut(c.StatusFunction, ".")
	switch {
	case !functionPattern.MatchString(c.StatusFunction):
		return fmt.Errorf("the status function %q must have the form module.function", c.StatusFunction)
	case slices.Contains([]string{"cmd", "file", "pkg", "saltutil", "service", "state", "system"}, module):
		// The status function is polled on every minion with no guard at all.
		return fmt.Errorf("the status function %q must be a custom function that changes nothing, not one of Salt's %s module", c.StatusFunction, module)
	case c.Env != MinionsOwnEnv && !envPattern.MatchString(c.Env):
		return fmt.Errorf("the Salt environment %q must be one name, such as %s, or %s for each minion's own", c.Env, DefaultEnv, MinionsOwnEnv)
	case !slsPattern.MatchString(c.PatchState):
		return fmt.Errorf("the patch state %q must be one SLS name, such as %s", c.PatchState, DefaultPatchState)
	case c.PatchState == SetupState || c.PatchState == RefreshState:
		return fmt.Errorf("the patch state cannot be %s, which runs without the apply guards", c.PatchState)
	case c.PatchState == HookState || c.PatchState == RebootState || c.PatchState == DownloadState || c.PatchState == RemedyState:
		return fmt.Errorf("the patch state cannot be %s, which installs no updates", c.PatchState)
	}
	return nil
}
