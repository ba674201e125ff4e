package report

import (
	"bufio"
	"cmp"
	"context"
	"crypto/sha256"
	_ "embed" // the report is one file
	"encoding/base64"
	"fmt"
	"html"
	"html/template"
	"slices"
	"strings"

	"github.com/saltern/saltern/internal/compliance"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/slicex"
)

const printedMoment = "2006-01-02 15:04"

var (
	//go:embed printable.css
	printableStyle string
	//go:embed printable.html
	printableTop string
)

// PrintablePolicy is the Content-Security-Policy that allows a Printable its stylesheet and nothing else.
func PrintablePolicy() string {
	hash := sha256.Sum256([]byte(printableStyle))
	return "default-src 'none'; style-src 'sha256-" + base64.StdEncoding.EncodeToString(hash[:]) + "'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
}

// printed is a cell with a class, or a second line in small print.
type printed struct{ text, detail, class string }

func (e *Export) writeHTML(ctx context.Context, w *bufio.Writer) error {
	top, err := template.New("top").Parse(printableTop)
	if err != nil {
		return err
	}
	if err := top.Execute(w, map[string]any{
		"Title": e.Title(), "Style": template.HTML("<style>" + printableStyle + "</style>"), "Maker": e.actor.Username, //nolint:gosec // It is our own file.
		"MadeAt": e.madeAt.Format("2 January 2006 at 15:04"), "Zone": e.evidence.Zone.String(), "Caveats": e.caveats(), "Headline": e.headline(),
		"States": []compliance.State{compliance.Compliant, compliance.DueSoon, compliance.Overdue, compliance.Exempt, compliance.Unknown},
		"Counts": e.evidence.Counts, "AuditHead": e.evidence.AuditHead, "AuditLength": e.evidence.AuditLength, "HowToCheck": e.howToCheck(),
	}); err != nil {
		return err
	}
	for _, section := range e.sections() {
		if err := printTable(ctx, w, section.table, section.note); err != nil {
			return err
		}
	}
	// The stylesheet hides the warning at the top only once this is there.
	_, err = fmt.Fprintf(w, "</main>\n<footer id=\"end\">End of the report: %s.</footer>\n</body>\n</html>\n", e.written())
	return err
}

// section is a table of a Printable, under a note that says what it holds.
type section struct {
	table
	note string
}

func (e *Export) sections() []section {
	sections := []section{
		{e.figureTable(), "A host counts once for each of its groups."},
		{e.policyTable(), "Limits are in days. Where several policies apply to a host, the strictest limit wins."},
		{e.printedExemptions(), "Those that were in force."},
		e.exposure.section(e.request.Brief),
	}
	if e.request.Brief {
		return append(sections, section{e.printedHosts(), "Only those that were overdue, unknown or exempt. The full report lists every host and every finding."})
	}
	return append(sections, section{e.printedHosts(), "Every host, the most urgent first."},
		section{e.printedFindings(), e.findingsCovered() + " The status is that of the day; a later fix is shown too."})
}

// printTable relies on w to repeat its first error at every later write.
func printTable(ctx context.Context, w *bufio.Writer, t table, note string) error {
	out := func(format string, args ...any) error {
		_, err := fmt.Fprintf(w, format, args...)
		return err
	}
	_ = out("<section class=\"%s\" tabindex=\"0\">\n<h2>%s</h2>\n<p class=\"muted\">%s</p>\n", strings.ToLower(t.name), t.name, html.EscapeString(note))
	if t.rows == nil {
		return out("</section>\n")
	}
	begun := false
	if err := t.rows(ctx, func(cells ...any) error {
		if !begun {
			begun = true
			_ = out("<table>\n<thead><tr>")
			for _, c := range t.columns {
				_ = out(`<th scope="col">%s</th>`, c.heading)
			}
			_ = out("</tr></thead>\n<tbody>\n")
		}
		row := "<tr>"
		for _, cell := range cells {
			row += cellHTML(cell)
		}
		return out("%s</tr>\n", row)
	}); err != nil {
		return err
	}
	if !begun {
		return out("<p>None.</p>\n</section>\n")
	}
	return out("</tbody>\n</table>\n</section>\n")
}

