package calendarweb

import (
	"cmp"
	"time"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/maintenance"
	"github.com/saltern/saltern/internal/recurring"
	"github.com/saltern/saltern/internal/rollout"
	calendarview "github.com/saltern/saltern/templ/calendar"
	"github.com/saltern/saltern/web/page"
)

func (h Handlers) showMonth(r *page.Request) error {
	now := r.Now().In(r.Zone())
	first, err := time.Parse(calendarview.MonthFormat, cmp.Or(r.Form.Get("month"), now.Format(calendarview.MonthFormat)))
	if err != nil {
		return fault.New(fault.Invalid, "bad_month", "Give a month such as %s.", now.Format(calendarview.MonthFormat))
	}
	month := calendarview.NewMonth(first, now)
	if month.Entries, err = h.Calendar.Entries(r.Context(), r.Actor, month.Span()); err != nil {
		return err
	}
	return r.Show("Calendar", calendarview.Calendar(month), maintenance.Topic, rollout.Topic, recurring.Topic)
}
