// Package metrics reads the console's state as Prometheus metrics. No label holds
// a minion id, a user's name or any other text from users or minions.
package metrics

import (
	"context"
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/saltern/saltern/internal/app"
	"github.com/saltern/saltern/internal/salt"
)

// readTimeout leaves time to answer within Prometheus's default of 10 s.
const readTimeout = 8 * time.Second

// Snapshot is a prometheus.Collector of figures that were read at one time.
type Snapshot struct {
	metrics []prometheus.Metric
}

// Read takes a snapshot. If the database cannot be read, its figures are absent rather than zero or old.
func Read(ctx context.Context, c *app.Console) *Snapshot {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	s, up := &Snapshot{}, 1.0
	if err := s.readDatabase(ctx, c); err != nil {
		if !errors.Is(err, context.Canceled) {
			c.Logger.Warn("could not read the metrics from the database", "error", err)
		}
		s.metrics, up = nil, 0
	}
	s.gauge("database_up", "1 if this scrape could read the database.", up, nil)
	pool := c.DB.Stat()
	s.gauge("database_connections_in_use", "This process's busy database connections.", float64(pool.AcquiredConns()), nil)
	s.gauge("database_connections_max", "The size of this process's connection pool.", float64(pool.MaxConns()), nil)
	for name, master := range c.Masters {
		s.addTraffic(name, master.Traffic())
	}
	return s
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
