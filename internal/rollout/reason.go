package rollout

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/saltern/saltern/internal/clean"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/salt"
)

const maxSubjectBytes, maxDetailBytes = 2000, 8000

// Code names a reason. Codes are stored and are public, so none is ever renamed.
type Code string

// Reason is one part of why a minion stands where it does.
type Reason struct {
	Code Code `json:"code"`
	// Subject fills the gap in the code's sentence.
	Subject string `json:"subject,omitempty"`
	// BusyWith fills it for a busy minion. Subject is then the holder of the package lock, if that is what it waits for.
	BusyWith Occupation `json:"busy_with,omitempty"`
	// Detail is what Salt, the minion or a person said. Nothing is decided by it.
	Detail string `json:"detail,omitempty"`
}

func because(code Code) Reason { return Reason{Code: code} }

func (r Reason) about(subject string) Reason {
	r.Subject = postgres.Clip(subject, maxSubjectBytes)
	return r
}

func (r Reason) saying(detail string) Reason {
	r.Detail = postgres.Clip(strings.TrimSpace(detail), maxDetailBytes)
	return r
}

// The codes.
const (
	Reported        Code = "reported"
	UpdatesLeft     Code = "updates_left"
	Unsupported     Code = "unsupported"
	NoAnswer        Code = "no_answer"
	NoDryRunResult  Code = "no_dry_run_result"
	DryRunTimeout   Code = "dry_run_timeout"
	NotSentAsDryRun Code = "not_sent_as_dry_run"
	DryRunChanged   Code = "dry_run_changed"
	LacksModules    Code = "lacks_modules"
	NoScan          Code = "no_scan"
	SiteState       Code = "site_state"
	RecheckFailed   Code = "recheck_failed"
	PlanOutdated    Code = "plan_outdated"
	WillBeSkipped   Code = "will_be_skipped"
	PlanGrew        Code = "plan_grew"
	AlreadyDone     Code = "already_installed"

	NeedsExcluded    Code = "needs_excluded"
	NotHeldBack      Code = "not_held_back"
	UntestedPlatform Code = "untested_platform"
	UnknownPlatform  Code = "unknown_platform"

	VersionGone     Code = "version_gone"
	NoRoom          Code = "no_room"
	DownloadDenied  Code = "download_denied"
	DownloadBusy    Code = "download_busy"
	DownloadTimeout Code = "download_timeout"

	BadID          Code = "bad_id"
	KeyNotAccepted Code = "key_not_accepted"
	KeyChanged     Code = "key_changed"
	OtherRollout   Code = "other_rollout"
	Locked         Code = "locked"
	WindowClosed   Code = "window_closed"
	NotChecked     Code = "not_checked"
	RunInProgress  Code = "run_in_progress"
	GroupsUnknown  Code = "groups_unknown"
	ExclusionAdded Code = "exclusion_added"
	HeldAgain      Code = "held_again"
	NeedsFormula   Code = "needs_formula"
	OldFormula     Code = "old_formula"
	ReadOnly       Code = "read_only"
	NoRebootNeeded Code = "no_reboot_needed"
	RebootedSince  Code = "rebooted_since"
	RebootBarred   Code = "never_rebooted"
	NotSent        Code = "not_sent"
	NotTargeted    Code = "not_targeted"

	Busy          Code = "busy"
	BusyTooLong   Code = "busy_too_long"
	SaltRefused   Code = "salt_refused"
	MinionRefused Code = "minion_refused"
	RanAsDryRun   Code = "ran_as_dry_run"
	RecordedAs    Code = "recorded_as"
	NeverStarted  Code = "never_started"
	NoResult      Code = "no_result"
	NotReadBack   Code = "not_read_back"
	CameLate      Code = "came_late"

	DrainFailed      Code = "drain_failed"
	StillPending     Code = "still_pending"
	HalfConfigured   Code = "half_configured"
	NotAsPlanned     Code = "not_as_planned"
	NotChanged       Code = "not_changed"
	ConfigsKept      Code = "configs_kept"
	ConfigsReplaced  Code = "configs_replaced"
	NotKept          Code = "not_kept"
	NoEffect         Code = "no_effect"
	NotRestarted     Code = "not_restarted"
	UnitsStopped     Code = "units_stopped"
	BootFull         Code = "boot_full"
	NeedsRepair      Code = "needs_repair"
	RepositoryFailed Code = "repository_failed"
	NotRebooted      Code = "not_rebooted"
	RebootTimeout    Code = "reboot_timeout"
	OldKernel        Code = "old_kernel"
	StillNeedsReboot Code = "still_needs_reboot"
	HealthFailed     Code = "health_failed"
	UndrainFailed    Code = "undrain_failed"

	Removed          Code = "removed"
	RolloutCancelled Code = "cancelled"
	RolloutDeclined  Code = "declined"
	Settled          Code = "settled"

	BackupMidTurn    Code = "backup_mid_turn"
	BackupNoRecord   Code = "backup_no_record"
	BackupDoubtful   Code = "backup_doubtful"
	BackupUnfinished Code = "backup_unfinished"
	BackupDone       Code = "backup_done"
	NeedsSettling    Code = "needs_settling"
)

