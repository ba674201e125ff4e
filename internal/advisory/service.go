package advisory

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/schedule"
)

// The publishers' own addresses.
const (
	PublicOSV = "https://storage.googleapis.com/osv-vulnerabilities"
	PublicKEV = "https://www.cisa.gov/sites/default/files/feeds/known_exploited_vulnerabilities.json"
)

// Options say where the feeds come from. With the zero value, nothing is ever fetched.
type Options struct {
	// OSVURL is a mirror or a folder with <feed>/all.zip in it, and KEVURL a copy of the catalogue. Either turns the feeds On at Start.
	OSVURL, KEVURL string
	// PublicOSV and PublicKEV stand in for those that are not given, once an admin allows it.
	PublicOSV, PublicKEV string
	// CAFile holds authorities that are trusted besides the system's.
	CAFile string
}

// origin is the places that OSV's bucket, or the catalogue, can come from. Either may be nil.
type origin struct{ given, public *source }

func (o origin) source(publicAllowed bool) *source {
	if o.given == nil && publicAllowed {
		return o.public
	}
	return o.given
}

// Check returns what is wrong with the options, by the names of their flags.
func (o Options) Check() error {
	_, _, err := o.origins()
	return err
}

func (o Options) origins() (osv, kev origin, err error) {
	client, err := newClient(o.CAFile)
	if err != nil {
		return osv, kev, fmt.Errorf("--feed-ca-file: %w", err)
	}
	parse := func(flag, address string, public bool) *source {
		parsed, problem := parseSource(address, client, public)
		if problem != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", flag, problem))
		}
		return parsed
	}
	osv = origin{parse("--osv-url", o.OSVURL, o.OSVURL == o.PublicOSV), parse("OSV's address", o.PublicOSV, true)}
	kev = origin{parse("--kev-url", o.KEVURL, o.KEVURL == o.PublicKEV), parse("CISA's address", o.PublicKEV, true)}
	return osv, kev, err
}

// FindReleases returns the releases that the fleet runs.
type FindReleases func(context.Context, postgres.Conn) ([]Release, error)

// Service fetches the feeds.
type Service struct {
	db           *postgres.DB
	audit        *audit.Log
	logger       *slog.Logger
	now          func() time.Time
	findReleases FindReleases
	osv, kev     origin
	// turn keeps Refresh and the background task apart. The task's lease does that for processes.
	turn sync.Mutex
}

// NewService calls nothing.
func NewService(db *postgres.DB, log *audit.Log, tasks *schedule.Scheduler, logger *slog.Logger, now func() time.Time,
	releases FindReleases, options Options) (*Service, error) {
	osv, kev, err := options.origins()
	if err != nil {
		return nil, err
	}
	s := &Service{db: db, audit: log, logger: logger, now: now, findReleases: releases, osv: osv, kev: kev}
	tasks.HandleLasting(taskWatch, s.keepFresh)
	return s, nil
}
