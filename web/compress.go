package web

import (
	"io"
	"net/http"
	"sync"

	"github.com/go-chi/chi/v5/middleware"
	"github.com/klauspost/compress/gzip"
)

// compressionLevel gives a page nearly its smallest size in a fraction of the time.
const compressionLevel = 3

func compressor() func(http.Handler) http.Handler {
	c := middleware.NewCompressor(compressionLevel, "text/html", "text/plain", "text/csv", "application/json", "application/jsonl", "application/openapi+json")
	writers := &sync.Pool{New: func() any {
		writer, _ := gzip.NewWriterLevel(nil, compressionLevel) // it fails only for a level out of range
		return writer
	}}
	c.SetEncoder("gzip", func(w io.Writer, _ int) io.Writer { return &lateGzip{out: w, writers: writers} })
	return c.Handler
}

// lateGzip takes a compressor, which is most of a megabyte, only once there is
// something to compress. A request that waits or a stream of changes holds none.
type lateGzip struct {
	out     io.Writer
	writers *sync.Pool
	writer  *gzip.Writer
}

func (g *lateGzip) take() *gzip.Writer {
	if g.writer == nil {
		g.writer, _ = g.writers.Get().(*gzip.Writer)
		g.writer.Reset(g.out)
	}
	return g.writer
}

func (g *lateGzip) Write(p []byte) (int, error) { return g.take().Write(p) }

func (g *lateGzip) Flush() error { return g.take().Flush() }

func (g *lateGzip) Close() error {
	err := g.take().Close()
	g.writers.Put(g.writer)
	g.writer = nil
	return err
}
