// Package accounttest runs an OpenID Connect provider for tests.
package accounttest

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"sync"
	"testing"

	"github.com/golang-jwt/jwt/v5"
	"github.com/oauth2-proxy/mockoidc"

	"github.com/saltern/saltern/internal/account"
)

// Provider is mockoidc on loopback.
type Provider struct {
	*mockoidc.MockOIDC
	// Stop takes the provider down before the test ends.
	Stop func()
}

// StartProvider runs a provider until the test ends.
func StartProvider(t testing.TB) Provider {
	t.Helper()
	mock, err := mockoidc.Run()
	if err != nil {
		t.Fatal(err)
	}
	stop := sync.OnceFunc(func() { _ = mock.Server.Close() })
	t.Cleanup(stop)
	return Provider{mock, stop}
}

// Client returns Saltern's side of the provider. It gives roles to the groups admins, operators and viewers.
func (p Provider) Client(t testing.TB, redirectURL string, adjust func(*account.ProviderConfig)) *account.Provider {
	t.Helper()
	config := account.ProviderConfig{Issuer: p.Issuer(), ClientID: p.ClientID, ClientSecret: p.ClientSecret, RedirectURL: redirectURL,
		Groups: map[string][]string{"admin": {"admins"}, "operator": {"operators"}, "viewer": {"viewers"}}}
	if adjust != nil {
		adjust(&config)
	}
	client, err := account.NewProvider(config)
	if err != nil {
		t.Fatal(err)
	}
	return client
}

// Visit opens the provider's sign-in address as person, and returns where it sends the browser.
func (p Provider) Visit(t testing.TB, address string, person Person) *url.URL {
	t.Helper()
	p.QueueUser(person)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, address, nil)
	if err != nil {
		t.Fatal(err)
	}
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	callback, err := response.Location()
	if err != nil {
		t.Fatalf("the provider answered %s: %v", response.Status, err)
	}
	return callback
}

// Claims are what a provider says of someone.
type Claims = map[string]any

// Person is a user at the provider. Token is laid over their ID token's usual claims, and Info over their user info.
type Person struct {
	Subject     string
	Token, Info Claims
}

// Member is a person whose ID token lists groups.
func Member(name string, groups ...string) Person {
	return Person{Subject: "id-of-" + name, Token: Claims{"preferred_username": name, "groups": append([]string{}, groups...)}}
}

// ID implements mockoidc.User.
func (p Person) ID() string { return p.Subject }

// Userinfo implements mockoidc.User.
func (p Person) Userinfo([]string) ([]byte, error) {
	info := Claims{"sub": p.Subject}
	maps.Copy(info, p.Info)
	return json.Marshal(info)
}

// Claims implements mockoidc.User.
func (p Person) Claims(_ []string, usual *mockoidc.IDTokenClaims) (jwt.Claims, error) {
	claims := jwt.MapClaims{"iss": usual.Issuer, "sub": usual.Subject, "aud": usual.Audience, "exp": usual.ExpiresAt, "iat": usual.IssuedAt, "nonce": usual.Nonce}
	maps.Copy(claims, p.Token)
	return claims, nil
}
