package compliance

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/prose"
)

// A board remembers the reach of so many permission scopes, and the answers for so many scopes and groups.
const maxScopes, maxMemos = 32, 16

// board holds in memory the little that figures are counted from, for every
// minion at one moment. No index could serve arbitrary permission globs.
type board struct {
	entries []entry
	names   []minionName
	// byRef is indexed by ref, and holds one more than the position of its entry, or zero.
	byRef []int32
	// order lists the entries by id. It is nil after one was added.
	order     []int32
	systems   numbering[string]
	packages  numbering[string]
	groupSets numbering[[]int64]
	// unfinished are the lists of half-configured packages.
	unfinished numbering[[]string]
	// reaches are by permission scope.
	reaches map[string]*reach
	// memos last until an entry changes.
	memos map[viewKey]*memo
}

// viewKey is a scope and a group.
type viewKey struct {
	scope string
	group int64
}

// memo has the answers that take a pass over a whole view. Each is nil until it is asked for.
type memo struct {
	all  *tally
	sums *sums
	// listed is the last list of hosts.
	listed *listing
	// groups are those that any of its minions is in.
	groups map[int64]bool
}

type minionName struct {
	ref int64
	id  string
}

type entry struct {
	overdue []int32
	// waitingSince is in Unix seconds, and zero if nothing is known to wait.
	waitingSince                 int64
	system, groupSet, unfinished int32
	vague                        vagueness
	// state is a position in States, or absent.
	state                 int8
	onlyPackages, doubted bool
}

const absent = -1

// numbering gives each distinct value a small number, to count by.
type numbering[T any] struct {
	values []T
	byKey  map[string]int32
}

func (n *numbering[T]) number(key string, value T) int32 {
	number, known := n.byKey[key]
	if !known {
		if n.byKey == nil {
			n.byKey = map[string]int32{}
		}
		number = int32(len(n.values))
		n.byKey[key], n.values = number, append(n.values, value)
	}
	return number
}

func newBoard() *board {
	return &board{reaches: map[string]*reach{}, memos: map[viewKey]*memo{}}
}

// load lays over the board the rows of a query.
func (b *board) load(rows pgx.Rows) error {
	var name minionName
	var row standing
	states := States()
	clear(b.memos)
	_, err := pgx.ForEachRow(rows, []any{&name.ref, &name.id, &row.State, &row.OS, &row.Groups, &row.WaitingSince, &row.Overdue, &row.OnlyPackages,
		&row.Doubted, &row.Unfinished, &row.Vague}, func() error {
		e := entry{state: int8(slices.Index(states, row.State)), onlyPackages: row.OnlyPackages, overdue: make([]int32, len(row.Overdue)),
			system: b.systems.number(row.OS, row.OS), groupSet: b.groupSets.number(fmt.Sprint(row.Groups), slices.Clone(row.Groups)),
			doubted: row.Doubted, vague: row.Vague, unfinished: b.unfinished.number(strings.Join(row.Unfinished, " "), slices.Clone(row.Unfinished))}
		if row.WaitingSince != nil {
			e.waitingSince = row.WaitingSince.Unix()
		}
		for i, overdue := range row.Overdue {
			e.overdue[i] = b.packages.number(overdue, overdue)
		}
		b.byRef = append(b.byRef, make([]int32, max(0, int(name.ref)+1-len(b.byRef)))...)
		if at := b.byRef[name.ref]; at > 0 {
			b.entries[at-1] = e
			return nil
		}
		b.byRef[name.ref] = int32(len(b.entries)) + 1
		b.entries, b.names, b.order = append(b.entries, e), append(b.names, name), nil
		return nil
	})
	if err != nil {
		return fmt.Errorf("read where the minions stand: %w", err)
	}
	return nil
}

// view is the part of a board that one question is about.
type view struct {
	*board
	// reach is nil without a scope.
	reach *reach
	// groupSetIn says which sets of groups hold the group asked about.
	groupSetIn []bool
	memo       *memo
}

