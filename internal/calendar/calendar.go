// Package calendar puts windows, freezes and what is planned in them on one line of time, for a page and for an iCalendar feed.
package calendar

import (
	"context"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/saltern/saltern/internal/account"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/maintenance"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/recurring"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/slicex"
)

// MaxDays is the longest span that can be asked for.
const MaxDays = 366

// Service reads the calendar. It stores nothing.
type Service struct {
	Now       func() time.Time
	Accounts  *account.Service
	Windows   *maintenance.Service
	Rollouts  *rollout.Service
	Recurring *recurring.Service
	// PublicURL, if set, is where the feed's links lead.
	PublicURL *url.URL
}

// Kind is what an entry stands for.
type Kind string

// The kinds, in the order in which entries that start together are listed.
const (
	Freeze     Kind = "freeze"
	Window     Kind = "window"
	Rollout    Kind = "rollout"
	Recurrence Kind = "recurrence"
)

// Entry is a freeze, one opening of a window, or the part of a rollout or a recurrence that falls in one.
type Entry struct {
	// UID stays the same when the entry's hours or words change.
	UID  string
	Kind Kind
	// ID is that of the thing of its kind.
	ID    int64
	Title string
	// Opening has no End for a rollout whose opening lasts more than a day, as it does without a window.
	maintenance.Opening
	// State is a word or two, and Detail some sentences. Either may be empty.
	State, Detail string
	// Tentative means that it happens only if someone acts, or that a freeze is in its way.
	Tentative bool
	// Path is its page, or empty if the reader may not open that.
	Path string
}

// Overlaps reports whether any of the entry lies in a span. One without an end counts by its start.
func (e Entry) Overlaps(span maintenance.Opening) bool {
	return span.Covers(e.Start) || e.Start.Before(span.Start) && e.End.After(span.Start)
}

// Entries returns, in order, what has not ended yet and overlaps a span. It needs view:rollout,
// and has only the windows, freezes, rollouts and recurrences that the actor may view.
func (s Service) Entries(ctx context.Context, actor permit.Actor, span maintenance.Opening) ([]Entry, error) {
	if err := actor.Require(permit.ViewRollout); err != nil {
		return nil, err
	}
	if !span.End.After(span.Start) || span.End.After(span.Start.AddDate(0, 0, MaxDays)) {
		return nil, fault.New(fault.Invalid, "bad_span", "The end must be after the start, and at most %d days after it.", MaxDays)
	}
	bookings, err := s.Rollouts.Agenda(ctx, actor)
	if err != nil {
		return nil, err
	}
	recurrences, err := s.Recurring.List(ctx, actor)
	if err != nil {
		return nil, err
	}
	known, err := s.Windows.Calendar(ctx, actor, slices.Concat(
		slicex.Map(bookings, func(b rollout.Booking) int64 { return b.Options.WindowID }),
		slicex.Map(recurrences, func(r recurring.Recurrence) int64 { return r.WindowID }))...)
	if err != nil {
		return nil, err
	}
	v := view{known, span, actor.CanSome(permit.EditSettings)}
	entries := slicex.Filter(slices.Concat(v.freezes(), v.windows(), rollouts(bookings), v.recurrences(recurrences)), func(e Entry) bool { return e.Overlaps(span) })
	slices.SortStableFunc(entries, func(a, b Entry) int { return a.Start.Compare(b.Start) })
	return entries, nil
}

func sentences(texts ...string) string {
	return strings.Join(slicex.Filter(texts, func(text string) bool { return text != "" }), " ")
}

// Heading is the entry's title with its kind, for where no icon says that.
func (e Entry) Heading() string {
	heading := map[Kind]string{Freeze: "Freeze: ", Window: "Window: ", Recurrence: "Recurring rollout: "}[e.Kind] + e.Title
	return strings.TrimSuffix(heading+" ("+strings.ToLower(e.State)+")", " ()")
}
