package fleet

import (
	"cmp"
	"math"
	"time"
	"unique"

	"github.com/saltern/saltern/internal/clean"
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
	// fqdn is in lower case.
	id, foldedID, fqdn string
	// addresses has the one to show first.
	addresses []string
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
	source                                   unique.Handle[clean.Source]
	// security is negative when the host cannot tell.
	pending, security, keptBack, held, withheld int32
	// outcome is what the scan said. state is what holds now, and like verdict is set by judge. Both are indexes of scanStates.
	outcome, state uint8
	flags          scanFlags
	verdict        clean.Verdict
}

type failure struct{ kind, text string }

type scanFlags uint16

const (
	needsSetup scanFlags = 1 << iota
	patchingNeeded
	rebootRequired
	halfConfigured
	// Figures are beingPatched from before an apply, and replaced from another machine that had this id.
	beingPatched
	replaced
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

	stateOK          = 1
	stateStale       = 2
	stateUnknown     = 3
	stateUnsupported = 4
)

func noScan() scanFacts {
	return scanFacts{attempted: never, good: never, oldest: never, lists: never, upgraded: never, security: -1, outcome: stateUnknown, state: stateUnknown,
		source: unique.Make(clean.Source{}), verdict: clean.Judge(clean.Facts{}, clean.Limits{}, time.Time{})}
}

func (e *entry) ip() string {
	if len(e.addresses) == 0 {
		return ""
	}
	return e.addresses[0]
}

func (e *entry) accepted() bool { return e.status <= statusOffline }

func (e *entry) facts() clean.Facts {
	s := &e.scan
	return clean.Facts{
		Scan: clean.Scan{Attempted: s.outcome != stateUnknown, Good: s.outcome == stateOK && s.good != never, Online: e.status == statusOnline,
			NeedsSetup: s.has(needsSetup), Unsupported: s.outcome == stateUnsupported, Replaced: s.has(replaced), BeingPatched: s.has(beingPatched)},
		ScannedAt: time.UnixMicro(int64(s.good)),
		Sight:     clean.Sight{Source: s.source.Value(), ListsAt: s.lists.time(), OwnModule: !s.has(hasFormula), RefreshFailed: s.has(refreshFailed)},
		Lacks: clean.Lacks{HalfConfigured: s.has(halfConfigured), Updates: s.has(patchingNeeded), KeptBack: s.keptBack > 0,
			Withheld: s.withheld > 0, Reboot: s.has(rebootRequired)},
	}
}

// judge works out what depends on the clock, and returns the last moment at which that is sure to hold.
func (e *entry) judge(now moment) (until moment) {
	s, facts, until := &e.scan, e.facts(), moment(math.MaxInt64)
	s.state, s.verdict = s.outcome, clean.Judge(facts, clean.Limits{Scan: e.scanLife, Lists: StaleListsAfter}, time.UnixMicro(int64(now)))
	if s.verdict.Blind() {
		if s.outcome == stateOK {
			s.state = stateStale
		}
		return until
	}
	for _, change := range facts.Changes(StaleListsAfter) {
		if at := momentOf(change); at > now {
			until = min(until, at-1)
		}
	}
	return min(until, s.good.add(e.scanLife))
}

// securityCount is negative unless the minion can tell. One that would not see fixes, or withholds some, cannot say that there are none.
func (s *scanFacts) securityCount() int32 {
	if s.security == 0 && (s.withheld > 0 || s.verdict.Unsourced()) {
		return -1
	}
	return s.security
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
	// For a scan that no longer counts, this is what it said.
	found := s.verdict
	if found.Blind() && s.good != never {
		facts := r.facts()
		facts.Scan, facts.ScannedAt = clean.Scan{Attempted: true, Good: true, Online: true}, time.UnixMicro(int64(now))
		found = clean.Judge(facts, clean.Limits{Lists: StaleListsAfter}, facts.ScannedAt)
	}
	failed := cmp.Or(s.failure, &failure{})
	m := Minion{Identity: Identity{int64(r.ref), r.master, r.id, statuses()[r.status]},
		IP: r.ip(), Addresses: r.addresses, FQDN: r.fqdn, OS: r.os, OSFamily: r.family, OSRelease: r.release, Kernel: r.kernel, KernelRelease: r.kernelRelease, Virtual: r.virtual,
		CPUs: optional(r.cpus), MemoryMB: optional(r.memory), SaltVersion: r.salt,
		LastSeen: r.seenAt().time(), Refreshed: refreshed.time(), Stale: stale, OtherKeys: r.otherKeys(),
		PatchFacts: PatchFacts{Scan: scanStates()[s.state], ScannedAt: s.attempted.time(), FailureKind: failed.kind, FailureText: failed.text,
			NeedsSetup: s.has(needsSetup), GoodAt: s.good.time(), PendingCount: int(s.pending),
			PatchingNeeded: s.has(patchingNeeded), RebootRequired: s.has(rebootRequired), NeedsAttention: found.NeedsAttention(),
			KeptBackCount: int(s.keptBack), HeldCount: int(s.held), WithheldCount: int(s.withheld), Verdict: s.verdict, Source: s.source.Value(),
			OldestPending: s.oldest.time(), ListsUpdated: s.lists.time(), LastUpgrade: s.upgraded.time(), StaleLists: found.OldLists(),
			OwnModule: s.good != never && !s.has(hasFormula)}}
	if count := s.securityCount(); count >= 0 {
		m.SecurityCount = new(int(count))
	}
	return m
}
