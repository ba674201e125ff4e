package report

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/saltern/saltern/internal/compliance"
)

// table is rows that are read as they are written. A cell is a string, an int, an id, a percentage, a moment, a compliance.Day or nil.
type table struct {
	name    string
	columns []column
	rows    func(ctx context.Context, emit func(cells ...any) error) error
}

// column has a width in characters.
type column struct {
	heading string
	width   int
}

// These are cells that are empty when zero.
type (
	id     int64
	moment struct{ time.Time }
)

type percentage float64

const (
	outsideSaltern = "outside Saltern"
	momentWidth    = 17
)

func (e *Export) moment(at *time.Time) moment {
	if at == nil {
		return moment{}
	}
	return moment{at.In(e.evidence.Zone)}
}

func percentOf(counts compliance.Counts) any {
	if percent, known := counts.Percent(); known {
		return percentage(percent)
	}
	return nil
}

func list(items []string) string { return strings.Join(items, ", ") }

func (e *Export) hostTable() table {
	return table{"Hosts", []column{{"Host", 26}, {"Master", 12}, {"State", 12}, {"Reason", 62}, {"Since", momentWidth}, {"System", 18},
		{"Groups", 28}, {"Policies", 24}, {"Exemption", 12}},
		func(ctx context.Context, emit func(...any) error) error {
			return e.eachHost(ctx, func(h compliance.Host) error {
				return emit(h.ID, h.Master, h.State.Label(), h.Reason, e.moment(&h.Since), h.OS, list(h.Groups), list(h.Policies), id(h.ExemptionID))
			})
		}}
}

func (e *Export) findingTable() table {
	return table{"Findings", []column{{"Host", 26}, {"Master", 12}, {"Finding", 26}, {"Status", 19}, {"Security", 11}, {"Severity", 11},
		{"First seen", momentWidth}, {"Due", momentWidth}, {"Fixed", momentWidth}, {"Fixed by", 16}, {"Rollout", 10}, {"Change reference", 19},
		{"Confirmed by", 15}, {"Approved by", 15}, {"Installed", 28}, {"Candidate", 28}, {"Update state", 15}, {"Excluded", 11}, {"Exemption", 12},
		{"Advisories", 24}, {"CVEs", 24}},
		func(ctx context.Context, emit func(...any) error) error {
			return e.eachFinding(ctx, func(f compliance.Finding) error {
				fix := cmp.Or(f.Fix, &compliance.Fix{})
				return emit(f.Minion.ID, f.Minion.Master, f.Title(), f.Status.Label(), f.Security, f.Severity,
					e.moment(&f.Since), e.moment(f.Due), e.moment(f.FixedAt), fixedBy(f), id(fix.RolloutID), fix.ChangeReference,
					fix.ConfirmedBy, fix.ApprovedBy, f.Installed, f.Candidate, f.State, YesNoCell(f.Excluded), id(f.ExemptionID),
					list(f.Advisories), list(f.CVEs))
			})
		}}
}

func fixedBy(f compliance.Finding) string {
	switch {
	case f.FixedAt == nil:
		return ""
	case f.Fix == nil:
		return outsideSaltern
	case f.Fix.Unconfirmed:
		return "rollout, unconfirmed"
	}
	return "rollout"
}

// figureTable has a row for all the hosts, and then one for each of their groups.
func (e *Export) figureTable() table {
	return table{"Figures", []column{{"Group", 28}, {"Hosts", 18}, {"Compliant", 12}, {"Due soon", 12}, {"Overdue", 12}, {"Exempt", 12}, {"Unknown", 12}, {"Within deadlines", 18}},
		func(_ context.Context, emit func(...any) error) error {
			for _, slice := range append([]compliance.Slice{{Label: "Total", Counts: e.evidence.Counts}}, e.evidence.Breakdown...) {
				c := slice.Counts
				if err := emit(slice.Label, c.Total(), c.Compliant, c.DueSoon, c.Overdue, c.Exempt, c.Unknown, percentOf(c)); err != nil {
					return err
				}
			}
			return nil
		}}
}

// summaryTable puts what the file is about below the figures.
func (e *Export) summaryTable() table {
	figures := e.figureTable()
	return table{"Summary", figures.columns, func(ctx context.Context, emit func(...any) error) error {
		if err := figures.rows(ctx, emit); err != nil {
			return err
		}
		facts := [][]any{{}, {"Report", e.Title()}, {"Day", e.evidence.Day}, {"Time zone", e.evidence.Zone.String()}, {"Made by", e.actor.Username},
			{"Made at", e.madeAt}, {"Findings", e.findingsCovered()}, {"Audit head", e.evidence.AuditHead}, {"Audit records", int(e.evidence.AuditLength)},
			{"How to check", e.howToCheck()}, {"Vulnerabilities", e.exposure.note}}
		for _, caveat := range e.caveats() {
			facts = append(facts, []any{"Note", caveat})
		}
		for _, fact := range facts {
			if err := emit(fact...); err != nil {
				return err
			}
		}
		return nil
	}}
}

func (e *Export) policyTable() table {
	return table{"Policies", []column{{"Policy", 24}, {"Applies to", 24}, {"Security", 11}, {"Critical", 11}, {"Important", 12}, {"Moderate", 12}, {"Low", 8},
		{"Other", 9}, {"Reboot", 10}, {"Scan age", 11}, {"Lists age", 11}, {"Warning", 11}, {"In force since", momentWidth}, {"Changed by", 15}, {"Exploited", 11}},
		func(_ context.Context, emit func(...any) error) error {
			for _, p := range e.evidence.Policies {
				var since moment
				if p.ChangedBy != "" {
					since = e.moment(&p.Since)
				}
				l := p.Limits
				if err := emit(p.Name, cmp.Or(p.Group, "Everyone"), l.Security, l.ForSeverity("critical"), l.ForSeverity("important"), l.ForSeverity("moderate"),
					l.ForSeverity("low"), l.Other, l.Reboot, l.Scan, l.Lists, l.Warning, since, p.ChangedBy, l.ForExploited()); err != nil {
					return err
				}
			}
			return nil
		}}
}

// exemptionTable has a row for each host of each exemption, as a list of thousands would not fit a cell.
func (e *Export) exemptionTable() table {
	return table{"Exemptions", []column{{"Exemption", 12}, {"Host", 26}, {"Master", 12}, {"Covers", 18}, {"Reason", 62}, {"Owner", 22},
		{"Requested by", 15}, {"Approved by", 15}, {"Approved", momentWidth}, {"Last day", 12}},
		func(_ context.Context, emit func(...any) error) error {
			for _, x := range e.evidence.Exemptions {
				for _, minion := range x.Minions {
					if err := emit(id(x.ID), minion.ID, minion.Master, covers(x), x.Reason, x.Owner,
						x.RequestedBy, x.ApprovedBy, e.moment(x.ApprovedAt), e.evidence.LastDay(x)); err != nil {
						return err
					}
				}
			}
			return nil
		}}
}

func covers(x compliance.Exemption) string { return cmp.Or(x.Subject(), "the whole host") }

// text writes a cell out, with moments in a layout.
func text(cell any, layout string) string {
	switch value := cell.(type) {
	case nil:
		return ""
	case string:
		return value
	case id:
		if value == 0 {
			return ""
		}
	case moment:
		if value.IsZero() {
			return ""
		}
		return value.Format(layout)
	case percentage:
		return fmt.Sprintf("%.1f%%", value)
	}
	return fmt.Sprint(cell)
}
