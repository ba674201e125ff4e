package notify

import (
	"cmp"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/saltern/saltern/internal/postgres"
)

var (
	hostName = regexp.MustCompile(`^\w[\w.-]{0,252}$`)
	// addressLiteral is how a host without a name greets.
	addressLiteral = regexp.MustCompile(`^\[(IPv6:)?[\da-fA-F.:]{2,45}\]$`)
)

func (d Draft) completeMail(stored Draft) (Draft, error) {
	s := &d.Settings
	for _, text := range []*string{&s.Host, &s.From, &s.Username, &s.Greeting, &s.TokenURL, &s.ClientID, &s.Scope} {
		*text = strings.TrimSpace(*text)
	}
	s.Security, s.AllowHTTP = cmp.Or(s.Security, StartTLS), false
	s.Port = cmp.Or(s.Port, s.Security.UsualPort())
	_, notAnAddress := netip.ParseAddr(s.Host)
	recipients, badRecipients := ParseRecipients(s.To)
	switch {
	case notAnAddress != nil && !hostName.MatchString(s.Host):
		return d, invalid("Give the mail server's name or address without a port, such as smtp.example.com.")
	case s.Security.UsualPort() == 0:
		return d, invalid("The security must be %s, %s or %s.", StartTLS, ImplicitTLS, Plain)
	case s.Port < 1 || s.Port > 65535:
		return d, invalid("The port must be a number from 1 to 65535.")
	case s.Greeting != "" && !hostName.MatchString(s.Greeting) && !addressLiteral.MatchString(s.Greeting):
		return d, invalid("The greeting name is a host's full name, such as patch.example.com.")
	case !isMailAddress(s.From):
		return d, invalid("%q is not a mail address.", postgres.Clip(s.From, 100))
	case badRecipients != nil:
		return d, invalid("%s", badRecipients)
	case s.Username != "" && s.Security == Plain:
		return d, invalid("A password or token is never sent without TLS. Choose STARTTLS or TLS, or leave the user name empty.")
	}
	s.To = recipients
	// Otherwise a stored secret could be read by pointing the destination at another server.
	if old := stored.Settings; s.Host != old.Host || s.Port != old.Port || s.Username != old.Username || s.CA != old.CA {
		stored.Secrets = Secrets{}
	}
	if s.Auth == XOAuth2 {
		return d.completeOAuth(stored)
	}
	s.TokenURL, s.ClientID, s.Scope = "", "", ""
	d.Secrets = Secrets{Password: cmp.Or(d.Secrets.Password, stored.Secrets.Password)}
	switch {
	case s.Auth != "" && !slices.Contains(PasswordAuths(), s.Auth):
		return d, invalid("The ways to sign in are %v.", append(PasswordAuths(), XOAuth2))
	case s.Username != "" && d.Secrets.Password == "":
		return d, invalid("Give the password. A stored one is kept only for the same server, port, user name and CA.")
	case s.Username == "" && d.Secrets.Password != "":
		return d, invalid("Give the user name that goes with the password.")
	}
	return d, nil
}

func (d Draft) completeOAuth(stored Draft) (Draft, error) {
	s := &d.Settings
	s.Scope = cmp.Or(s.Scope, MicrosoftScope)
	d.Secrets = Secrets{ClientSecret: d.Secrets.ClientSecret}
	if old := stored.Settings; s.TokenURL == old.TokenURL && s.ClientID == old.ClientID && s.Scope == old.Scope {
		d.Secrets.ClientSecret = cmp.Or(d.Secrets.ClientSecret, stored.Secrets.ClientSecret)
	}
	switch address, err := url.Parse(s.TokenURL); {
	case s.Username == "":
		return d, invalid("Give the address of the mailbox that sends as the user name.")
	case err != nil || address.Scheme != "https" || address.Hostname() == "" || address.User != nil:
		return d, invalid("Give the token URL, such as https://login.microsoftonline.com/TENANT-ID/oauth2/v2.0/token. It must be https.")
	case s.ClientID == "":
		return d, invalid("Give the client id.")
	case d.Secrets.ClientSecret == "":
		return d, invalid("Give the client secret. A stored one is kept only while the server, port, user name, CA, token URL, client id and scope stay the same.")
	}
	return d, nil
}
