package notify

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"net/mail"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/prose"
	"github.com/saltern/saltern/internal/revision"
)

const (
	maxName       = 80
	maxRecipients = 50
	maxFieldBytes = 2000
	maxCABytes    = 64 << 10
	// MinSigningSecret is the shortest secret that a webhook is signed with.
	MinSigningSecret = 16
)

// Channel is how a destination is reached.
type Channel string

// The channels.
const (
	Mail    Channel = "mail"
	Webhook Channel = "webhook"
	Slack   Channel = "slack"
)

// Security is how mail is protected on its way to the server.
type Security string

// The choices. StartTLS never falls back to plain text.
const (
	StartTLS    Security = "starttls"
	ImplicitTLS Security = "tls"
	Plain       Security = "none"
)

// UsualPort is the port that goes with the choice, or 0 if it is not one of them.
func (s Security) UsualPort() int {
	return map[Security]int{StartTLS: 587, ImplicitTLS: 465, Plain: 25}[s]
}

// Settings are the parts of a destination that may be shown.
type Settings struct {
	// Host is the mail server. For a webhook it is taken from the URL.
	Host     string   `json:"host,omitempty" doc:"The mail server. For a webhook it is taken from the URL."`
	Port     int      `json:"port,omitempty" minimum:"1" doc:"Default: 587 for starttls, 465 for tls, 25 for none."`
	Security Security `json:"security,omitempty" doc:"starttls (the default), tls or none."`
	Username string   `json:"username,omitempty"`
	From     string   `json:"from,omitempty"`
	To       []string `json:"to,omitempty"`
	// AllowHTTP permits a webhook URL without TLS.
	AllowHTTP bool `json:"allow_http,omitempty" doc:"Permits a webhook URL without TLS."`
	// CA holds PEM certificates to trust instead of the system's.
	CA string `json:"ca,omitempty" doc:"PEM certificates to trust instead of the system's."`
}

// Secrets go in and never come out. In an update, an empty one keeps what is stored.
type Secrets struct {
	// URL is a secret because many services put their token in it.
	URL           string `json:"url,omitempty" writeOnly:"true"`
	SigningSecret string `json:"signing_secret,omitempty" writeOnly:"true"`
	Password      string `json:"password,omitempty" writeOnly:"true"`
}

// Destination is where messages of some kinds go.
type Destination struct {
	ID       uuid.UUID
	Name     string
	Channel  Channel
	Kinds    []Kind
	Settings Settings
}

// Fields are what an edit can change, besides the secrets, which it keeps unless it gives new ones.
func (d Destination) Fields() revision.Fields {
	s := d.Settings
	return revision.Fields{"Name": d.Name, "Messages": d.Kinds, "Server": s.Host, "Port": s.Port, "Security": s.Security, "User name": s.Username,
		"From": s.From, "To": s.To, "Plain HTTP": s.AllowHTTP, "CA": s.CA}
}

// Draft is a destination to be saved. With a zero ID it is a new one.
type Draft struct {
	Destination
	Secrets Secrets
}

func invalid(format string, args ...any) error {
	return fault.New(fault.Invalid, "bad_destination", format, args...)
}

// complete checks the draft, and fills in the defaults and the secrets that it keeps from stored.
func (d Draft) complete(stored Draft) (Draft, error) {
	d.Name = prose.OneLine(postgres.Text(d.Name))
	d.Settings.CA = strings.TrimSpace(d.Settings.CA)
	texts := append([]string{d.Settings.Host, d.Settings.Username, d.Settings.From, d.Secrets.URL, d.Secrets.SigningSecret, d.Secrets.Password}, d.Settings.To...)
	switch {
	case d.Name == "" || utf8.RuneCountInString(d.Name) > maxName:
		return d, invalid("Give the destination a name of at most %d characters.", maxName)
	case stored.Channel != "" && stored.Channel != d.Channel:
		return d, invalid("A destination's channel cannot change. Add a new destination instead.")
	case slices.ContainsFunc(d.Kinds, func(kind Kind) bool { return !slices.Contains(Kinds(), kind) }):
		return d, invalid("The kinds of message are %v.", Kinds())
	case slices.ContainsFunc(texts, func(text string) bool { return len(text) > maxFieldBytes || postgres.Text(text) != text }):
		return d, invalid("A field may hold at most %d bytes, all of them text.", maxFieldBytes)
	case d.Settings.CA != "" && !isCertificates(d.Settings.CA):
		return d, invalid("The CA must be PEM certificates without a private key, and at most %d KiB.", maxCABytes>>10)
	}
	chosen := d.Kinds
	d.Kinds = slices.DeleteFunc(Kinds(), func(kind Kind) bool { return !slices.Contains(chosen, kind) })
	switch d.Channel {
	case Mail:
		return d.completeMail(stored)
	case Webhook, Slack:
		return d.completeWebhook(stored)
	}
	return d, invalid("The channel must be %s, %s or %s.", Mail, Webhook, Slack)
}

