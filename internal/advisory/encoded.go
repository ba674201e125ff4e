package advisory

import (
	"bytes"
	"encoding/json"
	"errors"

	"github.com/go-json-experiment/json/jsontext"
)

// encodedRange is a Range as it is stored. A kernel has thousands, and an import decodes only those that it changes.
type encodedRange struct{ record, json []byte }

func encodeRange(r Range) ([]byte, error) { return json.Marshal(r) }

// encodedRangeOf relies on Record being a Range's first field, and on a record's name needing no escapes.
func encodedRangeOf(value []byte) (encodedRange, error) {
	rest, begins := bytes.CutPrefix(value, []byte(`{"r":"`))
	record, _, ends := bytes.Cut(rest, []byte(`"`))
	if !begins || !ends {
		return encodedRange{}, errors.New("a stored range does not begin with its record")
	}
	return encodedRange{record, value}, nil
}

func splitRanges(row []byte) (ranges []encodedRange, err error) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(row), jsontext.AllowDuplicateNames(true))
	if _, err := decoder.ReadToken(); err != nil {
		return nil, err
	}
	for decoder.PeekKind() != ']' {
		value, err := decoder.ReadValue()
		if err != nil {
			return nil, err
		}
		end := int(decoder.InputOffset())
		r, err := encodedRangeOf(row[end-len(value) : end])
		if err != nil {
			return nil, err
		}
		ranges = append(ranges, r)
	}
	return ranges, nil
}

func joinRanges(ranges []encodedRange) []byte {
	size := len("[]")
	for _, r := range ranges {
		size += len(r.json) + 1
	}
	row := append(make([]byte, 0, size), '[')
	for i, r := range ranges {
		if i > 0 {
			row = append(row, ',')
		}
		row = append(row, r.json...)
	}
	return append(row, ']')
}
