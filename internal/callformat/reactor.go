package callformat

import (
	"slices"
	"strings"
)

func (r *reader) readReactor(document *node) {
	for _, d := range r.declarations(document) {
		kind, function, _ := strings.Cut(d.function, ".")
		if !hasWord("local cmd runner wheel caller", kind) || !functionName.MatchString(function) {
			r.fail(d.at, "a reaction is named local, runner, wheel or caller, then the function, as in local.state.apply")
		}
		d.fields = r.withoutCredentials(d.fields)
		if args := d.get("args"); args != nil {
			d.fields = r.unifiedArguments(d, kind == "caller")
		}
		if kind == "local" || kind == "cmd" {
			r.clientCall(d.at, Local, r.distinct(append(d.fields, field{d.at, "fun", scalarAt(d.at, function)})))
			continue
		}
		call := Call{Client: Client(kind), Function: function}
		rule := verbatim
		if kind == "caller" {
			call.Client, rule = Local, typed
		}
		arg, kwarg, rest := r.masterArguments(d.node)
		r.bind(&call, r.itemsOf(arg, "arg"), rule)
		if kwarg == nil && kind != "caller" {
			r.bindKeywords(&call, rest)
		} else {
			r.bindKeywords(&call, r.fieldsOf(kwarg, "kwarg"))
			r.ignore(rest, "it is outside the reaction's arguments")
		}
		r.add(d.at, call)
	}
}

// unifiedArguments rewrites "args", which replaces "arg" and "kwarg", as one of those two.
func (r *reader) unifiedArguments(d declaration, positionalAllowed bool) []field {
	if d.get("arg") != nil || d.get("kwarg") != nil {
		r.fail(d.at, `Salt ignores "arg" and "kwarg" beside "args"; use one style`)
	}
	args, rest := d.get("args"), without(d.fields, "args")
	if args.kind != list {
		return append(rest, field{args.at, "kwarg", &node{at: args.at, kind: mapping, fields: r.fieldsOf(args, "args")}})
	}
	if positionalAllowed && slices.ContainsFunc(args.items, func(item *node) bool { return item.kind != mapping }) {
		return append(rest, field{args.at, "arg", args})
	}
	kwarg := &node{at: args.at, kind: mapping}
	for _, item := range args.items {
		kwarg.fields = append(kwarg.fields, r.fieldsOf(item, "each item of args")...)
	}
	return append(rest, field{args.at, "kwarg", kwarg})
}

func (w *writer) writeReactor() string {
	var out yamlOutput
	for _, call := range w.calls {
		w.dropAsync(call)
		kind := string(call.Client)
		var settings []setting
		switch {
		case call.Client == LocalBatch || call.Client == LocalSubset:
			w.refuse("a reaction reaches all its minions at once")
		case call.Client == Local && call.Target.IsZero():
			w.refuse("a reaction on the master needs a target")
		case call.Client == Local:
			w.keepOptions(call, "ret", "ret_config", "ret_kwargs", "metadata", "delimiter")
			settings = slices.Concat(targetSettings(call.Target), argumentSettings(*call, keywordsOnly), sortedSettings(call.Options))
		default:
			w.keepOptions(call)
			// With only one of the two, Salt looks for the other's arguments beside them.
			if len(call.Args)+len(call.Kwargs) > 0 {
				settings = []setting{{"arg", call.Args}, {"kwarg", call.Kwargs}}
			}
		}
		out.declaration(out.id(call.Function), kind+"."+call.Function, settings)
	}
	return out.String()
}
