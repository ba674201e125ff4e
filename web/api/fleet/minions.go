// Package fleetapi serves minions as JSON.
package fleetapi

import (
	"context"
	"encoding/json"
	"time"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/permit"
	fleetview "github.com/saltern/saltern/templ/fleet"
	"github.com/saltern/saltern/web/api"
	"github.com/saltern/saltern/web/download"
)

// Minion is a row of the snapshot.
type Minion struct {
	ID              string               `json:"id"`
	Master          string               `json:"master"`
	IP              *string              `json:"ip"`
	Status          string               `json:"status" enum:"online,offline,pending,rejected,denied"`
	OS              *string              `json:"os"`
	OSFamily        *string              `json:"os_family"`
	OSRelease       *string              `json:"osrelease"`
	SaltVersion     *string              `json:"saltversion"`
	LastSeenAt      *time.Time           `json:"last_seen_at"`
	LastRefreshedAt *time.Time           `json:"last_refreshed_at"`
	IsStale         bool                 `json:"is_stale"`
	Vulnerabilities *VulnerabilityCounts `json:"vulnerabilities" doc:"Null unless they are all known."`
}

// VulnerabilityCounts are one minion's. Each is in one of the four states.
type VulnerabilityCounts struct {
	_            struct{} `nullable:"true"`
	FixAvailable int      `json:"fix_available"`
	NotOffered   int      `json:"not_offered"`
	NeedsRestart int      `json:"needs_restart"`
	NoFix        int      `json:"no_fix"`
	Critical     int      `json:"critical" doc:"Of those that have a fix."`
	Exploited    *int     `json:"exploited" doc:"Null in place of 0 without a current list of exploited CVEs."`
}

func vulnerabilitiesOf(e fleet.Exposure) *VulnerabilityCounts {
	if !e.Known {
		return nil
	}
	counts := &VulnerabilityCounts{FixAvailable: int(e.FixAvailable), NotOffered: int(e.NotOffered), NeedsRestart: int(e.NeedsRestart), NoFix: int(e.NoFix), Critical: int(e.Critical)}
	if e.KnowsExploited || e.Exploited > 0 {
		counts.Exploited = new(int(e.Exploited))
	}
	return counts
}

// MinionList is the minions that match.
type MinionList struct {
	api.RowStream
	Total           int        `json:"total"`
	Minions         []Minion   `json:"minions"`
	LastRefreshedAt *time.Time `json:"last_refreshed_at"`
	IsStale         bool       `json:"is_stale"`
}

// MinionDetail is a minion with its grains.
type MinionDetail struct {
	Minion
	FQDN      *string         `json:"fqdn"`
	Addresses []string        `json:"addresses" doc:"All that it can be reached at, with ip first."`
	Grains    json.RawMessage `json:"grains"`
}

// DeletedMinion is a minion that no longer has a key, as it last was.
type DeletedMinion struct {
	ID          string          `json:"id"`
	Master      string          `json:"master"`
	DeletedAt   time.Time       `json:"deleted_at" doc:"When its key was found gone."`
	Fingerprint string          `json:"fingerprint"`
	LastSeenAt  *time.Time      `json:"last_seen_at"`
	Grains      json.RawMessage `json:"grains"`
}

// MinionFilter selects minions.
type MinionFilter struct {
	api.Paging
	Search string `query:"q" doc:"Words to find in the id, OS, IP address, FQDN or fingerprint, and terms such as os:Ubuntu, updates:>5 or group:NAME."`
	Status string `query:"status" enum:"online,offline,pending,rejected,denied"`
	Need   string `query:"need" enum:"updates,security,reboot,restart,attention,stale_lists,unknown,setup,clean"`
	Sort   string `query:"sort" doc:"A column, with a leading - for descending."`
}

// Query is the filter as the service takes it.
func (f MinionFilter) Query() fleet.Query {
	return fleet.Query{Search: f.Search, Status: fleet.Status(f.Status), Need: fleet.Need(f.Need), Sort: f.Sort, Page: f.Page()}
}

// MinionLookup is a MinionPath that can also name the ids "." and "..", which clients drop from a path.
type MinionLookup struct {
	api.MinionPath
	DottedID string `query:"id" doc:"With - in the path, the id. Needed only for . and .."`
}

