package salt

import "github.com/saltern/saltern/internal/ability"

// shortHash is how much of a hash a formula that sends digests needs. Its answer has all of it.
const shortHash = 8

// KnownHashes returns what to put in a status call's known for a minion of which an inventory, and
// perhaps a report, is held. They are kept short, as Salt repeats the list in every minion's return.
func KnownHashes(can ability.Set, installedHash, digest string) []string {
	short := func(hash string) string { return string([]rune(hash)[:min(len([]rune(hash)), shortHash)]) }
	switch {
	case !can.Has(ability.SendDigests):
		return []string{installedHash}
	case digest == "":
		return []string{short(installedHash)}
	}
	return []string{short(installedHash), short(digest)}
}

// UnchangedDigest returns the digest that a minion sent in place of its report, or "". That says nothing until it is
// found to be the digest of this very minion's stored report, so DecodePatchStatus takes such an answer for a failure.
func UnchangedDigest(answer Return) string {
	const longest = 1024
	if len(answer.Value) > longest || answer.markedFailed() {
		return ""
	}
	fields, _ := decodeObject(answer.Value)
	if contract, _ := decode[int](fields["contract"]); len(fields) != 2 || !ability.Of(contract).Has(ability.SendDigests) {
		return ""
	}
	return fields.text("unchanged")
}
