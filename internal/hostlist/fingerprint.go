package hostlist

import (
	"encoding/hex"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// fingerprintLike is loose, so that a damaged fingerprint is reported and not taken for a name.
const fingerprintLike = `(?i:(?:sha-?\d+[:=] ?|md5[:=] ?)?(?:[0-9a-f]{2}(?:[:-][0-9a-z]{1,2}){8,}\S*|[0-9a-f]{2}(?: [0-9a-f]{2}){15,}|[0-9a-f]{60,}))`

var (
	wholeFingerprint = regexp.MustCompile(`^` + fingerprintLike + `$`)
	finalFingerprint = regexp.MustCompile(`^(.*?[^\s\x{a0},;|"])[ \x{a0}]+(` + fingerprintLike + `)$`)
	gluedFingerprint = regexp.MustCompile(`[,;|=:]"?` + fingerprintLike + `"?$`)
	hashName         = regexp.MustCompile(`^(?:sha-?\d+|md5)[:=]`)
)

const shortestFingerprint = 26

// Fingerprint rewrites a fingerprint as Salt does, in lower case with colons.
// It reports false unless text is a whole digest of a hash that Salt offers.
func Fingerprint(text string) (string, bool) {
	digest, ok := digestOf(text)
	if !ok {
		return "", false
	}
	return strings.ReplaceAll(fmt.Sprintf("% x", digest), " ", ":"), true
}

func digestOf(text string) ([]byte, bool) {
	digits := strings.Map(func(r rune) rune {
		if strings.ContainsRune(":- \n\u00a0", r) {
			return -1
		}
		return r
	}, hashName.ReplaceAllString(strings.ToLower(text), ""))
	digest, err := hex.DecodeString(digits)
	return digest, err == nil && slices.Contains([]int{16, 20, 28, 32, 48, 64}, len(digest))
}

func resemblesFingerprint(cell string) bool {
	if len(cell) < shortestFingerprint {
		return false
	}
	// Thirty-two bare digits are more often a machine's id than an MD5.
	if digest, ok := digestOf(cell); ok && len(digest) == 32 {
		return true
	}
	return wholeFingerprint.MatchString(cell)
}

// cutFingerprint splits "web-01  ab:cd:…". Without a final fingerprint it returns text whole.
func cutFingerprint(text string) (before, fingerprint string) {
	if len(text) > shortestFingerprint && strings.ContainsAny(text, " \u00a0") && !resemblesFingerprint(text) {
		if match := finalFingerprint.FindStringSubmatch(text); match != nil {
			return match[1], match[2]
		}
	}
	return text, ""
}

// isPlaceholder spots what people type where they have no fingerprint.
func isPlaceholder(cell string) bool {
	return slices.Contains([]string{"", "-", "--", "–", "—", "?", "n/a", "na", "#n/a", "nan", "none", "null", `\n`, "tbd", "todo", "unknown"}, strings.ToLower(cell))
}
