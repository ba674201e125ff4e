package notify

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/wneessen/go-mail/smtp"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
)

// Auth is a way to sign in to a mail server. The empty one is the first of PasswordAuths that the server offers.
type Auth string

// XOAuth2 signs in with a token that OAuth's client credentials grant gives.
const XOAuth2 Auth = "xoauth2"

// MicrosoftScope is the default scope of that token, which Microsoft 365 wants.
const MicrosoftScope = "https://outlook.office365.com/.default"

// PasswordAuths lists the ways that use a password, best first. Under TLS the plain ones are safe, and
// they work with any store of passwords. Servers often offer the others without being able to check them.
func PasswordAuths() []Auth {
	return []Auth{"plain", "login", "scram-sha-256", "scram-sha-1", "cram-md5", "ntlm"}
}

func (d Draft) chooseAuth(offered []string) (smtp.Auth, error) {
	s, password := d.Settings, d.Secrets.Password
	wanted := PasswordAuths()
	if s.Auth != "" {
		wanted = []Auth{s.Auth}
	}
	for _, auth := range wanted {
		if slices.Contains(offered, string(auth)) {
			return map[Auth]smtp.Auth{
				"plain": smtp.PlainAuth("", s.Username, password, s.Host, false), "login": smtp.LoginAuth(s.Username, password, s.Host, false),
				"scram-sha-256": smtp.ScramSHA256Auth(s.Username, password), "scram-sha-1": smtp.ScramSHA1Auth(s.Username, password),
				"cram-md5": smtp.CRAMMD5Auth(s.Username, password), "ntlm": smtp.NTLMAuth(s.Username, password, ""),
				XOAuth2: smtp.XOAuth2Auth(s.Username, d.accessToken),
			}[auth], nil
		}
	}
	if len(offered) == 0 {
		return nil, fmt.Errorf("%s offers no way to sign in. Leave the user name empty, or use the port for submission", s.server())
	}
	return nil, fmt.Errorf("%s offers only %s to sign in with. Change how the destination signs in", s.server(), strings.ToUpper(strings.Join(offered, ", ")))
}

func (d Draft) fetchToken(ctx context.Context) (string, error) {
	s := d.Settings
	config := clientcredentials.Config{ClientID: s.ClientID, ClientSecret: d.Secrets.ClientSecret, TokenURL: s.TokenURL, Scopes: strings.Fields(s.Scope)}
	// A redirect would take the client secret elsewhere.
	client := &http.Client{Transport: s.transport(), CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	token, err := config.Token(context.WithValue(ctx, oauth2.HTTPClient, client))
	if err == nil {
		return token.AccessToken, nil
	}
	address, _ := url.Parse(s.TokenURL) // it was checked when it was saved
	refusal, answered := errors.AsType[*oauth2.RetrieveError](err)
	switch {
	case !answered:
		return "", fmt.Errorf("no token could be had, as %w", Draft{Destination: Destination{Settings: Settings{Host: address.Host}}}.explain(ctx, "", err))
	case refusal.ErrorCode == "":
		// The body is not shown, so that a destination cannot be used to look at other services.
		return "", fmt.Errorf("%s gave no token, and answered %s. Check the token URL", address.Host, statusOf(refusal.Response))
	}
	return "", fmt.Errorf("%s gave no token (%s). Check the client id, its secret and the scope. %s", address.Host, refusal.ErrorCode, refusal.ErrorDescription)
}
