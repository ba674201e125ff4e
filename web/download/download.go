// Package download answers with a file, for the pages and the API alike.
package download

import (
	"context"
	"io"
	"log/slog"
	"mime"
	"net/http"

	"github.com/saltern/saltern/internal/report"
)

// Attach makes the response a file to save.
func Attach(w http.ResponseWriter, contentType, filename string) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": filename}))
}

// A File sets its headers and writes itself. It is too late for an error once it has begun.
type File func(w http.ResponseWriter) error

// Sheet is a CSV file.
func Sheet(sheet report.Sheet) File {
	return func(w http.ResponseWriter) error {
		Attach(w, "text/csv; charset=utf-8", sheet.Filename)
		return sheet.Write(w)
	}
}

// Text is a plain text file.
func Text(filename, text string) File {
	return func(w http.ResponseWriter) error {
		Attach(w, "text/plain; charset=utf-8", filename)
		_, err := io.WriteString(w, text+"\n")
		return err
	}
}

// Send answers with the file, or breaks the connection.
func (f File) Send(ctx context.Context, logger *slog.Logger, w http.ResponseWriter) {
	if err := f(w); err != nil {
		Abort(ctx, logger, err)
	}
}

// Abort breaks the connection, so that half a file cannot pass for a whole one. It does not return.
func Abort(ctx context.Context, logger *slog.Logger, err error) {
	if ctx.Err() == nil {
		logger.Error("a download broke off", "error", err)
	}
	panic(http.ErrAbortHandler)
}

// CompliancePaths are the pages that export compliance. Each is also under /api.
func CompliancePaths() map[string]report.Format {
	return map[string]report.Format{"/compliance/report": report.Printable, "/compliance/export.xlsx": report.Workbook,
		"/compliance/hosts.csv": report.HostsCSV, "/compliance/findings.csv": report.FindingsCSV}
}

// Compliance is an export of compliance. The printable one is shown, not saved.
func Compliance(ctx context.Context, format report.Format, export *report.Export) File {
	return func(w http.ResponseWriter) error {
		disposition := "attachment"
		if format == report.Printable {
			disposition = "inline"
			w.Header().Set("Content-Security-Policy", report.PrintablePolicy())
		}
		w.Header().Set("Content-Type", format.MediaType())
		w.Header().Set("Content-Disposition", mime.FormatMediaType(disposition, map[string]string{"filename": export.Filename()}))
		return export.Write(ctx, w)
	}
}
