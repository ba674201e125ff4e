package web

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/keys"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/slicex"
	"github.com/saltern/saltern/templ/pages"
	"github.com/saltern/saltern/templ/ui"
)

func keyQuery(r *http.Request) keys.Query {
	return keys.Query{Search: r.Form.Get("q"), Bucket: salt.Bucket(r.Form.Get("status")), PendingFirst: true}
}

func (s *Server) listKeys(w http.ResponseWriter, r *http.Request, actor permit.Actor) (err error) {
	view, query := pages.KeyList{List: listOf(r)}, keyQuery(r)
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
	return keys.Selector{Master: name.Master, ID: name.ID, Bucket: salt.Bucket(r.Form.Get("bucket")),
		Fingerprint: r.Form.Get("fingerprint"), Replaces: r.Form.Get("replaces")}
}

func (s *Server) actOnKey(verb keys.Verb) func(*http.Request, permit.Actor) (done, error) {
	return func(r *http.Request, actor permit.Actor) (done, error) {
		selector := keySelector(r)
		if verb == keys.Accept || verb == keys.Replace {
			selector.Fingerprint = cmp.Or(selector.Fingerprint, keys.Unseen)
		}
		if verb == keys.Accept && r.Form.Get("confirmed") == "" {
			// The list may have come after the page that this button was on. Act says what else is wrong.
			found, _ := s.console.Keys.List(r.Context(), actor, keys.Query{Master: selector.Master, ID: selector.ID, Bucket: selector.Bucket, Page: postgres.Page{Limit: 1}})
			if len(found) > 0 && found[0].ID == selector.ID && found[0].Expected != "" {
				return done{path: pages.AcceptKeyPath(selector), goThere: true}, nil
			}
		}
		// Only the confirmation page names another bucket.
		if verb == keys.Reject && r.Form.Get("confirmed") == "" {
			selector.Bucket = salt.Pending
		}
		return done{path: "/keys", message: pages.KeyVerbPast(verb) + " the key of " + selector.ID + "."},
			s.console.Keys.Act(r.Context(), actor, verb, selector)
	}
}

// askAboutKey shows the fingerprints in its address, so that a live update cannot change what is confirmed.
func (s *Server) askAboutKey(verb keys.Verb) handler {
	return func(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
		view := pages.KeyQuestion{Verb: verb, Selector: keySelector(r), Back: localPath(r.Form.Get("back"), "/keys")}
		for _, right := range verb.Rights() {
			if err := actor.Require(right, view.Selector.ID); err != nil {
				return err
			}
		}
		found, err := s.console.Keys.List(r.Context(), actor, keys.Query{
			Master: view.Selector.Master, ID: view.Selector.ID, Bucket: view.Selector.Bucket, Page: postgres.Page{Limit: 1}})
		if err != nil {
			return err
		}
		if len(found) == 0 || found[0].ID != view.Selector.ID || found[0].Bucket != view.Selector.Bucket {
			return fault.New(fault.NotFound, "not_found", "That key has moved or gone. Look for it under Keys.")
		}
		view.Key = found[0]
		return s.render(w, r, page{title: "Keys", content: pages.ConfirmKey(view)})
	}
}

func (s *Server) proposeKeyBatch(r *http.Request, actor permit.Actor) (done, error) {
	var selectors []keys.Selector
	if r.Form.Get("all") == "" {
		for _, value := range r.Form["key"] {
			selectors = append(selectors, pages.DecodeKey(value))
		}
	} else {
		matching, err := s.console.Keys.List(r.Context(), actor, keyQuery(r))
		if err != nil {
			return done{path: "/keys"}, err
		}
		for _, key := range matching {
			selectors = append(selectors, key.Selector())
		}
	}
	id, err := s.console.Keys.ProposeBatch(r.Context(), actor, keys.Verb(r.Form.Get("action")), selectors)
	if err != nil {
		return done{path: "/keys"}, err
	}
	return done{path: pages.KeyBatchPath(id), goThere: true}, nil
}

func (s *Server) showKeyBatch(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	batch, err := s.console.Keys.Batch(r.Context(), actor, pathNumber(r, "id"))
	if err != nil {
		return err
	}
	view := pages.KeyBatchView{Batch: batch, List: listOf(r)}
	view.List.Total = len(batch.Keys)
	view.PutWarningsFirst()
	view.Shown = keyWindow(view.Keys, view.List)
	return s.render(w, r, page{title: "Keys", content: pages.KeyBatch(view), follows: []postgres.Topic{keys.Topic}})
}

func (s *Server) confirmKeyBatch(r *http.Request, actor permit.Actor) (done, error) {
	id := pathNumber(r, "id")
	// The page writes 1,200. Anything but a number is 0, which confirms nothing.
	count, _ := strconv.Atoi(strings.NewReplacer(",", "", " ", "").Replace(r.Form.Get("count")))
	return done{path: pages.KeyBatchPath(id)}, s.console.Keys.ConfirmBatch(r.Context(), actor, id, count)
}

// keyWindow returns the rows on a list's current page.
func keyWindow[T any](rows []T, list ui.List) []T {
	window := list.Page()
	return slicex.Page(rows, window.Offset, window.Limit)
}
