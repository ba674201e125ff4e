package accountapi

import (
	"context"

	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/slicex"
	"github.com/saltern/saltern/web/api"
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
	return User{actor.Username, actor.DisplayName, actor.MustChangePassword, actor.MustEnrol, api.OrEmpty(actor.Roles),
		slicex.Map(actor.Permissions, func(p permit.Permission) Permission { return Permission{p.Verb, p.ResourceGlob()} })}
}

func (h Handlers) authRoutes(r *api.Router) {
	api.Add(r, api.Post("/api/auth/login", "login", "Sign in and receive a session cookie").Public(),
		func(ctx context.Context, _ permit.Actor, in *struct{ Body Credentials }) (*api.Response[User], error) {
			actor, err := h.Sessions.SignIn(ctx, in.Body.Username, in.Body.Password)
			if err != nil && in.Body.Code != "" && h.Sessions.AwaitsCode(ctx) {
				actor, err = h.Sessions.SignInWithCode(ctx, in.Body.Code)
			}
			return api.Respond(userOf(actor), err)
		})
	api.Add(r, api.Get("/api/auth/me", "get-me", "Get the signed-in user").Unready(),
		func(_ context.Context, actor permit.Actor, _ *api.None) (*api.Response[User], error) {
			return api.Respond(userOf(actor), nil)
		})
	api.Add(r, api.Post("/api/auth/logout", "logout", "Sign out").Public(),
		func(ctx context.Context, _ permit.Actor, _ *api.None) (*api.None, error) {
			return nil, h.Sessions.SignOut(ctx)
		})
	api.Add(r, api.Post("/api/auth/change-password", "change-password", "Change your password and end your other sessions").Unready(),
		func(ctx context.Context, _ permit.Actor, in *struct{ Body PasswordChange }) (*api.None, error) {
			return nil, h.Sessions.ChangePassword(ctx, in.Body.CurrentPassword, in.Body.NewPassword)
		})
}
