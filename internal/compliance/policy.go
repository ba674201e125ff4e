package compliance

import (
	"context"
	"fmt"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/group"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/revision"
	"github.com/saltern/saltern/internal/slicex"
)

// MaxNameLength is the most characters in a policy's name or an exemption's owner.
const MaxNameLength = 100

// Policy sets the deadlines for a group or, with no GroupID, for everyone.
type Policy struct {
	// ID stays the same through edits, each of which makes a new Version.
	ID, Version int64
	Name        string
	GroupID     int64
	Group       string
	Limits      Limits
	// ChangedBy is empty for the policy that Saltern ships with, until it is edited.
	ChangedBy string
	Since     time.Time
}

// Fields are what an edit can change.
func (p Policy) Fields() revision.Fields {
	fields := revision.Fields{"Name": p.Name, "Group": p.Group}
	for _, limit := range p.Limits.named() {
		fields["Days for "+limit.name] = limit.days
	}
	return fields
}

func (p Policy) binds(groups []int64) bool {
	return p.GroupID == 0 || slices.Contains(groups, p.GroupID)
}

// binding returns the policies of a minion that is in some groups.
func binding(policies []Policy, groups []int64) []Policy {
	return slicex.Filter(policies, func(p Policy) bool { return p.binds(groups) })
}

func (p Policy) describe(action *audit.Action) {
	action.Resource, action.Args = "policy:"+postgres.Clip(p.Name, MaxNameLength), map[string]any{"group_id": p.GroupID, "limits": p.Limits}
}

// groupNameAt is the name that the group g had at the time $1.
const groupNameAt = `coalesce((SELECT n.name FROM earlier_group_names n WHERE n.group_id = g.id AND n.until_at > $1 ORDER BY n.until_at LIMIT 1), g.name)`

// readPolicies returns the versions p that meet a condition, with their groups as named at a time.
func readPolicies(ctx context.Context, conn postgres.Conn, at time.Time, condition string, args ...any) ([]Policy, error) {
	rows, _ := conn.Query(ctx, `
		SELECT p.id, p.version, p.name, coalesce(p.group_id, 0), coalesce(`+groupNameAt+`, ''), p.limits, p.changed_by, p.from_at
		FROM compliance_policies p LEFT JOIN groups g ON g.id = p.group_id WHERE `+condition+` ORDER BY p.id, p.version`, append([]any{at}, args...)...)
	policies, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Policy])
	if err != nil {
		return nil, fmt.Errorf("read the policies: %w", err)
	}
	return policies, nil
}

// Policies returns the policies in force, oldest first, less those of groups that the actor may not know of. It needs view:compliance or edit:settings.
func (s *Service) Policies(ctx context.Context, actor permit.Actor) ([]Policy, error) {
	if err := mayReadRules(actor); err != nil {
		return nil, err
	}
	policies, err := readPolicies(ctx, s.DB, s.now(), "p.until_at IS NULL")
	if err != nil || fleet.SeesEveryGroup(actor, permit.ViewCompliance) {
		return policies, err
	}
	q, err := s.ask(ctx, actor, Filter{})
	if err != nil {
		return nil, err
	}
	err = s.nameGroups(ctx, &q)
	return slices.DeleteFunc(policies, func(p Policy) bool { return p.GroupID != 0 && q.group(p.GroupID).ID == 0 }), err
}

// Policy returns one of the Policies.
func (s *Service) Policy(ctx context.Context, actor permit.Actor, id int64) (Policy, error) {
	policies, err := s.Policies(ctx, actor)
	if err != nil {
		return Policy{}, err
	}
	if at := slices.IndexFunc(policies, func(p Policy) bool { return p.ID == id }); at >= 0 {
		return policies[at], nil
	}
	return Policy{}, noSuchPolicy()
}

func noSuchPolicy() error { return fault.New(fault.NotFound, "not_found", "There is no such policy.") }

func findPolicy(ctx context.Context, conn postgres.Conn, id int64, now time.Time) (Policy, error) {
	found, err := readPolicies(ctx, conn, now, "p.until_at IS NULL AND p.id = $2", id)
	if err != nil {
		return Policy{}, err
	}
	if len(found) == 0 {
		return Policy{}, noSuchPolicy()
	}
	return found[0], nil
}

func mayReadRules(actor permit.Actor) error {
	if actor.CanSome(permit.EditSettings) {
		return nil
	}
	return actor.Require(permit.ViewCompliance)
}

