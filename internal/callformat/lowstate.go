package callformat

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

func isCredential(key string) bool {
	return slices.Contains([]string{"username", "password", "eauth", "token", "x-auth-token"}, strings.ToLower(key))
}

const credentialsNote = "Salt credentials were dropped. The call runs with the console's own login."

func (r *reader) withoutCredentials(fields []field) []field {
	return slices.DeleteFunc(slices.Clone(fields), func(f field) bool {
		if isCredential(f.key) {
			r.note(credentialsNote)
		}
		return isCredential(f.key)
	})
}

func isOption(client Client, key string) bool {
	switch key {
	case "timeout", "full_return":
		return client.Family() == Local || client == Runner
	case "batch", "batch_wait", "failhard":
		return client == LocalBatch
	case "subset":
		return client == LocalSubset
	case "ret", "ret_config", "ret_kwargs", "jid", "metadata", "delimiter", "gather_job_timeout", "module_executors", "executor_opts":
		return client.Family() == Local
	}
	return false
}

func (r *reader) setOption(call *Call, f field) {
	value := r.value(f.value)
	if value == nil || value == "" {
		return
	}
	// Forms and flags carry numbers as text.
	text := plainText(value)
	switch f.key {
	case "batch", "jid":
		value = text
	case "timeout", "gather_job_timeout", "subset", "batch_wait":
		if whole, err := strconv.ParseInt(text, 10, 64); err == nil {
			value = whole
		} else if value, err = strconv.ParseFloat(text, 64); err != nil {
			r.fail(f.value.at, "%s must be a number", f.key)
		}
	}
	if call.Options == nil {
		call.Options = map[string]any{}
	}
	call.Options[f.key] = value
}

// readLowstate reads one request to salt-api.
func (r *reader) readLowstate(low *node) {
	fields := r.fieldsOf(low, "a call")
	name := low.get("client")
	if name == nil {
		r.fail(low.at, `"client" is missing; it is usually "local"`)
		return
	}
	client := Client(r.textOf(name, "client"))
	if client.Family() == "" {
		r.fail(name.at, "the client must be local, local_async, local_batch, local_subset, runner, runner_async, wheel or wheel_async")
	}
	r.clientCall(low.at, client, without(fields, "client"))
}

func (r *reader) clientCall(at position, client Client, fields []field) {
	low := &node{at: at, kind: mapping, fields: r.withoutCredentials(fields)}
	switch {
	case !r.ok():
	case low.get("fun") == nil:
		r.fail(at, `"fun", the function, is missing`)
	case client.Family() == Local:
		r.localCall(client, low)
	case client.Family() == Runner:
		r.runnerCall(client, low)
	default:
		r.wheelCall(client, low)
	}
}

func without(fields []field, keys ...string) []field {
	return slices.DeleteFunc(slices.Clone(fields), func(f field) bool { return slices.Contains(keys, f.key) })
}

// argumentsOf reads "arg", where salt-api takes one value as a list of one.
func argumentsOf(n *node) []*node {
	switch {
	case n.absent():
		return nil
	case n.kind == list:
		return n.items
	}
	return []*node{n}
}

func (r *reader) localCall(client Client, low *node) {
	call := Call{Client: client, Target: r.target(low.get("tgt"), low.get("tgt_type"))}
	for _, f := range without(low.fields, "fun", "tgt", "tgt_type", "arg", "kwarg") {
		switch {
		case isOption(client, f.key):
			r.setOption(&call, f)
		case f.value.absent():
		// Going on without these would do more than their author meant.
		case strings.EqualFold(f.key, "test"), f.key == "args", f.key == "kwargs", f.key == "pillar":
			r.fail(f.at, `Salt ignores %s here and would really run the function without it; arguments belong in "arg" or "kwarg"`, shown(f.key))
		case f.key == "batch", f.key == "subset":
			r.fail(f.at, "this client ignores %s and would reach every minion at once; use local_%s", shown(f.key), f.key)
		case f.key == "expr_form":
			r.fail(f.at, `Salt no longer reads "expr_form"; call it "tgt_type"`)
		default:
			r.note("%s was ignored: it is neither an argument nor an option of the call.", shown(f.key))
		}
	}
	if client == LocalBatch && call.Options["batch"] == nil {
		r.setOption(&call, field{key: "batch", value: scalarAt(low.at, "10%")})
	}
	if client == LocalSubset && call.Options["subset"] == nil {
		r.setOption(&call, field{key: "subset", value: scalarAt(low.at, int64(3))})
	}
	fun, args, kwargs := low.get("fun"), argumentsOf(low.get("arg")), r.fieldsOf(low.get("kwarg"), "kwarg")
	if fun.kind != list {
		call.Function = r.function(fun)
		r.bind(&call, args, keywordsOnly)
		r.bindKeywords(&call, kwargs)
		r.add(low.at, call)
		return
	}
	if len(args) != len(fun.items) || len(kwargs) > 0 {
		r.fail(fun.at, `a list of functions needs one list in "arg" for each of them, and no "kwarg"`)
		return
	}
	var groups [][]*node
	for _, group := range args {
		groups = append(groups, r.itemsOf(group, "each function's arguments"))
	}
	r.compound(call, fun.items, groups, keywordsOnly)
}

