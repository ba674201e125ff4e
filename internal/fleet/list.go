package fleet

import (
	"context"
	"time"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/clean"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
)

const (
	// StaleAfter is the age at which snapshot data gets a warning.
	StaleAfter = 10 * time.Minute
	// StaleListsAfter is the age at which package lists are too old to prove a host up to date.
	StaleListsAfter = 7 * 24 * time.Hour
	// A scan is stale once it has missed this many polls.
	staleScanIntervals = 3
	// idleScanInterval stands in for the interval of a scan poller that is off.
	idleScanInterval = 30 * time.Minute
)

// Need is a patch-related reason to look at a minion.
type Need string

// The needs. A minion whose scan is not ScanOK has only NeedUnknown, and perhaps NeedSetup.
// One whose scan may have missed fixes has NeedUnknown besides what the scan did find.
const (
	NeedUpdates    Need = "updates"
	NeedSecurity   Need = "security"
	NeedReboot     Need = "reboot"
	NeedRestart    Need = "restart"
	NeedAttention  Need = "attention"
	NeedStaleLists Need = "stale_lists"
	NeedUnknown    Need = "unknown"
	NeedSetup      Need = "setup"
	NeedNothing    Need = "clean"
)

// Query selects minions. Zero fields select everything.
type Query struct {
	// Search is plain words and terms such as os:Ubuntu; see docs/minions.md.
	// One that cannot be read is a fault with the code BadSearch.
	Search string
	// Saved says that the actor stored Search earlier. It may then name a group in which they no longer have a minion.
	Saved  bool
	Status Status
	// ByKeys makes Pending, Rejected and Denied, as a Status and in the Counts, stand for every id with such a key, as on Keys.
	// An id that has two keys is then under two statuses.
	ByKeys bool
	Need   Need
	Refs   []int64
	// Patchable keeps the accepted minions whose updates the actor may view.
	Patchable bool
	// Sort is a column's name, with a leading "-" for descending. The default is "id".
	Sort string
	Page postgres.Page
}

// Counts are the totals behind a list's count cards.
type Counts struct {
	// Matching obeys the whole query. The others ignore its Status and Need.
	Matching, Total int
	ByStatus        map[Status]int
	ByNeed          map[Need]int
}

// List returns the minions that match and that the actor may view.
func (s *Service) List(ctx context.Context, actor permit.Actor, query Query) ([]Minion, error) {
	found, err := s.Select(ctx, actor, query)
	if err != nil {
		return nil, err
	}
	return found.Page(query.Page), nil
}

// Count returns the totals for a query.
func (s *Service) Count(ctx context.Context, actor permit.Actor, query Query) (Counts, error) {
	found, err := s.Select(ctx, actor, query)
	return found.Counts, err
}

// Export is Select for a file that leaves the console, with an audit record.
func (s *Service) Export(ctx context.Context, actor permit.Actor, query Query) (Selection, error) {
	action := audit.Action{Name: "minion.export", Resource: "minion:*", Args: map[string]any{
		"search": postgres.Clip(query.Search, maxSearchLength), "status": string(query.Status), "need": string(query.Need)}}
	found, err := s.Select(ctx, actor, query)
	if err != nil {
		return Selection{}, s.audit.Refuse(ctx, actor, action, err)
	}
	if err := s.audit.Record(ctx, s.db, actor, action, audit.Success("")); err != nil {
		return Selection{}, err
	}
	return found, nil
}

// Freshness says how old the snapshot is as a whole.
type Freshness struct {
	// Refreshed is the oldest of the last good keys, presence and grains polls.
	Refreshed *time.Time
	// Stale is also true while one of those has never succeeded.
	Stale bool
}

// Freshness goes by the pollers, so that one dead minion does not make the whole list stale.
func (s *Service) Freshness(ctx context.Context) (Freshness, error) {
	statuses, err := s.Pollers(ctx)
	var freshness Freshness
	for _, status := range statuses {
		if status.Name != PollKeys && status.Name != PollPresence && status.Name != PollGrains {
			continue
		}
		if status.LastSuccess == nil || s.now().Sub(*status.LastSuccess) > StaleAfter {
			freshness.Stale = true
		}
		if status.LastSuccess != nil && (freshness.Refreshed == nil || status.LastSuccess.Before(*freshness.Refreshed)) {
			freshness.Refreshed = status.LastSuccess
		}
	}
	return freshness, err
}

// CountByReason counts every accepted minion under its most telling reason, and the clean ones under "".
// It checks no permission, and so is only for a caller that has.
func (s *Service) CountByReason(ctx context.Context) (map[clean.Reason]int, error) {
	byVerdict, counts := map[clean.Verdict]int{}, map[clean.Reason]int{}
	err := s.read(ctx, func(x *minionIndex) {
		for ref := range roaring.Values(x.marked(anyAccepted)) {
			byVerdict[x.entries[ref].scan.verdict]++
		}
	})
	for verdict, count := range byVerdict {
		counts[append(verdict.Reasons(), "")[0]] += count
	}
	return counts, err
}

// AllAccepted returns the minions with an accepted key. It checks no permission.
func (s *Service) AllAccepted(ctx context.Context) (refs *roaring.Bitmap, err error) {
	err = s.read(ctx, func(x *minionIndex) { refs = x.marked(anyAccepted).Clone() })
	return refs, err
}
