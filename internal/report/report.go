// Package report turns the compliance record into files, and mails them on a schedule.
package report

import (
	"log/slog"
	"time"

	"github.com/saltern/saltern/internal/account"
	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/compliance"
	"github.com/saltern/saltern/internal/notify"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/schedule"
	"github.com/saltern/saltern/internal/vulnerability"
)

// Topic is signalled when a schedule or its last result changes.
const Topic postgres.Topic = "reports"

// Service makes exports and keeps the schedules.
type Service struct {
	DB         *postgres.DB
	Masters    salt.Masters
	Audit      *audit.Log
	Logger     *slog.Logger
	Now        func() time.Time
	compliance *compliance.Service
	accounts   *account.Service
	notify     *notify.Service

	vulnerabilities *vulnerability.Service
}

// NewService returns the service and registers its background task.
func NewService(db *postgres.DB, masters salt.Masters, log *audit.Log, tasks *schedule.Scheduler, logger *slog.Logger, now func() time.Time,
	record *compliance.Service, vulnerabilities *vulnerability.Service, accounts *account.Service, post *notify.Service) *Service {
	s := &Service{DB: db, Masters: masters, Audit: log, Logger: logger, Now: now, compliance: record, accounts: accounts, notify: post, vulnerabilities: vulnerabilities}
	tasks.Handle(taskSend, s.watch)
	return s
}
