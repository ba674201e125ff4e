// Package hostlist reads the lists of hosts that people paste or upload: text, CSV, xlsx or ods.
package hostlist

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/slicex"
)

const (
	// MaxHosts is the most rows that a list may have.
	MaxHosts = 50_000
	// MaxBytes is the size of the largest file.
	MaxBytes = 16 << 20

	// headRows is how far down a heading row is looked for.
	headRows   = 50
	maxColumns = 1000
	maxCells   = 5_000_000
)

// Host is one expected minion.
type Host struct {
	// Line is the line or spreadsheet row that names it, counted from 1.
	Line int
	ID   string
	// Fingerprint is written as Salt writes it, or empty if the list gives none.
	Fingerprint string
}

// List is what a file holds. Each id appears once.
type List struct {
	Hosts []Host
	// Notes say which columns were read and what was left out, for a person to check.
	Notes []string
}

// Read reads expected hosts and their fingerprints, and tells a file's format by its content.
// Where a file could mean two things, it refuses. Every error is a fault that names the cause.
func Read(content []byte) (List, error) {
	switch {
	case len(content) > MaxBytes:
		return List{}, fault.New(fault.TooLarge, "too_large", "A list may be at most %d MiB.", MaxBytes>>20)
	case bytes.HasPrefix(content, []byte("PK\x03\x04")):
		return readWorkbook(content)
	case bytes.HasPrefix(content, []byte("\xd0\xcf\x11\xe0")):
		return List{}, unreadable("This is an old .xls workbook, or one with a password. Save it as .xlsx without a password, or as CSV.")
	}
	return readText(content)
}

// row is a line that is not blank. Its last cell is not empty.
type row struct {
	line  int
	cells []string
}

func (r row) cell(column int) string {
	if column < 0 || column >= len(r.cells) {
		return ""
	}
	return r.cells[column]
}

func (r row) filled() []string {
	return slicex.Filter(r.cells, func(cell string) bool { return cell != "" })
}

// grid collects rows, and stops a file as soon as it is past a limit.
type grid struct {
	rows  []row
	cells int
}

func (g *grid) add(line int, cells []string) error {
	if g.cells += len(cells); len(cells) > maxColumns || g.cells > maxCells {
		return fault.New(fault.TooLarge, "too_large", "Line %d: the list has too many columns. Keep the ids and fingerprints, one host on each line.", line)
	}
	width := 0
	for i := range cells {
		if cells[i] = tidy(cells[i]); cells[i] != "" {
			width = i + 1
		}
	}
	if width > 0 {
		g.rows = append(g.rows, row{line, cells[:width]})
	}
	if len(g.rows) > MaxHosts+headRows {
		return tooManyRows()
	}
	return nil
}

// tidy removes what copying and spreadsheets put around a value.
func tidy(cell string) string {
	cell = strings.Trim(cell, " \t\r\n\f\u00a0\u202f\u3000\u200b\u200e\u200f\u2060\ufeff")
	if quoted, ok := strings.CutPrefix(cell, `="`); ok && strings.HasSuffix(quoted, `"`) {
		return strings.TrimSuffix(quoted, `"`)
	}
	return cell
}

func tooManyRows() error {
	return fault.New(fault.TooLarge, "too_many_rows", "A list may have at most 50,000 rows. Split it into several.")
}

func unreadable(format string, args ...any) error {
	return fault.New(fault.Invalid, "bad_host_list", format, args...)
}

// quote shows a value from the file in a message.
func quote(value string) string {
	return fmt.Sprintf("“%.100s”", strings.Join(strings.Fields(value), " "))
}
