package calendar

import (
	"context"
	"fmt"
	"net/url"
	"strings"
	"time"

	ics "github.com/arran4/golang-ical"
	"github.com/google/uuid"

	"github.com/saltern/saltern/internal/account"
	"github.com/saltern/saltern/internal/maintenance"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/prose"
	"github.com/saltern/saltern/internal/slicex"
)

const (
	// FeedPath takes the token in its query, which the console never logs.
	FeedPath = "/calendar.ics"
	// FeedDays is how far ahead the feed goes.
	FeedDays = 180

	refreshEvery = "PT1H"
	// expiryNotice is how long before its address expires a feed says so.
	expiryNotice = 7 * 24 * time.Hour
)

// Subscribe makes an address of the feed for the actor, and returns it for the only time. It needs view:rollout.
// Without a public URL, the address is a path.
func (s Service) Subscribe(ctx context.Context, actor permit.Actor, name string, days int) (account.Token, string, error) {
	token, secret, err := s.Accounts.CreateCalendarToken(ctx, actor, name, days)
	if err != nil {
		return account.Token{}, "", err
	}
	return token, s.link(FeedPath + "?" + url.Values{"token": {secret}}.Encode()), nil
}

// Subscriptions lists the actor's own addresses, newest first. Each is revoked as the token that it is.
func (s Service) Subscriptions(ctx context.Context, actor permit.Actor) ([]account.Token, error) {
	if err := actor.Require(permit.ViewRollout); err != nil {
		return nil, err
	}
	return s.Accounts.CalendarTokens(ctx, actor)
}

// Feed returns the calendar as the token's owner may see it now, in the form of RFC 5545.
func (s Service) Feed(ctx context.Context, secret string) (string, error) {
	actor, err := s.Accounts.AuthenticateCalendar(ctx, secret)
	if err != nil {
		return "", err
	}
	now := s.Now()
	entries, err := s.Entries(ctx, actor, maintenance.Opening{Start: now, End: now.AddDate(0, 0, FeedDays)})
	if err != nil {
		return "", err
	}
	tokens, err := s.Subscriptions(ctx, actor)
	if err != nil {
		return "", err
	}
	own := slicex.Filter(tokens, func(token account.Token) bool { return token.ID == actor.Token })
	return s.write(append(entries, slicex.Map(own, reminder)...), actor.UserID, now), nil
}

// reminder is there because a calendar program goes on showing a feed that has stopped, and seldom says so.
func reminder(token account.Token) Entry {
	return Entry{UID: "expiry-" + token.ID.String(), Title: "Renew the subscription to Saltern's calendar", Path: "/rollouts/calendar/subscriptions",
		Opening: maintenance.Opening{Start: token.ExpiresAt.Add(-min(expiryNotice, token.ExpiresAt.Sub(token.CreatedAt)/2))},
		Detail:  fmt.Sprintf("The address %q expires at %s, and this calendar then stops changing.", token.Name, token.ExpiresAt.UTC().Format("15:04 MST on 2 January 2006"))}
}

func (s Service) write(entries []Entry, owner uuid.UUID, now time.Time) string {
	feed := ics.NewCalendarFor("Saltern")
	feed.SetMethod(ics.MethodPublish)
	feed.SetName("Saltern")
	feed.SetRefreshInterval(refreshEvery)
	feed.SetXPublishedTTL(refreshEvery)
	for _, entry := range entries {
		// The owner's id keeps the entries of two consoles apart, and outlasts a change of address.
		event := feed.AddEvent(entry.UID + "@" + owner.String())
		event.SetDtStampTime(now)
		event.SetStartAt(entry.Start)
		if !entry.End.IsZero() {
			event.SetEndAt(entry.End)
		}
		// The library escapes what the format gives a meaning, but passes control characters on.
		event.SetSummary(prose.OneLine(entry.Heading()))
		event.SetDescription(prose.OneLine(entry.Detail))
		event.SetTimeTransparency(ics.TransparencyTransparent)
		event.SetStatus(map[bool]ics.ObjectStatus{true: ics.ObjectStatusTentative, false: ics.ObjectStatusConfirmed}[entry.Tentative])
		if entry.Kind != "" {
			event.AddCategory(string(entry.Kind))
		}
		if entry.Path != "" && s.PublicURL != nil {
			event.SetURL(s.link(entry.Path))
		}
	}
	return feed.Serialize(ics.WithNewLineWindows)
}

func (s Service) link(path string) string {
	if s.PublicURL == nil {
		return path
	}
	return strings.TrimRight(s.PublicURL.String(), "/") + path
}
