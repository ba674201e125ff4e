package rollout

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/prose"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/slicex"
)

// RebootPolicy says which minions are rebooted after their updates.
type RebootPolicy string

// The reboot policies.
const (
	RebootNever    RebootPolicy = "never"
	RebootIfNeeded RebootPolicy = "if_needed"
	RebootAlways   RebootPolicy = "always"
)

const (
	maxCount      = 100_000
	maxMinutes    = 7 * 24 * 60
	maxLineLength = 200
	maxCanaries   = 100
	maxOrdered    = 20
	maxIDLength   = 255
	// maxDaysAhead is the furthest off that a start time can be.
	maxDaysAhead = 366
)

// Options say how a plan is carried out. Whatever is left out takes a safe default.
// Where a minimum is 1, zero stands for "left out", so whatever reads them from a person must refuse a typed 0.
type Options struct {
	Canary        *int `json:"canary,omitempty" doc:"How many minions go first, alone. Default: the chosen canaries, or without any, 1 for more than eight minions, else 0."`
	SoakMinutes   int  `json:"soak_minutes,omitempty" doc:"The wait after the canary."`
	WaveSize      int  `json:"wave_size,omitempty" minimum:"1" doc:"Minions in a wave. Give this or wave_percent."`
	WavePercent   int  `json:"wave_percent,omitempty" minimum:"1" doc:"Default: 25 for more than eight minions, else 100."`
	MaxInFlight   int  `json:"max_in_flight,omitempty" minimum:"1" doc:"The most minions worked on at once. Default: 50."`
	FailureBudget *int `json:"failure_budget,omitempty" doc:"How many may fail before the rollout pauses. Default: 5 percent of the minions."`

	Canaries   []string `json:"canaries,omitempty" doc:"The ids of the minions that go first. One that is not in the plan is passed over."`
	GroupOrder []int64  `json:"group_order,omitempty" doc:"Groups' ids. None starts before the earlier ones have ended. A minion in several goes with the last, and one in none after them all."`

	SpreadGrain string `json:"spread_grain,omitempty" doc:"A grain that names a cluster; a:b reaches a nested one."`
	SpreadLimit int    `json:"spread_limit,omitempty" minimum:"1" doc:"The most minions with one value of that grain worked on at once. Default: 1."`

	Reboot               RebootPolicy `json:"reboot,omitempty" enum:"never,if_needed,always"`
	RebootTimeoutMinutes int          `json:"reboot_timeout_minutes,omitempty" minimum:"1" doc:"Default: 15."`

	RestartServices bool `json:"restart_services,omitempty" doc:"Afterwards, restart those of the plan's services that run old code, unless the minion is rebooted."`
	KeepVersions    bool `json:"keep_versions,omitempty" doc:"Keep the replaced packages on each minion for 30 days, to go back to."`

	DrainHook   string `json:"drain_hook,omitempty" doc:"The state patch.hooks.NAME to run first."`
	HealthHook  string `json:"health_hook,omitempty" doc:"The state that must pass after the updates and any reboot."`
	UndrainHook string `json:"undrain_hook,omitempty" doc:"The state to run last."`

	StartAt        *time.Time `json:"start_at,omitempty" doc:"Nothing starts before this time. Windows and freezes still bind."`
	WindowID       int64      `json:"window_id,omitempty" doc:"A window to wait for, besides those that bind the minions."`
	OverrideReason string     `json:"override_reason,omitempty" doc:"Why windows and freezes are ignored. It needs override:patch."`
}

// WithDefaults fills in what was left out, for a plan of so many minions.
func (o Options) WithDefaults(minions int, scope Scope) Options {
	canary, percent, reboot := 0, 100, scope.Kind().Reboots[0]
	if minions > salt.MaxBatch {
		canary, percent = 1, 25
	}
	if len(o.Canaries) > 0 {
		canary = len(o.Canaries)
	}
	if o.StartAt != nil {
		o.StartAt = new(o.StartAt.UTC().Truncate(time.Second))
	}
	if o.WaveSize == 0 {
		o.WavePercent = cmp.Or(o.WavePercent, percent)
	}
	if o.SpreadGrain = strings.TrimSpace(o.SpreadGrain); o.SpreadGrain != "" {
		o.SpreadLimit = cmp.Or(o.SpreadLimit, 1)
	}
	o.Canary, o.FailureBudget = cmp.Or(o.Canary, &canary), cmp.Or(o.FailureBudget, new(defaultBudget(minions)))
	o.MaxInFlight, o.Reboot, o.RebootTimeoutMinutes = cmp.Or(o.MaxInFlight, 50), cmp.Or(o.Reboot, reboot), cmp.Or(o.RebootTimeoutMinutes, 15)
	o.OverrideReason = strings.TrimSpace(o.OverrideReason)
	return o
}

// withoutDefaults leaves out the limits that a plan would get anyway, so that a form shows only what was chosen.
func (o Options) withoutDefaults(minions int, scope Scope) Options {
	defaults := Options{}.WithDefaults(minions, scope)
	if o.MaxInFlight == defaults.MaxInFlight {
		o.MaxInFlight = 0
	}
	if o.RebootTimeoutMinutes == defaults.RebootTimeoutMinutes {
		o.RebootTimeoutMinutes = 0
	}
	if o.FailureBudget != nil && *o.FailureBudget == *defaults.FailureBudget {
		o.FailureBudget = nil
	}
	return o
}

