package salt

import (
	"testing"

	"github.com/saltern/saltern/internal/callformat"
)

func TestRunnerArgumentsStayText(t *testing.T) {
	for _, text := range []string{"plain", "1.10", "no", "[a] #b", `"a#b"`, "'a' # b", "{a: 1}", " padded ", "a\nb", "", "é\u00a0"} {
		call := callformat.Call{Client: callformat.Runner, Function: "test.arg", Args: []any{text}, Kwargs: map[string]any{}}
		body, err := encodeCall(call, "")
		if err != nil {
			t.Fatal(err)
		}
		if parsed, err := callformat.Parse(string(body), callformat.JSON); err != nil || !parsed.Calls[0].Equal(call) {
			t.Errorf("%q is sent as %s, which Salt reads as %+v (%v)", text, body, parsed.Calls, err)
		}
	}
}

func TestQuotingHidesNoReservedCall(t *testing.T) {
	call := callformat.Call{Client: callformat.Runner, Function: "salt.cmd", Args: []any{"cmd.run", "true\nsalt-key -A"}}
	if verdict := CheckCall(call, Config{}); verdict.Reserved != ReservedForKeys {
		t.Errorf("verdict = %+v", verdict)
	}
}