func isCertificates(pem string) bool {
	return len(pem) <= maxCABytes && postgres.Text(pem) == pem && !strings.Contains(pem, "PRIVATE KEY") && x509.NewCertPool().AppendCertsFromPEM([]byte(pem))
}

var hostName = regexp.MustCompile(`^\w[\w.-]{0,252}$`)

func (d Draft) completeMail(stored Draft) (Draft, error) {
	s := &d.Settings
	s.Host, s.From, s.Username, s.AllowHTTP = strings.TrimSpace(s.Host), strings.TrimSpace(s.From), strings.TrimSpace(s.Username), false
	s.Security = cmp.Or(s.Security, StartTLS)
	s.Port = cmp.Or(s.Port, s.Security.UsualPort())
	d.Secrets = Secrets{Password: d.Secrets.Password}
	// Otherwise a stored password could be read by pointing the destination at another server.
	if old := stored.Settings; s.Host == old.Host && s.Port == old.Port && s.Username == old.Username && s.CA == old.CA {
		d.Secrets.Password = cmp.Or(d.Secrets.Password, stored.Secrets.Password)
	}
	_, notAnAddress := netip.ParseAddr(s.Host)
	switch {
	case notAnAddress != nil && !hostName.MatchString(s.Host):
		return d, invalid("Give the mail server's name or address without a port, such as smtp.example.com.")
	case s.Security.UsualPort() == 0:
		return d, invalid("The security must be %s, %s or %s.", StartTLS, ImplicitTLS, Plain)
	case s.Port < 1 || s.Port > 65535:
		return d, invalid("The port must be a number from 1 to 65535.")
	case s.Username != "" && s.Security == Plain:
		return d, invalid("A password is never sent without TLS. Choose STARTTLS or TLS, or leave the user name empty.")
	case s.Username != "" && d.Secrets.Password == "":
		return d, invalid("Give the password. A stored one is kept only for the same server, port, user name and CA.")
	case s.Username == "" && d.Secrets.Password != "":
		return d, invalid("Give the user name that goes with the password.")
	case len(s.To) == 0 || len(s.To) > maxRecipients:
		return d, invalid("Give from 1 to %d recipients.", maxRecipients)
	}
	for _, address := range append([]string{s.From}, s.To...) {
		if !isMailAddress(address) {
			return d, invalid("%q is not a mail address.", postgres.Clip(address, 100))
		}
	}
	return d, nil
}

func isMailAddress(text string) bool {
	_, err := mail.ParseAddress(text)
	return err == nil && len(text) <= maxFieldBytes && postgres.Text(text) == text && !strings.ContainsAny(text, "\r\n")
}

func (d Draft) completeWebhook(stored Draft) (Draft, error) {
	d.Secrets = Secrets{URL: cmp.Or(strings.TrimSpace(d.Secrets.URL), stored.Secrets.URL),
		SigningSecret: cmp.Or(d.Secrets.SigningSecret, stored.Secrets.SigningSecret)}
	address, err := url.Parse(d.Secrets.URL)
	switch secret := d.Secrets.SigningSecret; {
	case err != nil || address.Hostname() == "" || address.Scheme != "https" && address.Scheme != "http":
		return d, invalid("Give the webhook's URL, such as https://hooks.example.com/saltern.")
	case address.User != nil:
		return d, invalid("The URL must not hold a user name or a password.")
	case address.Scheme == "http" && !d.Settings.AllowHTTP:
		return d, invalid("The URL is not https. Allow plain HTTP explicitly if that is what you want.")
	case len(secret) < MinSigningSecret && (secret != "" || d.Channel == Webhook):
		return d, invalid("Give a signing secret of at least %d characters.", MinSigningSecret)
	}
	d.Settings = Settings{Host: address.Host, AllowHTTP: d.Settings.AllowHTTP, CA: d.Settings.CA}
	return d, nil
}

func (s Settings) tlsConfig() *tls.Config {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if s.CA != "" {
		config.RootCAs = x509.NewCertPool()
		config.RootCAs.AppendCertsFromPEM([]byte(s.CA))
	}
	return config
}
