package notify

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/index"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/prose"
	"github.com/saltern/saltern/internal/schedule"
	"github.com/saltern/saltern/internal/slicex"
)

const shareTask schedule.Kind = "notify.share"

const (
	maxNameBytes = 80
	// maxListBytes leaves room in a text for what stands around a list.
	maxListBytes = 2000
)

// Groups is what this package must ask about groups, which are kept above it.
type Groups struct {
	// Lock keeps groups from being deleted until tx ends. It is an Invalid fault if one does not exist.
	Lock func(ctx context.Context, tx pgx.Tx, ids []int64) error
	// Members returns those of some minions that are in any of the groups.
	Members func(ctx context.Context, conn postgres.Conn, ids, among []int64) ([]Minion, error)
}

// Minion is what a message needs to name one. Lists of them are in the order of their ids.
type Minion struct {
	Ref int64
	ID  string
}

// Share is what a destination gets if only some of a message's minions are in its groups.
// Its words name and count no minion. The destination's own are added to them.
type Share struct {
	// Title is needed only if the message's own says something of the other minions.
	Title, Text string
	Facts       []Fact
}

// Fact is something that holds for some of a message's minions.
type Fact struct {
	Text    string
	Minions Set
}

// Set holds minions' refs, and stays small when it is stored.
type Set struct{ *roaring.Bitmap }

// MarshalText implements encoding.TextMarshaler.
func (s Set) MarshalText() ([]byte, error) {
	text, err := s.ToBase64()
	return []byte(text), err
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Set) UnmarshalText(text []byte) error {
	s.Bitmap = roaring.New()
	_, err := s.FromBase64(string(text))
	return err
}

// List writes a line for each fact that holds for any of minions, and names the first of those.
func List(facts []Fact, minions []Minion) string {
	var text strings.Builder
	own, left := index.SetOf(Refs(minions)...), 0
	for _, fact := range facts {
		count := index.Overlap(fact.Minions.Bitmap, own)
		if count == 0 {
			continue
		}
		if left == 0 {
			if line := fact.line(minions, count); text.Len()+len(line) <= maxListBytes {
				text.WriteString(line)
				continue
			}
		}
		left++
	}
	if left > 0 {
		fmt.Fprintf(&text, "And %d more, which the console lists.", left)
	}
	return strings.TrimSpace(text.String())
}

func (f Fact) line(minions []Minion, count int) string {
	var names []string
	for _, minion := range minions {
		if len(names) == min(count, fault.NamesShown) {
			break
		}
		if f.Minions.ContainsInt(int(minion.Ref)) {
			// A minion chooses its id, so that must not pass for our own words.
			names = append(names, strconv.Quote(postgres.Clip(minion.ID, maxNameBytes)))
		}
	}
	return prose.OneLine(postgres.Clip(f.Text, maxTitleBytes)) + ": " + fault.FirstNames(names, count) + "\n"
}

// Refs returns the minions' refs.
func Refs(minions []Minion) []int64 {
	return slicex.Map(minions, func(minion Minion) int64 { return minion.Ref })
}

// shareOf returns the message as it is told to those who may hear only of own.
func (m Message) shareOf(own []Minion) Message {
	if len(own) == index.Size(index.SetOf(m.Minions...)) {
		return m
	}
	facts := m.Share.Facts
	if len(facts) == 0 {
		facts = []Fact{{"In your groups, this concerns", Set{index.SetOf(Refs(own)...)}}}
	}
	return Message{Kind: m.Kind, Path: m.Path, Title: cmp.Or(m.Share.Title, m.Title), Text: paragraphs(m.Share.Text, List(facts, own))}
}

// leaveToShare stores a message for the destinations that are limited to groups, if any chose its kind.
func leaveToShare(ctx context.Context, conn postgres.Conn, message Message) error {
	var wanted bool
	err := conn.QueryRow(ctx, `SELECT EXISTS (SELECT FROM notify_destinations WHERE $1 = ANY(kinds) AND group_ids <> '{}')`, string(message.Kind)).Scan(&wanted)
	if err != nil || !wanted {
		return err
	}
	if _, err := conn.Exec(ctx, `INSERT INTO notify_unshared (message) VALUES ($1)`, message); err != nil {
		return err
	}
	return schedule.Wake(ctx, conn, shareTask, "")
}

// shareNext queues the oldest stored message for each destination whose groups hold any of its minions.
func (s *Service) shareNext(ctx context.Context, _ string) (time.Duration, error) {
	err := s.db.Tx(ctx, func(tx pgx.Tx) error {
		var message Message
		if err := tx.QueryRow(ctx, `DELETE FROM notify_unshared WHERE id = (SELECT id FROM notify_unshared ORDER BY id LIMIT 1 FOR UPDATE)
			RETURNING message`).Scan(&message); err != nil {
			return err
		}
		limited, err := Limited(ctx, tx, message.Kind)
		if err != nil {
			return err
		}
		for _, to := range limited {
			own, err := s.groups.Members(ctx, tx, to.GroupIDs, message.Minions)
			if err == nil && len(own) > 0 {
				err = queue(ctx, tx, message.shareOf(own), &to.ID)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	if postgres.IsNoRows(err) {
		return schedule.Done, nil
	}
	return 0, err
}

// Limit is a destination that hears only of the members of some groups.
type Limit struct {
	ID       uuid.UUID
	Name     string
	GroupIDs []int64
}

// Limited returns those that chose a kind, or all if it is empty.
func Limited(ctx context.Context, conn postgres.Conn, kind Kind) ([]Limit, error) {
	rows, _ := conn.Query(ctx, `SELECT id, name, group_ids FROM notify_destinations WHERE group_ids <> '{}' AND ($1 = '' OR $1 = ANY(kinds)) ORDER BY id`, string(kind))
	limited, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Limit])
	if err != nil {
		return nil, fmt.Errorf("read the destinations' groups: %w", err)
	}
	return limited, nil
}
