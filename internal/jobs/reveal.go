package jobs

import (
	"slices"
	"strings"

	"github.com/saltern/saltern/internal/callformat"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/salt"
)

// No rule finds every secret, so a job's arguments and output are private unless they are known to be harmless.

// renderFailure starts the error in which Salt quotes a state file, with its pillar values filled in.
const renderFailure = "Rendering SLS"

// harmless are the functions that tell no more than Saltern's own pages do.
func harmless() []string {
	return []string{"test.ping", "test.version", "grains.items", "pkg.list_pkgs", "pkg.list_upgrades", "pkg.version",
		"status.uptime", "status.loadavg", "disk.usage", "service.status", "manage.up", "manage.status", "manage.present", salt.DefaultStatusFunction}
}

// isOurs spots Saltern's own scans and rollouts. Its account also sends what is typed on Run, so the user is not enough.
func (j *Job) isOurs(config salt.Config) bool {
	if j.Origin == FromRun || j.User != config.Username {
		return false
	}
	states := []any{config.PatchState, salt.SetupState, salt.RefreshState, salt.HookState, salt.RebootState, salt.DownloadState, salt.RemedyState}
	return j.Function == config.StatusFunction || j.Function == "state.apply" && len(j.Args) > 0 && slices.Contains(states, j.Args[0])
}

// tellsOfOtherJobs spots the functions whose output is not their sender's to see.
func (j *Job) tellsOfOtherJobs() bool {
	return strings.HasPrefix(j.Function, "jobs.") ||
		slices.Contains([]string{"saltutil.running", "saltutil.is_running", "saltutil.find_job", "saltutil.find_cached_job"}, j.Function)
}

func needsReveal() string { return "Seeing that needs " + permit.RevealOutput.String() + "." }

func (j *Job) withholdArguments(config salt.Config, revealed bool) {
	j.open = slices.Contains(harmless(), j.Function) || j.isOurs(config)
	if !j.open && !j.sent && !revealed && len(j.Args)+len(j.Kwargs) > 0 {
		j.Args, j.Kwargs, j.Withheld = nil, nil, "What someone else sent can hold secrets. "+needsReveal()
	}
}

// reveal sets Value to as much of the output as the actor may see. A failure's message is part of the output.
func (r *Result) reveal(actor permit.Actor, job Job, output string, silent bool) {
	trusted := actor.CanAll(permit.RevealOutput) || r.Minion != theMaster && actor.Can(permit.RevealOutput, r.Minion) ||
		job.sent && !job.tellsOfOtherJobs()
	switch {
	case r.Returned == nil:
	case job.Client == callformat.Wheel && !actor.CanAll(permit.ViewKey):
		r.Withheld, r.Message = "The output can show any key. Seeing it needs view:key:*.", ""
	case job.confidential && job.Origin != FromRun:
		r.Withheld = "The output can hold pillar data or other secrets, so it is not stored."
	case !trusted && (job.confidential || !job.open):
		r.Withheld, r.Message = "The output can hold secrets. "+needsReveal(), ""
		if silent {
			r.Message = "The minion did not return."
		}
	case output == "":
		r.Withheld = "The output is past its retention."
		if !trusted && strings.Contains(r.Message, renderFailure) {
			r.Message = firstLine(r.Message)
		}
	default:
		r.Value = decode[any](output)
		if lines, isList := r.Value.([]any); isList && !trusted && strings.Contains(output, renderFailure) {
			r.Value, r.Message = hideRendering(lines), firstLine(r.Message)
			r.Withheld = "The text around a rendering error can hold pillar data. " + needsReveal()
		}
		if !trusted && strings.Contains(output, `"diff"`) && hideDiffs(r.Value) {
			r.Withheld = "A file's content can hold pillar data. " + needsReveal()
		}
	}
}

// hideDiffs blanks what file states show of the files they write, and reports whether there was any.
func hideDiffs(value any) (found bool) {
	switch v := value.(type) {
	case []any:
		for _, item := range v {
			found = hideDiffs(item) || found
		}
	case map[string]any:
		for key, item := range v {
			if key == "diff" && item != "New file" {
				v[key], found = callformat.RedactedText, true
			} else {
				found = hideDiffs(item) || found
			}
		}
	}
	return found
}

// hideRendering keeps the first line of each error.
func hideRendering(errors []any) []any {
	for i, item := range errors {
		if text, ok := item.(string); ok {
			errors[i] = firstLine(text)
		}
	}
	return errors
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}
