package advisory

import (
	"context"
	"encoding/hex"
	"fmt"
	"maps"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/postgres"
)

// maxUnreadable is how many records of a feed may be unreadable before the whole is refused.
const maxUnreadable = 1000

// batch gathers what one import will change, before its transaction begins.
type batch struct {
	parser
	spool
	packer packer
	// stored has when each stored record was modified, in Unix microseconds.
	stored map[string]int64
	// replaced has the same for the records whose stored ranges give way to those in the spool, if there are any.
	replaced map[string]int64
	// removed are the stored records among those that no longer say anything.
	removed []string
	// unreadable says what is wrong with each record that keeps its last version.
	unreadable map[string]string
	// newest has the latest publication for each release, and under "" that for the whole feed.
	newest map[Release]time.Time
}

// recordRow is a row of advisory_records on its way there, as JSON.
type recordRow struct {
	Name                string
	About               []string
	Published, Modified time.Time
	Severity            string
	Score               *float32
	Summary, Body       string
}

func (a *attempt) newBatch(ctx context.Context) (*batch, error) {
	b := &batch{parser: parser{a.feed, a.releases, a.now()}, spool: spool{piles: map[packageKey]*pile{}},
		stored: map[string]int64{}, replaced: map[string]int64{}, unreadable: map[string]string{}, newest: map[Release]time.Time{}}
	maps.Copy(b.unreadable, a.memory.Unreadable)
	var name string
	var modified time.Time
	rows, _ := a.db.Query(ctx, "SELECT name, modified_at FROM advisory_records WHERE feed = $1", a.feed)
	if _, err := pgx.ForEachRow(rows, []any{&name, &modified}, func() error { b.stored[name] = modified.UnixMicro(); return nil }); err != nil {
		return nil, fmt.Errorf("list the stored records: %w", err)
	}
	return b, nil
}

func (b *batch) put(record parsed) error {
	delete(b.unreadable, record.Name)
	if record.counts {
		b.newest[""] = later(b.newest[""], record.Published)
	}
	if len(record.ranges) == 0 {
		b.remove(record.Name)
		return nil
	}
	b.replaced[record.Name] = record.Modified.UnixMicro()
	for key, ranges := range record.ranges {
		b.newest[key.Release] = later(b.newest[key.Release], record.Published)
		for _, r := range ranges {
			line, err := encodeRange(r)
			if err == nil {
				err = b.addRange(key, line)
			}
			if err != nil {
				return err
			}
		}
	}
	body, err := b.packer.pack(record.Details, record.Links)
	if err != nil {
		return err
	}
	line, err := jsonv2.Marshal(recordRow{record.Name, record.About, record.Published, record.Modified, record.Severity, record.Score, record.Summary,
		`\x` + hex.EncodeToString(body)})
	if err != nil {
		return err
	}
	return b.add(&b.records, line)
}

func (b *batch) remove(name string) {
	if _, stored := b.stored[name]; stored {
		b.replaced[name], b.removed = 0, append(b.removed, name)
	}
}

// skip notes a record that cannot be read.
func (b *batch) skip(name string, why error) error {
	name = postgres.Clip(name, maxNameLength)
	if b.unreadable[name] = postgres.Text(why.Error()); len(b.unreadable) > maxUnreadable {
		return failure("More than %d records cannot be read. One is %s: %v.", maxUnreadable, name, why)
	}
	return nil
}
