package report

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/compliance"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/prose"
)

// DefaultFixedDays is the Request.FixedDays of someone who names none.
const DefaultFixedDays = 30

// Format is a kind of file.
type Format string

// The formats.
const (
	Printable   Format = "html"
	Workbook    Format = "xlsx"
	HostsCSV    Format = "hosts_csv"
	FindingsCSV Format = "findings_csv"
)

// Formats returns every format.
func Formats() []Format { return []Format{Printable, Workbook, HostsCSV, FindingsCSV} }

// Label is the format as people read it.
func (f Format) Label() string {
	return map[Format]string{Printable: "Printable report", Workbook: "Spreadsheet", HostsCSV: "Hosts CSV", FindingsCSV: "Findings CSV"}[f]
}

// MediaType is the Content-Type of its files.
func (f Format) MediaType() string {
	switch f {
	case Printable:
		return "text/html; charset=utf-8"
	case Workbook:
		return "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
	}
	return "text/csv; charset=utf-8"
}

// Request says what to export.
type Request struct {
	compliance.Filter
	Format Format
	// FixedDays is how many days of fixed findings to include, ending with the day itself.
	FixedDays int
	// Brief makes a Printable short enough to print: it lists only the hosts that were not within their deadlines, and no findings.
	Brief bool
}

// Export is a file whose intent is already in the audit log.
type Export struct {
	service  *Service
	actor    permit.Actor
	request  Request
	evidence compliance.Evidence
	exposure exposure
	// madeAt is in the record's time zone.
	madeAt          moment
	intent          int64
	hosts, findings int
}

// Start checks view:compliance, reads the figures and records the export. The caller must then call Write.
func (s *Service) Start(ctx context.Context, actor permit.Actor, request Request) (*Export, error) {
	action := audit.Action{Name: "compliance.export", Resource: "compliance:*", Args: map[string]any{
		"format": postgres.Clip(string(request.Format), 40), "day": postgres.Clip(string(request.Day), 40), "group_id": request.Group, "fixed_days": request.FixedDays, "brief": request.Brief}}
	e := &Export{service: s, actor: actor, request: request}
	err := cmp.Or(actor.Require(permit.ViewCompliance), request.check())
	if err == nil {
		e.evidence, err = s.compliance.Evidence(ctx, actor, request.Filter)
	}
	if err == nil && (request.Format == Printable || request.Format == Workbook) {
		e.exposure, err = e.readExposure(ctx)
	}
	if err != nil {
		return nil, s.Audit.Refuse(ctx, actor, action, err)
	}
	// An export that runs past midnight must stay on its day.
	e.request.Day, e.madeAt = e.evidence.Day, e.moment(new(s.Now()))
	action.Args["day"], action.Args["group"], action.Args["audit_head"] = string(e.evidence.Day), e.evidence.Group.Name, e.evidence.AuditHead
	e.intent, err = s.Audit.Intend(ctx, s.DB, actor, action)
	return e, err
}

func (r Request) check() error {
	if !slices.Contains(Formats(), r.Format) {
		return fault.New(fault.Invalid, "unknown_format", "The formats are %v.", Formats())
	}
	if r.Brief && r.Format != Printable {
		return fault.New(fault.Invalid, "not_brief", "Only the printable report can be brief.")
	}
	if r.FixedDays < 0 || r.FixedDays > compliance.MaxRetentionDays {
		return fault.New(fault.Invalid, "bad_days", "Ask for 0 to %d days of fixes.", compliance.MaxRetentionDays)
	}
	return nil
}

// Write streams the file and records how that ended. After an error, what was written must not be passed off as a file.
func (e *Export) Write(ctx context.Context, w io.Writer) error {
	buffered := bufio.NewWriterSize(w, 32<<10)
	var err error
	switch e.request.Format {
	case Printable:
		err = e.writeHTML(ctx, buffered)
	case Workbook:
		err = e.writeWorkbook(ctx, buffered)
	case HostsCSV:
		err = e.writeCSV(ctx, buffered, e.hostTable())
	case FindingsCSV:
		err = e.writeCSV(ctx, buffered, e.findingTable())
	}
	if err == nil {
		err = buffered.Flush()
	}
	outcome := audit.Success("Exported " + e.written() + ".")
	if err != nil {
		outcome = audit.Outcome{Result: audit.Failed, Code: http.StatusInternalServerError, Message: "Broke off after " + e.written() + "."}
	}
	return errors.Join(err, e.service.Audit.Finish(context.WithoutCancel(ctx), e.service.DB, e.intent, outcome))
}

