package group

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/revision"
	"github.com/saltern/saltern/internal/slicex"
)

// Consequences are what an edit would undo elsewhere. They are the Cause of its refusal.
type Consequences []string

func (c Consequences) Error() string { return strings.Join(c, " ") }

// Consent is what a Draft must carry to accept these consequences, and no others.
func (c Consequences) Consent() string { return revision.Fields{"": []string(c)}.ETag() }

// bound returns, for each rule that is set for groups, the ids of their members.
func (s *Service) bound(ctx context.Context, tx pgx.Tx) (map[string][]string, error) {
	rows, _ := tx.Query(ctx, `
		SELECT rule, array_agg(DISTINCT m.id) FROM (
			SELECT 'the freeze “' || reason || '”', unnest(group_ids) FROM freezes WHERE until_at > $1
			UNION ALL SELECT 'the window ' || name, unnest(group_ids) FROM windows WHERE NOT everyone
			UNION ALL SELECT 'the exclusion of ' || pattern, group_id FROM exclusions WHERE until_at IS NULL
			UNION ALL SELECT 'the policy ' || name, group_id FROM compliance_policies WHERE until_at IS NULL
			UNION ALL SELECT 'the need for approval', jsonb_path_query(value, '$.always_approve_groups[*]')::bigint FROM settings WHERE name = 'rollout.policy'
		) rules (rule, group_id) JOIN group_members gm USING (group_id) JOIN minions m ON m.ref = gm.minion_ref
		WHERE gm.until_at IS NULL AND m.removed_at IS NULL GROUP BY rule`, s.Now())
	members := map[string][]string{}
	var rule string
	var ids []string
	_, err := pgx.ForEachRow(rows, []any{&rule, &ids}, func() error {
		members[rule] = slices.Sorted(slices.Values(ids))
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("read what is set for groups: %w", err)
	}
	return members, nil
}

// askConsent runs an edit, and refuses it if it has consequences that consent does not accept.
// Groups can search for each other, so it compares all of them before and after.
func (s *Service) askConsent(ctx context.Context, tx pgx.Tx, actor permit.Actor, consent string, before, after definition, edit func() error) error {
	was, err := s.bound(ctx, tx)
	if err != nil {
		return err
	}
	if err := edit(); err != nil {
		return err
	}
	is, err := s.bound(ctx, tx)
	if err != nil {
		return err
	}
	var found Consequences
	for _, rule := range slices.Sorted(maps.Keys(was)) {
		freed := without(was[rule], is[rule])
		visible := slicex.Filter(freed, func(id string) bool { return actor.Can(permit.ViewMinion, id) })
		if len(visible) < len(freed) {
			visible = append(visible, "minions that you may not view")
		}
		if len(freed) > 0 {
			found = append(found, fmt.Sprintf("It lifts %s from %s.", rule, fault.Names(visible)))
		}
	}
	if !strings.EqualFold(before.Name, after.Name) {
		rows, _ := tx.Query(ctx, "SELECT search FROM recurrences")
		searches, err := pgx.CollectRows(rows, pgx.RowTo[string])
		if err != nil {
			return fmt.Errorf("read the searches of recurring rollouts: %w", err)
		}
		if slices.ContainsFunc(searches, func(search string) bool { return fleet.MentionsGroup(search, before.Name) }) {
			found = append(found, "A recurring rollout searches for this group by its old name, and stops unless you change that too.")
		}
	}
	if len(found) == 0 || found.Consent() == consent {
		return nil
	}
	return &fault.Error{Kind: fault.Conflict, Code: "consent_needed", Message: "This edit reaches further than the group, so nothing is saved yet.", Cause: found}
}
