package rolloutview

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/saltern/saltern/internal/prose"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/slicex"
	patchview "github.com/saltern/saltern/templ/patch"
)

func subjectOf(steps []salt.Step) string {
	if len(steps) > 0 && steps[0].Action == string(rollout.StageRestart) {
		return "Service"
	}
	return "Package"
}

func stepName(step salt.Step) string { return patchview.UnitName(step.Name) }

func stepWord(step salt.Step) string {
	return cmp.Or(map[string]string{"triggers": "Run its triggers"}[step.Action], prose.Capitalised(step.Action))
}

func countSteps(hosts []rollout.Host) ([]salt.Step, map[salt.Step]int) {
	counts := map[salt.Step]int{}
	for _, host := range hosts {
		for _, step := range host.Work.Steps {
			counts[step]++
		}
	}
	return slices.SortedFunc(maps.Keys(counts), func(a, b salt.Step) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Action, b.Action), cmp.Compare(a.Version, b.Version))
	}), counts
}

// mayRestart returns the minions on which the option to restart services has any to restart.
func (d RolloutDetail) mayRestart() []rollout.Host {
	return slicex.Filter(d.inPlan(), func(host rollout.Host) bool { return len(host.Plan) > 0 && len(host.Work.Steps) > 0 })
}

// restartHint says what the option to restart services comes to in this plan.
func (d RolloutDetail) restartHint() string {
	var spared []string
	for _, host := range d.inPlan() {
		spared = append(spared, slicex.Map(host.Work.Spared, func(left salt.Omission) string { return left.Package })...)
	}
	hint := "The dry run found none."
	if steps, _ := countSteps(d.mayRestart()); len(steps) > 0 {
		hint = firstNames(slicex.Map(steps, stepName)) + "."
	}
	if len(spared) > 0 {
		hint += " Never restarted, so only a reboot cures: " + firstNames(slicex.Union(spared)) + "."
	}
	return hint
}

// progressInWords does not repeat what the badge beside it says.
func progressInWords(progress rollout.Progress, badge string) string {
	if strings.EqualFold(progress.Phase, badge) {
		return progress.Package
	}
	return strings.TrimSpace(prose.Capitalised(progress.Phase) + " " + progress.Package)
}

// counted heads the column that sizes each minion's plan.
func (d RolloutDetail) counted() string {
	if d.kind.IsFor(rollout.StageRestart) {
		return "Services"
	}
	return "Packages"
}
