package web

import (
	"mime"
	"net/http"
	"time"

	"github.com/saltern/saltern/internal/report"
)

// download makes the response a file to save.
func download(w http.ResponseWriter, contentType, filename string) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": filename}))
}

// sheet is a CSV download.
type sheet struct {
	file report.CSV
}

// startSheet begins a CSV download with its heading row.
func startSheet(w http.ResponseWriter, filename string, headings ...string) sheet {
	download(w, "text/csv; charset=utf-8", filename)
	return sheet{report.NewCSV(w, headings...)}
}

// row adds a row. A failure to send it is reported by finish.
func (s sheet) row(cells ...string) {
	_ = s.file.Row(cells...)
}

func (s sheet) finish() error {
	return s.file.Flush()
}

func yesNoCell(is bool) string {
	if is {
		return "yes"
	}
	return "no"
}

func momentCell(at *time.Time) string {
	if at == nil {
		return ""
	}
	return at.UTC().Format(time.RFC3339)
}
