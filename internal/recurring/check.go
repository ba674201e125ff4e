package recurring

import (
	"context"
	"reflect"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/prose"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/slicex"
)

const (
	// MaxLeadHours is the furthest ahead that a plan is made.
	MaxLeadHours = 14 * 24
	// MaxWaitHours is the longest that a ring waits after the one before it.
	MaxWaitHours  = 90 * 24
	maxNameLength = 80
)

// check returns the draft as it will be stored, if the actor could plan it now. earlier is zero for a new one.
func (s *Service) check(ctx context.Context, actor permit.Actor, draft Draft, earlier Recurrence) (Draft, error) {
	if err := mayPlan(actor); err != nil {
		return draft, err
	}
	draft.Name, draft.Search = postgres.Name(draft.Name), strings.TrimSpace(postgres.Text(draft.Search))
	switch {
	case draft.Name == "" || !prose.IsOneLine(draft.Name, maxNameLength):
		return draft, invalid("Give the recurring rollout a name of 1 to %d printable characters.", maxNameLength)
	case draft.Search == "":
		return draft, invalid("Give a search for the minions, or * for all of them.")
	case draft.LeadHours < 1 || draft.LeadHours > MaxLeadHours:
		return draft, invalid("Plan from 1 to %d hours ahead.", MaxLeadHours)
	}
	draft.Scope = draft.Scope.Tidied()
	if err := draft.Scope.CheckStored(); err != nil {
		return draft, err
	}
	scope, err := s.checkRing(ctx, actor, &draft, earlier)
	if err == nil {
		err = s.checkOrder(ctx, actor, &draft, scope)
	}
	if err == nil {
		err = s.rollouts.CheckChoices(ctx, actor, draft.Options, earlier.Options)
	}
	if err != nil {
		return draft, err
	}
	if draft.WindowID != earlier.WindowID {
		if err := s.windows.CheckChoice(ctx, actor, draft.WindowID); fault.Is(err, fault.Invalid) {
			return draft, invalid("%s", err)
		} else if err != nil {
			return draft, err
		}
	}
	if err := s.accounts.CheckOwner(ctx, actor, planRights()...); err != nil {
		return draft, err
	}
	minions, err := s.targets(ctx, actor, fleet.Query{Search: draft.Search})
	if err != nil {
		return draft, err
	}
	// A search such as updates:>0 finds nothing in a quiet week. A mistyped package is then still on no minion at all.
	if len(minions) == 0 && len(draft.Scope.Packages) > 0 {
		all, err := s.fleet.List(ctx, actor, fleet.Query{})
		if err != nil {
			return draft, err
		}
		minions = slicex.Map(all, func(minion fleet.Minion) fleet.Identity { return minion.Identity })
	}
	return draft, s.rollouts.CheckNames(ctx, minions, draft.Scope)
}

// checkRing returns the scope that the draft's rollouts will have.
func (s *Service) checkRing(ctx context.Context, actor permit.Actor, draft *Draft, earlier Recurrence) (rollout.Scope, error) {
	switch {
	case draft.FollowsID == 0 && draft.WaitHours != 0:
		return draft.Scope, invalid("A wait needs a recurring rollout to follow.")
	case draft.FollowsID == 0:
		return draft.Scope, nil
	case draft.WaitHours < 0 || draft.WaitHours > MaxWaitHours:
		return draft.Scope, invalid("Wait from 0 to %d hours after the earlier ring.", MaxWaitHours)
	}
	leader, err := s.Get(ctx, actor, draft.FollowsID)
	if fault.Is(err, fault.NotFound) && draft.FollowsID == earlier.FollowsID {
		leader, err = *earlier.leader, nil
	}
	if fault.Is(err, fault.NotFound) {
		err = noSuchLeader()
	}
	if err != nil {
		return draft.Scope, err
	}
	scope := leader.PlannedScope()
	switch {
	case !scope.Kind().Installs():
		return scope, invalid("%s installs nothing, so there would be nothing to promote.", leader.Name)
	case !reflect.DeepEqual(draft.Scope, rollout.Scope{}) && !reflect.DeepEqual(draft.Scope, scope):
		return scope, invalid("A ring gets what %s has proved, and has no scope of its own. Leave the updates unchosen.", leader.Name)
	}
	draft.Scope = rollout.Scope{}
	return scope, nil
}

func noSuchLeader() error { return invalid("Choose a recurring rollout that exists to follow.") }

// checkOrder checks what a standing approval would confirm each plan with.
func (s *Service) checkOrder(ctx context.Context, actor permit.Actor, draft *Draft, scope rollout.Scope) error {
	if draft.Options.WindowID == draft.WindowID {
		draft.Options.WindowID = 0
	}
	// The form always names a policy, and saving it unchanged must be no edit.
	if draft.Options.Reboot == scope.Kind().Reboots[0] {
		draft.Options.Reboot = ""
	}
	if draft.Options.WindowID != 0 || draft.Options.OverrideReason != "" {
		return invalid("A recurring rollout keeps to its own window, so its options can name neither another nor an emergency.")
	}
	if draft.Options.StartAt != nil {
		return invalid("A recurring rollout starts in its window, so its options can name no start time.")
	}
	// The options must do for the smallest plan too, which has no canary unless they give it one.
	options := draft.Options.WithDefaults(1, scope)
	if err := options.Check(scope); err != nil {
		return err
	}
	if draft.ChangeReference = strings.TrimSpace(draft.ChangeReference); draft.ChangeReference == "" {
		return nil
	}
	if err := s.rollouts.CheckReference(ctx, draft.ChangeReference); err != nil {
		return err
	}
	// With a change reference it can be approved, and then applies as its owner.
	return s.accounts.CheckOwner(ctx, actor, options.Rights(scope)...)
}

// lockLeader keeps a recurrence from being deleted, or from coming to follow id, until tx ends.
func lockLeader(ctx context.Context, tx pgx.Tx, id, leader int64) error {
	if leader == 0 {
		return nil
	}
	if _, err := tx.Exec(ctx, "SELECT pg_advisory_xact_lock(hashtext('saltern.rings'))"); err != nil {
		return err
	}
	var exists, circular bool
	if err := tx.QueryRow(ctx, `
		WITH RECURSIVE earlier AS (SELECT $2::bigint AS id UNION SELECT follows_id FROM recurrences JOIN earlier USING (id))
		SELECT EXISTS (SELECT FROM recurrences WHERE id = $2 FOR KEY SHARE), EXISTS (SELECT FROM earlier WHERE id = $1)`, id, leader).Scan(&exists, &circular); err != nil {
		return err
	}
	switch {
	case !exists:
		return noSuchLeader()
	case circular:
		return invalid("A recurring rollout cannot follow itself, or one of its own later rings.")
	}
	return nil
}
