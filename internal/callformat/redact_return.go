package callformat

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
	// whole means that the call asks for a secret by name, as in grains.get db_password.
	whole bool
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
	return Redactor{echoes: strings.NewReplacer(pairs...), packages: listsPackages(c.Function), whole: c.asksForSecretGrain()}
}

func (c Call) asksForSecretGrain() bool {
	return (c.Function == "grains.get" || c.Function == "grains.fetch") &&
		slices.ContainsFunc(append(slices.Clone(c.Args), c.Kwargs["key"]), func(arg any) bool {
			path, _ := arg.(string)
			return slices.ContainsFunc(strings.Split(path, ":"), NamesSecret)
		})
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
		masked, found := findSecrets(v)
		if secrets = append(secrets, found...); kept != masked {
			rest := strings.TrimPrefix(masked, strings.TrimSuffix(kept, RedactedText))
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
// name, the rest of a line after "password=" or the like, what MaskSecrets hides, and the call's own secrets.
func (r Redactor) Value(value any) any {
	if r.whole {
		return redactLeaves(value)
	}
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
			clean[name] = Redactor{echoes: r.echoes, packages: listsPackages(key)}.Value(item)
		case strings.EqualFold(key, "pillar"), !r.packages && !isFlag && item != nil && NamesSecret(key):
			clean[key] = redactLeaves(item)
		case key == "kernelparams":
			// Salt gives the kernel's command line as pairs of name and value.
			clean[key] = redactValue(item)
		default:
			clean[key] = r.Value(item)
		}
	}
	return clean
}

// Text is Value for a text.
func (r Redactor) Text(text string) string {
	lines := strings.Split(MaskSecrets(r.echoes.Replace(text)), "\n")
	return strings.Join(slicex.Map(lines, cutAtSecret), "\n")
}
