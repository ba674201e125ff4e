// Package jobsview draws jobs and the form that runs one.
package jobsview

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/saltern/saltern/internal/callformat"
	"github.com/saltern/saltern/internal/jobs"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/templ/ui"
)

// What a page of many minions shows of each. A page of one minion shows everything.
const (
	briefOutputBytes = 4000
	briefStates      = 12
)

// Path is the path of a job's page, or with a suffix such as "/kill", of something below it.
func Path(name jobs.Name, severalMasters bool, suffix string) string {
	if !severalMasters {
		name.Master = ""
	}
	return ui.Path("/jobs/"+url.PathEscape(name.JID)+suffix, "master", name.Master)
}

func jobLink(ctx context.Context, name jobs.Name, suffix string) string {
	return Path(name, ui.From(ctx).SeveralMasters, suffix)
}

// jobResultLink is the path of one minion's whole result.
func jobResultLink(name jobs.Name, minion string) string {
	return ui.Path(Path(name, false, ""), "master", name.Master, "minion", minion)
}

func jobStatuses() []jobs.Status {
	return []jobs.Status{jobs.Running, jobs.Failed, jobs.Unknown, jobs.Succeeded}
}

// Look is how a job's status is shown.
func Look(status jobs.Status) ui.Look {
	return map[jobs.Status]ui.Look{
		jobs.Running:   ui.NewLook("Running", ui.IconBusy, ui.Info),
		jobs.Failed:    ui.NewLook("Failed", ui.IconFailed, ui.Bad),
		jobs.Unknown:   ui.NewLook("Outcome unknown", ui.IconUnknown, ui.Warn),
		jobs.Succeeded: ui.NewLook("Succeeded", ui.IconCheck, ui.Good),
		jobs.Untracked: ui.NewLook("Not tracked", ui.IconSkipped, ui.Quiet),
	}[status]
}

// jobCardLook keeps a card's icon still, as it is there whether or not anything runs.
func jobCardLook(status jobs.Status) ui.Look {
	card := Look(status)
	if status == jobs.Running {
		card.Icon = ui.IconClock
	}
	return card
}

func dryRunLook() ui.Look { return ui.NewLook("Dry run", ui.IconPlan, ui.Info) }

func saltStateLook(state salt.State) ui.Look {
	switch {
	case state.Failed():
		return ui.NewLook("Failed", ui.IconFailed, ui.Bad)
	case state.Result == nil:
		return ui.NewLook("Would change", ui.IconPlan, ui.Warn)
	case state.Changed():
		return ui.NewLook("Changed", ui.IconEdit, ui.Info)
	}
	return ui.NewLook("Unchanged", ui.IconCheck, ui.Quiet)
}

// stateRunLook never lets a dry run say that something changed, or that the minion is healthy.
func stateRunLook(run jobs.StateRun) ui.Look {
	switch {
	case run.Health == jobs.Blocked:
		return ui.NewLook("No result", ui.IconUnknown, ui.Warn)
	case run.Health == jobs.Unhealthy && run.DryRun:
		return ui.NewLook("Would fail", ui.IconFailed, ui.Bad)
	case run.Health == jobs.Unhealthy:
		return ui.NewLook("Failed", ui.IconFailed, ui.Bad)
	case run.DryRun && (run.Health == jobs.Changed || run.Passed < run.Total):
		return ui.NewLook("Would change", ui.IconPlan, ui.Quiet)
	case run.DryRun:
		return ui.NewLook("Nothing to change", ui.IconPlan, ui.Quiet)
	case run.Health == jobs.Changed:
		return ui.NewLook("Changed", ui.IconEdit, ui.Info)
	}
	return ui.NewLook("Healthy", ui.IconCheck, ui.Good)
}

func jobTitle(job jobs.Job) string {
	if job.Client == callformat.Local {
		return job.Function
	}
	return string(job.Client) + " " + job.Function
}

func jobTarget(job jobs.Job) string {
	switch job.TargetType {
	case "glob", "list":
		return strings.ReplaceAll(job.Target, ",", ", ")
	case "":
		if job.Client == callformat.Local {
			return "not known"
		}
	}
	if job.Client != callformat.Local {
		return "the master"
	}
	return job.Target + " (" + job.TargetType + ")"
}

// jobArguments is for reading, and is not quoted for any shell.
func jobArguments(job jobs.Job) string {
	spell := func(value any) string {
		if text, isText := value.(string); isText {
			return text
		}
		return strings.Join(strings.Fields(ui.Indented(value)), " ")
	}
	var words []string
	for _, arg := range job.Args {
		words = append(words, spell(arg))
	}
	for _, name := range slices.Sorted(maps.Keys(job.Kwargs)) {
		words = append(words, name+"="+spell(job.Kwargs[name]))
	}
	return strings.Join(words, " ")
}

func jobTally(job jobs.Job) string {
	var parts []string
	for _, status := range jobStatuses() {
		if count := job.Counts[status]; count > 0 && job.Client == callformat.Local {
			parts = append(parts, ui.Number(count)+" "+string(status))
		}
	}
	return strings.Join(parts, ", ")
}

func stateTally(counts jobs.StateCounts, dryRun bool) string {
	changed := "changed"
	if dryRun || counts.Passed+counts.Failed < counts.Total {
		changed = "would change"
	}
	return fmt.Sprintf("%s: %d failed, %d %s · %s", ui.Count(counts.Total, "state"), counts.Failed, counts.Changed, changed, stateTime(counts.Took))
}

func stateTime(took time.Duration) string {
	if took < time.Second {
		return fmt.Sprintf("%d ms", took.Milliseconds())
	}
	return took.Round(100 * time.Millisecond).String()
}

// outputText shows text as it is and anything else as JSON, and says whether it left some out.
func outputText(value any, whole bool) (text string, cut bool) {
	text, isText := value.(string)
	if !isText {
		text = strings.TrimSpace(ui.Indented(value))
	}
	if whole || len(text) <= briefOutputBytes {
		return text, false
	}
	return postgres.Clip(text, briefOutputBytes), true
}

func stateChanges(state salt.State, whole bool) string {
	if text := string(state.Changes); text == "" || text == "{}" || text == "null" {
		return ""
	}
	var fields struct{ Diff string }
	if json.Unmarshal(state.Changes, &fields) == nil && strings.Contains(fields.Diff, "\n") && strings.Count(string(state.Changes), `":`) == 1 {
		text, _ := outputText(fields.Diff, whole)
		return text
	}
	text, _ := outputText(state.Changes, whole)
	return text
}

func briefly(text string, whole bool) string {
	text, _ = outputText(text, whole)
	return text
}
