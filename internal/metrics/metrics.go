// Package metrics reads the console's state as Prometheus metrics. No label holds
// a minion id, a user's name or any other text from users or minions.
package metrics

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/saltern/saltern/internal/advisory"
	"github.com/saltern/saltern/internal/compliance"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/vulnerability"
)

// readTimeout leaves time to answer within Prometheus's default of 10 s.
const readTimeout = 8 * time.Second

// Snapshot is a prometheus.Collector of figures that were read at one time.
type Snapshot struct {
	metrics []prometheus.Metric
}

// Service reads the metrics. Its caller checks who may see them.
type Service struct {
	db         *postgres.DB
	advisories *advisory.Service
	masters    salt.Masters
	logger     *slog.Logger
	fleet      *fleet.Service
	compliance *compliance.Service

	vulnerabilities *vulnerability.Service
}

// NewService returns the service.
func NewService(db *postgres.DB, advisories *advisory.Service, masters salt.Masters, logger *slog.Logger, minions *fleet.Service, record *compliance.Service,
	vulnerabilities *vulnerability.Service) *Service {
	return &Service{db, advisories, masters, logger, minions, record, vulnerabilities}
}

// Read takes a snapshot. If the database cannot be read, its figures are absent rather than zero or old.
func (s *Service) Read(ctx context.Context) *Snapshot {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	read, up := &Snapshot{}, 1.0
	if err := s.readDatabase(ctx, read); err != nil {
		if !errors.Is(err, context.Canceled) {
			s.logger.Warn("could not read the metrics from the database", "error", err)
		}
		read.metrics, up = nil, 0
	}
	read.gauge("database_up", "1 if this scrape could read the database.", up, nil)
	pool := s.db.Stat()
	read.gauge("database_connections_in_use", "This process's busy database connections.", float64(pool.AcquiredConns()), nil)
	read.gauge("database_connections_max", "The size of this process's connection pool.", float64(pool.MaxConns()), nil)
	for name, master := range s.masters {
		read.addTraffic(name, master.Traffic())
	}
	return read
}

func (s *Snapshot) addTraffic(master string, byOutcome map[string]salt.Traffic) {
	var spent time.Duration
	s.counter("salt_requests_total", requestsHelp, float64(byOutcome[salt.Answered].Requests), prometheus.Labels{"master": master, "outcome": salt.Answered})
	for outcome, traffic := range byOutcome {
		if spent += traffic.Time; outcome != salt.Answered {
			s.counter("salt_requests_total", requestsHelp, float64(traffic.Requests), prometheus.Labels{"master": master, "outcome": outcome})
		}
	}
	s.counter("salt_request_seconds_total", "Time that this process has spent waiting for salt-api.", spent.Seconds(), prometheus.Labels{"master": master})
}

const requestsHelp = "This process's HTTP requests to salt-api, by outcome."

// Describe names no metric, as a snapshot is collected only once.
func (s *Snapshot) Describe(chan<- *prometheus.Desc) {}

// Collect sends the figures.
func (s *Snapshot) Collect(out chan<- prometheus.Metric) {
	for _, metric := range s.metrics {
		out <- metric
	}
}

func (s *Snapshot) gauge(name, help string, value float64, labels prometheus.Labels) {
	s.add(prometheus.GaugeValue, name, help, value, labels)
}

func (s *Snapshot) counter(name, help string, value float64, labels prometheus.Labels) {
	s.add(prometheus.CounterValue, name, help, value, labels)
}

func (s *Snapshot) add(kind prometheus.ValueType, name, help string, value float64, labels prometheus.Labels) {
	s.metrics = append(s.metrics, prometheus.MustNewConstMetric(prometheus.NewDesc("saltern_"+name, help, nil, labels), kind, value))
}
