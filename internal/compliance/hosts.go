package compliance

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/patch"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/slicex"
)

const (
	// MaxSearchLength is the most bytes in a search for an id, a package or an advisory.
	MaxSearchLength = 255
	readBatch       = 500
)

// These, as a HostQuery's By, select the minions that a burn-down of its Key counts as not fixed, as not known, and as fixed.
const (
	ByWaiting  = "waiting"
	ByNotKnown = "not_known"
	ByFixed    = "fixed"
)

// FixOf returns what a By selects in a burn-down, or "" if it is about something else.
func FixOf(by string) patch.Fix {
	return map[string]patch.Fix{ByWaiting: patch.NotFixed, ByNotKnown: patch.NotKnown, ByFixed: patch.Fixed}[by]
}

// Host is a minion as it stood at one moment.
type Host struct {
	Ref int64
	fleet.Name
	Verdict
	// Reason is the verdict's sentence.
	Reason string
	// Since is when it entered its state, as far back as the record goes.
	Since  time.Time
	OS     string
	Groups []string
	// Policies are the names of those that bound it, and Limits the strictest of them.
	Policies []string
	Limits   Limits
}

// HostQuery selects the minions behind a figure. Zero fields select everything.
type HostQuery struct {
	Filter
	States []State
	// Search is part of an id, in any case, and ID a whole one.
	Search, ID string
	// By and Key select one Slice of a Summary's breakdown or a figure of a BurnDown.
	By, Key string
	// Age and Package select an AgeBucket or a PackageImpact, and Alone the latter's smaller count. They are only for today.
	Age     *AgeBucket
	Package string
	Alone   bool
	// Sort is "state", most urgent first and the default, or "id".
	Sort string
	Page postgres.Page
}

// HostList is a page of hosts.
type HostList struct {
	Subject
	Hosts []Host
	// Matching obeys the whole query. Counts ignores its States.
	Matching int
	Counts   Counts
}

// Hosts returns a page of the minions that match.
func (s *Service) Hosts(ctx context.Context, actor permit.Actor, query HostQuery) (HostList, error) {
	q, refs, list, err := s.match(ctx, actor, query)
	if err != nil {
		return list, err
	}
	list.Hosts, err = s.readHosts(ctx, q, refs)
	return list, err
}

// EachHost hands use every minion that matches, whatever the query's page. It holds no connection while use runs.
func (s *Service) EachHost(ctx context.Context, actor permit.Actor, query HostQuery, use func(Host) error) error {
	query.Page = postgres.Page{}
	q, refs, _, err := s.match(ctx, actor, query)
	if err != nil {
		return err
	}
	for batch := range slices.Chunk(refs, readBatch) {
		hosts, err := s.readHosts(ctx, q, batch)
		if err != nil {
			return err
		}
		for _, host := range hosts {
			if err := use(host); err != nil {
				return err
			}
		}
	}
	return nil
}

func (query HostQuery) check(q question) error {
	for _, state := range query.States {
		if !slices.Contains(States(), state) {
			return fault.New(fault.Invalid, "unknown_filter", "There is no state %q.", state)
		}
	}
	switch {
	case !slices.Contains([]string{"", "state", "id"}, query.Sort):
		return fault.New(fault.Invalid, "unknown_sort", "Hosts are sorted by state or id, not by %q.", query.Sort)
	case len(query.Search) > MaxSearchLength:
		return fault.New(fault.Invalid, fleet.BadSearch, "A search has at most %d characters.", MaxSearchLength)
	case q.Past && (query.Age != nil || query.Package != ""):
		return fault.New(fault.Invalid, "today_only", "Hosts can be listed by age or package only for today. The findings have both for any day.")
	}
	return nil
}

// match returns the refs on the query's page, and a list that lacks only its hosts.
func (s *Service) match(ctx context.Context, actor permit.Actor, query HostQuery) (q question, refs []int64, list HostList, err error) {
	if q, err = s.ask(ctx, actor, query.Filter); err != nil {
		return q, nil, list, err
	}
	if err := query.check(q); err != nil {
		return q, nil, list, err
	}
	inSlice, err := s.sliceTest(ctx, actor, q, query.By, query.Key)
	if err != nil {
		return q, nil, list, err
	}
	if err := s.nameGroups(ctx, &q); err != nil {
		return q, nil, list, err
	}
	list.Subject = q.Subject
	err = s.look(ctx, q, func(v *view) {
		found := v.memo.listed
		if key := query.key(); found == nil || key == "" || found.key != key {
			matches := query.test(v, q.At)
			if found = v.list(query, func(i int32) bool { return matches(i) && inSlice(v, i) }); key != "" {
				found.key, v.memo.listed = key, found
			}
		}
		list.Matching, list.Counts = len(found.entries), found.all.counts()
		for _, i := range slicex.Page(found.entries, query.Page.Offset, query.Page.Limit) {
			refs = append(refs, v.names[i].ref)
		}
	})
	return q, refs, list, err
}

// listing is the positions of the entries that match a query, in its order. all ignores the query's States.
type listing struct {
	key     string
	entries []int32
	all     tally
}

// key tells apart the queries that a view answers by itself. It is empty for one that also depends on the time, or on other data.
func (query HostQuery) key() string {
	if query.Age != nil || !slices.Contains([]string{"", ByOS, ByGroup}, query.By) {
		return ""
	}
	query.Filter, query.Page = Filter{}, postgres.Page{}
	return fmt.Sprintf("%#v", query)
}

