package salt

import (
	"encoding/json"
	"errors"
	"io"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"
)

func FuzzSplittingAgreesWithTheDecoder(f *testing.F) {
	for _, document := range []string{
		`{}`, ` { } `, `[]`, `null`, `"{"`, `7`, ``, `{"a":`, `{"a":"\`, `]]:,`, `{"a":1,"a":2}`, `{"":"","b":null}`,
		"{\n\t\"a\" : [1, {\"b\": \"],:}\"}] ,\r\n\"c\":{}}", `{"q\"":"\\","\u00e9é":"\\\"{"}`, "{\"\xff\":\"\xff\"}",
		`[[],[[]],"",-1.5e3,true,{"a":[":"]}]`, `"plain"`, `"a"b"`, `{"a":1]`, `{"a"}`, `{} {}`, `[1,]`, `{"\ud800":1}`, `"`,
	} {
		f.Add([]byte(document))
	}
	f.Fuzz(func(t *testing.T, document []byte) {
		fields, isObject := decodeObject(document)
		text, isText := decodeString(document)
		if want, ok := decode[string](document); text != want || isText != ok {
			t.Errorf("the string is %q %v, want %q %v", text, isText, want, ok)
		}
		if want, ok := decode[object](document); !reflect.DeepEqual(fields, want) || isObject != ok {
			t.Errorf("the object is %q %v, want %q %v", fields, isObject, want, ok)
		}
		elements, isList := split(document, '[')
		if want, ok := decode[[]json.RawMessage](document); isList != ok || len(want) > 0 && !reflect.DeepEqual(elements, want) {
			t.Errorf("the list is %q %v, want %q %v", elements, isList, want, ok)
		}
	})
}

func TestAListingDropsEntriesWhereverTheyStand(t *testing.T) {
	t.Parallel()
	keep := func(name string, _ json.RawMessage) bool { return !strings.Contains(name, "drop") }
	for reply, want := range map[string]string{
		`{"return": [{"a": {"x": [1, 2]}, "drop": {"y": "},\""}, "b": 3}]}`: `{"return":[{"a":{"x":[1,2]},"b":3}]}`,
		`{"return": [{"drop": 1, "drop2": 2, "a": "\\", "drop3": {}}]}`:     `{"return":[{"a":"\\"}]}`,
		`{"return": [{"drop": 1}]}`:                                         `{"return":[{}]}`,
		`{"return": [{}]}`:                                                  `{"return":[{}]}`,
		`{"return": ["Exception: drop, {"]}`:                                `{"return":["Exception: drop, {"]}`,
		`{"return": [{"a": [NaN, -Infinity, "x,NaN\u0000"], "drop": NaN}]}`: `{"return":[{"a":[null,null,"x,NaN�"]}]}`,
		`{"return": [{"a": 1, "drop": }]}`:                                  "",
		`{"return": [{"a": 1`:                                               "",
	} {
		if got, err := readListing(iotest.OneByteReader(strings.NewReader(reply)), 100, keep); strings.TrimSpace(string(got)) != want || err != nil {
			t.Errorf("%s became %s (%v), want %s", reply, got, err, want)
		}
	}
	long := `{"return": [{` + strings.Repeat(`"drop": 1, `, 100) + `"a": 1}]}`
	if _, err := readListing(iotest.OneByteReader(strings.NewReader(long)), 30, keep); err != nil {
		t.Errorf("dropped entries counted towards the limit: %v", err)
	}
	if _, err := readListing(strings.NewReader(long), 30, func(string, json.RawMessage) bool { return true }); !errors.Is(err, errTooLarge) {
		t.Errorf("kept entries passed the limit: %v", err)
	}
	if _, err := readListing(strings.NewReader(`{"return": [{"drop": "`+strings.Repeat("x", 100)+`"}]}`), 30, keep); !errors.Is(err, errTooLarge) {
		t.Errorf("an entry larger than the limit was read: %v", err)
	}
	if _, err := readListing(io.MultiReader(strings.NewReader(long[:50]), iotest.ErrReader(io.ErrUnexpectedEOF)), 100, keep); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("a broken connection gave %v", err)
	}
}
