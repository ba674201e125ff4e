package compliance

import (
	"context"
	"fmt"
	"strconv"

	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
)

// Evidence is the figures of a day with the rules that were in force. Hosts and Findings give the details.
type Evidence struct {
	// Summary is broken down by group.
	Summary
	// Policies are those that bound any of the minions.
	Policies []Policy
	// Exemptions are those that covered any of the minions, and list only those.
	Exemptions []Exemption
	// Partial says that the reader may not view every minion.
	Partial bool
	// AuditHead is the hash of the audit chain's newest link, which is number AuditLength, when this was read.
	AuditHead   string
	AuditLength int64
}

// Evidence returns a day as it was, whatever has been edited or deleted since.
func (s *Service) Evidence(ctx context.Context, actor permit.Actor, filter Filter) (evidence Evidence, err error) {
	if evidence.Summary, err = s.Summary(ctx, actor, filter, ByGroup); err != nil {
		return evidence, err
	}
	q := question{Subject: evidence.Subject, scope: actor.Scope(permit.ViewCompliance)}
	evidence.Partial = len(q.scope) > 0
	var groups []int64
	for _, slice := range evidence.Breakdown {
		id, _ := strconv.ParseInt(slice.Key, 10, 64) // Summary wrote it
		groups = append(groups, id)
	}
	if evidence.Policies, err = readPolicies(ctx, s.DB, q.At, "p.from_at <= $2 AND coalesce(p.until_at > $2, true)", q.horizon()); err != nil {
		return evidence, err
	}
	evidence.Policies = binding(evidence.Policies, groups)

	members := postgres.Filter{Args: []any{q.horizon()}}
	q.narrow(&members)
	inForce := "x.approved_at <= $1 AND least(x.expires_at, x.ended_at) > " + members.Param(q.At)
	if evidence.Exemptions, err = readExemptions(ctx, s.DB, q.At, periodAt+members.Where(), inForce, members.Args...); err != nil {
		return evidence, err
	}
	if err := withholdReasons(ctx, s.DB, evidence.Exemptions, q.scope); err != nil {
		return evidence, err
	}
	err = s.DB.QueryRow(ctx, "SELECT position, encode(hash, 'hex') FROM audit_chain ORDER BY position DESC LIMIT 1").Scan(&evidence.AuditLength, &evidence.AuditHead)
	if err != nil && !postgres.IsNoRows(err) {
		return evidence, fmt.Errorf("read the audit chain's head: %w", err)
	}
	return evidence, nil
}
