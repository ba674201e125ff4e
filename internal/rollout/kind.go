package rollout

import (
	"slices"
	"sync"

	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/salt"
)

// Kind is what a rollout does to its minions: a table of stages. The engine knows stages, not kinds.
type Kind struct {
	// Name is what the API calls it, and Verb what sentences do, as in "3 to patch".
	Name, Verb string
	// Title names the kind on a form, Button begins the label that confirms it, and Needless is said of a minion with nothing to do.
	Title, Button, Needless string
	// Scope is one that asks for this kind. If Offered, it is whole, and can be chosen from a list and stored.
	Scope   Scope
	Offered bool
	// Reboots are the policies that it allows. The first is the default.
	Reboots []RebootPolicy
	// Rights are needed to plan it and to apply it, besides those that every kind needs.
	Rights []permit.Right

	// asked reports whether a scope asks for it. Patching, which has none, is what a scope otherwise means.
	asked func(Scope) bool
	// check, unless nil, refuses a scope whose arguments for this kind are malformed.
	check func(Scope) error
	// installs means that it installs updates, which the scope may choose.
	installs bool
	// stages are in order. Every kind begins with its dry runs and a minion's turn ends with the undrain.
	stages []stage
	// action is the stage that the rollout is for. A minion that stops before it has run is skipped, and one that stops later has failed.
	action Stage
	// mode is what the patch state is told, unless it upgrades.
	mode string
}

func rows() []*Kind {
	anyReboot, noReboot := []RebootPolicy{RebootNever, RebootIfNeeded, RebootAlways}, []RebootPolicy{RebootNever}
	return []*Kind{
		{
			Name: "patch", Verb: "patch", Title: "All updates", Button: "Apply to", Needless: "Nothing to install",
			Offered: true, Reboots: anyReboot, action: StageApply, installs: true,
			stages: []stage{
				planUpdates(), download(), precheck(), recheckUpdates(),
				drain().guardedBy(planHolds), applyUpdates().guardedBy(planHolds), restartAfterwards(), reboot().when(rebootIsDue), health(), undrain(),
				discard(),
			},
		},
		{
			Name: "reboot", Verb: "reboot", Title: "Reboot only", Button: "Reboot", Needless: "No need to reboot",
			Scope: Scope{RebootOnly: true}, asked: func(s Scope) bool { return s.RebootOnly },
			Offered: true, Reboots: []RebootPolicy{RebootIfNeeded, RebootAlways}, action: StageReboot,
			stages: []stage{
				planNoUpdates(), precheck(),
				drain().guardedBy(rebootStillDue), reboot().guardedBy(rebootStillDue), health(), undrain(),
			},
		},
		{
			Name: "restart", Verb: "restart services on", Title: "Restart services", Button: "Restart on", Needless: "Nothing to restart",
			Scope: Scope{RestartOnly: true}, asked: func(s Scope) bool { return s.RestartOnly },
			Offered: true, Reboots: noReboot, action: StageRestart, stages: restarting().stages(),
		},
		{
			Name: "repair", Verb: "repair", Title: "Repair packages", Button: "Repair", Needless: "Nothing to repair",
			Scope: Scope{Repair: true}, asked: func(s Scope) bool { return s.Repair },
			Offered: true, Reboots: noReboot, action: StageRepair, stages: repairing().stages(),
		},
		{
			Name: "hold", Verb: "hold packages on", Title: "Hold", Button: "Hold on", Needless: "Nothing to hold",
			Scope: Scope{Hold: &Hold{}}, asked: func(s Scope) bool { return s.Hold != nil }, check: func(s Scope) error { return s.Hold.check() },
			Reboots: noReboot, action: StageHold, stages: holding().stages(),
		},
		{
			Name: "release", Verb: "release packages on", Title: "Release", Button: "Release on", Needless: "Nothing to release",
			Scope: Scope{Release: []string{}}, asked: func(s Scope) bool { return s.Release != nil }, check: func(s Scope) error { return checkPackages(s.Release) },
			Reboots: noReboot, action: StageRelease, stages: releasing().stages(),
		},
		{
			Name: "go_back", Verb: "downgrade", Title: "Go back", Button: "Go back on", Needless: "Nothing to undo",
			Scope: Scope{GoBack: &GoBack{}}, asked: func(s Scope) bool { return s.GoBack != nil },
			Reboots: anyReboot, Rights: []permit.Right{permit.DowngradePatch}, action: StageApply, mode: salt.ModeBack,
			stages: []stage{
				planGoingBack(), precheck().withoutRefresh(), recheckChanges(),
				drain().guardedBy(planHolds), applyGoingBack().guardedBy(planHolds), restartAfterwards(), reboot().when(rebootIsDue), health(), undrain(),
			},
		},
		{
			Name: "remove_kernels", Verb: "remove old kernels from", Title: "Remove old kernels", Button: "Remove from", Needless: "No old kernels",
			Scope: Scope{RemoveKernels: true}, asked: func(s Scope) bool { return s.RemoveKernels },
			Offered: true, Reboots: noReboot, action: StageApply, mode: salt.ModeKernels,
			stages: []stage{
				planChanges(previewMode).boundByExclusions(), precheck().withoutRefresh(), recheckChanges(),
				drain().guardedBy(planHolds), applyChanges().guardedBy(planHolds), health(), undrain(),
			},
		},
	}
}

// kinds is not set where it is declared, as the stages refer back to it.
var kinds struct {
	once sync.Once
	all  []*Kind
}

// Kinds lists the kinds of rollout, which the caller must not change. Patching comes first.
func Kinds() []*Kind {
	kinds.once.Do(func() { kinds.all = rows() })
	return kinds.all
}

// KindNamed returns a kind by its name. Any other name is a way to patch.
func KindNamed(name string) *Kind {
	return kindThat(func(kind *Kind) bool { return kind.Name == name })
}

func kindThat(matches func(*Kind) bool) *Kind {
	return Kinds()[max(0, slices.IndexFunc(Kinds(), matches))]
}

// Installs reports whether the kind installs updates, and so takes a scope that chooses them.
func (k *Kind) Installs() bool { return k.installs }

// IsFor reports whether a stage is the kind's action.
func (k *Kind) IsFor(name Stage) bool { return k.action == name }

// MayRestart reports whether the kind takes the option to restart services.
func (k *Kind) MayRestart() bool { return !k.leadsToAction(StageRestart) }

func (k *Kind) usesRepositories() bool { return k.Installs() || k.IsFor(StageRepair) }

func (k *Kind) place(name Stage) int {
	return slices.IndexFunc(k.stages, func(s stage) bool { return s.name == name })
}

func (k *Kind) stage(name Stage) stage { return k.stages[k.place(name)] }

// leadsToAction reports whether a stage is the kind's action, or comes before it.
func (k *Kind) leadsToAction(name Stage) bool { return k.place(name) <= k.place(k.action) }

// next returns the first stage after one that changes the minion and that it needs. The undrain is not one: it follows any good ending.
func (k *Kind) next(after Stage, options Options, host Host) (stage, bool) {
	for _, s := range k.stages[k.place(after)+1 : k.place(StageUndrain)] {
		if s.name.isRealRun() && (s.wanted == nil || s.wanted(options, host)) {
			return s, true
		}
	}
	return stage{}, false
}
