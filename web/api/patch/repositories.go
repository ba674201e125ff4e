package patchapi

import (
	"context"
	"time"

	"github.com/saltern/saltern/internal/patch"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/slicex"
	"github.com/saltern/saltern/web/api"
)

// RepositoryFilter selects repositories.
type RepositoryFilter struct {
	Search string `query:"q" doc:"Part of an id, a name or an address."`
	Show   string `query:"show" enum:"failing,expiring"`
	api.Paging
}

// RepositoryIdentity says which repository is meant.
type RepositoryIdentity struct {
	ID           string     `json:"id" doc:"What without_repositories of a rollout takes, and the filter repository of /api/patches."`
	Name         string     `json:"name"`
	URL          string     `json:"url" doc:"Credentials are masked."`
	Vendor       bool       `json:"vendor" doc:"It carries the vendor's own fixes, so no plan goes without it."`
	KeyExpiresAt *time.Time `json:"key_expires_at" doc:"Null if the key that signs it does not expire, or is not known."`
}

// MinionRepository is one that a minion uses.
type MinionRepository struct {
	RepositoryIdentity
	Problem *string `json:"problem" doc:"Why its last refresh failed."`
}

// Repository is what the minions said of one at their last good scans.
type Repository struct {
	RepositoryIdentity
	KeyExpiring bool                `json:"key_expiring" doc:"On some minion its key expires within 60 days, or has."`
	Minions     int                 `json:"minions"`
	Failing     int                 `json:"failing" doc:"On how many of those its last refresh failed."`
	Problems    []RepositoryProblem `json:"problems" doc:"Up to three of the reasons."`
}

// RepositoryProblem is why a repository fails.
type RepositoryProblem struct {
	Text    string `json:"text"`
	Minions int    `json:"minions"`
}

// EndingRelease is one whose end of life is within 180 days, or past.
type EndingRelease struct {
	Name       string    `json:"name" doc:"What the filter release of /api/patches takes."`
	SupportEnd time.Time `json:"support_end" doc:"The first moment without fixes."`
	Minions    int       `json:"minions"`
}

// RepositoryList is those of the minions that you may view: the failing ones first, then those whose keys expire.
type RepositoryList struct {
	Total        int             `json:"total"`
	Repositories []Repository    `json:"repositories"`
	Unreported   int             `json:"unreported" doc:"How many minions have named no repository, for want of a good scan by the current formula."`
	Releases     []EndingRelease `json:"ending_releases"`
}

func (h Handlers) repositoriesRoutes(r *api.Router) {
	api.Add(r, api.Get("/api/repositories", "list-repositories", "List the fleet's repositories, and the releases that end"),
		func(ctx context.Context, actor permit.Actor, in *RepositoryFilter) (*api.Response[RepositoryList], error) {
			list, err := h.Patch.Repositories(ctx, actor, patch.RepositoryQuery{Search: in.Search, Show: in.Show, Page: in.Page()})
			return api.Respond(RepositoryList{list.Matching, slicex.Map(list.Repositories, repositoryOf), list.Unreported,
				slicex.Map(list.Releases, func(r patch.EndingRelease) EndingRelease { return EndingRelease{r.Name, r.SupportEnd.UTC(), r.Minions} })}, err)
		})
}

func repositoryOf(r patch.Repository) Repository {
	return Repository{RepositoryIdentity{r.ID, r.Name, r.URL, r.Vendor, api.UTC(r.KeyExpires)}, r.KeyExpiring, r.Minions, r.Failing,
		slicex.Map(r.Problems, func(p patch.Problem) RepositoryProblem { return RepositoryProblem(p) })}
}

func minionRepositoryOf(r salt.Repository) MinionRepository {
	return MinionRepository{RepositoryIdentity{r.ID, r.Name, r.URL, r.Vendor, api.UTC(r.KeyExpires)}, api.Optional(r.Problem)}
}
