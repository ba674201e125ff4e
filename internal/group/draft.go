package group

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/hostlist"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/prose"
)

const (
	maxNameLength = 80
	maxIDs        = 50_000
	maxIDBytes    = 255
	maxPasteBytes = 4 << 20
)

// Draft is what someone wants a group to be. It has exactly one of Search, MinionIDs and Pasted.
type Draft struct {
	Name   string
	Search string
	// MinionIDs are taken letter for letter.
	MinionIDs []string
	// Pasted is a list in any of the forms that hostlist.ReadIDs knows.
	Pasted string
	// Consent, unless it is nil, must be that of the edit's Consequences if it has any.
	Consent *string
}

// define checks a draft as far as that can be done without the other groups.
func (s *Service) define(ctx context.Context, actor permit.Actor, draft Draft) (definition, error) {
	if err := actor.Require(permit.EditSettings); err != nil {
		return definition{}, err
	}
	group := definition{Name: postgres.Name(draft.Name), Search: strings.TrimSpace(postgres.Text(draft.Search))}
	if group.Name == "" || !prose.IsOneLine(group.Name, maxNameLength) {
		return group, invalid("Give the group a name of 1 to %d printable characters.", maxNameLength)
	}
	ids := postgres.Texts(draft.MinionIDs)
	if pasted := strings.TrimSpace(draft.Pasted) != ""; pasted && len(ids) > 0 || group.Search != "" && (pasted || len(ids) > 0) {
		return group, invalid("A group is one search or one list, not both.")
	} else if pasted {
		var err error
		if ids, err = s.ReadPasted(ctx, actor, draft.Pasted); err != nil {
			return group, err
		}
	}
	slices.Sort(ids)
	group.MinionIDs = slices.Compact(ids)
	switch bad := slices.IndexFunc(group.MinionIDs, func(id string) bool { return id == "" || len(id) > maxIDBytes }); {
	case group.Search == "" && len(group.MinionIDs) == 0:
		return group, invalid("Give the group a search, or a list with at least one id.")
	case len(group.MinionIDs) > maxIDs:
		return group, invalid("A list has at most %d ids, and this one has %d.", maxIDs, len(group.MinionIDs))
	case bad >= 0:
		return group, invalid("%q cannot be a minion's id, which has 1 to %d bytes.", postgres.Clip(group.MinionIDs[bad], maxIDBytes), maxIDBytes)
	}
	if len(group.MinionIDs) > 0 {
		return group, actor.Require(permit.ViewMinion, group.MinionIDs...)
	}
	return group, nil
}

// ReadPasted is hostlist.ReadIDs with the ids that the actor may view as the known ones.
func (s *Service) ReadPasted(ctx context.Context, actor permit.Actor, pasted string) ([]string, error) {
	if len(pasted) > maxPasteBytes {
		return nil, fault.New(fault.TooLarge, "too_large", "A pasted list may hold at most %d MiB.", maxPasteBytes>>20)
	}
	rows, _ := s.DB.Query(ctx, "SELECT id FROM minions WHERE removed_at IS NULL AND master = ANY($1) AND id ~ ALL($2::text[])",
		s.Masters.Names(), actor.Scope(permit.ViewMinion))
	known, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil {
		return nil, fmt.Errorf("list minion ids: %w", err)
	}
	return hostlist.ReadIDs(postgres.Text(pasted), known), nil
}

func invalid(format string, args ...any) error {
	return fault.New(fault.Invalid, "bad_group", format, args...)
}
