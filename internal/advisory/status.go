package advisory

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
)

// Status is how the feeds stand.
type Status struct {
	Use Use
	// Flagged says that a flag turns the feeds on at each start.
	Flagged bool
	// Public are the addresses that Get would allow, and that are not allowed now.
	Public []string
	// Feeds are those that the fleet needs, and then the catalogue.
	Feeds []FeedStatus
}

// FeedStatus is how one feed stands.
type FeedStatus struct {
	Feed   Feed
	Credit Credit
	// Source is its address, without credentials. It is empty if the feed has no flag, and its public address is not allowed.
	Source   string
	Releases []ReleaseStatus
	// Records counts those of every release in its archive, or the catalogue's CVEs.
	Records int
	// CheckedAt is when its data is known to have been current, and AttemptedAt when it was last asked for. Either may be nil.
	CheckedAt, AttemptedAt *time.Time
	// Old says that there is data, too old to go by. Frozen says why: the source answers, but has long been the same.
	Old, Frozen bool
	// Progress is nil unless an import runs or is about to.
	Progress *Progress
	// Error ended the last attempt, and Warning did not. Shrunk says that the error is that the feed has shrunk.
	Error, Warning string
	Shrunk         bool
	// Unreadable are the records that keep their last version, if they had one.
	Unreadable []Unreadable
}

// ReleaseStatus is what a feed has for one release.
type ReleaseStatus struct {
	Release  Release
	Imported bool
	Records  int
	// Newest is the latest publication, and nil if there is none.
	Newest *time.Time
}

// Unreadable is a record that could not be read.
type Unreadable struct{ Name, Why string }

// IsCatalogue tells the list of exploited CVEs from the vendors' feeds.
func (f FeedStatus) IsCatalogue() bool { return f.Feed == kevFeed }

// Busy reports whether an import runs or is about to.
func (s Status) Busy() bool {
	return slices.ContainsFunc(s.Feeds, func(f FeedStatus) bool { return f.Progress != nil })
}

// HasAdvisories reports whether a vendor's feed has been imported for a release that the fleet runs.
func (s Status) HasAdvisories() bool {
	return slices.ContainsFunc(s.Feeds, func(f FeedStatus) bool { return !f.IsCatalogue() && f.CheckedAt != nil })
}

// state is a row of feeds.
type state struct {
	Feed                   Feed
	CheckedAt, AttemptedAt *time.Time
	DueAt                  time.Time
	Asked                  string
	Progress               *Progress
	Error, Warning         string
	Shrunk                 bool
	Memory                 memory
}

func readStates(ctx context.Context, conn postgres.Conn) (map[Feed]state, error) {
	rows, _ := conn.Query(ctx, "SELECT name, checked_at, attempted_at, due_at, asked, progress, error, warning, shrunk, memory FROM feeds")
	listed, err := pgx.CollectRows(rows, pgx.RowToStructByPos[state])
	if err != nil {
		return nil, fmt.Errorf("read how the feeds stand: %w", err)
	}
	states := map[Feed]state{}
	for _, s := range listed {
		states[s.Feed] = s
	}
	return states, nil
}

// Status needs edit:settings.
func (s *Service) Status(ctx context.Context, actor permit.Actor) (Status, error) {
	if err := actor.Require(permit.EditSettings); err != nil {
		return Status{}, err
	}
	return s.Measure(ctx)
}

// Measure is Status for the metrics, which have no actor.
func (s *Service) Measure(ctx context.Context) (status Status, err error) {
	if status.Use, err = storedUse().Get(ctx, s.db); err != nil {
		return status, err
	}
	allowed, err := storedConsent().Get(ctx, s.db)
	if err != nil {
		return status, err
	}
	status.Flagged = s.osv.given != nil || s.kev.given != nil
	if s.osv.source(allowed.OSV) == nil && s.osv.public != nil {
		status.Public = append(status.Public, s.osv.public.String())
	}
	if s.kev.source(allowed.KEV) == nil && s.kev.public != nil {
		status.Public = append(status.Public, s.kev.public.String())
	}
	wanted, err := s.findReleases(ctx, s.db)
	if err != nil {
		return status, err
	}
	jobs, err := s.jobs(ctx, wanted)
	if err != nil {
		return status, err
	}
	states, err := readStates(ctx, s.db)
	if err != nil {
		return status, err
	}
	rows, _ := s.db.Query(ctx, "SELECT release, true, records, newest_at FROM feed_releases")
	imported, err := pgx.CollectRows(rows, pgx.RowToStructByPos[ReleaseStatus])
	if err != nil {
		return status, fmt.Errorf("list the imported releases: %w", err)
	}
	for _, j := range append(jobs[1:], jobs[0]) {
		status.Feeds = append(status.Feeds, j.status(states[j.feed], imported, status.Use, s.now()))
	}
	return status, nil
}

func (j job) status(state state, imported []ReleaseStatus, use Use, now time.Time) FeedStatus {
	f := FeedStatus{Feed: j.feed, Credit: j.feed.vendor().Credit, CheckedAt: state.CheckedAt, AttemptedAt: state.AttemptedAt,
		Records: state.Memory.Records, Old: state.CheckedAt != nil && now.Sub(*state.CheckedAt) > OldAfter}
	for _, release := range j.releases {
		if i := slices.IndexFunc(imported, func(r ReleaseStatus) bool { return r.Release == release }); i >= 0 {
			f.Releases = append(f.Releases, imported[i])
		} else {
			f.Releases = append(f.Releases, ReleaseStatus{Release: release})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(state.Memory.Unreadable)) {
		f.Unreadable = append(f.Unreadable, Unreadable{name, state.Memory.Unreadable[name]})
	}
	if j.source != nil {
		f.Source = j.source.String()
	}
	if j.source == nil || use == Off {
		return f
	}
	f.Progress, f.Error, f.Warning, f.Shrunk = state.Progress, state.Error, state.Warning, state.Shrunk
	if f.Progress == nil && (state.Asked == "" || j.hasNewRelease && state.Error == "") {
		f.Progress = &Progress{Phase: Waiting}
	}
	f.Frozen = f.Old && f.Error == "" && f.AttemptedAt != nil && f.AttemptedAt.Sub(*f.CheckedAt) > OldAfter-2*checkEvery
	return f
}
