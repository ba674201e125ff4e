// Package migrations embeds the database schema. A released file is never edited.
package migrations

import "embed"

// Files holds the goose migrations.
//
//go:embed *.sql
var Files embed.FS
