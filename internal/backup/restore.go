package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/account"
	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/keys"
	"github.com/saltern/saltern/internal/notify"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/recurring"
	reports "github.com/saltern/saltern/internal/report"
	"github.com/saltern/saltern/internal/rollout"
)

const (
	resource = "database:saltern"
	// marker is a table that exists from the start of a restore to its end, which no one transaction can span.
	marker = "unfinished_restore"
)

// Options adjust a restore.
type Options struct {
	// BinDir holds pg_restore. If empty, the usual places are searched.
	BinDir string
	// KeepTokens leaves the API tokens working, even any that were revoked after the backup.
	KeepTokens bool
}

// Report counts what was held back after a restore.
type Report struct {
	Rollouts                                     rollout.Restored
	Recurrences, Sessions, Tokens, Notifications int64
}

func commandLine() permit.Actor {
	actor := permit.System()
	actor.Via = "command line"
	return actor
}

// Restore loads the backup into db, which must be empty, and does what MarkRestored does.
func (f *File) Restore(ctx context.Context, db *postgres.DB, options Options) (Report, error) {
	if err := requireUnused(ctx, db); err != nil {
		return Report{}, err
	}
	var occupied bool
	if err := db.QueryRow(ctx, "SELECT EXISTS (SELECT FROM pg_tables WHERE schemaname = current_schema() AND tablename <> $1)", marker).Scan(&occupied); err != nil {
		return Report{}, err
	}
	if occupied {
		return Report{}, errors.New("the database is not empty, and is left as it is: create a new one, and restore into that")
	}
	restore, err := db.Client(ctx, "pg_restore", options.BinDir, f.PGDump)
	if err != nil {
		return Report{}, err
	}
	if err := mark(ctx, db); err != nil {
		return Report{}, err
	}
	if err := f.readDump(func(dump io.Reader) error {
		return restore.Run(ctx, dump, nil, "--single-transaction", "--no-owner", "--no-privileges", "--no-comments", "--no-tablespaces")
	}); err != nil {
		return Report{}, err
	}
	// A dump has no statistics, and the first pages would be slow without them.
	if _, err := db.Exec(ctx, "ANALYZE"); err != nil {
		return Report{}, err
	}
	return hold(ctx, db, options, map[string]any{"file": f.path, "made_at": f.MadeAt.Format(time.RFC3339)})
}

// MarkRestored migrates a database that has gone back in time, and keeps it from repeating
// what happened since. No console may be using it. It is audited, and safe to repeat.
func MarkRestored(ctx context.Context, db *postgres.DB, options Options) (Report, error) {
	if err := requireUnused(ctx, db); err != nil {
		return Report{}, err
	}
	if restored, err := hasTable(ctx, db, "goose_db_version"); err != nil || !restored {
		return Report{}, errors.Join(err, errors.New("the database holds none of Saltern's tables: restore it first"))
	}
	return hold(ctx, db, options, map[string]any{})
}

// RequireFinished refuses a database whose restore was cut off.
func RequireFinished(ctx context.Context, db *postgres.DB) error {
	unfinished, err := hasTable(ctx, db, marker)
	if unfinished {
		return errors.New("a restore of this database did not finish: run `saltern after-restore`, or `saltern restore` again if that finds no tables")
	}
	return err
}

func hold(ctx context.Context, db *postgres.DB, options Options, args map[string]any) (report Report, err error) {
	if err := db.Migrate(ctx); err != nil {
		return report, err
	}
	if err := mark(ctx, db); err != nil {
		return report, err
	}
	// These go first, so that the news of each pause is still sent.
	if report.Notifications, err = notify.AbandonAfterRestore(ctx, db); err != nil {
		return report, err
	}
	log := audit.NewLog(db, time.Now, nil)
	if report.Rollouts, err = rollout.PauseAfterRestore(ctx, db, log, time.Now); err != nil {
		return report, err
	}
	err = db.Tx(ctx, func(tx pgx.Tx) (err error) {
		if report.Recurrences, err = recurring.StopAfterRestore(ctx, tx); err != nil {
			return err
		}
		if report.Sessions, report.Tokens, err = account.RevokeAfterRestore(ctx, tx, options.KeepTokens); err != nil {
			return err
		}
		if err := reports.StopAfterRestore(ctx, tx); err != nil {
			return err
		}
		if err := keys.ForgetProposalsAfterRestore(ctx, tx); err != nil {
			return err
		}
		if _, err := tx.Exec(ctx, "DROP TABLE "+marker); err != nil {
			return err
		}
		return log.Record(ctx, tx, commandLine(), audit.Action{Name: "database.restore", Resource: resource, Args: args}, audit.Success(report.String()))
	})
	return report, err
}

func (r Report) String() string {
	return fmt.Sprintf("Rollouts paused: %d. Minions left unknown: %d. Recurring rollouts stopped: %d. "+
		"Sessions ended: %d. API tokens revoked: %d. Notifications not sent: %d.",
		r.Rollouts.Paused, r.Rollouts.Unknown, r.Recurrences, r.Sessions, r.Tokens, r.Notifications)
}

func mark(ctx context.Context, db *postgres.DB) error {
	_, err := db.Exec(ctx, "CREATE TABLE IF NOT EXISTS "+marker+" ()")
	return err
}

func hasTable(ctx context.Context, db *postgres.DB, name string) (has bool, err error) {
	err = db.QueryRow(ctx, "SELECT to_regclass($1) IS NOT NULL", name).Scan(&has)
	return has, err
}

// requireUnused refuses a database on which a console runs or a transaction is open. Both hold a lock, which the
// idle connections that a pooler keeps do not. It allows a few seconds for a console that has just stopped.
func requireUnused(ctx context.Context, db *postgres.DB) error {
	for deadline := time.Now().Add(3 * time.Second); ; time.Sleep(100 * time.Millisecond) {
		var others int
		// The type of another role's connection is hidden, and autovacuum has no role.
		if err := db.QueryRow(ctx, `SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()
			AND usesysid IS NOT NULL AND coalesce(backend_type, 'client backend') = 'client backend' AND pid IN (SELECT pid FROM pg_locks)`).Scan(&others); err != nil || others == 0 {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("the database is in use (busy connections: %d): stop every console, and let any other client finish", others)
		}
	}
}
