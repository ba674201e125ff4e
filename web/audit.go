package web

import (
	"net/http"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/templ/pages"
)

func (s *Server) listAudit(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	list := listOf(r)
	entries, total, err := s.console.Audit.List(r.Context(), actor, audit.Query{
		Search: list.Get("q"), Resource: list.Get("resource"), Minion: list.Get("minion"), Result: audit.Result(list.Get("result")), Page: list.Page()})
	if err != nil {
		return err
	}
	list.Total = total
	return s.render(w, r, page{title: "Audit", content: pages.Audit(list, entries), follows: []postgres.Topic{audit.Topic}})
}
