package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/alecthomas/kong"

	"github.com/saltern/saltern/internal/backup"
	"github.com/saltern/saltern/internal/postgres"
)

// storageFlags say where the private PostgreSQL server lives.
type storageFlags struct {
	DataDir        string `type:"path" placeholder:"DIR" help:"Where the private database and the secret key are kept. The default is under ~/.local/share."`
	PostgresBinDir string `type:"path" placeholder:"DIR" help:"The folder of PostgreSQL's initdb and postgres, if they are not found."`
}

// dataDir returns the chosen folder, or the one called name among the user's data.
func (f storageFlags) dataDir(name string) (string, error) {
	if f.DataDir != "" {
		return f.DataDir, nil
	}
	if data := os.Getenv("XDG_DATA_HOME"); data != "" {
		return filepath.Join(data, name), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("set --data-dir, as there is no home folder: %w", err)
	}
	return filepath.Join(home, ".local", "share", name), nil
}

// openDatabase is connectDatabase, and migrates the database.
func openDatabase(ctx context.Context, url string, embedded postgres.EmbeddedOptions) (db *postgres.DB, closeAll func(), err error) {
	if db, closeAll, err = connectDatabase(ctx, url, embedded); err != nil {
		return nil, nil, err
	}
	return migrated(ctx, db, closeAll)
}

// migrated readies a database for use, or closes it.
func migrated(ctx context.Context, db *postgres.DB, closeAll func()) (*postgres.DB, func(), error) {
	err := backup.RequireFinished(ctx, db)
	if err == nil {
		err = db.Migrate(ctx)
	}
	if err != nil {
		closeAll()
		return nil, nil, err
	}
	return db, closeAll, nil
}

// connectDatabase connects to url, or if that is empty to a private server that it starts.
func connectDatabase(ctx context.Context, url string, embedded postgres.EmbeddedOptions) (db *postgres.DB, closeAll func(), err error) {
	stopServer, setting := func() {}, "--database-url"
	if url == "" {
		setting = "the private database in --data-dir"
		server, err := postgres.StartEmbedded(ctx, embedded)
		if err != nil {
			return nil, nil, fmt.Errorf("%s: %w", setting, err)
		}
		url, stopServer = server.URL(), server.Stop
	}
	if db, err = postgres.Open(ctx, url); err != nil {
		stopServer()
		return nil, nil, fmt.Errorf("%s: %w", setting, err)
	}
	return db, func() {
		db.Close()
		stopServer()
	}, nil
}

func newLogger(level slog.Level) *slog.Logger {
	return slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: level}))
}

// databaseFlags say which database a command works on.
type databaseFlags struct {
	DatabaseURL          string `placeholder:"URL" help:"A PostgreSQL URL. Without it, Saltern runs a private server."`
	DatabasePasswordFile string `type:"path" placeholder:"FILE" help:"A file that holds the password for that URL. Or set SALTERN_DATABASE_PASSWORD."`
	SecretKeyFile        string `type:"path" placeholder:"FILE" help:"A file that holds the key to the stored secrets. Or set SALTERN_SECRET_KEY. The default is secret.key in the data folder, which is made if need be."`
	storageFlags
}

// consoleFlags find a console's database for a maintenance command.
type consoleFlags struct {
	Config kong.ConfigFlag `placeholder:"FILE" help:"The console's YAML file."`
	databaseFlags
}

// openExisting opens the database of a console, whether or not it is running.
func (f databaseFlags) openExisting(ctx context.Context) (db *postgres.DB, closeAll func(), err error) {
	if db, closeAll, err = f.connectExisting(ctx); err != nil {
		return nil, nil, err
	}
	return migrated(ctx, db, closeAll)
}

// connectExisting is openExisting without the migration.
func (f databaseFlags) connectExisting(ctx context.Context) (db *postgres.DB, closeAll func(), err error) {
	if f.DatabaseURL != "" {
		return connectDatabase(ctx, f.DatabaseURL, postgres.EmbeddedOptions{})
	}
	dir, err := f.dataDir("saltern")
	if err != nil {
		return nil, nil, err
	}
	cluster, err := os.Open(filepath.Join(dir, "postgres"))
	if err != nil {
		return nil, nil, fmt.Errorf("there is no database to work on; check --data-dir or --database-url: %w", err)
	}
	var url string
	if postgres.Answers(ctx, postgres.SocketURL(cluster)) {
		url = postgres.SocketURL(cluster)
	}
	db, closeDatabase, err := connectDatabase(ctx, url, postgres.EmbeddedOptions{DataDir: dir, BinDir: f.PostgresBinDir, Logger: newLogger(slog.LevelInfo)})
	if err != nil {
		return nil, nil, errors.Join(err, cluster.Close())
	}
	return db, func() {
		closeDatabase()
		_ = cluster.Close()
	}, nil
}
