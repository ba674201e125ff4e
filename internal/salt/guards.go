package salt

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/slicex"
)

// MaxBatch is how many minions one apply may reach without AllowMoreThanEight.
const MaxBatch = 8

// Guard names one condition of a real apply.
type Guard string

// The guards. GuardReadOnly is met by having an Applier at all, and
// GuardRequest is checked by Applier.Clear alone.
const (
	GuardReadOnly        Guard = "read_only"
	GuardConfirm         Guard = "confirm_real_apply"
	GuardChangeReference Guard = "change_reference"
	GuardExactIDs        Guard = "exact_ids"
	GuardBatchSize       Guard = "more_than_eight_minions"
	GuardDryRun          Guard = "dry_run"
	GuardIdle            Guard = "run_in_progress"
	GuardRequest         Guard = "request"
)

// Refusal is one guard's objection.
type Refusal struct {
	Guard Guard
	// Minions are those at fault, or nil if the whole request is.
	Minions []string
	Message string
}

// GuardError holds every guard that refused. Nothing was sent.
type GuardError []Refusal

func (e GuardError) Error() string {
	messages := slicex.Map(e, func(refusal Refusal) string { return refusal.Message })
	return strings.Join(messages, " ")
}

// ApplyRequest is a real apply, with the evidence that it is safe.
type ApplyRequest struct {
	// JID comes from NewJID. Store it before the apply is sent.
	JID                string
	Minions            []string
	ChangeReference    string
	Confirmed          bool
	AllowMoreThanEight bool

	// DryRunPassed holds when each minion passed its dry run. A missing entry refuses.
	DryRunPassed map[string]time.Time
	// Running is a fresh answer from Reader.Running. A missing or failed entry refuses.
	Running Results[[]RunningJob]

	// Plan is exactly what to install. Nil is for a site's own state: no pillar
	// is sent, and the fields below are ignored.
	Plan []Change
	Mode string
	// Keep has the minion keep the packages that the plan replaces, to go back to. It takes ability.Remedy.
	Keep bool
	Sourcing
	Ticket
}

// CheckExactID returns why id cannot be patched, or nil.
func CheckExactID(id string) error {
	var fault string
	switch {
	case id == "":
		return errors.New("a minion id cannot be empty")
	case strings.ContainsAny(id, "*?[]"):
		fault = "a glob character"
	case strings.Contains(id, ","):
		fault = "a comma"
	case strings.ContainsFunc(id, unicode.IsSpace):
		fault = "whitespace"
	case !utf8.ValidString(id) || strings.ContainsFunc(id, func(r rune) bool { return !unicode.IsPrint(r) }):
		fault = "an invisible character"
	default:
		return nil
	}
	return fmt.Errorf("the id %q contains %s, so it could be mistaken for other minions and cannot be patched", id, fault)
}

func checkExactIDs(ids []string) error { return cmp.Or(slicex.Map(ids, CheckExactID)...) }

// CheckGuards returns every objection to req, or nil. A dry run counts for validity.
func CheckGuards(req ApplyRequest, now time.Time, validity time.Duration) GuardError {
	var refusals GuardError
	whole := func(guard Guard, failed bool, message string) {
		if failed {
			refusals = append(refusals, Refusal{Guard: guard, Message: message})
		}
	}
	ids := listTarget(req.Minions).IDs
	each := func(guard Guard, passes func(id string) bool, format string) {
		if faulty := slices.DeleteFunc(slices.Clone(ids), passes); len(faulty) > 0 {
			refusals = append(refusals, Refusal{Guard: guard, Minions: faulty, Message: fmt.Sprintf(format, nameSome(faulty))})
		}
	}

	whole(GuardConfirm, !req.Confirmed, "Confirm that this is a real apply.")
	whole(GuardChangeReference, !strings.ContainsFunc(req.ChangeReference, isVisible), "Give the reference of the approved change.")
	whole(GuardExactIDs, len(ids) == 0, "Name at least one minion.")
	each(GuardExactIDs, func(id string) bool { return CheckExactID(id) == nil },
		"An id with a glob character, a comma or whitespace cannot be patched: %s.")
	whole(GuardBatchSize, len(ids) > MaxBatch && !req.AllowMoreThanEight,
		fmt.Sprintf("This would patch %d minions at once. More than %d must be allowed explicitly.", len(ids), MaxBatch))
	each(GuardDryRun, func(id string) bool { return dryRunCounts(req.DryRunPassed[id], now, validity) },
		"No dry run has passed in the last "+inWords(validity)+" on %s.")
	each(GuardIdle, func(id string) bool { return isIdle(req.Running, id) },
		"A state run is in progress, or the minion did not say that it is idle: %s.")
	return refusals
}

func isVisible(r rune) bool { return unicode.IsPrint(r) && r != ' ' }

// dryRunCounts allows for a minute's difference between two processes' clocks.
func dryRunCounts(passed, now time.Time, validity time.Duration) bool {
	return !passed.IsZero() && now.Sub(passed) <= validity && passed.Sub(now) <= time.Minute
}

func isIdle(running Results[[]RunningJob], id string) bool {
	result, asked := running[id]
	return asked && result.Failure == nil && !slices.ContainsFunc(result.Value, RunningJob.IsStateRun)
}

func inWords(d time.Duration) string {
	if d > time.Minute && d%time.Minute == 0 {
		return fmt.Sprintf("%d minutes", d/time.Minute)
	}
	return d.String()
}

func nameSome(ids []string) string {
	const shown = 10
	return fault.FirstNames(ids[:min(len(ids), shown)], len(ids))
}
