package demo

import (
	"context"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/saltern/saltern/internal/compliance"
	"github.com/saltern/saltern/internal/postgres"
)

// people are the users that the history names.
type people struct{ operator, approver, manager uuid.UUID }

// policyVersion and waiver are rules, with the time for which they held.
type (
	policyVersion struct {
		compliance.Policy
		stretch
	}
	waiver struct {
		compliance.MinionExemption
		from time.Time
	}
)

// findPeople adds any that are missing, as users who cannot sign in.
func (w *writer) findPeople(ctx context.Context) error {
	for name, id := range map[string]*uuid.UUID{"operator": &w.operator, "approver": &w.approver, "manager": &w.manager} {
		if err := w.tx.QueryRow(ctx, `
			WITH added AS (INSERT INTO users (username, display_name, roles, disabled, created_at) VALUES ($1, $1, ARRAY[$1], true, $2) ON CONFLICT DO NOTHING RETURNING id)
			SELECT id FROM added UNION ALL SELECT id FROM users WHERE lower(username) = $1`, name, w.start).Scan(id); err != nil {
			return fmt.Errorf("find the user %s: %w", name, err)
		}
	}
	return nil
}

// writePolicies gives the group Production, if there is one, a policy that was tightened on the way. It then reads all policies.
func (w *writer) writePolicies(ctx context.Context) error {
	first := compliance.Limits{Security: 12, Critical: 10, Other: 45, Reboot: 14, Scan: 2, Lists: 7, Warning: 3}
	second := first
	second.Security, second.Critical, second.Reboot = 10, 7, 10
	if _, err := w.tx.Exec(ctx, `
		WITH production AS MATERIALIZED (SELECT id, nextval('compliance_policy_ids') AS policy FROM groups WHERE lower(name) = 'production' AND deleted_at IS NULL
			AND NOT EXISTS (SELECT FROM compliance_policies WHERE lower(name) = 'production'))
		INSERT INTO compliance_policies (id, name, group_id, limits, changed_by, from_at, until_at)
		SELECT policy, 'Production', id, limits, 'admin', from_at, until_at FROM production,
			(VALUES ($1::jsonb, $3::timestamptz, $4::timestamptz), ($2, $4, NULL)) versions (limits, from_at, until_at) ORDER BY from_at`,
		first, second, w.start, w.daysAgo(w.Days/3).Add(10*time.Hour)); err != nil {
		return fmt.Errorf("store the policies: %w", err)
	}
	rows, _ := w.tx.Query(ctx, "SELECT version, coalesce(group_id, 0), limits, from_at, until_at FROM compliance_policies ORDER BY id, version")
	defer rows.Close()
	for rows.Next() {
		var p policyVersion
		var until *time.Time
		if err := rows.Scan(&p.Version, &p.GroupID, &p.Limits, &p.from, &until); err != nil {
			return fmt.Errorf("read the policies: %w", err)
		}
		p.until = orZero(until)
		w.policies = append(w.policies, p)
	}
	return rows.Err()
}

func (c calendar) daysAgo(count int) time.Time {
	return c.now.UTC().Truncate(day).AddDate(0, 0, -count)
}

// writeExemptions adds two that are active, one that has expired and one that waits, wherever minions fit them.
func (w *writer) writeExemptions(ctx context.Context) error {
	const neglected = "s.outcome = 'ok' ORDER BY s.last_upgrade_at, m.id"
	for _, e := range []struct {
		pattern, reason, owner, minions string
		requested, expires              time.Time
		approved                        bool
	}{
		{"", "Patched with the vendor's own tool, which Saltern cannot read.", "Infrastructure team", "s.outcome = 'unsupported' ORDER BY m.id LIMIT 50",
			w.daysAgo(w.Days * 7 / 9), w.daysAgo(-110), true},
		{"", "Frozen until the billing migration is signed off.", "Billing team", neglected + " LIMIT 3",
			w.daysAgo(w.Days * 4 / 9), w.daysAgo(w.Days / 9), true},
		{"curl", "Held: the new build breaks client certificates for the payment gateway.", "Payments team", "s.outcome = 'ok' AND 'curl' = ANY(s.held) ORDER BY m.id LIMIT 50",
			w.daysAgo(w.Days * 3 / 9), w.daysAgo(-6), true},
		{"", "To be switched off next month; the application cannot be restarted until then.", "Platform team", neglected + " OFFSET 3 LIMIT 2",
			w.daysAgo(1), w.daysAgo(-45), false},
	} {
		requested := e.requested.Add(9 * time.Hour)
		var approver *uuid.UUID
		var approved *time.Time
		if e.approved {
			approver, approved = &w.manager, new(requested.Add(5*time.Hour))
		}
		var id int64
		var refs []int64
		err := w.tx.QueryRow(ctx, `
			WITH chosen AS (SELECT m.ref FROM minions m JOIN scans s ON s.minion_ref = m.ref WHERE `+inFleet+` AND `+e.minions+`),
			added AS (INSERT INTO exemptions (package, reason, owner, expires_at, requested_by, requested_at, approved_by, approved_at)
				SELECT $1, $2, $3, $4, $5, $6, $7, $8 WHERE EXISTS (SELECT FROM chosen) RETURNING id),
			covered AS (INSERT INTO exemption_minions SELECT id, ref FROM added, chosen)
			SELECT id, ARRAY(SELECT ref FROM chosen) FROM added`, e.pattern, e.reason, e.owner, e.expires, w.operator, requested, approver, approved).Scan(&id, &refs)
		if err != nil && !postgres.IsNoRows(err) {
			return fmt.Errorf("store an exemption: %w", err)
		}
		for _, ref := range refs {
			if e.approved {
				w.waivers[ref] = append(w.waivers[ref], waiver{compliance.MinionExemption{ID: id, Package: e.pattern, Expires: e.expires}, *approved})
			}
		}
	}
	return nil
}

func orZero(at *time.Time) time.Time {
	if at == nil {
		return time.Time{}
	}
	return *at
}

func orNull(at time.Time) *time.Time {
	if at.IsZero() {
		return nil
	}
	return &at
}
