package rollout

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/revision"
	"github.com/saltern/saltern/internal/rollout/store"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/slicex"
)

// ApprovalRule says which rollouts need a second person.
type ApprovalRule string

// The approval rules.
const (
	ApproveOverEight ApprovalRule = "over_eight"
	ApproveAlways    ApprovalRule = "always"
	ApproveNever     ApprovalRule = "never"
)

// Policy is what the site demands of every rollout.
type Policy struct {
	Approval ApprovalRule `json:"approval" enum:"over_eight,always,never"`
	// A group can only add approval, because a minion writes the grains that put it in groups.
	StrictGroups     []int64 `json:"always_approve_groups" required:"false" doc:"A rollout with any member of these groups needs approval."`
	ReferencePattern string  `json:"change_reference_pattern" required:"false" doc:"A regular expression that the whole change reference must match."`
}

func policySetting() postgres.Setting[Policy] {
	return postgres.Setting[Policy]{Name: "rollout.policy", Default: Policy{Approval: ApproveOverEight, StrictGroups: []int64{}}}
}

// Policy returns the policy in force. Any signed-in user may read it.
func (s *Service) Policy(ctx context.Context) (Policy, error) {
	return policySetting().Get(ctx, s.DB)
}

// SetPolicy changes the policy for rollouts that are confirmed from now on. It needs edit:settings.
func (s *Service) SetPolicy(ctx context.Context, actor permit.Actor, policy Policy) error {
	policy.StrictGroups = append([]int64{}, slicex.Union(policy.StrictGroups)...)
	action := audit.Action{Name: "settings.rollouts.update", Resource: "settings:rollouts", Args: map[string]any{"policy": policy}}
	return s.Audit.Change(ctx, actor, permit.EditSettings, &action, Topic, func(tx pgx.Tx) error {
		if err := policy.check(ctx, tx); err != nil {
			return err
		}
		return policySetting().Edit(ctx, tx, policy, Policy.Fields)
	})
}

func (p Policy) check(ctx context.Context, conn postgres.Conn) error {
	if !slices.Contains([]ApprovalRule{ApproveOverEight, ApproveAlways, ApproveNever}, p.Approval) {
		return fault.New(fault.Invalid, "bad_policy", "Approval must be over_eight, always or never.")
	}
	if _, err := regexp.Compile(p.ReferencePattern); err != nil || !isOneLine(p.ReferencePattern) {
		return fault.New(fault.Invalid, "bad_policy", "The pattern must be a regular expression of at most %d characters, such as CHG-[0-9]+.", maxLineLength)
	}
	known, err := store.New(conn).CountGroups(ctx, p.StrictGroups)
	if err == nil && int(known) < len(p.StrictGroups) {
		return fault.New(fault.Invalid, "bad_policy", "One of those groups does not exist.")
	}
	return err
}

func (p Policy) objectionTo(reference string) string {
	switch matched, _ := regexp.MatchString(`^(?:`+p.ReferencePattern+`)$`, reference); {
	case !isOneLine(reference):
		return fmt.Sprintf("A change reference is one line of at most %d characters.", maxLineLength)
	case p.ReferencePattern != "" && reference != "" && !matched:
		return "The change reference must match " + p.ReferencePattern + "."
	}
	return ""
}

func (p Policy) needsApproval(ctx context.Context, conn postgres.Conn, hosts []Host) (bool, error) {
	if p.Approval == ApproveAlways || p.Approval == ApproveOverEight && len(hosts) > salt.MaxBatch {
		return true, nil
	}
	return store.New(conn).AnyInGroups(ctx, store.AnyInGroupsParams{GroupIds: p.StrictGroups, Refs: refsOf(hosts)})
}

// Fields are what an edit can change.
func (p Policy) Fields() revision.Fields {
	return revision.Fields{"Approval": strings.ReplaceAll(string(p.Approval), "_", " "), revision.Groups: p.StrictGroups, "Change reference": p.ReferencePattern}
}
