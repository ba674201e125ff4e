package pgtest

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/postgres"
)

// spares are databases that tests have finished with, put back as they were. A new one would cost more
// than most tests do, as each of its connections must read the catalogue and plan every statement.
type spares struct {
	// catalogue is the template's fingerprint, and restore brings back its rows and sequences.
	catalogue, restore string

	mu   sync.Mutex
	free []*postgres.DB
}

// fingerprint changes with the schema, and with the statistics of its tables, which plans are made from.
const fingerprint = `SELECT concat(count(*), ' ', sum(xmin::text::bigint)) FROM (
	SELECT xmin FROM pg_class UNION ALL SELECT xmin FROM pg_attribute UNION ALL SELECT xmin FROM pg_constraint UNION ALL
	SELECT xmin FROM pg_trigger UNION ALL SELECT xmin FROM pg_proc UNION ALL
	SELECT xmin FROM pg_statistic WHERE starelid IN (SELECT oid FROM pg_class WHERE relnamespace = 'public'::regnamespace)) catalogue`

func newSpares(ctx context.Context, template *postgres.DB) (*spares, error) {
	rows, _ := template.Query(ctx, "SELECT quote_ident(tablename) FROM pg_tables WHERE schemaname = 'public'")
	tables, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil {
		return nil, err
	}
	writers := []string{`SELECT format('PERFORM setval(%L, %s, %L);', sequencename, coalesce(last_value, start_value), last_value IS NOT NULL) FROM pg_sequences`}
	for _, table := range tables {
		// TRUNCATE would have every statement planned again.
		writers = append(writers, fmt.Sprintf(`SELECT 'DELETE FROM %[1]s;' || coalesce('INSERT INTO %[1]s OVERRIDING SYSTEM VALUE
			SELECT * FROM json_populate_recordset(NULL::%[1]s, ' || quote_literal(json_agg(%[1]s.*)::text) || ');', '') FROM %[1]s`, table))
	}
	rows, _ = template.Query(ctx, strings.Join(writers, " UNION ALL "))
	statements, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil {
		return nil, err
	}
	// A replica's writes set off no trigger and meet no foreign key.
	s := &spares{restore: "DO $restore$ BEGIN SET LOCAL session_replication_role = replica;" + strings.Join(statements, "") + "END $restore$"}
	return s, template.QueryRow(ctx, fingerprint).Scan(&s.catalogue)
}

// take returns nil if there is no spare.
func (s *spares) take() (db *postgres.DB) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if last := len(s.free) - 1; last >= 0 {
		db, s.free = s.free[last], s.free[:last]
	}
	return db
}

// keep makes db a spare, or closes it if it could pass anything on to another test.
func (s *spares) keep(ctx context.Context, db *postgres.DB) error {
	var catalogue string
	if !fallsQuiet(ctx, db) || db.QueryRow(ctx, fingerprint).Scan(&catalogue) != nil || catalogue != s.catalogue {
		db.Close()
		return nil
	}
	if _, err := db.Exec(ctx, s.restore); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.free = append(s.free, db)
	return nil
}

// fallsQuiet waits briefly until the database has no connections but db's idle ones. One whose statement was cancelled could still commit.
func fallsQuiet(ctx context.Context, db *postgres.DB) bool {
	indexes, _ := db.ForIndexes()
	for range 50 {
		var connected int32
		if db.QueryRow(ctx, "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()").Scan(&connected) != nil {
			return false
		}
		if pool, apart := db.Stat(), indexes.Stat(); connected == pool.IdleConns()+apart.IdleConns() && connected == pool.TotalConns()+apart.TotalConns() {
			return true
		}
		time.Sleep(5 * time.Millisecond)
	}
	return false
}
