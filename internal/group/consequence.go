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

// bound returns, for each attachment that is set for groups, the ids of their members.
func (s *Service) bound(ctx context.Context, tx pgx.Tx) (map[string][]string, error) {
	attachments, err := s.attachments(ctx, tx)
	if err != nil {
		return nil, err
	}
	rows, _ := tx.Query(ctx, `
		SELECT attachment, array_agg(DISTINCT m.id) FROM unnest($1::text[], $2::bigint[]) attachments (attachment, group_id)
		JOIN group_members gm USING (group_id) JOIN minions m ON m.ref = gm.minion_ref WHERE gm.until_at IS NULL AND m.removed_at IS NULL GROUP BY attachment`,
		slicex.Map(attachments, func(attachment Attachment) string { return attachment.Name }), slicex.Map(attachments, func(attachment Attachment) int64 { return attachment.GroupID }))
	members := map[string][]string{}
	var attachment string
	var ids []string
	_, err = pgx.ForEachRow(rows, []any{&attachment, &ids}, func() error {
		members[attachment] = slices.Sorted(slices.Values(ids))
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
	for _, attachment := range slices.Sorted(maps.Keys(was)) {
		freed := slicex.Without(was[attachment], is[attachment])
		visible := slicex.Filter(freed, func(id string) bool { return actor.Can(permit.ViewMinion, id) })
		if len(visible) < len(freed) {
			visible = append(visible, "minions that you may not view")
		}
		if len(freed) > 0 {
			found = append(found, fmt.Sprintf("It lifts %s from %s.", attachment, fault.Names(visible)))
		}
	}
	if !strings.EqualFold(before.Name, after.Name) {
		searches, err := s.dependents.Searches(ctx, tx)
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
