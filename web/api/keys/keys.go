package keysapi

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/saltern/saltern/internal/keys"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/slicex"
	"github.com/saltern/saltern/web/api"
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
	api.RowStream
	Total int   `json:"total"`
	Keys  []Key `json:"keys"`
}

// KeyFilter selects keys.
type KeyFilter struct {
	api.Paging
	Search string `query:"q" doc:"Text to find in the id or fingerprint."`
	Status string `query:"status" enum:"accepted,pending,rejected,denied"`
}

// KeyPath names one key.
type KeyPath struct {
	api.MinionPath
	Bucket      string `query:"bucket" enum:"accepted,pending,rejected,denied" doc:"Needed only when the id has two keys."`
	Fingerprint string `query:"fingerprint" doc:"If given, the action is refused when the key has another."`
	Replaces    string `query:"replaces" doc:"To delete or reject a key that endangers an accepted one: the fingerprint of that."`
}

// KeyReplacement names both keys of an id.
type KeyReplacement struct {
	api.MinionPath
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

func (h Handlers) keysRoutes(r *api.Router) {
	api.Add(r, api.Get("/api/keys", "list-keys", "List keys"), h.listKeys)
	api.Add(r, api.Post("/api/keys/{id}/accept", "accept-key", "Accept a key"), h.actOnKey(keys.Accept))
	api.Add(r, api.Post("/api/keys/{id}/reject", "reject-key", "Reject a key"), h.actOnKey(keys.Reject))
	api.Add(r, api.Delete("/api/keys/{id}", "delete-key", "Delete a key"), h.actOnKey(keys.Delete))
	api.Add(r, api.Post("/api/keys/{id}/replace", "replace-key", "Replace an accepted key with the denied key of its id"), h.replaceKey)
	api.Add(r, api.Post("/api/key-actions", "act-on-keys", "Accept, reject or delete many keys"), h.actOnKeys)
}

func (h Handlers) listKeys(ctx context.Context, actor permit.Actor, in *KeyFilter) (*api.Response[KeyList], error) {
	query := keys.Query{Search: in.Search, Bucket: salt.Bucket(in.Status), Page: in.Page()}
	counts, err := h.Keys.Count(ctx, actor, query)
	rows := api.Stream(ctx, "keys", func(write func(any) error) error {
		return h.Keys.Each(ctx, actor, query, func(key keys.Key) error { return write(keyOf(key)) })
	})
	return api.Respond(KeyList{rows, counts.In(query.Bucket), []Key{}}, err)
}

func keyOf(key keys.Key) Key {
	others := slicex.Map(slices.Sorted(maps.Keys(key.Others)), func(bucket salt.Bucket) string { return string(bucket) })
	return Key{key.ID, key.Master, string(key.Bucket), key.Fingerprint, key.FirstSeen.UTC(), api.Optional(key.PreviousFingerprint), others, api.Optional(key.Endangers()), api.Optional(key.Expected)}
}

func (h Handlers) actOnKey(verb keys.Verb) func(context.Context, permit.Actor, *KeyPath) (*api.None, error) {
	return func(ctx context.Context, actor permit.Actor, in *KeyPath) (*api.None, error) {
		return nil, h.Keys.Act(ctx, actor, verb,
			keys.Selector{Master: in.Name().Master, ID: in.ID, Bucket: salt.Bucket(in.Bucket), Fingerprint: in.Fingerprint, Replaces: in.Replaces})
	}
}

func (h Handlers) replaceKey(ctx context.Context, actor permit.Actor, in *KeyReplacement) (*api.None, error) {
	return nil, h.Keys.Act(ctx, actor, keys.Replace,
		keys.Selector{Master: in.Name().Master, ID: in.ID, Bucket: salt.Denied, Fingerprint: in.Body.Fingerprint, Replaces: in.Body.Replaces})
}

func (h Handlers) actOnKeys(ctx context.Context, actor permit.Actor, in *struct{ Body KeyBulkAction }) (*api.Response[KeyResults], error) {
	selectors := slicex.Map(in.Body.Keys, func(key KeyChoice) keys.Selector {
		return keys.Selector{Master: key.Master, Bucket: salt.Bucket(key.Bucket), ID: key.ID, Fingerprint: key.Fingerprint, Replaces: key.Replaces}
	})
	return respondKeyResults(h.Keys.ActOnMany(ctx, actor, keys.Verb(in.Body.Action), selectors, in.Body.ConfirmCount))
}

func respondKeyResults(results []keys.Result, err error) (*api.Response[KeyResults], error) {
	body := KeyResults{Total: len(results), Results: []KeyResult{}}
	for _, result := range results {
		row := KeyResult{ID: result.ID, Master: api.Optional(result.Master), Bucket: api.Optional(string(result.Bucket)),
			Fingerprint: api.Optional(result.Fingerprint), Outcome: string(result.Outcome)}
		if result.Problem == nil {
			body.Succeeded++
		} else {
			row.Code, row.Detail = &result.Problem.Code, &result.Problem.Message
		}
		body.Results = append(body.Results, row)
	}
	return api.Respond(body, err)
}
