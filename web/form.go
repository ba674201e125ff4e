package web

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/revision"
	"github.com/saltern/saltern/internal/slicex"
	"github.com/saltern/saltern/templ/ui"
	"github.com/saltern/saltern/web/session"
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

// keepsForm reports whether an error is answered with the form as it was typed.
func keepsForm(err error) bool {
	return fault.Is(err, fault.Invalid) || fault.Is(err, fault.Conflict) || fault.Is(err, fault.Stale)
}

// overtaken returns what was changed under the form that the request sent, with groups by name.
func (s *Server) overtaken(ctx context.Context) ([]revision.Change, error) {
	changes := revision.BaseOf(ctx).Changes
	at := slices.IndexFunc(changes, func(change revision.Change) bool { return change.Label == revision.Groups })
	if at < 0 {
		return changes, nil
	}
	groups, err := s.console.Groups.Choices(ctx, session.Actor(ctx))
	names := map[string]string{}
	for _, group := range groups {
		names[strconv.FormatInt(group.ID, 10)] = group.Name
	}
	name := func(id string) string { return cmp.Or(names[id], "another group") }
	changes[at].Removed, changes[at].Added = slicex.Map(changes[at].Removed, name), slicex.Map(changes[at].Added, name)
	return changes, err
}
