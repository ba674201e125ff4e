package group

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/prose"
	"github.com/saltern/saltern/internal/revision"
	"github.com/saltern/saltern/internal/schedule"
	"github.com/saltern/saltern/internal/slicex"
)

// Create makes a group and fills it. It needs edit:settings.
func (s *Service) Create(ctx context.Context, actor permit.Actor, draft Draft) (Group, error) {
	return s.save(ctx, actor, "group.create", nil, draft)
}

// Update redefines a group. It needs edit:settings. Listed ids that the actor may not view stay listed.
func (s *Service) Update(ctx context.Context, actor permit.Actor, id int64, draft Draft) (Group, error) {
	return s.save(ctx, actor, "group.update", &id, draft)
}

func (s *Service) save(ctx context.Context, actor permit.Actor, verb string, id *int64, draft Draft) (Group, error) {
	action := audit.Action{Name: verb, Resource: "group:" + strings.TrimSpace(draft.Name)}
	wanted, err := s.define(ctx, actor, draft)
	if err != nil {
		return Group{}, s.Audit.Refuse(ctx, actor, action, err)
	}
	err = s.change(ctx, actor, &action, func(tx pgx.Tx) error {
		groups, at, err := lockGroup(ctx, tx, id)
		if err != nil {
			return err
		}
		before := groups[at]
		if id != nil {
			if err := revision.Check(ctx, before.fields(actor)); err != nil {
				return err
			}
		}
		if wanted.ID = before.ID; wanted.Search == "" {
			wanted.MinionIDs = withHidden(actor, wanted.MinionIDs, before.MinionIDs)
		}
		if err := checkPlace(groups, at, wanted); err != nil {
			return err
		}
		if wanted.ID, err = s.write(ctx, tx, before, wanted); err != nil {
			return err
		}
		groups[at] = wanted
		refresh := func() error { return s.refresh(ctx, tx, groups[at:], wanted.Search != before.Search) }
		if draft.Consent == nil || id == nil {
			err = refresh()
		} else {
			err = s.askConsent(ctx, tx, actor, *draft.Consent, before, wanted, refresh)
		}
		if err == nil {
			action = describe(verb, before, wanted)
		}
		return err
	})
	if err != nil {
		return Group{}, err
	}
	return s.Get(ctx, actor, wanted.ID)
}

// lockGroup is lockGroups for a change to one of them, whose place it returns. With no id, it adds an empty one.
func lockGroup(ctx context.Context, tx pgx.Tx, id *int64) (all []definition, at int, err error) {
	if all, err = lockGroups(ctx, tx); err != nil || id == nil {
		return append(all, definition{}), len(all), err
	}
	if at = slices.IndexFunc(all, func(group definition) bool { return group.ID == *id }); at < 0 {
		return nil, 0, notFound()
	}
	return all, at, nil
}

// AcceptMissingGrains takes it that the minions which lack a grain of the group's search are meant to,
// so that every group goes by that from now on. It needs edit:settings.
func (s *Service) AcceptMissingGrains(ctx context.Context, actor permit.Actor, id int64) error {
	action := audit.Action{Name: "group.accept_missing_grains", Resource: fmt.Sprintf("group:%d", id)}
	return s.change(ctx, actor, &action, func(tx pgx.Tx) error {
		groups, at, err := lockGroup(ctx, tx, &id)
		if err != nil {
			return err
		}
		action.Resource = "group:" + groups[at].Name
		return fleet.ForgetMissingGrains(ctx, tx, groups[at].Search)
	})
}

// Delete removes a group and keeps its history. It needs edit:settings. A group
// that an exclusion, a policy or another group relies on is a Conflict.
func (s *Service) Delete(ctx context.Context, actor permit.Actor, id int64) error {
	action := audit.Action{Name: "group.delete", Resource: fmt.Sprintf("group:%d", id)}
	return s.change(ctx, actor, &action, func(tx pgx.Tx) error {
		groups, at, err := lockGroup(ctx, tx, &id)
		if err != nil {
			return err
		}
		group := groups[at]
		action.Resource = "group:" + group.Name
		if err := cmp.Or(revision.Check(ctx, group.fields(actor)), checkUnused(groups, group)); err != nil {
			return err
		}
		if err := s.markDeleted(ctx, tx, group); err != nil {
			return err
		}
		members, err := membersOf(ctx, tx, id)
		if err != nil {
			return err
		}
		if _, err := s.setMembers(ctx, tx, id, members, nil); err != nil {
			return err
		}
		action = describe(action.Name, group, definition{ID: id, Name: group.Name})
		return nil
	})
}

