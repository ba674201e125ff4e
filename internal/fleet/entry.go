package fleet

import (
	"math"
	"time"
	"unique"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/saltern/saltern/internal/clean"
	"github.com/saltern/saltern/internal/slicex"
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

// ScanTimestamptz lets pgx read a moment.
func (m *moment) ScanTimestamptz(value pgtype.Timestamptz) error {
	if *m = never; value.Valid && value.InfinityModifier == pgtype.Finite {
		*m = momentOf(value.Time)
	}
	return nil
}

// polls is when a master was last read with success.
type polls struct {
	master                 string
	keys, presence, grains moment
	// scanLife is how long a good scan counts.
	scanLife time.Duration
}

// systemKey is what many minions have in common.
type systemKey struct {
	*polls
	System
}

// system adds what searches and sorts derive from that.
type system struct {
	systemKey
	// text is osAndRelease in lower case, and foldedOS the OS.
	osAndRelease, text, foldedOS string
	versions                     map[string]numbers
}

// numbersIn remembers its answers, and so needs the index's lock.
func (s *system) numbersIn(version string) numbers {
	found, known := s.versions[version]
	if !known {
		found = numbersIn(version)
		s.versions[version] = found
	}
	return found
}

// entry is one minion in the index. There may be 100,000, so it is kept small.
type entry struct {
	id, foldedID string
	// Its FQDN is in lower case.
	Machine
	*system
	keySeen, lastSeen, grainsAt moment
	scan                        scanFacts
	ref                         uint32
	// status is an index of statuses, and buckets has a bit for each of keyBuckets that holds a key of this id.
	status, buckets          uint8
	grainsCurrent, hasGrains bool
}

// scanFacts is a minion's latest scan, with the verdict that judge last gave on it.
type scanFacts struct {
	LastScan
	verdict clean.Verdict
}

func statuses() [5]Status { return [...]Status{Online, Offline, Pending, Rejected, Denied} }

// Indexes of statuses.
const statusOnline, statusOffline = 0, 1

func noScan() scanFacts {
	return scanFacts{LastScan{Outcome: ScanUnknown, Attempted: never, Good: never, Oldest: never, Lists: never, Upgraded: never, Security: -1,
		Source: unique.Make(clean.Source{})}, clean.Judge(clean.Facts{}, clean.Limits{}, time.Time{})}
}

// state is how far the scan can be trusted now.
func (s *scanFacts) state() Scan {
	if s.Outcome == ScanOK && s.verdict.Blind() {
		return ScanStale
	}
	return s.Outcome
}

func (m *Machine) ip() string { return slicex.At(m.Addresses, 0) }

func (e *entry) accepted() bool { return e.status <= statusOffline }

func (e *entry) facts() clean.Facts {
	s := &e.scan
	return clean.Facts{
		Scan: clean.Scan{Attempted: s.Outcome != ScanUnknown, Good: s.Outcome == ScanOK && s.Good != never, Online: e.status == statusOnline,
			NeedsSetup: s.NeedsSetup, Unsupported: s.Outcome == ScanUnsupported, Replaced: s.Good != never && s.Good < e.keySeen, BeingPatched: s.BeingPatched},
		ScannedAt: time.UnixMicro(int64(s.Good)),
		Sight:     clean.Sight{Source: s.Source.Value(), ListsAt: s.Lists.time(), Can: s.Can, RefreshFailed: s.RefreshFailed},
		Lacks: clean.Lacks{HalfConfigured: s.HalfConfigured, Updates: s.PatchingNeeded, KeptBack: s.KeptBackCount > 0,
			Withheld: s.WithheldCount > 0, NotOffered: s.Exposure.NotOffered > 0, Restart: s.StaleServices > 0,
			// A fix that waits for a restart asks for a reboot only if there is no service to restart.
			Reboot: s.RebootRequired || s.Exposure.NeedsRestart > 0 && s.StaleServices <= 0},
		Unmatched: s.Exposure.Unmatched,
	}
}

// judge works out what depends on the clock, and returns the last moment at which that is sure to hold.
func (e *entry) judge(now moment) (until moment) {
	s, facts, until := &e.scan, e.facts(), moment(math.MaxInt64)
	s.verdict = clean.Judge(facts, clean.Limits{Scan: e.scanLife, Lists: StaleListsAfter}, time.UnixMicro(int64(now)))
	if s.verdict.Blind() {
		return until
	}
	for _, change := range facts.Changes(StaleListsAfter) {
		if at := momentOf(change); at > now {
			until = min(until, at-1)
		}
	}
	return min(until, s.Good.add(e.scanLife))
}

// securityCount is negative unless the minion can tell. One that would not see fixes, or withholds some, cannot say that there are none.
func (s *scanFacts) securityCount() int {
	if s.Security == 0 && (s.WithheldCount > 0 || s.Exposure.NotOffered > 0 || s.verdict.Unsourced()) {
		return -1
	}
	return int(s.Security)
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

func (r row) current() bool { return r.scan.state() == ScanOK }

// figure is a number that only a current scan vouches for.
func (r row) figure(n int) int64 {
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
