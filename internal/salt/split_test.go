package salt

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func FuzzSplittingAgreesWithTheDecoder(f *testing.F) {
	for _, document := range []string{
		`{}`, ` { } `, `[]`, `null`, `"{"`, `7`, ``, `{"a":`, `{"a":"\`, `]]:,`, `{"a":1,"a":2}`, `{"":"","b":null}`,
		"{\n\t\"a\" : [1, {\"b\": \"],:}\"}] ,\r\n\"c\":{}}", `{"q\"":"\\","\u00e9é":"\\\"{"}`, "{\"\xff\":\"\xff\"}",
		`[[],[[]],"",-1.5e3,true,{"a":[":"]}]`, `"plain"`, `"a"b"`, `"`,
	} {
		f.Add([]byte(document))
	}
	f.Fuzz(func(t *testing.T, document []byte) {
		split, isObject := splitObject(document)
		text, isText := decodeString(document)
		if want, ok := decode[string](document); text != want || isText != ok {
			t.Errorf("the string is %q %v, want %q %v", text, isText, want, ok)
		}
		if !json.Valid(document) {
			return
		}
		if want, ok := decodeObject(document); !reflect.DeepEqual(split, want) || isObject != ok {
			t.Errorf("the object is %q %v, want %q %v", split, isObject, want, ok)
		}
		if want, _ := decode[[]json.RawMessage](document); len(want) > 0 && !reflect.DeepEqual(slices.Collect(parts(document)), want) {
			t.Errorf("the list is %q, want %q", slices.Collect(parts(document)), want)
		}
	})
}

func TestASieveDropsEntriesWhereverTheyStand(t *testing.T) {
	t.Parallel()
	keep := func(entry []byte) bool { return !bytes.Contains(entry, []byte("drop")) }
	for reply, want := range map[string]string{
		`{"return": [{"a": {"x": [1, 2]}, "drop": {"y": "},\""}, "b": 3}]}`: `{"return": [{"a": {"x": [1, 2]}, "b": 3}]}`,
		`{"return": [{"drop": 1, "drop2": 2, "a": "\\", "drop3": {}}]}`:     `{"return": [{ "a": "\\"}]}`,
		`{"return": [{"drop": 1}]}`:                                         `{"return": [{}]}`,
		`{"return": [{}]}`:                                                  `{"return": [{}]}`,
		`{"return": ["Exception: drop, {"]}`:                                `{"return": ["Exception: drop, {"]}`,
	} {
		if got, err := readSieved(iotest.OneByteReader(strings.NewReader(reply)), 100, keep); string(got) != want || err != nil {
			t.Errorf("%s became %s (%v), want %s", reply, got, err, want)
		}
	}
	long := `{"return": [{` + strings.Repeat(`"drop": 1, `, 100) + `"a": 1}]}`
	if _, err := readSieved(iotest.OneByteReader(strings.NewReader(long)), 30, keep); err != nil {
		t.Errorf("dropped entries counted towards the limit: %v", err)
	}
	if _, err := readSieved(strings.NewReader(long), 30, func([]byte) bool { return true }); !errors.Is(err, errSieveFull) {
		t.Errorf("kept entries passed the limit: %v", err)
	}
}
