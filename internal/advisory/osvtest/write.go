package osvtest

import (
	"archive/zip"
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// Write replaces <dir>/<feed>/all.zip for each feed that the records belong to.
func Write(dir string, records ...Record) error {
	for feed, own := range byFeed(records) {
		if err := WriteArchive(dir, feed, slices.Values(own)); err != nil {
			return err
		}
	}
	return nil
}

// WriteArchive replaces one feed's all.zip, and holds one record in memory at a time.
func WriteArchive(dir, feed string, records iter.Seq[Record]) error {
	return replace(filepath.Join(dir, feed, "all.zip"), func(file io.Writer) error {
		archive := zip.NewWriter(file)
		for record := range records {
			entry, err := archive.Create(record.ID + ".json")
			if err == nil {
				err = record.writeTo(entry)
			}
			if err != nil {
				return err
			}
		}
		return archive.Close()
	})
}

// WriteChanges writes what a bucket has beside each archive: every record as <id>.json, and modified_id.csv, which lists them.
func WriteChanges(dir string, records ...Record) error {
	for feed, own := range byFeed(records) {
		slices.SortStableFunc(own, func(a, b Record) int { return b.modified().Compare(a.modified()) })
		var list []byte
		for _, record := range own {
			list = fmt.Appendf(list, "%s,%s\n", record.modified().Format(time.RFC3339Nano), record.ID)
			if err := replace(filepath.Join(dir, feed, record.ID+".json"), record.writeTo); err != nil {
				return err
			}
		}
		if err := replace(filepath.Join(dir, feed, "modified_id.csv"), func(file io.Writer) error { _, err := file.Write(list); return err }); err != nil {
			return err
		}
	}
	return nil
}

// WriteKEV replaces a catalogue of exploited CVEs, given with the day on which each was added.
func WriteKEV(path string, added map[string]time.Time) error {
	listed := []object{}
	for _, cve := range slices.Sorted(maps.Keys(added)) {
		listed = append(listed, object{"cveID": cve, "dateAdded": added[cve].UTC().Format(time.DateOnly)})
	}
	return replace(path, func(file io.Writer) error {
		return json.NewEncoder(file).Encode(object{"title": "An invented catalogue", "count": len(listed), "vulnerabilities": listed})
	})
}

func (r Record) writeTo(file io.Writer) error {
	encoded, err := r.MarshalJSON()
	if err == nil {
		_, err = file.Write(encoded)
	}
	return err
}

func byFeed(records []Record) map[string][]Record {
	feeds := map[string][]Record{}
	for _, record := range records {
		feeds[record.Feed()] = append(feeds[record.Feed()], record)
	}
	return feeds
}

// replace never lets a console that watches the file see half of it.
func replace(path string, write func(io.Writer) error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := os.Create(path + ".new")
	if err != nil {
		return err
	}
	buffered := bufio.NewWriter(file)
	if err := errors.Join(write(buffered), buffered.Flush(), file.Close()); err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	return os.Rename(file.Name(), path)
}
