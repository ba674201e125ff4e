// Package migrations holds the database schema. A released file is never edited.
package migrations

import (
	"database/sql"
	"embed"
	"io/fs"

	"github.com/pressly/goose/v3"
)

//go:embed *.sql
var files embed.FS

// NewProvider returns what applies the migrations to db.
func NewProvider(db *sql.DB) (*goose.Provider, error) {
	return goose.NewProvider(goose.DialectPostgres, db, files, goose.WithGoMigrations(maskSecrets()))
}

// Latest returns the version of this release's schema.
func Latest() (int64, error) {
	names, err := fs.Glob(files, "*.sql")
	if err != nil {
		return 0, err
	}
	version, err := goose.NumericComponent(names[len(names)-1])
	return max(version, maskSecrets().Version), err
}
