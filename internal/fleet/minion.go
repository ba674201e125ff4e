package fleet

import (
	"cmp"
	"time"

	"github.com/saltern/saltern/internal/clean"
)

// Status combines the state of a minion's key with its presence.
type Status string

// The statuses. Only online and offline minions have an accepted key.
const (
	Online   Status = "online"
	Offline  Status = "offline"
	Pending  Status = "pending"
	Rejected Status = "rejected"
	Denied   Status = "denied"
)

// Statuses returns every status.
func Statuses() []Status {
	all := statuses()
	return all[:]
}

// Accepted reports whether the minion can be sent jobs.
func (s Status) Accepted() bool { return s == Online || s == Offline }

// Scan says how far a minion's patch figures can be trusted.
type Scan string

// The scan states. Only ScanOK has current figures.
const (
	ScanOK          Scan = "ok"
	ScanStale       Scan = "stale"
	ScanFailed      Scan = "failed"
	ScanUnsupported Scan = "unsupported"
	ScanUnknown     Scan = "unknown"
)

// Identity says which minion is meant.
type Identity struct {
	// Ref is the key that other tables point at.
	Ref        int64
	Master, ID string
	Status     Status
}

// Minion is a row of the snapshot.
type Minion struct {
	Identity
	// Fingerprint is set only by Get.
	Fingerprint string
	Machine
	System
	// IP is the first of its Addresses.
	IP       string
	LastSeen *time.Time
	// Refreshed is the oldest of the times its key, presence and grains were polled.
	Refreshed *time.Time
	// Stale is true when Refreshed is more than StaleAfter ago, or one of the three has never been polled.
	Stale bool
	// OtherKeys are the statuses of its id's further keys. Show them only to someone who may view those.
	OtherKeys []Status
	// DeletedAt is when a Deleted minion's key was found gone.
	DeletedAt *time.Time
	PatchFacts
}

// PatchFacts sum up a minion's latest scan.
type PatchFacts struct {
	// Verdict says whether the minion is clean now, and Source whether fixes reached it at its last good scan.
	Verdict                  clean.Verdict
	Source                   clean.Source
	Scan                     Scan
	ScannedAt                *time.Time
	FailureKind, FailureText string
	// GoodAt is when the figures below were true. Unless Scan is ScanOK they are history.
	GoodAt *time.Time
	Figures
	// SecurityCount is nil when the host cannot tell security updates from others.
	SecurityCount                            *int
	NeedsAttention                           bool
	OldestPending, ListsUpdated, LastUpgrade *time.Time
	// StaleLists is true when ListsUpdated is more than StaleListsAfter ago, a refresh has failed, or our formula could not date the lists.
	StaleLists bool
}

// Causes says why the minion is not clean, the most telling first.
func (p PatchFacts) Causes() []clean.Cause { return p.Verdict.Causes(p.Source) }

func (r row) minion(now moment) Minion {
	s := r.scan
	refreshed, stale := r.refreshed(now)
	// For a scan that no longer counts, this is what it said.
	found := s.verdict
	if found.Blind() && s.Good != never {
		facts := r.facts()
		facts.Scan, facts.ScannedAt = clean.Scan{Attempted: true, Good: true, Online: true}, time.UnixMicro(int64(now))
		found = clean.Judge(facts, clean.Limits{Lists: StaleListsAfter}, facts.ScannedAt)
	}
	failed := cmp.Or(s.Failure, &Failure{})
	m := Minion{Identity: Identity{int64(r.ref), r.master, r.id, statuses()[r.status]}, Machine: r.Machine, System: r.System, IP: r.ip(),
		LastSeen: r.seenAt().time(), Refreshed: refreshed.time(), Stale: stale, OtherKeys: r.otherKeys(),
		PatchFacts: PatchFacts{Figures: s.Figures, Verdict: s.verdict, Source: s.Source.Value(), Scan: s.state(), FailureKind: failed.Kind, FailureText: failed.Text,
			ScannedAt: s.Attempted.time(), GoodAt: s.Good.time(), OldestPending: s.Oldest.time(), ListsUpdated: s.Lists.time(), LastUpgrade: s.Upgraded.time(),
			NeedsAttention: found.NeedsAttention(), StaleLists: found.OldLists()}}
	m.Exposure.Known = r.matched()
	if count := s.securityCount(); count >= 0 {
		m.SecurityCount = &count
	}
	return m
}

// Name identifies a minion as a user does. Master may be empty unless several masters know the id.
type Name struct {
	Master, ID string
}
