// Package changecheck asks a site's change management system whether a change reference may go ahead.
package changecheck

import (
	"crypto/x509"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/prose"
	"github.com/saltern/saltern/internal/revision"
	"github.com/saltern/saltern/internal/slicex"
)

// Placeholder stands for the change reference, in the URL and in a condition's values.
const Placeholder = "{reference}"

const (
	maxURLLength    = 2000
	maxLineLength   = 200
	maxSecretLength = 4000
	maxCABytes      = 64 << 10
	maxConditions   = 20
)

var headerName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9-]{0,99}$`)

// Settings say whom to ask, and what counts as yes. They hold no secret.
type Settings struct {
	Enabled    bool        `json:"enabled" doc:"Whether rollouts need its yes. It can be tried while it is off."`
	URL        string      `json:"url" required:"false" doc:"An https URL to GET, with {reference} in its path or query."`
	Conditions []Condition `json:"conditions" required:"false" doc:"The answer is yes if its status is 200 and its JSON meets them all."`
	Username   string      `json:"username" required:"false" doc:"With it, the secret is the password of basic authentication. Without it or a header, the secret is a bearer token."`
	Header     string      `json:"header" required:"false" doc:"A header to send the secret in instead, as it is."`
	CA         string      `json:"ca" required:"false" doc:"PEM certificates to trust in place of the system's."`
}

// Condition is one thing that the answer must say.
type Condition struct {
	Field  string   `json:"field" doc:"A path into the JSON, parted by dots, such as result.0.state."`
	Values []string `json:"values" doc:"The field must be one of these, in any case. {reference} stands for the change reference."`
}

func (c Condition) String() string { return c.Field + " = " + strings.Join(c.Values, " | ") }

// ParseConditions reads one Condition a line, as its String writes it.
func ParseConditions(text string) ([]Condition, error) {
	var conditions []Condition
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		field, values, found := strings.Cut(line, "=")
		if !found {
			return nil, invalid("%.80q is not a condition. Write it as FIELD = VALUE, or FIELD = VALUE | VALUE.", line)
		}
		conditions = append(conditions, Condition{field, strings.Split(values, "|")})
	}
	return conditions, nil
}

// Fields are what an edit can change.
func (s Settings) Fields() revision.Fields {
	return revision.Fields{"On": s.Enabled, "URL": s.URL, "Conditions": s.Conditions, "User name": s.Username, "Header": s.Header, "Certificates": s.CA}
}

func (s Settings) tidied() Settings {
	s.URL, s.Username, s.Header, s.CA = strings.TrimSpace(s.URL), strings.TrimSpace(s.Username), strings.TrimSpace(s.Header), strings.TrimSpace(s.CA)
	s.Conditions = append([]Condition{}, slicex.Map(s.Conditions, func(c Condition) Condition {
		return Condition{strings.TrimSpace(c.Field), slicex.Map(c.Values, strings.TrimSpace)}
	})...)
	return s
}

func (s Settings) check() error {
	switch {
	case !prose.IsOneLine(s.Username, maxLineLength) || strings.Contains(s.Username, ":"):
		return invalid("The user name is one line of at most %d characters, without a colon.", maxLineLength)
	case s.Header != "" && !headerName.MatchString(s.Header):
		return invalid("%.80q is not the name of a header, such as X-Api-Key.", s.Header)
	case s.Header != "" && s.Username != "":
		return invalid("Give a user name or a header, not both.")
	case s.CA != "" && (len(s.CA) > maxCABytes || strings.ContainsRune(s.CA, 0) || !x509.NewCertPool().AppendCertsFromPEM([]byte(s.CA))):
		return invalid("The authority's certificate must be PEM, from -----BEGIN CERTIFICATE----- on.")
	case strings.Contains(s.CA, "PRIVATE KEY"):
		return invalid("That holds a private key. Paste only the authority's certificate.")
	case len(s.Conditions) > maxConditions:
		return invalid("Give at most %d conditions.", maxConditions)
	}
	for _, condition := range s.Conditions {
		if err := condition.check(); err != nil {
			return err
		}
	}
	if s.URL == "" && !s.Enabled {
		return nil
	}
	return s.checkCall()
}

func (c Condition) check() error {
	switch {
	case slices.Contains(strings.Split(c.Field, "."), "") || strings.Contains(c.Field, "=") || !prose.IsOneLine(c.Field, maxLineLength):
		return invalid("%.80q is not a field. Write a path such as fields.status.name.", c.Field)
	case len(c.Values) == 0 || slices.Contains(c.Values, ""):
		return invalid("The condition on %s has an empty value.", c.Field)
	case strings.Contains(strings.Join(c.Values, ""), "|") || !prose.IsOneLine(strings.Join(c.Values, ""), maxLineLength):
		return invalid("The values for %s are one line of at most %d characters, and none has a |.", c.Field, maxLineLength)
	}
	return nil
}

func (s Settings) checkCall() error {
	address, err := url.Parse(s.URL)
	switch {
	case len(s.URL) > maxURLLength || err != nil || address.Scheme != "https" || address.Hostname() == "" || strings.ContainsAny(s.URL, " #"):
		return invalid("The URL starts with https:// and a host, and has no space or #. %s may stand only in its path or query.", Placeholder)
	case address.User != nil:
		return invalid("Give the user name and the secret in their own fields, not in the URL.")
	case !strings.Contains(s.URL, Placeholder):
		return invalid("Put %s in the URL, where the change reference goes.", Placeholder)
	case len(s.Conditions) == 0:
		// A sign-in page, or an empty list of changes, has the status 200 too.
		return invalid("Give at least one condition. A status of 200 alone is no yes.")
	}
	return nil
}

// Host is where the check, and so the secret, is sent.
func (s Settings) Host() string {
	if address, err := url.Parse(s.URL); err == nil {
		return strings.ToLower(address.Host)
	}
	return ""
}

func invalid(format string, args ...any) error {
	return fault.New(fault.Invalid, "bad_change_check", format, args...)
}
