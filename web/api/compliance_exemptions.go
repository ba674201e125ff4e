package api

import (
	"context"
	"net/http"
	"time"

	"github.com/saltern/saltern/internal/compliance"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/slicex"
)

// ExemptionRequest asks for an exemption.
type ExemptionRequest struct {
	MinionIDs []string `json:"minion_ids" nullable:"false" doc:"Exact ids, at most 5,000."`
	Package   string   `json:"package,omitempty" example:"linux-image-*" doc:"A glob for a package or source package. Without it, each minion is wholly exempt."`
	Reason    string   `json:"reason"`
	Owner     string   `json:"owner,omitempty" doc:"The person or team that answers for it. Default: the requester."`
	LastDay   string   `json:"last_day" example:"2026-06-30" doc:"The last day on which it counts, at most 366 days ahead."`
	NoMatchConsent
}

// ExemptionTrial is a pattern to try on some minions, or else on all.
type ExemptionTrial struct {
	MinionIDs []string `json:"minion_ids,omitempty"`
	Package   string   `json:"package"`
}

// ExemptionEnding says why an exemption ends.
type ExemptionEnding struct {
	Reason string `json:"reason,omitempty" doc:"It is needed to reject someone else's request."`
}

// ExemptMinion is a minion that an exemption covers.
type ExemptMinion struct {
	Master string `json:"master"`
	ID     string `json:"id"`
}

// Exemption lifts the deadlines of some minions, or of a package on them.
type Exemption struct {
	ID          int64          `json:"id"`
	Status      string         `json:"status" enum:"requested,active,expired,revoked,declined" doc:"A declined one was rejected or withdrawn before approval."`
	Minions     []ExemptMinion `json:"minions" doc:"Those that the user may view."`
	Whole       bool           `json:"whole" doc:"It covers no minion besides those listed."`
	Package     *string        `json:"package" doc:"Null if it covers the whole of each minion."`
	Reason      string         `json:"reason" doc:"A fixed sentence for a user who may not view all its minions."`
	Owner       string         `json:"owner"`
	LastDay     string         `json:"last_day" format:"date"`
	TimeZone    string         `json:"time_zone" doc:"The zone in which last_day ends."`
	ExpiresAt   time.Time      `json:"expires_at" doc:"The first moment at which it no longer counts."`
	ExpiresSoon bool           `json:"expires_soon" doc:"It is active, and expires within seven days."`
	RequestedBy string         `json:"requested_by"`
	RequestedAt time.Time      `json:"requested_at"`
	ApprovedBy  *string        `json:"approved_by"`
	ApprovedAt  *time.Time     `json:"approved_at" doc:"It counts from this moment."`
	EndedBy     *string        `json:"ended_by" doc:"Who rejected, withdrew or revoked it."`
	EndedAt     *time.Time     `json:"ended_at"`
	EndReason   *string        `json:"end_reason"`
}

// ExemptionList is exemptions, newest first.
type ExemptionList struct {
	Total      int         `json:"total"`
	Exemptions []Exemption `json:"exemptions"`
}

// ExemptionPath names one exemption.
type ExemptionPath struct {
	ID int64 `path:"id" doc:"The exemption's id."`
}

type exemptionsInput struct {
	Show string `query:"show" enum:"open,over" default:"open" doc:"Those that are requested or active, or the others."`
}

type exemptionRequestInput struct {
	Master
	Body ExemptionRequest
}

func (a *API) registerExemptions() {
	const list, one = "/api/compliance/exemptions", "/api/compliance/exemptions/{id}"
	add(a, route{method: http.MethodGet, path: list, id: "list-exemptions", summary: "List exemptions"}, a.listExemptions)
	add(a, route{method: http.MethodPost, path: list, id: "request-exemption", summary: "Ask for an exemption", status: http.StatusCreated}, a.requestExemption)
	add(a, route{method: http.MethodPost, path: list + "/preview", id: "preview-exemption", summary: "See what an exemption's package would match"}, a.previewExemption)
	add(a, route{method: http.MethodGet, path: one, id: "get-exemption", summary: "Get an exemption"}, a.getExemption)
	add(a, route{method: http.MethodPost, path: one + "/approve", id: "approve-exemption", summary: "Approve someone else's request for an exemption"}, a.approveExemption)
	add(a, route{method: http.MethodPost, path: one + "/end", id: "end-exemption", summary: "Reject, withdraw or revoke an exemption"}, a.endExemption)
}

