package salt

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	jsonv2 "github.com/go-json-experiment/json"

	"github.com/saltern/saltern/internal/ability"
	"github.com/saltern/saltern/internal/callformat"
	"github.com/saltern/saltern/internal/slicex"
)

// The largest report that is read. The formula has the same counts.
const (
	MostStatusBytes            = 16 << 20
	mostInstalled, mostUpdates = 20_000, 5000
)

// PatchStatus is a minion's answer to the status function. A site's own
// function fills only the first group of fields, and leaves Contract 0.
type PatchStatus struct {
	// PendingUpgrades maps installable and kept-back packages to their candidate versions.
	PendingUpgrades map[string]string
	PendingCount    int
	KeptBack, Held  []string
	// KernelNeedsReboot is nil if the minion cannot tell.
	KernelNeedsReboot  *bool
	RebootRequiredFile bool
	LastUpgrade        *time.Time
	LastUpgradeSource  string

	Contract int
	// Unsupported, if set, is why the system cannot be scanned. No other field
	// means anything then: such a minion is not "0 pending".
	Unsupported    string
	Manager        string
	Packages       []PendingPackage
	FixSource      FixSource
	Release        Release
	KernelPin      KernelPin
	KernelRunning  string
	HalfConfigured []string
	ListsUpdated   *time.Time
	RebootReasons  []string
	BootID         string
	// StaleServices is nil if the minion cannot tell.
	StaleServices []string
	// StoppedServices are those that a run stopped, and that have not been up since.
	StoppedServices []string
	// StalePackages are those whose replaced files the services run. It is nil if the minion cannot tell.
	StalePackages []string
	// RebootOnlyServices are those of StaleServices that cannot be restarted.
	RebootOnlyServices []string
	// Holds are the packages that the manager keeps as they are, whoever asked it to.
	Holds []string
	// OldKernels are the releases that may be removed. With BootFull there is no room for another.
	OldKernels []string
	BootFull   bool
	// Interrupted says that the package database needs repair, even if nothing is half-configured.
	Interrupted bool
	// Repositories are the enabled ones.
	Repositories []Repository
	// Runs are the latest runs, newest first.
	Runs    []RunRecord
	Running bool
	// Digest stands for the whole report. An older formula leaves it empty.
	Digest        string
	InstalledHash string
	// Installed is nil if InstalledHash was among the known hashes.
	Installed []InstalledPackage
}

// FixSource says whether the vendor's fixes reach a minion. An older formula leaves it zero.
type FixSource struct {
	// State is "ok", "missing", "disabled", "empty" or "release_locked".
	State string
	// Subject is the repository that is wanted, or the newer release.
	Subject string
	// Extended says that a repository carries fixes past the release's end of life.
	Extended     bool
	Repositories []string
}

// Repository is one that a minion takes packages from.
type Repository struct {
	ID, Name, URL string
	// Vendor says that it carries the vendor's own fixes, so that no plan goes without it.
	Vendor bool
	// Problem is why its last refresh failed, if it did.
	Problem string
	// KeyExpires is nil if the key that signs it does not expire, or is not known.
	KeyExpires *time.Time
}

// Release is a minion's system as os-release names it, and the one that it derives from.
type Release struct {
	ID, Version string
	SupportEnd  string `json:"support_end"`
	BaseID      string `json:"base_id"`
	BaseVersion string `json:"base_version"`
}

// KernelPin is zero unless the minion boots Pinned whatever else is installed. Unused is a newer kernel, if there is one.
type KernelPin struct{ Pinned, Unused string }

