package salt

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/saltern/saltern/internal/callformat"
)

// Bucket is one of the master's four lists of keys.
type Bucket string

// The buckets. Denied holds a second key that claimed a known id.
const (
	Accepted Bucket = "accepted"
	Pending  Bucket = "pending"
	Rejected Bucket = "rejected"
	Denied   Bucket = "denied"
)

// Buckets returns the four buckets in the order that listings use.
func Buckets() []Bucket { return []Bucket{Accepted, Pending, Rejected, Denied} }

// directory is Salt's name for the bucket, or "" if there is no such bucket.
func (b Bucket) directory() string {
	return map[Bucket]string{Accepted: "minions", Pending: "minions_pre", Rejected: "minions_rejected", Denied: "minions_denied"}[b]
}

// Key is identified by its bucket and id together: one id can be in two buckets.
type Key struct {
	Bucket          Bucket
	ID, Fingerprint string
	// Aliases are other fingerprints of this very key. The client leaves them for the fleet to fill in.
	Aliases []string
}

// Is reports whether fingerprint is one that the key has or had.
func (k Key) Is(fingerprint string) bool {
	return fingerprint != "" && (fingerprint == k.Fingerprint || slices.Contains(k.Aliases, fingerprint))
}

// Changeable reports whether a KeyWriter takes the key's id. It refuses one that Salt would read as a path.
func (k Key) Changeable() bool { return !isUnsafeKeyID(k.ID) }

// ListKeys returns every key, ordered by bucket and id. A reply that lacks a
// bucket is an error, never an empty list. Fingerprint is the master's own, which
// depends on its release, and is empty only for a key that kept moving while it was being read.
func (r *Reader) ListKeys(ctx context.Context) ([]Key, error) {
	keys, err := r.listKeysOnce(ctx)
	moved := slices.ContainsFunc(keys, func(key Key) bool { return key.Fingerprint == "" })
	// key.finger raises if a key vanishes while it reads.
	if moved || KindOf(err) == FunctionFailed {
		return r.listKeysOnce(ctx)
	}
	return keys, err
}

// ListKeyNames is the first half of ListKeys, which leaves out the fingerprints.
func (r *Reader) ListKeyNames(ctx context.Context) ([]Key, error) {
	listing, err := runWheel(ctx, r.handle, "key.list_all", nil)
	if err != nil {
		return nil, err
	}
	return decodeKeys(listing)
}

func (r *Reader) listKeysOnce(ctx context.Context) ([]Key, error) {
	keys, err := r.ListKeyNames(ctx)
	if err != nil || len(keys) == 0 {
		return keys, err
	}
	// key.finger reads its argument as a glob, so ask for everything and pick.
	raw, err := runWheel(ctx, r.handle, "key.finger", map[string]any{"match": "*"})
	if err != nil {
		return nil, err
	}
	fingerprints, err := masterValue[keyTexts]("key.finger", raw)
	if err != nil {
		return nil, err
	}
	for i, key := range keys {
		keys[i].Fingerprint = fingerprints.of(key)
	}
	return keys, nil
}

// KeyNames is ListKeys without the fingerprints, in one GET /keys.
func (r *Reader) KeyNames(ctx context.Context) ([]Key, error) {
	reply, err := r.handle.fetch(ctx, get("/keys"))
	if err != nil {
		return nil, err
	}
	return decodeKeys(reply["return"])
}

func decodeKeys(raw json.RawMessage) ([]Key, error) {
	listing, err := masterValue[object]("key.list_all", raw)
	if err != nil {
		return nil, err
	}
	keys := []Key{}
	for _, bucket := range Buckets() {
		ids, ok := decode[[]string](listing[bucket.directory()])
		if !ok || slices.Contains(ids, "") {
			return nil, badReply("the key listing has no valid list of %s keys", bucket)
		}
		for _, id := range listTarget(ids).IDs {
			keys = append(keys, Key{Bucket: bucket, ID: id})
		}
	}
	return keys, nil
}

func runWheel(ctx context.Context, h *handle, function string, kwargs map[string]any) (json.RawMessage, error) {
	raw, err := h.call(ctx, callformat.Call{Client: callformat.Wheel, Function: function, Kwargs: kwargs}, "")
	if err != nil {
		return nil, err
	}
	value, err := wheelValue(function, raw)
	// Salt reports a TypeError as a success, with its text as the value. No key function returns text.
	if text, isText := decodeString(value); err == nil && isText {
		return nil, functionFailed(function, text)
	}
	return value, err
}

// KeyWriter changes keys by exact bucket and id, never by pattern. Salt
// reports success for a change that did nothing, and can fail halfway through
// a list, so pass only ids just listed and call ListKeys again afterwards.
type KeyWriter struct{ handle *handle }

// Accept moves keys from a bucket to Accepted. A Denied key overwrites the accepted key of its id.
func (w *KeyWriter) Accept(ctx context.Context, from Bucket, ids []string) error {
	if from == Accepted {
		return refused("These keys are accepted already.")
	}
	return w.change(ctx, "key.accept_dict", from, ids, from != Pending)
}

// Reject moves keys from a bucket to Rejected.
func (w *KeyWriter) Reject(ctx context.Context, from Bucket, ids []string) error {
	if from == Rejected {
		return refused("These keys are rejected already.")
	}
	return w.change(ctx, "key.reject_dict", from, ids, from != Pending)
}

// Delete removes keys from one bucket. Salt 3008 also removes the id's other keys, unless
// they or these are Denied. It does the same when it accepts or rejects a key.
func (w *KeyWriter) Delete(ctx context.Context, from Bucket, ids []string) error {
	return w.change(ctx, "key.delete_dict", from, ids, false)
}

// change sets Salt's include_<bucket> flag if include is true. Without it, only pending keys move.
func (w *KeyWriter) change(ctx context.Context, function string, from Bucket, ids []string, include bool) error {
	if from.directory() == "" {
		return refused("There is no key bucket called %q.", from)
	}
	if i := slices.IndexFunc(ids, isUnsafeKeyID); i >= 0 {
		return refused("%q cannot be a key's id.", ids[i])
	}
	if len(ids) == 0 {
		return nil
	}
	kwargs := map[string]any{"match": map[string]any{from.directory(): listTarget(ids).IDs}}
	if include {
		kwargs["include_"+string(from)] = true
	}
	_, err := runWheel(ctx, w.handle, function, kwargs)
	return err
}
