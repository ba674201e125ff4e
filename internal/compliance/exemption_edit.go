package compliance

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/advisory"
	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/notify"
	"github.com/saltern/saltern/internal/patch"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/prose"
	"github.com/saltern/saltern/internal/schedule"
	"github.com/saltern/saltern/internal/vulnerability"
)

// The limits of a Request.
const (
	MaxReasonLength     = 1000
	MaxEndReasonLength  = 200
	MaxExemptionDays    = 366
	MaxExemptionMinions = 5000
)

// Request asks for an exemption.
type Request struct {
	Minions []fleet.Name
	// With neither a Package nor a Vulnerability it covers the whole of each minion.
	Package, Vulnerability, Reason string
	// Owner is the person or team that answers for it. The default is the requester.
	Owner string
	// LastDay is the last day on which it counts.
	LastDay Day
	// AllowNoMatch asks even if Package matches nothing that is installed on the minions, or nothing mentions the Vulnerability.
	AllowNoMatch bool
}

// MayRequest reports whether the actor can ask for an exemption on any minion.
func MayRequest(actor permit.Actor) bool { return mayRequest(actor, nil) == nil }

// mayRequest lets those who patch a minion ask, as well as those who may exempt it.
func mayRequest(actor permit.Actor, ids []string) error {
	if err := actor.Require(permit.ViewCompliance, ids...); err != nil {
		return err
	}
	refused := slices.DeleteFunc(slices.Clone(ids), func(id string) bool {
		return actor.Can(permit.PlanPatch, id) || actor.Can(permit.ExemptCompliance, id)
	})
	const need = "You need the permission %s or %s"
	switch {
	case !actor.CanSome(permit.PlanPatch) && !actor.CanSome(permit.ExemptCompliance):
		return fault.New(fault.Forbidden, "forbidden", need+".", permit.PlanPatch, permit.ExemptCompliance)
	case len(refused) > 0:
		return fault.New(fault.Forbidden, "forbidden", need+" on %s.", permit.PlanPatch, permit.ExemptCompliance, fault.Names(refused))
	}
	return nil
}

func (r Request) check(calendar Calendar) error {
	switch {
	case len(r.Minions) == 0 || len(r.Minions) > MaxExemptionMinions:
		return fault.New(fault.Invalid, "bad_minions", "An exemption covers from 1 to %d hosts.", MaxExemptionMinions)
	case r.Reason == "" || utf8.RuneCountInString(r.Reason) > MaxReasonLength:
		return fault.New(fault.Invalid, "bad_reason", "Give a reason of at most %d characters.", MaxReasonLength)
	case utf8.RuneCountInString(r.Owner) > MaxNameLength:
		return fault.New(fault.Invalid, "bad_owner", "Name the owner in at most %d characters.", MaxNameLength)
	case r.LastDay.Date().IsZero() || r.LastDay < calendar.Today || r.LastDay > calendar.Today.Add(MaxExemptionDays):
		return fault.New(fault.Invalid, "bad_expiry", "Give the last day as a date from %s to %s.", calendar.Today, calendar.Today.Add(MaxExemptionDays))
	case r.Package != "" && r.Vulnerability != "":
		return fault.New(fault.Invalid, "bad_subject", "Name a package or a CVE, not both.")
	case len(r.Vulnerability) > MaxNameLength || strings.ContainsAny(r.Vulnerability, ", \t\r\n"):
		return fault.New(fault.Invalid, "bad_vulnerability", "Name one CVE, such as CVE-2024-6387.")
	case r.Package != "":
		return patch.CheckPattern(r.Package)
	}
	return nil
}

