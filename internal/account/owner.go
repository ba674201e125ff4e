package account

import (
	"context"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/permit"
)

// CodeOwnerGone is the fault of work whose owner may no longer have it done. Its message names no minion.
const CodeOwnerGone = "owner_gone"

// Owner is the person in whose name a rollout, a recurrence or a scheduled report works.
type Owner struct {
	ID uuid.UUID
	// Token is the API token with which they ordered it, if revoking that should stop it.
	Token *uuid.UUID
}

// ActAs returns the owner as they are now, if they still hold rights on the minions. via names the work in the audit log.
func (s *Service) ActAs(ctx context.Context, owner Owner, via string, rights []permit.Right, minions ...string) (permit.Actor, error) {
	var username string
	var disabled, revoked bool
	// A token that has merely expired was good when it was used.
	if err := s.db.QueryRow(ctx, `SELECT username, disabled, $2::uuid IS NOT NULL AND NOT EXISTS (SELECT FROM api_tokens WHERE id = $2)
		FROM users WHERE id = $1`, owner.ID, owner.Token).Scan(&username, &disabled, &revoked); err != nil {
		return permit.Actor{}, fmt.Errorf("load the owner: %w", err)
	}
	gone := func(format string, args ...any) (permit.Actor, error) {
		return permit.Actor{}, fault.New(fault.Forbidden, CodeOwnerGone, format, args...)
	}
	if disabled {
		return gone("Its owner, %s, is disabled.", username)
	}
	if revoked {
		return gone("The API token that ordered this has been revoked.")
	}
	actor, err := s.Actor(ctx, owner.ID)
	if err != nil {
		return actor, err
	}
	for _, right := range rights {
		if actor.Require(right, minions...) != nil {
			return gone("Its owner, %s, no longer holds %s wherever it is needed.", username, right)
		}
	}
	actor.Via = via
	return actor, nil
}

// CheckOwner refuses to make the actor the owner of work that would reach further than their token does.
func (s *Service) CheckOwner(ctx context.Context, actor permit.Actor, rights ...permit.Right) error {
	owner, err := s.Actor(ctx, actor.UserID)
	if err == nil && !slices.Equal(actor.Scope(rights...), owner.Scope(rights...)) {
		return fault.New(fault.Forbidden, "forbidden", "This acts with all its owner's permissions, so a token that reaches fewer minions cannot save it.")
	}
	return err
}
