package salt

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/saltern/saltern/internal/callformat"
	"github.com/saltern/saltern/internal/prose"
)

// policy is everything that one handle may send.
type policy struct {
	endpoints []endpoint
	rules     []rule
	// otherwise, if set, judges every lowstate in place of the rules.
	otherwise func(lowstate) error
}

// endpoint is a URL other than POST /. None changes anything on a minion.
type endpoint struct {
	method, path string
	// withID permits one more path segment.
	withID bool
	right  Right
}

// rule permits one function, with only the arguments that it lists.
type rule struct {
	Right
	// params are in the function's own order, after the SLS if there is one.
	params []param
	writes bool
	// needsClearance marks the real apply, the hooks and the reboot.
	needsClearance bool
}

type param struct {
	name       string
	valid      func(any) bool
	want       string
	required   bool
	positional bool
}

// permit is what a policy learned about a request that it passed.
type permit struct {
	right  Right
	target string
	// repeatable says that running the request twice does no harm.
	repeatable      bool
	waitsForMinions bool
}

// check returns a permit, or an *Error of Refused.
func (p *policy) check(ctx context.Context, req request) (permit, error) {
	if req.method != http.MethodPost || req.path != "/" {
		return p.checkEndpoint(req)
	}
	low, err := parseLowstate(req.body)
	if err != nil {
		return permit{}, err
	}
	granted := permit{waitsForMinions: low.client == callformat.Local, target: fmt.Sprintf("%s %q", low.targetType, low.target)}
	if p.otherwise != nil {
		granted.right = Right{Client: family(low.client), Function: low.function}
		// An ACL may permit the same function with other arguments.
		granted.target += fmt.Sprintf(" %q %q", low.args, low.kwargs)
		return granted, p.otherwise(low)
	}
	matched, err := p.match(low)
	if err != nil {
		return permit{}, err
	}
	if matched.needsClearance && !isCleared(ctx, req.body) {
		return permit{}, refused("A real apply is sent only after its guards have cleared exactly that request.")
	}
	// A second publish under one jid overwrites the master's record of the first.
	_, hasJID := low.options["jid"]
	granted.right, granted.repeatable = matched.Right, !matched.writes && !hasJID
	return granted, nil
}

func (p *policy) checkEndpoint(req request) (permit, error) {
	for _, e := range p.endpoints {
		if e.method != req.method || (e.method == http.MethodGet && len(req.body) > 0) {
			continue
		}
		id, below := strings.CutPrefix(req.path, e.path+"/")
		if (!e.withID && req.path == e.path) || (e.withID && below && isPathSegment(id)) {
			return permit{right: e.right, target: req.path, repeatable: true}, nil
		}
	}
	return permit{}, refused("%s %s is not on the allow-list.", req.method, prose.Shorten(req.path, 80))
}

// isPathSegment reports whether no server or proxy can read escaped as another path or a query.
func isPathSegment(escaped string) bool {
	text, err := url.PathUnescape(escaped)
	return err == nil && url.PathEscape(text) == escaped && strings.Trim(text, ".") != "" && !strings.ContainsAny(text, "/\\%;?#\x00")
}

func (p *policy) match(low lowstate) (rule, error) {
	var err error = refused("%s is not on the allow-list.", Right{Client: family(low.client), Function: low.function}.Name())
	for _, r := range p.rules {
		if r.Client != family(low.client) || r.Function != low.function {
			continue
		}
		if r.State != "" && (len(low.args) == 0 || low.args[0] != any(r.State)) {
			continue
		}
		if err = r.check(low); err == nil {
			return r, nil
		}
	}
	return rule{}, err
}

