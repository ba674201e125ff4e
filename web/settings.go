package web

import (
	"net/http"

	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/templ/pages"
)

func (s *Server) showSettings(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	s.redirect(w, r, pages.SettingsTabs(actor)[0].Path)
	return nil
}
