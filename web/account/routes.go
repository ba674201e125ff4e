// Package accountweb serves signing in, and the pages of users, roles and tokens.
package accountweb

import (
	"log/slog"

	"github.com/saltern/saltern/internal/account"
	"github.com/saltern/saltern/web/page"
	"github.com/saltern/saltern/web/session"
)

// The steps of a sign-in after the password.
const (
	CodePath     = "/login/code"
	PasswordPath = "/password"
	FactorPath   = "/second-factor"
)

const (
	accountPath = "/settings/account"
	usersPath   = "/settings/users"
	rolesPath   = "/settings/roles"
)

// Handlers holds the services that the pages use.
type Handlers struct {
	Accounts *account.Service
	Sessions *session.Manager
	Logger   *slog.Logger
}

// OpenRoutes adds the pages that need no user.
func (h Handlers) OpenRoutes(r page.Router) {
	r.Get("/login", h.showLogin)
	r.Post("/login", h.signIn)
	r.Get(CodePath, h.showCodeForm)
	r.Post(CodePath, h.signInWithCode)
	r.Get("/login/sso", h.beginSSO)
	r.Get(session.CallbackPath, h.completeSSO)
	r.Post("/logout", h.signOut)
}

// Routes adds the pages.
func (h Handlers) Routes(r page.Router) {
	r.Get(PasswordPath, h.showChoosePassword)
	r.Post(PasswordPath, h.changePassword)
	r.Get(FactorPath, h.showEnrolment)
	r.Post(FactorPath, h.enableFactor)
	r.Post(FactorPath+"/recovery-codes", h.renewRecoveryCodes)
	r.Post(FactorPath+"/disable", h.disableFactor)
	r.Get(accountPath, h.showAccount)
	r.Post(accountPath+"/tokens", h.createToken)

	r.Get(usersPath, h.listUsers)
	r.Post(usersPath, h.createUser)
	r.Get(usersPath+"/{name}", h.showUser)
	r.Post(usersPath+"/{name}", h.updateUser)
	r.Post(usersPath+"/{name}/disable", h.setUserDisabled(true))
	r.Post(usersPath+"/{name}/enable", h.setUserDisabled(false))
	r.Post(usersPath+"/{name}/reset", h.resetPassword)
	r.Post(usersPath+"/{name}/reset-second-factor", h.resetFactor)
	r.Post(usersPath+"/{name}/sessions/revoke", h.revokeSessions)
	r.Post(usersPath+"/{name}/sessions/{id}/revoke", h.revokeSession)
	r.Post(usersPath+"/{name}/tokens/{id}/revoke", h.revokeToken)

	r.Get(rolesPath, h.listRoles)
	r.Get(rolesPath+"/new", h.showRole)
	r.Post(rolesPath+"/new", h.saveRole)
	r.Get(rolesPath+"/{name}/edit", h.showRole)
	r.Post(rolesPath+"/{name}/edit", h.saveRole)
	r.Post(rolesPath+"/{name}/second-factor", h.requireFactor)
	r.Post(rolesPath+"/{name}/delete", h.deleteRole)
}
