package rollout

import (
	"testing"

	"github.com/saltern/saltern/internal/ability"
	"github.com/saltern/saltern/internal/salt"
)

func TestOnlyAPrecheckThatBearsThePlanOutEarnsAPassOrLiftsAWarning(t *testing.T) {
	t.Parallel()
	can, plan := ability.Of(ability.Contract), []salt.Change{{Package: "curl", Old: "1", New: "2"}}
	for name, c := range map[string]struct {
		found evidence
		holds bool
	}{
		"as planned":       {evidence{answer: &salt.PatchRun{Can: can, Changes: plan, Preview: true}, wasDryRun: true}, true},
		"made its changes": {evidence{answer: &salt.PatchRun{Can: can, Changes: plan}, wasDryRun: true}, false},
		"failed":           {evidence{answer: &salt.PatchRun{Can: can, Problem: "No space."}, wasDryRun: true}, false},
		"silent":           {evidence{activity: salt.Silent}, false},
	} {
		for _, earlier := range [][]Reason{nil, {because(PlanOutdated), because(WillBeSkipped)}} {
			r := record{kind: Scope{}.Kind()}
			host := Host{Status: HostWaiting, Stage: StagePrecheck, Can: can, Plan: plan, Reasons: earlier}
			host = judgement{rollout: r, stage: r.kind.stage(StagePrecheck), evidence: c.found}.judge(host)
			if host.Status != HostWaiting || c.found.earnsPass(host) != c.holds || host.Outdated() != (earlier != nil && !c.holds) {
				t.Errorf("%s after %v: %s with a pass %t, and says %q", name, earlier, host.Status, c.found.earnsPass(host), host.Message())
			}
		}
	}
}