// wording is how a code reads.
type wording struct {
	sentence string
	// meaning is for a code without a sentence of its own.
	meaning string
	// guard is the name under which it refuses a confirmation.
	guard salt.Guard
	// wait marks a reason that holds only until the minion moves on.
	wait    bool
	ownLine bool
	// explains means that the sentence says all that the detail does.
	explains bool
}

var wordings = map[Code]wording{
	Reported:        {meaning: "Salt or the minion said what the detail holds."},
	UpdatesLeft:     {meaning: "It lacks, or may lack, updates in the scope.", ownLine: true},
	Unsupported:     {sentence: "Left out. " + clean.Cause{Reason: clean.Unsupported}.String()},
	NoAnswer:        {sentence: "The minion did not answer."},
	NoDryRunResult:  {sentence: "No result of the dry run arrived."},
	DryRunTimeout:   {sentence: "The dry run did not finish in %s. Something may be holding the package lock."},
	NotSentAsDryRun: {sentence: "The master's record of this job does not show test=True, so it may have changed the minion. Check it."},
	DryRunChanged:   {sentence: "The dry run reports its changes as made, so it may have changed the minion. Check it."},
	LacksModules:    {sentence: "The minion lacks Saltern's modules. Retry once Patching shows it as set up.", explains: true},
	NoScan:          {sentence: "The dry run found nothing to install, but no scan could bear that out. Its page says why the scan failed."},
	SiteState:       {sentence: "This minion runs your site's own patch state, which cannot be narrowed, honour exclusions, switch to a full upgrade or reboot."},
	RecheckFailed:   {sentence: "The plan could not be rechecked."},
	PlanOutdated:    {sentence: "Plan outdated."},
	WillBeSkipped:   {sentence: "It will be skipped."},
	PlanGrew:        {sentence: "It would now change more than was reviewed."},
	AlreadyDone:     {sentence: "Its plan had been carried out by the time its turn came."},

	NeedsExcluded:    {sentence: "Its plan would change %s, which an exclusion covers."},
	NotHeldBack:      {sentence: "Its dry run would install %s, which is too new, even when told to leave that out."},
	UntestedPlatform: {sentence: "Nothing was tested on its release and architecture (%s), so it gets nothing."},
	UnknownPlatform:  {sentence: "Its grains do not give its release and architecture, so it gets nothing."},

	VersionGone:     {sentence: "The planned version of %s is no longer to be had. The rest of the plan goes in without it."},
	NoRoom:          {sentence: "It has no room to keep the packages until its turn."},
	DownloadDenied:  {sentence: "The master's ACL does not allow downloads ahead."},
	DownloadBusy:    {sentence: "It was busy with %s."},
	DownloadTimeout: {sentence: "The download did not finish in %s."},

	BadID:          {sentence: "An id with a glob character, a comma, whitespace or an invisible character could be mistaken for other minions, so %q cannot be patched."},
	KeyNotAccepted: {sentence: "Its key is no longer accepted."},
	KeyChanged:     {sentence: "The key of %s changed after the dry run.", guard: GuardKey},
	OtherRollout:   {sentence: "Another rollout is patching it, or has not settled it."},
	Locked:         {sentence: "Another rollout is working on %s, or has not settled it.", guard: salt.GuardIdle},
	WindowClosed:   {sentence: "Its window had closed by the time it was ready."},
	NotChecked:     {sentence: "Could not check that nothing is running on %s.", guard: salt.GuardIdle},
	RunInProgress:  {sentence: "A state run or a package transaction is in progress on %s.", guard: salt.GuardIdle},
	GroupsUnknown:  {sentence: "The grains of %s have not been read, so a freeze or an exclusion may bind it unseen.", guard: GuardGroups},
	ExclusionAdded: {sentence: "An exclusion that was added after the dry run covers part of the plan for %s.", guard: GuardExclusion},
	HeldAgain:      {sentence: "A hold that this release was to end has since been lifted or made anew."},
	NeedsFormula:   {sentence: "Reboots and hooks need Saltern's formula, which %s does not run. Leave such minions out, or choose neither.", guard: GuardFormula},
	OldFormula:     {sentence: "Restarting services and keeping versions need the current formula, which %s does not run. Leave such minions out, or choose neither.", guard: GuardFormula},
	ReadOnly:       {sentence: "This console runs with --read-only, so it cannot patch %s.", guard: salt.GuardReadOnly},
	NoRebootNeeded: {sentence: "It needed no reboot by the time its turn came."},
	RebootedSince:  {sentence: "It has rebooted since the dry run."},
	RebootBarred:   {sentence: "It was not rebooted: it is, or may be, in a group that rollouts never reboot."},
	NotSent:        {sentence: "Nothing was sent."},
	NotTargeted:    {sentence: "The master did not send it the job. Its key may have been removed."},

	Busy:          {sentence: "Waiting for %s.", wait: true, ownLine: true},
	BusyTooLong:   {sentence: "Nothing was changed: it waited too long for %s."},
	SaltRefused:   {sentence: "Salt turned the run down, because of %s."},
	MinionRefused: {sentence: "The minion refused the run and changed nothing."},
	RanAsDryRun:   {sentence: "It ran as a dry run, so nothing changed. Look for a test argument in its states."},
	RecordedAs:    {sentence: "The minion recorded the run as %s."},
	NeverStarted:  {sentence: "The run never started, and the minion would now refuse it as late."},
	NoResult:      {sentence: "No result of the %s arrived, so it may or may not have run. It will not be sent again.", wait: true},
	NotReadBack:   {sentence: "Salt reported success, but the minion's state could not be read back.", wait: true},
	CameLate:      {sentence: "The result of its %s came too late to go on."},

	DrainFailed:      {sentence: "The drain failed."},
	StillPending:     {sentence: "Salt reported success, but these are still pending: %s."},
	HalfConfigured:   {sentence: "Half-configured: %s."},
	NotAsPlanned:     {sentence: "Changed, but not as planned: %s."},
	NotChanged:       {sentence: "Planned, but not changed by this run: %s."},
	ConfigsKept:      {sentence: "Local configuration files were kept in place of new versions: %s.", ownLine: true},
	ConfigsReplaced:  {sentence: "rpm set these local configuration files aside as .rpmsave: %s.", ownLine: true},
	NotKept:          {sentence: "The old versions of these could not be kept: %s.", ownLine: true},
	NoEffect:         {sentence: "Salt reported success, but a scan does not bear that out for %s."},
	NotRestarted:     {sentence: "Its packages are changed, but restarting its services failed."},
	UnitsStopped:     {sentence: "Running before, but no longer: %s.", explains: true},
	BootFull:         {meaning: "Its /boot has no room for a kernel. The detail has the figures."},
	NeedsRepair:      {meaning: "Its package database needs a repair. The detail says why."},
	RepositoryFailed: {meaning: "A repository did not answer. The detail says which."},
	NotRebooted:      {sentence: "It was patched, but not rebooted; a reboot-only rollout can finish it."},
	RebootTimeout:    {sentence: "It has not come back with a new boot id in %s. The reboot will not be sent again.", wait: true},
	OldKernel:        {sentence: "It came back on an old kernel. Check its boot loader's default entry."},
	StillNeedsReboot: {sentence: "It has rebooted, but still needs a reboot."},
	HealthFailed:     {sentence: "The health check did not pass."},
	UndrainFailed:    {sentence: "It could not be undrained."},

	Removed:          {sentence: "Removed from the plan by %s."},
	RolloutCancelled: {sentence: "The rollout was cancelled before its turn."},
	RolloutDeclined:  {sentence: "The rollout was declined before its turn."},
	Settled:          {sentence: "Settled by %s:", ownLine: true},

	BackupMidTurn:    {sentence: "It was being worked on when the backup was made, and is sent nothing more.", wait: true},
	BackupNoRecord:   {sentence: "The database was restored, and your site's own patch state keeps no record of what it has run since the backup."},
	BackupDoubtful:   {sentence: "It was worked on after the backup was made, and may not have ended well."},
	BackupUnfinished: {sentence: "It was worked on after the backup was made, and nothing is sent twice. Check it, and plan again if need be."},
	BackupDone:       {sentence: "It had its turn after the backup was made, and its plan is carried out."},
	NeedsSettling:    {sentence: "Check it, and settle it."},
}

