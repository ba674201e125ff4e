package web

import (
	"cmp"
	"net/url"
	"strconv"
	"strings"

	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/templ/ui"
)

// typedCount reads an empty field as 0, and what is no number as -1, which the services refuse.
func typedCount(text string) int {
	number, err := strconv.Atoi(cmp.Or(strings.TrimSpace(text), "0"))
	if err != nil {
		return -1
	}
	return number
}

// typedLines splits a text area into its lines that are not blank.
func typedLines(text string) (lines []string) {
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line != "" {
			lines = append(lines, line)
		}
	}
	return lines
}

// tickedMinions returns the minions whose boxes are ticked in a list.
func tickedMinions(form url.Values) (names []fleet.Name) {
	for _, value := range form["minion"] {
		names = append(names, ui.DecodeName(value))
	}
	return names
}
