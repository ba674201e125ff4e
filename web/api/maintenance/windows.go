// Package maintenanceapi serves windows and freezes as JSON.
package maintenanceapi

import (
	"context"
	"time"

	"github.com/saltern/saltern/internal/maintenance"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/slicex"
	"github.com/saltern/saltern/web/api"
)

const openingsListed = 10

// WindowDraft defines a maintenance window.
type WindowDraft struct {
	Name      string   `json:"name"`
	Zone      string   `json:"zone" example:"Europe/Berlin"`
	Weekdays  []string `json:"weekdays" example:"saturday"`
	Week      string   `json:"week,omitempty" doc:"every (the default), or first, second, third, fourth or last in the month."`
	DaysAfter int      `json:"days_after,omitempty" doc:"Moves a monthly window, as in four days after the second Tuesday."`
	Opens     string   `json:"opens" example:"22:00"`
	Closes    string   `json:"closes" example:"04:00" doc:"A time no later than opens is on the next day."`
	Everyone  bool     `json:"everyone" required:"false" doc:"It binds every minion."`
	GroupIDs  []int64  `json:"group_ids" required:"false" doc:"It binds these groups. With neither, it binds only rollouts that choose it."`
}

func (d WindowDraft) draft() maintenance.Draft {
	return maintenance.Draft{Name: d.Name, Zone: d.Zone, Weekdays: d.Weekdays, Week: d.Week, DaysAfter: d.DaysAfter, Opens: d.Opens, Closes: d.Closes,
		Binding: maintenance.Binding{Everyone: d.Everyone, GroupIDs: d.GroupIDs}}
}

// Window is a maintenance window and its next openings.
type Window struct {
	ID int64 `json:"id"`
	WindowDraft
	Description     string          `json:"description"`
	DeletedGroupIDs []int64         `json:"deleted_group_ids" doc:"Groups that were deleted. It still binds their last members."`
	NextOpenings    []WindowOpening `json:"next_openings" doc:"The next ten, then any within a year that a change of the clocks moves."`
}

// WindowOpening is one opening of a window.
type WindowOpening struct {
	OpensAt     time.Time `json:"opens_at"`
	ClosesAt    time.Time `json:"closes_at"`
	ClockChange *string   `json:"clock_change" doc:"What a change of the clocks does to it."`
	FreezeIDs   []int64   `json:"freeze_ids" doc:"The freezes that overlap it."`
}

// WindowList is every window.
type WindowList struct {
	Total   int      `json:"total"`
	Windows []Window `json:"windows"`
}

// FreezeDraft defines a freeze.
type FreezeDraft struct {
	Reason   string  `json:"reason"`
	From     string  `json:"from" doc:"An RFC 3339 time, or one such as 2027-12-20T18:00 on the clocks of zone."`
	Until    string  `json:"until"`
	Zone     string  `json:"zone,omitempty"`
	Everyone bool    `json:"everyone,omitempty"`
	GroupIDs []int64 `json:"group_ids,omitempty"`
}

func (d FreezeDraft) draft() maintenance.FreezeDraft {
	return maintenance.FreezeDraft{Reason: d.Reason, From: d.From, Until: d.Until, Zone: d.Zone, Binding: maintenance.Binding{Everyone: d.Everyone, GroupIDs: d.GroupIDs}}
}

// Freeze is a time in which minions do not start.
type Freeze struct {
	ID              int64     `json:"id"`
	Reason          string    `json:"reason"`
	From            time.Time `json:"from"`
	Until           time.Time `json:"until"`
	Zone            *string   `json:"zone" doc:"The zone that it was entered in, if one was given."`
	Everyone        bool      `json:"everyone"`
	GroupIDs        []int64   `json:"group_ids"`
	DeletedGroupIDs []int64   `json:"deleted_group_ids" doc:"Groups that were deleted. It still binds their last members."`
}

// FreezeList is every freeze that has not ended.
type FreezeList struct {
	Total   int      `json:"total"`
	Freezes []Freeze `json:"freezes"`
}

func windowOf(calendar maintenance.Calendar, w maintenance.Window) Window {
	d := w.Draft()
	return Window{w.ID, WindowDraft{d.Name, d.Zone, d.Weekdays, d.Week, d.DaysAfter, d.Opens, d.Closes, d.Everyone, api.OrEmpty(d.GroupIDs)},
		w.Schedule.String(), deletedGroups(calendar, w.Binding),
		slicex.Map(calendar.Forecasts(w.Schedule, openingsListed), func(f maintenance.Forecast) WindowOpening {
			return WindowOpening{f.Start.UTC(), f.End.UTC(), api.Optional(f.ClockChange), FreezeIDs(f.Freezes)}
		})}
}

