package report_test

import (
	"bytes"
	"encoding/csv"
	"html"
	"io"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/xuri/excelize/v2"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/compliance"
	"github.com/saltern/saltern/internal/demo"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/report"
	"github.com/saltern/saltern/internal/saltsim"
)

// shortWriter fails once it has taken its room.
type shortWriter struct {
	taken bytes.Buffer
	room  int
}

func (w *shortWriter) Write(data []byte) (int, error) {
	if n, _ := w.taken.Write(data[:min(len(data), w.room-w.taken.Len())]); n < len(data) {
		return n, io.ErrClosedPipe
	}
	return len(data), nil
}

func TestExports(t *testing.T) {
	t.Parallel()
	const odd = "=Zoë<b>"
	now, ctx := time.Now(), t.Context()
	env := apptest.Start(t, apptest.Options{Minions: append(saltsim.Instant(demo.Estate(30, now)), apptest.Host(odd))})
	admin := env.User(t, permit.Admin)
	apptest.Must(t, demo.Furnish(ctx, env.Console))
	apptest.Must(t, demo.Backfill(ctx, env.Console, now))
	filter := compliance.Filter{Day: compliance.Day(now.UTC().Format(time.DateOnly)).Add(-3)}
	start := func(actor permit.Actor, format report.Format) *report.Export {
		export, err := env.Reports.Start(ctx, actor, report.Request{Filter: filter, Format: format, FixedDays: 80})
		apptest.Must(t, err)
		return export
	}
	read := func(actor permit.Actor, format report.Format) string {
		var file strings.Builder
		apptest.Must(t, start(actor, format).Write(ctx, &file))
		return file.String()
	}
	rows := func(actor permit.Actor, format report.Format) [][]string {
		table, err := csv.NewReader(strings.NewReader(strings.TrimPrefix(read(actor, format), "\uFEFF"))).ReadAll()
		apptest.Must(t, err)
		return table
	}
	hosts, err := env.Compliance.Hosts(ctx, admin, compliance.HostQuery{Filter: filter})
	apptest.Must(t, err)
	findings, err := env.Compliance.Findings(ctx, admin, compliance.FindingQuery{Filter: filter, FixedDays: 80})
	apptest.Must(t, err)

	t.Run("the CSV files hold the record", func(t *testing.T) {
		head := apptest.Scalar[string](t, env.DB, "SELECT encode(hash, 'hex') FROM audit_chain ORDER BY position DESC LIMIT 1")
		table := rows(admin, report.HostsCSV)
		if len(table) != len(hosts.Hosts)+1 {
			t.Fatalf("%d rows for %d hosts", len(table), len(hosts.Hosts))
		}
		for i, host := range hosts.Hosts {
			row := table[i+1]
			if row[0] != strings.Replace(host.ID, "=", "'=", 1) || row[2] != host.State.Label() || row[3] != host.Reason || row[9] != string(filter.Day) || row[11] != head {
				t.Errorf("%q is not %+v", row, host)
			}
		}
		table, fixers := rows(admin, report.FindingsCSV), map[string]bool{}
		for i, finding := range findings.Findings {
			row := table[i+1]
			fixers[row[9]] = true
			if row[2] != finding.Title() || row[6] != finding.Since.UTC().Format(time.RFC3339) || (row[8] == "") != (finding.FixedAt == nil) ||
				finding.Fix != nil && (row[11] != finding.Fix.ChangeReference || row[13] != "approver") {
				t.Errorf("%q is not %+v", row, finding)
			}
		}
		if !fixers["rollout"] || !fixers["outside Saltern"] || !fixers[""] {
			t.Errorf("findings are fixed by %v", fixers)
		}
	})

	t.Run("the workbook and the report agree with it", func(t *testing.T) {
		book, err := excelize.OpenReader(strings.NewReader(read(admin, report.Workbook)))
		apptest.Must(t, err)
		for sheet, want := range map[string]int{"Hosts": len(hosts.Hosts), "Findings": len(findings.Findings), "Policies": 2} {
			table, err := book.GetRows(sheet)
			apptest.Must(t, err)
			if len(table) != want+1 || sheet == "Hosts" && !slices.ContainsFunc(table, func(row []string) bool { return row[0] == odd }) {
				t.Errorf("%s has %d rows, want %d and the id as it is", sheet, len(table)-1, want)
			}
		}
		if overdue, _ := book.GetCellValue("Summary", "E2"); overdue != strconv.Itoa(hosts.Counts.Overdue) {
			t.Errorf("the summary has %s overdue, not %d", overdue, hosts.Counts.Overdue)
		}
		page := read(admin, report.Printable)
		for _, want := range []string{"<h1>All hosts on " + filter.Day.Date().Format("2 January 2006"), "=Zoë&lt;b&gt;", "approved by approver", "vendor&#39;s own tool",
			"<strong>" + strconv.Itoa(hosts.Counts.Compliant) + "</strong> Compliant", strconv.Itoa(len(findings.Findings)) + " findings.</footer>"} {
			if !strings.Contains(page, want) {
				t.Errorf("the report lacks %q", want)
			}
		}
		if strings.Contains(page, "part of the fleet") {
			t.Error("the admin's report claims to be partial")
		}
	})

	t.Run("the summary lists only the hosts that were not on time", func(t *testing.T) {
		export, err := env.Reports.Start(ctx, admin, report.Request{Filter: filter, Format: report.Printable, Brief: true})
		apptest.Must(t, err)
		var file strings.Builder
		apptest.Must(t, export.Write(ctx, &file))
		for _, host := range hosts.Hosts {
			onTime := host.State == compliance.Compliant || host.State == compliance.DueSoon
			if listed := strings.Contains(file.String(), "<tr><td>"+html.EscapeString(host.ID)+"</td>"); listed == onTime {
				t.Errorf("%s is %s, and listed: %t", host.ID, host.State, listed)
			}
		}
		if strings.Contains(file.String(), "<h2>Findings") || !strings.Contains(file.String(), "Only those that were overdue") {
			t.Error("it has findings, or does not say what it leaves out")
		}
		if _, err := env.Reports.Start(ctx, admin, report.Request{Filter: filter, Format: report.HostsCSV, Brief: true}); !fault.Is(err, fault.Invalid) {
			t.Errorf("a brief CSV file: %v", err)
		}
	})

	t.Run("a scoped reader gets their part, and is told", func(t *testing.T) {
		scoped := env.Limited(t, "view:compliance:web-*", "view:minion:web-*")
		if page := read(scoped, report.Printable); !strings.Contains(page, "only part of the fleet") || strings.Contains(page, "app-") || !strings.Contains(page, "web-") {
			t.Error("the report is not the reader's part")
		}
		if row := rows(scoped, report.FindingsCSV)[1]; !strings.HasPrefix(row[0], "web-") || row[22] != "All hosts (only those that admin may view)" {
			t.Errorf("a row is %q", row)
		}
		if _, err := env.Reports.Start(ctx, env.Limited(t), report.Request{Format: report.HostsCSV}); !fault.Is(err, fault.Forbidden) {
			t.Errorf("without the right: %v", err)
		}
	})

	t.Run("one that breaks off does not look whole", func(t *testing.T) {
		const latest = "SELECT concat(action, ' ', outcome, ' ', left(message, 9)) FROM audit_log ORDER BY id DESC LIMIT 1"
		for _, format := range report.Formats() {
			w := &shortWriter{room: len(read(admin, format)) * 2 / 3}
			export := start(admin, format)
			if intent := apptest.Scalar[string](t, env.DB, latest); strings.TrimSpace(intent) != "compliance.export" {
				t.Errorf("before %s is written, the log ends with %q", format, intent)
			}
			err := export.Write(ctx, w)
			_, unopened := excelize.OpenReader(bytes.NewReader(w.taken.Bytes()))
			if outcome := apptest.Scalar[string](t, env.DB, latest); err == nil || !strings.HasSuffix(outcome, "failed Broke off") || unopened == nil || strings.Contains(w.taken.String(), `id="end"`) {
				t.Errorf("%s: %v, audited as %q", format, err, outcome)
			}
		}
	})
}
