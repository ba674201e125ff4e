package advisory

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/postgres"
)

const (
	// archiveEvery is how often the archive is read although the list of changes works, as only the archive shows what was deleted.
	archiveEvery = 7 * 24 * time.Hour
	// quietList is how long a list of changes may stay the same before the archive is asked too.
	quietList = 24 * time.Hour
	// FrozenAfter is how long a mirror's files may stay the same before its feed is old. A vendor can be quiet for a week.
	FrozenAfter = 14 * 24 * time.Hour
)

// memory is what one import leaves for the next. It is stored as JSON.
type memory struct {
	// Source is the address that the rest is about.
	Source        string
	Archive, List stamp
	// ArchiveAt is when the archive was last asked for, and ChangedAt when the source last changed.
	ArchiveAt, ChangedAt time.Time
	// ArchiveNewest is the latest modification in the archive, and Cursor the latest that was imported.
	ArchiveNewest, Cursor time.Time
	// Records counts those of every release.
	Records    int
	Unreadable map[string]string
	// Misnamed says that the archive has files that are not named after their records.
	Misnamed bool
}

// attempt is one try at bringing one feed up to date.
type attempt struct {
	*Service
	job
	memory memory
	// entries are the fingerprints of the archive's files, in order. Without them, every file is read.
	entries   []byte
	mayShrink bool
	meter     *meter
	// warning is trouble that did not stop it.
	warning string
}

func (a *attempt) run(ctx context.Context) error {
	if from := a.source.String(); a.memory.Source != from {
		a.memory, a.entries = memory{Source: from}, nil
	}
	if a.feed == kevFeed {
		return a.importCatalogue(ctx)
	}
	whole := a.entries == nil || a.hasNewRelease
	if whole || a.source.isLocal() || a.now().Sub(a.memory.ArchiveAt) > archiveEvery {
		if err := a.importArchive(ctx, whole); err != nil {
			return err
		}
		_, err := a.tryChanges(ctx)
		return err
	}
	if done, err := a.tryChanges(ctx); err != nil || done && a.now().Sub(a.memory.ChangedAt) < quietList {
		return err
	}
	return a.importArchive(ctx, false)
}

// tryChanges takes trouble with the list of changes for a reason to go by the archive, which is all that a mirror must have.
func (a *attempt) tryChanges(ctx context.Context) (done bool, err error) {
	err = a.importChanges(ctx)
	switch problem := fault.From(err); {
	case err == nil:
		return true, nil
	case errors.Is(err, errUseArchive) || problem.Code == codeAbsent:
		return false, nil
	case problem.Kind == fault.Unavailable && ctx.Err() == nil:
		a.warning = problem.Message + " The archive is used instead."
		return false, nil
	}
	return false, err
}

// dateBy notes when the source changed: at the date of a file, or now, if it has none and its content differs.
func (a *attempt) dateBy(had, has stamp, differs bool) {
	switch {
	case !has.Written.IsZero() && !has.Written.Equal(had.Written):
		// The file's age is by the machine's clock, which the console's need not be.
		a.memory.ChangedAt = a.now().Add(-max(time.Since(has.Written), 0))
	case has.Written.IsZero() && differs || a.memory.ChangedAt.IsZero():
		a.memory.ChangedAt = a.now()
	}
}

// confirmedAt is when the data is known to have been current. That a copy answers says nothing of whether anyone still refreshes it.
func (a *attempt) confirmedAt() time.Time {
	switch {
	case a.source.public:
		return a.now()
	case a.source.isLocal():
		return a.memory.ChangedAt
	}
	return earlier(a.now(), a.memory.ChangedAt.Add(FrozenAfter-OldAfter))
}

// commit does an import's writes, if any, in one transaction with its memory.
func (a *attempt) commit(ctx context.Context, write func(tx pgx.Tx, revision int64) (changed bool, err error)) error {
	return a.revise(ctx, func(tx pgx.Tx, revision int64) (changed bool, err error) {
		if write != nil {
			if changed, err = write(tx, revision); err != nil {
				return false, err
			}
		}
		if _, err := tx.Exec(ctx, "UPDATE feeds SET memory = $2, checked_at = $3 WHERE name = $1", a.feed, a.memory, a.confirmedAt()); err != nil {
			return false, fmt.Errorf("note an import: %w", err)
		}
		return changed, nil
	})
}

// revise gives write the next revision, which it uses up if it changes something. Writers take turns, so revisions commit in order.
func (s *Service) revise(ctx context.Context, write func(tx pgx.Tx, revision int64) (changed bool, err error)) error {
	return s.db.Tx(ctx, func(tx pgx.Tx) error {
		last, err := storedRevision().Lock(ctx, tx)
		if err != nil {
			return err
		}
		changed, err := write(tx, last+1)
		if err == nil && changed {
			err = storedRevision().Set(ctx, tx, last+1)
		}
		if err != nil {
			return err
		}
		return postgres.Signal(ctx, tx, Topic)
	})
}
