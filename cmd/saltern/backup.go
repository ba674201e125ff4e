package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"time"

	"github.com/saltern/saltern/internal/backup"
	"github.com/saltern/saltern/internal/postgres"
)

const restoreAdvice = "Changes since the backup are undone, including disabled users, new passwords, freezes and exclusions. " +
	"Repeat them before you resume a rollout.\n"

type backupCommand struct {
	File      string `arg:"" type:"path" help:"The file to write. It holds password hashes, but not the secret key."`
	Overwrite bool   `env:"-" help:"Replace the file if it exists."`
	consoleFlags
}

func (backupCommand) Help() string {
	return "Example:\n\n\tsaltern backup /var/backups/saltern-$(date +%F).zip"
}

func (c backupCommand) Run(ctx context.Context, out io.Writer) error {
	// Stat follows links, so that /dev/stdout is refused and not replaced.
	switch existing, err := os.Stat(c.File); {
	case err == nil && !existing.Mode().IsRegular():
		return fmt.Errorf("%s is a folder or a device: name a file to write", c.File)
	case err == nil && !c.Overwrite:
		return fmt.Errorf("%s exists: choose another name, or add --overwrite", c.File)
	}
	db, closeDatabase, err := c.connectExisting(ctx)
	if err != nil {
		return err
	}
	defer closeDatabase()
	if err := backup.Write(ctx, db, c.PostgresBinDir, c.File); err != nil {
		return err
	}
	_, err = fmt.Fprintf(out, "Wrote %s.\nThe secret key is not in it. Keep a copy of that elsewhere, to restore with.\n", c.File)
	return err
}

// holdFlags say which database has gone back in time, and what survives that.
type holdFlags struct {
	KeepTokens bool `env:"-" help:"Leave the API tokens working. Any that was revoked after the backup then works again."`
	consoleFlags
}

func (f holdFlags) options() backup.Options {
	return backup.Options{BinDir: f.PostgresBinDir, KeepTokens: f.KeepTokens}
}

type restoreCommand struct {
	File    string `arg:"" type:"path" help:"A file that saltern backup wrote."`
	Replace bool   `env:"-" help:"Set the data folder's present database aside. It is kept."`
	Check   bool   `env:"-" help:"Only check that the file is whole and that this release can restore it."`
	holdFlags
}

func (restoreCommand) Help() string {
	return "Stop the console first. With --database-url, the database must be empty.\n\nExample:\n\n\tsaltern restore --replace saltern.zip"
}

func (c restoreCommand) Run(ctx context.Context, out io.Writer) error {
	file, err := backup.Open(c.File)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	madeAt := file.MadeAt.Format(time.RFC3339)
	if c.Check {
		_, err = fmt.Fprintf(out, "The backup of %s is whole.\n", madeAt)
		return err
	}
	key, err := c.existingKey()
	if err != nil {
		return err
	}
	var report backup.Report
	var secrets string
	keptAt, err := c.fill(ctx, func(db *postgres.DB) (err error) {
		if report, err = file.Restore(ctx, db, c.options()); err == nil {
			secrets, err = secureRestored(ctx, db, key)
		}
		return err
	})
	if err != nil {
		return err
	}
	if keptAt != "" {
		keptAt = "The previous database is kept in " + keptAt + ". Delete that once you no longer need it.\n"
	}
	_, err = fmt.Fprintf(out, "Restored the backup of %s.\n%s\n%s%s%s", madeAt, report, restoreAdvice, secrets, keptAt)
	return err
}

// fill gives restore an empty database, and returns where the one that it replaces is kept, if any.
func (c restoreCommand) fill(ctx context.Context, restore func(*postgres.DB) error) (keptAt string, err error) {
	if c.DatabaseURL != "" {
		db, err := postgres.Open(ctx, c.DatabaseURL)
		if err != nil {
			return "", err
		}
		defer db.Close()
		return "", restore(db)
	}
	dir, err := c.dataDir("saltern")
	if err != nil {
		return "", err
	}
	if isDemoDir(dir) {
		return "", fmt.Errorf("%s belongs to the demo, which empties it at every start: choose another --data-dir", dir)
	}
	keptAt, err = postgres.BuildEmbedded(ctx, postgres.EmbeddedOptions{DataDir: dir, BinDir: c.PostgresBinDir, Logger: newLogger(slog.LevelInfo)}, c.Replace, restore)
	if errors.Is(err, postgres.ErrHasData) {
		err = fmt.Errorf("%s already holds a database: add --replace to set it aside, or choose another --data-dir", dir)
	}
	return keptAt, err
}

type afterRestoreCommand struct {
	holdFlags
}

func (afterRestoreCommand) Help() string {
	return "Run it before any console starts on a database that came from pg_restore, a point-in-time recovery or a snapshot.\n\n" +
		"Example:\n\n\tsaltern after-restore --config /etc/saltern/saltern.yaml"
}

func (c afterRestoreCommand) Run(ctx context.Context, out io.Writer) error {
	key, err := c.existingKey()
	if err != nil {
		return err
	}
	db, closeDatabase, err := c.connectExisting(ctx)
	if err != nil {
		return err
	}
	defer closeDatabase()
	report, err := backup.MarkRestored(ctx, db, c.options())
	if err != nil {
		return err
	}
	secrets, err := secureRestored(ctx, db, key)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(out, "%s\n%s%s", report, restoreAdvice, secrets)
	return err
}