func freezeOf(calendar maintenance.Calendar, f maintenance.Freeze) Freeze {
	return Freeze{f.ID, f.Reason, f.From.UTC(), f.Until.UTC(), api.Optional(f.Zone), f.Everyone, api.OrEmpty(f.GroupIDs), deletedGroups(calendar, f.Binding)}
}

// FreezeIDs names freezes by id.
func FreezeIDs(freezes []maintenance.Freeze) []int64 {
	return slicex.Map(freezes, func(f maintenance.Freeze) int64 { return f.ID })
}

func deletedGroups(calendar maintenance.Calendar, binding maintenance.Binding) []int64 {
	ids := []int64{}
	for _, group := range calendar.GroupsOf(binding) {
		if group.Deleted {
			ids = append(ids, group.ID)
		}
	}
	return ids
}

// Handlers holds the services that the routes use.
type Handlers struct {
	Windows *maintenance.Service
}

// Routes adds the operations.
func (h Handlers) Routes(r *api.Router) {
	api.Add(r, api.Get("/api/windows", "list-windows", "List maintenance windows"), h.listWindows)
	api.Add(r, api.Post("/api/windows", "create-window", "Create a window").Created(), api.Creating(h.Windows.Create, WindowDraft.draft, h.getWindow))
	api.Add(r, api.Get("/api/windows/{id}", "get-window", "Get a window"), h.getWindow)
	api.Add(r, api.Put("/api/windows/{id}", "update-window", "Redefine a window"), api.Updating(h.Windows.Update, WindowDraft.draft, h.getWindow))
	api.Add(r, api.Delete("/api/windows/{id}", "delete-window", "Delete a window"), api.OnID(h.Windows.Delete))
	api.Add(r, api.Get("/api/freezes", "list-freezes", "List freezes that have not ended"), h.listFreezes)
	api.Add(r, api.Post("/api/freezes", "create-freeze", "Create a freeze").Created(), api.Creating(h.Windows.CreateFreeze, FreezeDraft.draft, h.getFreeze))
	api.Add(r, api.Get("/api/freezes/{id}", "get-freeze", "Get a freeze"), h.getFreeze)
	api.Add(r, api.Put("/api/freezes/{id}", "update-freeze", "Redefine a freeze"), api.Updating(h.Windows.UpdateFreeze, FreezeDraft.draft, h.getFreeze))
	api.Add(r, api.Delete("/api/freezes/{id}", "delete-freeze", "Lift a freeze"), api.OnID(h.Windows.DeleteFreeze))
}

func (h Handlers) listWindows(ctx context.Context, actor permit.Actor, _ *api.None) (*api.Response[WindowList], error) {
	calendar, err := h.Windows.Calendar(ctx, actor)
	return api.Respond(WindowList{len(calendar.Windows), slicex.Map(calendar.Windows, func(w maintenance.Window) Window { return windowOf(calendar, w) })}, err)
}

func (h Handlers) getWindow(ctx context.Context, actor permit.Actor, in *api.ID) (*api.Revised[Window], error) {
	calendar, err := h.Windows.Calendar(ctx, actor)
	if err != nil {
		return nil, err
	}
	found, err := calendar.Window(in.ID)
	return api.RespondRevised(windowOf(calendar, found), found.Fields(), err)
}

func (h Handlers) listFreezes(ctx context.Context, actor permit.Actor, _ *api.None) (*api.Response[FreezeList], error) {
	calendar, err := h.Windows.Calendar(ctx, actor)
	return api.Respond(FreezeList{len(calendar.Freezes), slicex.Map(calendar.Freezes, func(f maintenance.Freeze) Freeze { return freezeOf(calendar, f) })}, err)
}

func (h Handlers) getFreeze(ctx context.Context, actor permit.Actor, in *api.ID) (*api.Revised[Freeze], error) {
	calendar, err := h.Windows.Calendar(ctx, actor)
	if err != nil {
		return nil, err
	}
	found, err := calendar.Freeze(in.ID)
	return api.RespondRevised(freezeOf(calendar, found), found.Fields(), err)
}
