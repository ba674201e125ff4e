package patchapi

import (
	"context"
	"time"

	"github.com/saltern/saltern/internal/clean"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/patch"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/slicex"
	"github.com/saltern/saltern/internal/vulnerability"
	"github.com/saltern/saltern/web/api"
	fleetapi "github.com/saltern/saltern/web/api/fleet"
)

// ScanHealth says how far a minion's figures can be trusted.
type ScanHealth struct {
	ID          string     `json:"id"`
	Master      string     `json:"master"`
	Scan        string     `json:"scan" enum:"ok,stale,failed,unsupported,unknown"`
	ScannedAt   *time.Time `json:"scanned_at"`
	FailureKind *string    `json:"failure_kind" doc:"Why the scan failed, such as not_returned. It is setting_up while the minion is being set up, and setup_failed if that failed."`
	FailureText *string    `json:"failure_text"`
	NeedsSetup  bool       `json:"needs_setup"`
	Clean       bool       `json:"clean" doc:"True only on positive evidence that the minion lacks nothing."`
	Reasons     []Cause    `json:"reasons" doc:"Why it is not clean, the most telling first."`
}

// Cause is one reason why a minion is not clean.
type Cause struct {
	Reason  string  `json:"reason" doc:"A stable code, such as source_missing."`
	Subject *string `json:"subject" doc:"The repository, release or kernel that it is about."`
	Text    string  `json:"text"`
	Remedy  string  `json:"remedy"`
}

// CauseOf is the body for a cause.
func CauseOf(cause clean.Cause) Cause {
	return Cause{string(cause.Reason), api.Optional(cause.Subject), cause.Sentence(), cause.Remedy()}
}

// PatchFigures are null unless they come from a good scan.
type PatchFigures struct {
	PendingCount    *int       `json:"pending_count"`
	SecurityCount   *int       `json:"security_count" doc:"Null if it is not known, and in place of 0 if fixes are withheld or would go unseen."`
	RebootRequired  *bool      `json:"reboot_required"`
	PatchingNeeded  *bool      `json:"patching_needed"`
	NeedsAttention  *bool      `json:"needs_attention"`
	KeptBackCount   *int       `json:"kept_back_count"`
	HeldCount       *int       `json:"held_count"`
	WithheldCount   *int       `json:"withheld_count" doc:"The held updates that are, or may be, security ones."`
	OldestPendingAt *time.Time `json:"oldest_pending_at"`
	LastUpgradeAt   *time.Time `json:"last_upgrade_at"`
	ListsUpdatedAt  *time.Time `json:"lists_updated_at"`
	StaleLists      *bool      `json:"stale_lists" doc:"The package lists are too old to prove that nothing is pending."`
	RestartRequired *bool      `json:"restart_required" doc:"Some service runs old code, or was left stopped by a run. Null if the host cannot tell."`
	BootFull        *bool      `json:"boot_full" doc:"/boot has no room for another kernel."`
}

// PatchNotes hold whatever the scan's health.
type PatchNotes struct {
	OwnModule    bool     `json:"own_module" doc:"A site's own status function answered."`
	Refreshing   bool     `json:"refreshing"`
	RefreshError *string  `json:"refresh_error" doc:"Why the latest refresh of the package lists failed."`
	Excluded     []string `json:"excluded" doc:"The pending packages that exclusions keep out of rollouts."`
}

// PatchDetails are the figures with the packages behind them.
type PatchDetails struct {
	PatchFigures
	PendingUpgrades map[string]string  `json:"pending_upgrades" doc:"Package to new version."`
	KeptBack        []string           `json:"kept_back"`
	Held            []string           `json:"held"`
	HalfConfigured  []string           `json:"half_configured"`
	RebootReasons   []string           `json:"reboot_reasons"`
	StaleServices   []string           `json:"stale_services" doc:"Null if the host cannot tell."`
	RebootOnly      []string           `json:"reboot_only_services" doc:"Those of stale_services that cannot be restarted, or are on the never-restart list."`
	Stopped         []string           `json:"stopped_services" doc:"Those of stale_services that a run has left down."`
	Interrupted     bool               `json:"interrupted" doc:"The package database needs repair, even if nothing is half-configured."`
	Holds           []string           `json:"holds" doc:"The packages that the package manager keeps as they are, whether or not they have updates."`
	OldKernels      []string           `json:"old_kernels" doc:"The releases that may be removed."`
	Repositories    []string           `json:"repositories"`
	Sources         []MinionRepository `json:"sources" doc:"The enabled repositories as the package manager is set up, with their health."`
	Updates         []Update           `json:"updates"`
}

