package doctor

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/saltern/saltern/internal/ability"
	"github.com/saltern/saltern/internal/callformat"
	"github.com/saltern/saltern/internal/salt"
)

const sampleSize = 5

// chooseSample picks accepted minions from across the fleet, connected ones first. If there are none, problem says why.
func (e *exam) chooseSample(ctx context.Context) (sample []string, problem Check) {
	problem = Check{Area: AreaFormula, Status: Skipped, Detail: "Not checked, because the keys cannot be listed."}
	if !e.working[string(callformat.Wheel)] {
		return nil, problem
	}
	keys, err := e.master.Read().KeyNames(ctx)
	if err != nil {
		return nil, Check{Area: AreaFormula, Status: Failed, Detail: "The keys could not be listed. " + err.Error()}
	}
	keys = slices.DeleteFunc(keys, func(key salt.Key) bool { return key.Bucket != salt.Accepted })
	if len(keys) == 0 {
		return nil, Check{Area: AreaFormula, Status: Warning, Detail: "The master has no accepted minion to check.", Fix: "Accept a minion's key, then check again."}
	}
	var present, connected, others []string
	if e.working[string(callformat.Runner)] && e.may(callformat.Runner, "manage.present") {
		present, _ = e.master.Read().Present(ctx) // it only orders the sample
		slices.Sort(present)
	}
	for _, key := range keys {
		_, hinted := slices.BinarySearch(present, key.ID)
		switch {
		case !e.mayOn(key.ID, pingFunction) || !e.mayOn(key.ID, e.statusFunction()):
		case hinted:
			connected = append(connected, key.ID)
		default:
			others = append(others, key.ID)
		}
	}
	sample = spread(connected, sampleSize)
	problem.Detail = "Not checked, because the ACL might deny " + pingFunction + " or " + e.statusFunction() + " on every minion."
	return append(sample, spread(others, sampleSize-len(sample))...), problem
}

// spread picks up to count ids evenly, since neighbours in a sorted list tend to be alike.
func spread(ids []string, count int) []string {
	picked := make([]string, min(count, len(ids)))
	for i := range picked {
		picked[i] = ids[i*len(ids)/len(picked)]
	}
	return picked
}

// statusFunction is the one that scans call. A read-only console has only the default.
func (e *exam) statusFunction() string {
	if e.config.ReadOnly {
		return salt.DefaultStatusFunction
	}
	return e.config.StatusFunction
}

// checkFormula asks for the patch status. A dry run would prove more, but it refreshes the package lists.
func (e *exam) checkFormula(ctx context.Context, sample []string) {
	ask := e.master.Read().PatchStatus
	if scanner, err := e.master.Scan(); err == nil {
		ask = scanner.PatchStatus
	}
	results, err := ask(ctx, sample, nil)
	if salt.KindOf(err) == salt.ClientDisabled {
		e.add(Check{Area: AreaFormula, Status: Skipped, Detail: "Not checked, because the local client is disabled."})
		return
	}
	if err != nil {
		e.add(Check{Area: AreaFormula, Status: Failed, Detail: e.statusFunction() + " could not be sent. " + err.Error()})
		return
	}
	ids := slices.Sorted(maps.Keys(results))
	checks := groupByDetail(ids, func(id string) Check { return e.judge(results[id]) })
	// Every fleet has a host that is off or new, but with no good answer nothing is shown to work.
	works := slices.ContainsFunc(checks, func(check Check) bool { return check.Status == Passed }) ||
		slices.ContainsFunc(ids, func(id string) bool {
			return results[id].Failure == nil && results[id].Value.Unsupported == "" && results[id].Value.Can().Has(ability.ShowEvidence)
		})
	for _, check := range checks {
		if !works {
			check.Status = Failed
		}
		e.add(check)
	}
	// A site's own formula need have no set-up state.
	e.checkEnv(ctx, slices.DeleteFunc(ids, func(id string) bool {
		if failure := results[id].Failure; failure != nil {
			return !failure.ModuleMissing()
		}
		return results[id].Value.Can().OwnModule()
	}))
}

// groupByDetail makes one check of the minions that have the same finding.
func groupByDetail(ids []string, judge func(id string) Check) (checks []Check) {
	for _, id := range ids {
		check := judge(id)
		i := slices.IndexFunc(checks, func(other Check) bool { return other.Detail == check.Detail })
		if i < 0 {
			i, checks = len(checks), append(checks, check)
		}
		checks[i].Minions = append(checks[i].Minions, id)
	}
	return checks
}

func (e *exam) judge(result salt.Result[salt.PatchStatus]) Check {
	function := e.statusFunction()
	check := Check{Area: AreaFormula, Status: Warning}
	switch failure := result.Failure; {
	case failure == nil && result.Value.Unsupported != "":
		check.Detail = "The system is not supported: " + result.Value.Unsupported
		check.Fix = "Saltern patches hosts that have apt, dnf, yum or zypper. Patch this one another way."
	case failure == nil && result.Value.Can().OwnModule():
		check.Status, check.Detail = Passed, "A site's own "+function+" answers. Versions are not pinned with it."
	case failure == nil && result.Value.Can().OldFormula():
		lack := "show that a host is clean"
		if result.Value.Can().Has(ability.ShowEvidence) {
			lack = "download packages ahead"
		}
		check.Detail = fmt.Sprintf("The formula is an old one (contract %d, not %d), so it cannot %s.", result.Value.Contract, ability.Contract, lack)
		check.Fix = "Replace it in the master's file root. Saltern then sets the minions up again; a read-only one needs the second line too:"
		check.Snippet = "saltern formula --force /srv/salt\n" + e.setupCommand()
	case failure == nil:
		check.Status, check.Detail = Passed, function+" answers."
	case failure.Silent():
		check.Detail, check.Fix = "No answer.", "Check that salt-minion is running and can reach the master on ports 4505 and 4506."
	case failure.ModuleMissing():
		check.Detail = function + " is not installed."
		check.Fix = "Put the formula in the master's file root. Then choose Set up on the Patching page, or run the second line:"
		check.Snippet = "saltern formula /srv/salt\n" + e.setupCommand()
	default:
		check.Status, check.Detail = Failed, function+" failed: "+failure.Text
		check.Fix, check.Snippet = "Run it on the minion to see the whole error:", "salt-call -l debug "+function
	}
	return check
}

func (e *exam) setupCommand() string {
	command := "salt '*' state.apply " + salt.SetupState
	if e.config.Env != salt.MinionsOwnEnv {
		command += " saltenv=" + e.config.Env
	}
	return command
}
