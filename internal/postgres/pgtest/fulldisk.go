package pgtest

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/postgres"
)

// Disk makes a database refuse writes as if its disk were full, without filling one.
type Disk struct{ db *postgres.DB }

// NewDisk puts a trigger on every table. A sequence, which no snapshot hides, holds the time until which they refuse.
func NewDisk(ctx context.Context, db *postgres.DB) (Disk, error) {
	if _, err := db.Exec(ctx, `CREATE SCHEMA disk CREATE SEQUENCE full_until;
		CREATE FUNCTION disk.refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			IF (SELECT last_value FROM disk.full_until) > extract(epoch FROM clock_timestamp()) * 1000 THEN
				RAISE 'could not extend file: No space left on device' USING ERRCODE = 'disk_full';
			END IF;
			RETURN NULL;
		END $$`); err != nil {
		return Disk{}, err
	}
	rows, _ := db.Query(ctx, "SELECT quote_ident(tablename) FROM pg_tables WHERE schemaname = 'public'")
	tables, err := pgx.CollectRows(rows, pgx.RowTo[string])
	// One at a time, as a console may be holding some of them.
	for _, table := range tables {
		if _, err := db.Exec(ctx, "CREATE TRIGGER disk BEFORE INSERT OR UPDATE OR DELETE ON "+table+" EXECUTE FUNCTION disk.refuse()"); err != nil {
			return Disk{}, err
		}
	}
	return Disk{db}, err
}

// Fill has writes refused for a time from now. Zero makes room.
func (d Disk) Fill(ctx context.Context, lasting time.Duration) error {
	_, err := d.db.Exec(ctx, "SELECT setval('disk.full_until', $1)", time.Now().Add(lasting).UnixMilli())
	return err
}