func (r rule) check(low lowstate) error {
	if r.Client != callformat.Local && low.client != r.Client {
		return refused("The client %s is not on the allow-list; use %s.", low.client, r.Client)
	}
	if err := r.checkOptions(low); err != nil {
		return err
	}
	if r.writes && r.Client == callformat.Local {
		if low.targetType != "list" {
			return refused("%s is sent only to a list of minion ids.", r.Name())
		}
		if err := checkWriteTarget(low); err != nil {
			return err
		}
	}
	args := low.args
	if r.State != "" {
		args = args[1:]
		if _, hasJID := low.options["jid"]; !hasJID {
			return refused("%s runs only as a job whose id was chosen beforehand.", r.Name())
		}
	}
	return r.checkArguments(args, low.kwargs)
}

func (r rule) checkOptions(low lowstate) error {
	for _, name := range slices.Sorted(maps.Keys(low.options)) {
		value := low.options[name]
		switch {
		case name == "timeout" && r.Client == callformat.Local:
			if !isSeconds(value) {
				return refused("The timeout must be a whole number of seconds from 1 to %d.", maxSeconds)
			}
		case name == "jid" && low.client == callformat.LocalAsync:
			if !isNewJID(value) {
				return refused("The id of a new job must be 20 digits.")
			}
		default:
			return refused("The option %q is not on the allow-list for %s.", prose.Shorten(name, 60), r.Name())
		}
	}
	return nil
}

func (r rule) checkArguments(args []any, kwargs map[string]any) error {
	given := maps.Clone(kwargs)
	for i, arg := range args {
		if i >= len(r.params) || !r.params[i].positional {
			return refused("Positional argument %d of %s is not on the allow-list.", i+1, r.Name())
		}
		if text, _ := arg.(string); strings.Contains(text, "=") {
			return refused("A positional argument may not contain \"=\": Salt would read it as a keyword.")
		}
		name := r.params[i].name
		if _, twice := given[name]; twice {
			return refused("The argument %q is given twice.", name)
		}
		given[name] = arg
	}
	for _, p := range r.params {
		value, present := given[p.name]
		if (present && !p.valid(value)) || (!present && p.required) {
			return refused("%s is allowed only when %s is %s.", r.Name(), p.name, p.want)
		}
		delete(given, p.name)
	}
	if len(given) > 0 {
		return refused("The argument %q of %s is not on the allow-list.", prose.Shorten(slices.Min(slices.Collect(maps.Keys(given))), 60), r.Name())
	}
	return nil
}

func checkWriteTarget(low lowstate) error {
	if i := slices.IndexFunc(low.ids(), aliasesAnotherID); i >= 0 {
		return refused("The id %q cannot be targeted: Salt would also run the call on the minion named between its commas.", low.ids()[i])
	}
	return nil
}

// aliasesAnotherID spots ",web01,", which the minion web01 takes for its own name even inside a JSON list.
func aliasesAnotherID(id string) bool {
	return len(id) > 2 && strings.HasPrefix(id, ",") && strings.HasSuffix(id, ",")
}

// keywordArgument is Salt's own test for a positional "name=value".
var keywordArgument = regexp.MustCompile(`^[\pL_][\pL\pN_.-]*=([^=].*)?\n?$`)

// rawOptions are the lowstate keys, beside the call itself, that a caller may set.
func rawOptions() []string {
	return []string{"timeout", "gather_job_timeout", "full_return", "delimiter", "metadata", "ret", "ret_config", "ret_kwargs"}
}

// checkRaw passes any one function that no other handle is responsible for.
func checkRaw(low lowstate, config Config) error {
	if reservation, reason := reserve(low.function, low.args, low.kwargs, config); reservation != "" {
		return refused("%s", reason)
	}
	for name, value := range low.options {
		ownJID := name == "jid" && low.client == callformat.LocalAsync && isNewJID(value)
		if !ownJID && !slices.Contains(rawOptions(), name) {
			return refused("The option %q is not supported.", prose.Shorten(name, 60))
		}
	}
	for i, arg := range low.args {
		fields, _ := arg.(map[string]any)
		_, marked := fields["__kwarg__"]
		if text, _ := arg.(string); marked || keywordArgument.MatchString(text) {
			return refused("Salt would read positional argument %d as a keyword argument. Pass it by name.", i+1)
		}
	}
	return checkWriteTarget(low)
}
