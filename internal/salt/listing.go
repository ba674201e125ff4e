package salt

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"math"

	"github.com/go-json-experiment/json/jsontext"
)

// listingDepth is how deep the entries of {"return": [{…}]} lie.
const listingDepth = 3

// entryFilter chooses the entries of a listing.
type entryFilter func(name string, entry json.RawMessage) bool

// readListing drops the unwanted entries of a reply as they arrive. The limit applies to the rest.
// What is not JSON gives an empty body, for the decoder of the whole reply to refuse.
func readListing(body io.Reader, limit int64, keep entryFilter) ([]byte, error) {
	allowed := &io.LimitedReader{R: body, N: min(limit, math.MaxInt64/2) + 1}
	in := jsontext.NewDecoder(&repairingReader{from: bufio.NewReader(allowed)}, lenient()...)
	var kept bytes.Buffer
	out := jsontext.NewEncoder(&kept, lenient()...)
	for {
		began := in.InputOffset()
		token, err := in.ReadToken()
		if within, _ := in.StackIndex(in.StackDepth()); err == nil && in.StackDepth() == listingDepth && within == '{' && token.Kind() == '"' {
			name := token.String()
			var entry jsontext.Value
			if entry, err = in.ReadValue(); err == nil && keep(name, json.RawMessage(entry)) {
				err = errors.Join(out.WriteToken(jsontext.String(name)), out.WriteValue(entry))
			} else if err == nil {
				allowed.N += in.InputOffset() - began
			}
		} else if err == nil {
			err = out.WriteToken(token)
		}
		switch _, malformed := errors.AsType[*jsontext.SyntacticError](err); {
		case err == nil:
		case allowed.N == 0:
			return nil, errTooLarge
		case malformed:
			return nil, nil
		case errors.Is(err, io.EOF):
			return kept.Bytes(), nil
		default:
			return nil, err
		}
	}
}
