package fleet

import (
	"cmp"
	"context"
	"iter"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/RoaringBitmap/roaring/v2"
	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/index"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/prose"
	"github.com/saltern/saltern/internal/slicex"
)

// keptScopes bounds the memory of the scopes' sets, which take up to 32 KB each at 100,000 minions.
const keptScopes = 256

// Directory has the id of every minion that a master ever listed, and so says which are in a permission scope.
// It never changes: a new minion makes a new directory. The caller must not change a set that it returns.
type Directory struct {
	// ids is indexed by ref.
	ids []string
	all *roaring.Bitmap
	// scopes is handed on from each directory to the next.
	scopes *lru.Cache[string, keptScope]
	order  func() []uint32
	known  func() knownIDs
}

// keptScope is those of the minions that were tried which are in a scope.
type keptScope struct{ tried, inside *roaring.Bitmap }

type knownIDs struct {
	ids     map[string]bool
	lengths []int
}

// Directory returns the present one. It checks no permission.
func (s *Service) Directory(ctx context.Context) (*Directory, error) {
	x, err := s.index.Current(ctx)
	if err != nil {
		return nil, err
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.directory, nil
}

func newDirectory() *Directory {
	return &Directory{all: roaring.New(), scopes: index.NewCache[string, keptScope](keptScopes)}
}

// with returns a directory that also has some minions, or with nil all of them.
func (d *Directory) with(ctx context.Context, conn postgres.Conn, refs *roaring.Bitmap) (*Directory, error) {
	if refs != nil && index.Overlap(refs, d.all) == index.Size(refs) {
		return d, nil
	}
	next := &Directory{ids: slices.Clone(d.ids), all: d.all.Clone(), scopes: d.scopes}
	next.order, next.known = sync.OnceValue(next.sort), sync.OnceValue(next.listIDs)
	var ref uint32
	var id string
	_, err := pgx.ForEachRow(index.Query(ctx, conn, "SELECT ref, id FROM minions WHERE true", "ref", refs), []any{&ref, &id}, func() error {
		if next.all.CheckedAdd(ref) {
			*slicex.Slot(&next.ids, ref) = id
		}
		return nil
	})
	return next, err
}

// ID returns the id of a minion that the directory has.
func (d *Directory) ID(ref uint32) string { return d.ids[ref] }

// InScope returns the minions whose ids match every pattern of a permission scope. Until a minion is added, it is the same set each time.
func (d *Directory) InScope(scope []string) *roaring.Bitmap {
	if scope = slicex.Union(scope); len(scope) == 0 {
		return d.all
	}
	key := strings.Join(scope, "\x00")
	kept, known := d.scopes.Get(key)
	if kept.tried == d.all {
		return kept.inside
	}
	if !known {
		kept = keptScope{roaring.New(), roaring.New()}
	}
	inside, patterns := roaring.And(kept.inside, d.all), slicex.Map(scope, regexp.MustCompile) // permit builds them from patterns that it compiled
	for ref := range roaring.Values(roaring.AndNot(d.all, kept.tried)) {
		if !slices.ContainsFunc(patterns, func(pattern *regexp.Regexp) bool { return !pattern.MatchString(d.ids[ref]) }) {
			inside.Add(ref)
		}
	}
	d.scopes.Add(key, keptScope{d.all, inside})
	return inside
}

// InOrder yields some minions in the order of their ids.
func (d *Directory) InOrder(refs *roaring.Bitmap) iter.Seq[uint32] {
	return func(yield func(uint32) bool) {
		wanted := index.Dense(refs.ToDense())
		for _, ref := range d.order() {
			if wanted.Has(ref) && !yield(ref) {
				return
			}
		}
	}
}

func (d *Directory) sort() []uint32 {
	refs := d.all.ToArray()
	slices.SortFunc(refs, func(a, b uint32) int { return cmp.Or(prose.CompareNames(d.ids[a], d.ids[b]), cmp.Compare(a, b)) })
	return refs
}

// Has reports whether a minion has an id.
func (d *Directory) Has(id string) bool { return d.known().ids[id] }

// IDLengths returns each length that an id has.
func (d *Directory) IDLengths() []int { return slices.Clone(d.known().lengths) }

func (d *Directory) listIDs() knownIDs {
	known := knownIDs{ids: map[string]bool{}}
	for ref := range roaring.Values(d.all) {
		id := d.ids[ref]
		if known.ids[id] = true; !slices.Contains(known.lengths, len(id)) {
			known.lengths = append(known.lengths, len(id))
		}
	}
	return known
}
