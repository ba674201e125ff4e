package lowdata

import (
	"cmp"
	"slices"
	"strings"

	"github.com/saltern/saltern/internal/slicex"
)

const (
	// shortestEcho keeps a pillar value such as "web" from blotting out half of a return.
	shortestEcho = 6
	// formulaPillar holds a patch plan, whose package names are the point of its return.
	formulaPillar = "saltern"
	stateKeyMark  = "_|-"
)

// Redactor hides secrets in what one call returned.
type Redactor struct {
	echoes   *strings.Replacer
	packages bool
}

// Redactor returns the redactor for the call's returns. The call must not have been redacted.
func (c Call) Redactor() Redactor {
	redacted := c.Redacted()
	secrets := appendRemoved(appendRemoved(nil, c.Args, redacted.Args), c.Kwargs, redacted.Kwargs)
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, secret := range secrets {
		if len(secret) >= shortestEcho {
			pairs = append(pairs, secret, RedactedText)
		}
	}
	return Redactor{strings.NewReplacer(pairs...), listsPackages(c.Function)}
}

// listsPackages spots functions and states whose keys are package names, such as "passwd".
func listsPackages(function string) bool {
	module, _, _ := strings.Cut(strings.Replace(function, stateKeyMark, ".", 1), ".")
	return module == "pkg" || module == "patchreport" || module == formulaPillar
}

// appendRemoved adds the texts that are in original and not in its redacted copy.
func appendRemoved(secrets []string, original, redacted any) []string {
	switch v := original.(type) {
	case string:
		kept, _ := redacted.(string)
		if kept != v {
			rest := strings.TrimPrefix(v, strings.TrimSuffix(kept, RedactedText))
			first, _, _ := strings.Cut(rest, " ")
			secrets = append(secrets, rest, strings.Trim(first, `'";`))
		}
	case []any:
		kept, _ := redacted.([]any)
		for i, item := range v {
			var counterpart any
			if i < len(kept) {
				counterpart = kept[i]
			}
			secrets = appendRemoved(secrets, item, counterpart)
		}
	case map[string]any:
		kept, _ := redacted.(map[string]any)
		for key, item := range v {
			if key != formulaPillar {
				secrets = appendRemoved(secrets, item, kept[key])
			}
		}
	}
	return secrets
}

// Value returns a copy of decoded JSON without the values under "pillar" or a secret-looking
// name, the rest of a line after "password=" or the like, and the call's own secrets.
func (r Redactor) Value(value any) any {
	switch v := value.(type) {
	case string:
		return r.Text(v)
	case []any:
		return slicex.Map(v, r.Value)
	case map[string]any:
		return r.fields(v)
	}
	return value
}

func (r Redactor) fields(fields map[string]any) map[string]any {
	clean := make(map[string]any, len(fields))
	for key, item := range fields {
		_, isFlag := item.(bool)
		switch {
		case strings.Contains(key, stateKeyMark):
			// The key holds the state's name, which can be a whole command line.
			parts := strings.Split(key, stateKeyMark)
			for i := range parts {
				parts[i] = r.Text(parts[i])
			}
			name := strings.Join(parts, stateKeyMark)
			for clean[name] != nil {
				name = strings.Replace(name, stateKeyMark, stateKeyMark+" ", 1)
			}
			clean[name] = Redactor{r.echoes, listsPackages(key)}.Value(item)
		case strings.EqualFold(key, "pillar"), !r.packages && !isFlag && item != nil && secretName.MatchString(key):
			clean[key] = redactLeaves(item)
		default:
			clean[key] = r.Value(item)
		}
	}
	return clean
}

// Text is Value for a text.
func (r Redactor) Text(text string) string {
	lines := strings.Split(r.echoes.Replace(text), "\n")
	for i, line := range lines {
		if mayNameSecret(line) {
			lines[i], _ = redactValue(line).(string)
		}
	}
	return strings.Join(lines, "\n")
}

// mayNameSecret spares most lines of a large return the regular expressions.
func mayNameSecret(line string) bool {
	if !strings.ContainsAny(line, "=:") {
		return false
	}
	lower := strings.ToLower(line)
	return slices.ContainsFunc([]string{"pass", "pw", "secret", "token", "key", "authorization", "pillar"},
		func(part string) bool { return strings.Contains(lower, part) })
}
