package advisory

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// maxListLength keeps a record of many tiny elements from taking far more memory than its size.
const maxListLength = 100_000

// osvRecord is the part of OSV's schema that is needed. OSV's own Go types are protobuf
// messages, which would decode the megabytes of versions and binaries in every kernel record.
type osvRecord struct {
	ID         string             `json:"id"`
	Summary    string             `json:"summary"`
	Details    string             `json:"details"`
	Published  string             `json:"published"`
	Modified   string             `json:"modified"`
	Withdrawn  string             `json:"withdrawn"`
	Aliases    list[string]       `json:"aliases"`
	Upstream   list[string]       `json:"upstream"`
	Related    list[string]       `json:"related"`
	Severity   list[osvSeverity]  `json:"severity"`
	References list[osvReference] `json:"references"`
	Affected   list[osvAffected]  `json:"affected"`
}

type osvSeverity struct {
	Type  string `json:"type"`
	Score string `json:"score"`
}

type osvReference struct {
	Type string `json:"type"`
	URL  string `json:"url"`
}

// osvAffected is decoded further only if the fleet runs its release.
type osvAffected struct {
	Package struct {
		Ecosystem string `json:"ecosystem"`
		Name      string `json:"name"`
	} `json:"package"`
	Ranges    span `json:"ranges"`
	Versions  span `json:"versions"`
	Severity  span `json:"severity"`
	Ecosystem span `json:"ecosystem_specific"`
	Database  span `json:"database_specific"`
}

// span is where a value lies in its document.
type span struct{ from, to int64 }

func (s *span) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	value, err := decoder.ReadValue()
	s.to = decoder.InputOffset()
	s.from = s.to - int64(len(value))
	return err
}

// decode leaves into as it is if the value was absent.
func (s span) decode(document []byte, into any) error {
	if s.to == 0 {
		return nil
	}
	return decodeJSON(document[s.from:s.to], into)
}

// list is an array of at most maxListLength elements.
type list[T any] []T

func (l *list[T]) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	opening, err := decoder.ReadToken()
	if err != nil || opening.Kind() == 'n' {
		return err
	}
	if opening.Kind() != '[' {
		return errors.New("it is not a list")
	}
	for decoder.PeekKind() != ']' {
		if len(*l) == maxListLength {
			return fmt.Errorf("it has more than %d elements", maxListLength)
		}
		*l = append(*l, *new(T))
		if err := jsonv2.UnmarshalDecode(decoder, &(*l)[len(*l)-1]); err != nil {
			return err
		}
	}
	_, err = decoder.ReadToken()
	return err
}

// decodeJSON's errors are for people, and name no Go type.
func decodeJSON(document []byte, into any) error {
	err := jsonv2.Unmarshal(document, into, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	if _, broken := errors.AsType[*jsontext.SyntacticError](err); broken {
		return errors.New("it is not JSON, or is cut short")
	}
	if wrong, found := errors.AsType[*jsonv2.SemanticError](err); found && wrong.JSONPointer != "" {
		return fmt.Errorf("its field %.80q is of the wrong kind, or too long", wrong.JSONPointer[1:])
	}
	if err != nil {
		return errors.New("it does not have the form that is expected")
	}
	return nil
}

func withoutBOM(document []byte) []byte { return bytes.TrimPrefix(document, []byte("\uFEFF")) }

// parseTime returns the zero time for none. Some converters write year 1 or 1970 for none.
func parseTime(text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	at, err := time.Parse(time.RFC3339, text)
	if err != nil || at.UTC().Year() > 9999 {
		return time.Time{}, fmt.Errorf("%.40q is not a time", text)
	}
	if at.Unix() <= 0 {
		return time.Time{}, nil
	}
	return at.UTC().Truncate(time.Microsecond), nil
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
