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

// KeepsForm reports whether an error is answered with the form as it was typed.
func KeepsForm(err error) bool {
	return fault.Is(err, fault.Invalid) || fault.Is(err, fault.Conflict) || fault.Is(err, fault.Stale)
}
