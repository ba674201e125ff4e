package notify

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/prose"
	"github.com/saltern/saltern/internal/revision"
	"github.com/saltern/saltern/internal/slicex"
)

const (
	maxName       = 80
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
	Teams   Channel = "teams"
)

// Channels lists them all.
func Channels() []Channel { return []Channel{Mail, Slack, Teams, Webhook} }

// ForPeople reports whether people read the channel, and so want digests unless they say otherwise.
func (c Channel) ForPeople() bool { return c != Webhook }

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
	Auth     Auth     `json:"auth,omitempty" doc:"xoauth2, or for a password plain, login, scram-sha-256, scram-sha-1, cram-md5 or ntlm. Default: the first of the latter that the server offers."`
	TokenURL string   `json:"token_url,omitempty" doc:"For xoauth2: where the client credentials grant is asked for."`
	ClientID string   `json:"client_id,omitempty" doc:"For xoauth2."`
	Scope    string   `json:"scope,omitempty" doc:"For xoauth2. Default: that of Microsoft 365."`
	Greeting string   `json:"greeting,omitempty" doc:"The name to greet the mail server with. Default: the public URL's host, or else the sender's domain."`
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
	ClientSecret  string `json:"client_secret,omitempty" writeOnly:"true"`
}

// Destination is where messages of some kinds go.
type Destination struct {
	ID       uuid.UUID
	Name     string
	Channel  Channel
	Kinds    []Kind
	Settings Settings
	// GroupIDs limit it to messages about their members. Without any, it hears of the whole fleet and the site.
	GroupIDs []int64
	// Digest has a burst of messages of one kind sent as one.
	Digest bool
	// Unreadable says that its secrets were stored under another key. It sends nothing until they are entered again.
	Unreadable bool
}

// Fields are what an edit can change, besides the secrets, which it keeps unless it gives new ones.
func (d Destination) Fields() revision.Fields {
	s := d.Settings
	return revision.Fields{"Name": d.Name, "Messages": d.Kinds, "Server": s.Host, "Port": s.Port, "Security": s.Security, "User name": s.Username,
		"From": s.From, "To": s.To, "Plain HTTP": s.AllowHTTP, "CA": s.CA,
		"Sign in with": s.Auth, "Token URL": s.TokenURL, "Client id": s.ClientID, "Scope": s.Scope, "Greeting name": s.Greeting,
		revision.Groups: d.GroupIDs, "Digests": d.Digest}
}

// Draft is a destination to be saved. With a zero ID it is a new one.
type Draft struct {
	Destination
	Secrets Secrets
	// KeepGroups and KeepDigest are for a client that does not know of these, and so must not undo them.
	// A new destination then gets their defaults.
	KeepGroups, KeepDigest bool
	// accessToken lasts for one exchange with a mail server.
	accessToken string
}

func invalid(format string, args ...any) error {
	return fault.New(fault.Invalid, "bad_destination", format, args...)
}

// complete checks the draft, and fills in the defaults and the secrets that it keeps from stored.
func (d Draft) complete(stored Draft) (Draft, error) {
	d.Name = prose.OneLine(postgres.Text(d.Name))
	d.Settings.CA = strings.TrimSpace(d.Settings.CA)
	d.Unreadable = false
	texts := []string{d.Settings.Host, d.Settings.Username, d.Settings.From, d.Settings.TokenURL, d.Settings.ClientID, d.Settings.Scope,
		d.Secrets.URL, d.Secrets.SigningSecret, d.Secrets.Password, d.Secrets.ClientSecret}
	switch {
	case d.Name == "" || utf8.RuneCountInString(d.Name) > maxName:
		return d, invalid("Give the destination a name of at most %d characters.", maxName)
	case stored.Channel != "" && stored.Channel != d.Channel:
		return d, invalid("A destination's channel cannot change. Add a new destination instead.")
	case slices.ContainsFunc(d.Kinds, func(kind Kind) bool { return !slices.Contains(Kinds(), kind) }):
		return d, invalid("The kinds of message are %v.", Kinds())
	case slices.ContainsFunc(texts, func(text string) bool { return len(text) > maxFieldBytes || postgres.Text(text) != text }):
		return d, invalid("A field may hold at most %d bytes, all of them text.", maxFieldBytes)
	case stored.Unreadable && d.Secrets == (Secrets{}) && (d.Channel != Mail || d.Settings.Username != ""):
		return d, invalid("The stored secrets cannot be read with this console's secret key. Enter them again.")
	case d.Settings.CA != "" && !isCertificates(d.Settings.CA):
		return d, invalid("The CA must be PEM certificates without a private key, and at most %d KiB.", maxCABytes>>10)
	}
	chosen := d.Kinds
	d.Kinds = slices.DeleteFunc(Kinds(), func(kind Kind) bool { return !slices.Contains(chosen, kind) })
	if d.KeepGroups {
		d.GroupIDs = stored.GroupIDs
	}
	d.GroupIDs = append([]int64{}, slicex.Union(d.GroupIDs)...)
	if d.KeepDigest {
		d.Digest = stored.Digest || stored.Channel == "" && d.Channel.ForPeople()
	}
	switch d.Channel {
	case Mail:
		return d.completeMail(stored)
	case Webhook, Slack, Teams:
		return d.completeWebhook(stored)
	}
	return d, invalid("The channels are %v.", Channels())
}

func isCertificates(pem string) bool {
	return len(pem) <= maxCABytes && postgres.Text(pem) == pem && !strings.Contains(pem, "PRIVATE KEY") && x509.NewCertPool().AppendCertsFromPEM([]byte(pem))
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
