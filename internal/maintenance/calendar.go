package maintenance

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/slicex"
)

// Calendar is the windows, and the freezes that have not ended, that one actor may know of.
type Calendar struct {
	Now     time.Time
	Windows []Window
	Freezes []Freeze
	// Groups are by name, the deleted ones included.
	Groups []Group
}

// Group is a group that a Binding can name.
type Group struct {
	ID int64
	// Name is empty for an actor who may not list groups.
	Name    string
	Deleted bool
}

// Calendar needs view:rollout or edit:settings. chosen are windows to keep in any case, as something that the actor may view waits for them.
func (s *Service) Calendar(ctx context.Context, actor permit.Actor, chosen ...int64) (Calendar, error) {
	edits := actor.CanSome(permit.EditSettings)
	if err := actor.Require(permit.ViewRollout); err != nil && !edits {
		return Calendar{}, err
	}
	calendar := Calendar{Now: s.Now()}
	var err error
	if calendar.Windows, err = Windows(ctx, s.DB); err != nil {
		return Calendar{}, err
	}
	if calendar.Freezes, err = Freezes(ctx, s.DB, calendar.Now); err != nil {
		return Calendar{}, err
	}
	rows, _ := s.DB.Query(ctx, "SELECT id, CASE WHEN $1 THEN name ELSE '' END, deleted_at IS NOT NULL FROM groups ORDER BY lower(name), id",
		edits || actor.CanSome(permit.ViewMinion))
	if calendar.Groups, err = pgx.CollectRows(rows, pgx.RowToStructByPos[Group]); err != nil {
		return Calendar{}, fmt.Errorf("list groups: %w", err)
	}
	known, err := s.visibleGroupsOf(ctx, actor)
	if err != nil {
		return Calendar{}, err
	}
	calendar.Windows, calendar.Freezes = known.windows(calendar.Windows, chosen), known.freezes(calendar.Freezes)
	calendar.Groups = slicex.Filter(calendar.Groups, func(group Group) bool { return known.knows(group.ID) })
	return calendar, nil
}

// Window returns one window, or a NotFound fault.
func (c Calendar) Window(id int64) (Window, error) {
	if at := slices.IndexFunc(c.Windows, func(w Window) bool { return w.ID == id }); at >= 0 {
		return c.Windows[at], nil
	}
	return Window{}, noSuchWindow()
}

// Freeze returns one freeze, or a NotFound fault.
func (c Calendar) Freeze(id int64) (Freeze, error) {
	if at := slices.IndexFunc(c.Freezes, func(f Freeze) bool { return f.ID == id }); at >= 0 {
		return c.Freezes[at], nil
	}
	return Freeze{}, noSuchFreeze()
}

// GroupsOf returns the groups that a reach names.
func (c Calendar) GroupsOf(binding Binding) []Group {
	return slicex.Filter(c.Groups, func(g Group) bool { return slices.Contains(binding.GroupIDs, g.ID) })
}

// Forecast is an occurrence with what will disturb it.
type Forecast struct {
	Occurrence
	// ClockChange says what a change of the clocks does to it, if anything.
	ClockChange string
	// Freezes are those that overlap it, whichever minions they bind.
	Freezes []Freeze
}

// Forecasts returns a schedule's next count openings. If the clocks move a later one
// within a year, that follows them, so that it is known well in advance.
func (c Calendar) Forecasts(schedule Schedule, count int) []Forecast {
	var forecasts []Forecast
	for occurrence := range schedule.Occurrences(c.Now) {
		if len(forecasts) >= count && occurrence.Start.After(c.Now.AddDate(1, 0, 0)) {
			break
		}
		if len(forecasts) < count || occurrence.Moved {
			forecasts = append(forecasts, Forecast{occurrence, schedule.ClockChange(occurrence), Overlapping(c.Freezes, occurrence.Opening)})
		}
	}
	return forecasts
}

// Overlapping returns the freezes that are in force during any part of an opening, which must have an end.
func Overlapping(freezes []Freeze, opening Opening) []Freeze {
	return slicex.Filter(freezes, func(f Freeze) bool { return f.From.Before(opening.End) && f.Until.After(opening.Start) })
}

// Spans reports whether the freeze is in force for all of an opening, which must have an end.
func (f Freeze) Spans(opening Opening) bool {
	return !f.From.After(opening.Start) && !f.Until.Before(opening.End)
}

// ClockChange says what a change of the clocks does to an occurrence, if anything.
func (r Schedule) ClockChange(o Occurrence) string {
	switch length := o.End.Sub(o.Start); {
	case o.Moved:
		return fmt.Sprintf("The clocks skip %s, so it opens at %s.", Clock(r.Opens), o.Start.Format("15:04"))
	case length != r.length():
		return fmt.Sprintf("The clocks change, so it lasts %s instead of %s.", hoursAndMinutes(length), hoursAndMinutes(r.length()))
	}
	return ""
}

func hoursAndMinutes(length time.Duration) string {
	text := fmt.Sprintf("%d h %d min", length/time.Hour, length%time.Hour/time.Minute)
	return strings.TrimPrefix(strings.TrimSuffix(text, " 0 min"), "0 h ")
}

func noSuchWindow() error {
	return fault.New(fault.NotFound, "not_found", "There is no such window.")
}

func noSuchFreeze() error {
	return fault.New(fault.NotFound, "not_found", "There is no such freeze, or it has ended.")
}
