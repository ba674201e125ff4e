package patch

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/index"
	"github.com/saltern/saltern/internal/patch/store"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/prose"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/slicex"
)

const (
	// KeyWarning and ReleaseWarning are how long ahead the expiry of a key, and a release's end of life, are pointed out.
	KeyWarning = 60 * 24 * time.Hour
	// ReleaseWarning is how long before its end of life a release is listed.
	ReleaseWarning = 180 * 24 * time.Hour
	// problemsKept is how many of a repository's distinct problems are listed.
	problemsKept = 3
)

// The values of RepositoryQuery.Show.
const (
	ShowFailing  = "failing"
	ShowExpiring = "expiring"
)

// RepositoryQuery selects repositories. Zero fields select everything.
type RepositoryQuery struct {
	// Search is part of an id, a name or an address.
	Search, Show string
	Page         postgres.Page
}

// Repository is what the minions in a user's view said of one at their last good scans.
type Repository struct {
	ID string
	// Name and URL are those that most of its minions give.
	Name, URL string
	// Vendor says that it carries the vendor's own fixes for some minion, so that no plan there goes without it.
	Vendor           bool
	Minions, Failing int
	// Problems are the commonest of the reasons why it fails.
	Problems []Problem
	// KeyExpires is the earliest on any minion. KeyExpiring says that this is near, or past.
	KeyExpires  *time.Time
	KeyExpiring bool
}

// Problem is why a repository fails, and on how many minions.
type Problem struct {
	Text    string
	Minions int
}

// EndingRelease is one whose end of life is near, or past.
type EndingRelease struct {
	Name string
	// SupportEnd is the first moment without fixes.
	SupportEnd time.Time
	Minions    int
}

// RepositoryList is a page of repositories: the failing ones first, then those whose keys expire.
type RepositoryList struct {
	Repositories []Repository
	// Matching obeys the whole query. The other counts ignore its Show.
	Matching, Total, Failing, Expiring int
	// Unreported counts the minions that have named no repository.
	Unreported int
	Releases   []EndingRelease
}

// Repositories lists those of the minions on which the actor holds view:inventory.
func (s *Service) Repositories(ctx context.Context, actor permit.Actor, query RepositoryQuery) (list RepositoryList, err error) {
	visible, err := s.fleet.Select(ctx, actor, fleet.Query{Patchable: true})
	if err != nil {
		return list, err
	}
	shown, known := map[string]func(Repository) bool{
		"": func(Repository) bool { return true }, ShowFailing: Repository.fails, ShowExpiring: Repository.expires}[query.Show]
	if !known {
		return list, fault.New(fault.Invalid, "unknown_filter", "There is no filter %q.", query.Show)
	}
	refs := index.Refs(visible.Refs())
	all, reported, err := s.repositoriesOn(ctx, refs)
	if err != nil {
		return list, err
	}
	search := strings.ToLower(strings.TrimSpace(query.Search))
	all = slicex.Filter(all, func(r Repository) bool { return strings.Contains(strings.ToLower(r.ID+"\n"+r.Name+"\n"+r.URL), search) })
	matching := slicex.Filter(all, shown)
	list = RepositoryList{Repositories: slicex.Page(matching, query.Page.Offset, query.Page.Limit), Matching: len(matching), Total: len(all),
		Failing: slicex.Count(all, Repository.fails), Expiring: slicex.Count(all, Repository.expires), Unreported: len(refs) - reported}
	releases, err := store.New(s.DB).ReleasesEnding(ctx, store.ReleasesEndingParams{Refs: refs, Before: s.Now().Add(ReleaseWarning)})
	if err != nil {
		return list, fmt.Errorf("list the releases that end: %w", err)
	}
	list.Releases = slicex.Map(releases, func(row store.ReleasesEndingRow) EndingRelease {
		return EndingRelease{row.Release, row.SupportEnd, int(row.Minions)}
	})
	return list, nil
}

func (r Repository) fails() bool   { return r.Failing > 0 }
func (r Repository) expires() bool { return r.KeyExpiring }

func (r Repository) urgency() int {
	return slices.Index([]bool{r.fails(), r.expires(), true}, true)
}

