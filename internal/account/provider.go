package account

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/postgres"
)

const (
	providerTimeout = 10 * time.Second
	maxProviderText = 300
)

// ProviderConfig describes an OpenID Connect provider.
type ProviderConfig struct {
	// Name is what the sign-in button calls it.
	Name                           string
	Issuer, ClientID, ClientSecret string
	// RedirectURL is the console's callback, as the provider knows it.
	RedirectURL string
	// Scopes are asked for besides "openid".
	Scopes []string
	// GroupsClaim names the claim that lists a user's groups. Dots reach into nested objects.
	GroupsClaim string
	// Groups holds, for each role, the groups whose members get it.
	Groups map[string][]string
	// CAFile, if set, holds the only authorities trusted for the provider.
	CAFile string
}

// Provider signs people in with the code flow. It reads the provider's settings
// and keys at each sign-in, so an outage or a new key needs no restart.
type Provider struct {
	config ProviderConfig
	client *http.Client
}

// NewProvider checks a configuration, without contacting the provider.
func NewProvider(config ProviderConfig) (*Provider, error) {
	if !isProtected(config.Issuer) {
		return nil, errors.New("the issuer must be an https URL, such as https://sso.example.com/realms/main")
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	if config.CAFile != "" {
		authorities, err := os.ReadFile(config.CAFile)
		if err != nil {
			return nil, fmt.Errorf("read the provider's CA file: %w", err)
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, fmt.Errorf("%s holds no PEM certificate", config.CAFile)
		}
	}
	config.GroupsClaim, config.Name = cmp.Or(config.GroupsClaim, "groups"), cmp.Or(config.Name, "single sign-on")
	config.Scopes = append([]string{oidc.ScopeOpenID}, slices.DeleteFunc(slices.Clone(config.Scopes), func(scope string) bool { return scope == oidc.ScopeOpenID || scope == "" })...)
	return &Provider{config, &http.Client{Transport: protectedOnly{transport}, Timeout: providerTimeout}}, nil
}

// Name is what to call the provider.
func (p *Provider) Name() string { return p.config.Name }

// isProtected reports whether nobody on the network can read requests to address.
func isProtected(address string) bool {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host == "" {
		return false
	}
	ip, _ := netip.ParseAddr(parsed.Hostname()) // a name gives the zero address
	return parsed.Scheme == "https" || parsed.Scheme == "http" && (ip.IsLoopback() || parsed.Hostname() == "localhost")
}

// protectedOnly keeps secrets and signing keys off plain HTTP, wherever the provider points.
type protectedOnly struct{ http.RoundTripper }

func (t protectedOnly) RoundTrip(request *http.Request) (*http.Response, error) {
	if !isProtected(request.URL.String()) {
		return nil, errors.New("the provider named an endpoint that is not https")
	}
	return t.RoundTripper.RoundTrip(request)
}

// Challenge holds the secrets of one sign-in. The browser that started it keeps them until it comes back.
type Challenge struct {
	State, Nonce, Verifier string
}

// Begin returns the address at the provider to send a browser to.
func (p *Provider) Begin(ctx context.Context) (string, Challenge, error) {
	_, client, err := p.discover(oidc.ClientContext(ctx, p.client))
	if err != nil {
		return "", Challenge{}, err
	}
	challenge := Challenge{rand.Text(), rand.Text(), oauth2.GenerateVerifier()}
	return client.AuthCodeURL(challenge.State, oidc.Nonce(challenge.Nonce), oauth2.S256ChallengeOption(challenge.Verifier)), challenge, nil
}

func (p *Provider) discover(ctx context.Context) (*oidc.Provider, *oauth2.Config, error) {
	provider, err := oidc.NewProvider(ctx, p.config.Issuer)
	if err != nil {
		return nil, nil, providerDown(fmt.Errorf("read the provider's settings: %w", err))
	}
	client := &oauth2.Config{ClientID: p.config.ClientID, ClientSecret: p.config.ClientSecret,
		Endpoint: provider.Endpoint(), RedirectURL: p.config.RedirectURL, Scopes: p.config.Scopes}
	if client.ClientSecret == "" {
		client.Endpoint.AuthStyle = oauth2.AuthStyleInParams
	}
	return provider, client, nil
}

// identify turns the query of a callback into a verified identity.
func (p *Provider) identify(ctx context.Context, challenge Challenge, reply url.Values) (identity, error) {
	if challenge.State == "" || challenge.State != reply.Get("state") {
		return identity{}, signInFailed(nil, "This sign-in was not started in this browser, or took too long. Start again.")
	}
	if code := reply.Get("error"); code != "" {
		return identity{}, signInFailed(nil, "The identity provider refused the sign-in: %s",
			postgres.Clip(cmp.Or(reply.Get("error_description"), code), maxProviderText))
	}
	ctx = oidc.ClientContext(ctx, p.client)
	provider, client, err := p.discover(ctx)
	if err != nil {
		return identity{}, err
	}
	tokens, err := client.Exchange(ctx, reply.Get("code"), oauth2.VerifierOption(challenge.Verifier))
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		// Its text is left out, as some providers quote the secret that they were sent.
		return identity{}, signInFailed(nil, "The identity provider would not complete the sign-in (%s). If this repeats, check Saltern's client id and secret.",
			postgres.Clip(cmp.Or(refusal.ErrorCode, refusal.Response.Status), maxProviderText))
	}
	if err != nil {
		return identity{}, providerDown(fmt.Errorf("exchange the code: %w", err))
	}
	raw, _ := tokens.Extra("id_token").(string)
	token, err := provider.VerifierContext(ctx, &oidc.Config{ClientID: p.config.ClientID}).Verify(ctx, raw)
	var claims map[string]any
	if err == nil {
		err = token.Claims(&claims)
	}
	if err == nil && (token.Nonce == "" || token.Nonce != challenge.Nonce) {
		err = errors.New("the ID token has the nonce of another sign-in")
	}
	if err == nil {
		err = checkText("The subject", token.Subject, 1, 255)
	}
	if err != nil {
		return identity{}, signInFailed(err, "The identity provider's answer could not be verified. The server log has the details.")
	}
	found := identity{token.Subject, claims}
	if _, listed := found.groups(p.config.GroupsClaim); listed || found.withholds(p.config.GroupsClaim) || provider.UserInfoEndpoint() == "" {
		return found, nil
	}
	return found, found.addUserInfo(ctx, provider, tokens)
}

func providerDown(cause error) error {
	failure := fault.New(fault.Unavailable, "sso_unavailable", "The identity provider is not answering as it should. The server log has the details.")
	failure.Cause = cause
	return failure
}

func signInFailed(cause error, format string, args ...any) error {
	failure := fault.New(fault.Unauthenticated, "sso_failed", format, args...)
	failure.Cause = cause
	return failure
}
