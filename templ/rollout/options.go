package rolloutview

import (
	"cmp"
	"fmt"
	"net/url"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/saltern/saltern/internal/advisory"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/group"
	"github.com/saltern/saltern/internal/maintenance"
	"github.com/saltern/saltern/internal/prose"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/slicex"
	"github.com/saltern/saltern/templ/ui"
)

// OptionsForm fills OptionFields from options. What they leave to the defaults stays blank.
func OptionsForm(o rollout.Options) url.Values {
	form := url.Values{"spread_grain": {o.SpreadGrain}, "reboot": {string(o.Reboot)}, "drain_hook": {o.DrainHook}, "health_hook": {o.HealthHook}, "undrain_hook": {o.UndrainHook}}
	for name, number := range map[string]*int{"canary": o.Canary, "failure_budget": o.FailureBudget} {
		if number != nil {
			form.Set(name, strconv.Itoa(*number))
		}
	}
	for name, number := range map[string]int{"soak_minutes": o.SoakMinutes, "wave": o.WaveSize, "max_in_flight": o.MaxInFlight,
		"spread_limit": o.SpreadLimit, "reboot_timeout_minutes": o.RebootTimeoutMinutes} {
		if number != 0 {
			form.Set(name, strconv.Itoa(number))
		}
	}
	if o.WavePercent != 0 {
		form.Set("wave", fmt.Sprintf("%d%%", o.WavePercent))
	}
	for name, ticked := range map[string]bool{"restart_services": o.RestartServices, "keep_versions": o.KeepVersions} {
		if ticked {
			form.Set(name, "yes")
		}
	}
	form.Set("canaries", strings.Join(o.Canaries, " "))
	form["group_order"] = slicex.Map(o.GroupOrder, ui.ID)
	return form
}

// ParseOptions reads OptionFields. It leaves out the window, the start and the override, which are not among them.
func ParseOptions(form url.Values) (options rollout.Options, err error) {
	text := func(name string) string { return strings.TrimSpace(form.Get(name)) }
	optional := func(typed string) *int {
		if typed == "" {
			return nil
		}
		number, parseErr := strconv.Atoi(strings.TrimSpace(typed))
		if parseErr != nil {
			err = fault.New(fault.Invalid, "bad_options", "%.40q is not a whole number.", typed)
		}
		return &number
	}
	number := func(typed string) int {
		if parsed := optional(typed); parsed != nil {
			return *parsed
		}
		return 0
	}
	// To rollout.Options these zeros would mean the default, which may be far more than was meant.
	positive := func(label, typed string) int {
		if parsed := optional(typed); parsed != nil && *parsed < 1 && err == nil {
			err = fault.New(fault.Invalid, "bad_options", "%q must be at least 1. Leave it blank for the default.", label)
		}
		return number(typed)
	}
	options = rollout.Options{Canary: optional(text("canary")), FailureBudget: optional(text("failure_budget")), SoakMinutes: number(text("soak_minutes")),
		MaxInFlight: positive("At once", text("max_in_flight")), SpreadGrain: text("spread_grain"), SpreadLimit: positive("At once in a cluster", text("spread_limit")),
		Reboot: rollout.RebootPolicy(text("reboot")), RebootTimeoutMinutes: positive("Reboot wait", text("reboot_timeout_minutes")),
		DrainHook: text("drain_hook"), HealthHook: text("health_hook"), UndrainHook: text("undrain_hook"),
		RestartServices: text("restart_services") == "yes", KeepVersions: text("keep_versions") == "yes"}
	if ids := strings.Fields(strings.ReplaceAll(text("canaries"), ",", " ")); len(ids) > 0 {
		options.Canaries = ids
	}
	for _, typed := range orderedIn(form) {
		options.GroupOrder = append(options.GroupOrder, int64(number(typed)))
	}
	if percent, isPercent := strings.CutSuffix(text("wave"), "%"); isPercent {
		options.WavePercent = positive("Wave", cmp.Or(percent, "%"))
	} else {
		options.WaveSize = positive("Wave", percent)
	}
	return options, err
}

