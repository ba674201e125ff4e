package keysweb

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/keys"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/salt"
	keysview "github.com/saltern/saltern/templ/keys"
	"github.com/saltern/saltern/templ/ui"
	"github.com/saltern/saltern/web/page"
)

func keyQuery(r *page.Request) keys.Query {
	return keys.Query{Search: r.Form.Get("q"), Bucket: salt.Bucket(r.Form.Get("status")), PendingFirst: true}
}

func (h Handlers) listKeys(r *page.Request) (err error) {
	view, query := keysview.KeyList{List: r.List()}, keyQuery(r)
	if view.Counts, err = h.Keys.Count(r.Context(), r.Actor, query); err != nil {
		return err
	}
	view.List.Total = view.Counts.In(query.Bucket)
	query.Page = view.List.Page()
	if view.Keys, err = h.Keys.List(r.Context(), r.Actor, query); err != nil {
		return err
	}
	return r.Show("Keys", keysview.Keys(view))
}

func keySelector(r *page.Request) keys.Selector {
	name := ui.DecodeName(r.Form.Get("key"))
	return keys.Selector{Master: name.Master, ID: name.ID, Bucket: salt.Bucket(r.Form.Get("bucket")),
		Fingerprint: r.Form.Get("fingerprint"), Replaces: r.Form.Get("replaces")}
}

func (h Handlers) actOnKey(verb keys.Verb) page.Handler {
	return func(r *page.Request) error {
		selector := keySelector(r)
		if verb == keys.Accept || verb == keys.Replace {
			selector.Fingerprint = cmp.Or(selector.Fingerprint, keys.Unseen)
		}
		if verb == keys.Accept && r.Form.Get("confirmed") == "" {
			// The list may have come after the page that this button was on. Act says what else is wrong.
			found, _ := h.Keys.List(r.Context(), r.Actor, keys.Query{Master: selector.Master, ID: selector.ID, Bucket: selector.Bucket, Page: postgres.Page{Limit: 1}})
			if len(found) > 0 && found[0].ID == selector.ID && found[0].Expected != "" {
				return r.Redirect(keysview.AcceptKeyPath(selector))
			}
		}
		// Only the confirmation page names another bucket.
		if verb == keys.Reject && r.Form.Get("confirmed") == "" {
			selector.Bucket = salt.Pending
		}
		return r.Back("/keys", keysview.KeyVerbPast(verb)+" the key of "+selector.ID+".", h.Keys.Act(r.Context(), r.Actor, verb, selector))
	}
}

// askAboutKey shows the fingerprints in its address, so that a live update cannot change what is confirmed.
func (h Handlers) askAboutKey(verb keys.Verb) page.Handler {
	return func(r *page.Request) error {
		view := keysview.KeyQuestion{Verb: verb, Selector: keySelector(r), Back: page.LocalPath(r.Form.Get("back"), "/keys")}
		for _, right := range verb.Rights() {
			if err := r.Actor.Require(right, view.Selector.ID); err != nil {
				return err
			}
		}
		found, err := h.Keys.List(r.Context(), r.Actor, keys.Query{
			Master: view.Selector.Master, ID: view.Selector.ID, Bucket: view.Selector.Bucket, Page: postgres.Page{Limit: 1}})
		if err != nil {
			return err
		}
		if len(found) == 0 || found[0].ID != view.Selector.ID || found[0].Bucket != view.Selector.Bucket {
			return fault.New(fault.NotFound, "not_found", "That key has moved or gone. Look for it under Keys.")
		}
		view.Key = found[0]
		return r.Show("Keys", keysview.ConfirmKey(view))
	}
}

func (h Handlers) proposeKeyBatch(r *page.Request) error {
	var selectors []keys.Selector
	if r.Form.Get("all") == "" {
		for _, value := range r.Form["key"] {
			selectors = append(selectors, keysview.DecodeKey(value))
		}
	} else {
		matching, err := h.Keys.List(r.Context(), r.Actor, keyQuery(r))
		if err != nil {
			return r.Back("/keys", "", err)
		}
		for _, key := range matching {
			selectors = append(selectors, key.Selector())
		}
	}
	id, err := h.Keys.ProposeBatch(r.Context(), r.Actor, keys.Verb(r.Form.Get("action")), selectors)
	if err != nil {
		return r.Back("/keys", "", err)
	}
	return r.Redirect(keysview.KeyBatchPath(id))
}

func (h Handlers) showKeyBatch(r *page.Request) error {
	batch, err := h.Keys.Batch(r.Context(), r.Actor, r.ID())
	if err != nil {
		return err
	}
	view := keysview.KeyBatchView{Batch: batch, List: r.List()}
	view.List.Total = len(batch.Keys)
	view.PutWarningsFirst()
	view.Shown = ui.Rows(view.List, view.Keys)
	return r.Show("Keys", keysview.KeyBatch(view), keys.Topic)
}

func (h Handlers) confirmKeyBatch(r *page.Request) error {
	id := r.ID()
	// The page writes 1,200. Anything but a number is 0, which confirms nothing.
	count, _ := strconv.Atoi(strings.NewReplacer(",", "", " ", "").Replace(r.Form.Get("count")))
	return r.Back(keysview.KeyBatchPath(id), "", h.Keys.ConfirmBatch(r.Context(), r.Actor, id, count))
}