// Update is a newer version of a package.
type Update struct {
	Package         string    `json:"package"`
	Installed       *string   `json:"installed"`
	Candidate       string    `json:"candidate"`
	Security        string    `json:"security" enum:"yes,no,unknown"`
	State           string    `json:"state" enum:"installable,kept_back,held,phased"`
	FirstSeenAt     time.Time `json:"first_seen_at"`
	Source          *string   `json:"source"`
	Origin          *string   `json:"origin"`
	Severity        *string   `json:"severity"`
	Advisories      []string  `json:"advisories"`
	CVEs            []string  `json:"cves"`
	WithheldBy      *string   `json:"withheld_by" doc:"The kind of setting on the minion that holds it back, such as hold or pin."`
	WithheldIn      *string   `json:"withheld_in" doc:"The file or repository that has that setting."`
	ReplacedBy      *string   `json:"replaced_by" doc:"The package of another name that takes its place."`
	ExcludedBy      *string   `json:"excluded_by" doc:"The pattern that keeps it out of rollouts."`
	ExclusionReason *string   `json:"exclusion_reason"`
}

// LastGood is what the last good scan found.
type LastGood struct {
	ScannedAt time.Time `json:"scanned_at"`
	PatchDetails
}

// PatchStatus is one minion's patch status.
type PatchStatus struct {
	ScanHealth
	PatchDetails
	PatchNotes
	LastGood *LastGood `json:"last_good" doc:"Set only when scan is not ok."`
}

// PatchSummary is a row of the Patching page.
type PatchSummary struct {
	ScanHealth
	PatchFigures
	PatchNotes
}

// PatchFilter selects accepted minions.
type PatchFilter struct {
	fleetapi.MinionFilter
	Refresh    string `query:"refresh" enum:"failed"`
	Repository string `query:"repository" doc:"Only those that use the repository with this id."`
	Failing    bool   `query:"failing" doc:"Only those on which that repository fails."`
	Release    string `query:"release" doc:"Only those that run this release, as /api/repositories names it."`
}

// StartedState says which minions were sent a state.
type StartedState struct {
	Count int      `json:"count"`
	Busy  []string `json:"busy" doc:"Those left out because a rollout is working on them."`
}

// PatchList is the accepted minions that match.
type PatchList struct {
	api.RowStream
	Total   int            `json:"total"`
	Minions []PatchSummary `json:"minions"`
}

// Selection names minions.
type Selection struct {
	MinionIDs []string `json:"minion_ids" nullable:"false"`
}

// SelectionInput is a request about some minions.
type SelectionInput struct {
	api.Master
	Body Selection
}

func (h Handlers) patchesRoutes(r *api.Router) {
	api.Add(r, api.Get("/api/patches", "list-patches", "List the patch status of accepted minions"), h.listPatches)
	api.Add(r, api.Get("/api/patches/{id}", "get-patches", "Get a minion's patch status"), h.getPatches)
	api.Add(r, api.Post("/api/scans", "request-scan", "Scan minions now").Accepted(),
		func(ctx context.Context, actor permit.Actor, in *SelectionInput) (*api.None, error) {
			return nil, h.Patch.RequestScan(ctx, actor, in.Named(in.Body.MinionIDs))
		})
	api.Add(r, api.Post("/api/setups", "set-up", "Send minions Saltern's modules").Accepted(),
		func(ctx context.Context, actor permit.Actor, in *SelectionInput) (*api.None, error) {
			return nil, h.Patch.SetUp(ctx, actor, in.Named(in.Body.MinionIDs))
		})
	api.Add(r, api.Post("/api/refreshes", "refresh-lists", "Refresh minions' package lists").Accepted(),
		func(ctx context.Context, actor permit.Actor, in *SelectionInput) (*api.Response[StartedState], error) {
			started, err := h.Patch.Refresh(ctx, actor, in.Named(in.Body.MinionIDs))
			return api.Respond(StartedState{started.Count, api.OrEmpty(started.Busy)}, err)
		})
}

func (h Handlers) listPatches(ctx context.Context, actor permit.Actor, in *PatchFilter) (_ *api.Response[PatchList], err error) {
	query := in.Query()
	query.Patchable = true
	query.Refs, err = h.Patch.Narrow(ctx, actor, patch.Narrowing{RefreshFailed: in.Refresh != "", Repository: in.Repository, Failing: in.Failing, Release: in.Release})
	if err != nil {
		return nil, err
	}
	found, err := h.Fleet.Select(ctx, actor, query)
	rows := api.Stream(ctx, "minions", func(write func(any) error) error {
		for minions := range found.Batches(query.Page) {
			notes, err := h.Patch.Notes(ctx, actor, minions)
			if err != nil {
				return err
			}
			for _, minion := range minions {
				summary := PatchSummary{ScanHealth: healthOf(minion), PatchNotes: notesOf(minion, notes[minion.Ref])}
				if minion.Scan == fleet.ScanOK {
					summary.PatchFigures = figuresOf(minion)
				}
				if err := write(summary); err != nil {
					return err
				}
			}
		}
		return nil
	})
	return api.Respond(PatchList{rows, found.Counts.Matching, []PatchSummary{}}, err)
}

