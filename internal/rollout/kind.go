package rollout

import "slices"

// Kind is what a rollout does to its minions: a table of stages. The engine knows stages, not kinds.
type Kind struct {
	// Name is a verb, as in "3 to patch". Title names the kind on a form, and Button begins the label that confirms it.
	Name, Title, Button string
	// Scope is the one that asks for this kind.
	Scope Scope
	// Reboots are the policies that it allows. The first is the default.
	Reboots []RebootPolicy

	// stages are in order. Every kind begins with its dry runs and a minion's turn ends with the undrain.
	stages []stage
	// action is the stage that the rollout is for. A minion that stops before it has run is skipped, and one that stops later has failed.
	action Stage
}

// Kinds lists the kinds of rollout. Patching comes first.
func Kinds() []*Kind {
	return []*Kind{
		{
			Name: "patch", Title: "All updates", Button: "Apply to",
			Reboots: []RebootPolicy{RebootNever, RebootIfNeeded, RebootAlways},
			action:  StageApply,
			stages: []stage{
				planUpdates(), download(), precheck(), recheck(),
				drain().guardedBy(planHolds), apply().guardedBy(planHolds), reboot().when(rebootIsDue), health(), undrain(),
				discard(),
			},
		},
		{
			Name: "reboot", Title: "Reboot only", Button: "Reboot", Scope: Scope{RebootOnly: true},
			Reboots: []RebootPolicy{RebootIfNeeded, RebootAlways},
			action:  StageReboot,
			stages: []stage{
				planNoUpdates(), precheck(),
				drain().guardedBy(rebootStillDue), reboot().guardedBy(rebootStillDue), health(), undrain(),
			},
		},
	}
}

// KindNamed returns a kind by its name. Any other name is a way to patch.
func KindNamed(name string) *Kind {
	return kindThat(func(kind *Kind) bool { return kind.Name == name })
}

func kindThat(matches func(*Kind) bool) *Kind {
	kinds := Kinds()
	return kinds[max(0, slices.IndexFunc(kinds, matches))]
}

// Installs reports whether the kind installs updates, and so takes a scope that chooses them.
func (k *Kind) Installs() bool { return k.place(StageApply) >= 0 }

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
