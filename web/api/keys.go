package api

import (
	"context"
	"net/http"
	"time"

	"github.com/saltern/saltern/internal/keys"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/salt"
)

// Key is one key in one bucket.
type Key struct {
	ID          string    `json:"id"`
	Master      string    `json:"master"`
	Status      string    `json:"status" enum:"accepted,pending,rejected,denied"`
	Fingerprint string    `json:"fingerprint"`
	FirstSeenAt time.Time `json:"first_seen_at"`
}

// KeyList is the keys that match. An id in two buckets is listed twice.
type KeyList struct {
	Total int   `json:"total"`
	Keys  []Key `json:"keys"`
}

// KeyFilter selects keys.
type KeyFilter struct {
	Paging
	Search string `query:"q" doc:"Text to find in the id or fingerprint."`
	Status string `query:"status" enum:"accepted,pending,rejected,denied"`
}

// KeyPath names one key.
type KeyPath struct {
	MinionPath
	Bucket      string `query:"bucket" enum:"accepted,pending,rejected,denied" doc:"Needed only when the id has two keys."`
	Fingerprint string `query:"fingerprint" doc:"If given, the action is refused when the key has another."`
}

func (a *API) registerKeys() {
	add(a, route{method: http.MethodGet, path: "/api/keys", id: "list-keys", summary: "List keys"}, a.listKeys)
	add(a, route{method: http.MethodPost, path: "/api/keys/{id}/accept", id: "accept-key", summary: "Accept a key"}, a.actOnKey(keys.Accept))
	add(a, route{method: http.MethodPost, path: "/api/keys/{id}/reject", id: "reject-key", summary: "Reject a key"}, a.actOnKey(keys.Reject))
	add(a, route{method: http.MethodDelete, path: "/api/keys/{id}", id: "delete-key", summary: "Delete a key"}, a.actOnKey(keys.Delete))
}

func (a *API) listKeys(ctx context.Context, actor permit.Actor, in *KeyFilter) (*response[KeyList], error) {
	query := keys.Query{Search: in.Search, Bucket: salt.Bucket(in.Status), Page: in.page()}
	found, err := a.console.Keys.List(ctx, actor, query)
	if err != nil {
		return nil, err
	}
	counts, err := a.console.Keys.Count(ctx, actor, query)
	return respond(KeyList{counts.In(query.Bucket), each(found, func(key keys.Key) Key {
		return Key{key.ID, key.Master, string(key.Bucket), key.Fingerprint, key.FirstSeen.UTC()}
	})}, err)
}

func (a *API) actOnKey(verb keys.Verb) func(context.Context, permit.Actor, *KeyPath) (*none, error) {
	return func(ctx context.Context, actor permit.Actor, in *KeyPath) (*none, error) {
		return nil, a.console.Keys.Act(ctx, actor, verb,
			keys.Selector{Master: in.name().Master, ID: in.ID, Bucket: salt.Bucket(in.Bucket), Fingerprint: in.Fingerprint})
	}
}