// Occupation is what keeps a minion busy.
type Occupation string

// The occupations.
const (
	PackageLock Occupation = "package_lock"
	AnotherRun  Occupation = "another_run"
	StateRun    Occupation = "state_run"
	OtherWork   Occupation = "other_work"
)

// occupationWords follow the subject.
var occupationWords = map[Occupation]string{
	PackageLock: ", which holds the package lock",
	AnotherRun:  "another run on the minion",
	StateRun:    "a state run on the minion, such as a highstate",
	OtherWork:   "a state run or a package transaction on the minion",
}

// Codes lists every code.
func Codes() []Code { return slices.Sorted(maps.Keys(wordings)) }

// Meaning describes a code for the API's reference.
func (c Code) Meaning() string {
	return cmp.Or(wordings[c].meaning, because(c).about("…").sentence())
}

func (c Code) hasSubject() bool { return strings.Contains(wordings[c].sentence, "%") }

func (r Reason) sentence() string {
	if r.Code.hasSubject() {
		return fmt.Sprintf(wordings[r.Code].sentence, r.Subject+occupationWords[r.BusyWith])
	}
	return wordings[r.Code].sentence
}

// Explanation says the minion's reasons in words.
func (h Host) Explanation() string { return h.words(false) }

// Message is Explanation with the names of guards and all that Salt said.
func (h Host) Message() string { return h.words(true) }

func (h Host) words(inFull bool) string {
	var text strings.Builder
	for i, reason := range h.Reasons {
		wording, words := wordings[reason.Code], reason.sentence()
		if reason.Code == UpdatesLeft {
			words = h.Shortfall.String()
		}
		if reason.Code == VersionGone && h.Shortfall.Packages(salt.LeftGone) != nil {
			continue // UpdatesLeft names them
		}
		if inFull || !wording.explains {
			words += " " + reason.Detail
		}
		if words = strings.TrimSpace(words); inFull && wording.guard != "" {
			words += " [" + string(wording.guard) + "]"
		}
		separator := " "
		if wording.ownLine || i > 0 && wordings[h.Reasons[i-1].Code].ownLine {
			separator = "\n"
		}
		text.WriteString(separator + words)
	}
	return strings.TrimSpace(text.String())
}

func inMinutes(span time.Duration) string {
	if span < 2*time.Minute {
		return span.String()
	}
	return fmt.Sprintf("%.0f minutes", span.Minutes())
}
