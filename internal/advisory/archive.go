package advisory

import (
	"archive/zip"
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/klauspost/compress/flate"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/slicex"
)

// The limits on an archive.
const (
	archiveName      = "all.zip"
	maxArchiveBytes  = 4 << 30
	maxUnpackedBytes = 100 << 30
	maxRecordBytes   = 64 << 20
	maxRecords       = 500_000
	// maxDirectoryBytes bounds the archive's own list of its files, which is read whole before they can be counted.
	maxDirectoryBytes = 64 << 20
)

// importArchive reads all.zip if it has changed, or if whole is set. Only then does it read the records that it has read before.
func (a *attempt) importArchive(ctx context.Context, whole bool) error {
	from, had, known := a.source.in(archiveName), a.memory.Archive, a.entries
	if whole {
		had, known = stamp{}, nil
	}
	f, err := from.open(ctx, had, maxArchiveBytes)
	if err != nil {
		return err
	}
	if f == nil {
		a.memory.ArchiveAt = a.now()
		return a.commit(ctx, nil)
	}
	defer f.close()
	local, size := f.local, f.size
	if local == nil {
		if local, err = tempFile(); err != nil {
			return err
		}
		defer func() { _ = local.Close() }()
		if size, err = a.download(f, local); err != nil {
			return err
		}
	}
	files, err := recordFiles(from, local, size)
	if err != nil {
		return err
	}
	b, err := a.newBatch(ctx)
	if err != nil {
		return err
	}
	defer b.close()
	entries, err := a.readFiles(ctx, b, files, known)
	if err != nil {
		return err
	}
	a.dateBy(a.memory.Archive, f.stamp, !bytes.Equal(entries, a.entries))
	a.memory.Archive, a.memory.ArchiveAt, a.memory.Records = f.stamp, a.now(), len(files)
	a.memory.List, a.memory.Cursor, a.entries = stamp{}, a.memory.ArchiveNewest, entries
	return a.commit(ctx, func(tx pgx.Tx, revision int64) (bool, error) {
		changed, err := a.store(ctx, tx, b, revision, whole)
		if err == nil {
			// This comes last, as progress is written to the same row.
			_, err = tx.Exec(ctx, "UPDATE feeds SET entries = $2 WHERE name = $1 AND entries IS DISTINCT FROM $2", a.feed, entries)
		}
		return changed, err
	})
}

func (a *attempt) download(f *file, to *os.File) (int64, error) {
	a.meter.begin(Downloading, max(f.size, 0))
	size, err := io.Copy(to, readerFunc(func(into []byte) (int, error) {
		n, err := f.Read(into)
		a.meter.advance(n)
		return n, err
	}))
	if fault.Is(err, fault.Internal) {
		err = noRoom(err)
	}
	return size, err
}

type readerAtFunc func([]byte, int64) (int, error)

func (f readerAtFunc) ReadAt(into []byte, at int64) (int, error) { return f(into, at) }

// recordFiles lists an archive's records, in whichever folder they are.
func recordFiles(from source, local *os.File, size int64) ([]*zip.File, error) {
	tooMany, listing, read := failure("%s holds more than the limit of %d files.", from, maxRecords), true, 0
	archive, err := zip.NewReader(readerAtFunc(func(into []byte, at int64) (int, error) {
		if read += len(into); listing && read > maxDirectoryBytes {
			return 0, tooMany
		}
		return local.ReadAt(into, at)
	}), size)
	listing = false
	switch {
	case errors.Is(err, tooMany) || err == nil && len(archive.File) > maxRecords:
		return nil, tooMany
	case err != nil:
		return nil, failure("%s is not a zip archive, or is cut short.", from)
	}
	inflater := flate.NewReader(nil)
	archive.RegisterDecompressor(zip.Deflate, func(packed io.Reader) io.ReadCloser {
		// Reset has no error to give.
		_ = inflater.(flate.Resetter).Reset(packed, nil)
		return inflater
	})
	var unpacked uint64
	files := slices.DeleteFunc(archive.File, func(f *zip.File) bool {
		// macOS adds a hidden twin of each file.
		return !strings.EqualFold(path.Ext(f.Name), ".json") || strings.HasPrefix(recordNameOf(f), ".")
	})
	for _, f := range files {
		if unpacked += min(f.UncompressedSize64, maxRecordBytes); unpacked > maxUnpackedBytes {
			return nil, failure("%s unpacks to more than the limit of %d GiB.", from, maxUnpackedBytes>>30)
		}
	}
	if len(files) == 0 {
		return nil, failure("%s holds no records. Each should be a file named <id>.json.", from)
	}
	return files, nil
}

