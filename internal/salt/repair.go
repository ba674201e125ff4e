package salt

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strconv"
	"unicode/utf16"
)

// repairJSON rewrites what Python emits but others cannot take, so that one
// minion cannot make a whole reply unreadable or unstorable. NaN and the
// infinities become null; an escaped NUL or lone surrogate becomes U+FFFD.
func repairJSON(document []byte) []byte { return new(repairingReader).repair(document) }

// repairingReader is repairJSON for a stream.
type repairingReader struct {
	from     *bufio.Reader
	repaired []byte
	inString bool
}

func (r *repairingReader) Read(to []byte) (int, error) {
	if len(r.repaired) == 0 {
		// No escape or literal spans a comma.
		piece, err := r.from.ReadBytes(',')
		if err != nil && (len(piece) == 0 || !errors.Is(err, io.EOF)) {
			return 0, err
		}
		r.repaired = r.repair(piece)
	}
	n := copy(to, r.repaired)
	r.repaired = r.repaired[n:]
	return n, nil
}

func (r *repairingReader) repair(in []byte) []byte {
	var out []byte
	copied := 0
	replace := func(at, length int, with string) {
		out = append(append(out, in[copied:at]...), with...)
		copied = at + length
	}
	for i := 0; i < len(in); i++ {
		switch c := in[i]; {
		case c == '"':
			r.inString = !r.inString
		case r.inString && c == '\\':
			length, storable := escapeAt(in[i:])
			if !storable {
				replace(i, length, `\ufffd`)
			}
			i += length - 1
		case !r.inString && (c == 'N' || c == 'I' || c == '-'):
			for _, literal := range []string{"NaN", "Infinity", "-Infinity"} {
				if bytes.HasPrefix(in[i:], []byte(literal)) {
					replace(i, len(literal), "null")
					i += len(literal) - 1
					break
				}
			}
		}
	}
	if out == nil {
		return in
	}
	return append(out, in[copied:]...)
}

// escapeAt measures the escape that in starts with.
func escapeAt(in []byte) (length int, storable bool) {
	first, ok := unicodeEscape(in)
	if !ok {
		return 2, true
	}
	if second, ok := unicodeEscape(in[6:]); ok && utf16.DecodeRune(first, second) != '\uFFFD' {
		return 12, true
	}
	return 6, first != 0 && !utf16.IsSurrogate(first)
}

func unicodeEscape(in []byte) (rune, bool) {
	if len(in) < 6 || in[0] != '\\' || in[1] != 'u' {
		return 0, false
	}
	code, err := strconv.ParseUint(string(in[2:6]), 16, 16)
	return rune(code), err == nil //nolint:gosec // It fits 16 bits.
}
