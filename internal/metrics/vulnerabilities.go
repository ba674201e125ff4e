package metrics

import (
	"cmp"
	"context"
	"fmt"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/saltern/saltern/internal/advisory"
	"github.com/saltern/saltern/internal/vulnerability"
)

// readVulnerabilities leaves out a figure that nothing vouches for, as a zero would read as safe.
func (s *Service) readVulnerabilities(ctx context.Context, read *Snapshot) error {
	census, err := s.vulnerabilities.Census(ctx)
	if err != nil {
		return fmt.Errorf("count the vulnerabilities: %w", err)
	}
	for _, reason := range vulnerability.Reasons() {
		read.gauge("vulnerabilities_unknown_minions", "Accepted minions whose vulnerabilities are not all known, by the reason.",
			float64(census.NotKnown[reason]), prometheus.Labels{"reason": string(reason)})
	}
	if census.Known > 0 || census.Vulnerabilities.ByState.Total() > 0 {
		read.addSpread("vulnerabilities", "Vulnerabilities", census.Vulnerabilities, census.KnowsExploited)
		read.addSpread("vulnerable_minions", "Minions with vulnerabilities", census.Minions, census.KnowsExploited)
	}
	return nil
}

func (s *Snapshot) addSpread(name, what string, spread vulnerability.Breakdown, knowsExploited bool) {
	for _, state := range vulnerability.States() {
		s.gauge(name, what+", in each state that they have.", float64(spread.ByState.In(state)), prometheus.Labels{"state": string(state)})
	}
	for _, severity := range append(advisory.Severities(), "") {
		s.gauge(name+"_fixable", what+" that have a published fix, by severity.", float64(spread.BySeverity[severity]),
			prometheus.Labels{"severity": cmp.Or(severity, "unrated")})
	}
	if knowsExploited || spread.Exploited > 0 {
		s.gauge(name+"_exploited", what+" that are known to be exploited.", float64(spread.Exploited), nil)
	}
}