// PendingPackage is one available update.
type PendingPackage struct {
	// Key is the name, or name:arch for a foreign architecture.
	Key, Name, Arch      string
	Installed, Candidate string
	Source, Origin       string
	// Security is "yes", "no" or "unknown".
	Security string
	// State is "installable", "kept_back", "held" or "phased".
	State string
	// Severity is "", "low", "moderate", "important" or "critical".
	Severity         string
	Advisories, CVEs []string
	// WithheldBy is the kind of setting that holds it back, such as "pin", and WithheldIn where that is set.
	WithheldBy string `json:"withheld_by"`
	WithheldIn string `json:"withheld_in"`
	// ReplacedBy is the package of another name that takes its place.
	ReplacedBy string `json:"replaced_by"`
}

// InstalledPackage is one installed package.
type InstalledPackage struct {
	Name, Arch, Version, Source string
	// SourceVersion is set where it is not Version. Stream is its module's, as name:stream.
	SourceVersion, Stream string
}

// RunRecord is a host's own record of an apply or a reboot.
type RunRecord struct {
	RunID string
	// Kind is "apply", "remedy", "hook" or "reboot".
	Kind string
	// State is "running", "succeeded", "failed", "refused" or "interrupted".
	State    string
	Message  string
	Started  time.Time
	Finished *time.Time
	Changes  []Change
	RunNotes
}

// Values of a RunRecord's Kind and State.
const (
	RunApply = "apply"

	RunRunning   = "running"
	RunSucceeded = "succeeded"
	RunRefused   = "refused"
)

// Can returns what the minion can do.
func (s PatchStatus) Can() ability.Set { return ability.Of(s.Contract) }

// RebootRequired reports whether the reboot file or the kernel asks for a reboot.
func (s PatchStatus) RebootRequired() bool {
	return s.RebootRequiredFile || (s.KernelNeedsReboot != nil && *s.KernelNeedsReboot)
}

// PatchingNeeded reports whether any update can be installed.
func (s PatchStatus) PatchingNeeded() bool {
	if len(slicex.Without(slices.Collect(maps.Keys(s.PendingUpgrades)), slices.Concat(s.KeptBack, s.Held))) > 0 {
		return true
	}
	// A count without names is still not clean.
	return s.PendingCount > len(s.PendingUpgrades)+len(s.KeptBack)
}

// PatchStatus calls patchreport.status. known lists the InstalledHash values
// whose packages the caller has already. If it is nil no argument is sent,
// which is what a site's own function expects.
func (r *Reader) PatchStatus(ctx context.Context, ids, known []string) (Results[PatchStatus], error) {
	return r.handle.patchStatus(ctx, DefaultStatusFunction, ids, known)
}

// PatchStatusIfUp is Scanner.PatchStatus for minions that may be restarting. It gives up on a silent one within seconds.
func (s *Scanner) PatchStatusIfUp(ctx context.Context, ids []string) (Results[PatchStatus], error) {
	return ask(ctx, s.handle, ids, statusCall(s.handle.master.config.StatusFunction, ids, nil), quickTimeout, unlessError(decodePatchStatus))
}

// StartPatchStatus is PatchStatus as a job, whose answers DecodePatchStatus reads.
func (r *Reader) StartPatchStatus(ctx context.Context, jid string, ids, known []string) (Submitted, error) {
	return r.handle.submit(ctx, jid, statusCall(DefaultStatusFunction, ids, known))
}

// StartInstalledPackages is InstalledPackages as a job, whose answers DecodeInstalledPackages reads.
func (r *Reader) StartInstalledPackages(ctx context.Context, jid string, ids []string) (Submitted, error) {
	return r.handle.submit(ctx, jid, callformat.Call{Client: callformat.LocalAsync, Target: listTarget(ids), Function: "pkg.list_pkgs"})
}

func (h *handle) patchStatus(ctx context.Context, function string, ids, known []string) (Results[PatchStatus], error) {
	return ask(ctx, h, ids, statusCall(function, ids, known), h.master.config.MinionTimeout, unlessError(decodePatchStatus))
}

func statusCall(function string, ids, known []string) callformat.Call {
	call := callformat.Call{Client: callformat.LocalAsync, Target: listTarget(ids), Function: function}
	if known != nil {
		call.Kwargs = map[string]any{"known": known}
	}
	return call
}

