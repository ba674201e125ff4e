package salt

import (
	"encoding/json"
	"reflect"
	"slices"
	"testing"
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