func (v *view) list(query HostQuery, matches func(int32) bool) *listing {
	var all tally
	var byState [len(all)][]int32
	var wanted [len(all)]bool
	for i, state := range States() {
		wanted[i] = len(query.States) == 0 || slices.Contains(query.States, state)
	}
	for _, i := range v.byID() {
		if !v.holds(int(i)) || !matches(i) {
			continue
		}
		state := v.entries[i].state
		if all[state]++; !wanted[state] {
			continue
		}
		if query.Sort == "id" {
			state = 0
		}
		byState[state] = append(byState[state], i)
	}
	return &listing{entries: slices.Concat(byState[:]...), all: all}
}

func (query HostQuery) test(v *view, at time.Time) func(int32) bool {
	search, now := strings.ToLower(strings.TrimSpace(query.Search)), at.Unix()
	overdue, known := v.packages.byKey[query.Package]
	return func(i int32) bool {
		e := &v.entries[i]
		return (query.ID == "" || query.ID == v.names[i].id) && (query.Age == nil || query.Age.holds(e, now)) &&
			(query.Package == "" || known && slices.Contains(e.overdue, overdue) && (!query.Alone || e.onlyPackages && len(e.overdue) == 1)) &&
			(search == "" || strings.Contains(strings.ToLower(v.names[i].id), search))
	}
}

// sliceTest returns the test for being in one row of a breakdown.
func (s *Service) sliceTest(ctx context.Context, actor permit.Actor, q question, by, key string) (func(*view, int32) bool, error) {
	switch grain, isGrain := strings.CutPrefix(by, ByGrain); {
	case by == "":
		return func(*view, int32) bool { return true }, nil
	case by == ByOS:
		return func(v *view, i int32) bool { return v.systems.values[v.entries[i].system] == key }, nil
	case by == ByGroup:
		id, err := strconv.ParseInt(key, 10, 64)
		if err != nil {
			return nil, fault.New(fault.NotFound, "unknown_group", "There is no such group.")
		}
		return func(v *view, i int32) bool { return inGroup(v.groupSets.values[v.entries[i].groupSet], id) }, nil
	case FixOf(by) != "":
		t, err := s.topicAbout(ctx, key)
		if err != nil {
			return nil, err
		}
		wanted := FixOf(by)
		fixOf, err := s.fixTest(ctx, q, t)
		return func(v *view, i int32) bool { return fixOf(v, i) == wanted }, err
	case isGrain:
		values, err := s.grainValues(ctx, actor, q, grain)
		has := values.having(key)
		return func(v *view, i int32) bool { return has(v.names[i].ref) }, err
	}
	return nil, unknownBreakdown(by)
}

// readHosts returns the minions in the order of refs. For today it gives each one's latest period.
func (s *Service) readHosts(ctx context.Context, q question, refs []int64) ([]Host, error) {
	if len(refs) == 0 {
		return nil, nil
	}
	rows, _ := s.DB.Query(ctx, `
		SELECT m.ref, m.master, m.id, p.state, p.cause, p.subject, p.time, p.limit_days, p.exemption_id, p.os, p.groups, p.policies,
		       (SELECT from_at FROM (SELECT from_at, lead(until_at) OVER back = from_at AND lead(state) OVER back = state AS continues
		            FROM compliance_periods WHERE minion_ref = m.ref AND from_at <= p.from_at WINDOW back AS (ORDER BY from_at DESC)) earlier
		        WHERE continues IS NOT TRUE LIMIT 1)
		FROM unnest((SELECT $2::bigint[])) WITH ORDINALITY wanted (ref, position)
		CROSS JOIN LATERAL (SELECT ref, master, id FROM minions WHERE ref = wanted.ref LIMIT 1) m
		CROSS JOIN LATERAL (SELECT * FROM compliance_periods WHERE minion_ref = m.ref AND from_at <= $1 ORDER BY from_at DESC LIMIT 1) p
		ORDER BY wanted.position`, q.horizon(), refs)
	var hosts []Host
	var places []placement
	var host Host
	var place placement
	if _, err := pgx.ForEachRow(rows, []any{&host.Ref, &host.Master, &host.ID, &host.State, &host.Cause, &host.Subject, &host.Time,
		&host.LimitDays, &host.ExemptionID, &host.OS, &place.Groups, &place.Policies, &host.Since}, func() error {
		hosts, places = append(hosts, host), append(places, place)
		host.Time, place = nil, placement{}
		return nil
	}); err != nil {
		return nil, fmt.Errorf("read verdicts: %w", err)
	}
	versions, err := s.readVersions(ctx, q)
	if err != nil {
		return nil, err
	}
	for i, place := range places {
		host, binding := &hosts[i], versions.of(place.Policies)
		host.Reason, host.Limits = host.Sentence(q.At), Strictest(binding)
		for _, id := range place.Groups {
			host.Groups = append(host.Groups, q.group(id).Name)
		}
		for _, policy := range binding {
			host.Policies = append(host.Policies, policy.Name)
		}
	}
	return hosts, nil
}

// policyVersions are all the versions that policies ever had.
type policyVersions map[int64]Policy

func (s *Service) readVersions(ctx context.Context, q question) (policyVersions, error) {
	policies, err := readPolicies(ctx, s.DB, q.At, "true")
	versions := policyVersions{}
	for _, policy := range policies {
		versions[policy.Version] = policy
	}
	return versions, err
}

func (v policyVersions) of(numbers []int64) []Policy {
	policies := make([]Policy, len(numbers))
	for i, number := range numbers {
		policies[i] = v[number]
	}
	return policies
}