// DecodePatchStatus reads one minion's return of a status job.
func DecodePatchStatus(answer Return) Result[PatchStatus] {
	result := decodeJobAnswer(answer, decodePatchStatus)
	// A site's own function inherits the exit code of any command that it ran, which proves nothing.
	if result.Failure == nil && !result.Value.Can().OwnModule() && answer.markedFailed() {
		return Result[PatchStatus]{Failure: failure(NonzeroRetcode, answer.retcodeText())}
	}
	return result
}

// DecodeInstalledPackages reads one minion's return of pkg.list_pkgs.
func DecodeInstalledPackages(answer Return) Result[map[string]string] {
	result := decodeJobAnswer(answer, decodeVersions)
	if result.Failure == nil && len(result.Value) == 0 {
		result.Failure = wrongShape("it lists no packages")
	}
	if len(result.Value) > mostInstalled {
		return Result[map[string]string]{Failure: overLimit(mostInstalled, "installed packages")}
	}
	return result
}

func decodeJobAnswer[T any](answer Return, decodeShape decoder[T]) (result Result[T]) {
	result.Value, result.Failure = unlessError(decodeShape)(answer.Value)
	if result.Failure != nil && result.Failure.Kind == FalseResponse {
		// Only in a synchronous call does false stand for silence.
		result.Failure = failure(FalseResponse, "The minion answered false.")
	}
	return result
}

func decodePatchStatus(raw json.RawMessage) (PatchStatus, *Failure) {
	if len(raw) > MostStatusBytes {
		return PatchStatus{}, overLimit(MostStatusBytes>>20, "MiB")
	}
	fields, ok := decodeObject(raw)
	if !ok {
		return PatchStatus{}, wrongShape("it is not a patch status")
	}
	r := &fieldReader{fields: fields}
	// A site's own function may use these names for something else.
	contract, _ := decode[int](fields["contract"])
	if reason := fields.text("unsupported"); contract > 0 && reason != "" {
		return PatchStatus{Contract: contract, Unsupported: reason}, nil
	}
	status := PatchStatus{
		Contract:           contract,
		PendingUpgrades:    need[map[string]string](r, "pending_upgrades"),
		PendingCount:       need[int](r, "pending_count"),
		KeptBack:           need[[]string](r, "kept_back"),
		Held:               need[[]string](r, "held"),
		KernelNeedsReboot:  nullable[*bool](r, "kernelpkg_needs_reboot"),
		RebootRequiredFile: need[bool](r, "reboot_required_file"),
		LastUpgrade:        r.epoch("last_upgrade_epoch", nullable[*float64](r, "last_upgrade_epoch")),
		LastUpgradeSource:  nullable[string](r, "last_upgrade_source"),
	}
	r.require("pending_count", status.PendingCount > 0 || (status.PendingCount == 0 && !status.PatchingNeeded()))
	if contract > 0 {
		status.readFormulaFields(r)
	}
	switch {
	case r.bad != "":
		return PatchStatus{}, wrongShape("the field %s is missing or invalid", r.bad)
	case max(len(status.PendingUpgrades), len(status.Packages)) > mostUpdates:
		return PatchStatus{}, overLimit(mostUpdates, "pending updates")
	case len(status.Installed) > mostInstalled:
		return PatchStatus{}, overLimit(mostInstalled, "installed packages")
	}
	return status, nil
}

func overLimit(limit int, unit string) *Failure {
	return failure(UnexpectedShape, fmt.Sprintf("The minion's answer is over the limit of %d %s.", limit, unit))
}