// compound adds one call for each function, all with the target and options of shared.
func (r *reader) compound(shared Call, functions []*node, args [][]*node, rule argumentRule, untyped ...string) {
	if len(functions) > 1 {
		r.note("A compound command was read as one call for each function.")
	}
	for i := 0; i < len(functions) && r.ok(); i++ {
		call := shared
		call.Target.IDs, call.Options = slices.Clone(shared.Target.IDs), maps.Clone(shared.Options)
		call.Function = r.function(functions[i])
		r.bind(&call, args[i], rule, untyped...)
		r.add(functions[i].at, call)
	}
}

func (r *reader) target(expression, kind *node) Target {
	if expression.absent() {
		return Target{}
	}
	target := Target{Type: "glob"}
	if !kind.absent() {
		if target.Type = r.textOf(kind, "the target type"); !slices.Contains(TargetTypes(), target.Type) {
			r.fail(kind.at, "the target type must be one of %s", strings.Join(TargetTypes(), ", "))
		}
	}
	switch {
	case expression.kind == list && target.Type == "list":
		target.IDs = r.textsOf(expression, "a minion id")
	case expression.kind == list:
		r.fail(expression.at, `a list of minions needs the target type "list"`)
	case target.Type == "list":
		target.IDs = splitOn(r.textOf(expression, "the target"), ",")
	default:
		target.Expression = r.textOf(expression, "the target")
	}
	if target.IsZero() {
		r.fail(expression.at, "the target is empty")
	}
	return target
}

// splitOn cuts at each of the separators and leaves out empty parts.
func splitOn(text, separators string) []string {
	return strings.FieldsFunc(text, func(c rune) bool { return strings.ContainsRune(separators, c) })
}

// masterArguments splits the keys of a runner or wheel call into "arg", "kwarg" and the rest,
// which are keyword arguments too.
func (r *reader) masterArguments(low *node) (arg, kwarg *node, rest []field) {
	arg, kwarg = low.get("arg"), low.get("kwarg")
	// Some functions, such as queue.insert_runner, do have parameters with these names.
	for _, plural := range []string{"args", "kwargs"} {
		if !low.get(plural).absent() {
			r.note(`Salt does not unpack %s; it is one argument of that name. A function's arguments belong in "arg" and "kwarg".`, shown(plural))
		}
	}
	if !kwarg.absent() && kwarg.kind == scalar {
		r.note(`"kwarg" is no mapping, so it was read as a keyword argument of that name. Salt itself would not accept it.`)
		return arg, nil, without(low.fields, "fun", "arg")
	}
	return arg, kwarg, without(low.fields, "fun", "arg", "kwarg")
}

func (r *reader) runnerCall(client Client, low *node) {
	call := Call{Client: client, Function: r.function(low.get("fun"))}
	arg, kwarg, rest := r.masterArguments(low)
	r.bind(&call, argumentsOf(arg), typed)
	r.bindKeywords(&call, r.fieldsOf(kwarg, "kwarg"))
	for _, f := range rest {
		switch {
		case isOption(client, f.key):
			r.setOption(&call, f)
		case f.key == "user" || f.key == "key":
			r.note(`%s was dropped: Salt takes it for a credential. As an argument it belongs in "kwarg".`, shown(f.key))
		default:
			r.setKeyword(&call, f.key, r.value(f.value))
		}
	}
	r.add(low.at, call)
}

func (r *reader) wheelCall(client Client, low *node) {
	call := Call{Client: client, Function: r.function(low.get("fun"))}
	arg, kwarg, rest := r.masterArguments(low)
	switch {
	case arg != nil && kwarg != nil:
		r.bind(&call, argumentsOf(arg), verbatim)
		r.bindKeywords(&call, r.fieldsOf(kwarg, "kwarg"))
		r.ignore(rest, `Salt reads only "arg" and "kwarg" when both are given`)
	case len(argumentsOf(arg)) > 0 || len(r.fieldsOf(kwarg, "kwarg")) > 0:
		r.fail(low.at, `a wheel call reads "arg" and "kwarg" only when both are given; add the other, or put the arguments beside "fun"`)
	default:
		r.bindKeywords(&call, without(rest, "full_return", "print_event"))
	}
	r.add(low.at, call)
}

// ignore notes keys that play no part in the call. It will not pass over a dry-run flag.
func (r *reader) ignore(fields []field, why string) {
	for _, f := range fields {
		if strings.EqualFold(f.key, "test") {
			r.fail(f.at, `"test" has no effect here, so the function would really run: %s`, why)
		}
		r.note("%s was ignored: %s.", shown(f.key), why)
	}
}
