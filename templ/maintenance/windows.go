// Package maintenanceview draws maintenance windows and freezes.
package maintenanceview

import (
	"context"
	"slices"
	"time"

	"github.com/saltern/saltern/internal/maintenance"
	"github.com/saltern/saltern/templ/ui"
)

// WindowForm is a window being made or edited.
type WindowForm struct {
	Calendar maintenance.Calendar
	// Saved is zero for a new window.
	Saved maintenance.Window
	Draft maintenance.Draft
}

// FreezeForm is to a freeze what WindowForm is to a window.
type FreezeForm struct {
	Calendar maintenance.Calendar
	Saved    maintenance.Freeze
	Draft    maintenance.FreezeDraft
}

// WindowPath is the path of a window's page, or for 0 of the list.
func WindowPath(id int64) string { return ui.PathBelow("/settings/windows", id) }

func freezePath(id int64) string { return ui.PathBelow("/settings/windows/freezes", id) }

const calendarFormat = "Mon 2 Jan 2006 15:04 MST"

// CalendarTime writes a time, with its weekday, in the viewer's zone.
func CalendarTime(ctx context.Context, at time.Time) string {
	return at.In(ui.From(ctx).Zone).Format(calendarFormat)
}

// OpeningIn writes an opening as the clocks of a zone show it.
func OpeningIn(zone *time.Location, opening maintenance.Opening) string {
	start, end := opening.Start.In(zone), opening.End.In(zone)
	from, until := "Mon 2 Jan 2006 15:04", "15:04 MST"
	if start.Format("MST") != end.Format("MST") {
		from = calendarFormat
	}
	if start.Day() != end.Day() {
		until = "Mon " + until
	}
	return start.Format(from) + " – " + end.Format(until)
}

func namesDeletedGroup(calendar maintenance.Calendar, binding maintenance.Binding) bool {
	return slices.ContainsFunc(calendar.GroupsOf(binding), func(group maintenance.Group) bool { return group.Deleted })
}

// FreezeLook says how much of an opening a freeze takes.
func FreezeLook(freeze maintenance.Freeze, opening maintenance.Opening) ui.Look {
	switch {
	case !freeze.Spans(opening):
		return ui.NewLook("Cut by a freeze", ui.IconBan, ui.Warn)
	case !freeze.Everyone:
		return ui.NewLook("Frozen for some", ui.IconBan, ui.Warn)
	}
	return ui.NewLook("Frozen", ui.IconBan, ui.Bad)
}

// FreezeDuring says which part of an opening a freeze takes, in the opening's zone, and from whom.
func FreezeDuring(calendar maintenance.Calendar, freeze maintenance.Freeze, opening maintenance.Opening) string {
	text := freeze.Reason
	if freeze.From.After(opening.Start) {
		text += ", from " + freeze.From.In(opening.Start.Location()).Format("15:04 MST")
	}
	if freeze.Until.Before(opening.End) {
		text += ", until " + freeze.Until.In(opening.Start.Location()).Format("15:04 MST")
	}
	if !freeze.Everyone {
		text += ", for " + calendar.BoundInWords(freeze.Binding)
	}
	return text
}