func (e *Export) written() string {
	if e.request.Brief {
		return "the figures and " + prose.Count(e.hosts, "host")
	}
	return prose.Count(e.hosts, "host") + " and " + prose.Count(e.findings, "finding")
}

func (e *Export) eachHost(ctx context.Context, use func(compliance.Host) error) error {
	query := compliance.HostQuery{Filter: e.request.Filter}
	if e.request.Brief {
		query.States = []compliance.State{compliance.Overdue, compliance.Unknown, compliance.Exempt}
	}
	return e.service.compliance.EachHost(ctx, e.actor, query, func(host compliance.Host) error {
		e.hosts++
		return use(host)
	})
}

func (e *Export) eachFinding(ctx context.Context, use func(compliance.Finding) error) error {
	query := compliance.FindingQuery{Filter: e.request.Filter, FixedDays: e.request.FixedDays}
	return e.service.compliance.EachFinding(ctx, e.actor, query, func(finding compliance.Finding) error {
		e.findings++
		return use(finding)
	})
}

// Title is as in "Production on 31 March 2026".
func (e *Export) Title() string { return e.about() + " on " + longDate(e.evidence.Day) }

func (e *Export) about() string { return cmp.Or(e.evidence.Group.Name, "All hosts") }

var notInFilename = regexp.MustCompile(`[^\pL\pN]+`)

// Filename is as in "compliance-production-2026-03-31-hosts.csv".
func (e *Export) Filename() string {
	name := notInFilename.ReplaceAllString(strings.ToLower("compliance "+e.evidence.Group.Name+" "+string(e.evidence.Day)), "-")
	if e.request.Brief {
		name += "-summary"
	}
	return name + map[Format]string{Printable: ".html", Workbook: ".xlsx", HostsCSV: "-hosts.csv", FindingsCSV: "-findings.csv"}[e.request.Format]
}

// headline is the figures in a sentence.
func (e *Export) headline() string {
	counts := e.evidence.Counts
	percent, known := counts.Percent()
	if !known {
		return "There were no hosts to judge."
	}
	return fmt.Sprintf("%.1f%% of hosts were within their deadlines: %d of the %d that were not exempt. Overdue: %d. Unknown: %d.",
		percent, counts.Compliant+counts.DueSoon, counts.Total()-counts.Exempt, counts.Overdue, counts.Unknown)
}

// caveats are what a reader must know before relying on the figures.
func (e *Export) caveats() (caveats []string) {
	if e.evidence.Partial {
		caveats = append(caveats, "This covers only part of the fleet: the hosts that "+e.actor.Username+" may view.")
	}
	if !e.evidence.Past {
		caveats = append(caveats, "The day was not over. This is the state at "+e.evidence.At.In(e.evidence.Zone).Format("15:04")+", or moments later in the lists.")
	}
	if e.evidence.CatchingUp {
		caveats = append(caveats, "Much had just changed, and some hosts had not yet been judged again.")
	}
	return caveats
}

// findingsCovered says which findings are listed.
func (e *Export) findingsCovered() string {
	const open = "Those that were open on the day"
	if e.request.FixedDays == 0 {
		return open + "."
	}
	return open + ", and those fixed from " + longDate(max(e.evidence.First, e.evidence.Day.Add(1-e.request.FixedDays))) + " to that day."
}

func (e *Export) howToCheck() string {
	if e.evidence.AuditHead == "" {
		return "The audit log was empty."
	}
	return "Paste the hash into Audit → Verify, or give it to saltern audit verify --head. " +
		"That shows whether the audit log up to this point has been altered since. It does not sign this file."
}

func longDate(day compliance.Day) string { return day.Date().Format("2 January 2006") }
