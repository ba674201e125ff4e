package compliance

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/slicex"
)

// ExpiryNotice is how long before its end an exemption is announced as expiring.
const ExpiryNotice = 7 * oneDay

// ExemptionStatus is where an exemption is in its life.
type ExemptionStatus string

// The statuses. One that was Declined was rejected or withdrawn before anyone approved it.
const (
	Requested ExemptionStatus = "requested"
	Active    ExemptionStatus = "active"
	Expired   ExemptionStatus = "expired"
	Revoked   ExemptionStatus = "revoked"
	Declined  ExemptionStatus = "declined"
)

// Exemption lifts the deadlines of some minions or, if it names a Package or a Vulnerability, of that on them.
type Exemption struct {
	ID int64
	// Package is a glob for a package's name, name:arch or source package.
	Package, Vulnerability string
	Reason, Owner          string
	// Expires is the first moment at which it no longer counts.
	Expires time.Time
	// Zone is the one in which its last day was given. A later change of the Settings moves neither.
	Zone        string
	RequesterID uuid.UUID
	RequestedBy string
	RequestedAt time.Time
	ApprovedBy  string
	ApprovedAt  *time.Time
	EndedBy     string
	EndedAt     *time.Time
	EndReason   string
	// Minions are those that the reader may view, and Whole says that there are no others.
	Minions []fleet.Name
	Whole   bool
	// Status and ExpiresSoon are as of the moment asked about.
	Status      ExemptionStatus `db:"-"`
	ExpiresSoon bool            `db:"-"`
}

// Subject is the package or vulnerability that it covers. It is empty if it covers the whole of each minion.
func (e Exemption) Subject() string { return e.Package + e.Vulnerability }

// Open reports whether it is waiting for approval or in force.
func (e Exemption) Open() bool { return e.Status == Requested || e.Status == Active }

// Ending is how someone ended an exemption.
type Ending string

// The endings.
const (
	WasRevoked   Ending = "revoked"
	WasWithdrawn Ending = "withdrawn"
	WasRejected  Ending = "rejected"
)

// Ending is empty unless someone ended it.
func (e Exemption) Ending() Ending {
	switch {
	case e.EndedAt == nil:
		return ""
	case e.ApprovedAt != nil:
		return WasRevoked
	case e.EndedBy == e.RequestedBy:
		return WasWithdrawn
	}
	return WasRejected
}

func (e *Exemption) assess(at time.Time) {
	switch ended := e.EndedAt != nil && !e.EndedAt.After(at); {
	case ended && e.ApprovedAt == nil:
		e.Status = Declined
	case ended:
		e.Status = Revoked
	case !e.Expires.After(at):
		e.Status = Expired
	case e.ApprovedAt == nil:
		e.Status = Requested
	default:
		e.Status, e.ExpiresSoon = Active, !e.Expires.After(at.Add(ExpiryNotice))
	}
}

// MayApprove returns why the actor cannot approve it, or nil if they can.
func (e Exemption) MayApprove(actor permit.Actor) error {
	if err := e.requireExempt(actor); err != nil {
		return err
	}
	if actor.UserID == e.RequesterID {
		return fault.New(fault.Forbidden, "own_request", "You asked for this exemption, so someone else must approve it.")
	}
	if e.Status != Requested {
		return fault.New(fault.Conflict, "not_requested", "This exemption is %s, so it cannot be approved.", e.Status)
	}
	return nil
}

// MayEnd returns why the actor cannot reject, withdraw or revoke it, or nil if they can.
// Its requester can, for as long as they could ask for it again.
func (e Exemption) MayEnd(actor permit.Actor) error {
	if actor.UserID != e.RequesterID || !e.Whole || mayRequest(actor, fleet.NamedIDs(e.Minions)) != nil {
		if err := e.requireExempt(actor); err != nil {
			return err
		}
	}
	if !e.Open() {
		return fault.New(fault.Conflict, "ended", "This exemption is already %s.", e.Status)
	}
	return nil
}

func (e Exemption) requireExempt(actor permit.Actor) error {
	if err := actor.Require(permit.ExemptCompliance, fleet.NamedIDs(e.Minions)...); err != nil || e.Whole {
		return err
	}
	return fault.New(fault.Forbidden, "forbidden", "This exemption also covers hosts that you may not view.")
}

