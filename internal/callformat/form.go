package callformat

import (
	"cmp"
	"encoding/json"
	"math"
	"strings"
)

// The values of Error.Field.
const (
	FieldClient     = "client"
	FieldTarget     = "target"
	FieldTargetType = "target_type"
	FieldFunction   = "fun"
	FieldLine       = "arguments"
	FieldArgs       = "args"
	FieldKwargs     = "kwargs"
)

// Form is a call given field by field.
type Form struct {
	// Client is Local when empty.
	Client Client
	// Target is required for a local call and ignored for others. For the type "list" it holds
	// ids separated by commas or line breaks.
	Target string
	// TargetType is "glob" when empty.
	TargetType string
	Function   string
	// Line holds arguments as on the command line, quoted and typed in the same way. There is
	// no shell, so $, | and # are ordinary, and a list or mapping needs no quotes around it.
	Line string
	// Args are read as salt-api reads "arg": "k=v" becomes a typed keyword argument, and
	// for a local call other text stays text. They follow the arguments of Line.
	Args []string
	// Kwargs are decoded JSON, and are not typed again. A whole float64 counts as an integer;
	// decode to json.Number to tell 1.0 from 1.
	Kwargs map[string]any
}

// Call builds the call, with notes as Parse gives them. A fault is an *Error with its Field set.
func (f Form) Call() (Call, []string, error) {
	r := newReader()
	call := Call{Client: cmp.Or(f.Client, Local)}
	for _, step := range []struct {
		field string
		size  int
		read  func(*reader, *Call)
	}{
		{FieldClient, 0, f.readClient},
		{FieldTargetType, 0, f.readTargetType},
		{FieldTarget, len(f.Target), f.readTarget},
		{FieldFunction, len(f.Function), f.readFunction},
		{FieldLine, len(f.Line), f.readLine},
		{FieldArgs, len(strings.Join(f.Args, " ")), f.readArgs},
		{FieldKwargs, 0, f.readKwargs},
	} {
		if step.size > MaxBytes {
			r.fail(position{}, tooLarge)
		} else {
			step.read(r, &call)
		}
		if call.Function != "" && r.ok() {
			if err := call.Validate(); err != nil {
				r.fail(position{}, "%v", err)
			}
		}
		if !r.ok() {
			r.err.Field = step.field
			return Call{}, nil, r.err
		}
	}
	return call, r.notes, nil
}

func (Form) readClient(r *reader, call *Call) {
	if call.Client.Family() == "" || call.Client == LocalBatch || call.Client == LocalSubset {
		r.fail(position{}, "the client must be local, runner or wheel, or the _async variant of one")
	}
}

func (f Form) targetType() *node { return scalarAt(position{}, cmp.Or(f.TargetType, "glob")) }

func (f Form) readTargetType(r *reader, call *Call) {
	if call.Client.Family() == Local {
		r.target(scalarAt(position{}, "*"), f.targetType())
	}
}

func (f Form) readTarget(r *reader, call *Call) {
	text := strings.TrimFunc(f.Target, isBlank)
	if call.Client.Family() != Local {
		if text != "" {
			r.note("The target was ignored: a %s function runs on the master.", call.Client.Family())
		}
		return
	}
	if f.TargetType == "list" {
		ids := splitOn(text, ",\r\n")
		for i, id := range ids {
			ids[i] = strings.TrimFunc(id, isBlank)
		}
		text = strings.Join(ids, ",")
	}
	call.Target = r.target(scalarAt(position{}, text), f.targetType())
	if err := call.validateTarget(); err != nil {
		r.fail(position{}, "%v", err)
	}
}

func (f Form) readFunction(r *reader, call *Call) {
	call.Function = r.function(scalarAt(position{}, strings.TrimFunc(f.Function, isBlank)))
}

func (f Form) readLine(r *reader, call *Call) {
	if r.load(f.Line); r.ok() {
		r.straighten(fieldSyntax)
		s := shellScanner{reader: r, syntax: fieldSyntax}
		r.bind(call, s.words(), typed)
	}
}

func (f Form) readArgs(r *reader, call *Call) {
	rule := keywordsOnly
	if call.Client.Family() != Local {
		rule = typed
	}
	var args []*node
	for _, arg := range f.Args {
		args = append(args, scalarAt(position{}, arg))
	}
	r.bind(call, args, rule)
}

func (f Form) readKwargs(r *reader, call *Call) {
	r.bindKeywords(call, r.decoded(f.Kwargs, 0).fields)
	if r.ok() && len(jsonText(call.Kwargs)) > MaxBytes {
		r.fail(position{}, tooLarge)
	}
}

func (r *reader) decoded(value any, depth int) *node {
	n := &node{}
	if !r.spend(n.at, depth, 0) {
		return n
	}
	switch v := value.(type) {
	case json.Number:
		return r.decimal(n.at, v.String())
	case int:
		n.scalar = int64(v)
	case float64:
		if n.scalar = v; v == math.Trunc(v) && math.Abs(v) <= 1<<53 {
			n.scalar = int64(v)
		}
	case []any:
		n.kind = list
		for _, item := range v {
			n.items = append(n.items, r.decoded(item, depth+1))
		}
	case map[string]any:
		n.kind = mapping
		for _, s := range sortedSettings(v) {
			n.fields = append(n.fields, field{key: s.key, value: r.decoded(s.value, depth+1)})
		}
	default:
		n.scalar = v
	}
	return n
}
