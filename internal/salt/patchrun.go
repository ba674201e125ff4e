package salt

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/saltern/saltern/internal/ability"
)

// Change is one package's move between versions. An empty Old is an addition.
// An empty New is a removal, or in a failed run a package left half-configured.
type Change struct {
	Package string `json:"package"`
	Old     string `json:"old"`
	New     string `json:"new"`
}

// Omission is an update within a run's scope that the minion still lacks after it.
type Omission struct {
	Package string `json:"package"`
	Why     string `json:"why" enum:"kept_back,held,excluded,unclassified,newer,not_offered,unplanned,needs_restart,no_fix,unrated,untested,newer_untested,too_new,gone,needs_gone,old_gone,needs_old_gone,running_kernel,changed,blocked,never_restart,needs_reboot,stale,stopped,unrepaired,not_installed,already,other_rule"`
}

// The values of Omission.Why.
const (
	LeftKeptBack = "kept_back"
	LeftHeld     = "held"
	LeftExcluded = "excluded"
	// LeftUnclassified is left out of a security-only run, as it is not known to be a security update.
	LeftUnclassified = "unclassified"
	// LeftNewer was not on offer when the plan was made.
	LeftNewer = "newer"
	// LeftUntested has no tested version to be had, or needs a package that has none.
	LeftUntested = "untested"
	// LeftTooNew is held back until it is old enough. No minion says so.
	LeftTooNew = "too_new"
	// LeftNewerUntested comes after the tested version, which the minion has or gets.
	LeftNewerUntested = "newer_untested"
	// LeftGone was planned, but its version is no longer to be had. LeftNeedsGone goes only with one that is.
	LeftGone      = "gone"
	LeftNeedsGone = "needs_gone"

	// These are what going back leaves. The first two are LeftGone and LeftNeedsGone of an old version.

	LeftOldGone       = "old_gone"
	LeftNeedsOldGone  = "needs_old_gone"
	LeftRunningKernel = "running_kernel"
	// LeftChanged no longer has the version to go back from.
	LeftChanged = "changed"
	// LeftBlocked is needed at its newer version by a package outside the plan, or has its older one hidden by a setting.
	LeftBlocked = "blocked"

	// These are what a remedy leaves. The first four are said of services.

	LeftNeverRestart = "never_restart"
	LeftNeedsReboot  = "needs_reboot"
	// LeftStopped was stopped by an earlier run, and is still down.
	LeftStopped = "stopped"
	// LeftStale and LeftUnrepaired are shown by a scan, and were not in the plan.
	LeftStale        = "stale"
	LeftUnrepaired   = "unrepaired"
	LeftNotInstalled = "not_installed"
	LeftAlready      = "already"
	// LeftOtherRule is held by a setting that covers other packages too.
	LeftOtherRule = "other_rule"

	// The rest are never the minion's own word. They come of holding it against its vendor's advisories.

	LeftNotOffered   = "not_offered"
	LeftUnplanned    = "unplanned"
	LeftNeedsRestart = "needs_restart"
	LeftNoFix        = "no_fix"
	// LeftUnrated is left out of a run for a least severity, as its own is not known.
	LeftUnrated = "unrated"
)

// The formula's reasons for changing nothing that a rollout acts on.
const (
	RefusedBusy     = "busy"
	RefusedOutdated = "plan_outdated"
	// RefusedRepeat answers a second delivery.
	RefusedRepeat = "repeat"
)

// The values of RunNotes.Failed.
const (
	// FailedRefresh is for package lists that could not be refreshed.
	FailedRefresh = "refresh"
	// FailedRoom is for a download that the minion has no room for, and FailedBoot for a kernel.
	FailedRoom = "room"
	FailedBoot = "boot"
	// FailedInterrupted is for a package database that needs repair.
	FailedInterrupted = "interrupted"
	// FailedUnits is for a run after which services no longer run.
	FailedUnits = "units"
)

// FailedRepository is one that did not answer a refresh.
type FailedRepository struct{ ID, Problem string }

// RunNotes are what the formula adds to a return and a run record where they apply.
type RunNotes struct {
	Failed string
	// These are edited configuration files that an update brought a new version of.
	KeptConfigs, ReplacedConfigs []string
	// Omitted is what a run left out of its plan.
	Omitted []Omission
	// Steps are what a remedy would do or did, and Spared what it leaves alone.
	Steps  []Step
	Spared []Spared
	// StoppedUnits were active before the run, and are not after it.
	StoppedUnits []string
	// NotKept are the replaced packages that the minion could not keep.
	NotKept            []string
	FailedRepositories []FailedRepository
}

func readRunNotes(r *fieldReader) RunNotes {
	return RunNotes{optional[string](r, "failed"), optional[[]string](r, "kept_configs"), optional[[]string](r, "replaced_configs"),
		optional[[]Omission](r, "omitted"), optional[[]Step](r, "steps"), optional[[]Spared](r, "spared"),
		optional[[]string](r, "stopped_units"), optional[[]string](r, "not_kept"), optional[[]FailedRepository](r, "failed_repositories")}
}

