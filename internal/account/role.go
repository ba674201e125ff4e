package account

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/account/store"
	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/revision"
	"github.com/saltern/saltern/internal/slicex"
)

const maxDescriptionLength = 200

const maxRoleName = 64

var rolePattern = regexp.MustCompile(`^[\pL\pN][\pL\pN._-]*$`)

// Role is a built-in or custom role.
type Role struct {
	permit.Role
	BuiltIn bool
	// Holders counts the users who have it, disabled ones included.
	Holders int
	// RequiresFactor says that its local users need a second factor.
	RequiresFactor bool
}

// Fields are what an edit can change.
func (r Role) Fields() revision.Fields {
	return revision.Fields{"Description": r.Description, "Permissions": permit.Texts(r.Permissions)}
}

// RoleDraft is a custom role as it was typed.
type RoleDraft struct {
	Name, Description string
	Permissions       []string
}

// Roles lists the roles, built-in ones first. Whoever manages users sees them all, in order to give them out.
func (s *Service) Roles(ctx context.Context, actor permit.Actor) ([]Role, error) {
	managesUsers := actor.CanSome(permit.ManageUser)
	if err := actor.Require(permit.ManageRole); err != nil && !managesUsers {
		return nil, err
	}
	custom, err := customRoles(ctx, s.db, store.CustomRolesParams{Every: true})
	if err != nil {
		return nil, err
	}
	counts, err := store.New(s.db).RoleHolders(ctx)
	if err != nil {
		return nil, fmt.Errorf("count the holders of roles: %w", err)
	}
	holders := map[string]int{}
	for _, count := range counts {
		holders[count.Role] = int(count.Holders)
	}
	requiring, err := factorRolesAmong(ctx, s.db, namesOf(slices.Concat(s.builtIn, custom)))
	if err != nil {
		return nil, err
	}
	var roles []Role
	for i, role := range slices.Concat(s.builtIn, custom) {
		if builtIn := i < len(s.builtIn); builtIn || managesUsers || actor.Can(permit.ManageRole, role.Name) {
			roles = append(roles, Role{role, builtIn, holders[role.Name], slices.Contains(requiring, role.Name)})
		}
	}
	return roles, nil
}

// Role returns one of Roles.
func (s *Service) Role(ctx context.Context, actor permit.Actor, name string) (Role, error) {
	roles, err := s.Roles(ctx, actor)
	for _, role := range roles {
		if role.Name == name {
			return role, nil
		}
	}
	return Role{}, cmp.Or(err, roleNotFound(name))
}

// CreateRole adds a custom role, of permissions that the actor holds.
func (s *Service) CreateRole(ctx context.Context, actor permit.Actor, draft RoleDraft) error {
	action := audit.Action{Name: "role.create", Resource: "role:" + draft.Name, Args: map[string]any{}}
	return s.change(ctx, actor, &action, func(tx pgx.Tx, actor permit.Actor) error {
		custom, err := customRoles(ctx, tx, store.CustomRolesParams{Every: true})
		if err := cmp.Or(actor.Require(permit.ManageRole, draft.Name), err); err != nil {
			return err
		}
		if slices.ContainsFunc(slices.Concat(s.builtIn, custom), func(role permit.Role) bool { return strings.EqualFold(role.Name, draft.Name) }) {
			return fault.New(fault.Conflict, "role_exists", "There is already a role called %s.", draft.Name)
		}
		return s.saveRole(ctx, tx, actor, draft, action.Args)
	})
}

// UpdateRole replaces a custom role's description and permissions. The actor must hold both the old and the new ones.
func (s *Service) UpdateRole(ctx context.Context, actor permit.Actor, draft RoleDraft) error {
	action := audit.Action{Name: "role.update", Resource: "role:" + draft.Name, Args: map[string]any{}}
	return s.change(ctx, actor, &action, func(tx pgx.Tx, actor permit.Actor) error {
		if err := s.mayChangeRole(ctx, tx, actor, draft.Name, action.Args); err != nil {
			return err
		}
		return s.saveRole(ctx, tx, actor, draft, action.Args)
	})
}

// DeleteRole removes a custom role that nobody has.
func (s *Service) DeleteRole(ctx context.Context, actor permit.Actor, name string) error {
	action := audit.Action{Name: "role.delete", Resource: "role:" + name, Args: map[string]any{}}
	return s.change(ctx, actor, &action, func(tx pgx.Tx, actor permit.Actor) error {
		if err := s.mayChangeRole(ctx, tx, actor, name, action.Args); err != nil {
			return err
		}
		holders, err := store.New(tx).LocalHolders(ctx, name)
		if err != nil {
			return fmt.Errorf("count the role's holders: %w", err)
		}
		if provider := s.options.Provider; provider != nil && provider.config.Groups[name] != nil {
			return fault.New(fault.Conflict, "role_in_use", "--oidc-role gives out the role %s. Remove it there first.", name)
		}
		if holders > 0 {
			return fault.New(fault.Conflict, "role_in_use", "The role %s is in use. Take it from its users first.", name)
		}
		if err := store.New(tx).WithdrawRole(ctx, name); err != nil {
			return fmt.Errorf("withdraw the role: %w", err)
		}
		if err := store.New(tx).DeleteFactorRole(ctx, name); err != nil {
			return err
		}
		return store.New(tx).DeleteRole(ctx, name)
	})
}

