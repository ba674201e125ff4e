package salt

import (
	"bytes"
	"encoding/json"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/saltern/saltern/internal/callformat"
	"github.com/saltern/saltern/internal/prose"
)

const maxNesting = 80

// encodeCall writes call as a request body that holds one lowstate. With
// several, Salt would run the first ones before it refused a later one.
func encodeCall(call callformat.Call, jid string) ([]byte, error) {
	if call.Client == callformat.LocalBatch || call.Client == callformat.LocalSubset {
		return nil, refused("The client %s is not supported: it is not one job that can be followed. Name the minions instead.", call.Client)
	}
	low := map[string]any{}
	for name, value := range call.Options {
		if !slices.Contains(rawOptions(), name) {
			return nil, refused("The option %q is not supported. Salt ignores an option that it does not know, and runs the call without it.", name)
		}
		low[name] = value
	}
	low["client"], low["fun"] = string(call.Client), call.Function
	if jid != "" {
		low["jid"] = jid
	}
	if family(call.Client) == callformat.Local {
		addMinionArguments(low, call)
	} else {
		addMasterArguments(low, call)
	}
	tree, err := jsonTree([]any{low}, 0)
	if err != nil {
		return nil, err
	}
	return json.Marshal(tree)
}

func addMinionArguments(low map[string]any, call callformat.Call) {
	low["tgt"], low["tgt_type"] = call.Target.Expression, call.Target.Type
	switch call.Target.Type {
	case "list":
		low["tgt"] = call.Target.IDs
	case "":
		low["tgt_type"] = "glob"
	}
	if len(call.Args) > 0 {
		low["arg"] = call.Args
	}
	if len(call.Kwargs) > 0 {
		low["kwarg"] = call.Kwargs
	}
}

// addMasterArguments puts keywords beside "fun", which every Salt version
// reads, if none can be mistaken for an option. Otherwise it sends both "arg"
// and "kwarg", as a wheel function ignores either one alone.
func addMasterArguments(low map[string]any, call callformat.Call) {
	flat := len(call.Args) == 0
	for name := range call.Kwargs {
		flat = flat && isFlatKeyword(name)
	}
	if flat {
		maps.Copy(low, call.Kwargs)
		return
	}
	args := slices.Clone(call.Args)
	for i, arg := range args {
		// Salt parses a runner's positional arguments as YAML. Broken text is left for jsonTree to refuse.
		if text, ok := arg.(string); ok && family(call.Client) == callformat.Runner && utf8.ValidString(text) {
			args[i] = callformat.ArgumentText(text)
		}
	}
	low["arg"], low["kwarg"] = args, call.Kwargs
}

// retypedByYAML matches the plain words that Salt's YAML reads as something other than text.
var retypedByYAML = regexp.MustCompile(`(?i)^\s*([-+]?[\d.][\d_.:]*(e[-+]?\d+)?|0[xb][\da-f_]+|true|false|yes|no|on|off|null|none|~)\s*$|^\s*[\[{"']`)

func isFlatKeyword(name string) bool {
	return slices.Contains([]string{
		"tgt", "tgt_type", "match", "hash_type", "search_function", "show_ip",
		"include_accepted", "include_rejected", "include_denied",
	}, name)
}

// family maps an asynchronous client to its synchronous form. Unlike
// callformat's Family it leaves batch and subset apart, so that they are refused.
func family(client callformat.Client) callformat.Client {
	return callformat.Client(strings.TrimSuffix(string(client), "_async"))
}

// jsonTree converts value to the types that parseLowstate yields. It refuses
// what encoding/json would silently alter.
func jsonTree(value any, depth int) (any, error) {
	if depth > maxNesting {
		return nil, refused("The arguments are nested more than %d levels deep.", maxNesting)
	}
	switch v := value.(type) {
	case nil, bool, json.Number:
		return v, nil
	case string:
		if !utf8.ValidString(v) {
			return nil, refused("%q is not valid UTF-8.", prose.Shorten(v, 60))
		}
		return v, nil
	case int:
		return json.Number(strconv.Itoa(v)), nil
	case int64:
		return json.Number(strconv.FormatInt(v, 10)), nil
	case float64:
		return jsonFloat(v)
	case []string:
		return jsonList(v, depth)
	case []any:
		return jsonList(v, depth)
	case map[string]any:
		fields := make(map[string]any, len(v))
		for name, field := range v {
			_, err := jsonTree(name, depth)
			if err == nil {
				fields[name], err = jsonTree(field, depth+1)
			}
			if err != nil {
				return nil, err
			}
		}
		return fields, nil
	}
	return nil, refused("A value of type %T cannot be sent to Salt.", value)
}