// RequestExemption returns the id of a new exemption, which counts once someone else has approved it.
// It needs plan:patch or exempt:compliance on each minion.
func (s *Service) RequestExemption(ctx context.Context, actor permit.Actor, request Request) (id int64, err error) {
	request.Package, request.Reason = strings.TrimSpace(request.Package), postgres.Text(strings.TrimSpace(request.Reason))
	request.Owner, request.Vulnerability = cmp.Or(postgres.Name(request.Owner), actor.Username), vulnerability.Spell(request.Vulnerability)
	action := audit.Action{Name: "exemption.request", Resource: "exemption:*"}
	minions, calendar, err := s.checkRequest(ctx, actor, request)
	if err != nil {
		return 0, s.Audit.Refuse(ctx, actor, action, err)
	}
	err = s.Audit.Change(ctx, actor, permit.ViewCompliance, &action, Topic, func(tx pgx.Tx) error {
		if err := tx.QueryRow(ctx, `
			WITH added AS (INSERT INTO exemptions (package, reason, owner, expires_at, requested_by, requested_at, vulnerability) VALUES ($1, $2, $3, $4, $5, $6, $8) RETURNING id),
			covered AS (INSERT INTO exemption_minions SELECT id, unnest($7::bigint[]) FROM added)
			SELECT id FROM added`, request.Package, request.Reason, request.Owner, calendar.End(request.LastDay), actor.UserID, s.now(), fleet.Refs(minions),
			request.Vulnerability).Scan(&id); err != nil {
			return err
		}
		exemption, err := s.exemption(ctx, tx, actor, id)
		if err != nil {
			return err
		}
		exemption.describe(&action)
		return exemption.announce(ctx, tx, notify.ExemptionRequested, "needs approval", func(coverage string) string {
			return fmt.Sprintf("%s asks to exempt %s through %s.", actor.Username, coverage, request.LastDay)
		}, "")
	})
	return id, err
}

func (s *Service) checkRequest(ctx context.Context, actor permit.Actor, request Request) ([]fleet.Identity, Calendar, error) {
	if err := mayRequest(actor, nil); err != nil {
		return nil, Calendar{}, err
	}
	calendar, err := s.Calendar(ctx, actor)
	if err != nil {
		return nil, calendar, err
	}
	if err := request.check(calendar); err != nil {
		return nil, calendar, err
	}
	minions, err := s.fleet.ResolveTargets(ctx, actor, permit.ViewCompliance, request.Minions)
	if err != nil {
		return nil, calendar, err
	}
	if err := mayRequest(actor, fleet.IDs(minions)); err != nil || request.Package+request.Vulnerability == "" || request.AllowNoMatch {
		return minions, calendar, err
	}
	if request.Vulnerability != "" {
		return minions, calendar, s.requireKnown(ctx, request.Vulnerability)
	}
	coverage, err := s.patch.Coverage(ctx, actor, request.Package, fleet.Refs(minions))
	return minions, calendar, cmp.Or(err, coverage.Require())
}

// requireKnown refuses an id that would lift no deadline, as an advisory's or one with a typing mistake.
func (s *Service) requireKnown(ctx context.Context, id string) error {
	records, err := advisory.RecordsAbout(ctx, s.DB, []string{id})
	if err != nil || slices.ContainsFunc(records, func(record advisory.Record) bool { return slices.Contains(record.About, id) }) {
		return err
	}
	if len(records) > 0 {
		return fault.New(fault.Invalid, "bad_vulnerability", "%s is an advisory. Name one of its CVEs: %s.", id, fault.Names(records[0].About))
	}
	if known, err := advisory.IsKnown(ctx, s.DB, id); err != nil || known && vulnerability.IsCVE(id) {
		return err
	}
	return fault.New(fault.Invalid, "unknown_vulnerability", "No advisory mentions the CVE %s. Check its spelling.", id)
}

// CoverageOf tries a request's Package on its minions, or on all if it has none yet.
func (s *Service) CoverageOf(ctx context.Context, actor permit.Actor, request Request) (patch.Coverage, error) {
	if err := mayRequest(actor, nil); err != nil {
		return patch.Coverage{}, err
	}
	var refs []int64
	if len(request.Minions) > 0 {
		minions, err := s.fleet.ResolveTargets(ctx, actor, permit.ViewCompliance, request.Minions)
		if err != nil {
			return patch.Coverage{}, err
		}
		refs = fleet.Refs(minions)
	}
	return s.patch.Coverage(ctx, actor, request.Package, refs)
}

// ApproveExemption puts a request in force from now on. It needs exempt:compliance
// on each of its minions, and someone other than the requester.
func (s *Service) ApproveExemption(ctx context.Context, actor permit.Actor, id int64) error {
	return s.decide(ctx, actor, id, "exemption.approve", "", Exemption.MayApprove, "approved_by = $2, approved_at = $3")
}

