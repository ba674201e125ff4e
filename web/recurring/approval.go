package recurringweb

import (
	"strconv"
	"strings"
	"time"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/recurring"
	recurringview "github.com/saltern/saltern/templ/recurring"
	"github.com/saltern/saltern/web/page"
)

// approveRecurrence answers a refusal with the rule as it now stands, and the terms as they were typed.
func (h Handlers) approveRecurrence(r *page.Request) error {
	terms, refusal := termsFrom(r)
	if refusal == nil {
		refusal = h.Recurring.Approve(r.Context(), r.Actor, r.ID(), terms)
	}
	path := recurringview.Path(r.ID())
	return r.Answer(path, "The rule is approved, and now confirms its own plans.", refusal, func() (page.Page, error) {
		form, err := h.recurrenceForm(r)
		form.Terms = r.PostForm
		return page.Page{Title: form.Saved.Name, URL: path, Content: recurringview.Recurrence(form), Toast: true}, err
	})
}

func termsFrom(r *page.Request) (terms recurring.Terms, err error) {
	terms.Digest = r.PostForm.Get("digest")
	if typed := strings.TrimSpace(r.PostForm.Get("max_minions")); typed != "" {
		// To Terms, zero would mean the default.
		if terms.MaxMinions, err = strconv.Atoi(typed); err != nil || terms.MaxMinions < 1 {
			return terms, fault.New(fault.Invalid, "bad_terms", "The ceiling must be a whole number of at least 1.")
		}
	}
	if typed := strings.TrimSpace(r.PostForm.Get("last_day")); typed != "" {
		day, err := time.ParseInLocation(time.DateOnly, typed, r.Zone())
		if err != nil {
			return terms, fault.New(fault.Invalid, "bad_terms", "Give the last day as a date, such as 2027-06-30.")
		}
		terms.Until = day.AddDate(0, 0, 1)
	}
	return terms, nil
}