// repositoriesOn also returns how many of the minions have named any.
func (s *Service) repositoriesOn(ctx context.Context, refs []int64) (all []Repository, reported int, err error) {
	sets, err := store.New(s.DB).RepositorySets(ctx, refs)
	if err != nil {
		return nil, 0, fmt.Errorf("count the minions' repositories: %w", err)
	}
	minions := map[int32]int{}
	for _, set := range sets {
		for _, id := range set.RepositoryIds {
			minions[id] += int(set.Minions)
		}
		if len(set.RepositoryIds) > 0 {
			reported += int(set.Minions)
		}
	}
	commonestFirst := slices.SortedFunc(maps.Keys(minions), func(a, b int32) int { return cmp.Or(minions[b]-minions[a], cmp.Compare(a, b)) })
	rows, err := s.readRepositories(ctx, commonestFirst)
	if err != nil {
		return nil, 0, err
	}
	places, soon := map[string]int{}, s.Now().Add(KeyWarning)
	for _, id := range commonestFirst {
		// A row is missing if its minions have been scanned again meanwhile.
		if row, found := rows[id]; found {
			if _, seen := places[row.ID]; !seen {
				places[row.ID], all = len(all), append(all, Repository{ID: row.ID, Name: cmp.Or(row.Name, row.ID), URL: row.URL})
			}
			all[places[row.ID]].add(row, minions[id], soon)
		}
	}
	slices.SortFunc(all, func(a, b Repository) int {
		return cmp.Or(a.urgency()-b.urgency(), b.Failing-a.Failing, b.Minions-a.Minions, prose.CompareNames(a.ID, b.ID))
	})
	return all, reported, nil
}

// add counts in what some minions say.
func (r *Repository) add(said salt.Repository, minions int, soon time.Time) {
	r.Minions, r.Vendor = r.Minions+minions, r.Vendor || said.Vendor
	if said.KeyExpires != nil && (r.KeyExpires == nil || said.KeyExpires.Before(*r.KeyExpires)) {
		r.KeyExpires, r.KeyExpiring = said.KeyExpires, said.KeyExpires.Before(soon)
	}
	if said.Problem == "" {
		return
	}
	r.Failing += minions
	if at := slices.IndexFunc(r.Problems, func(p Problem) bool { return p.Text == said.Problem }); at >= 0 {
		r.Problems[at].Minions += minions
	} else if len(r.Problems) < problemsKept {
		r.Problems = append(r.Problems, Problem{said.Problem, minions})
	}
}

// Narrowing selects minions by what only their stored scans say. Zero fields select everything.
type Narrowing struct {
	RefreshFailed bool
	// Repository is the id of one that they use and, with Failing, that fails on them.
	Repository string
	Failing    bool
	// Release is the name of an EndingRelease.
	Release string
}

// Narrow returns the minions in the actor's view that a narrowing selects, or nil if it selects all.
func (s *Service) Narrow(ctx context.Context, actor permit.Actor, by Narrowing) ([]int64, error) {
	if by.Failing && by.Repository == "" {
		return nil, fault.New(fault.Invalid, "unknown_filter", "The filter failing needs a repository.")
	}
	if by == (Narrowing{}) {
		return nil, nil
	}
	visible, err := s.fleet.Select(ctx, actor, fleet.Query{Patchable: true})
	if err != nil {
		return nil, err
	}
	if by.RefreshFailed {
		visible = visible.With(fleet.RefreshFailed)
	}
	sets, queries := []*roaring.Bitmap{visible.Refs()}, store.New(s.DB)
	if by.Repository != "" {
		refs, err := queries.UsersOfRepository(ctx, store.UsersOfRepositoryParams{Key: postgres.Text(by.Repository), Failing: by.Failing})
		if err != nil {
			return nil, fmt.Errorf("find the minions of a repository: %w", err)
		}
		sets = append(sets, index.SetOf(refs...))
	}
	if by.Release != "" {
		refs, err := queries.UsersOfRelease(ctx, postgres.Text(by.Release))
		if err != nil {
			return nil, fmt.Errorf("find the minions of a release: %w", err)
		}
		sets = append(sets, index.SetOf(refs...))
	}
	return index.Refs(roaring.FastAnd(sets...)), nil
}
