// Package search looks for one text among minions, groups, keys, packages, vulnerabilities, rollouts and jobs.
package search

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/jobs"
	"github.com/saltern/saltern/internal/keys"
	"github.com/saltern/saltern/internal/patch"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/prose"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/slicex"
	"github.com/saltern/saltern/internal/vulnerability"
)

const (
	// Limit is the most matches of one kind that a search returns.
	Limit     = 8
	maxLength = 1000
)

// Service asks the other services, each of which keeps to the actor's rights.
type Service struct {
	Fleet    *fleet.Service
	Keys     *keys.Service
	Patch    *patch.Service
	Rollouts *rollout.Service
	Jobs     *jobs.Service

	Vulnerabilities *vulnerability.Service
}

// Matches are the first things of one kind that a search found.
type Matches[T any] struct {
	// Items starts with the Exact ones, which have the text as their whole name.
	Items []T
	Exact int
	// More says that there are further matches.
	More bool
}

// Results hold nothing of a kind that the actor may not view.
type Results struct {
	Text    string
	Minions Matches[fleet.Minion]
	Groups  Matches[fleet.GroupSize]
	// Keys are found only by fingerprint.
	Keys     Matches[keys.Key]
	Packages Matches[patch.Package]
	Rollouts Matches[rollout.Summary]
	Jobs     Matches[jobs.Job]
	// Vulnerabilities that no minion has are found only by their whole id. Unlisted says why a CVE was not found.
	Vulnerabilities Matches[vulnerability.Vulnerability]
	Unlisted        string
	// Mistake says why the text cannot be read as a minion search, if it cannot.
	Mistake string
}

// Exact counts the things that have the text as their whole name.
func (r Results) Exact() int {
	return r.Minions.Exact + r.Groups.Exact + r.Packages.Exact + r.Vulnerabilities.Exact + r.Rollouts.Exact + r.Jobs.Exact
}

// Empty reports whether nothing was found.
func (r Results) Empty() bool {
	return len(r.Minions.Items)+len(r.Groups.Items)+len(r.Keys.Items)+len(r.Packages.Items)+len(r.Vulnerabilities.Items)+len(r.Rollouts.Items)+len(r.Jobs.Items) == 0
}

// Find searches every kind that the actor may view. An empty text finds nothing.
func (s Service) Find(ctx context.Context, actor permit.Actor, text string) (Results, error) {
	results := Results{Text: strings.TrimSpace(postgres.Text(text))}
	if utf8.RuneCountInString(results.Text) > maxLength {
		return Results{}, fault.New(fault.Invalid, "search_too_long", "A search has at most %d characters.", maxLength)
	}
	for _, kind := range []struct {
		right permit.Right
		find  func(context.Context, permit.Actor, *Results) error
	}{
		{permit.ViewMinion, s.findMinions}, {permit.ViewMinion, s.findGroups}, {permit.ViewKey, s.findKeys},
		{permit.ViewInventory, s.findPackages}, {permit.ViewInventory, s.findVulnerabilities},
		{permit.ViewRollout, s.findRollouts}, {permit.ViewJob, s.findJobs},
	} {
		if results.Text == "" || !actor.CanSome(kind.right) {
			continue
		}
		if err := kind.find(ctx, actor, &results); err != nil {
			return Results{}, err
		}
	}
	return results, nil
}

// firstPage has one row over the limit, which tells whether there are more.
func firstPage() postgres.Page { return postgres.Page{Limit: Limit + 1} }

// gather puts the exact matches before the others, and leaves out those that key shows to be repeats.
func gather[T any, K comparable](exact, others []T, key func(T) K) Matches[T] {
	items := slices.Clone(exact)
	for _, other := range others {
		if !slices.ContainsFunc(exact, func(item T) bool { return key(item) == key(other) }) {
			items = append(items, other)
		}
	}
	return Matches[T]{Items: items[:min(len(items), Limit)], Exact: min(len(exact), Limit), More: len(items) > Limit}
}

func (s Service) findMinions(ctx context.Context, actor permit.Actor, results *Results) error {
	list := func(search string) ([]fleet.Minion, error) {
		minions, err := s.Fleet.List(ctx, actor, fleet.Query{Search: search, Page: firstPage()})
		if err != nil && fault.From(err).Code == fleet.BadSearch {
			results.Mistake = fault.From(err).Message
			return nil, nil
		}
		return minions, err
	}
	exact, err := list("id:" + fleet.Quote(results.Text))
	if err != nil {
		return err
	}
	others, err := list(results.Text)
	results.Minions = gather(exact, others, func(minion fleet.Minion) int64 { return minion.Ref })
	return err
}

