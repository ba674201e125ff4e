package salt

import (
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"
)

const testKey = PublicKey("-----BEGIN PUBLIC KEY-----\nQUJD\nREVG\n-----END PUBLIC KEY-----")

func TestAKeyHasOneFingerprintHoweverItIsStored(t *testing.T) {
	t.Parallel()
	// These are from sha256sum and md5sum.
	const body, whole, bodyMD5 = "ab:a8:5f:e1:54:bd:a5:24:5c:3a:86:e5:ba:8a:46:03:9b:25:b8:9c:29:fd:51:fc:3a:0c:67:b0:41:4a:7b:b1", "74:0a:18:b1:c1:d1:f0:d2:e8:97:a3:b6:e8:97:c0:83:cf:0c:b1:e6:a2:03:52:dc:38:9b:c5:71:f4:87:99:db", "3c:93:73:cb:92:9d:97:8d:d1:e5:46:62:95:5c:88:f5"
	for _, stored := range []PublicKey{testKey, testKey + "\n", "\n" + testKey + "\n\n", PublicKey(strings.ReplaceAll(string(testKey), "\n", "\r\n"))} {
		equal(t, stored.Fingerprint(), body)
	}
	other := PublicKey(strings.Replace(string(testKey), "QUJD", "WFla", 1))
	for _, fingerprint := range []string{body, whole, bodyMD5} {
		equal(t, []bool{(testKey + "\n").Matches(fingerprint), other.Matches(fingerprint)}, []bool{true, false})
	}
	equal(t, testKey.Matches(""), false)
	disguised := PublicKey(strings.ReplaceAll(string(other), "\n", "\r")) + "\r" + testKey
	equal(t, disguised.Matches(body), false)
}

func TestSeveralDeniedKeysReadAsTheFirst(t *testing.T) {
	t.Parallel()
	var texts keyTexts
	equal(t, json.Unmarshal([]byte(`{"minions_denied":{"a":["first","second"],"b":[],"c":"only"}}`), &texts), nil)
	equal(t, texts[Denied.directory()], map[string]keyText{"a": "first", "b": "", "c": "only"})
}

func TestKeysAreReadInBoundedCalls(t *testing.T) {
	t.Parallel()
	const limit = 200
	all := []string{"*", "web", "web*", "a,b", "née", "[x"}
	for i := range 1500 {
		all = append(all, fmt.Sprint("web", i), fmt.Sprint("né*", i))
	}
	slices.Sort(all)
	equal(t, printCalls(all, []string{"[x", "web*", "web1"}, limit), [][]string{{"[[]x", "web[*]", "web1"}})
	equal(t, printCalls(all[:limit], all[:limit], limit), [][]string{{"*"}})

	var read []string
	calls := printCalls(all, all, limit)
	for _, patterns := range calls {
		before := len(read)
		for _, pattern := range patterns {
			for _, id := range all {
				if must(path.Match(pattern, id))(t) {
					read = append(read, id)
				}
			}
		}
		if len(read)-before > limit || len(patterns) > patternsPerPrint {
			t.Errorf("%q match %d keys", patterns, len(read)-before)
		}
	}
	slices.Sort(read)
	if !slices.Equal(read, all) || len(calls) > 3*len(all)/limit {
		t.Errorf("%d calls read %d of %d keys", len(calls), len(read), len(all))
	}
}
