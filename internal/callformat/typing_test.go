package callformat_test

import (
	"encoding/json"
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/saltern/saltern/internal/callformat"
)

var typingTable = flag.String("typing-table", "testdata/salt-typing.jsonl", "answers from testdata/record_typing.py")

func singleQuoted(text string) string {
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// exact turns json.Number into int64 or float64 by its spelling.
func exact(t *testing.T, value any) any {
	t.Helper()
	switch v := value.(type) {
	case json.Number:
		if whole, err := v.Int64(); err == nil {
			return whole
		}
		number, err := v.Float64()
		if err != nil {
			t.Fatal(err)
		}
		return number
	case []any:
		for i := range v {
			v[i] = exact(t, v[i])
		}
	case map[string]any:
		for key := range v {
			v[key] = exact(t, v[key])
		}
	}
	return value
}

func TestArgumentsAreTypedAsSaltTypesThem(t *testing.T) {
	table, err := os.ReadFile(*typingTable)
	if err != nil {
		t.Fatal(err)
	}
	var rows, refused int
	for line := range strings.Lines(string(table)) {
		var row []any
		decoder := json.NewDecoder(strings.NewReader(line))
		decoder.UseNumber()
		if err := decoder.Decode(&row); err != nil {
			t.Fatal(err)
		}
		exact(t, row)
		rows++
		parsed, err := callformat.Parse("salt -- web test.arg "+singleQuoted(row[0].(string)), callformat.CLI)
		switch {
		case len(row) == 1 && err != nil:
			refused++
		case len(row) == 1:
			t.Errorf("%q has no JSON form in Salt, but was read as %#v %#v", row[0], parsed.Calls[0].Args, parsed.Calls[0].Kwargs)
		case err != nil:
			t.Errorf("Salt gives %s but got: %v", strings.TrimSpace(line), err)
		default:
			if got := parsed.Calls[0]; !got.Equal(local("web", "test.arg", row[1].([]any), row[2].(map[string]any))) {
				t.Errorf("Salt gives %s but got %s", strings.TrimSpace(line), got.Line())
			}
		}
	}
	t.Logf("%d arguments, of which %d are rightly refused", rows, refused)
	if rows < 1000 {
		t.Errorf("the table has only %d rows", rows)
	}
}