func (s *PatchStatus) readFormulaFields(r *fieldReader) {
	s.Manager = need[string](r, "manager")
	s.Packages = need[[]PendingPackage](r, "packages")
	r.require("packages", !slices.ContainsFunc(s.Packages, func(p PendingPackage) bool { return p.Key == "" }))
	if s.Can().Has(ability.ShowEvidence) {
		s.FixSource, s.Release, s.KernelPin = need[FixSource](r, "fix_source"), need[Release](r, "release"), optional[KernelPin](r, "kernel_pin")
	}
	s.HalfConfigured = need[[]string](r, "half_configured")
	s.ListsUpdated = r.epoch("lists_updated_epoch", optional[*float64](r, "lists_updated_epoch"))
	s.RebootReasons = optional[[]string](r, "reboot_reasons")
	s.BootID, s.KernelRunning = optional[string](r, "boot_id"), optional[string](r, "kernel_running")
	s.StaleServices, s.StalePackages = optional[[]string](r, "stale_services"), optional[[]string](r, "stale_packages")
	s.RebootOnlyServices = optional[[]string](r, "reboot_only_services")
	s.Holds, s.OldKernels = optional[[]string](r, "holds"), optional[[]string](r, "old_kernels")
	s.BootFull, s.Interrupted = optional[bool](r, "boot_full"), optional[bool](r, "interrupted")
	for _, fields := range optional[[]object](r, "repositories") {
		repository, ok := decodeRepository(fields)
		r.require("repositories", ok)
		s.Repositories = append(s.Repositories, repository)
	}
	s.StoppedServices = optional[[]string](r, "stopped_services")
	s.Running = need[bool](r, "running")
	s.InstalledHash, s.Digest = optional[string](r, "installed_hash"), optional[string](r, "digest")

	for _, fields := range need[[]object](r, "runs") {
		run, ok := decodeRunRecord(fields)
		r.require("runs", ok)
		s.Runs = append(s.Runs, run)
	}
	if rows := r.fields["installed"]; rows != nil && !isNull(rows) {
		var ok bool
		s.Installed, ok = decodeInstalled(rows)
		r.require("installed", ok)
	}
}

// decodeInstalled reads rows of at least four strings, in which null stands for an empty one.
func decodeInstalled(rows json.RawMessage) ([]InstalledPackage, bool) {
	var table [][]string
	// This is most of what a scan returns, and encoding/json allocates twice as often for it.
	if isNull(rows) || jsonv2.Unmarshal(rows, &table, lenient()...) != nil {
		return nil, false
	}
	installed := make([]InstalledPackage, len(table))
	for i, cells := range table {
		if len(cells) < 4 {
			return nil, false
		}
		installed[i] = InstalledPackage{Name: cells[0], Arch: cells[1], Version: cells[2], Source: cells[3], SourceVersion: slicex.At(cells, 4), Stream: slicex.At(cells, 5)}
	}
	return installed, true
}

func decodeRepository(fields object) (Repository, bool) {
	r := &fieldReader{fields: fields}
	repository := Repository{
		ID: need[string](r, "id"), Name: optional[string](r, "name"), URL: optional[string](r, "url"),
		Vendor: optional[bool](r, "vendor"), Problem: optional[string](r, "problem"),
		KeyExpires: r.epoch("key_expires_epoch", optional[*float64](r, "key_expires_epoch")),
	}
	return repository, r.bad == "" && repository.ID != ""
}

func decodeRunRecord(fields object) (RunRecord, bool) {
	r := &fieldReader{fields: fields}
	run := RunRecord{
		RunID:    optional[string](r, "run_id"),
		Kind:     need[string](r, "kind"),
		State:    need[string](r, "state"),
		Message:  optional[string](r, "message"),
		Started:  *r.epoch("started_epoch", new(need[float64](r, "started_epoch"))),
		Finished: r.epoch("finished_epoch", optional[*float64](r, "finished_epoch")),
		RunNotes: readRunNotes(r),
	}
	changes, ok := decodeChanges(optional[object](r, "changes"))
	run.Changes = changes
	return run, ok && r.bad == ""
}
