package callformat

import (
	"slices"
	"strings"
	"unicode"
)

const overstateNote = "Salt has replaced overstate with orchestrate."

func (r *reader) readOverstate(document *node) {
	r.note(overstateNote)
	for _, stage := range r.fieldsOf(document, "the text") {
		fields := r.fieldsOf(stage.value, "a stage")
		call := Call{Client: Local}
		if match := stage.value.get("match"); match != nil {
			expression := scalarAt(match.at, strings.Join(r.textsOf(match, "match"), " or "))
			call.Target = r.target(expression, scalarAt(match.at, "compound"))
		}
		switch function, sls := stage.value.get("function"), stage.value.get("sls"); {
		case function != nil && sls != nil:
			r.fail(stage.at, `a stage has either "function" or "sls"`)
		case sls != nil:
			call.Function = "state.sls"
			r.bind(&call, []*node{scalarAt(sls.at, strings.Join(r.textsOf(sls, "sls"), ","))}, keywordsOnly)
		case function == nil:
			r.fail(stage.at, `this stage has no "function" or "sls"; for a highstate, write function: state.highstate`)
		case function.kind == mapping && len(function.fields) == 1:
			only := function.fields[0]
			call.Function = r.function(scalarAt(only.at, only.key))
			r.bind(&call, r.itemsOf(only.value, "the arguments"), keywordsOnly)
		case function.kind == mapping:
			r.fail(function.at, "a stage runs one function")
		default:
			call.Function = r.function(function)
		}
		r.ignore(without(fields, "match", "function", "sls"), "each call stands alone")
		r.add(stage.at, call)
	}
}

func (w *writer) writeOverstate() string {
	var out yamlOutput
	w.note(overstateNote)
	for _, call := range w.calls {
		if call.Client.Family() != Local {
			w.refuse("a stage runs a function on minions, and a %s function runs on the master", call.Client.Family())
		}
		w.dropAsync(call)
		w.keepOptions(call)
		out.line(0, out.id(call.Function)+":")
		if call.Target.IsZero() {
			w.note(`Add "match" before using this: the call has no target.`)
		} else {
			call.Target = w.compoundTarget(call.Target)
			out.line(1, "match: "+yamlText(call.Target.Expression))
		}
		for name := range call.Kwargs {
			if !isKeywordName(name) {
				w.refuse("a stage writes keyword arguments as k=v, which one of the names does not allow")
			}
		}
		out.line(1, "function:")
		out.listUnder(2, call.Function, slices.Concat(call.Args, anyList(keywordTexts(call.Kwargs))), nil)
	}
	return out.String()
}

// compoundTarget gives the compound expression that matches the same minions.
func (w *writer) compoundTarget(target Target) Target {
	if target.Type == "compound" {
		return target
	}
	prefix, known := map[string]string{
		"glob": "", "list": "L@", "pcre": "E@", "grain": "G@", "grain_pcre": "P@",
		"pillar": "I@", "pillar_pcre": "J@", "ipcidr": "S@", "range": "R@", "nodegroup": "N@",
	}[target.Type]
	word := target.Expression + strings.Join(target.IDs, ",")
	if !known || strings.ContainsFunc(word, unicode.IsSpace) || strings.Contains(strings.Join(target.IDs, ""), ",") ||
		prefix == "" && (strings.Contains(word, "@") || hasWord("and or not ( )", word)) {
		w.refuse("a stage matches by a compound expression, and this target cannot be written as one")
	}
	return Target{Type: "compound", Expression: prefix + word}
}
