package advisory

import (
	"bufio"
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/saltern/saltern/internal/background"
)

const (
	listName     = "modified_id.csv"
	maxListBytes = 64 << 20
	// maxChanges is how many records are fetched one by one. For more, the archive is less work.
	maxChanges = 2000
	// fetchesAtOnce hides the time that each request takes.
	fetchesAtOnce = 4
)

// errUseArchive says that the list of changes is of no use this time, and that nothing is wrong.
var errUseArchive = errors.New("the archive is needed")

// asText takes what an editor may have saved a file as: UTF-8 or UTF-16, with a byte order mark.
func asText(r io.Reader) io.Reader { return transform.NewReader(r, unicode.BOMOverride(transform.Nop)) }

// importChanges fetches the records that modified_id.csv lists as changed.
func (a *attempt) importChanges(ctx context.Context) error {
	f, err := a.source.in(listName).open(ctx, a.memory.List, maxListBytes)
	if err != nil {
		return err
	}
	if f == nil {
		return a.commit(ctx, nil)
	}
	defer f.close()
	// A list that was left beside a newer archive would bring back what that has dropped.
	if !f.Written.IsZero() && f.Written.Before(a.memory.Archive.Written) {
		return errUseArchive
	}
	b, err := a.newBatch(ctx)
	if err != nil {
		return err
	}
	defer b.close()
	changed, newest, err := a.readList(f, b)
	if err != nil {
		return err
	}
	if err := a.fetchRecords(ctx, b, changed); err != nil {
		return err
	}
	before := a.memory.ChangedAt
	a.dateBy(a.memory.List, f.stamp, newest.After(a.memory.Cursor))
	a.memory.List, a.memory.Cursor, a.memory.ChangedAt = f.stamp, later(a.memory.Cursor, newest), later(before, a.memory.ChangedAt)
	return a.commit(ctx, func(tx pgx.Tx, revision int64) (bool, error) { return a.store(ctx, tx, b, revision, false) })
}

// readList returns when each changed record was modified, and the latest such time. It relies on no order.
func (a *attempt) readList(f *file, b *batch) (changed map[string]time.Time, newest time.Time, err error) {
	changed = map[string]time.Time{}
	lines, listed := bufio.NewScanner(asText(f)), 0
	for number := 1; lines.Scan(); number++ {
		line := strings.ReplaceAll(strings.TrimSpace(lines.Text()), `"`, "")
		if line == "" {
			continue
		}
		when, name, _ := strings.Cut(line, ",")
		name = strings.TrimSpace(name)
		modified, err := parseTime(strings.TrimSpace(when))
		if err != nil || !recordName.MatchString(name) {
			return nil, newest, failure("Line %d of %s is not a time, a comma and a record's id.", number, a.source.in(listName))
		}
		if listed++; !modified.After(b.now) {
			newest = later(newest, modified)
		}
		held, stored := b.stored[name]
		if modified.After(a.memory.Cursor) || stored && modified.Unix() > time.UnixMicro(held).Unix() {
			changed[name] = later(changed[name], modified)
		}
		if len(changed) > maxChanges {
			return nil, newest, errUseArchive
		}
	}
	if err := lines.Err(); err != nil {
		return nil, newest, failure("%s cannot be read: %v", a.source.in(listName), err)
	}
	if listed == 0 {
		return nil, newest, failure("%s is empty.", a.source.in(listName))
	}
	return changed, newest, nil
}

func (a *attempt) fetchRecords(ctx context.Context, b *batch, changed map[string]time.Time) error {
	a.meter.begin(Reading, int64(len(changed)))
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var fetches background.Group
	var turn sync.Mutex
	fetches.SetLimit(fetchesAtOnce)
	fetch := func(name string) error {
		from := a.source.in(name + ".json")
		f, err := from.open(ctx, stamp{}, maxRecordBytes)
		if err != nil {
			return failure("%v", err)
		}
		defer f.close()
		document, err := io.ReadAll(f)
		if err != nil {
			return err
		}
		record, err := b.parse(document)
		turn.Lock()
		defer turn.Unlock()
		a.meter.advance(1)
		switch {
		case err != nil:
			return b.skip(name, err)
		case record.Name != name:
			return b.skip(name, errors.New("its file holds another record"))
		case record.Modified.Unix() < changed[name].Unix():
			return failure("%s is older than %s says.", from, listName)
		}
		return b.put(record)
	}
	for _, name := range slices.Sorted(maps.Keys(changed)) {
		fetches.Go(func() error {
			if ctx.Err() == nil {
				if err := fetch(name); err != nil {
					stop(err)
				}
			}
			return nil
		})
	}
	return errors.Join(fetches.Wait(), context.Cause(ctx))
}
