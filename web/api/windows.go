package api

import (
	"context"
	"net/http"
	"time"

	"github.com/saltern/saltern/internal/maintenance"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/slicex"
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
		Reach: maintenance.Reach{Everyone: d.Everyone, GroupIDs: d.GroupIDs}}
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
	return maintenance.FreezeDraft{Reason: d.Reason, From: d.From, Until: d.Until, Zone: d.Zone, Reach: maintenance.Reach{Everyone: d.Everyone, GroupIDs: d.GroupIDs}}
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

// CalendarPath names one window, freeze or recurrence.
type CalendarPath struct {
	ID int64 `path:"id"`
}

func windowOf(calendar maintenance.Calendar, w maintenance.Window) Window {
	d := w.Draft()
	return Window{w.ID, WindowDraft{d.Name, d.Zone, d.Weekdays, d.Week, d.DaysAfter, d.Opens, d.Closes, d.Everyone, orEmpty(d.GroupIDs)},
		w.Rule.String(), deletedGroups(calendar, w.Reach),
		slicex.Map(calendar.Forecasts(w.Rule, openingsListed), func(f maintenance.Forecast) WindowOpening {
			return WindowOpening{f.Start.UTC(), f.End.UTC(), optional(f.ClockChange), freezeIDs(f.Freezes)}
		})}
}

func freezeOf(calendar maintenance.Calendar, f maintenance.Freeze) Freeze {
	return Freeze{f.ID, f.Reason, f.From.UTC(), f.Until.UTC(), optional(f.Zone), f.Everyone, orEmpty(f.GroupIDs), deletedGroups(calendar, f.Reach)}
}

func freezeIDs(freezes []maintenance.Freeze) []int64 {
	return slicex.Map(freezes, func(f maintenance.Freeze) int64 { return f.ID })
}

func deletedGroups(calendar maintenance.Calendar, reach maintenance.Reach) []int64 {
	ids := []int64{}
	for _, group := range calendar.GroupsOf(reach) {
		if group.Deleted {
			ids = append(ids, group.ID)
		}
	}
	return ids
}

func (a *API) registerWindows() {
	add(a, route{method: http.MethodGet, path: "/api/windows", id: "list-windows", summary: "List maintenance windows"}, a.listWindows)
	add(a, route{method: http.MethodPost, path: "/api/windows", id: "create-window", summary: "Create a window", status: http.StatusCreated}, a.createWindow)
	add(a, route{method: http.MethodGet, path: "/api/windows/{id}", id: "get-window", summary: "Get a window"}, a.getWindow)
	add(a, route{method: http.MethodPut, path: "/api/windows/{id}", id: "update-window", summary: "Redefine a window"}, a.updateWindow)
	add(a, route{method: http.MethodDelete, path: "/api/windows/{id}", id: "delete-window", summary: "Delete a window"}, a.deleteWindow)
	add(a, route{method: http.MethodGet, path: "/api/freezes", id: "list-freezes", summary: "List freezes that have not ended"}, a.listFreezes)
	add(a, route{method: http.MethodPost, path: "/api/freezes", id: "create-freeze", summary: "Create a freeze", status: http.StatusCreated}, a.createFreeze)
	add(a, route{method: http.MethodGet, path: "/api/freezes/{id}", id: "get-freeze", summary: "Get a freeze"}, a.getFreeze)
	add(a, route{method: http.MethodPut, path: "/api/freezes/{id}", id: "update-freeze", summary: "Redefine a freeze"}, a.updateFreeze)
	add(a, route{method: http.MethodDelete, path: "/api/freezes/{id}", id: "delete-freeze", summary: "Lift a freeze"}, a.deleteFreeze)
}

func (a *API) listWindows(ctx context.Context, actor permit.Actor, _ *none) (*response[WindowList], error) {
	calendar, err := a.console.Windows.Calendar(ctx, actor)
	return respond(WindowList{len(calendar.Windows), slicex.Map(calendar.Windows, func(w maintenance.Window) Window { return windowOf(calendar, w) })}, err)
}

func (a *API) getWindow(ctx context.Context, actor permit.Actor, in *CalendarPath) (*revised[Window], error) {
	calendar, err := a.console.Windows.Calendar(ctx, actor)
	if err != nil {
		return nil, err
	}
	found, err := calendar.Window(in.ID)
	return respondRevised(windowOf(calendar, found), found.Fields(), err)
}

func (a *API) createWindow(ctx context.Context, actor permit.Actor, in *struct{ Body WindowDraft }) (*revised[Window], error) {
	id, err := a.console.Windows.Create(ctx, actor, in.Body.draft())
	if err != nil {
		return nil, err
	}
	return a.getWindow(ctx, actor, &CalendarPath{id})
}

func (a *API) updateWindow(ctx context.Context, actor permit.Actor, in *struct {
	CalendarPath
	Body WindowDraft
}) (*revised[Window], error) {
	if err := a.console.Windows.Update(ctx, actor, in.ID, in.Body.draft()); err != nil {
		return nil, err
	}
	return a.getWindow(ctx, actor, &in.CalendarPath)
}

func (a *API) deleteWindow(ctx context.Context, actor permit.Actor, in *CalendarPath) (*none, error) {
	return nil, a.console.Windows.Delete(ctx, actor, in.ID)
}

func (a *API) listFreezes(ctx context.Context, actor permit.Actor, _ *none) (*response[FreezeList], error) {
	calendar, err := a.console.Windows.Calendar(ctx, actor)
	return respond(FreezeList{len(calendar.Freezes), slicex.Map(calendar.Freezes, func(f maintenance.Freeze) Freeze { return freezeOf(calendar, f) })}, err)
}

func (a *API) getFreeze(ctx context.Context, actor permit.Actor, in *CalendarPath) (*revised[Freeze], error) {
	calendar, err := a.console.Windows.Calendar(ctx, actor)
	if err != nil {
		return nil, err
	}
	found, err := calendar.Freeze(in.ID)
	return respondRevised(freezeOf(calendar, found), found.Fields(), err)
}

func (a *API) createFreeze(ctx context.Context, actor permit.Actor, in *struct{ Body FreezeDraft }) (*revised[Freeze], error) {
	id, err := a.console.Windows.CreateFreeze(ctx, actor, in.Body.draft())
	if err != nil {
		return nil, err
	}
	return a.getFreeze(ctx, actor, &CalendarPath{id})
}

func (a *API) updateFreeze(ctx context.Context, actor permit.Actor, in *struct {
	CalendarPath
	Body FreezeDraft
}) (*revised[Freeze], error) {
	if err := a.console.Windows.UpdateFreeze(ctx, actor, in.ID, in.Body.draft()); err != nil {
		return nil, err
	}
	return a.getFreeze(ctx, actor, &in.CalendarPath)
}

func (a *API) deleteFreeze(ctx context.Context, actor permit.Actor, in *CalendarPath) (*none, error) {
	return nil, a.console.Windows.DeleteFreeze(ctx, actor, in.ID)
}