// mayChangeRole notes in args what the role holds before the change.
func (s *Service) mayChangeRole(ctx context.Context, tx pgx.Tx, actor permit.Actor, name string, args map[string]any) error {
	if err := cmp.Or(actor.Require(permit.ManageRole, name), s.refuseBuiltIn(name)); err != nil {
		return err
	}
	role, err := s.controlledRole(ctx, tx, actor, name)
	args["previous_permissions"] = permit.Texts(role.Permissions)
	if err != nil {
		return err
	}
	return revision.Check(ctx, Role{Role: role}.Fields())
}

// controlledRole returns a role, and refuses an actor who does not manage it or hold all of it.
func (s *Service) controlledRole(ctx context.Context, tx pgx.Tx, actor permit.Actor, name string) (permit.Role, error) {
	found, err := s.rolesNamed(ctx, tx, []string{name})
	if err := cmp.Or(actor.Require(permit.ManageRole, name), err); err != nil {
		return permit.Role{}, err
	}
	if len(found) == 0 {
		return permit.Role{}, roleNotFound(name)
	}
	return found[0], requireHeld(actor, found[0].Permissions, "You cannot change "+name+", which has permissions that you do not")
}

// saveRole notes in args the permissions that the draft asks for.
func (s *Service) saveRole(ctx context.Context, tx pgx.Tx, actor permit.Actor, draft RoleDraft, args map[string]any) error {
	if !rolePattern.MatchString(draft.Name) || utf8.RuneCountInString(draft.Name) > maxRoleName {
		return fault.New(fault.Invalid, "bad_role_name", "A role's name has up to %d letters, digits and . _ -, and starts with a letter or digit.", maxRoleName)
	}
	permissions, err := parsePermissions(draft.Permissions)
	args["permissions"] = permit.Texts(permissions)
	if err := cmp.Or(s.refuseBuiltIn(draft.Name), err, checkText("A description", draft.Description, 0, maxDescriptionLength), requireGrantable(actor, permissions)); err != nil {
		return err
	}
	return store.New(tx).SaveRole(ctx, store.SaveRoleParams{Name: draft.Name, Description: draft.Description, Permissions: permit.Texts(permissions)})
}

func (s *Service) refuseBuiltIn(name string) error {
	if slices.Contains(namesOf(s.builtIn), name) {
		return fault.New(fault.Conflict, "built_in_role", "The role %s is built in and cannot be changed.", name)
	}
	return nil
}

func roleNotFound(name string) error {
	return fault.New(fault.NotFound, "role_not_found", "There is no role %q.", postgres.Clip(name, maxNameLength))
}

// rolesNamed returns those of the named roles that exist.
func (s *Service) rolesNamed(ctx context.Context, conn postgres.Conn, names []string) ([]permit.Role, error) {
	roles := slicex.Filter(s.builtIn, func(role permit.Role) bool { return slices.Contains(names, role.Name) })
	if len(roles) == len(names) {
		return roles, nil
	}
	custom, err := customRoles(ctx, conn, store.CustomRolesParams{Names: postgres.Texts(names)})
	return append(roles, custom...), err
}

// existingRoles is rolesNamed for names that must all exist.
func (s *Service) existingRoles(ctx context.Context, conn postgres.Conn, names []string) ([]permit.Role, error) {
	roles, err := s.rolesNamed(ctx, conn, names)
	if err != nil {
		return nil, err
	}
	found := namesOf(roles)
	for _, name := range names {
		if !slices.Contains(found, name) {
			return nil, fault.New(fault.Invalid, "unknown_role", "There is no role %q.", postgres.Clip(name, maxNameLength))
		}
	}
	return roles, nil
}

func customRoles(ctx context.Context, conn postgres.Conn, which store.CustomRolesParams) ([]permit.Role, error) {
	rows, err := store.New(conn).CustomRoles(ctx, which)
	if err != nil {
		return nil, fmt.Errorf("load the roles: %w", err)
	}
	roles := make([]permit.Role, len(rows))
	for i, row := range rows {
		roles[i] = permit.Role{Name: row.Name, Description: row.Description}
		if roles[i].Permissions, err = parseStored(row.Permissions); err != nil {
			return nil, fmt.Errorf("the role %s: %w", row.Name, err)
		}
	}
	return roles, nil
}

func namesOf(roles []permit.Role) []string {
	return slicex.Map(roles, func(role permit.Role) string { return role.Name })
}

func permissionsOf(roles []permit.Role) []permit.Permission {
	var all []permit.Permission
	for _, role := range roles {
		all = append(all, role.Permissions...)
	}
	return permit.Distinct(all)
}
