package complianceapi

import (
	"context"
	"time"

	"github.com/saltern/saltern/internal/compliance"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/slicex"
	"github.com/saltern/saltern/web/api"
	patchapi "github.com/saltern/saltern/web/api/patch"
)

// ComplianceDay names a day of the record.
type ComplianceDay struct {
	Day string `query:"day" example:"2026-03-31" doc:"The end of this day in the compliance time zone. Default: the present."`
}

// ComplianceGroupFilter narrows figures to a group.
type ComplianceGroupFilter struct {
	Group int64 `query:"group" doc:"A group's id, or -1 for the minions in no group. Default: everyone."`
}

// ComplianceFilter says which day and minions a question is about.
type ComplianceFilter struct {
	ComplianceDay
	ComplianceGroupFilter
}

func (f ComplianceFilter) filter() compliance.Filter {
	return compliance.Filter{Day: compliance.Day(f.Day), Group: f.Group}
}

// ComplianceSpan selects the last days of a group.
type ComplianceSpan struct {
	ComplianceGroupFilter
	Days int `query:"days" minimum:"1" maximum:"3660" default:"30" doc:"Counting today. Days before the record began are left out."`
}

// ComplianceGroup is a group as it was named on the day asked about.
type ComplianceGroup struct {
	ID   int64  `json:"id"`
	Name string `json:"name"`
}

// ComplianceGroupList is the groups that can be asked about for a day.
type ComplianceGroupList struct {
	Groups []ComplianceGroup `json:"groups" doc:"Those that were deleted after the day are included."`
}

// ComplianceSubject says what an answer is about.
type ComplianceSubject struct {
	Day        string           `json:"day" format:"date"`
	At         time.Time        `json:"at" doc:"The moment answered for: the last of a past day, or else the present."`
	Past       bool             `json:"past"`
	TimeZone   string           `json:"time_zone" doc:"The zone whose midnight ends a day."`
	FirstDay   string           `json:"first_day" format:"date" doc:"The first day that the record covers."`
	Group      *ComplianceGroup `json:"group" doc:"Null for everyone."`
	CatchingUp bool             `json:"catching_up" doc:"So much has just changed that some verdicts are still the earlier ones."`
}

// ComplianceCounts are how many minions are in each state.
type ComplianceCounts compliance.Counts

// ComplianceFigures are the counts and what follows from them.
type ComplianceFigures struct {
	Counts  ComplianceCounts `json:"counts"`
	Total   int              `json:"total" doc:"The sum of the counts."`
	Percent *float64         `json:"percent" doc:"Compliant and due soon, of all that are not exempt, rounded down to a tenth. Null with none to judge."`
}

// ComplianceSlice is one row of a breakdown.
type ComplianceSlice struct {
	Key   string `json:"key" doc:"With by, selects its hosts. Empty where the system or the grain is not known."`
	Label string `json:"label"`
	ComplianceFigures
}

// ComplianceAge counts minions by the age of their longest-waiting update.
type ComplianceAge struct {
	FromDays  int `json:"from_days"`
	UntilDays int `json:"until_days" doc:"Exclusive, and 0 for no end."`
	Minions   int `json:"minions"`
}

// CompliancePackage says what updating one package would achieve.
type CompliancePackage struct {
	Package string `json:"package"`
	Overdue int    `json:"overdue" doc:"The minions on which it is overdue."`
	Alone   int    `json:"alone" doc:"Those of them on which nothing else is wrong."`
}

// ComplianceSummary is the state of the fleet or of a group.
type ComplianceSummary struct {
	ComplianceSubject
	ComplianceFigures
	Breakdown []ComplianceSlice   `json:"breakdown" doc:"Most overdue and unknown first. A minion counts once for each of its groups or values."`
	Ages      []ComplianceAge     `json:"ages" doc:"Empty for a past day. Unknown and wholly exempt minions are in no bucket."`
	Packages  []CompliancePackage `json:"packages" doc:"The ten that are overdue on the most minions. Empty for a past day."`
}

// CompliancePoint is the figures at the end of one day.
type CompliancePoint struct {
	Day string `json:"day" format:"date"`
	ComplianceFigures
}

