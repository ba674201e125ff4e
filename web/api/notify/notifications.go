// Package notifyapi serves destinations and deliveries as JSON.
package notifyapi

import (
	"context"
	"time"

	"github.com/google/uuid"

	"github.com/saltern/saltern/internal/notify"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/slicex"
	"github.com/saltern/saltern/web/api"
)

// DestinationSettings are the parts of a destination that may be shown.
type DestinationSettings notify.Settings

// DestinationSecrets are never returned.
type DestinationSecrets notify.Secrets

// DestinationFields are what a destination is saved and shown with.
type DestinationFields struct {
	Name     string              `json:"name"`
	Channel  notify.Channel      `json:"channel" enum:"mail,webhook,slack,teams"`
	Kinds    []notify.Kind       `json:"kinds" enum:"approval_needed,starting_soon,paused,finished,pending_keys,exemption_requested,exemption_decided,exemption_expiring,report_failed,new_vulnerabilities,planned,missed,overdue,scans_failing,master_unreachable,master_back"`
	Settings DestinationSettings `json:"settings,omitzero" required:"false"`
}

// DestinationDraft is a destination to save.
type DestinationDraft struct {
	DestinationFields
	GroupIDs []int64            `json:"group_ids,omitempty" doc:"It hears only of these groups' members. With an empty list it hears of the whole fleet. In an update, leaving it out keeps what is stored."`
	Digest   *bool              `json:"digest,omitempty" doc:"Send a burst of one kind as one message. Default: true, but false for a webhook. In an update, leaving it out keeps what is stored."`
	Secrets  DestinationSecrets `json:"secrets,omitzero" required:"false" doc:"In an update, one that is left out is kept."`
}

// Destination is where notifications of some kinds go.
type Destination struct {
	ID uuid.UUID `json:"id"`
	DestinationFields
	GroupIDs   []int64 `json:"group_ids" doc:"It hears only of these groups' members, or of the whole fleet if there are none."`
	Digest     bool    `json:"digest"`
	Unreadable bool    `json:"secrets_unreadable" doc:"Its secrets were stored under another secret key. It sends nothing until they are entered again."`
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
	DigestID      *uuid.UUID   `json:"digest_id" doc:"The digest that is sent in its place, and whose state it shows."`
}

// DeliveryList is the latest 100 deliveries, newest first.
type DeliveryList struct {
	Deliveries []Delivery `json:"deliveries"`
}

// Handlers holds the services that the routes use.
type Handlers struct {
	Notify *notify.Service
}

// Routes adds the operations.
func (h Handlers) Routes(r *api.Router) {
	const all, one = "/api/notifications/destinations", "/api/notifications/destinations/{id}"
	api.Add(r, api.Get(all, "list-destinations", "List the destinations of notifications"), h.listDestinations)
	api.Add(r, api.Post(all, "create-destination", "Add a destination").Created(), h.createDestination)
	api.Add(r, api.Get(one, "get-destination", "Show a destination"), h.getDestination)
	api.Add(r, api.Put(one, "update-destination", "Change a destination"), h.updateDestination)
	api.Add(r, api.Delete(one, "delete-destination", "Delete a destination"), h.deleteDestination)
	api.Add(r, api.Post(one+"/test", "test-destination", "Send a test message and wait for the result"), h.testDestination)
	api.Add(r, api.Get("/api/notifications/deliveries", "list-deliveries", "List recent deliveries"), h.listDeliveries)
}

func destinationOf(d notify.Destination) Destination {
	return Destination{d.ID, DestinationFields{d.Name, d.Channel, api.OrEmpty(d.Kinds), DestinationSettings(d.Settings)}, api.OrEmpty(d.GroupIDs), d.Digest, d.Unreadable}
}

func (d DestinationDraft) draft(id uuid.UUID) notify.Draft {
	return notify.Draft{Secrets: notify.Secrets(d.Secrets), KeepGroups: d.GroupIDs == nil, KeepDigest: d.Digest == nil,
		Destination: notify.Destination{ID: id, Name: d.Name, Channel: d.Channel, Kinds: d.Kinds, Settings: notify.Settings(d.Settings),
			GroupIDs: d.GroupIDs, Digest: d.Digest != nil && *d.Digest}}
}

func (h Handlers) listDestinations(ctx context.Context, actor permit.Actor, _ *api.None) (*api.Response[DestinationList], error) {
	found, err := h.Notify.List(ctx, actor)
	return api.Respond(DestinationList{slicex.Map(found, destinationOf)}, err)
}

func (h Handlers) getDestination(ctx context.Context, actor permit.Actor, in *DestinationPath) (*api.Revised[Destination], error) {
	found, err := h.Notify.Get(ctx, actor, in.ID)
	return api.RespondRevised(destinationOf(found), found.Fields(), err)
}

func (h Handlers) createDestination(ctx context.Context, actor permit.Actor, in *struct{ Body DestinationDraft }) (*api.Revised[Destination], error) {
	saved, err := h.Notify.Create(ctx, actor, in.Body.draft(uuid.Nil))
	return api.RespondRevised(destinationOf(saved), saved.Fields(), err)
}

func (h Handlers) updateDestination(ctx context.Context, actor permit.Actor, in *struct {
	DestinationPath
	Body DestinationDraft
}) (*api.Revised[Destination], error) {
	saved, err := h.Notify.Update(ctx, actor, in.Body.draft(in.ID))
	return api.RespondRevised(destinationOf(saved), saved.Fields(), err)
}

func (h Handlers) deleteDestination(ctx context.Context, actor permit.Actor, in *struct {
	DestinationPath
	StopReports bool `query:"stop_reports" doc:"Delete it even if scheduled reports are mailed through it, which then stop. Otherwise that is a 409 that names them."`
}) (*api.None, error) {
	var stopping []string
	if in.StopReports {
		stopping, _ = h.Notify.UsedBy(ctx, actor, in.ID) // Delete meets the same error, and audits it
	}
	return nil, h.Notify.Delete(ctx, actor, in.ID, stopping...)
}

func (h Handlers) testDestination(ctx context.Context, actor permit.Actor, in *DestinationPath) (*api.None, error) {
	return nil, h.Notify.Test(ctx, actor, in.ID)
}

func (h Handlers) listDeliveries(ctx context.Context, actor permit.Actor, _ *api.None) (*api.Response[DeliveryList], error) {
	found, err := h.Notify.Recent(ctx, actor)
	return api.Respond(DeliveryList{slicex.Map(found, func(d notify.Delivery) Delivery {
		return Delivery{d.ID, d.DestinationID, d.Kind, api.Optional(d.Title), d.State(), d.Attempts, api.Optional(d.Error), d.Created.UTC(), api.UTC(d.Due), d.DigestID}
	})}, err)
}
