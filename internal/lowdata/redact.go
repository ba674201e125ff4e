package lowdata

import (
	"regexp"
	"slices"
	"strings"
)

// RedactedText stands in for a secret in a Redacted call.
const RedactedText = "[REDACTED]"

var (
	secretName = regexp.MustCompile(`(?i)passw(or)?d|passphrase|secret|token|api[_-]?key|authorization|private[_-]?key|(^|[_.:-])(pw|pwd|pass)$`)
	// assignment finds "name=" and "name:" anywhere in a text, such as a shell command.
	assignment = regexp.MustCompile(`([\w.-]+)["']?\s*[=:]\s*`)
)

// Redacted returns a deep copy that is fit for the audit log. It hides the values of
// secret-looking keys at any depth, every value under "pillar", and eauth credentials.
// A secret that nothing marks as one, such as a bare word in a shell command, stays.
func (c Call) Redacted() Call {
	c.Target.IDs = slices.Clone(c.Target.IDs)
	c.Kwargs, c.Options = redactFields(c.Kwargs), redactFields(c.Options)
	for key := range c.Options {
		if isCredential(key) {
			c.Options[key] = RedactedText
		}
	}
	c.Args = redactItems(c.Args)
	// As in shadow.set_password NAME HASH and shadow.gen_password PASSWORD.
	if secretName.MatchString(c.Function) {
		for i := range c.Args {
			if i > 0 || !strings.HasSuffix(c.Function, ".set_password") {
				c.Args[i] = RedactedText
			}
		}
	}
	return c
}

func redactFields(fields map[string]any) map[string]any {
	if fields == nil {
		return nil
	}
	_, login := fields["eauth"]
	clean := make(map[string]any, len(fields))
	for key, value := range fields {
		switch {
		case secretName.MatchString(key), login && isCredential(key):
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
			if name, _ := items[i-1].(string); !strings.ContainsAny(name, " =/") && secretName.MatchString(name) {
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
		// Where a secret ends within a text is anyone's guess, so all the rest goes.
		for _, match := range assignment.FindAllStringSubmatchIndex(v, -1) {
			if name := v[match[2]:match[3]]; secretName.MatchString(name) || name == "pillar" {
				return v[:match[1]] + RedactedText
			}
		}
	}
	return value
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