func (s *Service) markDeleted(ctx context.Context, tx pgx.Tx, group definition) error {
	// The row lock waits for an exclusion or a policy that is being added.
	if _, err := tx.Exec(ctx, "SELECT FROM groups WHERE id = $1 FOR UPDATE", group.ID); err != nil {
		return fmt.Errorf("lock the group: %w", err)
	}
	attachments, err := s.attachments(ctx, tx)
	if err != nil {
		return err
	}
	for _, attachment := range attachments {
		if attachment.GroupID == group.ID && attachment.InUse != "" {
			return fault.New(fault.Conflict, "group_in_use", attachment.InUse, group.Name)
		}
	}
	if _, err := tx.Exec(ctx, "UPDATE groups SET deleted_at = $2 WHERE id = $1", group.ID, s.Now()); err != nil {
		return fmt.Errorf("delete the group: %w", err)
	}
	return nil
}

// Fields are what an edit can change.
func (g Group) Fields() revision.Fields {
	return revision.Fields{"Name": g.Name, "Search": g.Search, "Minions": g.MinionIDs}
}

// fields are those of the group as the actor sees it, ids in the same order.
func (d definition) fields(actor permit.Actor) revision.Fields {
	visible := slicex.Filter(d.MinionIDs, func(id string) bool { return actor.Can(permit.ViewMinion, id) })
	slices.SortFunc(visible, prose.CompareNames)
	return Group{Name: d.Name, Search: d.Search, MinionIDs: visible}.Fields()
}

func withHidden(actor permit.Actor, ids, before []string) []string {
	hidden := slicex.Filter(before, func(id string) bool { return !actor.Can(permit.ViewMinion, id) })
	return slices.Sorted(slices.Values(slices.Concat(ids, hidden)))
}

// checkPlace checks that wanted can replace groups[at] without upsetting the others.
func checkPlace(groups []definition, at int, wanted definition) error {
	for _, name := range fleet.GroupsIn(wanted.Search) {
		isNamed := func(group definition) bool { return strings.EqualFold(group.Name, name) }
		if isNamed(wanted) || slices.ContainsFunc(groups[at:], isNamed) {
			return invalid("A group's search can only mention groups that were made before it, and %s was not.", name)
		}
	}
	if strings.EqualFold(groups[at].Name, wanted.Name) {
		return nil
	}
	return checkUnused(groups, groups[at])
}

func checkUnused(groups []definition, used definition) error {
	var users []string
	for _, group := range groups {
		if fleet.MentionsGroup(group.Search, used.Name) {
			users = append(users, group.Name)
		}
	}
	if len(users) > 0 {
		return fault.New(fault.Conflict, "group_in_use", "%s is part of the search of %s. Change that first.", used.Name, fault.Names(users))
	}
	return nil
}

func (s *Service) write(ctx context.Context, tx pgx.Tx, before, group definition) (id int64, err error) {
	if before.ID != 0 && before.Name != group.Name {
		if _, err := tx.Exec(ctx, "INSERT INTO earlier_group_names VALUES ($1, $2, $3)", before.ID, before.Name, s.Now()); err != nil {
			return 0, fmt.Errorf("keep the group's earlier name: %w", err)
		}
	}
	args := []any{group.Name, group.Search, postgres.Texts(group.MinionIDs)}
	sql := "INSERT INTO groups (name, search, minion_ids) VALUES ($1, $2, $3) RETURNING id"
	if group.ID != 0 {
		sql, args = "UPDATE groups SET name = $1, search = $2, minion_ids = $3 WHERE id = $4 RETURNING id", append(args, group.ID)
	}
	err = tx.QueryRow(ctx, sql, args...).Scan(&id)
	if postgres.IsDuplicate(err) {
		return 0, fault.New(fault.Conflict, "duplicate_group", "There is already a group called %s.", group.Name)
	}
	if err != nil {
		return 0, fmt.Errorf("store the group: %w", err)
	}
	return id, nil
}

// change is an audited change to the groups, which lists of minions show too.
func (s *Service) change(ctx context.Context, actor permit.Actor, action *audit.Action, work func(pgx.Tx) error) error {
	return s.Audit.Change(ctx, actor, permit.EditSettings, action, Topic, func(tx pgx.Tx) error {
		if err := work(tx); err != nil {
			return err
		}
		if err := schedule.Wake(ctx, tx, taskRefresh, ""); err != nil {
			return err
		}
		return postgres.Signal(ctx, tx, fleet.TopicMinions)
	})
}

// describe makes the audit record of a change, with only what differs.
func describe(verb string, before, after definition) audit.Action {
	added, removed := slicex.Without(after.MinionIDs, before.MinionIDs), slicex.Without(before.MinionIDs, after.MinionIDs)
	args := map[string]any{"id": after.ID}
	if before.Name != "" && before.Name != after.Name {
		args["old_name"] = before.Name
	}
	if after.Search != "" {
		args["search"] = after.Search
	}
	if before.Search != "" && before.Search != after.Search {
		args["old_search"] = before.Search
	}
	if len(added) > 0 {
		args["added"] = added
	}
	if len(removed) > 0 {
		args["removed"] = removed
	}
	return audit.Action{Name: verb, Resource: "group:" + after.Name, Minions: slices.Concat(added, removed), Args: args}
}
