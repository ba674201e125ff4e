package fleet

import (
	"context"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/saltern/saltern/internal/index"
	"github.com/saltern/saltern/internal/postgres"
)

var (
	releasePattern = regexp.MustCompile(`^[1-9][0-9]{0,3}(\.[0-9]+)?$`)
	// fingerprintPattern matches at least four bytes with colons, or eight without.
	fingerprintPattern = regexp.MustCompile(`(?i)^([0-9a-f]{2}(:[0-9a-f]{2}){3,}:?|([0-9a-f]{2}){8,})$`)
)

// IsFingerprint reports whether text could be a key's fingerprint, or enough of one to search by.
func IsFingerprint(text string) bool { return fingerprintPattern.MatchString(text) }

// plainWord finds text anywhere in the id, OS or shown address. A glob must match the whole of one of them.
func plainWord(w word) test {
	choices := w.choices()
	if len(choices) == 0 {
		choices = []word{w}
	}
	var tests []test
	for _, choice := range choices {
		pattern, text := choice.folded(), strings.ToLower(choice.String())
		switch {
		case choice.isGlob():
			dotted := strings.Contains(text, ".")
			tests = append(tests, func(r row) truth {
				return truthOf(pattern.matches(r.id) || pattern.matches(r.OS) || pattern.matches(r.ip()) || dotted && r.FQDN != "" && pattern.matches(r.FQDN))
			})
		case strings.Contains(text, " "):
			tests = append(tests, func(r row) truth { return truthOf(strings.Contains(r.foldedID+" "+r.text+" "+r.ip(), text)) })
		default:
			tests = append(tests, func(r row) truth {
				return truthOf(strings.Contains(r.foldedID, text) || strings.Contains(r.text, text) || strings.Contains(r.ip(), text))
			}, otherName(text))
		}
	}
	return anyOf(tests...)
}

// otherName finds a minion by the whole of an address or of its host name, or by a part of its FQDN that has a dot.
// Less would let "prod" select every minion of a domain.
func otherName(text string) test {
	if address, err := netip.ParseAddr(strings.Trim(text, "[]")); err == nil {
		text = address.Unmap().WithZone("").String()
		return func(r row) truth { return truthOf(slices.Contains(r.Addresses, text)) }
	}
	if strings.Contains(text, ".") {
		return func(r row) truth {
			return truthOf(r.FQDN != "" && (strings.Contains(r.FQDN, text) || r.FQDN == strings.TrimSuffix(text, ".")))
		}
	}
	return func(r row) truth {
		host, _, _ := strings.Cut(r.FQDN, ".")
		return truthOf(host == text)
	}
}

// systemBefore returns the plain word before a number that could be its release, as in "Debian 12", or else "".
func systemBefore(terms []term, at int) string {
	if at == 0 || terms[at].negated || terms[at-1].negated || !releasePattern.MatchString(terms[at].typed) || terms[at-1].index(":<>=,*?") >= 0 {
		return ""
	}
	return strings.ToLower(terms[at-1].String())
}

// releaseOrWord reads a number as the release of the minions whose OS the word before it names, and as a plain word for the others.
func (c *condition) releaseOrWord() test {
	asRelease, _ := versionField(row.release)(c, c.word) // any such number is a version
	asWord := plainWord(c.word)
	return func(r row) truth {
		if strings.HasPrefix(r.foldedOS, c.system) {
			return asRelease(r)
		}
		return asWord(r)
	}
}

// fingerprint finds the minions whose key's fingerprint holds the term.
func (c *condition) fingerprint() test {
	c.passing = true
	found := c.lookUp("", func(ctx context.Context, conn postgres.Conn, among *roaring.Bitmap) (*roaring.Bitmap, error) {
		return index.Collect(index.Query(ctx, conn, "SELECT ref FROM minions WHERE removed_at IS NULL AND strpos(replace(fingerprint, ':', ''), $1) > 0",
			"ref", among, strings.ToLower(strings.ReplaceAll(c.String(), ":", ""))))
	})
	return func(r row) truth { return truthOf(found.has(r)) }
}
