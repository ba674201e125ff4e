package callformat

import "math"

const notFinite = "infinity and NaN cannot be sent to salt-api; quote the value to send it as text"

type kind int

const (
	scalar kind = iota
	list
	mapping
	// unusable is input that a Call cannot hold. It is a fault only once it is used, so
	// that a password taken from a variable does not get in the way.
	unusable
)

// node is a value of any format, with the place where it was written.
type node struct {
	at      position
	kind    kind
	scalar  any
	items   []*node
	fields  []field
	problem string
	// oversized marks an integer that scalar holds as text.
	oversized bool
}

type field struct {
	at    position
	key   string
	value *node
}

func scalarAt(at position, value any) *node { return &node{at: at, scalar: value} }

func unusableAt(at position, problem string) *node {
	return &node{at: at, kind: unusable, problem: problem}
}

// get returns the value under a key, or nil.
func (n *node) get(key string) *node {
	for _, f := range n.fields {
		if f.key == key {
			return f.value
		}
	}
	return nil
}

func (n *node) isText() bool {
	_, is := n.scalar.(string)
	return is && !n.oversized
}

func (n *node) absent() bool { return n == nil || n.kind == scalar && n.scalar == nil }

func (r *reader) value(n *node) any { return r.valueAt(n, 0) }

func (r *reader) valueAt(n *node, depth int) any {
	text, _ := n.scalar.(string)
	if !r.spend(n.at, depth, len(text)) {
		return nil
	}
	switch n.kind {
	case unusable:
		r.fail(n.at, "%s", n.problem)
	case list:
		items := make([]any, len(n.items))
		for i, item := range n.items {
			items[i] = r.valueAt(item, depth+1)
		}
		return items
	case mapping:
		fields := make(map[string]any, len(n.fields))
		for _, f := range r.distinct(n.fields) {
			r.budget -= len(f.key)
			fields[f.key] = r.valueAt(f.value, depth+1)
		}
		return fields
	case scalar:
		if number, ok := n.scalar.(float64); ok && (math.IsInf(number, 0) || math.IsNaN(number)) {
			r.fail(n.at, notFinite)
		}
	}
	return n.scalar
}

// distinct fails on a repeated key, where parsers disagree on which value counts.
func (r *reader) distinct(fields []field) []field {
	seen := make(map[string]bool, len(fields))
	for _, f := range fields {
		if seen[f.key] {
			r.fail(f.at, "%s is given twice, so the call is ambiguous; give it once, as a list if it has several values", shown(f.key))
			return nil
		}
		seen[f.key] = true
	}
	return fields
}

func (r *reader) mismatch(n *node, what, wanted string) {
	if n.kind == unusable {
		r.fail(n.at, "%s", n.problem)
	}
	r.fail(n.at, "%s must be %s", what, wanted)
}

func (r *reader) textOf(n *node, what string) string {
	text, ok := n.scalar.(string)
	if !ok {
		r.mismatch(n, what, "text; put it in quotes")
	}
	return text
}

func (r *reader) itemsOf(n *node, what string) []*node {
	if n.absent() {
		return nil
	}
	if n.kind != list {
		r.mismatch(n, what, "a list")
	}
	return n.items
}

func (r *reader) fieldsOf(n *node, what string) []field {
	if n.absent() {
		return nil
	}
	if n.kind != mapping {
		r.mismatch(n, what, "a mapping of names to values")
	}
	return r.distinct(n.fields)
}

// textsOf reads one text or a list of them.
func (r *reader) textsOf(n *node, what string) []string {
	if n.kind != list {
		return []string{r.textOf(n, what)}
	}
	var texts []string
	for _, item := range n.items {
		text := r.textOf(item, what)
		if !r.spend(item.at, 0, len(text)) {
			return nil
		}
		texts = append(texts, text)
	}
	return texts
}

func (r *reader) function(n *node) string {
	name := r.textOf(n, "the function")
	if !functionName.MatchString(name) {
		r.fail(n.at, badFunction)
	}
	return name
}