func (s Service) findGroups(ctx context.Context, actor permit.Actor, results *Results) error {
	groups, err := s.Fleet.GroupSizes(ctx, actor, permit.ViewMinion)
	text := strings.ToLower(prose.OneLine(results.Text))
	exact := slicex.Filter(groups, func(group fleet.GroupSize) bool { return strings.ToLower(group.Name) == text })
	others := slicex.Filter(groups, func(group fleet.GroupSize) bool { return strings.Contains(strings.ToLower(group.Name), text) })
	results.Groups = gather(exact, others, func(group fleet.GroupSize) int64 { return group.ID })
	return err
}

func (s Service) findKeys(ctx context.Context, actor permit.Actor, results *Results) error {
	if !fleet.IsFingerprint(results.Text) {
		return nil
	}
	found, err := s.Keys.List(ctx, actor, keys.Query{Search: results.Text, Page: firstPage()})
	results.Keys = gather(nil, found, keys.Key.Selector)
	return err
}

func (s Service) findPackages(ctx context.Context, actor permit.Actor, results *Results) error {
	others, err := s.Patch.Packages(ctx, actor, patch.PackageQuery{Search: results.Text, Page: firstPage()})
	if fault.Is(err, fault.Invalid) || err == nil && len(others.Packages) == 0 {
		return nil
	}
	if err != nil {
		return err
	}
	exact, err := s.Patch.Packages(ctx, actor, patch.PackageQuery{Name: results.Text, Page: firstPage()})
	results.Packages = gather(exact.Packages, others.Packages, func(found patch.Package) string { return found.Name })
	return err
}

func (s Service) findVulnerabilities(ctx context.Context, actor permit.Actor, results *Results) error {
	if !actor.CanSome(permit.ViewMinion) || len(results.Text) > vulnerability.MaxSearchLength {
		return nil
	}
	// An id that was pasted from a mail or a PDF may have spaces beside, or in place of, its hyphens.
	id := strings.Join(strings.FieldsFunc(vulnerability.Spell(results.Text), func(r rune) bool { return r == '-' || unicode.IsSpace(r) }), "-")
	exact, err := s.Vulnerabilities.Get(ctx, actor, id, "")
	switch {
	case err == nil:
		results.Vulnerabilities = Matches[vulnerability.Vulnerability]{Items: []vulnerability.Vulnerability{exact.Vulnerability}, Exact: 1}
		return nil
	case !fault.Is(err, fault.NotFound):
		return err
	case vulnerability.IsCVE(id):
		results.Unlisted = fault.From(err).Message
	}
	others, err := s.Vulnerabilities.List(ctx, actor, vulnerability.Query{Filter: vulnerability.Filter{Search: results.Text, Page: firstPage()}})
	results.Vulnerabilities = gather(nil, others.Vulnerabilities, func(found vulnerability.Vulnerability) string { return found.ID })
	return err
}

func (s Service) findRollouts(ctx context.Context, actor permit.Actor, results *Results) error {
	exact, err := s.Rollouts.List(ctx, actor, rollout.Query{Search: results.Text, Whole: true, Page: firstPage()})
	if err != nil {
		return err
	}
	others, err := s.Rollouts.List(ctx, actor, rollout.Query{Search: results.Text, Page: firstPage()})
	results.Rollouts = gather(exact, others, func(summary rollout.Summary) int64 { return summary.ID })
	return err
}

// jidPart is a jid from its date on. Other texts are not worth a pass over every job.
var jidPart = regexp.MustCompile(`^\d{8,}(_\d+)?$`)

func (s Service) findJobs(ctx context.Context, actor permit.Actor, results *Results) error {
	if !jidPart.MatchString(results.Text) {
		return nil
	}
	var others []jobs.Job
	exact, err := s.Jobs.List(ctx, actor, jobs.Query{Name: jobs.Name{JID: results.Text}, WithRoutine: true, Page: firstPage()})
	if err == nil && len(exact) == 0 {
		others, err = s.Jobs.List(ctx, actor, jobs.Query{Search: results.Text, Page: firstPage()})
	}
	results.Jobs = gather(exact, others, func(job jobs.Job) jobs.Name { return job.Name })
	return err
}