func (b *board) view(scope []string, group int64) view {
	key := viewKey{strings.Join(scope, "\x00"), group}
	if b.memos[key] == nil {
		if len(b.memos) >= maxMemos {
			clear(b.memos)
		}
		b.memos[key] = &memo{}
	}
	v := view{b, b.within(scope), make([]bool, len(b.groupSets.values)), b.memos[key]}
	for i, groups := range b.groupSets.values {
		v.groupSetIn[i] = group == 0 || inGroup(groups, group)
	}
	return v
}

func (v *view) holds(i int) bool {
	e := &v.entries[i]
	return e.state != absent && v.groupSetIn[e.groupSet] && (v.reach == nil || v.reach.holds[i])
}

// byID returns the positions of the entries, in order of id.
func (b *board) byID() []int32 {
	if b.order == nil {
		b.order = make([]int32, len(b.names))
		for i := range b.names {
			b.order[i] = int32(i)
		}
		slices.SortFunc(b.order, func(x, y int32) int {
			return cmp.Or(prose.CompareNames(b.names[x].id, b.names[y].id), int(b.names[x].ref-b.names[y].ref))
		})
	}
	return b.order
}

// boards are the board of the present, which follows the database, and that of the past day last asked about.
type boards struct {
	currentLock sync.Mutex
	current     *board
	revision    int64

	pastLock sync.Mutex
	past     *board
	pastAt   time.Time
}

// withCurrent calls use with a board that is at least as new as h.
func (s *Service) withCurrent(ctx context.Context, h head, use func(*board)) error {
	b := &s.boards
	b.currentLock.Lock()
	defer b.currentLock.Unlock()
	if b.current != nil && h.revision < b.revision {
		// Either another reader got here first, or the database went back in time.
		fresh, err := s.readHead(ctx)
		if err != nil {
			return err
		}
		if h = fresh; h.revision < b.revision {
			b.current = nil
		}
	}
	if b.current == nil {
		b.current, b.revision = newBoard(), 0
	}
	if h.revision > b.revision {
		// The reader who pays for a long first load may give up, and the next should not start over.
		rows, _ := s.DB.ForCopies().Query(context.WithoutCancel(ctx), `SELECT m.ref, m.id, c.state, c.os, c.groups, c.waiting_since, c.overdue, c.only_packages,
			c.doubted, c.unfinished, c.vague
			FROM compliance_standings c CROSS JOIN LATERAL (SELECT ref, id FROM minions WHERE ref = c.minion_ref LIMIT 1) m
			WHERE c.revision > $1 ORDER BY c.revision`, b.revision)
		if err := b.current.load(rows); err != nil {
			return err
		}
		b.revision = h.revision
	}
	use(b.current)
	return nil
}

// periodAt is the period p that covers the time $1 on the minion m.
const periodAt = ` JOIN LATERAL (SELECT * FROM compliance_periods WHERE minion_ref = m.ref AND from_at <= $1 ORDER BY from_at DESC LIMIT 1) p
	ON p.until_at IS NULL OR p.until_at > $1 `

// withPast calls use with the board of a moment up to which the record is complete.
func (s *Service) withPast(ctx context.Context, at time.Time, keep bool, use func(*board)) error {
	b := &s.boards
	b.pastLock.Lock()
	defer b.pastLock.Unlock()
	if b.past == nil || !b.pastAt.Equal(at) {
		b.past, b.pastAt = newBoard(), time.Time{}
		rows, _ := s.DB.Query(ctx, "SELECT m.ref, m.id, p.state, p.os, p.groups, NULL::timestamptz, '{}'::text[], false, p.doubted, p.unfinished, "+
			vagueIn+" FROM minions m"+periodAt, at)
		if err := b.past.load(rows); err != nil {
			return err
		}
		if keep {
			b.pastAt = at
		}
	}
	use(b.past)
	return nil
}