// EndExemption rejects or withdraws a request, or revokes an exemption from now on. Rejecting needs a reason.
func (s *Service) EndExemption(ctx context.Context, actor permit.Actor, id int64, reason string) error {
	reason = strings.TrimSpace(reason)
	return s.decide(ctx, actor, id, "exemption.end", reason, func(e Exemption, actor permit.Actor) error {
		if err := e.MayEnd(actor); err != nil {
			return err
		}
		if rejects := e.Status == Requested && actor.UserID != e.RequesterID; rejects && reason == "" || !prose.IsOneLine(reason, MaxEndReasonLength) {
			return fault.New(fault.Invalid, "reason_required", "Give a reason, in one line of at most %d characters.", MaxEndReasonLength)
		}
		return nil
	}, "ended_by = $2, ended_at = $3")
}

func (s *Service) decide(ctx context.Context, actor permit.Actor, id int64, name, reason string, may func(Exemption, permit.Actor) error, assignments string) error {
	action := audit.Action{Name: name, Resource: fmt.Sprintf("exemption:%d", id)}
	return s.changeRules(ctx, actor, permit.ViewCompliance, &action, func(tx pgx.Tx) error {
		exemption, err := s.exemption(ctx, tx, actor, id)
		if err != nil {
			return err
		}
		if exemption.Whole {
			exemption.describe(&action)
		}
		if err := may(exemption, actor); err != nil {
			return err
		}
		if _, err := tx.Exec(ctx, `WITH decided AS (UPDATE exemptions SET `+assignments+`, end_reason = $4 WHERE id = $1)
			INSERT INTO compliance_queue SELECT minion_ref FROM exemption_minions WHERE exemption_id = $1`, id, actor.UserID, s.now(), reason); err != nil {
			return err
		}
		if reason != "" {
			action.Args["end_reason"] = reason
		}
		if err := s.announceDecision(ctx, tx, actor, id); err != nil {
			return err
		}
		// One that is short is announced at once.
		return schedule.Wake(ctx, tx, taskUpkeep, "")
	})
}

func (s *Service) announceDecision(ctx context.Context, tx pgx.Tx, actor permit.Actor, id int64) error {
	e, err := s.exemption(ctx, tx, actor, id)
	if err != nil {
		return err
	}
	verb := cmp.Or(string(e.Ending()), "approved")
	var reason string
	if e.EndReason != "" {
		reason = fmt.Sprintf(" The reason: %q.", e.EndReason)
	}
	return e.announce(ctx, tx, notify.ExemptionDecided, "was "+verb, func(coverage string) string {
		return fmt.Sprintf("%s %s the exemption of %s that %s asked for.", actor.Username, verb, coverage, e.RequestedBy)
	}, reason)
}

func (e Exemption) describe(action *audit.Action) {
	action.Resource, action.Minions = fmt.Sprintf("exemption:%d", e.ID), fleet.NamedIDs(e.Minions)
	action.Args = map[string]any{"package": e.Package, "reason": e.Reason, "owner": e.Owner, "expires": e.Expires.UTC().Format(time.RFC3339), "requested_by": e.RequestedBy}
	if e.Vulnerability != "" {
		action.Args["vulnerability"] = e.Vulnerability
	}
}

// announce sends what say makes of the exemption's coverage. A reason may be about any of the hosts, so only those who hear of them all get it.
func (e Exemption) announce(ctx context.Context, tx pgx.Tx, kind notify.Kind, headline string, say func(coverage string) string, reason string) error {
	rows, _ := tx.Query(ctx, "SELECT minion_ref FROM exemption_minions WHERE exemption_id = $1", e.ID)
	refs, err := pgx.CollectRows(rows, pgx.RowTo[int64])
	if err != nil {
		return fmt.Errorf("list the exemption's hosts: %w", err)
	}
	subject, owner := "", " Its owner is "+e.Owner+"."
	if e.Subject() != "" {
		subject = e.Subject() + " on "
	}
	return notify.Send(ctx, tx, notify.Message{Kind: kind, Title: fmt.Sprintf("Exemption %d %s", e.ID, headline), Path: fmt.Sprintf("/compliance/exemptions/%d", e.ID),
		Text: say(subject+prose.Count(len(refs), "host")) + reason + owner, Minions: refs, Share: notify.Share{Text: say(subject+"some hosts") + owner}})
}
