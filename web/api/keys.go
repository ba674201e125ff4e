package api

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/saltern/saltern/internal/keys"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/slicex"
)

// Key is one key in one bucket.
type Key struct {
	ID                  string    `json:"id"`
	Master              string    `json:"master"`
	Status              string    `json:"status" enum:"accepted,pending,rejected,denied"`
	Fingerprint         string    `json:"fingerprint"`
	FirstSeenAt         time.Time `json:"first_seen_at"`
	PreviousFingerprint *string   `json:"previous_fingerprint" doc:"Set if the id had another key before this one."`
	AlsoIn              []string  `json:"also_in" doc:"The other buckets that hold a key for this id."`
	Endangers           *string   `json:"endangers" doc:"The fingerprint of an accepted key that Salt 3008 would remove along with this one."`
	ExpectedFingerprint *string   `json:"expected_fingerprint" doc:"Set if an onboarding list gives the id another fingerprint than this key's."`
}

// KeyList is the keys that match. An id in two buckets is listed twice.
type KeyList struct {
	rowStream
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
	Replaces    string `query:"replaces" doc:"To delete or reject a key that endangers an accepted one: the fingerprint of that."`
}

// KeyReplacement names both keys of an id.
type KeyReplacement struct {
	MinionPath
	Body struct {
		Fingerprint string `json:"fingerprint" minLength:"1" doc:"The denied key, to accept."`
		Replaces    string `json:"replaces" minLength:"1" doc:"The accepted key, to overwrite."`
	}
}

// KeyChoice is one key of a bulk action.
type KeyChoice struct {
	ID          string `json:"id"`
	Master      string `json:"master,omitempty"`
	Bucket      string `json:"bucket,omitempty" enum:"accepted,pending,rejected,denied"`
	Fingerprint string `json:"fingerprint,omitempty"`
	Replaces    string `json:"replaces,omitempty" doc:"To delete or reject a key that endangers an accepted one: the fingerprint of that."`
}

// KeyBulkAction is one action on many keys.
type KeyBulkAction struct {
	Action       string      `json:"action" enum:"accept,reject,delete"`
	Keys         []KeyChoice `json:"keys"`
	ConfirmCount int         `json:"confirm_count,omitempty" doc:"To delete, this must be the number of keys."`
}

// KeyResult is what happened to one key.
type KeyResult struct {
	ID          string  `json:"id"`
	Master      *string `json:"master"`
	Bucket      *string `json:"bucket" doc:"Where the key was."`
	Fingerprint *string `json:"fingerprint"`
	Outcome     string  `json:"outcome" enum:"succeeded,refused,failed,unknown"`
	Code        *string `json:"code"`
	Detail      *string `json:"detail"`
}

// KeyResults has a result for each key. Unless Succeeded equals Total, look at them.
type KeyResults struct {
	Total     int         `json:"total"`
	Succeeded int         `json:"succeeded"`
	Results   []KeyResult `json:"results"`
}

func (a *API) registerKeys() {
	add(a, route{method: http.MethodGet, path: "/api/keys", id: "list-keys", summary: "List keys"}, a.listKeys)
	add(a, route{method: http.MethodPost, path: "/api/keys/{id}/accept", id: "accept-key", summary: "Accept a key"}, a.actOnKey(keys.Accept))
	add(a, route{method: http.MethodPost, path: "/api/keys/{id}/reject", id: "reject-key", summary: "Reject a key"}, a.actOnKey(keys.Reject))
	add(a, route{method: http.MethodDelete, path: "/api/keys/{id}", id: "delete-key", summary: "Delete a key"}, a.actOnKey(keys.Delete))
	add(a, route{method: http.MethodPost, path: "/api/keys/{id}/replace", id: "replace-key", summary: "Replace an accepted key with the denied key of its id"}, a.replaceKey)
	add(a, route{method: http.MethodPost, path: "/api/key-actions", id: "act-on-keys", summary: "Accept, reject or delete many keys"}, a.actOnKeys)
}

func (a *API) listKeys(ctx context.Context, actor permit.Actor, in *KeyFilter) (*response[KeyList], error) {
	query := keys.Query{Search: in.Search, Bucket: salt.Bucket(in.Status), Page: in.page()}
	counts, err := a.console.Keys.Count(ctx, actor, query)
	rows := a.streamOf(ctx, "keys", func(write func(any) error) error {
		return a.console.Keys.Each(ctx, actor, query, func(key keys.Key) error { return write(keyOf(key)) })
	})
	return respond(KeyList{rows, counts.In(query.Bucket), []Key{}}, err)
}

func keyOf(key keys.Key) Key {
	others := slicex.Map(slices.Sorted(maps.Keys(key.Others)), func(bucket salt.Bucket) string { return string(bucket) })
	return Key{key.ID, key.Master, string(key.Bucket), key.Fingerprint, key.FirstSeen.UTC(), optional(key.PreviousFingerprint), others, optional(key.Endangers()), optional(key.Expected)}
}

func (a *API) actOnKey(verb keys.Verb) func(context.Context, permit.Actor, *KeyPath) (*none, error) {
	return func(ctx context.Context, actor permit.Actor, in *KeyPath) (*none, error) {
		return nil, a.console.Keys.Act(ctx, actor, verb,
			keys.Selector{Master: in.name().Master, ID: in.ID, Bucket: salt.Bucket(in.Bucket), Fingerprint: in.Fingerprint, Replaces: in.Replaces})
	}
}

func (a *API) replaceKey(ctx context.Context, actor permit.Actor, in *KeyReplacement) (*none, error) {
	return nil, a.console.Keys.Act(ctx, actor, keys.Replace,
		keys.Selector{Master: in.name().Master, ID: in.ID, Bucket: salt.Denied, Fingerprint: in.Body.Fingerprint, Replaces: in.Body.Replaces})
}

func (a *API) actOnKeys(ctx context.Context, actor permit.Actor, in *struct{ Body KeyBulkAction }) (*response[KeyResults], error) {
	selectors := slicex.Map(in.Body.Keys, func(key KeyChoice) keys.Selector {
		return keys.Selector{Master: key.Master, Bucket: salt.Bucket(key.Bucket), ID: key.ID, Fingerprint: key.Fingerprint, Replaces: key.Replaces}
	})
	return respondKeyResults(a.console.Keys.ActOnMany(ctx, actor, keys.Verb(in.Body.Action), selectors, in.Body.ConfirmCount))
}

func respondKeyResults(results []keys.Result, err error) (*response[KeyResults], error) {
	body := KeyResults{Total: len(results), Results: []KeyResult{}}
	for _, result := range results {
		row := KeyResult{ID: result.ID, Master: optional(result.Master), Bucket: optional(string(result.Bucket)),
			Fingerprint: optional(result.Fingerprint), Outcome: string(result.Outcome)}
		if result.Problem == nil {
			body.Succeeded++
		} else {
			row.Code, row.Detail = &result.Problem.Code, &result.Problem.Message
		}
		body.Results = append(body.Results, row)
	}
	return respond(body, err)
}
