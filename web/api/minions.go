package api

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/report"
)

// Minion is a row of the snapshot.
type Minion struct {
	ID              string     `json:"id"`
	Master          string     `json:"master"`
	IP              *string    `json:"ip"`
	Status          string     `json:"status" enum:"online,offline,pending,rejected,denied"`
	OS              *string    `json:"os"`
	OSFamily        *string    `json:"os_family"`
	OSRelease       *string    `json:"osrelease"`
	SaltVersion     *string    `json:"saltversion"`
	LastSeenAt      *time.Time `json:"last_seen_at"`
	LastRefreshedAt *time.Time `json:"last_refreshed_at"`
	IsStale         bool       `json:"is_stale"`
}

// MinionList is the minions that match.
type MinionList struct {
	rowStream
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
	Paging
	Search string `query:"q" doc:"Words to find in the id, OS, IP address, FQDN or fingerprint, and terms such as os:Ubuntu, updates:>5 or group:NAME."`
	Status string `query:"status" enum:"online,offline,pending,rejected,denied"`
	Need   string `query:"need" enum:"updates,security,reboot,attention,stale_lists,unknown,setup,clean"`
	Sort   string `query:"sort" doc:"A column, with a leading - for descending."`
}

func (f MinionFilter) query() fleet.Query {
	return fleet.Query{Search: f.Search, Status: fleet.Status(f.Status), Need: fleet.Need(f.Need), Sort: f.Sort, Page: f.page()}
}

// MinionPath names one minion.
type MinionPath struct {
	ID string `path:"id"`
	Master
}

func (p MinionPath) name() fleet.Name {
	return fleet.Name{Master: p.Master.Master, ID: p.ID}
}

// MinionLookup is a MinionPath that can also name the ids "." and "..", which clients drop from a path.
type MinionLookup struct {
	MinionPath
	DottedID string `query:"id" doc:"With - in the path, the id. Needed only for . and .."`
}

func minionOf(m fleet.Minion) Minion {
	return Minion{ID: m.ID, Master: m.Master, IP: optional(m.IP), Status: string(m.Status), OS: optional(m.OS), OSFamily: optional(m.OSFamily),
		OSRelease: optional(m.OSRelease), SaltVersion: optional(m.SaltVersion), LastSeenAt: utc(m.LastSeen), LastRefreshedAt: utc(m.Refreshed), IsStale: m.Stale}
}

func (a *API) registerMinions() {
	add(a, route{method: http.MethodGet, path: "/api/minions.csv", id: "export-minions", summary: "Export minions as CSV",
		description: "It has every minion that matches, whatever `limit` and `offset` say."},
		func(ctx context.Context, actor permit.Actor, in *MinionFilter) (*huma.StreamResponse, error) {
			found, err := a.console.Fleet.Export(ctx, actor, in.query())
			return a.sheet(ctx, report.MinionSheet(found, a.console.Now().UTC())), err
		})
	add(a, route{method: http.MethodGet, path: "/api/minions", id: "list-minions", summary: "List minions"}, a.listMinions)
	add(a, route{method: http.MethodGet, path: "/api/minions/{id}", id: "get-minion", summary: "Get a minion with its grains"}, a.getMinion)
	add(a, route{method: http.MethodGet, path: "/api/deleted-minions/{id}", id: "get-deleted-minion", summary: "Get what was last known of a deleted minion"}, a.getDeletedMinion)
}

func (a *API) listMinions(ctx context.Context, actor permit.Actor, in *MinionFilter) (*response[MinionList], error) {
	found, err := a.console.Fleet.Select(ctx, actor, in.query())
	if err != nil {
		return nil, err
	}
	rows := a.streamOf(ctx, "minions", func(write func(any) error) error {
		for minions := range found.Batches(in.page()) {
			for _, minion := range minions {
				if err := write(minionOf(minion)); err != nil {
					return err
				}
			}
		}
		return nil
	})
	freshness, err := a.console.Fleet.Freshness(ctx)
	return respond(MinionList{rows, found.Counts.Matching, []Minion{}, utc(freshness.Refreshed), freshness.Stale}, err)
}

func (a *API) getMinion(ctx context.Context, actor permit.Actor, in *MinionLookup) (*response[MinionDetail], error) {
	if in.ID == "-" && in.DottedID != "" {
		in.ID = in.DottedID
	}
	minion, err := a.console.Fleet.Get(ctx, actor, in.name())
	if err != nil {
		return nil, err
	}
	grains, err := a.console.Fleet.Grains(ctx, minion)
	return respond(MinionDetail{minionOf(minion), optional(minion.FQDN), orEmpty(minion.Addresses), grains}, err)
}

func (a *API) getDeletedMinion(ctx context.Context, actor permit.Actor, in *MinionPath) (*response[DeletedMinion], error) {
	minion, err := a.console.Fleet.Recall(ctx, actor, in.name())
	if err != nil {
		return nil, err
	}
	if minion.DeletedAt == nil {
		return nil, fault.New(fault.NotFound, "not_deleted", "This minion has a key, so it is under /api/minions.")
	}
	grains, err := a.console.Fleet.Grains(ctx, minion)
	return respond(DeletedMinion{minion.ID, minion.Master, minion.DeletedAt.UTC(), minion.Fingerprint, utc(minion.LastSeen), grains}, err)
}
