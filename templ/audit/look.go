// Package auditview draws the audit log.
package auditview

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/permit"
	rolloutview "github.com/saltern/saltern/templ/rollout"
	"github.com/saltern/saltern/templ/ui"
)

// auditMinionsLinked is how many of an entry's minions the page lists.
const auditMinionsLinked = 30

func auditLook(result audit.Result) ui.Look {
	switch result {
	case audit.Open:
		return ui.NewLook("Still running", ui.IconClock, ui.Info)
	case audit.Interrupted:
		return ui.NewLook("Interrupted", ui.IconAlert, ui.Bad)
	}
	return ResultLook(result)
}

func auditMessage(entry audit.Entry) string {
	if entry.Result == audit.Interrupted {
		return "Saltern stopped before it recorded an outcome. This may or may not have happened."
	}
	return entry.Message
}

// auditResourcePath returns the page of an entry's minion, key or rollout, if it has one that the viewer may open.
func auditResourcePath(ctx context.Context, entry audit.Entry) string {
	switch kind, id, _ := strings.Cut(entry.Resource, ":"); kind {
	case "minion", "key":
		return auditMinionPath(ctx, entry, id)
	case "rollout":
		if number, err := strconv.ParseInt(id, 10, 64); err == nil && number > 0 && ui.From(ctx).Actor.CanSome(permit.ViewRollout) {
			return rolloutview.Path(number)
		}
	}
	return ""
}

func auditMinionPath(ctx context.Context, entry audit.Entry, id string) string {
	if strings.HasPrefix(entry.Name, "key.") || strings.HasPrefix(entry.Resource, "key:") {
		return ui.Path("/keys", "q", id)
	}
	return ui.MinionPath(ctx, entry.Master, id)
}

// auditExportPath is path with the list's filters.
func auditExportPath(list ui.List, path string) string {
	return ui.List{Path: path, Query: maps.Clone(list.Query)}.With("page", "")
}

// withChosen keeps a filter's value among its options, even if no entry has it.
func withChosen(options []string, chosen string) []string {
	if chosen == "" || slices.Contains(options, chosen) {
		return options
	}
	return append(slices.Clone(options), chosen)
}

// auditResourceName prefers the name that a thing had, where the entry holds it, to its id.
func auditResourceName(entry audit.Entry) string {
	kind, _, _ := strings.Cut(entry.Resource, ":")
	for _, side := range []string{"new", "old"} {
		facts, _ := entry.Args[side].(map[string]any)
		if name, _ := facts["name"].(string); name != "" {
			return kind + ":" + name
		}
	}
	return entry.Resource
}

// ResultLook is how the result of an audited action is shown.
func ResultLook(result audit.Result) ui.Look {
	return map[audit.Result]ui.Look{
		audit.Succeeded: ui.NewLook("Succeeded", ui.IconCheck, ui.Good),
		audit.Failed:    ui.NewLook("Failed", ui.IconFailed, ui.Bad),
		audit.Refused:   ui.NewLook("Refused", ui.IconBan, ui.Warn),
		audit.Unknown:   ui.NewLook("Unknown", ui.IconUnknown, ui.Warn),
		audit.Open:      ui.NewLook("No outcome yet", ui.IconClock, ui.Info),
	}[result]
}
