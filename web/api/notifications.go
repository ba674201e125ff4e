package api

import (
	"context"
	"net/http"
	"time"

	"github.com/google/uuid"

	"github.com/saltern/saltern/internal/notify"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/slicex"
)

// DestinationSettings are the parts of a destination that may be shown.
type DestinationSettings notify.Settings

// DestinationSecrets are never returned.
type DestinationSecrets notify.Secrets

// DestinationFields are what a destination is saved and shown with.
type DestinationFields struct {
	Name     string              `json:"name"`
	Channel  notify.Channel      `json:"channel" enum:"mail,webhook,slack,teams"`
	Kinds    []notify.Kind       `json:"kinds" enum:"approval_needed,starting_soon,paused,finished,pending_keys,exemption_requested,exemption_decided,exemption_expiring,report_failed"`
	Settings DestinationSettings `json:"settings,omitzero" required:"false"`
}

// DestinationDraft is a destination to save.
type DestinationDraft struct {
	DestinationFields
	Secrets DestinationSecrets `json:"secrets,omitzero" required:"false" doc:"In an update, one that is left out is kept."`
}

// Destination is where notifications of some kinds go.
type Destination struct {
	ID uuid.UUID `json:"id"`
	DestinationFields
	Unreadable bool `json:"secrets_unreadable" doc:"Its secrets were stored under another secret key. It sends nothing until they are entered again."`
}

// DestinationList is every destination.
type DestinationList struct {
	Destinations []Destination `json:"destinations"`
}

// DestinationPath names a destination.
type DestinationPath struct {
	ID uuid.UUID `path:"id"`
}

// Delivery is one notification to one destination.
type Delivery struct {
	ID            uuid.UUID    `json:"id"`
	DestinationID uuid.UUID    `json:"destination_id"`
	Kind          notify.Kind  `json:"kind"`
	Title         *string      `json:"title" doc:"Null unless you may view every minion."`
	State         notify.State `json:"state" enum:"waiting,delivered,failed"`
	Attempts      int          `json:"attempts"`
	Error         *string      `json:"error"`
	CreatedAt     time.Time    `json:"created_at"`
	NextAttemptAt *time.Time   `json:"next_attempt_at"`
}

// DeliveryList is the latest 100 deliveries, newest first.
type DeliveryList struct {
	Deliveries []Delivery `json:"deliveries"`
}

func (a *API) registerNotifications() {
	const all, one = "/api/notifications/destinations", "/api/notifications/destinations/{id}"
	add(a, route{method: http.MethodGet, path: all, id: "list-destinations", summary: "List the destinations of notifications"}, a.listDestinations)
	add(a, route{method: http.MethodPost, path: all, id: "create-destination", summary: "Add a destination", status: http.StatusCreated}, a.createDestination)
	add(a, route{method: http.MethodGet, path: one, id: "get-destination", summary: "Show a destination"}, a.getDestination)
	add(a, route{method: http.MethodPut, path: one, id: "update-destination", summary: "Change a destination"}, a.updateDestination)
	add(a, route{method: http.MethodDelete, path: one, id: "delete-destination", summary: "Delete a destination"}, a.deleteDestination)
	add(a, route{method: http.MethodPost, path: one + "/test", id: "test-destination", summary: "Send a test message and wait for the result"}, a.testDestination)
	add(a, route{method: http.MethodGet, path: "/api/notifications/deliveries", id: "list-deliveries", summary: "List recent deliveries"}, a.listDeliveries)
}

func destinationOf(d notify.Destination) Destination {
	return Destination{d.ID, DestinationFields{d.Name, d.Channel, orEmpty(d.Kinds), DestinationSettings(d.Settings)}, d.Unreadable}
}

func (d DestinationDraft) draft(id uuid.UUID) notify.Draft {
	return notify.Draft{Secrets: notify.Secrets(d.Secrets),
		Destination: notify.Destination{ID: id, Name: d.Name, Channel: d.Channel, Kinds: d.Kinds, Settings: notify.Settings(d.Settings)}}
}

func (a *API) listDestinations(ctx context.Context, actor permit.Actor, _ *none) (*response[DestinationList], error) {
	found, err := a.console.Notify.List(ctx, actor)
	return respond(DestinationList{slicex.Map(found, destinationOf)}, err)
}

func (a *API) getDestination(ctx context.Context, actor permit.Actor, in *DestinationPath) (*revised[Destination], error) {
	found, err := a.console.Notify.Get(ctx, actor, in.ID)
	return respondRevised(destinationOf(found), found.Fields(), err)
}

func (a *API) createDestination(ctx context.Context, actor permit.Actor, in *struct{ Body DestinationDraft }) (*revised[Destination], error) {
	saved, err := a.console.Notify.Create(ctx, actor, in.Body.draft(uuid.Nil))
	return respondRevised(destinationOf(saved), saved.Fields(), err)
}

func (a *API) updateDestination(ctx context.Context, actor permit.Actor, in *struct {
	DestinationPath
	Body DestinationDraft
}) (*revised[Destination], error) {
	saved, err := a.console.Notify.Update(ctx, actor, in.Body.draft(in.ID))
	return respondRevised(destinationOf(saved), saved.Fields(), err)
}

func (a *API) deleteDestination(ctx context.Context, actor permit.Actor, in *struct {
	DestinationPath
	StopReports bool `query:"stop_reports" doc:"Delete it even if scheduled reports are mailed through it, which then stop. Otherwise that is a 409 that names them."`
}) (*none, error) {
	var stopping []string
	if in.StopReports {
		stopping, _ = a.console.Notify.UsedBy(ctx, actor, in.ID) // Delete meets the same error, and audits it
	}
	return nil, a.console.Notify.Delete(ctx, actor, in.ID, stopping...)
}

func (a *API) testDestination(ctx context.Context, actor permit.Actor, in *DestinationPath) (*none, error) {
	return nil, a.console.Notify.Test(ctx, actor, in.ID)
}

func (a *API) listDeliveries(ctx context.Context, actor permit.Actor, _ *none) (*response[DeliveryList], error) {
	found, err := a.console.Notify.Recent(ctx, actor)
	return respond(DeliveryList{slicex.Map(found, func(d notify.Delivery) Delivery {
		return Delivery{d.ID, d.DestinationID, d.Kind, optional(d.Title), d.State(), d.Attempts, optional(d.Error), d.Created.UTC(), utc(d.Due)}
	})}, err)
}
