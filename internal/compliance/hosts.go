package compliance

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/index"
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
	if err := s.nameGroups(ctx, &q); err != nil {
		return q, nil, list, err
	}
	v, err := s.viewOf(ctx, q)
	if err != nil {
		return q, nil, list, err
	}
	if query.By != "" {
		slice, err := s.slice(ctx, actor, q, v, query.By, query.Key)
		if err != nil {
			return q, nil, list, err
		}
		v = v.among(slice)
	}
	v = query.narrow(v, q.At)
	list.Subject, list.Counts = q.Subject, v.counts()
	refs, list.Matching = query.page(v)
	return q, refs, list, nil
}

// narrow keeps the minions that have the query's package, age and id.
func (query HostQuery) narrow(v view, at time.Time) view {
	if query.Package != "" && query.Alone {
		v = v.among(v.alone.Of(query.Package))
	} else if query.Package != "" {
		v = v.among(v.overdue.Of(query.Package))
	}
	search := strings.ToLower(strings.TrimSpace(query.Search))
	if query.ID == "" && query.Age == nil && search == "" {
		return v
	}
	return v.among(roaring.BitmapOf(slices.DeleteFunc(v.byState.All().ToArray(), func(ref uint32) bool {
		id := v.directory.ID(ref)
		return query.ID != "" && query.ID != id || query.Age != nil && !query.Age.holds(v.waitingSince[ref], at.Unix()) ||
			search != "" && !strings.Contains(strings.ToLower(id), search)
	})...))
}

// page returns the query's page of the minions in its states, and how many there are in all.
func (query HostQuery) page(v view) (refs []int64, matching int) {
	var parts []*roaring.Bitmap
	for _, state := range States() {
		if len(query.States) == 0 || slices.Contains(query.States, state) {
			parts = append(parts, v.byState.Of(state))
		}
	}
	if query.Sort == "id" {
		parts = []*roaring.Bitmap{index.Union(parts...)}
	}
	for _, part := range parts {
		skip := query.Page.Offset - matching
		if matching += index.Size(part); skip >= index.Size(part) {
			continue
		}
		for ref := range v.directory.InOrder(part) {
			if query.Page.Limit > 0 && len(refs) == query.Page.Limit {
				break
			}
			if skip--; skip < 0 {
				refs = append(refs, int64(ref))
			}
		}
	}
	return refs, matching
}

// slice returns the minions in one row of a breakdown.
func (s *Service) slice(ctx context.Context, actor permit.Actor, q question, v view, by, key string) (*roaring.Bitmap, error) {
	switch grain, isGrain := strings.CutPrefix(by, ByGrain); {
	case by == ByOS:
		return v.systems.Of(key), nil
	case by == ByGroup:
		id, err := strconv.ParseInt(key, 10, 64)
		if err != nil {
			return nil, fault.New(fault.NotFound, "unknown_group", "There is no such group.")
		}
		return v.groups.Of(id), nil
	case FixOf(by) != "":
		t, err := s.trackedAbout(ctx, key)
		if err != nil {
			return nil, err
		}
		byFix, err := s.partByFix(ctx, q, v, t)
		return byFix[FixOf(by)], err
	case isGrain:
		values, err := s.grainValues(ctx, actor, q, v, grain)
		return values.Of(key), err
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
	return slicex.Map(numbers, func(number int64) Policy { return v[number] })
}
