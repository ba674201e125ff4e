package account

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/account/store"
	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
)

// ProvisionRole creates or replaces a custom role. It checks no permission: it
// is for commands run by whoever controls the database.
func (s *Service) ProvisionRole(ctx context.Context, name string, permissions ...string) error {
	if slices.ContainsFunc(s.roles, func(role permit.Role) bool { return role.Name == name }) {
		return fault.New(fault.Conflict, "built_in_role", "The role %s is built in and cannot be changed.", name)
	}
	for _, text := range permissions {
		if _, err := permit.Parse(text); err != nil {
			return fault.New(fault.Invalid, "bad_permission", "%v.", err)
		}
	}
	return s.db.Tx(ctx, func(tx pgx.Tx) error {
		if err := store.New(tx).SaveRole(ctx, store.SaveRoleParams{Name: name, Permissions: postgres.Texts(permissions)}); err != nil {
			return fmt.Errorf("store the role: %w", err)
		}
		action := audit.Action{Name: "role.create", Resource: "role:" + name, Args: map[string]any{"permissions": permissions}}
		return s.audit.Record(ctx, tx, permit.System(), action, audit.Success(""))
	})
}

func (s *Service) allRoles(ctx context.Context, conn postgres.Conn) ([]permit.Role, error) {
	rows, err := store.New(conn).CustomRoles(ctx)
	if err != nil {
		return nil, fmt.Errorf("load the roles: %w", err)
	}
	roles := slices.Clone(s.roles)
	for _, row := range rows {
		role := permit.Role{Name: row.Name, Description: row.Description}
		for _, text := range row.Permissions {
			permission, err := permit.Parse(text)
			if err != nil {
				return nil, fmt.Errorf("the role %s: %w", row.Name, err)
			}
			role.Permissions = append(role.Permissions, permission)
		}
		roles = append(roles, role)
	}
	return roles, nil
}
