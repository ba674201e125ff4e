package doctor

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/salt"
)

// Topic is signalled when a report is stored.
const Topic postgres.Topic = "doctor"

// Service keeps each master's latest report, so that a page can show it without asking Salt.
type Service struct {
	DB      *postgres.DB
	Masters salt.Masters
	Audit   *audit.Log
}

// NewService returns the service. It has no state or background work of its own.
func NewService(db *postgres.DB, masters salt.Masters, log *audit.Log) *Service {
	return &Service{DB: db, Masters: masters, Audit: log}
}

func latestReport(master string) postgres.Setting[Report] {
	return postgres.Setting[Report]{Name: "doctor.report." + master}
}

// Reports returns the latest report on each master. It needs edit:settings.
func (s *Service) Reports(ctx context.Context, actor permit.Actor) ([]Report, error) {
	if err := actor.Require(permit.EditSettings); err != nil {
		return nil, err
	}
	var reports []Report
	for _, name := range s.Masters.Names() {
		report, err := latestReport(name).Get(ctx, s.DB)
		if err != nil {
			return nil, err
		}
		// A report on another address or account says nothing about this one.
		if now := unchecked(name, s.Masters[name].Config()); report.URL != now.URL || report.Username != now.Username || report.Eauth != now.Eauth {
			report = now
		}
		for i := range report.Checks {
			report.Checks[i].limitTo(actor)
		}
		reports = append(reports, report)
	}
	return reports, nil
}

func (c *Check) limitTo(actor permit.Actor) {
	if len(c.Minions) == 0 {
		return
	}
	c.Minions = slices.DeleteFunc(c.Minions, func(id string) bool { return !actor.Can(permit.ViewMinion, id) })
	if len(c.Minions) == 0 {
		c.Detail = "This is about minions that you may not view."
	}
}

// Check examines a master, or all if it is empty, and stores each report as it
// is ready. It waits for Salt, even if the caller leaves. It needs edit:settings.
func (s *Service) Check(ctx context.Context, actor permit.Actor, master string) error {
	action := audit.Action{Name: "settings.salt.check", Resource: "settings:salt", Master: master}
	if err := actor.Require(permit.EditSettings); err != nil {
		return s.Audit.Refuse(ctx, actor, action, err)
	}
	names, err := s.Masters.Select(master)
	if err != nil {
		return s.Audit.Refuse(ctx, actor, action, err)
	}
	ctx = context.WithoutCancel(ctx)
	chosen, intents := salt.Masters{}, map[string]int64{}
	for _, name := range names {
		action.Master, chosen[name] = name, s.Masters[name]
		if intents[name], err = s.Audit.Intend(ctx, s.DB, actor, action); err != nil {
			return err
		}
	}
	var errs []error
	for report := range ExamineAll(ctx, chosen) {
		errs = append(errs, s.DB.Tx(ctx, func(tx pgx.Tx) error { return s.store(ctx, tx, report, intents[report.Master]) }))
	}
	return errors.Join(errs...)
}

func (s *Service) store(ctx context.Context, tx pgx.Tx, report Report, intent int64) error {
	for i, check := range report.Checks {
		report.Checks[i].Detail = postgres.Text(check.Detail)
	}
	if err := latestReport(report.Master).Set(ctx, tx, report); err != nil {
		return err
	}
	outcome := audit.Success(report.Summary() + ".")
	if report.Count(Failed) > 0 {
		outcome.Result, outcome.Code = audit.Failed, http.StatusBadGateway
	}
	if err := s.Audit.Finish(ctx, tx, intent, outcome); err != nil {
		return err
	}
	return postgres.Signal(ctx, tx, Topic)
}