func exemptionOf(calendar compliance.Calendar, e compliance.Exemption) Exemption {
	return Exemption{ID: e.ID, Status: string(e.Status), Minions: slicex.Map(e.Minions, func(name fleet.Name) ExemptMinion { return ExemptMinion(name) }), Whole: e.Whole,
		Package: optional(e.Package), Reason: e.Reason, Owner: e.Owner, LastDay: string(calendar.LastDay(e)), TimeZone: e.Zone, ExpiresAt: e.Expires.UTC(), ExpiresSoon: e.ExpiresSoon,
		RequestedBy: e.RequestedBy, RequestedAt: e.RequestedAt.UTC(), ApprovedBy: optional(e.ApprovedBy), ApprovedAt: utc(e.ApprovedAt),
		EndedBy: optional(e.EndedBy), EndedAt: utc(e.EndedAt), EndReason: optional(e.EndReason)}
}

func exemptionsOf(calendar compliance.Calendar, exemptions []compliance.Exemption) []Exemption {
	return slicex.Map(exemptions, func(e compliance.Exemption) Exemption { return exemptionOf(calendar, e) })
}

func (a *API) listExemptions(ctx context.Context, actor permit.Actor, in *exemptionsInput) (*response[ExemptionList], error) {
	exemptions, err := a.console.Compliance.Exemptions(ctx, actor, in.Show == "open")
	if err != nil {
		return nil, err
	}
	calendar, err := a.console.Compliance.Calendar(ctx, actor)
	if err != nil {
		return nil, err
	}
	return respond(ExemptionList{len(exemptions), exemptionsOf(calendar, exemptions)}, nil)
}

func (a *API) getExemption(ctx context.Context, actor permit.Actor, in *ExemptionPath) (*response[Exemption], error) {
	exemption, err := a.console.Compliance.Exemption(ctx, actor, in.ID)
	if err != nil {
		return nil, err
	}
	calendar, err := a.console.Compliance.Calendar(ctx, actor)
	if err != nil {
		return nil, err
	}
	return respond(exemptionOf(calendar, exemption), nil)
}

func (a *API) requestExemption(ctx context.Context, actor permit.Actor, in *exemptionRequestInput) (*response[Exemption], error) {
	body := in.Body
	id, err := a.console.Compliance.RequestExemption(ctx, actor, compliance.Request{Package: body.Package, Reason: body.Reason, Owner: body.Owner,
		LastDay: compliance.Day(body.LastDay), Minions: in.named(body.MinionIDs), AllowNoMatch: body.AllowNoMatch})
	if err != nil {
		return nil, err
	}
	return a.getExemption(ctx, actor, &ExemptionPath{id})
}

func (a *API) approveExemption(ctx context.Context, actor permit.Actor, in *ExemptionPath) (*response[Exemption], error) {
	if err := a.console.Compliance.ApproveExemption(ctx, actor, in.ID); err != nil {
		return nil, err
	}
	return a.getExemption(ctx, actor, in)
}

func (a *API) endExemption(ctx context.Context, actor permit.Actor, in *struct {
	ExemptionPath
	Body *ExemptionEnding
}) (*response[Exemption], error) {
	if err := a.console.Compliance.EndExemption(ctx, actor, in.ID, orZero(in.Body).Reason); err != nil {
		return nil, err
	}
	return a.getExemption(ctx, actor, &in.ExemptionPath)
}

func (a *API) previewExemption(ctx context.Context, actor permit.Actor, in *struct {
	Master
	Body ExemptionTrial
}) (*response[PatternCoverage], error) {
	return respondCoverage(a.console.Compliance.CoverageOf(ctx, actor, compliance.Request{Package: in.Body.Package, Minions: in.named(in.Body.MinionIDs)}))
}
