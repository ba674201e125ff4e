package salt

import (
	"context"

	"github.com/saltern/saltern/internal/slicex"
)

// MostFingerprints bounds the ids of AcceptedFingerprints. Salt compares each with every id, so for more a listing costs it less.
const MostFingerprints = 100

// AcceptedFingerprints returns, by id, the master's own fingerprints of those of some ids that have an accepted key.
func (r *Reader) AcceptedFingerprints(ctx context.Context, ids []string) (map[string]string, error) {
	fingerprints := map[string]string{}
	if len(ids) == 0 {
		return fingerprints, nil
	}
	raw, err := runWheel(ctx, r.handle, "key.finger", map[string]any{"match": slicex.Map(ids, globEscaper.Replace)})
	if err != nil {
		return nil, err
	}
	texts, err := masterValue[keyTexts]("key.finger", raw)
	for _, id := range ids {
		if fingerprint := texts.of(Key{Bucket: Accepted, ID: id}); fingerprint != "" {
			fingerprints[id] = fingerprint
		}
	}
	return fingerprints, err
}