// readExemptions returns, newest first, the exemptions x that meet a condition and cover a minion m that members keeps.
func readExemptions(ctx context.Context, conn postgres.Conn, at time.Time, members, condition string, args ...any) ([]Exemption, error) {
	rows, _ := conn.Query(ctx, `
		SELECT x.id, x.package, x.vulnerability, x.reason, x.owner, x.expires_at, x.time_zone, x.requested_by, (SELECT username FROM users WHERE id = x.requested_by), x.requested_at,
		       coalesce((SELECT username FROM users WHERE id = x.approved_by), ''), x.approved_at,
		       coalesce((SELECT username FROM users WHERE id = x.ended_by), ''), x.ended_at, x.end_reason,
		       shown.minions, shown.count = (SELECT count(*) FROM exemption_minions WHERE exemption_id = x.id)
		FROM exemptions x JOIN LATERAL (
			SELECT jsonb_agg(jsonb_build_object('Master', m.master, 'ID', m.id) ORDER BY m.id COLLATE natural_order, m.master) AS minions, count(*)
			FROM (SELECT ref, master, id FROM exemption_minions JOIN minions ON ref = minion_ref WHERE exemption_id = x.id) m`+members+`) shown ON shown.count > 0
		WHERE `+condition+` ORDER BY x.id DESC`, args...)
	exemptions, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Exemption])
	if err != nil {
		return nil, fmt.Errorf("read exemptions: %w", err)
	}
	for i := range exemptions {
		exemptions[i].assess(at)
	}
	return exemptions, nil
}

func (s *Service) visibleExemptions(ctx context.Context, conn postgres.Conn, actor permit.Actor, condition string, arg any) ([]Exemption, error) {
	if err := actor.Require(permit.ViewCompliance); err != nil {
		return nil, err
	}
	scope := actor.Scope(permit.ViewCompliance)
	exemptions, err := readExemptions(ctx, conn, s.now(), " WHERE m.id ~ ALL($1::text[])", condition, scope, arg)
	if err != nil {
		return nil, err
	}
	return exemptions, withholdReasons(ctx, conn, exemptions, scope)
}

// WithheldReason stands for the Reason of an exemption that also covers hosts outside the reader's scope, which it may be about.
const WithheldReason = "Withheld, as this exemption also covers hosts that you may not view."

func withholdReasons(ctx context.Context, conn postgres.Conn, exemptions []Exemption, scope []string) error {
	if len(scope) == 0 {
		return nil
	}
	rows, _ := conn.Query(ctx, `SELECT DISTINCT exemption_id FROM exemption_minions JOIN minions ON ref = minion_ref
		WHERE exemption_id = ANY($1) AND NOT id ~ ALL($2::text[])`, slicex.Map(exemptions, func(e Exemption) int64 { return e.ID }), scope)
	wider, err := pgx.CollectRows(rows, pgx.RowTo[int64])
	if err != nil {
		return fmt.Errorf("find the exemptions that reach further: %w", err)
	}
	for i, exemption := range exemptions {
		if slices.Contains(wider, exemption.ID) {
			exemptions[i].Reason = WithheldReason
			if exemption.EndReason != "" {
				exemptions[i].EndReason = WithheldReason
			}
		}
	}
	return nil
}

// Exemptions returns, newest first, those that are Open, or else those that are over.
func (s *Service) Exemptions(ctx context.Context, actor permit.Actor, open bool) ([]Exemption, error) {
	condition := "(x.ended_at IS NULL AND x.expires_at > $2)"
	if !open {
		condition = "NOT " + condition
	}
	return s.visibleExemptions(ctx, s.DB, actor, condition, s.now())
}

// EndedByOthers returns the actor's own exemptions that someone else has rejected or revoked within ExpiryNotice.
func (s *Service) EndedByOthers(ctx context.Context, actor permit.Actor) ([]Exemption, error) {
	ended, err := s.visibleExemptions(ctx, s.DB, actor, "x.ended_at > $2 AND x.ended_by <> x.requested_by", s.now().Add(-ExpiryNotice))
	return slicex.Filter(ended, func(e Exemption) bool { return e.RequesterID == actor.UserID }), err
}

// Exemption returns one exemption. One that covers no minion which the actor may view is not found.
func (s *Service) Exemption(ctx context.Context, actor permit.Actor, id int64) (Exemption, error) {
	return s.exemption(ctx, s.DB, actor, id)
}

func (s *Service) exemption(ctx context.Context, conn postgres.Conn, actor permit.Actor, id int64) (Exemption, error) {
	found, err := s.visibleExemptions(ctx, conn, actor, "x.id = $2", id)
	if err != nil {
		return Exemption{}, err
	}
	if len(found) == 0 {
		return Exemption{}, fault.New(fault.NotFound, "not_found", "There is no such exemption.")
	}
	return found[0], nil
}
