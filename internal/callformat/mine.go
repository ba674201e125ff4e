package callformat

import "slices"

func (r *reader) readMine(document *node) {
	for _, entry := range r.section(document, "mine_functions") {
		var args []*node
		var keywords []field
		if entry.value.kind != list {
			keywords = r.fieldsOf(entry.value, "what follows a mine function, unless it is a list,")
		}
		for _, item := range entry.value.items {
			if item.kind == mapping {
				keywords = append(keywords, item.fields...)
			} else {
				args = append(args, item)
			}
		}
		var call Call
		function := scalarAt(entry.at, entry.key)
		for _, f := range r.distinct(keywords) {
			switch f.key {
			case "mine_function":
				function = f.value
			case "allow_tgt", "allow_tgt_type":
				r.ignore([]field{f}, "it says who may read the mine")
			default:
				r.setKeyword(&call, f.key, r.value(f.value))
			}
		}
		call.Client, call.Function = Local, r.function(function)
		r.bind(&call, args, verbatim)
		r.add(entry.at, call)
	}
}

func (w *writer) writeMine() string {
	var out yamlOutput
	out.line(0, "mine_functions:")
	seen := map[string]bool{}
	for _, call := range w.calls {
		w.onOneMinion(call)
		if slices.ContainsFunc(call.Args, func(arg any) bool { _, is := arg.(map[string]any); return is }) {
			w.refuse("the mine reads a positional mapping as keyword arguments")
		}
		key, settings := call.Function, sortedSettings(call.Kwargs)
		if seen[key] {
			key, settings = out.id(key), append(settings, setting{"mine_function", key})
		}
		seen[call.Function] = true
		out.listUnder(1, key, call.Args, settings)
	}
	return out.String()
}
