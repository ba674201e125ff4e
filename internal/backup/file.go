// Package backup copies the database to a file and back, and makes a restored one safe to run.
package backup

import (
	"archive/zip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/migrations"
)

// A backup is a zip file of these two. Zip has a checksum for each and its index at
// the end, so damage and truncation both show.
const (
	manifestName = "manifest.json"
	dumpName     = "database.dump"
	format       = 1
)

// Manifest describes a backup.
type Manifest struct {
	Format int       `json:"format"`
	MadeAt time.Time `json:"made_at"`
	Schema int64     `json:"schema"`
	// PGDump is the major version of the program that wrote the dump. No older one can read it.
	PGDump int `json:"pg_dump"`
}

// Write backs db up to path, as of one moment, while it stays in use. The file
// appears whole or not at all, and only its owner can read it. The database is not
// migrated, so a new release can back up for the old one.
func Write(ctx context.Context, db *postgres.DB, binDir, path string) error {
	manifest := Manifest{Format: format, MadeAt: time.Now().UTC().Truncate(time.Second)}
	var standby bool
	if err := db.QueryRow(ctx, "SELECT max(version_id), pg_is_in_recovery() FROM goose_db_version").Scan(&manifest.Schema, &standby); err != nil {
		return fmt.Errorf("this is not a database of Saltern's: %w", err)
	}
	dump, err := db.Client(ctx, "pg_dump", binDir, 0)
	if err != nil {
		return err
	}
	manifest.PGDump = dump.Major
	if err := writeWhole(path, func(file io.Writer) error { return archive(ctx, file, manifest, dump) }); err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	if standby {
		return nil
	}
	action := audit.Action{Name: "database.backup", Resource: resource, Args: map[string]any{"file": path}}
	return audit.NewLog(db, time.Now, nil).Record(ctx, db, commandLine(), action, audit.Success(""))
}

func archive(ctx context.Context, file io.Writer, manifest Manifest, dump postgres.Client) error {
	zipped := zip.NewWriter(file)
	create := func(name string) (io.Writer, error) {
		// pg_dump compresses by itself.
		header := &zip.FileHeader{Name: name, Method: zip.Store, Modified: manifest.MadeAt}
		header.SetMode(0o600)
		return zipped.CreateHeader(header)
	}
	entry, err := create(manifestName)
	if err != nil {
		return err
	}
	if err := json.NewEncoder(entry).Encode(manifest); err != nil {
		return err
	}
	if entry, err = create(dumpName); err != nil {
		return err
	}
	if err := dump.Run(ctx, nil, entry, "--format=custom", "--exclude-table="+marker); err != nil {
		return err
	}
	return zipped.Close()
}

// writeWhole gives path its content only once all of that is on the disk.
func writeWhole(path string, write func(io.Writer) error) error {
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer func() { _ = dir.Close() }()
	draft, err := os.CreateTemp(dir.Name(), "."+filepath.Base(path)+".partial-")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(draft.Name()) }()
	if err := errors.Join(write(draft), draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := os.Rename(draft.Name(), path); err != nil {
		return err
	}
	return dir.Sync()
}

// File is an open backup that is whole, and that this release can restore.
type File struct {
	Manifest
	path   string
	zipped *zip.ReadCloser
}

// Open reads a backup from end to end, and refuses one that is damaged or from a newer release.
func Open(path string) (*File, error) {
	zipped, err := zip.OpenReader(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return nil, err
	}
	if err != nil {
		return nil, damaged(path, err)
	}
	file := &File{path: path, zipped: zipped}
	if err := file.check(); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// Close releases the file.
func (f *File) Close() error {
	return f.zipped.Close()
}

func (f *File) check() error {
	manifest, err := fs.ReadFile(f.zipped, manifestName)
	if err == nil {
		err = json.Unmarshal(manifest, &f.Manifest)
	}
	if err != nil {
		return damaged(f.path, err)
	}
	known, err := migrations.Latest()
	if err != nil {
		return err
	}
	if f.Format > format || f.Schema > known {
		return fmt.Errorf("%s was made by a newer release of Saltern (schema %d; this release knows %d): restore it with that release", f.path, f.Schema, known)
	}
	err = f.readDump(func(dump io.Reader) error {
		_, err := io.Copy(io.Discard, dump)
		return err
	})
	if err != nil {
		return damaged(f.path, err)
	}
	return nil
}

func (f *File) readDump(read func(io.Reader) error) error {
	dump, err := f.zipped.Open(dumpName)
	if err != nil {
		return err
	}
	defer func() { _ = dump.Close() }()
	return read(dump)
}

func damaged(path string, cause error) error {
	return fmt.Errorf("%s is damaged, cut short, or not a file that `saltern backup` wrote: %w", path, cause)
}
