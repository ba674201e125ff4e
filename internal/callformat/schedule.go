package callformat

// section returns the entries under one top-level key of a configuration or pillar file.
func (r *reader) section(document *node, key string) []field {
	others := without(r.fieldsOf(document, "the text"), key)
	if document.get(key) == nil {
		r.fail(document.at, "expected %s at the top", shown(key))
	}
	if len(others) > 0 {
		r.note("Everything outside %s was ignored.", shown(key))
	}
	return r.fieldsOf(document.get(key), key)
}

func (r *reader) readSchedule(document *node) {
	r.note("A scheduled function was read as a minion's. In the master's own schedule it would be a runner.")
	for _, job := range without(r.section(document, "schedule"), "enabled") {
		fields := r.fieldsOf(job.value, "a scheduled job")
		function := job.value.get("function")
		if function == nil {
			r.fail(job.at, `this job has no "function"`)
			return
		}
		call := Call{Client: Local, Function: r.function(function)}
		r.bind(&call, r.itemsOf(job.value.get("args"), "args"), verbatim)
		r.bindKeywords(&call, r.fieldsOf(job.value.get("kwargs"), "kwargs"))
		for _, f := range fields {
			if f.key == "arg" || f.key == "kwarg" {
				r.fail(f.at, `the scheduler ignores %s; call it "%ss"`, shown(f.key), f.key)
			}
		}
		r.ignore(without(fields, "function", "args", "kwargs"), "it belongs to the schedule, not to the call")
		r.add(job.at, call)
	}
}

func (w *writer) writeSchedule() string {
	var out yamlOutput
	w.note("The interval is an example; set your own.")
	out.line(0, "schedule:")
	for _, call := range w.calls {
		w.onOneMinion(call)
		out.line(1, out.id(call.Function)+":")
		out.line(2, "function: "+call.Function)
		for _, s := range argumentSettings(*call, verbatim) {
			out.setting(2, "", setting{s.key + "s", s.value})
		}
		out.line(2, "days: 1")
	}
	return out.String()
}
