package web

import (
	"net/http"

	"github.com/saltern/saltern/internal/keys"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/templ/pages"
	"github.com/saltern/saltern/templ/ui"
)

func (s *Server) listKeys(w http.ResponseWriter, r *http.Request, actor permit.Actor) (err error) {
	view := pages.KeyList{List: listOf(r)}
	query := keys.Query{Search: r.Form.Get("q"), Bucket: salt.Bucket(r.Form.Get("status")), PendingFirst: true}
	if view.Counts, err = s.console.Keys.Count(r.Context(), actor, query); err != nil {
		return err
	}
	view.List.Total = view.Counts.In(query.Bucket)
	query.Page = view.List.Page()
	if view.Keys, err = s.console.Keys.List(r.Context(), actor, query); err != nil {
		return err
	}
	return s.render(w, r, page{title: "Keys", content: pages.Keys(view)})
}

func keySelector(r *http.Request) keys.Selector {
	name := ui.DecodeName(r.Form.Get("key"))
	return keys.Selector{Master: name.Master, ID: name.ID, Bucket: salt.Bucket(r.Form.Get("bucket")), Fingerprint: r.Form.Get("fingerprint")}
}

func (s *Server) actOnKey(verb keys.Verb) func(*http.Request, permit.Actor) (done, error) {
	past := map[keys.Verb]string{keys.Accept: "Accepted", keys.Reject: "Rejected", keys.Delete: "Deleted"}[verb]
	return func(r *http.Request, actor permit.Actor) (done, error) {
		selector := keySelector(r)
		return done{path: "/keys", message: past + " the key of " + selector.ID + "."}, s.console.Keys.Act(r.Context(), actor, verb, selector)
	}
}

func (s *Server) askToDeleteKey(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	selector := keySelector(r)
	if err := actor.Require(permit.DeleteKey, selector.ID); err != nil {
		return err
	}
	return s.render(w, r, page{title: "Delete a key", content: pages.DeleteKey(selector)})
}
