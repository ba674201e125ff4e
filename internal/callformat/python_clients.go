package callformat

import (
	"slices"
	"strings"

	"github.com/saltern/saltern/internal/slicex"
)

// localMethod returns the client and the positional parameters of a LocalClient method.
func localMethod(name string) (Client, string) {
	switch name {
	case "cmd":
		return Local, "tgt fun arg timeout tgt_type ret jid full_return kwarg"
	case "cmd_iter", "cmd_iter_no_block":
		return Local, "tgt fun arg timeout tgt_type ret kwarg"
	case "cmd_async":
		return LocalAsync, "tgt fun arg tgt_type ret jid kwarg"
	case "run_job":
		return LocalAsync, "tgt fun arg tgt_type ret timeout jid kwarg"
	case "cmd_batch":
		return LocalBatch, "tgt fun arg tgt_type ret kwarg batch"
	case "cmd_subset":
		return LocalSubset, "tgt fun arg tgt_type ret kwarg subset"
	}
	return "", ""
}

func (p *pythonParser) clientMethod(receiver expression, method token, args []*node, keywords []field) {
	class := receiver.class
	if class == "" {
		class = p.assumeClass(receiver, args, keywords)
	}
	family := Runner
	if class == "WheelClient" {
		family = Wheel
	}
	client, parameters := localMethod(method.text)
	onMaster := class == "RunnerClient" || class == "WheelClient"
	switch {
	case !p.ok():
	case class == "LocalClient" && client != "":
		low := p.named(method.at, parameters, args, keywords)
		if arg := low.get("arg"); !arg.absent() && arg.kind == scalar {
			p.note("arg is not a list, so it was read as one argument. LocalClient itself would split text into characters.")
		}
		p.clientCall(receiver.at, client, low.fields)
	case class == "Caller" && method.text == "cmd" && len(args) > 0:
		call := Call{Client: Local, Function: p.function(args[0])}
		p.bind(&call, args[1:], typed)
		p.bindKeywords(&call, p.distinct(keywords))
		p.add(receiver.at, call)
	case onMaster && method.text == "cmd":
		p.masterCmd(family, p.named(method.at, "fun arg pub_data kwarg print_event full_return", args, keywords))
	case onMaster && (method.text == "cmd_sync" || method.text == "cmd_async"):
		if method.text == "cmd_async" {
			family += "_async"
		}
		given := p.named(method.at, "low timeout full_return", args, keywords)
		fields := without(p.fieldsOf(given.get("low"), "low"), "client")
		if family == Runner {
			fields = p.distinct(append(fields, without(given.fields, "low")...))
		}
		p.clientCall(receiver.at, family, fields)
	default:
		p.fail(method.at, "this is not a supported method of %s, or its function is missing", class)
	}
}

// assumeClass names the class of a client that the text does not create.
func (p *pythonParser) assumeClass(receiver expression, args []*node, keywords []field) string {
	name := strings.ToLower(receiver.name)
	var class string
	switch {
	case strings.Contains(name, "runner"):
		class = "RunnerClient"
	case strings.Contains(name, "wheel"):
		class = "WheelClient"
	case strings.Contains(name, "caller"):
		class = "Caller"
	case len(args) > 1 && args[1].kind == scalar, strings.Contains(name, "local"),
		slices.ContainsFunc(keywords, func(f field) bool { return f.key == "tgt" || f.key == "fun" && len(args) == 1 }):
		class = "LocalClient"
	default:
		p.fail(receiver.at, "this could be a LocalClient, RunnerClient or WheelClient; paste the line that creates it too")
	}
	p.note("The text does not create its client, which was taken to be a %s.", class)
	return class
}

// named gives positional arguments the names of their parameters.
func (p *pythonParser) named(at position, parameters string, args []*node, keywords []field) *node {
	names := strings.Fields(parameters)
	if len(args) > len(names) {
		p.fail(args[len(names)].at, "too many arguments; the function's own arguments go in one list")
		args = nil
	}
	var fields []field
	for i, arg := range args {
		fields = append(fields, field{arg.at, names[i], arg})
	}
	return &node{at: at, kind: mapping, fields: p.withoutCredentials(p.distinct(append(fields, keywords...)))}
}

func (p *pythonParser) masterCmd(client Client, given *node) {
	if given.get("fun") == nil {
		p.fail(given.at, "the function is missing")
		return
	}
	call := Call{Client: client, Function: p.function(given.get("fun"))}
	p.bind(&call, p.itemsOf(given.get("arg"), "arg"), typed)
	p.bindKeywords(&call, p.fieldsOf(given.get("kwarg"), "kwarg"))
	for _, f := range without(given.fields, "fun", "arg", "kwarg") {
		if !hasWord("pub_data print_event full_return", f.key) {
			p.fail(f.at, "cmd has no parameter %s; the function's own arguments go in arg or kwarg", shown(f.key))
		}
		p.ignore([]field{f}, "it is not part of the call")
	}
	p.add(given.at, call)
}

func (w *writer) writePython() string {
	var imports, setup, calls []string
	need := func(lines *[]string, line string) {
		if !slices.Contains(*lines, line) {
			*lines = append(*lines, line)
		}
	}
	for _, call := range w.calls {
		switch family := call.Client.Family(); {
		case family != Local:
			need(&imports, "import salt.config")
			need(&imports, "import salt."+string(family))
			need(&setup, "opts = salt.config.master_config('/etc/salt/master')")
			if family == Runner {
				need(&setup, "runner = salt.runner.RunnerClient(opts)")
			} else {
				need(&setup, "wheel = salt.wheel.WheelClient(opts)")
			}
			calls = append(calls, w.pythonMasterCall(call))
		case call.Target.IsZero():
			need(&imports, "import salt.client")
			need(&setup, "caller = salt.client.Caller()")
			calls = append(calls, w.pythonCallerCall(call))
		default:
			need(&imports, "import salt.client")
			need(&setup, "local = salt.client.LocalClient()")
			calls = append(calls, pythonLocalCall(*call))
		}
	}
	return strings.Join(slices.Concat(imports, []string{""}, setup, calls), "\n") + "\n"
}

func pythonCall(method string, args []any, keywords []setting) string {
	parts := slicex.Map(args, pythonText)
	for _, s := range keywords {
		parts = append(parts, s.key+"="+pythonText(s.value))
	}
	return method + "(" + strings.Join(parts, ", ") + ")"
}

func pythonLocalCall(call Call) string {
	target := targetSettings(call.Target)
	keywords := slices.Concat(argumentSettings(call, keywordsOnly), target[1:], sortedSettings(call.Options))
	method := "local.cmd" + strings.TrimPrefix(string(call.Client), string(Local))
	return pythonCall(method, []any{target[0].value, call.Function}, keywords)
}

func (w *writer) pythonCallerCall(call *Call) string {
	w.onOneMinion(call)
	w.note(runsWhereTypedNote)
	// "k=v" spares the names that Python reserves.
	return pythonCall("caller.cmd", append([]any{call.Function}, anyList(argumentTexts(*call))...), nil)
}

func (w *writer) pythonMasterCall(call *Call) string {
	w.keepOptions(call)
	variable := string(call.Client.Family())
	if !call.Client.async() {
		return pythonCall(variable+".cmd", []any{call.Function}, argumentSettings(*call, typed))
	}
	w.note("cmd_async needs Salt credentials; add your own to its argument.")
	low := map[string]any{}
	for _, s := range lowstateSettings(*call) {
		low[s.key] = s.value
	}
	return pythonCall(variable+".cmd_async", []any{low}, nil)
}
