package calendar

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/saltern/saltern/internal/maintenance"
	"github.com/saltern/saltern/internal/prose"
	"github.com/saltern/saltern/internal/recurring"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/slicex"
)

const uidDay = "20060102"

// view is what one reader may know of the windows and freezes, and the span that they ask about.
type view struct {
	maintenance.Calendar
	span  maintenance.Opening
	edits bool
}

func (v view) settingsPath(format string, id int64) string {
	if !v.edits {
		return ""
	}
	return fmt.Sprintf(format, id)
}

func (v view) freezes() []Entry {
	return slicex.Map(v.Freezes, func(f maintenance.Freeze) Entry {
		return Entry{UID: fmt.Sprintf("freeze-%d", f.ID), Kind: Freeze, ID: f.ID, Title: f.Reason, Opening: maintenance.Opening{Start: f.From, End: f.Until},
			Detail: "Binds " + v.BoundInWords(f.Binding) + ".", Path: v.settingsPath("/settings/windows/freezes/%d", f.ID)}
	})
}

// occurrences leaves out the past, of which a schedule that may since have been edited says nothing.
func (v view) occurrences(schedule maintenance.Schedule) iter.Seq[maintenance.Occurrence] {
	return func(yield func(maintenance.Occurrence) bool) {
		for occurrence := range schedule.Occurrences(slices.MaxFunc([]time.Time{v.Now, v.span.Start}, time.Time.Compare)) {
			if !occurrence.Start.Before(v.span.End) || !yield(occurrence) {
				return
			}
		}
	}
}

// frozen returns the state and a sentence for an opening that freezes overlap, and whether they leave nothing of it.
func (v view) frozen(opening maintenance.Opening) (state, detail string, wholly bool) {
	freezes := maintenance.Overlapping(v.Freezes, opening)
	if len(freezes) == 0 {
		return "", "", false
	}
	detail = "Freezes: " + strings.Join(slicex.Map(freezes, func(f maintenance.Freeze) string { return f.Reason + ", for " + v.BoundInWords(f.Binding) }), "; ") + "."
	if slices.ContainsFunc(freezes, func(f maintenance.Freeze) bool { return f.Everyone && f.Spans(opening) }) {
		return "Frozen", detail, true
	}
	return "", detail, false
}

func (v view) windows() (entries []Entry) {
	for _, w := range v.Windows {
		binds := "Binds " + v.BoundInWords(w.Binding) + "."
		for occurrence := range v.occurrences(w.Schedule) {
			state, freezes, wholly := v.frozen(occurrence.Opening)
			entries = append(entries, Entry{UID: fmt.Sprintf("window-%d-%s", w.ID, occurrence.Day.Format(uidDay)), Kind: Window, ID: w.ID, Title: w.Name,
				Opening: occurrence.Opening, State: state, Detail: sentences(binds, w.Schedule.ClockChange(occurrence), freezes), Tentative: wholly,
				Path: v.settingsPath("/settings/windows/%d", w.ID)})
		}
	}
	return entries
}

func rollouts(bookings []rollout.Booking) (entries []Entry) {
	states := map[rollout.Status]string{rollout.AwaitingApproval: "Awaiting approval", rollout.Scheduled: "Scheduled", rollout.Running: "Running", rollout.Paused: "Paused"}
	for _, b := range slices.Backward(bookings) {
		entry := Entry{UID: fmt.Sprintf("rollout-%d", b.ID), Kind: Rollout, ID: b.ID, Title: fmt.Sprintf("Rollout %d", b.ID),
			State: cmp.Or(states[b.Status], "Not confirmed"), Tentative: !b.Status.Active(), Path: fmt.Sprintf("/rollouts/%d", b.ID)}
		if b.Name != "" {
			entry.Title += ": " + b.Name
		}
		for i, slot := range b.Slots {
			entry.Opening, entry.Detail = slot.Opening, prose.Count(slot.Minions, "minion")+"."
			// What ends an opening that no window limits is a freeze, which may be months away.
			if slot.End.Sub(slot.Start) > 25*time.Hour {
				entry.End = time.Time{}
			}
			if b.ChangeReference != "" {
				entry.Detail += " Change reference: " + b.ChangeReference + "."
			}
			if i > 0 {
				entry.UID = fmt.Sprintf("rollout-%d-%d", b.ID, i+1)
				if b.Status == rollout.Running {
					entry.State = states[rollout.Scheduled]
				}
			}
			entries = append(entries, entry)
		}
	}
	return entries
}

// recurrences leaves out an opening that has its rollout, which stands for it.
func (v view) recurrences(all []recurring.Recurrence) (entries []Entry) {
	for _, r := range slicex.Filter(all, func(r recurring.Recurrence) bool { return r.State == recurring.Active }) {
		results := map[string]recurring.Result{}
		for _, result := range r.Results {
			results[result.Day] = result
		}
		for occurrence := range v.occurrences(r.Schedule) {
			result := results[occurrence.Day.Format(time.DateOnly)]
			if result.RolloutID != 0 {
				continue
			}
			entry := Entry{UID: fmt.Sprintf("recurrence-%d-%s", r.ID, occurrence.Day.Format(uidDay)), Kind: Recurrence, ID: r.ID, Title: r.Name,
				Opening: occurrence.Opening, State: "Will need confirming", Tentative: true, Path: fmt.Sprintf("/rollouts/recurring/%d", r.ID)}
			frozen, freezes, wholly := v.frozen(occurrence.Opening)
			switch {
			case wholly:
				entry.State = frozen
			case result.Message != "":
				entry.State = "Not planned so far"
			case r.Approval.Stands() && occurrence.Start.Before(r.Approval.Until):
				entry.State, entry.Tentative = "Runs by itself", false
			}
			var ring string
			if r.FollowsID != 0 {
				ring = "It runs only if the ring before it has passed."
			}
			entry.Detail = sentences("In the window "+r.WindowName+".", ring, result.Message, freezes)
			entries = append(entries, entry)
		}
	}
	return entries
}
