// Package searchapi serves the search over everything as JSON.
package searchapi

import (
	"context"
	"strconv"

	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/jobs"
	"github.com/saltern/saltern/internal/keys"
	"github.com/saltern/saltern/internal/patch"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/search"
	"github.com/saltern/saltern/internal/slicex"
	"github.com/saltern/saltern/internal/vulnerability"
	"github.com/saltern/saltern/web/api"
)

// SearchInput is a text to look for everywhere.
type SearchInput struct {
	Text string `query:"q" doc:"A minion search, a key's fingerprint, part of a group's or package's name, an advisory or CVE, a rollout's number or change reference, or a jid."`
}

// SearchMatch is one thing that a search found.
type SearchMatch struct {
	ID     string `json:"id" doc:"The minion's, key's or vulnerability's id, the group's or package's name, the rollout's number or the jid."`
	Master string `json:"master,omitempty"`
	Exact  bool   `json:"exact" doc:"The text is its whole name, number or change reference."`
}

// SearchMatches are the first matches of one kind, with the exact ones first.
type SearchMatches struct {
	Matches []SearchMatch `json:"matches"`
	More    bool          `json:"more" doc:"The kind's own list route finds further matches."`
}

// SearchResults hold nothing of a kind that the user may not view.
type SearchResults struct {
	Minions         SearchMatches `json:"minions"`
	Groups          SearchMatches `json:"groups"`
	Keys            SearchMatches `json:"keys"`
	Packages        SearchMatches `json:"packages"`
	Rollouts        SearchMatches `json:"rollouts"`
	Jobs            SearchMatches `json:"jobs"`
	Vulnerabilities SearchMatches `json:"vulnerabilities"`
	Mistake         *string       `json:"mistake" doc:"Why the text cannot be read as a minion search."`
}

// Handlers holds the services that the routes use.
type Handlers struct {
	Search search.Service
}

// Routes adds the operations.
func (h Handlers) Routes(r *api.Router) {
	api.Add(r, api.Get("/api/search", "search", "Find minions, groups, keys, packages, vulnerabilities, rollouts and jobs"), h.search)
}

func (h Handlers) search(ctx context.Context, actor permit.Actor, in *SearchInput) (*api.Response[SearchResults], error) {
	results, err := h.Search.Find(ctx, actor, in.Text)
	return api.Respond(SearchResults{
		Minions:         matchesOf(results.Minions, func(m fleet.Minion) SearchMatch { return SearchMatch{ID: m.ID, Master: m.Master} }),
		Groups:          matchesOf(results.Groups, func(g fleet.GroupSize) SearchMatch { return SearchMatch{ID: g.Name} }),
		Keys:            matchesOf(results.Keys, func(k keys.Key) SearchMatch { return SearchMatch{ID: k.ID, Master: k.Master} }),
		Packages:        matchesOf(results.Packages, func(p patch.Package) SearchMatch { return SearchMatch{ID: p.Name} }),
		Rollouts:        matchesOf(results.Rollouts, func(r rollout.Summary) SearchMatch { return SearchMatch{ID: strconv.FormatInt(r.ID, 10)} }),
		Jobs:            matchesOf(results.Jobs, func(j jobs.Job) SearchMatch { return SearchMatch{ID: j.JID, Master: j.Master} }),
		Vulnerabilities: matchesOf(results.Vulnerabilities, func(v vulnerability.Vulnerability) SearchMatch { return SearchMatch{ID: v.ID} }),
		Mistake:         api.Optional(results.Mistake),
	}, err)
}

func matchesOf[T any](found search.Matches[T], convert func(T) SearchMatch) SearchMatches {
	matches := slicex.Map(found.Items, convert)
	for i := range found.Exact {
		matches[i].Exact = true
	}
	return SearchMatches{matches, found.More}
}