func minionOf(m fleet.Minion) Minion {
	return Minion{ID: m.ID, Master: m.Master, IP: api.Optional(m.IP), Status: string(m.Status), OS: api.Optional(m.OS), OSFamily: api.Optional(m.OSFamily),
		OSRelease: api.Optional(m.OSRelease), SaltVersion: api.Optional(m.SaltVersion), LastSeenAt: api.UTC(m.LastSeen), LastRefreshedAt: api.UTC(m.Refreshed), IsStale: m.Stale,
		Vulnerabilities: vulnerabilitiesOf(m.Exposure)}
}

// Handlers holds the services that the routes use.
type Handlers struct {
	Fleet *fleet.Service
	Now   func() time.Time
}

// Routes adds the operations.
func (h Handlers) Routes(r *api.Router) {
	api.Add(r, api.Get("/api/minions.csv", "export-minions", "Export minions as CSV").
		Described("It has every minion that matches, whatever `limit` and `offset` say."),
		func(ctx context.Context, actor permit.Actor, in *MinionFilter) (*api.File, error) {
			found, err := h.Fleet.Export(ctx, actor, in.Query())
			return api.Send(download.Sheet(fleetview.Sheet(found, h.Now().UTC())), err)
		})
	api.Add(r, api.Get("/api/minions", "list-minions", "List minions"), h.listMinions)
	api.Add(r, api.Get("/api/minions/{id}", "get-minion", "Get a minion with its grains"), h.getMinion)
	api.Add(r, api.Get("/api/deleted-minions/{id}", "get-deleted-minion", "Get what was last known of a deleted minion"), h.getDeletedMinion)
	api.Add(r, api.Get("/api/minion-counts", "count-minions", "Count minions by status and by need"), h.countMinions)
}

func (h Handlers) countMinions(ctx context.Context, actor permit.Actor, in *MinionCountFilter) (*api.Response[MinionCounts], error) {
	counts, err := h.Fleet.Count(ctx, actor, fleet.Query{Search: in.Search, Patchable: in.Patchable})
	return api.Respond(MinionCounts{counts.Total, api.ByName(counts.ByStatus), api.ByName(counts.ByNeed)}, err)
}

func (h Handlers) listMinions(ctx context.Context, actor permit.Actor, in *MinionFilter) (*api.Response[MinionList], error) {
	found, err := h.Fleet.Select(ctx, actor, in.Query())
	if err != nil {
		return nil, err
	}
	rows := api.Stream(ctx, "minions", func(write func(any) error) error {
		for minions := range found.Batches(in.Page()) {
			for _, minion := range minions {
				if err := write(minionOf(minion)); err != nil {
					return err
				}
			}
		}
		return nil
	})
	freshness, err := h.Fleet.Freshness(ctx)
	return api.Respond(MinionList{rows, found.Counts.Matching, []Minion{}, api.UTC(freshness.Refreshed), freshness.Stale}, err)
}

func (h Handlers) getMinion(ctx context.Context, actor permit.Actor, in *MinionLookup) (*api.Response[MinionDetail], error) {
	if in.ID == "-" && in.DottedID != "" {
		in.ID = in.DottedID
	}
	minion, err := h.Fleet.Get(ctx, actor, in.Name())
	if err != nil {
		return nil, err
	}
	grains, err := h.Fleet.Grains(ctx, minion)
	return api.Respond(MinionDetail{minionOf(minion), api.Optional(minion.FQDN), api.OrEmpty(minion.Addresses), grains}, err)
}

func (h Handlers) getDeletedMinion(ctx context.Context, actor permit.Actor, in *api.MinionPath) (*api.Response[DeletedMinion], error) {
	minion, err := h.Fleet.GetOrDeleted(ctx, actor, in.Name())
	if err != nil {
		return nil, err
	}
	if minion.DeletedAt == nil {
		return nil, fault.New(fault.NotFound, "not_deleted", "This minion has a key, so it is under /api/minions.")
	}
	grains, err := h.Fleet.Grains(ctx, minion)
	return api.Respond(DeletedMinion{minion.ID, minion.Master, minion.DeletedAt.UTC(), minion.Fingerprint, api.UTC(minion.LastSeen), grains}, err)
}

// MinionCounts are the figures on the cards of the Minions and Patching pages.
type MinionCounts struct {
	Total    int            `json:"total"`
	ByStatus map[string]int `json:"by_status" doc:"By the values of the status filter. One that is absent is 0."`
	ByNeed   map[string]int `json:"by_need" doc:"By the values of the need filter. One that is absent is 0, and a minion can have several."`
}

// MinionCountFilter selects the minions to count.
type MinionCountFilter struct {
	Search    string `query:"q" doc:"A search, as for the list of minions."`
	Patchable bool   `query:"patchable" doc:"Only the accepted minions whose updates you may view."`
}
