package accountapi

import (
	"cmp"
	"context"
	"time"

	"github.com/google/uuid"

	"github.com/saltern/saltern/internal/account"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/slicex"
	"github.com/saltern/saltern/web/api"
)

// Account is a user, as those who manage users see them.
type Account struct {
	ID            uuid.UUID      `json:"id"`
	Username      string         `json:"username"`
	DisplayName   string         `json:"display_name"`
	Issuer        *string        `json:"issuer" doc:"Null for a local account."`
	Subject       *string        `json:"subject"`
	Roles         []string       `json:"roles"`
	Disabled      bool           `json:"disabled"`
	MustChangePW  bool           `json:"must_change_pw"`
	CreatedAt     time.Time      `json:"created_at"`
	SignedInAt    *time.Time     `json:"signed_in_at"`
	SecondFactor  account.Factor `json:"second_factor" enum:"off,on,unreadable" doc:"An unreadable one was stored under another secret key, and only its recovery codes work."`
	RecoveryCodes int            `json:"recovery_codes_left"`
}

// AccountList is the users that match.
type AccountList struct {
	Total int       `json:"total"`
	Users []Account `json:"users"`
}

// AccountFilter selects users.
type AccountFilter struct {
	api.Paging
	Search string `query:"q" maxLength:"200" doc:"Text to find in the names or roles."`
}

// AccountPath names a user.
type AccountPath struct {
	Username string `path:"username"`
}

// NewAccount is a local user to create.
type NewAccount struct {
	Username    string   `json:"username" maxLength:"128"`
	DisplayName string   `json:"display_name,omitempty"`
	Roles       []string `json:"roles,omitempty" maxItems:"1000"`
	PasswordReset
}

// PasswordReset chooses a temporary password.
type PasswordReset struct {
	Password string `json:"password,omitempty" doc:"Without it, one is generated and returned."`
}

// TemporaryPassword holds a generated password, for the only time.
type TemporaryPassword struct {
	Generated *string `json:"temporary_password" doc:"Null if the request chose the password."`
}

// CreatedAccount is a new user.
type CreatedAccount struct {
	Account
	TemporaryPassword
}

// AccountChange holds the fields to change.
type AccountChange struct {
	DisplayName *string   `json:"display_name,omitempty"`
	Roles       *[]string `json:"roles,omitempty" maxItems:"1000"`
	Disabled    *bool     `json:"disabled,omitempty"`
}

func accountOf(user account.User) Account {
	return Account{user.ID, user.Username, user.DisplayName, api.Optional(user.Issuer), api.Optional(user.Subject), api.OrEmpty(user.Roles),
		user.Disabled, user.MustChangePassword, user.CreatedAt.UTC(), api.UTC(user.SignedInAt), user.Factor, user.RecoveryCodes}
}

// choose returns the password to set, and what to tell the caller of it.
func (p PasswordReset) choose() (string, TemporaryPassword) {
	if p.Password != "" {
		return p.Password, TemporaryPassword{}
	}
	generated := account.GeneratePassword()
	return generated, TemporaryPassword{&generated}
}

func (h Handlers) usersRoutes(r *api.Router) {
	accounts := h.Accounts
	api.Add(r, api.Get("/api/users", "list-users", "List users"),
		func(ctx context.Context, actor permit.Actor, in *AccountFilter) (*api.Response[AccountList], error) {
			total, countErr := accounts.CountUsers(ctx, actor, in.Search)
			users, err := accounts.Users(ctx, actor, in.Search, in.Page())
			return api.Respond(AccountList{total, slicex.Map(users, accountOf)}, cmp.Or(countErr, err))
		})
	api.Add(r, api.Post("/api/users", "create-user", "Create a local user with a temporary password").Created(),
		func(ctx context.Context, actor permit.Actor, in *struct{ Body NewAccount }) (*api.Response[CreatedAccount], error) {
			password, shown := in.Body.choose()
			user, err := accounts.CreateUser(ctx, actor, account.LocalUser{Username: in.Body.Username, DisplayName: in.Body.DisplayName, Password: password, Roles: in.Body.Roles})
			return api.Respond(CreatedAccount{accountOf(user), shown}, err)
		})
	api.Add(r, api.Get("/api/users/{username}", "get-user", "Get a user"),
		func(ctx context.Context, actor permit.Actor, in *AccountPath) (*api.Revised[Account], error) {
			user, err := accounts.User(ctx, actor, in.Username)
			return api.RespondRevised(accountOf(user), user.Fields(), err)
		})
	api.Add(r, api.Patch("/api/users/{username}", "update-user", "Rename, disable or enable a user, or set their roles"),
		func(ctx context.Context, actor permit.Actor, in *struct {
			AccountPath
			Body AccountChange
		}) (*api.Revised[Account], error) {
			user, err := accounts.UpdateUser(ctx, actor, in.Username, account.UserUpdate(in.Body))
			return api.RespondRevised(accountOf(user), user.Fields(), err)
		})
	api.Add(r, api.Post("/api/users/{username}/reset-password", "reset-password", "Give a user a temporary password, and end their sessions and tokens"),
		func(ctx context.Context, actor permit.Actor, in *struct {
			AccountPath
			Body *PasswordReset
		}) (*api.Response[TemporaryPassword], error) {
			password, shown := api.OrZero(in.Body).choose()
			return api.Respond(shown, accounts.ResetPassword(ctx, actor, in.Username, password))
		})
}
