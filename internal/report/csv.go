package report

import (
	"context"
	"encoding/csv"
	"io"
	"regexp"
	"strings"
	"time"

	"github.com/saltern/saltern/internal/slicex"
)

// CSV writes cells that a spreadsheet shows as text and never runs.
type CSV struct {
	writer *csv.Writer
}

// NewCSV begins a file with its heading row. A failure to write is reported by Row or Flush.
func NewCSV(w io.Writer, headings ...string) CSV {
	// Without the byte order mark, Excel misreads accents.
	_, _ = io.WriteString(w, "\uFEFF")
	c := CSV{csv.NewWriter(w)}
	c.writer.UseCRLF = true
	_ = c.Row(headings...)
	return c
}

// Row adds a row.
func (c CSV) Row(cells ...string) error {
	return c.writer.Write(slicex.Map(cells, defuse))
}

// Flush sends the rows so far, and reports any failure until now.
func (c CSV) Flush() error {
	c.writer.Flush()
	return c.writer.Error()
}

// alteredAsNumber matches what a spreadsheet would round or rewrite: a jid, the id 007, the release 22.10, the version 1e5.
var alteredAsNumber = regexp.MustCompile(`^(\d{16,}|0\d+(\.\d+)?|\d+\.\d*0|\d+(\.\d+)?[eE][-+]?\d+)$`)

// defuse puts an apostrophe before such a number, and wherever a formula could start. That
// includes after a semicolon or tab, as spreadsheets in some locales split cells there.
func defuse(cell string) string {
	if cell != "" && cell[0] <= '9' && alteredAsNumber.MatchString(cell) {
		return "'" + cell
	}
	var inert strings.Builder
	atStart := true
	for _, r := range cell {
		if atStart && strings.ContainsRune("=+-@＝＋－＠", r) {
			inert.WriteByte('\'')
		}
		inert.WriteRune(r)
		atStart = strings.ContainsRune(";\t\r\n", r) || atStart && (r == ' ' || r == '"')
	}
	return inert.String()
}

// writeCSV repeats on each row what the file is about, so that it stays a plain table.
func (e *Export) writeCSV(ctx context.Context, w io.Writer, t table) error {
	var row []string
	for _, c := range t.columns {
		row = append(row, c.heading)
	}
	file := NewCSV(w, append(row, "Day", "Report covers", "Audit head")...)
	about := e.about()
	if e.evidence.Partial {
		about += " (only those that " + e.actor.Username + " may view)"
	}
	if e.evidence.CatchingUp {
		about += " (some hosts had not yet been judged again)"
	}
	if err := t.rows(ctx, func(cells ...any) error {
		for i, cell := range cells {
			row[i] = text(cell, time.RFC3339)
		}
		return file.Row(append(row, string(e.evidence.Day), about, e.evidence.AuditHead)...)
	}); err != nil {
		return err
	}
	return file.Flush()
}