// orderedIn returns the ids of a form's groups, without the places that were left empty.
func orderedIn(form url.Values) []string {
	return slicex.Filter(form["group_order"], func(id string) bool { return id != "" })
}

// hasOptions reports whether the form departs from the defaults, so that the fields should be in view.
func hasOptions(form url.Values) bool {
	options, err := ParseOptions(form)
	options.Reboot, options.RestartServices, options.KeepVersions = "", false, false
	return err != nil || !reflect.ValueOf(options).IsZero()
}

// OrderForm fills the confirmation's fields from options, with the start on the clocks of a zone.
func OrderForm(o rollout.Options, zone *time.Location) url.Values {
	form := OptionsForm(o)
	if form.Set("zone", zone.String()); o.StartAt != nil {
		form.Set("start_at", maintenance.WriteTime(*o.StartAt, zone))
	}
	if o.WindowID != 0 {
		form.Set("window_id", ui.ID(o.WindowID))
	}
	return form
}

// ParseOrder is ParseOptions for the confirmation, which also says when the rollout starts.
func ParseOrder(form url.Values) (rollout.Options, error) {
	options, err := ParseOptions(form)
	if err != nil {
		return options, err
	}
	options.OverrideReason = strings.TrimSpace(form.Get("override_reason"))
	if typed := strings.TrimSpace(form.Get("start_at")); typed != "" {
		start, err := maintenance.ReadTime(typed, form.Get("zone"))
		if err != nil {
			return options, err
		}
		options.StartAt = &start
	}
	if typed := form.Get("window_id"); typed != "" {
		if options.WindowID, err = strconv.ParseInt(typed, 10, 64); err != nil {
			return options, fault.New(fault.Invalid, "bad_options", "%.40q is not a whole number.", typed)
		}
	}
	return options, nil
}

func hasTiming(form url.Values) bool {
	return form.Get("window_id")+form.Get("start_at")+form.Get("override_reason") != ""
}

const describedIDs = 3

// DescribeScope says in a few words what a rollout is for.
func DescribeScope(scope rollout.Scope) string {
	text := scope.Kind().Title
	if scope.SecurityOnly {
		text = "Security updates"
	}
	if scope.Packages != nil {
		text += " of " + strings.Join(scope.Packages, ", ")
	}
	switch {
	case scope.Hold != nil:
		text += " " + firstNames(scope.Hold.Packages)
	case scope.Release != nil:
		text += " " + firstNames(scope.Release)
	case scope.GoBack != nil && scope.GoBack.Packages != nil:
		text += " on " + firstNames(scope.GoBack.Packages)
	case scope.ByID():
		text = "Fixes for " + fault.FirstNames(scope.IDs()[:min(len(scope.IDs()), describedIDs)], len(scope.IDs()))
	case scope.MinSeverity == advisory.Critical:
		text = "Critical fixes"
	case scope.MinSeverity != "":
		text = "Fixes rated " + scope.MinSeverity + " or worse"
	}
	if scope.MinAgeDays > 0 {
		text += ", once " + ui.Count(scope.MinAgeDays, "day") + " old"
	}
	if scope.Promotion != nil {
		text += ", as tested in " + strings.ToLower(Title(scope.Promotion.From))
	}
	if scope.WithoutRepositories != nil {
		text += ", without " + firstNames(scope.WithoutRepositories)
	}
	if scope.Full {
		text += "; may remove packages"
	}
	return text
}

// DescribeOptions says in a few sentences what OptionFields hold. It passes over what they leave to the defaults.
func DescribeOptions(o rollout.Options, groups []group.Choice) string {
	sentences := slicex.Filter([]string{describePace(o)}, func(sentence string) bool { return sentence != "" })
	if len(o.GroupOrder) > 0 {
		sentences = append(sentences, "In order: "+describeOrder(o, groups)+".")
	}
	if o.Reboot != "" {
		sentences = append(sentences, "Reboot: "+strings.ToLower(describeReboot(o.Reboot))+".")
	}
	if extras := describeExtras(o); extras != "" {
		sentences = append(sentences, extras)
	}
	if o.RebootTimeoutMinutes > 0 {
		sentences = append(sentences, "A reboot may take "+ui.Count(o.RebootTimeoutMinutes, "minute")+".")
	}
	if hooks := describeHooks(o); hooks != "" {
		sentences = append(sentences, "Hooks for "+hooks+".")
	}
	return cmp.Or(strings.Join(sentences, " "), "The defaults.")
}