// suiting leaves out what a kind does not allow.
func (o Options) suiting(kind *Kind) Options {
	if !slices.Contains(kind.Reboots, o.Reboot) {
		o.Reboot = ""
	}
	o.RestartServices, o.KeepVersions = o.RestartServices && kind.MayRestart(), o.KeepVersions && kind.Installs()
	return o
}

func defaultBudget(minions int) int {
	return minions / 20
}

// Check refuses options that contradict themselves or the scope. They must have their defaults.
func (o Options) Check(scope Scope) error {
	if err := o.checkLists(); err != nil {
		return err
	}
	for _, number := range []struct {
		name               string
		value, least, most int
	}{
		{"canary", *o.Canary, 0, maxCount}, {"soak time", o.SoakMinutes, 0, maxMinutes}, {"wave size", o.WaveSize, 1, maxCount},
		{"wave percentage", o.WavePercent, 1, 100}, {"limit in flight", o.MaxInFlight, 1, maxCount}, {"failure budget", *o.FailureBudget, 0, maxCount},
		{"limit for each grain value", o.SpreadLimit, 1, maxCount}, {"reboot timeout", o.RebootTimeoutMinutes, 1, maxMinutes},
	} {
		if number.value < 0 || number.value > number.most {
			return badOptions("The %s must be from %d to %d.", number.name, number.least, number.most)
		}
	}
	for _, hook := range o.hooks() {
		if err := salt.CheckHookName(hook); err != nil {
			return badOptions("%v.", err)
		}
	}
	switch kind := scope.Kind(); {
	case o.WaveSize > 0 && o.WavePercent > 0:
		return badOptions("Give waves a size or a percentage, not both.")
	case *o.Canary < len(o.Canaries):
		return badOptions("%d canaries are chosen, but the canary is set to %d. Leave that number out, or raise it.", len(o.Canaries), *o.Canary)
	case o.SoakMinutes > 0 && *o.Canary == 0:
		return badOptions("A soak time needs a canary.")
	case o.SpreadLimit > 0 && o.SpreadGrain == "":
		return badOptions("Name the grain that the limit applies to.")
	case !isOneLine(o.SpreadGrain) || !isOneLine(o.OverrideReason):
		return badOptions("A grain's name and a reason are each one line of at most %d characters.", maxLineLength)
	case (o.DrainHook == "") != (o.UndrainHook == ""):
		return badOptions("Give both a drain and an undrain hook, or neither.")
	case o.RestartServices && !kind.MayRestart(), o.KeepVersions && !kind.Installs():
		return badOptions("A %s rollout has no such option: leave restart_services and keep_versions out.", kind.Name)
	case !slices.Contains(kind.Reboots, o.Reboot):
		return badOptions("In a %s rollout, reboot must be one of %v.", kind.Name, kind.Reboots)
	}
	return nil
}

func (o Options) checkLists() error {
	switch {
	case len(o.Canaries) > maxCanaries:
		return badOptions("Choose at most %d canaries.", maxCanaries)
	case slices.ContainsFunc(o.Canaries, func(id string) bool { return id == "" || !prose.IsOneLine(id, maxIDLength) }):
		return badOptions("A canary is named by its minion id.")
	case repeats(o.Canaries):
		return badOptions("A canary is named twice.")
	case len(o.GroupOrder) > maxOrdered:
		return badOptions("An order has at most %d groups.", maxOrdered)
	case repeats(o.GroupOrder):
		return badOptions("A group can have only one place in the order.")
	}
	return nil
}

func repeats[T cmp.Ordered](values []T) bool {
	return len(slicex.Union(values)) < len(values)
}

// checkStart refuses a time that has passed, as on a form that was left open, rather than start at once.
func (o Options) checkStart(now time.Time) error {
	switch {
	case o.StartAt == nil:
	case !o.StartAt.After(now):
		return badOptions("The start time has passed. Choose a later one, or none to start at once.")
	case o.StartAt.After(now.AddDate(0, 0, maxDaysAhead)):
		return badOptions("The start time must be within a year from now.")
	}
	return nil
}

// earliest is the first moment, from now on, that the start time allows.
func (o Options) earliest(now time.Time) time.Time {
	if o.StartAt != nil && o.StartAt.After(now) {
		return *o.StartAt
	}
	return now
}

func (o Options) wouldReboot(host Host) bool {
	return o.Reboot == RebootAlways || o.Reboot == RebootIfNeeded && host.needsReboot
}

func (o Options) hooks() []string {
	return slicex.Filter([]string{o.DrainHook, o.HealthHook, o.UndrainHook}, func(hook string) bool { return hook != "" })
}

func (o Options) reboots() bool {
	return o.Reboot == RebootIfNeeded || o.Reboot == RebootAlways
}

func (o Options) soak() time.Duration {
	return time.Duration(o.SoakMinutes) * time.Minute
}

// Rights are what the person for whom the rollout acts must hold on its minions.
func (o Options) Rights(scope Scope) []permit.Right {
	rights := append([]permit.Right{permit.ApplyPatch}, scope.Kind().Rights...)
	if o.reboots() {
		rights = append(rights, permit.RebootPatch)
	}
	if o.OverrideReason != "" {
		rights = append(rights, permit.OverridePatch)
	}
	return rights
}

func isOneLine(text string) bool {
	return prose.IsOneLine(text, maxLineLength)
}
