package fleet

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/index"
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
	system  string
	sources Sources
	// These must be answered before holds is called.
	lookups []*lookup
	groups  index.Sets[string]
	// asOf is the oldest version of the index for which a lookup was answered.
	asOf uint64
}

// termKey tells apart the conditions whose matches are kept.
type termKey struct {
	typed, system string
	lastKnown     bool
}

// lookup is a question about what the index does not hold.
type lookup struct {
	// key is empty if the answer can change without the minions' details, and so cannot be kept.
	key  string
	find func(ctx context.Context, conn postgres.Conn, among *roaring.Bitmap) (*roaring.Bitmap, error)
	refs *roaring.Bitmap
}

func (l *lookup) has(r row) bool { return l.refs.Contains(r.ref) }

func (c *condition) lookUp(key string, find func(context.Context, postgres.Conn, *roaring.Bitmap) (*roaring.Bitmap, error)) *lookup {
	c.lookups = append(c.lookups, &lookup{key: key, find: find})
	return c.lookups[len(c.lookups)-1]
}

// compileSearch returns the conditions that must all hold.
func (x *minionIndex) compileSearch(search string, lastKnown bool) ([]*condition, error) {
	terms, err := parseSearch(search)
	if err != nil {
		return nil, err
	}
	conditions, now := make([]*condition, len(terms)), momentOf(x.clock())
	for i, t := range terms {
		c := &condition{term: t, system: systemBefore(terms, i), now: now, lastKnown: lastKnown, sources: x.sources, groups: index.Sets[string]{}, asOf: math.MaxUint64}
		if c.holds, err = c.compile(); err != nil {
			return nil, err
		}
		conditions[i] = c
	}
	return conditions, nil
}

func (c *condition) compile() (test, error) {
	name, value := c.field()
	match := searchedBy(name)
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
		holds, expected := match(c, choice)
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

func packageField(c *condition, value word) (test, string) {
	like, bare := value.like(), !strings.Contains(value.String(), ":") && !value.isGlob()
	pending := c.lookUp("package "+like, func(ctx context.Context, conn postgres.Conn, among *roaring.Bitmap) (*roaring.Bitmap, error) {
		return c.sources.Awaiting(ctx, conn, among, like, bare)
	})
	return func(r row) truth { return r.vouched(pending.has(r)) }, ""
}

func groupField(c *condition, value word) (test, string) {
	name := value.String()
	c.groups[name] = nil
	return func(r row) truth { return truthOf(c.groups[name].Contains(r.ref)) }, ""
}

// prepare reads a search and fetches what it needs from the database. membersOf returns nil if there is no such group.
func (x *minionIndex) prepare(ctx context.Context, conn postgres.Conn, search string, lastKnown bool, membersOf func(name string) (*roaring.Bitmap, error)) ([]*condition, error) {
	conditions, err := x.compileSearch(search, lastKnown)
	if err != nil {
		return nil, err
	}
	var missing []string
	for _, c := range conditions {
		for name := range c.groups {
			if c.groups[name], err = membersOf(name); err != nil {
				return nil, err
			}
			if c.groups[name] == nil {
				missing = append(missing, name)
			}
		}
	}
	// The negation of a misspelt group would match every minion.
	if slices.Sort(missing); len(missing) > 0 {
		return nil, mistake("There is no group called %s. Put a name with spaces in quotes.", fault.Names(missing))
	}
	for _, c := range conditions {
		for _, question := range c.lookups {
			found, err := x.details(x.lookups, question.key, func(among *roaring.Bitmap) (index.Sets[string], error) {
				refs, err := question.find(ctx, conn, among)
				return index.Sets[string]{"": index.Union(refs)}, err
			})
			if err != nil {
				return nil, fmt.Errorf("search the minions: %w", err)
			}
			question.refs, c.asOf = found.sets.Of(""), min(c.asOf, found.version)
		}
	}
	return conditions, nil
}

// narrow takes out of refs the minions for which some condition does not hold.
func (v userView) narrow(refs *roaring.Bitmap, conditions []*condition) {
	var rest []*condition
	for _, c := range conditions {
		switch members := c.groups.All(); {
		case len(c.groups) > 0 && c.negated:
			refs.AndNot(members)
		case len(c.groups) > 0:
			refs.And(members)
		case c.passing || v.scans != nil:
			rest = append(rest, c)
		default:
			key := termKey{c.typed, c.system, c.lastKnown}
			set, known := v.terms.Get(key)
			if !known {
				set = &keptSet{refs: roaring.New()}
				v.terms.Add(key, set)
			}
			v.refreshSet(set, c.matches)
			// A minion that changed after its lookup was answered is tried again next time.
			set.version = min(set.version, c.asOf)
			refs.And(set.refs)
		}
	}
	for _, c := range rest {
		matching := slices.DeleteFunc(refs.ToArray(), func(ref uint32) bool { return !c.matches(v.row(ref)) })
		refs.Clear()
		refs.AddMany(matching)
	}
}
