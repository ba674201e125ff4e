package complianceapi

import (
	"context"
	"time"

	"github.com/saltern/saltern/internal/compliance"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/slicex"
	"github.com/saltern/saltern/web/api"
	patchapi "github.com/saltern/saltern/web/api/patch"
)

// ExemptionRequest asks for an exemption.
type ExemptionRequest struct {
	MinionIDs     []string `json:"minion_ids" nullable:"false" doc:"Exact ids, at most 5,000."`
	Package       string   `json:"package,omitempty" example:"linux-image-*" doc:"A glob for a package or source package. With neither this nor vulnerability, each minion is wholly exempt."`
	Vulnerability string   `json:"vulnerability,omitempty" example:"CVE-2024-6387" doc:"One CVE, in place of a package."`
	Reason        string   `json:"reason"`
	Owner         string   `json:"owner,omitempty" doc:"The person or team that answers for it. Default: the requester."`
	LastDay       string   `json:"last_day" example:"2026-06-30" doc:"The last day on which it counts, at most 366 days ahead."`
	patchapi.NoMatchConsent
}

// ExemptionPreview is a pattern to try on some minions, or else on all.
type ExemptionPreview struct {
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

// Exemption lifts the deadlines of some minions, or of a package or a vulnerability on them.
type Exemption struct {
	ID            int64          `json:"id"`
	Status        string         `json:"status" enum:"requested,active,expired,revoked,declined" doc:"A declined one was rejected or withdrawn before approval."`
	Minions       []ExemptMinion `json:"minions" doc:"Those that the user may view."`
	Whole         bool           `json:"whole" doc:"It covers no minion besides those listed."`
	Package       *string        `json:"package" doc:"Null if it covers a vulnerability, or the whole of each minion."`
	Vulnerability *string        `json:"vulnerability"`
	Reason        string         `json:"reason" doc:"A fixed sentence for a user who may not view all its minions."`
	Owner         string         `json:"owner"`
	LastDay       string         `json:"last_day" format:"date"`
	TimeZone      string         `json:"time_zone" doc:"The zone in which last_day ends."`
	ExpiresAt     time.Time      `json:"expires_at" doc:"The first moment at which it no longer counts."`
	ExpiresSoon   bool           `json:"expires_soon" doc:"It is active, and expires within seven days."`
	RequestedBy   string         `json:"requested_by"`
	RequestedAt   time.Time      `json:"requested_at"`
	ApprovedBy    *string        `json:"approved_by"`
	ApprovedAt    *time.Time     `json:"approved_at" doc:"It counts from this moment."`
	EndedBy       *string        `json:"ended_by" doc:"Who rejected, withdrew or revoked it."`
	EndedAt       *time.Time     `json:"ended_at"`
	EndReason     *string        `json:"end_reason"`
}

// ExemptionList is exemptions, newest first.
type ExemptionList struct {
	Total      int         `json:"total"`
	Exemptions []Exemption `json:"exemptions"`
}

type exemptionsInput struct {
	Show string `query:"show" enum:"open,over" default:"open" doc:"Those that are requested or active, or the others."`
}

type exemptionRequestInput struct {
	api.Master
	Body ExemptionRequest
}

func (h Handlers) exemptionsRoutes(r *api.Router) {
	const list, one = "/api/compliance/exemptions", "/api/compliance/exemptions/{id}"
	api.Add(r, api.Get(list, "list-exemptions", "List exemptions"), h.listExemptions)
	api.Add(r, api.Post(list, "request-exemption", "Ask for an exemption").Created(), h.requestExemption)
	api.Add(r, api.Post(list+"/preview", "preview-exemption", "See what an exemption's package would match"), h.previewExemption)
	api.Add(r, api.Get(one, "get-exemption", "Get an exemption"), h.getExemption)
	api.Add(r, api.Post(one+"/approve", "approve-exemption", "Approve someone else's request for an exemption"), api.Doing(h.Compliance.ApproveExemption, h.getExemption))
	api.Add(r, api.Post(one+"/end", "end-exemption", "Reject, withdraw or revoke an exemption"),
		api.Updating(h.Compliance.EndExemption, func(body *ExemptionEnding) string { return api.OrZero(body).Reason }, h.getExemption))
}

func exemptionOf(calendar compliance.Calendar, e compliance.Exemption) Exemption {
	return Exemption{ID: e.ID, Status: string(e.Status), Minions: slicex.Map(e.Minions, func(name fleet.Name) ExemptMinion { return ExemptMinion(name) }), Whole: e.Whole,
		Package: api.Optional(e.Package), Vulnerability: api.Optional(e.Vulnerability), Reason: e.Reason, Owner: e.Owner, LastDay: string(calendar.LastDay(e)), TimeZone: e.Zone, ExpiresAt: e.Expires.UTC(), ExpiresSoon: e.ExpiresSoon,
		RequestedBy: e.RequestedBy, RequestedAt: e.RequestedAt.UTC(), ApprovedBy: api.Optional(e.ApprovedBy), ApprovedAt: api.UTC(e.ApprovedAt),
		EndedBy: api.Optional(e.EndedBy), EndedAt: api.UTC(e.EndedAt), EndReason: api.Optional(e.EndReason)}
}

func exemptionsOf(calendar compliance.Calendar, exemptions []compliance.Exemption) []Exemption {
	return slicex.Map(exemptions, func(e compliance.Exemption) Exemption { return exemptionOf(calendar, e) })
}

func (h Handlers) listExemptions(ctx context.Context, actor permit.Actor, in *exemptionsInput) (*api.Response[ExemptionList], error) {
	exemptions, err := h.Compliance.Exemptions(ctx, actor, in.Show == "open")
	if err != nil {
		return nil, err
	}
	calendar, err := h.Compliance.Calendar(ctx, actor)
	if err != nil {
		return nil, err
	}
	return api.Respond(ExemptionList{len(exemptions), exemptionsOf(calendar, exemptions)}, nil)
}

func (h Handlers) getExemption(ctx context.Context, actor permit.Actor, in *api.ID) (*api.Response[Exemption], error) {
	exemption, err := h.Compliance.Exemption(ctx, actor, in.ID)
	if err != nil {
		return nil, err
	}
	calendar, err := h.Compliance.Calendar(ctx, actor)
	if err != nil {
		return nil, err
	}
	return api.Respond(exemptionOf(calendar, exemption), nil)
}

func (h Handlers) requestExemption(ctx context.Context, actor permit.Actor, in *exemptionRequestInput) (*api.Response[Exemption], error) {
	body := in.Body
	id, err := h.Compliance.RequestExemption(ctx, actor, compliance.Request{Package: body.Package, Vulnerability: body.Vulnerability, Reason: body.Reason, Owner: body.Owner,
		LastDay: compliance.Day(body.LastDay), Minions: in.Named(body.MinionIDs), AllowNoMatch: body.AllowNoMatch})
	return api.After(ctx, actor, h.getExemption, id, err)
}

func (h Handlers) previewExemption(ctx context.Context, actor permit.Actor, in *struct {
	api.Master
	Body ExemptionPreview
}) (*api.Response[patchapi.PatternCoverage], error) {
	return patchapi.RespondCoverage(h.Compliance.CoverageOf(ctx, actor, compliance.Request{Package: in.Body.Package, Minions: in.Named(in.Body.MinionIDs)}))
}
