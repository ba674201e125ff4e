package web

import (
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/templ/pages"
)

func (s *Server) showReference(spec *huma.OpenAPI) handler {
	return func(w http.ResponseWriter, r *http.Request, _ permit.Actor) error {
		return s.render(w, r, page{title: "API reference", content: pages.APIReference(pages.NewReference(spec, r.Form.Get("section")))})
	}
}
