package postgres

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// ErrHasData means that a data folder already holds a database.
var ErrHasData = errors.New("the data folder already holds a database")

// BuildEmbedded has fill write a new, empty database beside the data folder's own,
// and puts it in place only if that succeeds. The new one is made by the newest
// PostgreSQL installed. An existing database is ErrHasData unless replace is set;
// it is then moved to the folder whose path is returned, and never deleted.
func BuildEmbedded(ctx context.Context, options EmbeddedOptions, replace bool, fill func(*DB) error) (keptAt string, err error) {
	lock, err := lockDataDir(ctx, options.DataDir)
	if err != nil {
		return "", err
	}
	defer func() { _ = lock.Close() }()
	dataDir := options.DataDir
	cluster := filepath.Join(dataDir, "postgres")
	_, err = os.Lstat(cluster)
	occupied := !errors.Is(err, fs.ErrNotExist)
	if occupied && !replace {
		return "", ErrHasData
	}
	options.DataDir = filepath.Join(dataDir, "restoring")
	if err := os.RemoveAll(options.DataDir); err != nil {
		return "", err
	}
	defer func() { _ = os.RemoveAll(options.DataDir) }()
	if err := fillEmbedded(ctx, options, fill); err != nil {
		return "", err
	}
	built := filepath.Join(options.DataDir, "postgres")
	if !occupied {
		return "", os.Rename(built, cluster)
	}
	// What is kept is a data folder of its own, so that any command can be pointed at it.
	if keptAt, err = os.MkdirTemp(dataDir, "replaced-"+time.Now().UTC().Format("20060102")+"-"); err != nil {
		return "", err
	}
	kept := filepath.Join(keptAt, "postgres")
	if err := os.Rename(cluster, kept); err != nil {
		return "", errors.Join(fmt.Errorf("set the old database aside: %w", err), os.Remove(keptAt))
	}
	if err := os.Rename(built, cluster); err != nil {
		return "", errors.Join(fmt.Errorf("put the new database in place: %w", err), os.Rename(kept, cluster))
	}
	return keptAt, nil
}

func fillEmbedded(ctx context.Context, options EmbeddedOptions, fill func(*DB) error) error {
	server, err := StartEmbedded(ctx, options)
	if err != nil {
		return err
	}
	defer server.Stop()
	db, err := Open(ctx, server.URL())
	if err != nil {
		return err
	}
	defer db.Close()
	return fill(db)
}