func (h Handlers) getPatches(ctx context.Context, actor permit.Actor, in *api.MinionPath) (*api.Response[PatchStatus], error) {
	report, err := h.Patch.Report(ctx, actor, in.Name())
	if err != nil {
		return nil, err
	}
	minion := report.Minion
	exposure, err := h.Vulnerabilities.Report(ctx, actor, minion, vulnerability.Filter{Page: postgres.Page{Limit: 1}})
	exposure.Rate(report.Updates)
	status := PatchStatus{ScanHealth: healthOf(minion), PatchNotes: notesOf(minion, report.Notes), PatchDetails: detailsOf(patch.Report{}, PatchFigures{})}
	switch {
	case minion.Scan == fleet.ScanOK:
		status.PatchDetails = detailsOf(report, figuresOf(minion))
	case minion.GoodAt != nil:
		status.LastGood = &LastGood{minion.GoodAt.UTC(), detailsOf(report, figuresOf(minion))}
	}
	return api.Respond(status, err)
}

func healthOf(m fleet.Minion) ScanHealth {
	return ScanHealth{m.ID, m.Master, string(m.Scan), api.UTC(m.ScannedAt), api.Optional(m.FailureKind), api.Optional(m.FailureText), m.NeedsSetup,
		m.Verdict.Clean(), slicex.Map(m.Causes(), CauseOf)}
}

func figuresOf(m fleet.Minion) PatchFigures {
	var restart *bool
	if m.StaleServices >= 0 {
		restart = new(m.StaleServices > 0)
	}
	return PatchFigures{&m.PendingCount, m.SecurityCount, &m.RebootRequired, &m.PatchingNeeded, &m.NeedsAttention,
		&m.KeptBackCount, &m.HeldCount, &m.WithheldCount, api.UTC(m.OldestPending), api.UTC(m.LastUpgrade), api.UTC(m.ListsUpdated), &m.StaleLists, restart, &m.BootFull}
}

func notesOf(minion fleet.Minion, notes patch.Notes) PatchNotes {
	return PatchNotes{minion.Can.OwnModule(), notes.Refreshing, api.Optional(notes.RefreshError), slicex.Map(notes.Excluded, func(u patch.Update) string { return u.Package })}
}

func detailsOf(report patch.Report, figures PatchFigures) PatchDetails {
	details := PatchDetails{PatchFigures: figures, PendingUpgrades: map[string]string{}, KeptBack: api.OrEmpty(report.KeptBack),
		Held: api.OrEmpty(report.Held), HalfConfigured: api.OrEmpty(report.HalfConfigured), RebootReasons: api.OrEmpty(report.RebootReasons),
		RebootOnly: api.OrEmpty(report.RebootOnly), Stopped: api.OrEmpty(report.Stopped),
		Interrupted: report.Interrupted, Holds: api.OrEmpty(report.Holds), OldKernels: api.OrEmpty(report.OldKernels),
		Repositories: api.OrEmpty(report.Repositories), Sources: slicex.Map(report.Sources, minionRepositoryOf)}
	details.StaleServices, details.Updates = report.StaleServices, slicex.Map(report.Updates, updateOf)
	for _, update := range report.Updates {
		if update.Pending() {
			details.PendingUpgrades[update.Package] = update.Candidate
		}
	}
	return details
}

func updateOf(u patch.Update) Update {
	update := Update{Package: u.Package, Installed: api.Optional(u.Installed), Candidate: u.Candidate, Security: u.Security, State: u.State,
		FirstSeenAt: u.Since.UTC(), Source: api.Optional(u.Source), Origin: api.Optional(u.Origin), Severity: api.Optional(u.Severity),
		Advisories: api.OrEmpty(u.Advisories), CVEs: api.OrEmpty(u.CVEs),
		WithheldBy: api.Optional(u.WithheldBy), WithheldIn: api.Optional(u.WithheldIn), ReplacedBy: api.Optional(u.ReplacedBy)}
	if u.ExcludedBy != nil {
		update.ExcludedBy, update.ExclusionReason = &u.ExcludedBy.Pattern, &u.ExcludedBy.Reason
	}
	return update
}
