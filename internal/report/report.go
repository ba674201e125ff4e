// Package report turns the compliance record into files, and mails them on a schedule.
package report

import (
	"github.com/saltern/saltern/internal/account"
	"github.com/saltern/saltern/internal/compliance"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/notify"
	"github.com/saltern/saltern/internal/postgres"
)

// Topic is signalled when a schedule or its last result changes.
const Topic postgres.Topic = "reports"

// Service makes exports and keeps the schedules.
type Service struct {
	fleet.Parts
	compliance *compliance.Service
	accounts   *account.Service
	notify     *notify.Service
}

// NewService returns the service and registers its background task.
func NewService(parts fleet.Parts, record *compliance.Service, accounts *account.Service, post *notify.Service) *Service {
	s := &Service{parts, record, accounts, post}
	s.Scheduler.Handle(taskSend, s.watch)
	return s
}
