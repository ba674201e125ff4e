package fleet

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/postgres"
)

// condition is a term of a search, ready to be tried on rows.
type condition struct {
	term
	holds test
	now   moment
	// passing says that the answer depends on the time, and so cannot be kept.
	passing bool
	// lastKnown makes a grain that has gone missing count as it last was.
	lastKnown bool
	// system is the word before, if this term may be its release.
	system string
	// These sets must be filled in before holds is called.
	lookups map[lookup]*roaring.Bitmap
	groups  map[string]*roaring.Bitmap
	// asOf is the oldest version of the index for which a lookup was answered.
	asOf uint64
}

// termKey tells apart the conditions whose matches are kept.
type termKey struct {
	typed, system string
	lastKnown     bool
}

// lookup is a question about what the index does not hold: a query for minion_ref that ends in its WHERE clause.
type lookup struct {
	sql, argument string
	// passing says that the answer can change without the minions' details, and so cannot be kept.
	passing bool
}

// compileSearch returns the conditions that must all hold.
func compileSearch(search string, now moment, lastKnown bool) ([]*condition, error) {
	terms, err := parseSearch(search)
	if err != nil {
		return nil, err
	}
	conditions := make([]*condition, len(terms))
	for i, t := range terms {
		c := &condition{term: t, system: systemBefore(terms, i), now: now,
			lastKnown: lastKnown, lookups: map[lookup]*roaring.Bitmap{}, groups: map[string]*roaring.Bitmap{}, asOf: math.MaxUint64}
		if c.holds, err = c.compile(); err != nil {
			return nil, err
		}
		conditions[i] = c
	}
	return conditions, nil
}

func (c *condition) compile() (test, error) {
	name, value := c.term.field()
	match := c.field(name)
	switch {
	case c.system != "":
		return c.releaseOrWord(), nil
	case name == "grain":
		return c.namedGrain(value)
	case match == nil:
		return c.grainOrWord()
	case len(value.choices()) == 0:
		return nil, mistake("%s needs a value, with no space after the colon.", c.typed)
	}
	var tests []test
	for _, choice := range value.choices() {
		holds, expected := match(choice)
		if expected != "" {
			return nil, mistake("In %s, %s takes %s. To find it as plain text, put it in quotes.", c.typed, name, expected)
		}
		tests = append(tests, holds)
	}
	return anyOf(tests...), nil
}

func (c *condition) matches(r row) bool {
	return c.holds(r) == truthOf(!c.negated)
}

// placeholder returns the set that will hold the answer to a question.
func placeholder[Question comparable](sets map[Question]*roaring.Bitmap, question Question) *roaring.Bitmap {
	if sets[question] == nil {
		sets[question] = roaring.New()
	}
	return sets[question]
}

// pendingPackage also matches a package of another architecture, which is stored as name:arch.
func (c *condition) pendingPackage(value word) (test, string) {
	sql := `SELECT DISTINCT minion_ref FROM pending_updates WHERE until_at IS NULL AND (package ILIKE $1 OR package ILIKE $1 || ':%')`
	if !strings.Contains(value.String(), ":") && !value.isGlob() {
		sql = `SELECT DISTINCT minion_ref FROM pending_updates WHERE until_at IS NULL AND upgrade_id = ANY(ARRAY(SELECT id FROM upgrades WHERE name ILIKE $1))`
	}
	pending := placeholder(c.lookups, lookup{sql: sql, argument: value.like()})
	return func(r row) truth { return r.vouched(pending.Contains(r.ref)) }, ""
}

func (c *condition) group(value word) (test, string) {
	members := placeholder(c.groups, value.String())
	return func(r row) truth { return truthOf(members.Contains(r.ref)) }, ""
}

// prepare reads a search and fetches what it needs from the database. membersOf returns nil if there is no such group.
func (x *index) prepare(ctx context.Context, conn postgres.Conn, search string, lastKnown bool, membersOf func(name string) (*roaring.Bitmap, error)) ([]*condition, error) {
	conditions, err := compileSearch(search, momentOf(x.clock()), lastKnown)
	if err != nil {
		return nil, err
	}
	var missing []string
	for _, c := range conditions {
		for name, set := range c.groups {
			members, err := membersOf(name)
			if err != nil {
				return nil, err
			}
			if members == nil {
				missing = append(missing, name)
				continue
			}
			set.Or(members)
		}
	}
	// The negation of a misspelt group would match every minion.
	if slices.Sort(missing); len(missing) > 0 {
		return nil, mistake("There is no group called %s. Put a name with spaces in quotes.", fault.Names(missing))
	}
	for _, c := range conditions {
		for question, set := range c.lookups {
			found, err := x.look(ctx, conn, question)
			if err != nil {
				return nil, fmt.Errorf("search the minions: %w", err)
			}
			set.Or(found.refs)
			c.asOf = min(c.asOf, found.version)
		}
	}
	return conditions, nil
}

// look answers a lookup. Having answered it before, it asks only about the minions whose details changed since.
func (x *index) look(ctx context.Context, conn postgres.Conn, question lookup) (keptSet, error) {
	x.lock()
	earlier, known := x.lookups.Get(question)
	known = known && !question.passing
	changed, version, total := roaring.BitmapOf(x.stampedSince(x.detailsChangedAt, earlier.version)...), x.version, Size(x.all)
	x.unlock()

	// Planning each time lets PostgreSQL see how many minions it is asked about.
	sql, args := question.sql, []any{pgx.QueryExecModeCacheDescribe, question.argument}
	switch {
	case known && changed.IsEmpty():
		return keptSet{earlier.refs, version}, nil
	case known && Size(changed) <= total/2:
		sql, args = sql+" AND minion_ref = ANY($2)", append(args, RefsIn(changed))
	default:
		earlier.refs = roaring.New()
	}
	rows, _ := conn.Query(ctx, sql, args...)
	refs, err := pgx.CollectRows(rows, pgx.RowTo[int64])
	if err != nil {
		return keptSet{}, err
	}
	found := keptSet{roaring.Or(roaring.AndNot(earlier.refs, changed), SetOf(refs...)), version}

	x.lock()
	defer x.unlock()
	x.lookups.Add(question, found)
	return found, nil
}

// narrow takes out of refs the minions for which some condition does not hold.
func (l lens) narrow(refs *roaring.Bitmap, conditions []*condition) {
	var rest []*condition
	for _, c := range conditions {
		switch members := roaring.FastOr(slices.Collect(maps.Values(c.groups))...); {
		case len(c.groups) > 0 && c.negated:
			refs.AndNot(members)
		case len(c.groups) > 0:
			refs.And(members)
		case c.passing || l.scans != nil:
			rest = append(rest, c)
		default:
			key := termKey{c.typed, c.system, c.lastKnown}
			set, known := l.terms.Get(key)
			if !known {
				set = &keptSet{refs: roaring.New()}
				l.terms.Add(key, set)
			}
			l.mend(set, c.matches)
			// A minion that changed after its lookup was answered is tried again next time.
			set.version = min(set.version, c.asOf)
			refs.And(set.refs)
		}
	}
	for _, c := range rest {
		matching := slices.DeleteFunc(refs.ToArray(), func(ref uint32) bool { return !c.matches(l.row(ref)) })
		refs.Clear()
		refs.AddMany(matching)
	}
}
