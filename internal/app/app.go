// Package app wires the services together and runs their background work.
package app

import (
	"context"
	"log/slog"
	"net/url"
	"sync"
	"time"

	"github.com/saltern/saltern/internal/account"
	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/compliance"
	"github.com/saltern/saltern/internal/doctor"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/group"
	"github.com/saltern/saltern/internal/jobs"
	"github.com/saltern/saltern/internal/keys"
	"github.com/saltern/saltern/internal/maintenance"
	"github.com/saltern/saltern/internal/notify"
	"github.com/saltern/saltern/internal/patch"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/recurring"
	"github.com/saltern/saltern/internal/report"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/schedule"
	"github.com/saltern/saltern/internal/seal"
	"github.com/saltern/saltern/internal/search"
)

// Options are what a console is built from.
type Options struct {
	// DB must already be migrated.
	DB      *postgres.DB
	Masters fleet.Masters
	Logger  *slog.Logger
	Now     func() time.Time
	Timing  rollout.Timing
	// AuditCopy, if set, is sent a copy of the audit log.
	AuditCopy *slog.Logger
	// SecretKey encrypts the secrets that are stored. Without one, none can be.
	SecretKey seal.Key
	// SignIn says how people sign in, and for how long.
	SignIn account.Options
	// PublicURL, if set, is where the links in notifications lead.
	PublicURL *url.URL
}

// Console is the set of services behind the pages and the API.
type Console struct {
	fleet.Parts
	Signals    *postgres.Signals
	SecretKey  seal.Key
	Accounts   *account.Service
	Notify     *notify.Service
	Fleet      *fleet.Service
	Groups     *group.Service
	Keys       *keys.Service
	Doctor     *doctor.Service
	Jobs       *jobs.Service
	Patch      *patch.Service
	Rollouts   *rollout.Service
	Windows    *maintenance.Service
	Recurring  *recurring.Service
	Search     search.Service
	Compliance *compliance.Service
	Reports    *report.Service
}

// New builds the services. It does not wait for Salt.
func New(ctx context.Context, options Options) (*Console, error) {
	c := &Console{Signals: postgres.NewSignals(options.DB, options.Logger), SecretKey: options.SecretKey}
	c.Signals.Mark = c.SecretKey.Mark()
	c.Parts = fleet.Parts{
		DB: options.DB, Masters: options.Masters, Logger: options.Logger, Now: options.Now,
		Audit:     audit.NewLog(options.DB, options.Now, options.AuditCopy),
		Scheduler: schedule.New(options.DB, c.Signals, options.Logger),
	}
	if err := c.secureSecrets(ctx); err != nil {
		return nil, err
	}
	if options.SignIn.Key = c.SecretKey; options.PublicURL != nil {
		options.SignIn.Site = options.PublicURL.Hostname()
	}
	c.Accounts = account.NewService(c.DB, c.Audit, c.Now, c.Masters.Names(), options.SignIn)
	c.Notify = notify.NewService(notify.Options{DB: c.DB, Audit: c.Audit, Scheduler: c.Scheduler, Logger: c.Logger, Now: c.Now, PublicURL: options.PublicURL,
		Key: c.SecretKey, Reports: report.MailedThrough})
	c.Fleet = fleet.NewService(c.Parts)
	c.Doctor = doctor.NewService(c.Parts)
	c.Groups = group.NewService(c.Fleet)
	c.Audit.TraceWith(c.Groups.Trace)
	c.Keys = keys.NewService(c.Fleet)
	if err := keys.AnnouncePending(ctx, c.Fleet); err != nil {
		return nil, err
	}
	c.Jobs = jobs.NewService(c.Fleet)
	c.Patch = patch.NewService(c.Fleet)
	c.Rollouts = rollout.NewService(c.Fleet, c.Patch, c.Groups, c.Accounts, options.Timing)
	c.Windows = maintenance.NewService(c.Parts, c.Fleet)
	c.Recurring = recurring.NewService(c.Fleet, c.Rollouts, c.Accounts)
	c.Compliance = compliance.NewService(c.Fleet, c.Patch)
	c.Reports = report.NewService(c.Parts, c.Compliance, c.Accounts, c.Notify)
	if err := c.Compliance.Start(ctx); err != nil {
		return nil, err
	}
	c.Search = search.Service{Fleet: c.Fleet, Keys: c.Keys, Patch: c.Patch, Rollouts: c.Rollouts, Jobs: c.Jobs}
	return c, c.Fleet.Start(ctx)
}

// Run does the background work until ctx ends.
func (c *Console) Run(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	var background sync.WaitGroup
	defer background.Wait()
	defer stop()
	background.Go(func() { c.Signals.Run(ctx) })
	background.Go(func() { c.Audit.Run(ctx, c.Signals) })
	background.Go(func() { c.Fleet.KeepUp(ctx) })
	background.Go(func() { c.Patch.KeepUp(ctx) })
	background.Go(func() { c.Rollouts.KeepUp(ctx) })
	background.Go(func() {
		c.DB.KeepChangesShort(ctx, func(err error) { c.Logger.Warn("old changes are piling up", "error", err) })
	})
	return c.Scheduler.Run(ctx)
}

// ReadOnly reports whether the console may change nothing through Salt.
func (c *Console) ReadOnly() bool {
	for _, master := range c.Masters {
		if !master.Config().ReadOnly {
			return false
		}
	}
	return true
}
