// Package app wires the services together and runs their background work.
package app

import (
	"context"
	"log/slog"
	"net/url"
	"time"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/saltern/saltern/internal/account"
	"github.com/saltern/saltern/internal/advisory"
	"github.com/saltern/saltern/internal/alarm"
	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/background"
	"github.com/saltern/saltern/internal/calendar"
	"github.com/saltern/saltern/internal/changecheck"
	"github.com/saltern/saltern/internal/compliance"
	"github.com/saltern/saltern/internal/doctor"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/group"
	"github.com/saltern/saltern/internal/idempotency"
	"github.com/saltern/saltern/internal/index"
	"github.com/saltern/saltern/internal/jobs"
	"github.com/saltern/saltern/internal/keys"
	"github.com/saltern/saltern/internal/maintenance"
	"github.com/saltern/saltern/internal/metrics"
	"github.com/saltern/saltern/internal/notify"
	"github.com/saltern/saltern/internal/patch"
	"github.com/saltern/saltern/internal/poller"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/recurring"
	"github.com/saltern/saltern/internal/report"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/schedule"
	"github.com/saltern/saltern/internal/seal"
	"github.com/saltern/saltern/internal/search"
	"github.com/saltern/saltern/internal/vulnerability"
)

// Options are what a console is built from.
type Options struct {
	// DB must already be migrated.
	DB      *postgres.DB
	Masters salt.Masters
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
	// Feeds say where vendors' advisories come from.
	Feeds advisory.Options
}

// Console is the set of services behind the pages and the API.
type Console struct {
	DB         *postgres.DB
	Masters    salt.Masters
	Audit      *audit.Log
	Scheduler  *schedule.Scheduler
	Logger     *slog.Logger
	Now        func() time.Time
	Signals    *postgres.Signals
	Pages      *background.Foreground
	SecretKey  seal.Key
	Accounts   *account.Service
	Notify     *notify.Service
	Fleet      *fleet.Service
	Groups     *group.Service
	Keys       *keys.Service
	Doctor     *doctor.Service
	Jobs       *jobs.Service
	Patch      *patch.Service
	Advisories *advisory.Service
	Pollers    *poller.Service
	Changes    *changecheck.Service
	Rollouts   *rollout.Service
	Windows    *maintenance.Service
	Recurring  *recurring.Service
	Search     search.Service
	Compliance *compliance.Service
	Reports    *report.Service
	Repeats    idempotency.Store
	Metrics    *metrics.Service
	Alarms     *alarm.Service
	Calendar   calendar.Service

	Vulnerabilities *vulnerability.Service
}

