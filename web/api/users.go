package api

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/google/uuid"

	"github.com/saltern/saltern/internal/account"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/slicex"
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
	Paging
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
	return Account{user.ID, user.Username, user.DisplayName, optional(user.Issuer), optional(user.Subject), orEmpty(user.Roles),
		user.Disabled, user.MustChangePassword, user.CreatedAt.UTC(), utc(user.SignedInAt), user.Factor, user.RecoveryCodes}
}

// choose returns the password to set, and what to tell the caller of it.
func (p PasswordReset) choose() (string, TemporaryPassword) {
	if p.Password != "" {
		return p.Password, TemporaryPassword{}
	}
	generated := account.GeneratePassword()
	return generated, TemporaryPassword{&generated}
}

func (a *API) registerUsers() {
	accounts := a.console.Accounts
	add(a, route{method: http.MethodGet, path: "/api/users", id: "list-users", summary: "List users"},
		func(ctx context.Context, actor permit.Actor, in *AccountFilter) (*response[AccountList], error) {
			total, countErr := accounts.CountUsers(ctx, actor, in.Search)
			users, err := accounts.Users(ctx, actor, in.Search, in.page())
			return respond(AccountList{total, slicex.Map(users, accountOf)}, cmp.Or(countErr, err))
		})
	add(a, route{method: http.MethodPost, path: "/api/users", id: "create-user", summary: "Create a local user with a temporary password", status: http.StatusCreated},
		func(ctx context.Context, actor permit.Actor, in *struct{ Body NewAccount }) (*response[CreatedAccount], error) {
			password, shown := in.Body.choose()
			user, err := accounts.CreateUser(ctx, actor, account.LocalUser{Username: in.Body.Username, DisplayName: in.Body.DisplayName, Password: password, Roles: in.Body.Roles})
			return respond(CreatedAccount{accountOf(user), shown}, err)
		})
	add(a, route{method: http.MethodGet, path: "/api/users/{username}", id: "get-user", summary: "Get a user"},
		func(ctx context.Context, actor permit.Actor, in *AccountPath) (*revised[Account], error) {
			user, err := accounts.User(ctx, actor, in.Username)
			return respondRevised(accountOf(user), user.Fields(), err)
		})
	add(a, route{method: http.MethodPatch, path: "/api/users/{username}", id: "update-user", summary: "Rename, disable or enable a user, or set their roles"},
		func(ctx context.Context, actor permit.Actor, in *struct {
			AccountPath
			Body AccountChange
		}) (*revised[Account], error) {
			user, err := accounts.UpdateUser(ctx, actor, in.Username, account.UserUpdate(in.Body))
			return respondRevised(accountOf(user), user.Fields(), err)
		})
	add(a, route{method: http.MethodPost, path: "/api/users/{username}/reset-password", id: "reset-password", summary: "Give a user a temporary password, and end their sessions and tokens"},
		func(ctx context.Context, actor permit.Actor, in *struct {
			AccountPath
			Body *PasswordReset
		}) (*response[TemporaryPassword], error) {
			password, shown := orZero(in.Body).choose()
			return respond(shown, accounts.ResetPassword(ctx, actor, in.Username, password))
		})
}
