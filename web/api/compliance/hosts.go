package complianceapi

import (
	"context"
	"time"

	"github.com/saltern/saltern/internal/compliance"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/slicex"
	"github.com/saltern/saltern/web/api"
)

const timelineDays = 90

// CompliancePaging is the window on a list that can be too long for one reply.
type CompliancePaging struct {
	Limit  int `query:"limit" minimum:"1" maximum:"10000" default:"1000" doc:"The most rows to return."`
	Offset int `query:"offset" minimum:"0" doc:"How many rows to skip."`
}

func (p CompliancePaging) page() postgres.Page {
	return postgres.Page{Limit: p.Limit, Offset: p.Offset}
}

// ComplianceHost is a minion as it stood at one moment.
type ComplianceHost struct {
	Master      string           `json:"master"`
	ID          string           `json:"id"`
	State       string           `json:"state" enum:"compliant,due_soon,overdue,exempt,unknown"`
	Cause       string           `json:"cause" example:"update" doc:"The rule that decided the state."`
	Reason      string           `json:"reason" example:"openssl has waited 19 days; the limit is 14."`
	Remedy      *string          `json:"remedy" doc:"What to do about a minion whose state is unknown."`
	Package     *string          `json:"package" doc:"The package that decided the state, if one did."`
	ExemptionID *int64           `json:"exemption_id" doc:"The exemption that decided the state, if one did."`
	Since       time.Time        `json:"since" doc:"When it entered the state, as far back as the record goes."`
	OS          string           `json:"os"`
	Groups      []string         `json:"groups"`
	Policies    []string         `json:"policies" doc:"The names of those that bound it."`
	Limits      ComplianceLimits `json:"limits" doc:"The strictest of those policies' limits."`
}

// ComplianceHostList is a page of hosts.
type ComplianceHostList struct {
	ComplianceSubject
	Total  int              `json:"total" doc:"How many match, on every page."`
	Counts ComplianceCounts `json:"counts" doc:"Of those that match everything but state."`
	Hosts  []ComplianceHost `json:"hosts"`
}

// FindingFix is the rollout that fixed a finding.
type FindingFix struct {
	RolloutID       int64   `json:"rollout_id"`
	ChangeReference string  `json:"change_reference"`
	ConfirmedBy     string  `json:"confirmed_by"`
	ApprovedBy      *string `json:"approved_by" doc:"Null if the rollout needed no approval."`
	Unconfirmed     bool    `json:"unconfirmed" doc:"The rollout set out to fix it, but never heard how that ended."`
}

// Finding is one thing that one minion needed, as it stood on the day asked about.
type Finding struct {
	Master      string      `json:"master"`
	MinionID    string      `json:"minion_id"`
	Kind        string      `json:"kind" enum:"update,reboot,restart,half_configured,fix" doc:"fix is one that the vendor has published and no pending update brings. Its state is not_offered or needs_restart, and first_seen is when its clock started."`
	Status      string      `json:"status" enum:"open,overdue,exempt,phased,fixed,fixed_late,fixed_exempt,withdrawn"`
	Package     string      `json:"package" doc:"Empty, like the fields down to cves, unless kind is update or fix."`
	Source      string      `json:"source"`
	Security    string      `json:"security" doc:"yes, no or unknown."`
	Severity    string      `json:"severity"`
	State       string      `json:"state" doc:"Such as kept_back, held or phased."`
	Installed   string      `json:"installed"`
	Candidate   string      `json:"candidate"`
	Advisories  []string    `json:"advisories"`
	CVEs        []string    `json:"cves"`
	Exploited   bool        `json:"exploited" doc:"Some of its CVEs are known to be."`
	Excluded    bool        `json:"excluded" doc:"Rollouts were set to leave the package alone. Its deadline still ran."`
	ExemptionID *int64      `json:"exemption_id"`
	FirstSeen   time.Time   `json:"first_seen"`
	Due         *time.Time  `json:"due" doc:"Null for a phased update."`
	FixedAt     *time.Time  `json:"fixed_at" doc:"When a scan first found it gone, which may be after the day asked about."`
	Fix         *FindingFix `json:"fix" doc:"Null if it is not fixed, or was fixed outside Saltern."`
}

// ComplianceFindingList is a page of findings.
type ComplianceFindingList struct {
	ComplianceSubject
	Findings []Finding `json:"findings" doc:"By minion, then oldest first."`
	More     bool      `json:"more" doc:"There is a further page."`
}

// ComplianceStretch is a time that a minion spent in one state.
type ComplianceStretch struct {
	From   time.Time `json:"from"`
	Until  time.Time `json:"until"`
	State  string    `json:"state" enum:"compliant,due_soon,overdue,exempt,unknown"`
	Reason string    `json:"reason" doc:"As of its end."`
}

// MinionCompliance is where one minion stands against its patch deadlines.
type MinionCompliance struct {
	Status   *ComplianceHost     `json:"status" doc:"Null while its key is not accepted."`
	Timeline []ComplianceStretch `json:"timeline" doc:"The last 90 days, oldest first."`
}

