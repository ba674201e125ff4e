package fleet

import (
	"net/netip"
	"regexp"
	"slices"
	"strings"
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
				return truthOf(pattern.matches(r.id) || pattern.matches(r.os) || pattern.matches(r.ip()) || dotted && r.fqdn != "" && pattern.matches(r.fqdn))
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
		return func(r row) truth { return truthOf(slices.Contains(r.addresses, text)) }
	}
	if strings.Contains(text, ".") {
		return func(r row) truth {
			return truthOf(r.fqdn != "" && (strings.Contains(r.fqdn, text) || r.fqdn == strings.TrimSuffix(text, ".")))
		}
	}
	return func(r row) truth {
		host, _, _ := strings.Cut(r.fqdn, ".")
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
	asRelease, _ := c.field("release")(c.word) // any such number is a version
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
	found := placeholder(c.lookups, lookup{sql: "SELECT ref FROM minions WHERE removed_at IS NULL AND strpos(replace(fingerprint, ':', ''), $1) > 0",
		argument: strings.ToLower(strings.ReplaceAll(c.String(), ":", "")), passing: true})
	return func(r row) truth { return truthOf(found.Contains(r.ref)) }
}
