package web

import (
	"github.com/go-chi/chi/v5"
)

func (s *Server) saltSettingsRoutes(r chi.Router) {
}
