package clean

import "slices"

// Verdict is a set of reasons. The empty one means clean.
type Verdict uint32

// The kinds of reason, as sets.
const (
	// blind leave no scan to go by, lacking say what is missing, and doubting why more may be.
	blind    Verdict = 1<<8 - 1
	lacking  Verdict = (1<<7 - 1) << 8
	doubting         = ^(blind | lacking)
)

// order has a place for each bit of a Verdict, the most telling reason first.
func order() [27]Reason {
	return [...]Reason{
		NeverScanned, Silent, NotSetUp, Unsupported, ScanFailed, Replaced, BeingPatched, OldScan,
		HalfConfigured, Update, KeptBack, Held, NotOffered, Reboot, Restart,
		OldFormula, SourceMissing, SourceDisabled, SourceEmpty, ReleaseLocked, EndOfLife, KernelPinned, RepositoryFailing, RefreshFailed, OldLists, UnnamedUpdates, Unmatched,
	}
}

// Reasons returns every reason that there is, the most telling first.
func Reasons() []Reason {
	all := order()
	return all[:]
}

func verdictOf(reason Reason) Verdict {
	if reason == "" {
		return 0
	}
	all := order()
	return 1 << slices.Index(all[:], reason)
}

// Clean reports whether there is positive evidence that the minion lacks nothing.
func (v Verdict) Clean() bool { return v == 0 }

// Has reports whether reason is among those of the verdict.
func (v Verdict) Has(reason Reason) bool { return v&verdictOf(reason) != 0 }

// Blind reports whether there is no current scan.
func (v Verdict) Blind() bool { return v&blind != 0 }

// Lacking reports whether the minion is known to lack something.
func (v Verdict) Lacking() bool { return v&lacking != 0 }

// Unknown reports whether the minion may lack more than is known.
func (v Verdict) Unknown() bool { return v&(blind|doubting) != 0 }

// OldLists reports whether the package lists cannot be gone by.
func (v Verdict) OldLists() bool { return v.Has(OldLists) || v.Has(RefreshFailed) }

// Unsourced reports whether fixes would go unseen even with fresh package lists.
func (v Verdict) Unsourced() bool {
	return v&doubting&^(verdictOf(OldLists)|verdictOf(RefreshFailed)|verdictOf(UnnamedUpdates)|verdictOf(Unmatched)) != 0
}

// NeedsAttention reports whether something is wrong that no ordinary rollout or refresh mends.
func (v Verdict) NeedsAttention() bool {
	return v.Has(HalfConfigured) || v.Has(KeptBack) || v.Has(Held) || v.Has(NotOffered) || v.Unsourced()
}

// Reasons lists the verdict's reasons, the most telling first.
func (v Verdict) Reasons() (reasons []Reason) {
	for bit, reason := range order() {
		if v&(1<<bit) != 0 {
			reasons = append(reasons, reason)
		}
	}
	return reasons
}

// Causes is Reasons, with what each is about on a minion that has this source.
func (v Verdict) Causes(source Source) (causes []Cause) {
	for _, reason := range v.Reasons() {
		causes = append(causes, source.cause(reason))
	}
	return causes
}
