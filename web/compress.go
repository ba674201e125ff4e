package web

import (
	"io"
	"net/http"

	"github.com/go-chi/chi/v5/middleware"
	"github.com/klauspost/compress/gzip"
)

// compressionLevel gives a page nearly its smallest size in a fraction of the time.
const compressionLevel = 3

func compressor() func(http.Handler) http.Handler {
	c := middleware.NewCompressor(compressionLevel, "text/html", "text/plain", "text/csv", "application/json", "application/jsonl", "application/openapi+json")
	c.SetEncoder("gzip", func(w io.Writer, level int) io.Writer {
		writer, _ := gzip.NewWriterLevel(w, level) // it fails only for a level out of range
		return writer
	})
	return c.Handler
}