func cellHTML(cell any) string {
	p, isPrinted := cell.(printed)
	if !isPrinted {
		p.text = text(cell, printedMoment)
	}
	start, detail := "<td>", ""
	if p.class != "" {
		start = `<td class="` + html.EscapeString(p.class) + `">`
	}
	if p.detail != "" {
		detail = "<small>" + html.EscapeString(p.detail) + "</small>"
	}
	return start + html.EscapeString(p.text) + detail + "</td>"
}

func headed(headings ...string) []column {
	return slicex.Map(headings, func(heading string) column { return column{heading: heading} })
}

// hostName names the master only where that tells hosts apart.
func (e *Export) hostName(name fleet.Name) string {
	if masters := e.service.Masters; len(masters) == 1 && masters[name.Master] != nil {
		return name.ID
	}
	return name.ID + " (" + name.Master + ")"
}

func (e *Export) printedExemptions() table {
	return table{"Exemptions", headed("Number", "Covers", "Hosts", "Reason", "Owner", "Approved by", "Last day"),
		func(_ context.Context, emit func(...any) error) error {
			for _, x := range e.evidence.Exemptions {
				if err := emit(id(x.ID), covers(x), list(slicex.Map(x.Minions, e.hostName)), x.Reason, printed{text: x.Owner, detail: "asked for by " + x.RequestedBy},
					printed{text: x.ApprovedBy, detail: text(e.moment(x.ApprovedAt), printedMoment)}, e.evidence.LastDay(x)); err != nil {
					return err
				}
			}
			return nil
		}}
}

func (e *Export) printedHosts() table {
	return table{"Hosts", headed("Host", "State", "Reason", "Since", "System", "Groups"),
		func(ctx context.Context, emit func(...any) error) error {
			return e.eachHost(ctx, func(h compliance.Host) error {
				return emit(e.hostName(h.Name), printed{text: h.State.Label(), class: string(h.State)}, h.Reason, e.moment(&h.Since), h.OS, list(h.Groups))
			})
		}}
}

func (e *Export) printedFindings() table {
	return table{"Findings", headed("Host", "Finding", "Status", "First seen", "Due", "Fixed", "Fixed by"),
		func(ctx context.Context, emit func(...any) error) error {
			return e.eachFinding(ctx, func(f compliance.Finding) error {
				status := printed{text: f.Status.Label(), class: string(f.Status)}
				if f.Status == compliance.FindingOpen {
					status.text = "Not yet due"
				}
				if f.ExemptionID != 0 {
					status.detail = fmt.Sprint("exemption ", f.ExemptionID)
				}
				return emit(e.hostName(f.Minion), printedFinding(f), status, printedDay(e.moment(&f.Since)), printedDay(e.moment(f.Due)), printedDay(e.moment(f.FixedAt)), printedFix(f))
			})
		}}
}

func printedDay(at moment) printed {
	return printed{text: text(at, "2006-01-02"), detail: text(at, "15:04")}
}

func printedFinding(f compliance.Finding) printed {
	traits := slices.DeleteFunc([]string{map[string]string{"yes": "security", "unknown": "may be security"}[f.Security], f.Severity,
		map[string]string{"held": "on hold", "kept_back": "kept back"}[f.State]}, func(trait string) bool { return trait == "" })
	if f.Excluded {
		traits = append(traits, "excluded")
	}
	p := printed{text: f.Title()}
	if len(traits) > 0 {
		p.text += " (" + list(traits) + ")"
	}
	if f.Candidate != "" {
		p.detail = list(append(append([]string{cmp.Or(f.Installed, "?") + " → " + f.Candidate}, f.Advisories...), f.CVEs...))
	}
	return p
}

func printedFix(f compliance.Finding) printed {
	if f.Fix == nil || f.FixedAt == nil {
		return printed{text: fixedBy(f)}
	}
	p := printed{text: fmt.Sprintf("Rollout %d, %s", f.Fix.RolloutID, f.Fix.ChangeReference), detail: "approved by " + f.Fix.ApprovedBy}
	if f.Fix.ApprovedBy == "" {
		p.detail = "confirmed by " + f.Fix.ConfirmedBy + "; needed no approval"
	}
	if f.Fix.Unconfirmed {
		p.text += " (outcome unconfirmed)"
	}
	return p
}