func describePace(o rollout.Options) string {
	var steps, clauses, sentences []string
	switch {
	case len(o.Canaries) > 0 && o.Canary != nil && *o.Canary > len(o.Canaries):
		steps = append(steps, "a canary of "+ui.Number(*o.Canary)+" that includes "+strings.Join(o.Canaries, ", "))
	case len(o.Canaries) > 0:
		steps = append(steps, "a canary of "+strings.Join(o.Canaries, " and "))
	case o.Canary == nil:
	case *o.Canary > 0:
		steps = append(steps, "a canary of "+ui.Number(*o.Canary))
	case o.WaveSize+o.WavePercent == 0:
		clauses = append(clauses, "no canary")
	}
	if o.SoakMinutes > 0 {
		steps = append(steps, "a soak of "+ui.Count(o.SoakMinutes, "minute"))
	}
	switch {
	case o.WaveSize > 0:
		steps = append(steps, "waves of "+ui.Number(o.WaveSize))
	case o.WavePercent == 100 && len(o.GroupOrder) > 0:
		steps = append(steps, "one wave for each group")
	case o.WavePercent == 100:
		steps = append(steps, "one wave")
	case o.WavePercent > 0:
		steps = append(steps, fmt.Sprintf("waves of %d%%", o.WavePercent))
	}
	if steps != nil {
		clauses = append(clauses, strings.Join(steps, ", then "))
	}
	switch spread := fmt.Sprintf("%d for each value of %s", max(o.SpreadLimit, 1), o.SpreadGrain); {
	case o.MaxInFlight > 0 && o.SpreadGrain != "":
		clauses = append(clauses, "at most "+ui.Number(o.MaxInFlight)+" at once, and "+spread)
	case o.MaxInFlight > 0:
		clauses = append(clauses, "at most "+ui.Number(o.MaxInFlight)+" at once")
	case o.SpreadGrain != "":
		clauses = append(clauses, "at most "+spread)
	}
	if text := strings.Join(clauses, "; "); text != "" {
		sentences = append(sentences, prose.Capitalised(text)+".")
	}
	if o.FailureBudget != nil {
		sentences = append(sentences, "Pauses at "+ui.Count(*o.FailureBudget+1, "failure")+".")
	}
	return strings.Join(sentences, " ")
}

func describeOrder(o rollout.Options, groups []group.Choice) string {
	if len(o.GroupOrder) == 0 {
		return ""
	}
	return strings.Join(slicex.Map(o.GroupOrder, func(id int64) string { return groupName(groups, id) }), ", then ") + ", then any others"
}

func groupName(groups []group.Choice, id int64) string {
	for _, known := range groups {
		if known.ID == id {
			return known.Name
		}
	}
	return "a deleted group"
}

func describeReboot(policy rollout.RebootPolicy) string {
	return map[rollout.RebootPolicy]string{rollout.RebootNever: "Never", rollout.RebootIfNeeded: "If needed", rollout.RebootAlways: "Always"}[policy]
}

func describeExtras(o rollout.Options) string {
	var sentences []string
	if o.RestartServices {
		sentences = append(sentences, "Restarts the services that run old code.")
	}
	if o.KeepVersions {
		sentences = append(sentences, "Keeps the replaced versions.")
	}
	return strings.Join(sentences, " ")
}

func describeHooks(o rollout.Options) string {
	var parts []string
	for _, hook := range [][2]string{{"drain", o.DrainHook}, {"health", o.HealthHook}, {"undrain", o.UndrainHook}} {
		if hook[1] != "" {
			parts = append(parts, hook[0]+": "+hook[1])
		}
	}
	return strings.Join(parts, ", ")
}

func describeWindow(windows []maintenance.Window, id int64) string {
	for _, known := range windows {
		if known.ID == id {
			return known.Name + " (" + known.Schedule.String() + ")"
		}
	}
	return ""
}
