package accountapi

import (
	"context"

	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/web/api"
)

// Enrolment is what to give an authenticator app.
type Enrolment struct {
	Secret string `json:"secret" doc:"In base32. Codes have 6 digits, last 30 seconds and use SHA-1."`
	URI    string `json:"uri" doc:"The same as an otpauth URI, for a QR code."`
}

// OwnPassword confirms a change to one's own second factor.
type OwnPassword struct {
	Password string `json:"password" maxLength:"1024"`
}

// FactorProof shows that an app has the enrolment's secret.
type FactorProof struct {
	OwnPassword
	Code string `json:"code" maxLength:"64"`
}

// RecoveryCodes each stand in for the app once. They are shown only here.
type RecoveryCodes struct {
	Codes []string `json:"recovery_codes"`
}

// FactorRequirement says whether a role's local users need a second factor.
type FactorRequirement struct {
	Required bool `json:"required"`
}

func (h Handlers) secondFactorRoutes(r *api.Router) {
	const own = "/api/auth/second-factor"
	accounts := h.Accounts
	api.Add(r, api.Post(own+"/enrolment", "get-enrolment", "Get a secret for your authenticator app").Unready().
		Described("It stays the same for the session, and has no effect until it is confirmed."),
		func(ctx context.Context, actor permit.Actor, _ *api.None) (*api.Response[Enrolment], error) {
			enrolment, err := accounts.Enrolment(ctx, actor)
			return api.Respond(Enrolment(enrolment), err)
		})
	api.Add(r, api.Post(own, "enable-second-factor", "Make the enrolment your second factor, and end your other sessions").Unready(),
		func(ctx context.Context, _ permit.Actor, in *struct{ Body FactorProof }) (*api.Response[RecoveryCodes], error) {
			codes, err := h.Sessions.EnableFactor(ctx, in.Body.Password, in.Body.Code)
			return api.Respond(RecoveryCodes{codes}, err)
		})
	api.Add(r, api.Post(own+"/recovery-codes", "renew-recovery-codes", "Replace your recovery codes"),
		func(ctx context.Context, actor permit.Actor, in *struct{ Body OwnPassword }) (*api.Response[RecoveryCodes], error) {
			codes, err := accounts.RenewRecoveryCodes(ctx, actor, in.Body.Password)
			return api.Respond(RecoveryCodes{codes}, err)
		})
	api.Add(r, api.Post(own+"/disable", "disable-second-factor", "Turn your second factor off"),
		func(ctx context.Context, actor permit.Actor, in *struct{ Body OwnPassword }) (*api.None, error) {
			return nil, accounts.DisableFactor(ctx, actor, in.Body.Password)
		})
	api.Add(r, api.Post("/api/users/{username}/reset-second-factor", "reset-second-factor", "Take away a user's second factor, and end their sessions"),
		func(ctx context.Context, actor permit.Actor, in *AccountPath) (*api.None, error) {
			return nil, accounts.ResetFactor(ctx, actor, in.Username)
		})
	api.Add(r, api.Post("/api/roles/{name}/second-factor", "require-second-factor", "Say whether a role's local users need a second factor"),
		func(ctx context.Context, actor permit.Actor, in *struct {
			RolePath
			Body FactorRequirement
		}) (*api.None, error) {
			return nil, accounts.RequireFactor(ctx, actor, in.Name, in.Body.Required)
		})
}