// PatchRun is one minion's answer to a dry run, an apply, a hook, a reboot or a remedy.
type PatchRun struct {
	// Problem is empty only when every state passed, the return code is 0, and
	// the state that does the work is there and well formed.
	Problem string
	// Failure is Salt's own account of what went wrong, if it has one.
	Failure *Failure
	// Changes are the package state's, sorted by package. A failed run may have some.
	Changes []Change
	Comment string
	// OtherChanges are the other states that changed something, or would.
	OtherChanges []State
	// Preview means that some state only said what it would do. After a real
	// apply that is a failure.
	Preview bool
	// Can is what the state that ran can do. It is not known of a hook or a reboot.
	Can    ability.Set
	BootID string
	Left   []Omission
	// Refused is the formula's reason for changing nothing, such as "plan_outdated".
	Refused string
	// BusyWith names the program that a run refused as "busy" would have had to wait for.
	BusyWith string
	// WouldRestart are the services that would run old code after a dry run's changes.
	WouldRestart []string
	// Downloaded is set for a download.
	Downloaded Downloaded
	RunNotes
}

// DecodePatchRun reads one minion's return from a job of Applier.DryRun or Applier.Apply.
func (m *Master) DecodePatchRun(ret Return) PatchRun {
	states := DecodeStateRun(ret)
	run := PatchRun{Can: ability.Of(0)}
	var malformed *Failure
	found := false
	for _, state := range states.Value.States {
		run.Preview = run.Preview || state.Result == nil
		switch {
		case state.ID == m.config.PackageStateID && isPackageState(state):
			found = true
			malformed = cmp.Or(malformed, run.readPackageState(state))
		case state.Changed():
			run.OtherChanges = append(run.OtherChanges, state)
		}
	}
	if !found {
		malformed = wrongShape("it has no package state with the id %s", m.config.PackageStateID)
	}
	slices.SortStableFunc(run.Changes, func(a, b Change) int { return strings.Compare(a.Package, b.Package) })
	if run.Failure = cmp.Or(states.Failure, malformed); run.Failure != nil {
		run.Problem = run.Failure.Text
	}
	return run
}

const formulaPatchFunction = formulaStateModule + ".patched"

// isPackageState keeps, say, a test.nop under the right id from passing for "nothing to upgrade".
func isPackageState(state State) bool {
	return strings.HasPrefix(state.Function, "pkg.") || state.Function == formulaPatchFunction
}

func (run *PatchRun) readPackageState(state State) *Failure {
	run.Comment = strings.TrimSpace(run.Comment + "\n" + state.Comment)
	entries, isObject := decodeObject(state.Changes)
	changes, wellFormed := decodeChanges(entries)
	run.Changes = append(run.Changes, changes...)

	if state.Function == formulaPatchFunction {
		if bad := run.readPackageFields(state.fields[pillarKey]); bad != "" {
			return wrongShape("the package state's %s is missing or invalid", bad)
		}
	}
	switch {
	case run.Refused != "":
		return failure(NonzeroRetcode, fmt.Sprintf("The minion refused the run (%s): %s", run.Refused, state.Comment))
	case !isObject || !wellFormed:
		return wrongShape("the package state's changes are not old and new versions")
	case state.Result == nil && len(changes) == 0:
		return wrongShape("the package state would change something, but does not say what")
	case slices.ContainsFunc(changes, func(change Change) bool { return change.Old == "" && change.New == "" }):
		return wrongShape("a change of the package state has no version")
	}
	return nil
}

// readPackageFields returns the name of the first that is wrong, if any is.
func (run *PatchRun) readPackageFields(raw json.RawMessage) (bad string) {
	r := run.readFormulaFields(raw)
	run.WouldRestart = optional[[]string](r, "would_restart")
	if run.Can.Has(ability.ShowEvidence) {
		run.Left = need[[]Omission](r, "left")
		r.require("left", !slices.ContainsFunc(run.Left, func(left Omission) bool { return left.Package == "" || left.Why == "" }))
	}
	return r.bad
}

func (run *PatchRun) readFormulaFields(raw json.RawMessage) *fieldReader {
	fields, _ := decodeObject(raw)
	r := &fieldReader{fields: fields}
	contract := need[int](r, "contract")
	r.require("contract", contract > 0)
	run.Can, run.BootID = ability.Of(contract), optional[string](r, "boot_id")
	run.Refused, run.BusyWith = need[string](r, "refused"), optional[string](r, "busy_with")
	run.RunNotes = readRunNotes(r)
	return r
}

// decodeChanges returns the well-formed entries in order, and whether all were.
func decodeChanges(entries object) ([]Change, bool) {
	var changes []Change
	for _, key := range sortedKeys(entries) {
		fields, _ := decodeObject(entries[key])
		r := &fieldReader{fields: fields}
		change := Change{Package: key, Old: nullable[string](r, "old"), New: nullable[string](r, "new")}
		if r.bad == "" && key != "" {
			changes = append(changes, change)
		}
	}
	return changes, len(changes) == len(entries)
}