// New builds the services. It does not wait for Salt.
func New(ctx context.Context, options Options) (*Console, error) {
	db, masters, logger, now := options.DB, options.Masters, options.Logger, options.Now
	log, signals := audit.NewLog(db, now, options.AuditCopy), postgres.NewSignals(db, logger)
	tasks := schedule.New(db, signals, logger)
	c := &Console{DB: db, Masters: masters, Audit: log, Scheduler: tasks, Logger: logger, Now: now, Signals: signals, SecretKey: options.SecretKey,
		Pages: background.NewForeground()}
	c.Signals.Mark = c.SecretKey.Mark()
	if err := c.secureSecrets(ctx); err != nil {
		return nil, err
	}
	if options.SignIn.Key = c.SecretKey; options.PublicURL != nil {
		options.SignIn.Site = options.PublicURL.Hostname()
	}
	c.Notify = notify.NewService(db, log, tasks, logger, now, c.SecretKey, report.MailedThrough, group.ForDestinations(), notify.Options{PublicURL: options.PublicURL})
	c.Fleet = fleet.NewService(db, masters, log, logger, now, fleet.Sources{Scans: patch.ReadScans, Awaiting: patch.Awaiting, Groups: group.ReadAll,
		Exposures: vulnerability.ReadExposures, Affected: func(ctx context.Context, conn postgres.Conn, id string) (*roaring.Bitmap, error) {
			return c.Vulnerabilities.Affected(ctx, conn, id)
		}})
	c.Vulnerabilities = vulnerability.NewService(db, now, c.Fleet)
	c.Accounts = account.NewService(db, log, now, c.Fleet.FindIDs, options.SignIn)
	c.Doctor = doctor.NewService(db, masters, log)
	c.Groups = group.NewService(db, masters, log, tasks, now, c.Fleet, group.Dependents{Searches: recurring.Searches,
		Attachments: []group.FindAttachments{compliance.GroupAttachments, rollout.GroupAttachments, patch.GroupAttachments, maintenance.GroupAttachments, group.DestinationAttachments}})
	log.TraceWith(c.Groups.Trace)
	c.Keys = keys.NewService(db, masters, log, now, c.Fleet)
	if err := c.Keys.AnnouncePending(ctx, tasks); err != nil {
		return nil, err
	}
	c.Jobs = jobs.NewService(db, masters, log, tasks, now, c.Fleet)
	c.Patch = patch.NewService(db, masters, log, tasks, now, c.Fleet)
	var err error
	if c.Advisories, err = advisory.NewService(db, log, tasks, logger, now, patch.Releases, options.Feeds); err != nil {
		return nil, err
	}
	if err := c.Advisories.Start(ctx); err != nil {
		return nil, err
	}
	c.Pollers = poller.NewService(db, masters, log, tasks, logger, now, c.Fleet, c.Jobs, c.Patch)
	c.Windows = maintenance.NewService(db, log, now, c.Fleet, rollout.UsingWindow, recurring.UsingWindow)
	c.Changes = changecheck.NewService(db, log, options.SecretKey)
	c.Rollouts = rollout.NewService(db, masters, log, tasks, now, c.Fleet, c.Patch, c.Vulnerabilities, c.Groups, c.Windows, c.Accounts, c.Changes, options.Timing)
	c.Pollers.OnEvent(c.Rollouts.OnEvent)
	c.Recurring = recurring.NewService(db, log, tasks, now, c.Fleet, c.Windows, c.Rollouts, c.Accounts)
	if err := c.Rollouts.Start(ctx); err != nil {
		return nil, err
	}
	c.Compliance = compliance.NewService(db, masters, log, tasks, now, c.Fleet, c.Patch, c.Vulnerabilities, rollout.FindFixes)
	c.Reports = report.NewService(db, masters, log, tasks, logger, now, c.Compliance, c.Vulnerabilities, c.Accounts, c.Notify)
	c.Metrics = metrics.NewService(db, c.Advisories, masters, logger, c.Fleet, c.Compliance, c.Vulnerabilities)
	if err := c.Compliance.Start(ctx); err != nil {
		return nil, err
	}
	c.Alarms = alarm.NewService(db, masters, tasks, now)
	if err := c.Alarms.Start(ctx); err != nil {
		return nil, err
	}
	c.Calendar = calendar.Service{Now: now, Accounts: c.Accounts, Windows: c.Windows, Rollouts: c.Rollouts, Recurring: c.Recurring, PublicURL: options.PublicURL}
	c.Repeats = idempotency.NewStore(db, now)
	c.Search = search.Service{Fleet: c.Fleet, Keys: c.Keys, Patch: c.Patch, Vulnerabilities: c.Vulnerabilities, Rollouts: c.Rollouts, Jobs: c.Jobs}
	return c, c.Pollers.Start(ctx)
}

// Run does the background work until ctx ends.
func (c *Console) Run(ctx context.Context) error {
	defer background.Keep(ctx, c.Logger, c.Signals.Run, c.Fleet.KeepUp, c.Patch.KeepUp, c.Rollouts.KeepUp, c.Compliance.KeepUp, c.Vulnerabilities.KeepUp,
		func(ctx context.Context) { c.Audit.Run(ctx, c.Signals, c.Logger) },
		func(ctx context.Context) { index.KeepChangesShort(ctx, c.DB, c.Logger) })()
	c.Scheduler.Run(c.Pages.Behind(ctx))
	return nil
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
