package salt

import (
	"bytes"
	"context"
	"errors"
	"io"
)

// listingDepth is how deep the entries of {"return": [{…}]} lie.
const listingDepth = 3

// sieve collects a reply that holds a listing, and drops unwanted entries as they arrive.
type sieve struct {
	keep  func(entry []byte) bool
	limit int64

	out []byte
	// entry is where the entry that is being read starts in out, after its comma if it has one.
	entry, depth      int
	inString, escaped bool
}

var errSieveFull = errors.New("what is kept of the reply is too large")

func (s *sieve) Write(chunk []byte) (int, error) {
	for _, c := range chunk {
		if s.endsEntry(c) {
			if !s.keep(s.out[s.entry:]) {
				s.out = bytes.TrimSuffix(s.out[:s.entry], []byte(","))
			}
			if c == ',' && s.out[len(s.out)-1] == '{' {
				continue
			}
			s.entry = len(s.out) + 1
		}
		s.out = append(s.out, c)
	}
	if int64(len(s.out)) > s.limit {
		return 0, errSieveFull
	}
	return len(chunk), nil
}

// endsEntry follows the nesting through the next byte.
func (s *sieve) endsEntry(c byte) bool {
	switch {
	case s.escaped:
		s.escaped = false
	case s.inString:
		s.inString, s.escaped = c != '"', c == '\\'
	case c == '"':
		s.inString = true
	case c == '{' || c == '[':
		if s.depth++; s.depth == listingDepth {
			s.entry = len(s.out) + 1
		}
	case c == '}' || c == ']':
		s.depth--
		return s.depth == listingDepth-1
	case c == ',':
		return s.depth == listingDepth
	}
	return false
}

// readSieved applies the limit to what is kept.
func readSieved(body io.Reader, limit int64, keep func(entry []byte) bool) ([]byte, error) {
	s := &sieve{keep: keep, limit: limit}
	_, err := io.Copy(s, body)
	return s.out, err
}

// JobsExcept is Jobs without those that unwanted picks out. They are never all
// in memory: a day of scans of 10,000 minions makes a listing of 40 MB.
func (r *Reader) JobsExcept(ctx context.Context, unwanted func(Job) bool) ([]Job, error) {
	return r.listJobs(ctx, nil, func(entry []byte) bool {
		// What cannot be read is kept, for the decoder of the whole reply to refuse.
		one, _ := parseObject(append(append([]byte{'{'}, entry...), '}'))
		for jid, raw := range one {
			info, _ := splitObject(raw)
			return !unwanted(decodeJob(jid, info))
		}
		return true
	})
}
