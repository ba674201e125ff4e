// Package accountapi serves signing in, users, roles and tokens as JSON.
package accountapi

import (
	"github.com/saltern/saltern/internal/account"
	"github.com/saltern/saltern/web/api"
	"github.com/saltern/saltern/web/session"
)

// Handlers holds the services that the routes use.
type Handlers struct {
	Accounts *account.Service
	Sessions *session.Manager
}

// Routes adds the operations.
func (h Handlers) Routes(r *api.Router) {
	h.authRoutes(r)
	h.secondFactorRoutes(r)
	h.usersRoutes(r)
	h.credentialsRoutes(r)
	h.rolesRoutes(r)
}