// SavePolicy adds a policy or, if it has an ID, replaces that one from now on.
// It reads Name, GroupID and Limits, returns the ID, and needs edit:settings.
func (s *Service) SavePolicy(ctx context.Context, actor permit.Actor, policy Policy) (int64, error) {
	policy.Name = postgres.Name(policy.Name)
	action := audit.Action{Name: "policy.create"}
	if policy.ID != 0 {
		action.Name = "policy.update"
	}
	policy.describe(&action)
	err := s.changePolicies(ctx, actor, &action, func(tx pgx.Tx, now time.Time) error {
		if policy.Name == "" || utf8.RuneCountInString(policy.Name) > MaxNameLength {
			return fault.New(fault.Invalid, "bad_name", "Give the policy a name of at most %d characters.", MaxNameLength)
		}
		if err := policy.Limits.check(); err != nil {
			return err
		}
		if policy.ID != 0 {
			before, err := closePolicy(ctx, tx, policy.ID, now)
			if err != nil {
				return err
			}
			action.Args["before"] = map[string]any{"name": before.Name, "group_id": before.GroupID, "limits": before.Limits}
		}
		// The lock on the group keeps it from being deleted meanwhile.
		err := tx.QueryRow(ctx, `
			INSERT INTO compliance_policies (id, name, group_id, limits, changed_by, from_at)
			SELECT coalesce(nullif($1::bigint, 0), nextval('compliance_policy_ids')), $2, nullif($3::bigint, 0), $4, $5, $6
			WHERE $3 = 0 OR EXISTS (SELECT FROM groups WHERE id = $3 AND deleted_at IS NULL FOR SHARE) RETURNING id`,
			policy.ID, policy.Name, policy.GroupID, policy.Limits, actor.Username, now).Scan(&policy.ID)
		switch {
		case postgres.IsNoRows(err):
			return fault.New(fault.Invalid, "unknown_group", "There is no such group.")
		case postgres.IsDuplicate(err):
			return fault.New(fault.Conflict, "duplicate", "There is already a policy called %s.", policy.Name)
		}
		return err
	})
	return policy.ID, err
}

// DeletePolicy ends a policy. Past dates keep it. It needs edit:settings.
func (s *Service) DeletePolicy(ctx context.Context, actor permit.Actor, id int64) error {
	action := audit.Action{Name: "policy.delete", Resource: fmt.Sprintf("policy:%d", id)}
	return s.changePolicies(ctx, actor, &action, func(tx pgx.Tx, now time.Time) error {
		policy, err := closePolicy(ctx, tx, id, now)
		if err == nil {
			policy.describe(&action)
		}
		return err
	})
}

// changePolicies runs an edit, sees that a policy for everyone is left, and has the fleet judged again.
func (s *Service) changePolicies(ctx context.Context, actor permit.Actor, action *audit.Action, edit func(pgx.Tx, time.Time) error) error {
	return s.changeRules(ctx, actor, permit.EditSettings, action, func(tx pgx.Tx) error {
		if err := edit(tx, s.now()); err != nil {
			return err
		}
		general, err := readPolicies(ctx, tx, s.now(), "p.until_at IS NULL AND p.group_id IS NULL")
		if err != nil {
			return err
		}
		if len(general) == 0 {
			return fault.New(fault.Conflict, "last_policy", "One policy must apply to everyone, so that no host is without deadlines.")
		}
		_, err = tx.Exec(ctx, "INSERT INTO compliance_queue SELECT minion_ref FROM compliance_standings WHERE state <> ''")
		return err
	})
}

func closePolicy(ctx context.Context, tx pgx.Tx, id int64, now time.Time) (Policy, error) {
	policy, err := findPolicy(ctx, tx, id, now)
	if err == nil {
		err = revision.Check(ctx, policy.Fields())
	}
	if err == nil {
		_, err = tx.Exec(ctx, "UPDATE compliance_policies SET until_at = $2 WHERE version = $1", policy.Version, now)
	}
	return policy, err
}

// GroupAttachments are the policies of groups.
func GroupAttachments(ctx context.Context, conn postgres.Conn, _ time.Time) ([]group.Attachment, error) {
	return group.ReadAttachments(ctx, conn, "A compliance policy applies to %s, and deleting it would lift those deadlines. Remove the policy in Settings → Compliance first.",
		"SELECT group_id, 'the policy ' || name FROM compliance_policies WHERE until_at IS NULL AND group_id IS NOT NULL")
}