// PatchTime is how long updates waited, from first seen to fixed.
type PatchTime struct {
	Fixed       int  `json:"fixed" doc:"How many updates were fixed."`
	MedianHours *int `json:"median_hours" doc:"Rounded down. Null if none was fixed."`
	P90Hours    *int `json:"p90_hours" doc:"The 90th percentile, by nearest rank."`
}

// PatchTimes are about the updates that were fixed on a trend's days.
type PatchTimes struct {
	Security PatchTime `json:"security" doc:"Includes updates whose security status is not known."`
	All      PatchTime `json:"all"`
}

// ComplianceTrend is how the figures moved.
type ComplianceTrend struct {
	ComplianceSubject
	Points      []CompliancePoint `json:"points" doc:"Oldest first. The last is the present."`
	TimeToPatch PatchTimes        `json:"time_to_patch"`
}

// BurnDownPoint accounts for every minion at the end of one day.
type BurnDownPoint struct {
	Day      string `json:"day" format:"date"`
	Minions  int    `json:"minions" doc:"Those that are not fixed: last seen with the update open, or with the package half-configured."`
	NotKnown int    `json:"not_known" doc:"Those of which neither can be said, such as a minion that was never scanned."`
	Fixed    int    `json:"fixed" doc:"Those that have the fix, or do not have the package."`
}

// ComplianceBurnDown follows one package or advisory.
type ComplianceBurnDown struct {
	ComplianceSubject
	About   string                    `json:"about"`
	Points  []BurnDownPoint           `json:"points" doc:"Oldest first. The last is the present."`
	Related []patchapi.RelatedPackage `json:"related" doc:"Other names for what may be the same package. A minion that waits only for one of these is not known."`
}

// ComplianceEvidence is a day's figures with the rules that were in force.
type ComplianceEvidence struct {
	ComplianceSubject
	ComplianceFigures
	Groups      []ComplianceSlice  `json:"groups"`
	Policies    []CompliancePolicy `json:"policies" doc:"Those that bound any of the minions, as they were then."`
	Exemptions  []Exemption        `json:"exemptions" doc:"Those that covered any of the minions. Each lists only those."`
	Partial     bool               `json:"partial" doc:"The user may not view every minion, and the others are not counted."`
	AuditHead   string             `json:"audit_head" doc:"The hash of the audit chain's newest link when this was read."`
	AuditLength int64              `json:"audit_length" doc:"That link's position in the chain."`
}

type complianceSummaryInput struct {
	ComplianceFilter
	By string `query:"by" default:"group" doc:"group, os or, for the present only, grain:NAME."`
}

type burnDownInput struct {
	ComplianceSpan
	About string `query:"about" required:"true" example:"openssl" doc:"A package, source package, advisory or CVE, or several with commas between."`
}

func (h Handlers) complianceRoutes(r *api.Router) {
	api.Add(r, api.Get("/api/compliance/summary", "get-compliance-summary", "Get the compliance figures of any day"), h.getComplianceSummary)
	api.Add(r, api.Get("/api/compliance/trend", "get-compliance-trend", "Get each day's figures, and the time to patch"), h.getComplianceTrend)
	api.Add(r, api.Get("/api/compliance/burn-down", "get-burn-down", "Count, for each day, the minions that have a fix, lack it, or may lack it"), h.getBurnDown)
	api.Add(r, api.Get("/api/compliance/hosts", "list-compliance-hosts", "List minions as they stood on any day"), h.listComplianceHosts)
	api.Add(r, api.Get("/api/compliance/findings", "list-findings", "List what minions needed on any day, and how it was fixed"), h.listFindings)
	api.Add(r, api.Get("/api/compliance/evidence", "get-evidence", "Get a day's figures with its policies and exemptions"), h.getEvidence)
	api.Add(r, api.Get("/api/compliance/groups", "list-compliance-groups", "List the groups as they were named on any day"), h.listComplianceGroups)
}

