package salt

import (
	"context"
	"crypto/md5"  //nolint:gosec // One of Salt's hash types.
	"crypto/sha1" //nolint:gosec // As above.
	"crypto/sha256"
	"crypto/sha512"
	"encoding/json"
	"fmt"
	"hash"
	"regexp"
	"slices"
	"strings"

	"github.com/saltern/saltern/internal/slicex"
)

// PublicKey is a minion's key as the master stores it, in PEM.
type PublicKey string

// Fingerprint is what "salt-call --local key.finger" prints on the minion, with Salt's default hash_type.
func (p PublicKey) Fingerprint() string { return digest(sha256.New(), p.body()) }

// Matches reports whether some Salt, under any hash_type, gives the key this fingerprint.
// Masters 3008.0 to 3008.2 hash the whole text, with the first and last lines.
func (p PublicKey) Matches(fingerprint string) bool {
	trimmed := strings.TrimSpace(string(p))
	for _, h := range []hash.Hash{sha256.New(), sha512.New(), sha512.New384(), sha256.New224(), sha1.New(), md5.New()} { //nolint:gosec // As above.
		if len(fingerprint) == h.Size()*3-1 {
			return slices.ContainsFunc([]string{p.body(), string(p), trimmed, trimmed + "\n"}, func(text string) bool { return digest(h, text) == fingerprint })
		}
	}
	return false
}

var onePEMBlock = regexp.MustCompile(`^-----BEGIN [A-Z ]+-----\n([^-]+\n)-----END [A-Z ]+-----\n?$`)

// body is the lines between the first and the last. Text that is not one PEM block is
// taken whole, so that a second key cannot hide in the lines that are left out.
func (p PublicKey) body() string {
	var text strings.Builder
	for line := range strings.Lines(strings.ReplaceAll(string(p), "\r\n", "\n")) {
		if strings.TrimSpace(line) != "" {
			text.WriteString(line)
		}
	}
	if match := onePEMBlock.FindStringSubmatch(text.String()); match != nil {
		return match[1]
	}
	return string(p)
}

func digest(h hash.Hash, text string) string {
	h.Reset()
	h.Write([]byte(text))
	return strings.ReplaceAll(fmt.Sprintf("% x", h.Sum(nil)), " ", ":")
}

// PrintKeysRight is needed to read the keys themselves. ACLs written for earlier releases lack it.
func PrintKeysRight() Right {
	return onWheel("key.print", "work out fingerprints that match the minions' own and outlast an upgrade of Salt")
}

// A call's reply has under 1 KiB for each key, and Salt compares each pattern with every id.
const (
	keysPerPrint     = 10_000
	patternsPerPrint = 50
)

// PublicKeys reads the wanted keys of a listing. The result is in their order,
// and is empty for a key that has moved. Without PrintKeysRight it is an ACLDenied error.
func (r *Reader) PublicKeys(ctx context.Context, listing, wanted []Key) ([]PublicKey, error) {
	master := r.handle.master
	if t := master.session.held(); t != nil && len(t.account.Perms) > 0 && !PrintKeysRight().GrantedBy(t.account.Perms) {
		return nil, master.denials.explain(PrintKeysRight())
	}
	found := make([]PublicKey, len(wanted))
	for _, patterns := range printCalls(idsOf(listing), idsOf(wanted), keysPerPrint) {
		kwargs := map[string]any{"match": patterns}
		raw, err := runWheel(ctx, r.handle, "key.print", kwargs)
		if KindOf(err) == FunctionFailed { // It raises if a key vanishes while it reads.
			raw, err = runWheel(ctx, r.handle, "key.print", kwargs)
		}
		if err != nil {
			return nil, err
		}
		printed, err := masterValue[keyTexts]("key.print", raw)
		if err != nil {
			return nil, err
		}
		for i, key := range wanted {
			if text := printed.of(key); text != "" {
				found[i] = PublicKey(text)
			}
		}
	}
	return found, nil
}

// keyTexts is the reply of key.finger and key.print, by directory and id.
type keyTexts map[string]map[string]keyText

func (k keyTexts) of(key Key) string { return string(k[key.Bucket.directory()][key.ID]) }

type keyText string

// UnmarshalJSON takes the first of a list: Salt 3008 can hold several denied keys for an id, and acts on that one.
func (k *keyText) UnmarshalJSON(raw []byte) error {
	if raw[0] != '[' {
		return json.Unmarshal(raw, (*string)(k))
	}
	return json.Unmarshal(raw, &[1]*string{(*string)(k)})
}

func idsOf(keys []Key) []string {
	return listTarget(slicex.Map(keys, func(key Key) string { return key.ID })).IDs
}

var globEscaper = strings.NewReplacer("[", "[[]", "*", "[*]", "?", "[?]")

// printCalls covers the wanted ids with globs, so that no call matches more than limit of all. Both lists are sorted.
func printCalls(all, wanted []string, limit int) (calls [][]string) {
	room := 0
	add := func(pattern string, matches int) {
		if matches > room || len(calls[len(calls)-1]) == patternsPerPrint {
			calls, room = append(calls, nil), limit
		}
		calls[len(calls)-1], room = append(calls[len(calls)-1], pattern), room-matches
	}
	var cover func(prefix string)
	cover = func(prefix string) {
		ids, matches := withPrefix(wanted, prefix), len(withPrefix(all, prefix))
		if len(ids) > patternsPerPrint && matches <= limit {
			add(globEscaper.Replace(prefix)+"*", matches)
			return
		}
		for few := len(ids) <= patternsPerPrint; len(ids) > 0; {
			if few || ids[0] == prefix {
				add(globEscaper.Replace(ids[0]), 1)
				ids = ids[1:]
				continue
			}
			longer := prefix + string([]rune(ids[0][len(prefix):])[0])
			cover(longer)
			ids = ids[len(withPrefix(ids, longer)):]
		}
	}
	cover("")
	return calls
}

func withPrefix(sorted []string, prefix string) []string {
	from, _ := slices.BinarySearch(sorted, prefix)
	to, _ := slices.BinarySearch(sorted, prefix+"\xff") // No UTF-8 has that byte.
	return sorted[from:to]
}