type complianceHostsInput struct {
	ComplianceFilter
	CompliancePaging
	States   []string `query:"state" enum:"compliant,due_soon,overdue,exempt,unknown" doc:"One or more, separated by commas."`
	Search   string   `query:"q" doc:"Part of an id, in any case."`
	By       string   `query:"by" doc:"With key, selects one row of a summary's breakdown. waiting, not_known and fixed select the minions of a burn-down, with its package or advisory as the key."`
	Key      string   `query:"key" doc:"That row's key."`
	AgeFrom  int      `query:"age_from" minimum:"0" doc:"Its longest-waiting update is at least this many days old. Only for the present."`
	AgeUntil int      `query:"age_until" minimum:"0" doc:"That update is less than this many days old. Only for the present."`
	Package  string   `query:"package" doc:"This package is overdue on it. Only for the present."`
	Alone    bool     `query:"alone" doc:"With package: nothing else is wrong with it."`
	Sort     string   `query:"sort" enum:"state,id" doc:"Default: state, most urgent first."`
}

type findingsInput struct {
	ComplianceFilter
	CompliancePaging
	api.Master
	FixedDays int    `query:"fixed_days" minimum:"0" maximum:"3660" doc:"Also list what was fixed in this many days, ending with the day asked about."`
	OnlyFixed bool   `query:"only_fixed" doc:"Leave the open findings out. It needs fixed_days."`
	Minion    string `query:"minion" doc:"One minion's exact id. It may have left the fleet."`
	About     string `query:"about" doc:"A package, source package, advisory or CVE."`
	Class     string `query:"class" enum:"updates,security" doc:"Only what the time to patch counts: all updates, or the security ones."`
}

func complianceHostOf(h compliance.Host) ComplianceHost {
	return ComplianceHost{h.Master, h.ID, string(h.State), string(h.Cause), h.Reason, api.Optional(h.Remedy()), api.Optional(h.Package()), api.Optional(h.ExemptionID),
		h.Since.UTC(), h.OS, api.OrEmpty(h.Groups), api.OrEmpty(h.Policies), ComplianceLimits(h.Limits)}
}

func findingOf(f compliance.Finding) Finding {
	finding := Finding{Master: f.Minion.Master, MinionID: f.Minion.ID, Kind: string(f.Kind), Status: string(f.Status),
		Package: f.Package, Source: f.Source, Security: f.Security, Severity: f.Severity, State: f.State,
		Installed: f.Installed, Candidate: f.Candidate, Advisories: api.OrEmpty(f.Advisories), CVEs: api.OrEmpty(f.CVEs),
		Exploited: f.Exploited, Excluded: f.Excluded, ExemptionID: api.Optional(f.ExemptionID), FirstSeen: f.Since.UTC(), Due: api.UTC(f.Due), FixedAt: api.UTC(f.FixedAt)}
	if fix := f.Fix; fix != nil {
		finding.Fix = &FindingFix{fix.RolloutID, fix.ChangeReference, fix.ConfirmedBy, api.Optional(fix.ApprovedBy), fix.Unconfirmed}
	}
	return finding
}

func (h Handlers) listComplianceHosts(ctx context.Context, actor permit.Actor, in *complianceHostsInput) (*api.Response[ComplianceHostList], error) {
	query := compliance.HostQuery{Filter: in.filter(), Search: in.Search, By: in.By, Key: in.Key, Package: in.Package, Alone: in.Alone, Sort: in.Sort, Page: in.page(),
		States: slicex.Map(in.States, func(state string) compliance.State { return compliance.State(state) })}
	if in.AgeFrom != 0 || in.AgeUntil != 0 {
		query.Age = &compliance.AgeBucket{FromDays: in.AgeFrom, UntilDays: in.AgeUntil}
	}
	list, err := h.Compliance.Hosts(ctx, actor, query)
	return api.Respond(ComplianceHostList{subjectOf(list.Subject), list.Matching, ComplianceCounts(list.Counts), slicex.Map(list.Hosts, complianceHostOf)}, err)
}

func (h Handlers) listFindings(ctx context.Context, actor permit.Actor, in *findingsInput) (*api.Response[ComplianceFindingList], error) {
	list, err := h.Compliance.Findings(ctx, actor, compliance.FindingQuery{Filter: in.filter(), FixedDays: in.FixedDays, OnlyFixed: in.OnlyFixed,
		Minion: fleet.Name{Master: in.Master.Master, ID: in.Minion}, About: in.About, Class: in.Class, Page: in.page()})
	return api.Respond(ComplianceFindingList{subjectOf(list.Subject), slicex.Map(list.Findings, findingOf), list.More}, err)
}

// MinionCompliance is nil for a user who may not view the minion's compliance.
func (h Handlers) MinionCompliance(ctx context.Context, actor permit.Actor, name fleet.Name) (*MinionCompliance, error) {
	if !actor.Can(permit.ViewCompliance, name.ID) {
		return nil, nil
	}
	minion, err := h.Fleet.GetOrDeleted(ctx, actor, name)
	if err != nil {
		return nil, err
	}
	timeline, err := h.Compliance.Timeline(ctx, actor, minion.Identity, timelineDays)
	body := &MinionCompliance{Timeline: slicex.Map(timeline.Stretches, func(s compliance.Stretch) ComplianceStretch {
		return ComplianceStretch{s.From.UTC(), s.Until.UTC(), string(s.State), s.Reason}
	})}
	if timeline.Now != nil {
		body.Status = new(complianceHostOf(*timeline.Now))
	}
	return body, err
}
