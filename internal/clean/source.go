package clean

import "time"

// Source says whether a minion gets its vendor's fixes. It is stored as JSON, and zero means that it does.
type Source struct {
	// Fault is OldFormula, SourceMissing, SourceDisabled, SourceEmpty or ReleaseLocked.
	// Wanted is the repository or the newer release that it lacks.
	Fault  Reason `json:"fault,omitempty"`
	Wanted string `json:"wanted,omitempty"`
	// Release names its system, which gets no fixes from SupportEnd on.
	Release    string    `json:"release,omitempty"`
	SupportEnd time.Time `json:"support_end,omitzero"`
	// PinnedKernel is set if it boots that one while the newer UnusedKernel is installed.
	PinnedKernel string `json:"pinned_kernel,omitempty"`
	UnusedKernel string `json:"unused_kernel,omitempty"`
	// Failing is the id of a repository that did not answer its last refresh.
	Failing string `json:"failing,omitempty"`
	// Mirrored says that it has a repository that an admin has stated to carry
	// the fixes, and Extended that this holds past the release's end of life.
	Mirrored bool `json:"mirrored,omitempty"`
	Extended bool `json:"extended,omitempty"`
}

// Doubt returns why fixes may not reach the minion at a moment. It is zero if they do.
func (s Source) Doubt(at time.Time) Cause {
	switch {
	case s.Fault == OldFormula:
		return s.cause(OldFormula)
	// Mending the repositories of such a release would bring it no fixes.
	case !s.SupportEnd.IsZero() && !at.Before(s.SupportEnd) && !s.Extended:
		return s.cause(EndOfLife)
	case s.Fault == ReleaseLocked, s.Fault != "" && !s.Mirrored:
		return s.cause(s.Fault)
	case s.PinnedKernel != "":
		return s.cause(KernelPinned)
	case s.Failing != "":
		return s.cause(RepositoryFailing)
	}
	return Cause{}
}

func (s Source) cause(reason Reason) Cause {
	switch reason {
	case SourceMissing, SourceDisabled, SourceEmpty, ReleaseLocked:
		return Cause{reason, s.Wanted}
	case RepositoryFailing:
		return Cause{reason, s.Failing}
	case EndOfLife:
		return Cause{reason, s.Release}
	case KernelPinned:
		return Cause{reason, s.PinnedKernel + " in place of " + s.UnusedKernel}
	}
	return Cause{Reason: reason}
}
