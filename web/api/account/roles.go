package accountapi

import (
	"context"

	"github.com/saltern/saltern/internal/account"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/slicex"
	"github.com/saltern/saltern/web/api"
)

// Role is a named set of permissions.
type Role struct {
	Name           string   `json:"name"`
	Description    string   `json:"description"`
	Permissions    []string `json:"permissions"`
	BuiltIn        bool     `json:"built_in"`
	Users          int      `json:"users"`
	RequiresFactor bool     `json:"requires_second_factor"`
}

// RoleList is every role.
type RoleList struct {
	Roles []Role `json:"roles"`
}

// Right is something that a permission can grant.
type Right struct {
	Right   string  `json:"right" doc:"verb:resource"`
	Subject *string `json:"subject" doc:"What the permission's glob is matched against. Null if the right is fleet-wide."`
	Meaning string  `json:"meaning"`
}

// RightList is every right.
type RightList struct {
	Rights []Right `json:"rights"`
}

// RolePath names a role.
type RolePath struct {
	Name string `path:"name"`
}

// RolePermissions are the rules of a role.
type RolePermissions struct {
	Permissions []string `json:"permissions" doc:"Each is verb:resource:glob, such as view:minion:web-*."`
}

// RoleContent is what can be changed about a custom role.
type RoleContent struct {
	Description string `json:"description,omitempty"`
	RolePermissions
}

// NewRole is a custom role to create.
type NewRole struct {
	Name string `json:"name" maxLength:"64"`
	RoleContent
}

// PermissionMatches are the minions or keys that a permission reaches, among those that the caller may view.
type PermissionMatches struct {
	Of     string   `json:"of" enum:"minion,key"`
	Total  int      `json:"total"`
	Sample []string `json:"sample" doc:"The first few ids."`
}

// PermissionRule is what one permission would do.
type PermissionRule struct {
	Permission string             `json:"permission"`
	Rights     []string           `json:"rights"`
	Matches    *PermissionMatches `json:"matches,omitempty"`
	Unseen     int                `json:"unseen" doc:"How many of the matches these permissions give no right to view."`
}

// PermissionPreview is what a role's permissions would do.
type PermissionPreview struct {
	Rules []PermissionRule `json:"rules"`
}

// EffectiveRight is one right that a user holds.
type EffectiveRight struct {
	Right   string             `json:"right"`
	Meaning string             `json:"meaning"`
	Globs   []string           `json:"globs"`
	Roles   []string           `json:"roles"`
	Matches *PermissionMatches `json:"matches,omitempty"`
}

// EffectivePermissions is everything that a user holds.
type EffectivePermissions struct {
	Rights []EffectiveRight `json:"rights"`
}

func roleOf(role account.Role) Role {
	return Role{role.Name, role.Description, permit.Texts(role.Permissions), role.BuiltIn, role.Holders, role.RequiresFactor}
}

func permissionMatchesOf(matches *account.Matches) *PermissionMatches {
	if matches == nil {
		return nil
	}
	return &PermissionMatches{string(matches.Subject), matches.Total, api.OrEmpty(matches.Sample)}
}

func listRights(context.Context, permit.Actor, *api.None) (*api.Response[RightList], error) {
	return api.Respond(RightList{slicex.Map(permit.Catalogue(), func(entry permit.Entry) Right {
		return Right{entry.Right.String(), api.Optional(string(entry.Subject)), entry.Meaning}
	})}, nil)
}

func (h Handlers) rolesRoutes(r *api.Router) {
	api.Add(r, api.Get("/api/permissions", "list-rights", "List the rights that permissions can grant"), listRights)
	accounts := h.Accounts
	api.Add(r, api.Get("/api/roles", "list-roles", "List roles"),
		func(ctx context.Context, actor permit.Actor, _ *api.None) (*api.Response[RoleList], error) {
			roles, err := accounts.Roles(ctx, actor)
			return api.Respond(RoleList{slicex.Map(roles, roleOf)}, err)
		})
	api.Add(r, api.Get("/api/roles/{name}", "get-role", "Get a role"),
		func(ctx context.Context, actor permit.Actor, in *RolePath) (*api.Revised[Role], error) {
			role, err := accounts.Role(ctx, actor, in.Name)
			return api.RespondRevised(roleOf(role), role.Fields(), err)
		})
	api.Add(r, api.Post("/api/roles", "create-role", "Create a custom role").Created(),
		func(ctx context.Context, actor permit.Actor, in *struct{ Body NewRole }) (*api.Revised[Role], error) {
			return h.saveRole(ctx, actor, accounts.CreateRole, in.Body.Name, in.Body.RoleContent)
		})
	api.Add(r, api.Put("/api/roles/{name}", "update-role", "Replace a custom role"),
		func(ctx context.Context, actor permit.Actor, in *struct {
			RolePath
			Body RoleContent
		}) (*api.Revised[Role], error) {
			return h.saveRole(ctx, actor, accounts.UpdateRole, in.Name, in.Body)
		})
	api.Add(r, api.Delete("/api/roles/{name}", "delete-role", "Delete a custom role that is not in use"),
		func(ctx context.Context, actor permit.Actor, in *RolePath) (*api.None, error) {
			return nil, accounts.DeleteRole(ctx, actor, in.Name)
		})
	api.Add(r, api.Post("/api/permissions/preview", "preview-permissions", "See what permissions would match"),
		func(ctx context.Context, actor permit.Actor, in *struct{ Body RolePermissions }) (*api.Response[PermissionPreview], error) {
			rules, err := accounts.Preview(ctx, actor, in.Body.Permissions)
			return api.Respond(PermissionPreview{slicex.Map(rules, func(rule account.Rule) PermissionRule {
				rights := slicex.Map(rule.Entries, func(entry permit.Entry) string { return entry.Right.String() })
				return PermissionRule{rule.Permission.String(), rights, permissionMatchesOf(rule.Matches), rule.Unseen}
			})}, err)
		})
	api.Add(r, api.Get("/api/users/{username}/permissions", "get-effective-permissions", "Get your effective permissions, or those of a user you manage"),
		func(ctx context.Context, actor permit.Actor, in *AccountPath) (*api.Response[EffectivePermissions], error) {
			grants, err := accounts.Effective(ctx, actor, in.Username)
			return api.Respond(EffectivePermissions{slicex.Map(grants, func(grant account.Grant) EffectiveRight {
				return EffectiveRight{grant.Right.String(), grant.Meaning, grant.Globs, grant.Roles, permissionMatchesOf(grant.Matches)}
			})}, err)
		})
}

func (h Handlers) saveRole(ctx context.Context, actor permit.Actor, save func(context.Context, permit.Actor, account.RoleDraft) error, name string, content RoleContent) (*api.Revised[Role], error) {
	if err := save(ctx, actor, account.RoleDraft{Name: name, Description: content.Description, Permissions: content.Permissions}); err != nil {
		return nil, err
	}
	role, err := h.Accounts.Role(ctx, actor, name)
	return api.RespondRevised(roleOf(role), role.Fields(), err)
}
