package api

import (
	"context"
	"net/http"

	"github.com/saltern/saltern/internal/permit"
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

func (a *API) registerSecondFactor() {
	const own = "/api/auth/second-factor"
	accounts := a.console.Accounts
	add(a, route{method: http.MethodPost, path: own + "/enrolment", id: "get-enrolment", summary: "Get a secret for your authenticator app", unready: true,
		description: "It stays the same for the session, and has no effect until it is confirmed."},
		func(ctx context.Context, actor permit.Actor, _ *none) (*response[Enrolment], error) {
			enrolment, err := accounts.Enrolment(ctx, actor)
			return respond(Enrolment(enrolment), err)
		})
	add(a, route{method: http.MethodPost, path: own, id: "enable-second-factor", summary: "Make the enrolment your second factor, and end your other sessions", unready: true},
		func(ctx context.Context, _ permit.Actor, in *struct{ Body FactorProof }) (*response[RecoveryCodes], error) {
			codes, err := a.sessions.EnableFactor(ctx, in.Body.Password, in.Body.Code)
			return respond(RecoveryCodes{codes}, err)
		})
	add(a, route{method: http.MethodPost, path: own + "/recovery-codes", id: "renew-recovery-codes", summary: "Replace your recovery codes"},
		func(ctx context.Context, actor permit.Actor, in *struct{ Body OwnPassword }) (*response[RecoveryCodes], error) {
			codes, err := accounts.RenewRecoveryCodes(ctx, actor, in.Body.Password)
			return respond(RecoveryCodes{codes}, err)
		})
	add(a, route{method: http.MethodPost, path: own + "/disable", id: "disable-second-factor", summary: "Turn your second factor off"},
		func(ctx context.Context, actor permit.Actor, in *struct{ Body OwnPassword }) (*none, error) {
			return nil, accounts.DisableFactor(ctx, actor, in.Body.Password)
		})
	add(a, route{method: http.MethodPost, path: "/api/users/{username}/reset-second-factor", id: "reset-second-factor", summary: "Take away a user's second factor, and end their sessions"},
		func(ctx context.Context, actor permit.Actor, in *AccountPath) (*none, error) {
			return nil, accounts.ResetFactor(ctx, actor, in.Username)
		})
	add(a, route{method: http.MethodPost, path: "/api/roles/{name}/second-factor", id: "require-second-factor", summary: "Say whether a role's local users need a second factor"},
		func(ctx context.Context, actor permit.Actor, in *struct {
			RolePath
			Body FactorRequirement
		}) (*none, error) {
			return nil, accounts.RequireFactor(ctx, actor, in.Name, in.Body.Required)
		})
}