func recordNameOf(f *zip.File) string {
	return strings.TrimSuffix(f.Name[strings.LastIndexAny(f.Name, `/\`)+1:], path.Ext(f.Name))
}

// fingerprint changes when a file's name or content does.
func fingerprint(f *zip.File) uint64 {
	hash := fnv.New64a()
	_, _ = fmt.Fprint(hash, recordNameOf(f), "/", f.CRC32, "/", f.UncompressedSize64)
	return hash.Sum64()
}

// readFiles puts in a batch the files whose fingerprints are not known, and the removal of the stored
// records that have no file. It returns the fingerprints of the files that need not be read again.
func (a *attempt) readFiles(ctx context.Context, b *batch, files []*zip.File, known []byte) (entries []byte, err error) {
	a.meter.begin(Reading, int64(len(files)))
	before := make([]uint64, len(known)/8)
	if _, err := binary.Decode(known, binary.BigEndian, before); err != nil {
		return nil, err
	}
	// What came unreadable through the list of changes stays so until its file here changes too.
	wasUnreadable := maps.Clone(b.unreadable)
	clear(b.unreadable)
	var after []uint64
	var document bytes.Buffer
	seen, own, misnamed, broken := make(map[string]bool, len(files)), false, false, 0
	for i, f := range files {
		if err := context.Cause(ctx); err != nil {
			return nil, err
		}
		a.meter.advance(1)
		files[i] = nil
		name, mark := recordNameOf(f), fingerprint(f)
		if _, same := slices.BinarySearch(before, mark); same {
			if why, still := wasUnreadable[name]; still && a.memory.Cursor.After(a.memory.ArchiveNewest) {
				b.unreadable[name] = why
			}
			seen[name], own, after = true, true, append(after, mark)
			continue
		}
		var record parsed
		err := unpack(f, &document)
		if err == nil {
			record, err = b.parse(document.Bytes())
		}
		switch {
		case err != nil:
			seen[name], seen[record.Name], broken = true, true, broken+1
			err = b.skip(name, err)
		case seen[record.Name]:
		default:
			seen[record.Name], own, misnamed = true, own || record.own, misnamed || record.Name != name
			if record.Name == name {
				after = append(after, mark)
			}
			if !record.Modified.After(b.now) {
				a.memory.ArchiveNewest = later(a.memory.ArchiveNewest, record.Modified)
			}
			err = b.put(record)
		}
		if err != nil {
			return nil, err
		}
	}
	if broken > len(files)/2 {
		first := slices.Min(slices.Collect(maps.Keys(b.unreadable)))
		return nil, failure("%d of the %d records in %s cannot be read. One is %s: %s.", broken, len(files), a.source.in(archiveName), first, b.unreadable[first])
	}
	if !own {
		return nil, failure("%s holds no record about %s.", a.source.in(archiveName), a.feed)
	}
	// Where files are not named after their records, any record that seems gone may be one that could not be read.
	if a.memory.Misnamed = misnamed || a.memory.Misnamed && broken > 0; !a.memory.Misnamed || broken == 0 {
		a.removeUnseen(b, seen)
	}
	if err := a.checkAge(b, seen); err != nil {
		return nil, err
	}
	slices.Sort(after)
	return binary.Append([]byte{}, binary.BigEndian, after)
}

// removeUnseen spares the records that came through the list of changes, and that the archive is too old to have.
func (a *attempt) removeUnseen(b *batch, seen map[string]bool) {
	for name, micros := range b.stored {
		modified := time.UnixMicro(micros)
		if ahead := modified.After(a.memory.ArchiveNewest) && !modified.After(a.memory.Cursor); !seen[name] && !ahead {
			b.remove(name)
		}
	}
}

// checkAge refuses an earlier copy of the archive, which would lift the deadlines of all that has been published since.
func (a *attempt) checkAge(b *batch, seen map[string]bool) error {
	var newest int64
	for name := range seen {
		newest = max(newest, cmp.Or(b.replaced[name], b.stored[name]))
	}
	if lost := slicex.Count(b.removed, func(name string) bool { return b.stored[name] > newest }); lost >= leastLoss && !a.mayShrink {
		return fault.New(fault.Conflict, codeShrunk, "The feed has lost its %d newest records, and may be an earlier copy.", lost)
	}
	return nil
}

// unpack relies on archive/zip, which refuses a file that is longer than it claims, or has another checksum.
func unpack(f *zip.File, into *bytes.Buffer) error {
	if f.UncompressedSize64 > maxRecordBytes {
		return fmt.Errorf("it is larger than the limit of %d MiB", maxRecordBytes>>20)
	}
	into.Reset()
	into.Grow(int(f.UncompressedSize64) + bytes.MinRead)
	content, err := f.Open()
	if err == nil {
		_, err = into.ReadFrom(content)
		err = errors.Join(err, content.Close())
	}
	if err != nil {
		return errors.New("it is damaged, encrypted or packed in an unusual way")
	}
	return nil
}
