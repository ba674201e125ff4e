package patchapi

import (
	"context"
	"time"

	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/patch"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/slicex"
	"github.com/saltern/saltern/web/api"
)

// PackageFilter selects packages.
type PackageFilter struct {
	Search    string `query:"q" doc:"Part of a package's or source package's name, or a whole advisory or CVE id."`
	Version   string `query:"version" doc:"Only where exactly this version is installed."`
	OlderThan string `query:"older" doc:"Only where an older version is installed, by dpkg's or rpm's rules."`
	Show      string `query:"show" enum:"pending,security,not_fixed,not_known,fixed" doc:"The last three are for one package's minions."`
}

func (f PackageFilter) query(name string, paging api.Paging) patch.PackageQuery {
	return patch.PackageQuery{Search: f.Search, Name: name, Version: f.Version, OlderThan: f.OlderThan, Show: patch.Show(f.Show), Page: paging.Page()}
}

// PackageListInput selects, sorts and pages packages.
type PackageListInput struct {
	PackageFilter
	api.Paging
	Sort string `query:"sort" doc:"name, minions, pending or security, with a leading - for descending."`
}

// PackageInput names a package and selects its minions.
type PackageInput struct {
	Name string `path:"name"`
	PackageFilter
	api.Paging
}

// PackageTargetsInput selects packages to patch everywhere.
type PackageTargetsInput struct {
	Name string `query:"name" doc:"A package's exact name."`
	PackageFilter
}

// PackageSummary counts minions.
type PackageSummary struct {
	Name     string   `json:"name"`
	Sources  []string `json:"sources"`
	Minions  int      `json:"minions"`
	Pending  int      `json:"pending"`
	Security int      `json:"security"`
	PackageProgress
}

// PackageProgress accounts for every accepted minion that the user may view, whatever the filters.
type PackageProgress struct {
	NotFixed int `json:"not_fixed" doc:"Last seen with an update of it open, held or phased, or with it half-configured."`
	NotKnown int `json:"not_known" doc:"Without a scan that rules that out, with other packages half-configured, or waiting for a related package."`
	Fixed    int `json:"fixed" doc:"Up to date with it, or without it."`
}

// RelatedPackage is another name for what may be the same package.
type RelatedPackage struct {
	Name    string `json:"name"`
	Minions int    `json:"minions" doc:"How many minions wait for an update of it."`
}

// RelatedOf is the body for a related package.
func RelatedOf(related patch.Related) RelatedPackage { return RelatedPackage(related) }

// PackageList is the packages that match.
type PackageList struct {
	Total        int              `json:"total"`
	Packages     []PackageSummary `json:"packages"`
	EpochIgnored bool             `json:"epoch_ignored" doc:"older has no epoch, so the matching versions that have one count as newer."`
}

// InstalledVersion counts the minions that have a version.
type InstalledVersion struct {
	Version string `json:"version"`
	Scheme  string `json:"scheme" enum:"deb,rpm"`
	Minions int    `json:"minions"`
}

// CandidateVersion counts the minions that are offered a version.
type CandidateVersion struct {
	Version    string   `json:"version"`
	Scheme     string   `json:"scheme" enum:"deb,rpm"`
	Minions    int      `json:"minions"`
	Security   bool     `json:"security"`
	Advisories []string `json:"advisories"`
	CVEs       []string `json:"cves"`
}

// InstalledPackage is a package on a minion.
type InstalledPackage struct {
	Name    string `json:"name"`
	Arch    string `json:"arch"`
	Version string `json:"version"`
	Source  string `json:"source"`
}

// PackageHolder is a minion that has a package. Unless scan is ok, this is what it had at its last good scan.
type PackageHolder struct {
	ScanHealth
	Installed      []InstalledPackage `json:"installed"`
	Updates        []Update           `json:"updates"`
	Fix            string             `json:"fix" enum:"not_fixed,not_known,fixed"`
	HalfConfigured bool               `json:"half_configured"`
}

// PackageDetail is one package across the fleet, with its versions newest first.
type PackageDetail struct {
	api.RowStream
	Name       string             `json:"name"`
	Installed  []InstalledVersion `json:"installed"`
	Candidates []CandidateVersion `json:"candidates"`
	PackageProgress
	Related      []RelatedPackage `json:"related"`
	Total        int              `json:"total"`
	Minions      []PackageHolder  `json:"minions"`
	EpochIgnored bool             `json:"epoch_ignored"`
}

