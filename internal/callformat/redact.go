package callformat

import (
	"regexp"
	"slices"
	"strings"

	"github.com/saltern/saltern/internal/slicex"
)

// RedactedText stands in for a secret in a Redacted call.
const RedactedText = "[REDACTED]"

// assignment finds "name=" and "name:" anywhere in a text, such as a shell command.
var assignment = regexp.MustCompile(`([\w.-]+)["']?\s*[=:]\s*`)

// Redacted returns a deep copy that is fit for the audit log. It hides the values of
// secret-looking keys at any depth, every value under "pillar", eauth credentials, and what MaskSecrets does.
// A secret that nothing marks as one, such as a bare word in a shell command, stays.
func (c Call) Redacted() Call {
	c.Target = c.Target.Redacted()
	c.Kwargs, c.Options = redactFields(c.Kwargs), redactFields(c.Options)
	for key := range c.Options {
		if isCredential(key) {
			c.Options[key] = RedactedText
		}
	}
	c.Args = redactItems(c.Args)
	// As in shadow.set_password NAME HASH and shadow.gen_password PASSWORD.
	if NamesSecret(c.Function) {
		for i := range c.Args {
			if i > 0 || !strings.HasSuffix(c.Function, ".set_password") {
				c.Args[i] = RedactedText
			}
		}
	}
	return c
}

// ForSaving redacts calls that are to be sent again, and so keeps a target that names no secret.
func ForSaving(calls []Call) []Call {
	return slicex.Map(calls, func(call Call) Call {
		clean := call.Redacted()
		if cutAtSecret(call.Target.Expression) == call.Target.Expression {
			clean.Target = call.Target
		}
		return clean
	})
}

func redactFields(fields map[string]any) map[string]any {
	if fields == nil {
		return nil
	}
	_, login := fields["eauth"]
	clean := make(map[string]any, len(fields))
	for key, value := range fields {
		switch {
		case NamesSecret(key), login && isCredential(key):
			clean[key] = RedactedText
		case strings.EqualFold(key, "pillar"):
			clean[key] = redactLeaves(value)
		default:
			clean[key] = redactValue(value)
		}
	}
	return clean
}

func redactItems(items []any) []any {
	clean := slices.Clone(items)
	for i, item := range items {
		clean[i] = redactValue(item)
		// As in grains.setval db_password VALUE.
		if i > 0 {
			if name, _ := items[i-1].(string); !strings.ContainsAny(name, " =/") && NamesSecret(name) {
				clean[i] = RedactedText
			}
		}
	}
	return clean
}

func redactValue(value any) any {
	switch v := value.(type) {
	case map[string]any:
		return redactFields(v)
	case []any:
		return redactItems(v)
	case string:
		return cutAtSecret(MaskSecrets(v))
	}
	return value
}

// cutAtSecret drops all that follows "password=" or the like, as where the secret ends is anyone's guess.
func cutAtSecret(text string) string {
	if !strings.ContainsAny(text, "=:") || !mayNameSecret(text) {
		return text
	}
	for _, match := range assignment.FindAllStringSubmatchIndex(text, -1) {
		if name := text[match[2]:match[3]]; NamesSecret(name) || name == "pillar" {
			return text[:match[1]] + RedactedText
		}
	}
	return text
}

// redactLeaves keeps the keys, which say what was set.
func redactLeaves(value any) any {
	fields, isMapping := value.(map[string]any)
	if !isMapping {
		return RedactedText
	}
	clean := make(map[string]any, len(fields))
	for key, item := range fields {
		clean[key] = redactLeaves(item)
	}
	return clean
}

// dataTerm is a pillar or grain matcher of a compound target: its letter, and its path and value.
var dataTerm = regexp.MustCompile(`(^|[\s(])([IJGP])(.?@)(\S*)`)

// firstKey is what a pillar matcher begins with.
var firstKey = regexp.MustCompile(`^[\w.-]*`)

// Redacted keeps only the first key of each pillar match, as the rest is pillar data, and no value of a secret grain.
func (t Target) Redacted() Target {
	t.IDs = slices.Clone(t.IDs)
	pillar := func(match string) string { return firstKey.FindString(match) + ":" + RedactedText }
	switch {
	case strings.HasPrefix(t.Type, "pillar"):
		t.Expression = pillar(t.Expression)
	case strings.HasPrefix(t.Type, "grain"):
		t.Expression = cutAtSecret(t.Expression)
	case strings.HasPrefix(t.Type, "compound"):
		t.Expression = dataTerm.ReplaceAllStringFunc(t.Expression, func(term string) string {
			part := dataTerm.FindStringSubmatch(term)
			if part[2] == "I" || part[2] == "J" {
				return part[1] + part[2] + part[3] + pillar(part[4])
			}
			return cutAtSecret(term)
		})
	}
	return t
}
