package callformat

import (
	"slices"
	"strings"
)

func (r *reader) readOrchestrate(document *node) {
	for _, d := range r.declarations(document) {
		d.fields = r.withoutCredentials(r.withoutRequisites(d.fields))
		for _, f := range d.fields {
			if hasWord("onlyif unless creates", f.key) || f.key == "ssh" && f.value.scalar == true {
				r.fail(f.at, "%s works only within an orchestration; remove it, or run the whole file", shown(f.key))
			}
		}
		fun := field{d.at, "fun", d.name()}
		rest := without(d.fields, "name")
		switch d.function {
		case "salt.function":
			r.orchestratedCall(d, append(r.splitTextArg(rest), fun))
		case "salt.state":
			r.orchestratedCall(d, r.stateRun(d))
		case "salt.runner":
			call := Call{Client: Runner, Function: r.function(fun.value)}
			r.bind(&call, r.itemsOf(d.get("arg"), "arg"), typed)
			r.bindKeywords(&call, r.fieldsOf(d.get("kwarg"), "kwarg"))
			r.bindKeywords(&call, without(rest, "arg", "kwarg", "full_return"))
			r.add(d.at, call)
		case "salt.wheel":
			call := Call{Client: Wheel, Function: r.function(fun.value)}
			r.bindKeywords(&call, rest)
			r.add(d.at, call)
		default:
			r.fail(d.at, "a step must be salt.function, salt.state, salt.runner or salt.wheel")
		}
	}
}

// splitTextArg splits an "arg" that is text at its blanks, as salt.function does.
func (r *reader) splitTextArg(fields []field) []field {
	for i, f := range fields {
		if text, isText := f.value.scalar.(string); isText && f.key == "arg" {
			r.note("arg is not a list, so it was split at its blanks, as Salt does.")
			fields[i].value = &node{at: f.at, kind: list}
			for word := range strings.FieldsSeq(text) {
				fields[i].value.items = append(fields[i].value.items, scalarAt(f.value.at, word))
			}
		}
	}
	return fields
}

func (r *reader) orchestratedCall(d declaration, fields []field) {
	client := Local
	if !d.get("batch").absent() {
		client = LocalBatch
	} else if !d.get("subset").absent() {
		client = LocalSubset
	}
	r.clientCall(d.at, client, r.distinct(fields))
}

// stateRun turns the arguments of salt.state into the keys of a local call.
func (r *reader) stateRun(d declaration) []field {
	arg, kwarg := &node{at: d.at, kind: list}, &node{at: d.at, kind: mapping}
	function := "state.highstate"
	switch highstate, top, sls := d.get("highstate"), d.get("top"), d.get("sls"); {
	case !highstate.absent() && highstate.scalar != false:
	case !top.absent():
		function, arg.items = "state.top", []*node{top}
	case !sls.absent():
		function, arg.items = "state.sls", []*node{scalarAt(sls.at, strings.Join(r.textsOf(sls, "sls"), ","))}
	default:
		r.fail(d.at, "salt.state needs one of sls, top and highstate")
	}
	fields := []field{{d.at, "fun", scalarAt(d.at, function)}, {d.at, "arg", arg}, {d.at, "kwarg", kwarg}}
	for _, f := range without(d.fields, "name", "highstate", "top", "sls") {
		if hasWord("test pillar pillarenv saltenv exclude queue concurrent", f.key) {
			kwarg.fields = append(kwarg.fields, f)
		} else {
			fields = append(fields, f)
		}
	}
	return fields
}

func (w *writer) writeOrchestrate() string {
	var out yamlOutput
	for _, call := range w.calls {
		w.dropAsync(call)
		step, settings := "salt."+string(call.Client), []setting{{"name", call.Function}}
		switch call.Client.Family() {
		case Local:
			if call.Target.IsZero() {
				w.refuse("an orchestration step needs a target")
			}
			w.keepOptions(call, "timeout", "ret", "ret_config", "ret_kwargs", "batch", "subset", "failhard")
			step = "salt.function"
			settings = slices.Concat(settings, targetSettings(call.Target), argumentSettings(*call, keywordsOnly), sortedSettings(call.Options))
		case Runner:
			w.keepOptions(call)
			settings = append(settings, argumentSettings(*call, typed)...)
		default:
			if len(call.Args) > 0 {
				w.refuse("salt.wheel takes arguments only by name")
			}
			settings = append(settings, sortedSettings(call.Kwargs)...)
		}
		out.declaration(out.id(call.Function), step, settings)
	}
	return out.String()
}
