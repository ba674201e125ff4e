package salt

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/saltern/saltern/internal/callformat"
)

// EnableClientsLine is the master setting without which Salt 3006 and later refuse every call.
const EnableClientsLine = "netapi_enable_clients: [local, local_async, runner, wheel]"

// Right is one entry of the master's external_auth.
type Right struct {
	// Client is callformat.Local, callformat.Runner or callformat.Wheel.
	Client   callformat.Client
	Function string
	// State is the SLS that a right to state.apply is limited to.
	State string
	// Purpose completes "needed to ...".
	Purpose string
}

// Name describes the right, as in "state.apply patch.apply" or "the runner manage.up".
func (r Right) Name() string {
	switch {
	case r.State != "":
		return r.Function + " " + r.State
	case r.Client == callformat.Runner:
		return "the runner " + r.Function
	case r.Client == callformat.Wheel:
		return "the wheel function " + r.Function
	}
	return r.Function
}

// Section is the key that Line goes under: "*", "@runner" or "@wheel".
func (r Right) Section() string {
	if r.Client == callformat.Local {
		return "*"
	}
	return "@" + string(r.Client)
}

// Line is the YAML list item that grants the right and nothing more.
func (r Right) Line() string {
	if r.State != "" {
		return fmt.Sprintf("- %s: {args: [%s]}", exactPattern(r.Function), exactPattern(r.State))
	}
	return "- " + exactPattern(r.Function)
}

// exactPattern ends in "$" because Salt matches a pattern as a prefix.
func exactPattern(name string) string { return yamlQuote(regexp.QuoteMeta(name) + "$") }

func yamlQuote(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

// RequiredRights lists what the handles that config permits can send, in the order of ExternalAuth.
// The Raw handle adds nothing: what it may run is for the master's owner to grant.
func RequiredRights(config Config) []Right {
	config = config.withDefaults()
	policies := []*policy{readPolicy()}
	if !config.ReadOnly {
		policies = append(policies, scanPolicy(config), applyPolicy(config), killPolicy(), keysPolicy())
	}
	var rights []Right
	add := func(right Right) {
		if right.Function != "" && !slices.Contains(rights, right) {
			rights = append(rights, right)
		}
	}
	for _, p := range policies {
		for _, r := range p.rules {
			add(r.Right)
		}
		for _, e := range p.endpoints {
			add(e.right)
		}
	}
	slices.SortStableFunc(rights, func(a, b Right) int { return strings.Compare(a.Section(), b.Section()) })
	return rights
}

// ExternalAuth returns the master configuration that grants username exactly RequiredRights(config).
func ExternalAuth(eauth, username string, config Config) string {
	lines := []string{EnableClientsLine, "external_auth:", "  " + yamlKey(eauth) + ":"}
	if eauth == "file" {
		lines = append(lines, "    ^filename: /etc/salt/api-users")
	}
	lines = append(lines, "    "+yamlKey(username)+":")
	section := ""
	for _, right := range RequiredRights(config) {
		if right.Section() != section {
			section = right.Section()
			lines = append(lines, "      - "+yamlQuote(section)+":")
		}
		lines = append(lines, "        "+right.Line())
	}
	return strings.Join(lines, "\n") + "\n"
}

var plainYAMLKey = regexp.MustCompile(`^[A-Za-z_][\w-]*$`)

func yamlKey(name string) string {
	if plainYAMLKey.MatchString(name) && !retypedByYAML.MatchString(name) {
		return name
	}
	return fmt.Sprintf("%q", name)
}

// GrantedBy reports whether perms, from a login, grant the right on at least
// some minions. It follows Salt's matching, so a right can be checked without
// a denied call. A pattern that only Python can compile counts as no match.
func (r Right) GrantedBy(perms []any) bool {
	if r.Client == callformat.Local && r.Function == "saltutil.find_job" {
		return true // Salt grants it to every account.
	}
	return slices.ContainsFunc(perms, r.grantedByEntry)
}

func (r Right) grantedByEntry(entry any) bool {
	module, shortName, _ := strings.Cut(r.Function, ".")
	wholeClient := func(key string) bool { return key == r.Section() || key == r.Section()+"s" }
	if pattern, ok := entry.(string); ok {
		if r.Client == callformat.Local {
			return matchesPrefix(pattern, r.Function)
		}
		return wholeClient(pattern) || pattern == "@"+module
	}
	key, conditions, ok := onlyField(entry)
	switch {
	case !ok:
		return false
	case r.Client == callformat.Local:
		return !strings.HasPrefix(key, "@") && r.meets(conditions, r.Function)
	case key == "@"+module:
		return r.meets(conditions, shortName)
	}
	return wholeClient(key) && r.meets(conditions, r.Function)
}

func (r Right) meets(conditions any, function string) bool {
	return slices.ContainsFunc(asList(conditions), func(condition any) bool {
		if pattern, ok := condition.(string); ok {
			return matchesPrefix(pattern, function)
		}
		pattern, limits, ok := onlyField(condition)
		return ok && matchesPrefix(pattern, function) && slices.ContainsFunc(asList(limits), r.withinLimit)
	})
}

func (r Right) withinLimit(limit any) bool {
	fields, ok := limit.(map[string]any)
	args, _ := fields["args"].([]any)
	if r.State == "" || len(args) == 0 {
		return ok
	}
	pattern, _ := args[0].(string)
	return len(args) == 1 && matchesPrefix(pattern, r.State)
}

func matchesPrefix(pattern, text string) bool {
	matched, err := regexp.MatchString("^(?:"+pattern+")", text)
	return err == nil && matched
}

func onlyField(value any) (string, any, bool) {
	fields, _ := value.(map[string]any)
	for key, field := range fields {
		return key, field, len(fields) == 1
	}
	return "", nil, false
}

func asList(value any) []any {
	if list, ok := value.([]any); ok {
		return list
	}
	return []any{value}
}
