package page

import (
	"cmp"
	"net/url"
	"strconv"
	"strings"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/templ/ui"
)

// Count reads an empty field as 0, and what is no number as -1, which the services refuse.
func Count(text string) int {
	number, err := strconv.Atoi(cmp.Or(strings.TrimSpace(text), "0"))
	if err != nil {
		return -1
	}
	return number
}

// ParseID returns 0, which nothing has as its id, for what is not a number.
func ParseID(text string) int64 {
	id, _ := strconv.ParseInt(text, 10, 64)
	return id
}

// Lines splits a text area into its lines that are not blank.
func Lines(text string) (lines []string) {
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line != "" {
			lines = append(lines, line)
		}
	}
	return lines
}

// TickedMinions returns the minions whose boxes are ticked in a list.
func TickedMinions(form url.Values) (names []fleet.Name) {
	for _, value := range form["minion"] {
		names = append(names, ui.DecodeName(value))
	}
	return names
}

// Form returns a form's page as it was typed. It must fail for a user who may not open that page.
type Form func() (Page, error)

// Answer is Done for a form that was taken, and Refuse for one that was not.
func (r *Request) Answer(path, message string, refusal error, form Form) error {
	if refusal != nil {
		return r.Refuse(refusal, form)
	}
	return r.Done(path, message)
}

// Refuse shows a form again, whatever it was refused for: even a lack of permission can be due to what was typed.
// The form may reword the refusal. An internal error is returned instead.
func (r *Request) Refuse(refusal error, form Form) error {
	if fault.Is(refusal, fault.Internal) {
		return refusal
	}
	p, err := form()
	if err != nil && fault.Is(refusal, fault.Forbidden) {
		// The service has audited this one.
		return refusal
	}
	p.Refusal = cmp.Or(p.Refusal, refusal)
	return r.RenderLoaded(p, err)
}
