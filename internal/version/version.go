// Package version orders package versions by dpkg's and rpm's rules.
package version

import (
	"encoding/binary"
	"strings"
)

// Scheme is a set of rules for ordering versions.
type Scheme string

// The schemes.
const (
	Deb Scheme = "deb"
	RPM Scheme = "rpm"
)

// The marks in a key, in the order in which they sort.
const (
	markTilde byte = iota + 1
	markEnd
	markCaret
	markLetters
	markNumber
)

// Key returns bytes that sort as [epoch:]version[-release] does under the
// scheme, so that a database can order and compare versions. Equal versions
// have equal keys, and a missing epoch is 0. Any text under 64 KiB has a key.
func (s Scheme) Key(version string) []byte {
	epoch, rest := splitEpoch(version)
	upstream, release, hasRelease := rest, "", false
	if dash := strings.LastIndexByte(rest, '-'); dash >= 0 {
		upstream, release, hasRelease = rest[:dash], rest[dash+1:], true
	}
	key := appendNumber(nil, epoch)
	if s == Deb {
		return appendDeb(appendDeb(key, upstream), release)
	}
	if key = appendRPM(key, upstream); hasRelease {
		key = appendRPM(key, release)
	}
	return key
}

// Split returns the parts of [epoch:]version[-release].
func Split(version string) (epoch, upstream, release string) {
	epoch, upstream = splitEpoch(version)
	if dash := strings.LastIndexByte(upstream, '-'); dash >= 0 {
		return epoch, upstream[:dash], upstream[dash+1:]
	}
	return epoch, upstream, ""
}

// Join is the inverse of Split.
func Join(epoch, upstream, release string) string {
	return strings.TrimPrefix(epoch+":", ":") + upstream + strings.TrimSuffix("-"+release, "-")
}

// HasEpoch reports whether a version starts with an epoch.
func HasEpoch(version string) bool {
	epoch, _ := splitEpoch(version)
	return epoch != ""
}

func splitEpoch(version string) (epoch, rest string) {
	epoch, rest = span(version, isDigit)
	if rest, found := strings.CutPrefix(rest, ":"); found {
		return epoch, rest
	}
	return "", version
}

// appendDeb writes alternate runs of text and digits. In text, a tilde sorts
// before the end, and letters before all else.
func appendDeb(key []byte, part string) []byte {
	for {
		var text, digits string
		text, part = span(part, func(c byte) bool { return !isDigit(c) })
		digits, part = span(part, isDigit)
		for _, c := range []byte(text) {
			switch {
			case c == '~':
				key = append(key, markTilde)
			case isLetter(c):
				key = append(key, c)
			default:
				key = append(key, 0xff, c)
			}
		}
		if key = appendNumber(append(key, markEnd), digits); part == "" {
			return append(key, markEnd)
		}
	}
}

// appendRPM writes the runs of letters and of digits. What separates them does not count.
func appendRPM(key []byte, part string) []byte {
	for part != "" {
		var run string
		switch c := part[0]; {
		case isDigit(c):
			run, part = span(part, isDigit)
			key = appendNumber(append(key, markNumber), run)
		case isLetter(c):
			run, part = span(part, isLetter)
			key = append(append(append(key, markLetters), run...), 0)
		case c == '~':
			key, part = append(key, markTilde), part[1:]
		case c == '^':
			key, part = append(key, markCaret), part[1:]
		default:
			part = part[1:]
		}
	}
	return append(key, markEnd)
}

// appendNumber writes the length first, so that numbers of any size sort by value.
func appendNumber(key []byte, digits string) []byte {
	digits = strings.TrimLeft(digits, "0")
	return append(binary.BigEndian.AppendUint16(key, uint16(len(digits))), digits...)
}

func span(text string, belongs func(byte) bool) (run, rest string) {
	end := 0
	for end < len(text) && belongs(text[end]) {
		end++
	}
	return text[:end], text[end:]
}

func isDigit(c byte) bool  { return c >= '0' && c <= '9' }
func isLetter(c byte) bool { return c|0x20 >= 'a' && c|0x20 <= 'z' }
