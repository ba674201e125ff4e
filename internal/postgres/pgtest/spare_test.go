package pgtest_test

import (
	"testing"

	"github.com/saltern/saltern/internal/postgres/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

func TestNoTestInheritsAnythingFromAnother(t *testing.T) {
	const contents = `SELECT current_database(), string_agg(part, '' ORDER BY part) FROM (
		SELECT query_to_xml(format('TABLE %I', tablename), true, false, '')::text FROM pg_tables WHERE schemaname = 'public'
		UNION ALL SELECT concat(sequencename, last_value) FROM pg_sequences UNION ALL SELECT conname FROM pg_constraint) parts(part)`
	var first, earlier string
	for _, c := range []struct {
		name, spoil string
		reused      bool
	}{
		{"new", `INSERT INTO masters (name) VALUES ('default'); UPDATE compliance_policies SET name = 'Other';
			INSERT INTO minions (master, id, bucket, fingerprint, key_seen_at) VALUES ('default', 'web', 'accepted', 'aa', now()); ANALYZE pg_class`, false},
		{"after rows were written", "ALTER TABLE audit_log ADD CONSTRAINT is_full CHECK (false)", true},
		{"after the schema was changed", "SELECT", false},
	} {
		t.Run(c.name, func(t *testing.T) {
			db := pgtest.New(t)
			var name, held string
			if err := db.QueryRow(t.Context(), contents).Scan(&name, &held); err != nil {
				t.Fatal(err)
			}
			if first == "" {
				first = held
			}
			if held != first || (name == earlier) != c.reused {
				t.Errorf("%s follows %s, and holds\n%s", name, earlier, held)
			}
			earlier = name
			if _, err := db.Exec(t.Context(), c.spoil); err != nil {
				t.Fatal(err)
			}
		})
	}
}
