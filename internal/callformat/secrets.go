package callformat

import (
	"regexp"
	"strings"

	"github.com/saltern/saltern/internal/prose"
)

const secretWords = `(passw(or)?d|passphrase|secret|token|authorization|credential|` +
	`(api|private|secret|access|licen[cs]e|activation|encryption|signing)[_-]?key|(^|[_.:-])(pw|pwd|pass|psk)$)`

var (
	secretName   = regexp.MustCompile(`(?i)` + secretWords)
	secretEnding = regexp.MustCompile(`(?i)` + secretWords + `$`)
)

// NamesSecret reports whether a grain, a field or an option of that name is taken to hold a secret.
func NamesSecret(name string) bool { return mayNameSecret(name) && secretName.MatchString(name) }

// EndsInSecret is NamesSecret for Saltern's own fields, where "token_url" holds no secret and must stay on record.
func EndsInSecret(name string) bool { return mayNameSecret(name) && secretEnding.MatchString(name) }

// mayNameSecret spares most text the regular expressions.
func mayNameSecret(text string) bool {
	return prose.ContainsAny(strings.ToLower(text), "pass", "pw", "psk", "secret", "token", "key", "authorization", "credential", "pillar")
}

// shape is a secret that can be told by its look. It is the pattern's first group, and one of hints is in every match.
type shape struct {
	pattern *regexp.Regexp
	hints   []string
}

// optionValue is an option's value, quoted or bare.
const optionValue = `("[^"\n]*"|'[^'\n]*'|[^\s'"-]\S*)`

var shapes = []shape{
	// A key that was cut short has no last line.
	{regexp.MustCompile(`(?s)(-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----.*?(?:-----END [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----|$))`), []string{"PRIVATE KEY"}},
	// A password's hash, as in /etc/shadow or htpasswd.
	{regexp.MustCompile(`(\$(?:[1567y]|gy|2[abxy]|apr1|argon2(?:i|d|id))\$[\w./$=,+]{16,})`), []string{"$1$", "$2", "$5$", "$6$", "$7$", "y$", "$a"}},
	{regexp.MustCompile(`://[^\s/:@]*:([^\s/]+)@`), []string{"://"}},
	{regexp.MustCompile(`(?i)(?:^|\s)--?(?:[\w-]*(?:passw(?:or)?d|passphrase|secret|token|(?:api|access|activation)[_-]?key)|pass|pwd?)[ \t]+` + optionValue),
		[]string{"pass", "pw", "secret", "token", "key", "Pass", "Secret", "Token", "Key"}},
	{regexp.MustCompile(`\b(?:mysql\w*|mariadb[\w-]*)\b[^\n|;&]*?[ \t]-p` + optionValue), []string{"mysql", "mariadb"}},
	{regexp.MustCompile(`\bsshpass[ \t]+-p[ \t]*` + optionValue), []string{"sshpass"}},
	{regexp.MustCompile(`\bcurl\b[^\n|;]*?[ \t](?:-u|--user)[ \t=]*['"]?[^\s:]*:([^\s'"]+)`), []string{"curl"}},
	{regexp.MustCompile(`\bBearer ([\w.~+/=-]{16,})`), []string{"Bearer "}},
	// The tokens of GitHub, GitLab, Slack and Vault, an AWS key's id, and a JSON web token.
	{regexp.MustCompile(`\b((?:gh[opsur]_|github_pat_|glpat-|xox[abeprs]-|hv[sb]\.)[\w-]{20,}|A[KS]IA[A-Z0-9]{16}\b|eyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]+)`),
		[]string{"gho_", "ghp_", "ghs_", "ghu_", "ghr_", "github_pat_", "glpat-", "xox", "hvs.", "hvb.", "AKIA", "ASIA", "eyJ"}},
}

// MaskSecrets hides the secrets in a text that can be told by their look: private keys, hashes of
// passwords, well-known tokens, and passwords in URLs and on command lines. The rest stays.
func MaskSecrets(text string) string {
	masked, _ := findSecrets(text)
	return masked
}

func findSecrets(text string) (masked string, secrets []string) {
	for _, shape := range shapes {
		if !prose.ContainsAny(text, shape.hints...) {
			continue
		}
		var kept []string
		from := 0
		for _, match := range shape.pattern.FindAllStringSubmatchIndex(text, -1) {
			kept, secrets = append(kept, text[from:match[2]]), append(secrets, strings.Trim(text[match[2]:match[3]], `'"`))
			from = match[3]
		}
		text = strings.Join(append(kept, text[from:]), RedactedText)
	}
	return text, secrets
}

// RedactGrains returns a copy of a minion's grains without their secrets.
func RedactGrains(grains map[string]any) map[string]any {
	return Call{}.Redactor().fields(grains)
}
