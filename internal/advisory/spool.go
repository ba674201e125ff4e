package advisory

import (
	"fmt"
	"os"

	"github.com/klauspost/compress/s2"
)

const (
	// spoolMemory is how much a spool holds before it writes to its file.
	spoolMemory = 4 << 20
	// Limits on what a feed comes to, as JSON: for one package of one release, and in all.
	maxPackageBytes = 64 << 20
	maxSpoolBytes   = 8 << 30
)

// spool sorts lines by package with little memory. Ubuntu's kernels have millions of ranges.
type spool struct {
	file          *os.File
	written, held int64
	total         int64
	piles         map[packageKey]*pile
	// records are the lines for advisory_records.
	records pile
}

// pile is some lines: those in the spool's file, and then the rest.
type pile struct {
	extents []extent
	rest    []byte
	size    int64
}

type extent struct{ at, length int64 }

func (s *spool) addRange(key packageKey, line []byte) error {
	if s.piles[key] == nil {
		s.piles[key] = &pile{}
	}
	if s.piles[key].size > maxPackageBytes {
		return failure("What the feed says about the package %q is larger than the limit of %d MiB.", key.Package, maxPackageBytes>>20)
	}
	return s.add(s.piles[key], line)
}

func (s *spool) add(p *pile, line []byte) error {
	p.rest = append(append(p.rest, line...), '\n')
	size := int64(len(line)) + 1
	p.size, s.held, s.total = p.size+size, s.held+size, s.total+size
	if s.total > maxSpoolBytes {
		return failure("What the feed says about the fleet's releases is larger than the limit of %d GiB.", maxSpoolBytes>>30)
	}
	if s.held < spoolMemory {
		return nil
	}
	return s.flush()
}

func (s *spool) flush() (err error) {
	if s.file == nil {
		if s.file, err = tempFile(); err != nil {
			return err
		}
	}
	var out []byte
	move := func(p *pile) {
		if len(p.rest) > 0 {
			packed := s2.Encode(nil, p.rest)
			p.extents = append(p.extents, extent{s.written + int64(len(out)), int64(len(packed))})
			out, p.rest = append(out, packed...), nil
		}
	}
	move(&s.records)
	for _, p := range s.piles {
		move(p)
	}
	if _, err := s.file.Write(out); err != nil {
		return noRoom(err)
	}
	s.written, s.held = s.written+int64(len(out)), 0
	return nil
}

// each hands use a pile's lines, several at a time. p may be nil.
func (s *spool) each(p *pile, use func(lines []byte) error) error {
	if p == nil {
		return nil
	}
	for _, e := range p.extents {
		lines := make([]byte, e.length)
		_, err := s.file.ReadAt(lines, e.at)
		if err == nil {
			lines, err = s2.Decode(nil, lines)
		}
		if err != nil {
			return fmt.Errorf("read a temporary file: %w", err)
		}
		if err := use(lines); err != nil {
			return err
		}
	}
	return use(p.rest)
}

func (s *spool) close() {
	if s.file != nil {
		_ = s.file.Close()
	}
}
