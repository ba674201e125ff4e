package salt

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestARemedyPassesOnlyOnTheFormulasOwnWord(t *testing.T) {
	t.Parallel()
	state := func(id, result, fields string) string {
		return `{"saltern_|-` + id + `_|-` + id + `_|-remedied": {"__id__": "` + id + `", "result": ` + result + `, "changes": {}, "comment": "said", "__run_num__": 0` + fields + `}}`
	}
	own := func(more string) string { return `, "saltern": {"contract": 4, "refused": ""` + more + `}` }
	const step = `, "steps": [{"action": "restart", "name": "cron.service", "version": ""}]`
	for returned, want := range map[string]string{
		state("patch-remedy", "true", own(step)):                                         "",
		state("patch-remedy", "null", own(step)):                                         "",
		state("patch-remedy", "true", own("")):                                           "",
		state("patch-remedy", "null", own("")):                                           "does not say what",
		state("patch-remedy", "false", own(step)):                                        "said",
		state("patch-remedy", "true", own(`, "steps": [{"action": "restart"}]`)):         "no action or no name",
		state("patch-remedy", "true", own(`, "steps": "all"`)):                           "steps of the state",
		state("patch-remedy", "true", `, "saltern": {"contract": 4, "refused": "late"}`): "refused the run (late)",
		state("patch-remedy", "true", ""):                                                "no state patch-remedy",
		state("other", "true", own(step)):                                                "no state patch-remedy",
	} {
		if got := DecodeRemedyRun(Return{Value: json.RawMessage(returned)}).Problem; !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("%s has the problem %q, want %q", returned, got, want)
		}
	}
}
