package api

import (
	"context"
	"net/http"

	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/slicex"
)

// User is the signed-in user.
type User struct {
	Username     string       `json:"username"`
	DisplayName  string       `json:"display_name"`
	MustChangePW bool         `json:"must_change_pw" doc:"While true, the session holds no permission and can only change its password."`
	MustEnrol    bool         `json:"must_set_up_second_factor" doc:"While true, the session holds no permission and can only set up a second factor."`
	Roles        []string     `json:"roles"`
	Permissions  []Permission `json:"permissions" doc:"What this session or token holds."`
}

// Permission is a verb on the resources that match a glob.
type Permission struct {
	Verb         string `json:"verb"`
	ResourceGlob string `json:"resource_glob"`
}

// Credentials are a local user's name and password.
type Credentials struct {
	Username string `json:"username" maxLength:"1024"`
	Password string `json:"password" maxLength:"1024"`
	Code     string `json:"code,omitempty" maxLength:"64" doc:"For an account with a second factor: the app's code, or a recovery code."`
}

// PasswordChange replaces one's own password.
type PasswordChange struct {
	CurrentPassword string `json:"current_password" maxLength:"1024"`
	NewPassword     string `json:"new_password" minLength:"8" maxLength:"1024"`
}

func userOf(actor permit.Actor) User {
	return User{actor.Username, actor.DisplayName, actor.MustChangePassword, actor.MustEnrol, orEmpty(actor.Roles),
		slicex.Map(actor.Permissions, func(p permit.Permission) Permission { return Permission{p.Verb, p.ResourceGlob()} })}
}

func (a *API) registerAuth() {
	add(a, route{method: http.MethodPost, path: "/api/auth/login", id: "login", summary: "Sign in and receive a session cookie", public: true},
		func(ctx context.Context, _ permit.Actor, in *struct{ Body Credentials }) (*response[User], error) {
			actor, err := a.sessions.SignIn(ctx, in.Body.Username, in.Body.Password)
			if err != nil && in.Body.Code != "" && a.sessions.AwaitsCode(ctx) {
				actor, err = a.sessions.SignInWithCode(ctx, in.Body.Code)
			}
			return respond(userOf(actor), err)
		})
	add(a, route{method: http.MethodGet, path: "/api/auth/me", id: "get-me", summary: "Get the signed-in user", unready: true},
		func(_ context.Context, actor permit.Actor, _ *none) (*response[User], error) {
			return respond(userOf(actor), nil)
		})
	add(a, route{method: http.MethodPost, path: "/api/auth/logout", id: "logout", summary: "Sign out", public: true},
		func(ctx context.Context, _ permit.Actor, _ *none) (*none, error) {
			return nil, a.sessions.SignOut(ctx)
		})
	add(a, route{method: http.MethodPost, path: "/api/auth/change-password", id: "change-password", summary: "Change your password and end your other sessions", unready: true},
		func(ctx context.Context, _ permit.Actor, in *struct{ Body PasswordChange }) (*none, error) {
			return nil, a.sessions.ChangePassword(ctx, in.Body.CurrentPassword, in.Body.NewPassword)
		})
}