func jsonList[T any](items []T, depth int) (any, error) {
	list := make([]any, len(items))
	for i, item := range items {
		var err error
		if list[i], err = jsonTree(item, depth+1); err != nil {
			return nil, err
		}
	}
	return list, nil
}

// jsonFloat keeps 2.0 a float for Python.
func jsonFloat(v float64) (any, error) {
	if math.IsNaN(v) || math.IsInf(v, 0) {
		return nil, refused("JSON cannot carry the number %v.", v)
	}
	text := strconv.FormatFloat(v, 'g', -1, 64)
	if !strings.ContainsAny(text, ".e") {
		text += ".0"
	}
	return json.Number(text), nil
}

// lowstate is a request body as Salt will read it.
type lowstate struct {
	client     callformat.Client
	function   string
	target     any
	targetType string
	args       []any
	kwargs     map[string]any
	// options holds every other key.
	options map[string]any
}

// parseLowstate accepts only the one spelling that encodeCall produces: it
// decodes the bytes, encodes the result, and demands the same bytes back. No
// room is left for Go and Python to disagree over a repeated key, an escape,
// a byte order mark or trailing data. Keys are compared exactly, as Salt does.
func parseLowstate(body []byte) (lowstate, error) {
	var lows []map[string]any
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.UseNumber()
	if err := decoder.Decode(&lows); err != nil || len(lows) != 1 {
		return lowstate{}, refused("A request must be a JSON list of exactly one lowstate.")
	}
	if canonical, err := json.Marshal(lows); err != nil || !bytes.Equal(canonical, body) {
		return lowstate{}, refused("The request is not in canonical JSON, so Salt might read it differently.")
	}

	low := lowstate{options: lows[0], kwargs: map[string]any{}}
	var client string
	wellTyped := take(low.options, "client", &client) && take(low.options, "fun", &low.function) &&
		take(low.options, "arg", &low.args) && take(low.options, "kwarg", &low.kwargs)
	if !wellTyped {
		return lowstate{}, refused("In a lowstate, client and fun must be strings, arg a list and kwarg an object.")
	}
	low.client = callformat.Client(client)
	if !functionPattern.MatchString(low.function) {
		return lowstate{}, refused("%q is not one function of the form module.function.", prose.Shorten(low.function, 60))
	}
	var err error
	switch family(low.client) {
	case callformat.Local:
		err = low.takeTarget()
	case callformat.Runner, callformat.Wheel:
		err = low.takeFlatKeywords()
	default:
		err = refused("The client %q is not supported.", prose.Shorten(client, 60))
	}
	return low, err
}

// take moves a key out of fields. It reports false if the value has another type.
func take[T any](fields map[string]any, name string, into *T) bool {
	value, present := fields[name]
	if !present {
		return true
	}
	delete(fields, name)
	typed, ok := value.(T)
	*into = typed
	return ok
}

func (l *lowstate) takeTarget() error {
	l.targetType = "glob"
	if !take(l.options, "tgt_type", &l.targetType) || !isTargetType(l.targetType) {
		return refused("The target type %q is not supported.", prose.Shorten(l.targetType, 60))
	}
	take(l.options, "tgt", &l.target)
	if l.targetType == "list" && !isIDList(l.target) {
		return refused("A list target needs at least one minion id, and no empty one.")
	}
	if l.targetType != "list" && !isText(l.target) {
		return refused("The call has no target.")
	}
	return nil
}

func (l *lowstate) takeFlatKeywords() error {
	for name, value := range l.options {
		if !isFlatKeyword(name) {
			continue
		}
		if _, twice := l.kwargs[name]; twice {
			return refused("The argument %q is given twice.", name)
		}
		l.kwargs[name] = value
		delete(l.options, name)
	}
	return nil
}

// ids returns the elements of a list target, or nil for any other.
func (l *lowstate) ids() []string {
	ids, _ := stringList(l.target)
	return ids
}

func stringList(value any) ([]string, bool) {
	items, ok := value.([]any)
	if !ok {
		return nil, false
	}
	texts := make([]string, len(items))
	for i, item := range items {
		if texts[i], ok = item.(string); !ok {
			return nil, false
		}
	}
	return texts, true
}
