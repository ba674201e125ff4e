package salt

import (
	"encoding/json"
	"testing"

	"github.com/saltern/saltern/internal/saltsim"
)

func TestOnlySaltsOwnRefusalIsBusy(t *testing.T) {
	t.Parallel()
	const line = `"The function \"state.highstate\" is running as PID 412 and was started at 2026, Jan 02 03:04:05.000001 with jid 20260102030405000001"`
	for value, want := range map[string]bool{
		`[` + line + `]`:              true,
		`[` + line + `,` + line + `]`: true,
		`["The function \"state.sls\" is running as PID 7 and was started at  with jid req"]`: true,
		line:                                    false,
		`["Rendering SLS failed",` + line + `]`: false,
		`["No matching sls found for 'patch.apply' in env 'base'"]`: false,
		// A hook that quotes the refusal has run.
		`{"cmd_|-a_|-a_|-run":{"result":false,"changes":{},"comment":` + line + `}}`: false,
	} {
		if got := DecodeStateRun(Return{Value: json.RawMessage(value), Retcode: 1}).Failure.Busy(); got != want {
			t.Errorf("Busy() = %t for %s", got, value)
		}
	}
}

func TestAMinionInAHighstateIsBusyUntilItEnds(t *testing.T) {
	t.Parallel()
	sim, master := simulate(t, saltsim.Options{})
	dryRun := func(jid string) PatchRun {
		submitted := must(must(master.Apply())(t).DryRun(t.Context(), jid, []string{"web1"}, DryRunOptions{}))(t)
		return master.DecodePatchRun(must(master.Read().WaitForJob(t.Context(), submitted, patience))(t).Returns["web1"])
	}
	end := sim.StartHighstate("web1")
	if run := dryRun(testJID); run.Failure == nil || !run.Failure.Busy() {
		t.Errorf("during the highstate: %+v", run)
	}
	end()
	if run := dryRun("20260102030405000002"); run.Failure != nil {
		t.Errorf("after the highstate: %+v", run.Failure)
	}
}
