package account

import (
	"context"
	"fmt"
	"net/url"
	"slices"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/account/store"
	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
)

// CompleteSSO finishes a sign-in that Provider.Begin started, given the query of
// the callback, and starts a session. The user's roles become those that their
// groups map to. With none it is a Forbidden fault, and they lose what they had.
func (s *Service) CompleteSSO(ctx context.Context, challenge Challenge, reply url.Values, visitor Visitor) (actor permit.Actor, err error) {
	claimant := permit.Actor{Username: unknownUser, Via: ViaSSO, Address: visitor.Address}
	who, err := s.options.Provider.identify(ctx, challenge, reply)
	if err != nil {
		return actor, s.audit.Refuse(ctx, claimant, signInAction(unknownUser), err)
	}
	// A refusal is committed too, because it takes away the roles of an earlier sign-in.
	var refusal error
	err = s.locked(ctx, func(tx pgx.Tx) error {
		user, err := s.userFor(ctx, tx, who)
		if err != nil {
			return err
		}
		previous := user.Roles
		if user.Roles, refusal = s.mappedRoles(ctx, tx, who); fault.Is(refusal, fault.Internal) {
			return refusal
		}
		if user.Disabled {
			refusal = fault.New(fault.Forbidden, "account_disabled", "Your account in Saltern is disabled. Ask an admin to enable it.")
		}
		user.DisplayName = who.displayName(user.Username)
		claimant.UserID, claimant.Username = user.ID, user.Username
		if user.ID != uuid.Nil || refusal == nil {
			if claimant.UserID, err = s.keepSSOUser(ctx, tx, claimant, user, previous); err != nil {
				return err
			}
		}
		action := signInAction(user.Username)
		action.Args = map[string]any{"issuer": user.Issuer, "subject": user.Subject, "roles": postgres.Texts(user.Roles)}
		if refusal != nil {
			return s.audit.RecordRefusal(ctx, tx, claimant, action, refusal)
		}
		if actor, err = s.startSession(ctx, tx, claimant.UserID, visitor); err != nil {
			return err
		}
		return s.audit.Record(ctx, tx, claimant, action, audit.Success(""))
	})
	if err != nil {
		return permit.Actor{}, err
	}
	return actor, refusal
}

// userFor finds a person by issuer and subject, or drafts a user without an id.
// A name or an address never leads to an existing account.
func (s *Service) userFor(ctx context.Context, tx pgx.Tx, who identity) (store.User, error) {
	issuer := s.options.Provider.config.Issuer
	user, err := store.New(tx).UserByIdentity(ctx, store.UserByIdentityParams{Issuer: issuer, Subject: who.subject})
	if !postgres.IsNoRows(err) {
		return user, err
	}
	name, fallback := who.usernames(issuer)
	taken, err := nameTaken(ctx, tx, name)
	if taken {
		name = fallback
	}
	return store.User{Username: name, Issuer: issuer, Subject: who.subject}, err
}

// mappedRoles returns the roles of a person's groups, or a Forbidden fault that says why there are none.
func (s *Service) mappedRoles(ctx context.Context, tx pgx.Tx, who identity) ([]string, error) {
	config := s.options.Provider.config
	groups, listed := who.groups(config.GroupsClaim)
	var names []string
	for role, entitled := range config.Groups {
		if slices.ContainsFunc(entitled, func(group string) bool { return slices.Contains(groups, group) }) {
			names = append(names, role)
		}
	}
	roles, err := s.rolesNamed(ctx, tx, names)
	switch {
	case err != nil || len(roles) > 0:
		return namesOf(roles), err
	case len(names) > 0:
		slices.Sort(names)
		return nil, fault.New(fault.Forbidden, "no_role", "Your groups map only to roles that do not exist: %s. Ask an admin to create them.", fault.Names(names))
	case !listed && who.withholds(config.GroupsClaim):
		return nil, fault.New(fault.Forbidden, "groups_left_out", "The identity provider left your group list out, as Entra does for people in over 200 groups, "+
			"so Saltern cannot tell which role is yours. Ask an admin to use app roles, or to filter the claim to the groups assigned to the application.")
	case !listed:
		return nil, fault.New(fault.Forbidden, "no_role", "The identity provider sent no %q claim for you, so you have no role in Saltern. "+
			"Ask an admin to add you to a group, or to check that the provider sends the claim.", config.GroupsClaim)
	}
	return nil, fault.New(fault.Forbidden, "no_role", "None of your groups has a role in Saltern. Ask an admin to add you to one that does.")
}

// keepSSOUser stores a new user, or what has changed about a known one, and returns their id.
func (s *Service) keepSSOUser(ctx context.Context, tx pgx.Tx, claimant permit.Actor, user store.User, previous []string) (id uuid.UUID, err error) {
	action := audit.Action{Name: "user.update", Resource: "user:" + user.Username, Args: map[string]any{"roles": postgres.Texts(user.Roles)}}
	if user.ID == uuid.Nil {
		user, err = s.insertUser(ctx, tx, store.InsertUserParams{Username: user.Username, DisplayName: user.DisplayName,
			Issuer: user.Issuer, Subject: user.Subject, Roles: user.Roles})
		action.Name, claimant.UserID = "user.create", user.ID
	} else {
		action.Args["previous_roles"] = previous
		err = saveUser(ctx, tx, user)
	}
	if err == nil && len(user.Roles) == 0 {
		err = revokeCredentials(ctx, tx, user.ID)
	}
	if err != nil {
		return uuid.Nil, fmt.Errorf("store the user: %w", err)
	}
	if slices.Equal(previous, user.Roles) {
		return user.ID, nil
	}
	return user.ID, s.audit.Record(ctx, tx, claimant, action, audit.Success("Set by the identity provider."))
}
