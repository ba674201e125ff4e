package web

import (
	"mime"
	"net/http"

	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/report"
	"github.com/saltern/saltern/web/api"
)

// download makes the response a file to save.
func download(w http.ResponseWriter, contentType, filename string) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": filename}))
}

func (s *Server) exportMinions(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	found, err := s.console.Fleet.Export(r.Context(), actor, minionQuery(r.Form))
	if err == nil {
		api.WriteSheet(r.Context(), s.console.Logger, w, report.MinionSheet(found, s.console.Now().In(zoneOf(r))))
	}
	return err
}

func (s *Server) exportRollout(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	found, err := s.console.Rollouts.Get(r.Context(), actor, pathNumber(r, "id"))
	if err == nil {
		api.WriteSheet(r.Context(), s.console.Logger, w, report.RolloutSheet(found))
	}
	return err
}
