package salt

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestADownloadPassesOnlyIfItSaysWhatItHolds(t *testing.T) {
	t.Parallel()
	ours := func(result, fields string) Return {
		return Return{Value: json.RawMessage(`{"saltern_|-patch-download_|-patch-download_|-downloaded":{"result":` + result +
			`,"comment":"said so","changes":{},"saltern":{"contract":3` + fields + `}}}`)}
	}
	const holds = `,"downloaded":{"packages":2,"bytes":900}`
	run := DecodeDownloadRun(ours("true", holds+`,"omitted":[{"package":"curl","why":"gone"}]`))
	equal(t, []any{run.Problem, run.Downloaded, run.Omitted}, []any{"", Downloaded{2, 900}, []Omission{{"curl", LeftGone}}})
	equal(t, DecodeDownloadRun(ours("false", `,"failed":"room"`)).Failed, FailedRoom)

	for i, c := range []struct {
		returned Return
		problem  string
	}{
		{ours("true", ""), "says what is downloaded"},
		{ours("true", `,"downloaded":"yes"`), "says what is downloaded"},
		{ours("null", holds), "says what is downloaded"},
		{ours("false", holds), "said so"},
		{Return{Value: json.RawMessage(`{}`)}, "no states"},
		{Return{Value: json.RawMessage(`["No matching sls found for 'patch.download' in env 'base'"]`)}, "Put the formula in that environment"},
	} {
		if got := DecodeDownloadRun(c.returned).Problem; !strings.Contains(got, c.problem) {
			t.Errorf("return %d has the problem %q, want %q", i, got, c.problem)
		}
	}
}
