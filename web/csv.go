package web

import (
	"encoding/csv"
	"io"
	"mime"
	"net/http"
	"strings"
)

// download makes the response a file to save.
func download(w http.ResponseWriter, contentType, filename string) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": filename}))
}

// sheet writes CSV whose cells a spreadsheet shows as text and never runs.
type sheet struct {
	writer *csv.Writer
}

// startSheet begins a CSV download with its heading row.
func startSheet(w http.ResponseWriter, filename string, headings ...string) sheet {
	download(w, "text/csv; charset=utf-8", filename)
	// Without the byte order mark, Excel misreads accents.
	_, _ = io.WriteString(w, "\uFEFF")
	s := sheet{csv.NewWriter(w)}
	s.writer.UseCRLF = true
	s.row(headings...)
	return s
}

// row adds a row. A failure to send it is reported by finish.
func (s sheet) row(cells ...string) {
	inert := make([]string, len(cells))
	for i, cell := range cells {
		inert[i] = defuse(cell)
	}
	_ = s.writer.Write(inert)
}

func (s sheet) finish() error {
	s.writer.Flush()
	return s.writer.Error()
}

// defuse puts an apostrophe wherever a formula could start. That includes after
// a semicolon or tab, as spreadsheets in some locales split cells there.
func defuse(cell string) string {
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
