//go:build realsalt

package realsalt_test

import (
	"bytes"
	"encoding/json"
	"maps"
	"reflect"
	"strings"
	"testing"

	"github.com/saltern/saltern/internal/callformat"
	"github.com/saltern/saltern/test/saltlab"
)

// TestCallsReachTheFunctionAsRead sends arguments to test.arg, which returns what it was given.
func TestCallsReachTheFunctionAsRead(t *testing.T) {
	lab := saltlab.Start(t, saltlab.Options{})
	minion := lab.AddMinion(t, "web1", saltlab.MinionOptions{})
	var arguments []string
	for i, text := range []string{
		"1.10", "010", "-010", "0x1F", "1_000", "1:2", "1e3", "1.0e+3", "no", "None", "null", "", "2024-01-02",
		"[x, 1]", "{a: {b: off}}", "a: b", "x #y", "a: b #c", "[::1]", `"010"`, `"a\x23\n"`, "é\nü", "20261225103726027772",
	} {
		arguments = append(arguments, text, string(rune('a'+i))+"="+text)
	}
	request := func(client string) map[string]any {
		low := map[string]any{"client": client, "fun": "test.arg", "arg": arguments, "kwarg": map[string]any{"plain": "010", "a": "wins"}}
		if client == "local" {
			low["tgt"], low["timeout"] = minion.ID, 60
		}
		return low
	}
	send := func(t *testing.T, low map[string]any, want callformat.Call) {
		t.Helper()
		reply := lab.Call(t, low)
		if want.Client == callformat.Local {
			reply = decodeAs[map[string]json.RawMessage](t, reply)[minion.ID]
		}
		got := decodeAs[struct {
			Args   []any
			Kwargs map[string]any
		}](t, reply)
		maps.DeleteFunc(got.Kwargs, func(key string, _ any) bool { return strings.HasPrefix(key, "__pub_") })
		// As a local call's JSON, values are written as they are, and numbers keep their type.
		want.Client, want.Options = callformat.Local, nil
		spelled := decodeAs[[]map[string]any](t, []byte(callformat.Write(callformat.JSON, want).Text))[0]
		if !reflect.DeepEqual(got.Args, spelled["arg"]) || !reflect.DeepEqual(got.Kwargs, spelled["kwarg"]) {
			t.Errorf("test.arg received\n%#v\n%#v\nbut the call was read as\n%#v\n%#v", got.Args, got.Kwargs, spelled["arg"], spelled["kwarg"])
		}
	}

	for _, client := range []string{"local", "runner"} {
		t.Run(client, func(t *testing.T) {
			text, err := json.Marshal(request(client))
			if err != nil {
				t.Fatal(err)
			}
			parsed, err := callformat.Parse(string(text), callformat.Detect)
			if err != nil {
				t.Fatal(err)
			}
			call := parsed.Calls[0]
			send(t, request(client), call)
			send(t, decodeAs[[]map[string]any](t, []byte(callformat.Write(callformat.JSON, call).Text))[0], call)
		})
	}
}

func decodeAs[T any](t *testing.T, text []byte) T {
	t.Helper()
	var value T
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	return value
}
