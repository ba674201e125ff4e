package web

import (
	"context"
	"io"
	"net/http"
	"time"
)

const readinessTimeout = 2 * time.Second

func (s *Server) showHealth(w http.ResponseWriter, _ *http.Request) {
	_, _ = io.WriteString(w, "ok\n")
}

// showReadiness ignores Salt, because the pages work without it.
func (s *Server) showReadiness(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), readinessTimeout)
	defer cancel()
	if s.console.DB.Ping(ctx) != nil {
		http.Error(w, "the database is not answering", http.StatusServiceUnavailable)
		return
	}
	s.showHealth(w, r)
}
