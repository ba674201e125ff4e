package fleet

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/saltern/saltern/internal/clean"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet/store"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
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
	// Addresses are all that it can be reached at. IP is the first.
	Addresses                         []string
	IP, FQDN, OS, OSFamily, OSRelease string
	Kernel, KernelRelease, Virtual    string
	CPUs, MemoryMB                    *int64
	SaltVersion                       string
	LastSeen                          *time.Time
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
	NeedsSetup               bool
	// GoodAt is when the figures below were true. Unless Scan is ScanOK they are history.
	GoodAt       *time.Time
	PendingCount int
	// SecurityCount is nil when the host cannot tell security updates from others.
	SecurityCount                                  *int
	PatchingNeeded, RebootRequired, NeedsAttention bool
	// WithheldCount is how many held updates are, or may be, security ones.
	KeptBackCount, HeldCount, WithheldCount  int
	OldestPending, ListsUpdated, LastUpgrade *time.Time
	// StaleLists is true when ListsUpdated is more than StaleListsAfter ago, a refresh has failed, or our formula could not date the lists.
	StaleLists bool
	// OwnModule says that a site's own status function gave the figures.
	OwnModule bool
}

// Causes says why the minion is not clean, the most telling first.
func (p PatchFacts) Causes() []clean.Cause { return p.Verdict.Causes(p.Source) }

// Name identifies a minion as a user does. Master may be empty unless several masters know the id.
type Name struct {
	Master, ID string
}

// Get returns one minion. One that the actor may not view is not found.
func (s *Service) Get(ctx context.Context, actor permit.Actor, name Name) (Minion, error) {
	found, fingerprints, err := s.resolve(ctx, actor, []Name{name})
	if fault.Is(err, fault.Invalid) {
		return Minion{}, fault.New(fault.NotFound, "not_found", "Minion not found")
	}
	if err != nil {
		return Minion{}, err
	}
	minions, err := s.List(ctx, actor, Query{Refs: []int64{found[0].Ref}})
	if err != nil {
		return Minion{}, err
	}
	if len(minions) == 0 {
		return Minion{}, fault.New(fault.NotFound, "not_found", "Minion not found")
	}
	minions[0].Fingerprint = fingerprints[found[0].Ref]
	return minions[0], nil
}

// Grains returns the grains of a minion that Get returned, or nil if none are known.
func (s *Service) Grains(ctx context.Context, minion Minion) (json.RawMessage, error) {
	grains, err := store.New(s.db).Grains(ctx, minion.Ref)
	if err != nil && !postgres.IsNoRows(err) {
		return nil, fmt.Errorf("read grains: %w", err)
	}
	return grains, nil
}

// Resolve finds each named minion once. Ids that are unknown, or hidden from the
// actor, are an Invalid fault; one that several masters know is a Conflict.
func (s *Service) Resolve(ctx context.Context, actor permit.Actor, names []Name) ([]Identity, error) {
	found, _, err := s.resolve(ctx, actor, names)
	return found, err
}

// resolve also returns the fingerprints, by ref.
func (s *Service) resolve(ctx context.Context, actor permit.Actor, names []Name) ([]Identity, map[int64]string, error) {
	if err := actor.Require(permit.ViewMinion); err != nil {
		return nil, nil, err
	}
	rows, err := store.New(s.db).Resolve(ctx, store.ResolveParams{
		Ids: postgres.Texts(NamedIDs(names)), Masters: s.masters.Names(), Scope: actor.Scope(permit.ViewMinion)})
	if err != nil {
		return nil, nil, fmt.Errorf("find minions: %w", err)
	}
	candidates, fingerprints := map[Name][]Identity{}, map[int64]string{}
	for _, row := range rows {
		fingerprints[row.Ref] = row.Fingerprint
		for _, name := range []Name{{ID: row.ID}, {row.Master, row.ID}} {
			candidates[name] = append(candidates[name], Identity{row.Ref, row.Master, row.ID, Status(row.Status)})
		}
	}
	var found []Identity
	var unknown, ambiguous []string
	for _, name := range names {
		switch matches := candidates[name]; len(matches) {
		case 0:
			unknown = append(unknown, name.ID)
		case 1:
			found = append(found, matches[0])
		default:
			ambiguous = append(ambiguous, name.ID)
		}
	}
	if len(unknown) > 0 {
		return nil, nil, fault.New(fault.Invalid, "unknown_minion", "No such minion: %s.", fault.Names(unknown))
	}
	if len(ambiguous) > 0 {
		return nil, nil, fault.New(fault.Conflict, "ambiguous_minion", "Several masters know %s. Say which with ?master=.", fault.Names(ambiguous))
	}
	slices.SortFunc(found, func(a, b Identity) int { return int(a.Ref - b.Ref) })
	return slices.Compact(found), fingerprints, nil
}

// IDs returns the ids of minions.
func IDs(minions []Identity) []string {
	ids := make([]string, len(minions))
	for i, minion := range minions {
		ids[i] = minion.ID
	}
	return ids
}

// ByMaster groups minions by their master.
func ByMaster(minions []Identity) map[string][]Identity {
	groups := map[string][]Identity{}
	for _, minion := range minions {
		groups[minion.Master] = append(groups[minion.Master], minion)
	}
	return groups
}

// ResolveTargets is Resolve for an action: there must be at least one minion,
// each with an accepted key, and the actor must hold right on them all.
func (s *Service) ResolveTargets(ctx context.Context, actor permit.Actor, right permit.Right, names []Name) ([]Identity, error) {
	if err := actor.Require(right); err != nil {
		return nil, err
	}
	if len(names) == 0 {
		return nil, fault.New(fault.Invalid, "no_minions", "Choose at least one minion.")
	}
	minions, err := s.Resolve(ctx, actor, names)
	if err != nil {
		return nil, err
	}
	if err := actor.Require(right, IDs(minions)...); err != nil {
		return nil, err
	}
	unaccepted := slices.DeleteFunc(slices.Clone(minions), func(minion Identity) bool { return minion.Status.Accepted() })
	if len(unaccepted) > 0 {
		return nil, fault.New(fault.Invalid, "key_not_accepted", "The key of %s is not accepted.", fault.Names(IDs(unaccepted)))
	}
	return minions, nil
}

// NamedIDs returns the ids in names.
func NamedIDs(names []Name) []string {
	ids := make([]string, len(names))
	for i, name := range names {
		ids[i] = name.ID
	}
	return ids
}