// PackageTarget is a minion on which a matching update is pending.
type PackageTarget struct {
	Master string `json:"master"`
	ID     string `json:"id"`
}

// PackageTargets are what a rollout needs to patch a search's packages everywhere.
type PackageTargets struct {
	Minions   []PackageTarget `json:"minions"`
	Packages  []string        `json:"packages"`
	OwnModule []PackageTarget `json:"own_module" doc:"Further matches, which can only be patched in full."`
}

// MinionInventory is what a minion has installed.
type MinionInventory struct {
	ScanHealth
	ReadAt   *time.Time         `json:"read_at"`
	Error    *string            `json:"error" doc:"Why the packages could not be read since."`
	Packages []InstalledPackage `json:"packages"`
}

func (h Handlers) packagesRoutes(r *api.Router) {
	api.Add(r, api.Get("/api/packages", "list-packages", "List packages"), h.listPackages)
	api.Add(r, api.Get("/api/packages/{name}", "get-package", "Get a package's versions and minions"), h.getPackage)
	api.Add(r, api.Get("/api/package-targets", "list-package-targets", "List every minion on which a search finds an update pending"), h.listPackageTargets)
	api.Add(r, api.Get("/api/minions/{id}/packages", "get-inventory", "List a minion's installed packages"), h.getInventory)
}

func (h Handlers) listPackages(ctx context.Context, actor permit.Actor, in *PackageListInput) (*api.Response[PackageList], error) {
	query := in.query("", in.Paging)
	query.Sort = in.Sort
	list, err := h.Patch.Packages(ctx, actor, query)
	return api.Respond(PackageList{list.Matching, slicex.Map(list.Packages, func(p patch.Package) PackageSummary {
		return PackageSummary{p.Name, p.Sources, p.Minions, p.Pending, p.Security, PackageProgress(p.Progress)}
	}), list.EpochIgnored}, err)
}

func (h Handlers) getPackage(ctx context.Context, actor permit.Actor, in *PackageInput) (*api.Response[PackageDetail], error) {
	spread, err := h.Patch.SpreadFigures(ctx, actor, in.query(in.Name, in.Paging))
	return api.Respond(PackageDetail{Name: in.Name, Total: spread.Matching, EpochIgnored: spread.EpochIgnored,
		PackageProgress: PackageProgress(spread.Progress), Related: slicex.Map(spread.Related, RelatedOf),
		Installed:  slicex.Map(spread.Installed, func(v patch.InstalledVersion) InstalledVersion { return InstalledVersion(v) }),
		Candidates: slicex.Map(spread.Candidates, func(v patch.CandidateVersion) CandidateVersion { return CandidateVersion(v) }),
		Minions:    []PackageHolder{},
		RowStream: api.Stream(ctx, "minions", func(write func(any) error) error {
			return h.Patch.EachHolder(ctx, spread, in.Page(), func(holder patch.Holder) error {
				return write(PackageHolder{healthOf(holder.Minion), slicex.Map(holder.Installed, installedOf), slicex.Map(holder.Updates, updateOf),
					string(holder.Fix), holder.HalfConfigured})
			})
		})}, err)
}

func (h Handlers) listPackageTargets(ctx context.Context, actor permit.Actor, in *PackageTargetsInput) (*api.Response[PackageTargets], error) {
	targets, err := h.Patch.Targets(ctx, actor, in.query(in.Name, api.Paging{}))
	targetOf := func(name fleet.Name) PackageTarget { return PackageTarget(name) }
	return api.Respond(PackageTargets{slicex.Map(targets.Minions, targetOf), api.OrEmpty(targets.Packages), slicex.Map(targets.OwnModule, targetOf)}, err)
}

func (h Handlers) getInventory(ctx context.Context, actor permit.Actor, in *api.MinionPath) (*api.Response[MinionInventory], error) {
	inventory, err := h.Patch.Inventory(ctx, actor, in.Name())
	return api.Respond(MinionInventory{healthOf(inventory.Minion), api.UTC(inventory.ReadAt), api.Optional(inventory.Error), slicex.Map(inventory.Packages, installedOf)}, err)
}

func installedOf(p salt.InstalledPackage) InstalledPackage {
	return InstalledPackage{p.Name, p.Arch, p.Version, p.Source}
}
