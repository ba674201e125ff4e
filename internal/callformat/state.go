package callformat

import (
	"fmt"
	"maps"
	"strings"
)

// declaration is one "module.function" under an ID in an SLS file.
type declaration struct {
	// node holds the arguments.
	*node
	id       field
	function string
	// split marks the form with the function in the list.
	split bool
}

func (r *reader) declarations(document *node) []declaration {
	var all []declaration
	for _, id := range r.fieldsOf(document, "the text") {
		if hasWord("include extend exclude", id.key) {
			r.fail(id.at, "%s needs other files; apply the whole file with state.apply", shown(id.key))
		}
		bodies := []field{{at: id.value.at, key: wordText(id.value)}}
		if id.value.kind != scalar {
			bodies = r.fieldsOf(id.value, "what follows an ID")
		}
		if len(bodies) == 0 {
			r.fail(id.at, "this ID has no function")
		}
		for _, body := range bodies {
			all = append(all, r.declaration(id, body))
		}
	}
	return all
}

func (r *reader) declaration(id, body field) declaration {
	d := declaration{node: &node{at: body.at, kind: mapping}, id: id, function: body.key}
	for _, item := range r.itemsOf(body.value, "the arguments, each after a dash,") {
		if name, isText := item.scalar.(string); isText && !strings.Contains(d.function, ".") {
			d.function, d.split = d.function+"."+name, true
			continue
		}
		if item.absent() {
			r.fail(item.at, "this argument is empty")
		}
		d.fields = append(d.fields, r.fieldsOf(item, "an argument")...)
	}
	r.distinct(d.fields)
	r.function(scalarAt(body.at, d.function))
	return d
}

// name returns the "name" argument, for which the ID stands in.
func (d declaration) name() *node {
	if name := d.get("name"); name != nil {
		return name
	}
	return scalarAt(d.id.at, d.id.key)
}

// withoutRequisites drops what only orders states, and refuses what makes one conditional.
func (r *reader) withoutRequisites(fields []field) []field {
	var kept []field
	for _, f := range fields {
		base, _, _ := strings.Cut(f.key, "_")
		suffix := strings.TrimPrefix(f.key, base)
		switch {
		case hasWord("require require_in require_any order", f.key):
			r.ignore([]field{f}, "each call stands alone, and runs even if another fails")
		case f.key == "names", hasWord("watch onchanges onfail prereq listen use", base) && (suffix == "" || hasWord("_in _any _all", suffix)):
			r.fail(f.at, "%s works only within a state run; remove it, or apply the whole file", shown(f.key))
		default:
			kept = append(kept, f)
		}
	}
	return kept
}

func (r *reader) readStates(document *node) {
	r.note("A state is run by itself through state.single.")
	for i, d := range r.declarations(document) {
		switch {
		case i > 0:
		case d.split:
			r.format = StateSplit
		case d.get("name") == nil:
			r.format = StateShort
		default:
			r.format = State
		}
		if fun := d.get("fun"); fun != nil {
			r.fail(fun.at, `state.single cannot pass on an argument named "fun"`)
		}
		call := Call{Client: Local, Function: "state.single", Args: []any{d.function}}
		r.setKeyword(&call, "name", r.value(d.name()))
		r.bindKeywords(&call, without(r.withoutRequisites(d.fields), "name"))
		r.add(d.at, call)
	}
}

func (w *writer) writeStates() string {
	var out yamlOutput
	for _, call := range w.calls {
		function, name := w.stateOf(call)
		if w.reason != "" {
			return ""
		}
		rest := maps.Clone(call.Kwargs)
		delete(rest, "name")
		settings := sortedSettings(rest)
		id, isText := name.(string)
		if w.format == State {
			id, settings = out.id(function), append([]setting{{"name", name}}, settings...)
		} else if !isText {
			w.refuse("the name is not text, so it cannot be the ID")
		}
		if w.format != StateSplit {
			out.declaration(id, function, settings)
			continue
		}
		module, short, _ := strings.Cut(function, ".")
		out.line(0, yamlText(id)+":")
		out.line(1, yamlText(module)+":")
		out.line(2, "- "+yamlText(short))
		out.arguments(2, settings)
	}
	return out.String()
}

// stateOf brings a call of state.single to the shape that reading a state gives.
func (w *writer) stateOf(call *Call) (function string, name any) {
	if call.Function != "state.single" || call.Client.Family() != Local {
		w.refuse("a state names a state function, so only a call of state.single can be written as one")
		return "", nil
	}
	w.onOneMinion(call)
	kwargs := map[string]any{}
	maps.Copy(kwargs, call.Kwargs)
	for i, arg := range call.Args {
		if i > 1 {
			w.refuse("a state takes its arguments by name")
			break
		}
		parameter := []string{"fun", "name"}[i]
		if _, repeated := kwargs[parameter]; repeated {
			w.refuse("%s is given twice", parameter)
		}
		kwargs[parameter] = arg
	}
	function, _ = kwargs["fun"].(string)
	name, named := kwargs["name"]
	if !functionName.MatchString(function) || !named {
		w.refuse("state.single needs a state function and a name")
	}
	for _, s := range sortedSettings(kwargs) {
		if hasWord("test queue pillar pillarenv", s.key) {
			w.refuse("%s applies to the whole run, and a state cannot be relied on to carry it", s.key)
		}
	}
	delete(kwargs, "fun")
	call.Args, call.Kwargs = []any{function}, kwargs
	return function, name
}

// yamlOutput builds the block structure that people expect of Salt's files.
type yamlOutput struct {
	strings.Builder
	ids int
}

func (o *yamlOutput) line(level int, text string) {
	o.WriteString(strings.Repeat("  ", level) + text + "\n")
}

// id makes up a name for an entry, different from those before it.
func (o *yamlOutput) id(function string) string {
	id := strings.ReplaceAll(function, ".", "_")
	if o.ids++; o.ids > 1 {
		return fmt.Sprintf("%s-%d", id, o.ids)
	}
	return id
}

func (o *yamlOutput) declaration(id, function string, settings []setting) {
	o.line(0, yamlText(id)+":")
	o.listUnder(1, function, nil, settings)
}

// listUnder writes a key with a list of values and then of "- name: value" items.
func (o *yamlOutput) listUnder(level int, key string, values []any, settings []setting) {
	if len(values)+len(settings) == 0 {
		o.line(level, key+": []")
		return
	}
	o.line(level, key+":")
	for _, value := range values {
		o.line(level+1, "- "+yamlText(value))
	}
	o.arguments(level+1, settings)
}

func (o *yamlOutput) arguments(level int, settings []setting) {
	for _, s := range settings {
		o.setting(level, "- ", s)
	}
}

func (o *yamlOutput) setting(level int, dash string, s setting) {
	key, inner := dash+yamlText(s.key), level+1+len(dash)/2
	if items, _ := s.value.([]any); len(items) > 0 {
		o.listUnder(level, key, items, nil)
	} else if fields, _ := s.value.(map[string]any); len(fields) > 0 {
		o.line(level, key+":")
		for _, field := range sortedSettings(fields) {
			o.setting(inner, "", field)
		}
	} else {
		o.line(level, key+": "+yamlText(s.value))
	}
}
