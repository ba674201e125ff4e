package main

import (
	"errors"
	"fmt"
	"net/url"
	"runtime/debug"
	"strings"
	"time"

	"github.com/saltern/saltern/internal/account"
	"github.com/saltern/saltern/web/session"
)

// signInFlags say how people sign in.
type signInFlags struct {
	SessionIdle      time.Duration `default:"1h" help:"How long a session may go unused."`
	SessionLifetime  time.Duration `default:"8h" help:"How long a session lasts, however much it is used."`
	NoLocalPasswords bool          `help:"Allow only single sign-on and API tokens."`
	OIDCIssuer       string        `name:"oidc-issuer" placeholder:"URL" help:"The OpenID Connect issuer, exactly as the provider writes it."`
	OIDCClientID     string        `name:"oidc-client-id" placeholder:"ID" help:"Saltern's client id there. The secret is SALTERN_OIDC_CLIENT_SECRET."`
	OIDCRole         []string      `name:"oidc-role" sep:";" placeholder:"ROLE=GROUP" help:"Give a role to the members of a group. Repeat it, or separate with semicolons."`
	OIDCGroupsClaim  string        `name:"oidc-groups-claim" default:"groups" help:"The claim that lists a user's groups. Dots reach into objects, as in realm_access.roles."`
	OIDCScopes       []string      `name:"oidc-scopes" default:"profile,email" help:"The scopes to ask for besides openid."`
	OIDCName         string        `name:"oidc-name" placeholder:"TEXT" help:"What the sign-in button calls the provider."`
	OIDCCAFile       string        `name:"oidc-ca-file" type:"path" placeholder:"FILE" help:"The authority that signed the provider's certificate, if the system does not trust it."`
}

func (f signInFlags) options(public *url.URL) (options account.Options, err error) {
	options = account.Options{SessionIdle: f.SessionIdle, SessionLifetime: f.SessionLifetime, NoPasswords: f.NoLocalPasswords,
		// Left to itself, the collector lets the memory of several sign-ins pile up.
		AfterHash: debug.FreeOSMemory}
	switch {
	case f.SessionIdle < time.Second || f.SessionLifetime < time.Second:
		err = errors.New("--session-idle and --session-lifetime must be at least a second, such as 30m or 12h")
	case f.OIDCIssuer != "":
		options.Provider, err = f.provider(public)
	case f.NoLocalPasswords:
		err = errors.New("--no-local-passwords needs --oidc-issuer, or nobody could sign in")
	case f.OIDCClientID != "" || len(f.OIDCRole) > 0:
		err = errors.New("--oidc-client-id and --oidc-role need --oidc-issuer")
	case f.OIDCName != "" || f.OIDCCAFile != "":
		err = errors.New("--oidc-name and --oidc-ca-file need --oidc-issuer")
	}
	return options, err
}

func (f signInFlags) provider(public *url.URL) (*account.Provider, error) {
	switch {
	case public == nil:
		return nil, errors.New("--oidc-issuer needs --public-url, from which the redirect address is made")
	case f.OIDCClientID == "":
		return nil, errors.New("--oidc-issuer needs --oidc-client-id")
	case len(f.OIDCRole) == 0:
		return nil, errors.New("--oidc-issuer needs at least one --oidc-role, such as admin=saltern-admins, or nobody would have access")
	}
	groups := map[string][]string{}
	for _, mapping := range f.OIDCRole {
		// The role comes first because a group's name may hold "=", as an LDAP one does.
		role, group, _ := strings.Cut(mapping, "=")
		if role, group = strings.TrimSpace(role), strings.TrimSpace(group); role == "" || group == "" {
			return nil, fmt.Errorf("--oidc-role: %q is not ROLE=GROUP, such as operator=patch-team", mapping)
		}
		groups[role] = append(groups[role], group)
	}
	clientSecret, err := secret(clientSecretVariable)
	if err != nil {
		return nil, err
	}
	provider, err := account.NewProvider(account.ProviderConfig{Name: f.OIDCName, Issuer: f.OIDCIssuer, ClientID: f.OIDCClientID, ClientSecret: clientSecret,
		RedirectURL: public.JoinPath(session.CallbackPath).String(), Scopes: f.OIDCScopes, GroupsClaim: f.OIDCGroupsClaim, Groups: groups, CAFile: f.OIDCCAFile})
	if err != nil {
		return nil, fmt.Errorf("single sign-on: %w", err)
	}
	return provider, nil
}
