package api

import (
	"context"
	"log/slog"
	"mime"
	"net/http"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humachi"

	"github.com/saltern/saltern/internal/report"
)

// WriteSheet answers with a CSV file. A failure breaks the connection, as it is too late for an error.
func WriteSheet(ctx context.Context, logger *slog.Logger, w http.ResponseWriter, sheet report.Sheet) {
	w.Header().Set("Content-Type", "text/csv; charset=utf-8")
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": sheet.Filename}))
	if err := sheet.Write(w); err != nil {
		AbortDownload(ctx, logger, err)
	}
}

func (a *API) sheet(ctx context.Context, sheet report.Sheet) *huma.StreamResponse {
	return &huma.StreamResponse{Body: func(stream huma.Context) {
		_, w := humachi.Unwrap(stream)
		WriteSheet(ctx, a.console.Logger, w, sheet)
	}}
}