func subjectOf(s compliance.Subject) ComplianceSubject {
	subject := ComplianceSubject{string(s.Day), s.At.UTC(), s.Past, s.Zone.String(), string(s.First), nil, s.CatchingUp}
	if s.Group.ID != 0 {
		subject.Group = new(complianceGroupOf(s.Group))
	}
	return subject
}

func complianceGroupOf(group compliance.Group) ComplianceGroup {
	return ComplianceGroup{group.ID, group.Name}
}

func complianceFiguresOf(counts compliance.Counts) ComplianceFigures {
	figures := ComplianceFigures{Counts: ComplianceCounts(counts), Total: counts.Total()}
	if percent, known := counts.Percent(); known {
		figures.Percent = &percent
	}
	return figures
}

func sliceOf(slice compliance.Slice) ComplianceSlice {
	return ComplianceSlice{slice.Key, slice.Label, complianceFiguresOf(slice.Counts)}
}

func patchTimeOf(t compliance.TimeToPatch) PatchTime {
	if t.Fixed == 0 {
		return PatchTime{}
	}
	return PatchTime{t.Fixed, new(int(t.Median / time.Hour)), new(int(t.P90 / time.Hour))}
}

func (h Handlers) getComplianceSummary(ctx context.Context, actor permit.Actor, in *complianceSummaryInput) (*api.Response[ComplianceSummary], error) {
	summary, err := h.Compliance.Summary(ctx, actor, in.filter(), in.By)
	return api.Respond(ComplianceSummary{subjectOf(summary.Subject), complianceFiguresOf(summary.Counts), slicex.Map(summary.Breakdown, sliceOf),
		slicex.Map(summary.Ages, func(age compliance.AgeBucket) ComplianceAge { return ComplianceAge(age) }),
		slicex.Map(summary.Packages, func(impact compliance.PackageImpact) CompliancePackage { return CompliancePackage(impact) })}, err)
}

func (h Handlers) getComplianceTrend(ctx context.Context, actor permit.Actor, in *ComplianceSpan) (*api.Response[ComplianceTrend], error) {
	trend, err := h.Compliance.Trend(ctx, actor, in.Group, in.Days)
	return api.Respond(ComplianceTrend{subjectOf(trend.Subject), slicex.Map(trend.Points, func(point compliance.Point) CompliancePoint {
		return CompliancePoint{string(point.Day), complianceFiguresOf(point.Counts)}
	}), PatchTimes{patchTimeOf(trend.Security), patchTimeOf(trend.All)}}, err)
}

func (h Handlers) getBurnDown(ctx context.Context, actor permit.Actor, in *burnDownInput) (*api.Response[ComplianceBurnDown], error) {
	burnDown, err := h.Compliance.BurnDown(ctx, actor, in.Group, in.About, in.Days)
	return api.Respond(ComplianceBurnDown{subjectOf(burnDown.Subject), in.About, slicex.Map(burnDown.Points, func(point compliance.Remaining) BurnDownPoint {
		return BurnDownPoint{string(point.Day), point.NotFixed, point.NotKnown, point.Fixed}
	}), slicex.Map(burnDown.Related, patchapi.RelatedOf)}, err)
}

func (h Handlers) getEvidence(ctx context.Context, actor permit.Actor, in *ComplianceFilter) (*api.Response[ComplianceEvidence], error) {
	e, err := h.Compliance.Evidence(ctx, actor, in.filter())
	if err != nil {
		return nil, err
	}
	return api.Respond(ComplianceEvidence{subjectOf(e.Subject), complianceFiguresOf(e.Counts), slicex.Map(e.Breakdown, sliceOf), slicex.Map(e.Policies, compliancePolicyOf),
		exemptionsOf(e.Calendar, e.Exemptions), e.Partial, e.AuditHead, e.AuditLength}, nil)
}

func (h Handlers) listComplianceGroups(ctx context.Context, actor permit.Actor, in *ComplianceDay) (*api.Response[ComplianceGroupList], error) {
	groups, err := h.Compliance.Groups(ctx, actor, compliance.Day(in.Day))
	return api.Respond(ComplianceGroupList{slicex.Map(groups, complianceGroupOf)}, err)
}
