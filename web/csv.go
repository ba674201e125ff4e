package web

import (
	"mime"
	"net/http"
	"time"

	"github.com/saltern/saltern/internal/report"
	"github.com/saltern/saltern/web/api"
)

// download makes the response a file to save.
func download(w http.ResponseWriter, contentType, filename string) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": filename}))
}

// sendCSV answers with a file of the rows that fill adds. A failure breaks the connection, as it is too late for an error page.
func (s *Server) sendCSV(w http.ResponseWriter, r *http.Request, filename string, headings []string, fill func(report.CSV) error) {
	download(w, "text/csv; charset=utf-8", filename)
	file := report.NewCSV(w, headings...)
	err := fill(file)
	if err == nil {
		err = file.Flush()
	}
	if err != nil {
		api.AbortDownload(r.Context(), s.console.Logger, err)
	}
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
