package doctor

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/saltern/saltern/internal/callformat"
	"github.com/saltern/saltern/internal/salt"
)

const previewWait = 45 * time.Second

// checkEnv previews the set-up, as only a minion can tell which environments it may use and what it finds there.
func (e *exam) checkEnv(ctx context.Context, ids []string) {
	scanner, err := e.master.Scan()
	if err != nil || len(ids) == 0 {
		return // No state would be run either.
	}
	setup := salt.Right{Client: callformat.Local, Function: "state.apply", State: salt.SetupState}
	ids = slices.DeleteFunc(ids, func(id string) bool { return !e.grantedOn(id, setup) })
	if len(ids) == 0 || !e.may(callformat.Runner, "jobs.list_job") || !e.working[string(callformat.Runner)] || e.disabled[string(callformat.LocalAsync)] {
		e.add(Check{Area: AreaFormula, Status: Skipped, Detail: "The environment was not checked, because " + salt.SetupState + " cannot be previewed."})
		return
	}
	var job salt.Job
	submitted, err := scanner.PreviewSetup(ctx, salt.NewJID(e.config.Now()), ids)
	if err == nil {
		job, err = e.master.Read().WaitForJob(ctx, submitted, previewWait)
	}
	if err != nil && !errors.Is(err, salt.ErrJobUnfinished) {
		e.add(Check{Area: AreaFormula, Status: Failed, Detail: salt.SetupState + " could not be previewed. " + err.Error()})
		return
	}
	for _, check := range groupByDetail(ids, func(id string) Check { return e.judgePreview(salt.DecodeStateRun(job.Returns[id])) }) {
		e.add(check)
	}
}

func (e *exam) judgePreview(run salt.Result[salt.StateRun]) Check {
	env := "The environment " + e.config.Env
	if e.config.Env == salt.MinionsOwnEnv {
		env = "The minion's own environment"
	}
	// Until the files are copied, the last state fails for want of them.
	lacksModules := run.Failure != nil && run.Failure.ModuleMissing() && len(run.Value.Failed()) == 1
	check := Check{Area: AreaFormula, Status: Failed}
	switch failure := run.Failure; {
	case (failure == nil || lacksModules) && run.Value.FromOldSetup():
		check.Detail = env + " holds an older formula than this Saltern needs."
		check.Fix, check.Snippet = "Replace it in that environment's file root:", "saltern formula --force /srv/salt"
	case failure == nil || lacksModules:
		check.Status, check.Detail = Passed, env+" holds the formula."
	case failure.Silent() || failure.Busy():
		check.Status, check.Detail = Skipped, "The environment was not checked, because the minion was busy or slow."
	case failure.WrongEnv():
		check.Detail = failure.Text
		check.Fix, check.Snippet = "To put the formula in an environment, write it to that one's file root:", "saltern formula /srv/salt"
	default:
		check.Detail = "A preview of " + salt.SetupState + " failed: " + failure.Text
		check.Fix, check.Snippet = "Run it on the minion to see the whole error:", "salt-call state.apply "+salt.SetupState+" test=True"
	}
	return check
}
