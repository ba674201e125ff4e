package web

import "github.com/go-chi/chi/v5"

const (
	codePath     = "/login/code"
	passwordPath = "/password"
	factorPath   = "/second-factor"
	accountPath  = "/settings/account"
	usersPath    = "/settings/users"
	rolesPath    = "/settings/roles"
)

func (s *Server) accessRoutes(r chi.Router) {
	r.Get(passwordPath, s.handle(s.showChoosePassword))
	r.Post(passwordPath, s.handle(s.changePassword))
	r.Get(factorPath, s.handle(s.showEnrolment))
	r.Post(factorPath, s.handle(s.enableFactor))
	r.Post(factorPath+"/recovery-codes", s.handle(s.renewRecoveryCodes))
	r.Post(factorPath+"/disable", s.handle(s.disableFactor))
	r.Get(accountPath, s.handle(s.showAccount))
	r.Post(accountPath+"/tokens", s.handle(s.createToken))

	r.Get(usersPath, s.handle(s.listUsers))
	r.Post(usersPath, s.handle(s.createUser))
	r.Get(usersPath+"/{name}", s.handle(s.showUser))
	r.Post(usersPath+"/{name}", s.handle(s.updateUser))
	r.Post(usersPath+"/{name}/disable", s.action(s.setUserDisabled(true)))
	r.Post(usersPath+"/{name}/enable", s.action(s.setUserDisabled(false)))
	r.Post(usersPath+"/{name}/reset", s.handle(s.resetPassword))
	r.Post(usersPath+"/{name}/reset-second-factor", s.action(s.resetFactor))
	r.Post(usersPath+"/{name}/sessions/revoke", s.action(s.revokeSessions))
	r.Post(usersPath+"/{name}/sessions/{id}/revoke", s.action(s.revokeSession))
	r.Post(usersPath+"/{name}/tokens/{id}/revoke", s.action(s.revokeToken))

	r.Get(rolesPath, s.handle(s.listRoles))
	r.Get(rolesPath+"/new", s.handle(s.showRole))
	r.Post(rolesPath+"/new", s.handle(s.saveRole))
	r.Get(rolesPath+"/{name}/edit", s.handle(s.showRole))
	r.Post(rolesPath+"/{name}/edit", s.handle(s.saveRole))
	r.Post(rolesPath+"/{name}/second-factor", s.action(s.requireFactor))
	r.Post(rolesPath+"/{name}/delete", s.action(s.deleteRole))
}
