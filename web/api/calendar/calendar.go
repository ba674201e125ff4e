// Package calendarapi serves the calendar and the addresses of its feed as JSON.
package calendarapi

import (
	"context"
	"time"

	"github.com/google/uuid"

	"github.com/saltern/saltern/internal/account"
	"github.com/saltern/saltern/internal/calendar"
	"github.com/saltern/saltern/internal/maintenance"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/slicex"
	"github.com/saltern/saltern/web/api"
)

const defaultDays = 31

// CalendarQuery is a span of time.
type CalendarQuery struct {
	From  time.Time `query:"from" doc:"An RFC 3339 time. Default: now."`
	Until time.Time `query:"until" doc:"At most 366 days later. Default: 31 days later."`
}

// CalendarEntry is a freeze, one opening of a window, or the part of a rollout or a recurrence that falls in one.
type CalendarEntry struct {
	UID       string        `json:"uid" doc:"It stays the same when the entry's hours or words change."`
	Kind      calendar.Kind `json:"kind" enum:"freeze,window,rollout,recurrence"`
	ID        int64         `json:"id" doc:"That of the freeze, window, rollout or recurrence."`
	Title     string        `json:"title"`
	StartsAt  time.Time     `json:"starts_at" doc:"For a rollout whose opening has begun, now."`
	EndsAt    *time.Time    `json:"ends_at" doc:"Null for a rollout whose opening lasts more than a day, as it does without a window."`
	State     *string       `json:"state" doc:"A word or two, for people."`
	Detail    string        `json:"detail"`
	Tentative bool          `json:"tentative" doc:"It happens only if someone acts, or a freeze is in its way."`
}

// Calendar is what has not ended yet and overlaps a span, in order.
type Calendar struct {
	From    time.Time       `json:"from"`
	Until   time.Time       `json:"until"`
	Entries []CalendarEntry `json:"entries"`
}

// SubscriptionDraft asks for an address of the feed.
type SubscriptionDraft struct {
	Name string `json:"name"`
	Days int    `json:"expires_in_days" minimum:"1" maximum:"366"`
}

// Subscription is an address of the feed, without its secret.
type Subscription struct {
	ID        uuid.UUID  `json:"id" doc:"Revoke it as the token with this id."`
	Name      string     `json:"name"`
	CreatedAt time.Time  `json:"created_at"`
	ExpiresAt time.Time  `json:"expires_at"`
	UsedAt    *time.Time `json:"used_at"`
}

// CreatedSubscription has the address, which is shown only here.
type CreatedSubscription struct {
	Subscription
	URL string `json:"url" doc:"Only a path, unless the console runs with --public-url."`
}

// SubscriptionList is your own addresses.
type SubscriptionList struct {
	Subscriptions []Subscription `json:"subscriptions"`
}

// Handlers holds the services that the routes use.
type Handlers struct {
	Calendar calendar.Service
}

// Routes adds the operations.
func (h Handlers) Routes(r *api.Router) {
	const subscriptions = "/api/calendar/subscriptions"
	api.Add(r, api.Get("/api/calendar", "get-calendar", "List windows, freezes and what is planned in them"), h.getCalendar)
	api.Add(r, api.Get(subscriptions, "list-calendar-subscriptions", "List your addresses of the iCalendar feed"), h.listSubscriptions)
	api.Add(r, api.Post(subscriptions, "create-calendar-subscription", "Make an address of the iCalendar feed for yourself").Created(), h.subscribe)
}

func (h Handlers) getCalendar(ctx context.Context, actor permit.Actor, in *CalendarQuery) (*api.Response[Calendar], error) {
	span := maintenance.Opening{Start: in.From, End: in.Until}
	if span.Start.IsZero() {
		span.Start = h.Calendar.Now()
	}
	if span.End.IsZero() {
		span.End = span.Start.AddDate(0, 0, defaultDays)
	}
	entries, err := h.Calendar.Entries(ctx, actor, span)
	return api.Respond(Calendar{span.Start.UTC(), span.End.UTC(), slicex.Map(entries, entryOf)}, err)
}

func entryOf(e calendar.Entry) CalendarEntry {
	entry := CalendarEntry{e.UID, e.Kind, e.ID, e.Title, e.Start.UTC(), nil, api.Optional(e.State), e.Detail, e.Tentative}
	if !e.End.IsZero() {
		entry.EndsAt = api.UTC(&e.End)
	}
	return entry
}

func subscriptionOf(token account.Token) Subscription {
	return Subscription{token.ID, token.Name, token.CreatedAt.UTC(), token.ExpiresAt.UTC(), api.UTC(token.UsedAt)}
}

func (h Handlers) listSubscriptions(ctx context.Context, actor permit.Actor, _ *api.None) (*api.Response[SubscriptionList], error) {
	tokens, err := h.Calendar.Subscriptions(ctx, actor)
	return api.Respond(SubscriptionList{slicex.Map(tokens, subscriptionOf)}, err)
}

func (h Handlers) subscribe(ctx context.Context, actor permit.Actor, in *struct{ Body SubscriptionDraft }) (*api.Response[CreatedSubscription], error) {
	token, address, err := h.Calendar.Subscribe(ctx, actor, in.Body.Name, in.Body.Days)
	return api.Respond(CreatedSubscription{subscriptionOf(token), address}, err)
}
