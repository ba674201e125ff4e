package rollout

import (
	"maps"
	"slices"

	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/slicex"
)

// Work is what a rollout does on a minion besides changing packages, and what it learnt on the way.
type Work struct {
	// Steps are those of its plan, and Taken those that were done. In a plan that changes packages,
	// they are the restarts that Options.RestartServices would make, and Spared the services that it would leave.
	Steps  []salt.Step     `json:"steps,omitempty"`
	Taken  []salt.Step     `json:"taken,omitempty"`
	Spared []salt.Omission `json:"spared,omitempty"`
	// Repositories are the ids of those that failed its run.
	Repositories []string `json:"repositories,omitempty"`
	// Runs holds the id of each stage's latest run that leaves a log.
	Runs map[Stage]string `json:"runs,omitempty"`
}

// Names returns what the steps of its plan act on.
func (w Work) Names() []string { return namesIn(w.Steps) }

func namesIn(steps []salt.Step) []string {
	return slicex.Map(steps, func(step salt.Step) string { return step.Name })
}

func (w Work) running(stage Stage, runID string) Work {
	runs := map[Stage]string{}
	maps.Copy(runs, w.Runs)
	runs[stage], w.Runs = runID, runs
	return w
}

// runIDs are in the order in which they were sent.
func (w Work) runIDs() []string { return slices.Sorted(maps.Values(w.Runs)) }

// storable returns a minion's steps as they will be read back, and so nil for none.
func storable(steps []salt.Step) (clean []salt.Step) {
	for _, step := range steps {
		clean = append(clean, salt.Step{Action: postgres.Text(step.Action), Name: postgres.Text(step.Name), Version: postgres.Text(step.Version)})
	}
	return clean
}

// changesIn returns some changes of packages, and those that some steps make.
func changesIn(changes []salt.Change, steps []salt.Step) []salt.Change {
	changes = slices.Clip(changes)
	for _, step := range steps {
		if change, is := step.Change(); is {
			changes = append(changes, change)
		}
	}
	return changes
}
