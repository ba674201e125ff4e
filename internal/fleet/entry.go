package fleet

import (
	"cmp"
	"math"
	"time"
)

// moment is a time in microseconds, which is PostgreSQL's precision.
type moment int64

// never is earlier than every time. absent is a number that is not known.
const (
	never  moment = math.MinInt64
	absent int64  = math.MinInt64
)

func momentOf(at time.Time) moment { return moment(at.UnixMicro()) }

func (m moment) add(d time.Duration) moment { return m + moment(d.Microseconds()) }

func (m moment) time() *time.Time {
	if m == never {
		return nil
	}
	return new(time.UnixMicro(int64(m)))
}

// polls is when a master was last read with success.
type polls struct {
	master                 string
	keys, presence, grains moment
	// scanLife is how long a good scan counts.
	scanLife time.Duration
}

// platform is what many minions have in common.
type platform struct {
	*polls
	os, family, release            string
	kernel, kernelRelease, virtual string
	salt                           string
}

// system is a platform with what searches and sorts derive from it.
type system struct {
	platform
	// text is in lower case, as is foldedOS.
	text, foldedOS, osAndRelease               string
	releaseNumbers, kernelNumbers, saltNumbers numbers
}

// entry is one minion in the index. There may be 100,000, so it is kept small.
type entry struct {
	id, foldedID, ip string
	*system
	cpus, memory       int64
	lastSeen, grainsAt moment
	scan               scanFacts
	ref                uint32
	// status is an index of statuses, and buckets has a bit for each of keyBuckets that holds a key of this id.
	status, buckets          uint8
	grainsCurrent, hasGrains bool
}

// scanFacts is a minion's latest scan.
type scanFacts struct {
	attempted, good, oldest, lists, upgraded moment
	failure                                  *failure
	// security is negative when the host cannot tell.
	pending, security, keptBack, held int32
	// outcome is what the scan said. state is what holds now, and like staleLists is set by judge. Both are indexes of scanStates.
	outcome, state uint8
	flags          scanFlags
	staleLists     bool
}

type failure struct{ kind, text string }

type scanFlags uint16

const (
	needsSetup scanFlags = 1 << iota
	patchingNeeded
	rebootRequired
	needsAttention
	// superseded figures are from before an apply, or from another machine that had this id.
	superseded
	hasFormula
	refreshFailed
)

func (s *scanFacts) has(flag scanFlags) bool { return s.flags&flag != 0 }

func statuses() [5]Status { return [...]Status{Online, Offline, Pending, Rejected, Denied} }

// scanStates are in the order in which they sort.
func scanStates() [5]Scan {
	return [...]Scan{ScanFailed, ScanOK, ScanStale, ScanUnknown, ScanUnsupported}
}

// Indexes of statuses and of scanStates.
const (
	statusOnline  = 0
	statusOffline = 1

	stateOK      = 1
	stateStale   = 2
	stateUnknown = 3
)

func noScan() scanFacts {
	return scanFacts{attempted: never, good: never, oldest: never, lists: never, upgraded: never, security: -1, outcome: stateUnknown, state: stateUnknown}
}

func (e *entry) accepted() bool { return e.status <= statusOffline }

// judge works out what depends on the clock, and returns the last moment at which that is sure to hold.
// A good scan stops counting once it is old, the host has gone silent, or another machine holds the id.
func (e *entry) judge(now moment) (until moment) {
	s, until := &e.scan, moment(math.MaxInt64)
	if s.state = s.outcome; s.outcome == stateOK {
		if expiry := s.good.add(e.scanLife); s.has(superseded) || e.status != statusOnline || s.good == never || now > expiry {
			s.state = stateStale
		} else {
			until = expiry
		}
	}
	switch expiry := s.lists.add(StaleListsAfter); {
	case s.has(refreshFailed):
		s.staleLists = true
	case s.lists == never:
		s.staleLists = s.has(hasFormula)
	default:
		if s.staleLists = now > expiry; !s.staleLists {
			until = min(until, expiry)
		}
	}
	return until
}

// seenAt is when the minion was last known to be online.
func (e *entry) seenAt() moment {
	if e.status == statusOnline {
		return max(e.presence, e.lastSeen)
	}
	return e.lastSeen
}

// refreshed is the oldest of the polls that have read the minion. It is stale when
// one is old or has never happened. Only an accepted minion has all three.
func (e *entry) refreshed(now moment) (at moment, stale bool) {
	times := [...]moment{e.keys, e.keys, e.keys}
	if e.accepted() {
		if times[1], times[2] = e.presence, e.grainsAt; e.grainsCurrent {
			times[2] = max(e.grains, e.grainsAt)
		}
	}
	at = never
	for _, polled := range times {
		if stale = stale || polled < now.add(-StaleAfter); polled != never && (at == never || polled < at) {
			at = polled
		}
	}
	return at, stale
}

// row is an entry as one user sees it: a scan that they may not view is noScan.
type row struct {
	*entry
	scan *scanFacts
}

func (r row) current() bool { return r.scan.state == stateOK }

// figure is a number that only a current scan vouches for.
func (r row) figure(n int32) int64 {
	if !r.current() || n < 0 {
		return absent
	}
	return int64(n)
}

// date is figure for a time.
func (r row) date(at moment) moment {
	if !r.current() {
		return never
	}
	return at
}

// vouched is figure for a yes or no.
func (r row) vouched(fact bool) truth {
	if !r.current() {
		return unknown
	}
	return truthOf(fact)
}

func (r row) minion(now moment) Minion {
	optional := func(n int64) *int64 {
		if n == absent {
			return nil
		}
		return &n
	}
	s := r.scan
	refreshed, stale := r.refreshed(now)
	failed := cmp.Or(s.failure, &failure{})
	m := Minion{Identity: Identity{int64(r.ref), r.master, r.id, statuses()[r.status]},
		IP: r.ip, OS: r.os, OSFamily: r.family, OSRelease: r.release, Kernel: r.kernel, KernelRelease: r.kernelRelease, Virtual: r.virtual,
		CPUs: optional(r.cpus), MemoryMB: optional(r.memory), SaltVersion: r.salt,
		LastSeen: r.seenAt().time(), Refreshed: refreshed.time(), Stale: stale,
		PatchFacts: PatchFacts{Scan: scanStates()[s.state], ScannedAt: s.attempted.time(), FailureKind: failed.kind, FailureText: failed.text,
			NeedsSetup: s.has(needsSetup), GoodAt: s.good.time(), PendingCount: int(s.pending),
			PatchingNeeded: s.has(patchingNeeded), RebootRequired: s.has(rebootRequired), NeedsAttention: s.has(needsAttention),
			KeptBackCount: int(s.keptBack), HeldCount: int(s.held),
			OldestPending: s.oldest.time(), ListsUpdated: s.lists.time(), LastUpgrade: s.upgraded.time(), StaleLists: s.staleLists,
			OwnModule: s.good != never && !s.has(hasFormula)}}
	if s.security >= 0 {
		m.SecurityCount = new(int(s.security))
	}
	return m
}
