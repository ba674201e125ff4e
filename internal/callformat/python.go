package callformat

import "strings"

const notLiteral = "Python is not run here, so this value is unknown; write it out, or assign it on an earlier line"

// pythonParser reads straight-line Python: imports, assignments and calls with literal values.
type pythonParser struct {
	*reader
	tokens    []token
	variables map[string]expression
}

// expression is a value, a client object, or a name that the text does not define.
type expression struct {
	*node
	name string
	// class is LocalClient, RunnerClient, WheelClient or Caller.
	class string
	// understood marks a call whose effect is known, and which may therefore stand alone.
	understood bool
}

func (r *reader) readPython() {
	r.removePythonPrompts()
	r.straighten(codeSyntax)
	p := pythonParser{reader: r, tokens: r.pythonTokens(), variables: map[string]expression{}}
	for r.ok() && len(p.tokens) > 1 {
		p.statement()
	}
}

// next takes a token. The last one, the end of the text, is never used up.
func (p *pythonParser) next() token {
	t := p.tokens[0]
	if len(p.tokens) > 1 {
		p.tokens = p.tokens[1:]
	}
	return t
}

func (p *pythonParser) accept(text string) bool {
	if p.ok() && p.tokens[0].text == text {
		p.next()
		return true
	}
	return false
}

func (p *pythonParser) expect(text string) {
	if !p.accept(text) {
		p.fail(p.tokens[0].at, "expected %q; only calls with literal values can be read", text)
	}
}

// assignedName takes "name =" if it comes next.
func (p *pythonParser) assignedName() (token, bool) {
	if len(p.tokens) < 3 || p.tokens[0].kind != nameToken || p.tokens[1].text != "=" {
		return token{}, false
	}
	name := p.next()
	p.next()
	return name, true
}

func (p *pythonParser) statement() {
	first := p.tokens[0]
	if name, ok := p.assignedName(); ok {
		p.variables[name.text] = p.expression()
	} else {
		switch {
		case first.kind == endToken:
		case first.text == "import" || first.text == "from":
			for p.tokens[0].kind != endToken {
				p.next()
			}
		case hasWord("if for while def class try else elif return", first.text):
			p.fail(first.at, "Python is not run here; paste only the client and its calls")
		case p.accept("with"):
			client := p.expression()
			p.expect("as")
			p.variables[p.next().text] = client
			p.expect(":")
		default:
			if e := p.expression(); !e.understood && e.kind == unusable && e.name == "" {
				p.fail(first.at, "this is not a call of LocalClient, RunnerClient, WheelClient or Caller")
			}
		}
	}
	if end := p.next(); end.kind != endToken {
		p.fail(end.at, "expected the end of the line; only calls with literal values can be read")
	}
}

func (p *pythonParser) expression() expression {
	e := p.atom()
	for p.ok() {
		switch {
		case p.accept("."):
			attribute := p.next()
			if attribute.kind != nameToken {
				p.fail(attribute.at, "expected a name")
			}
			if p.accept("(") {
				e = p.call(e, attribute)
			} else {
				e = expression{node: unusableAt(e.at, notLiteral), name: attribute.text}
			}
		case p.accept("("):
			e = p.call(expression{node: unusableAt(e.at, notLiteral)}, token{at: e.at, text: e.name})
		case p.accept("["):
			p.expression()
			p.expect("]")
			e = expression{node: unusableAt(e.at, notLiteral), understood: e.understood}
		default:
			return e
		}
	}
	return e
}

func (p *pythonParser) atom() expression {
	t := p.next()
	switch {
	case t.kind == literalToken:
		return expression{node: p.literal(t)}
	case t.text == "True" || t.text == "False":
		return expression{node: scalarAt(t.at, t.text == "True")}
	case t.text == "None":
		return expression{node: scalarAt(t.at, nil)}
	case t.kind == nameToken:
		e, defined := p.variables[t.text]
		if !defined || e.kind == unusable {
			e.node = unusableAt(t.at, notLiteral)
		}
		e.name = t.text
		return e
	case t.text == "-" && p.tokens[0].kind == literalToken:
		return expression{node: p.negative(t.at, p.next())}
	case t.text == "[" || t.text == "(":
		return expression{node: p.sequence(t)}
	case t.text == "{":
		return expression{node: p.dictionary(t)}
	}
	p.fail(t.at, "expected a value")
	return expression{node: scalarAt(t.at, nil)}
}

// literal joins strings that stand side by side.
func (p *pythonParser) literal(first token) *node {
	if p.tokens[0].kind != literalToken {
		return first.value
	}
	parts := []string{p.textOf(first.value, "a value without a comma after it")}
	for p.tokens[0].kind == literalToken {
		parts = append(parts, p.textOf(p.next().value, "a value without a comma before it"))
	}
	return scalarAt(first.at, strings.Join(parts, ""))
}

func (p *pythonParser) negative(at position, number token) *node {
	text := pythonNumber.FindString(p.text[number.at.offset:])
	if number.value.kind == unusable {
		return number.value
	}
	return p.decimal(at, "-"+text)
}

// commaSeparated calls item until the closing bracket, and reports whether it saw a comma.
func (p *pythonParser) commaSeparated(closer string, item func()) (comma bool) {
	for p.ok() && !p.accept(closer) {
		item()
		if !p.accept(",") {
			p.expect(closer)
			break
		}
		comma = true
	}
	return comma
}

func (p *pythonParser) sequence(opener token) *node {
	n, closer := &node{at: opener.at, kind: list}, "]"
	if opener.text == "(" {
		closer = ")"
	}
	comma := p.commaSeparated(closer, func() { n.items = append(n.items, p.expression().node) })
	if closer == ")" && len(n.items) == 1 && !comma {
		return n.items[0]
	}
	return n
}

func (p *pythonParser) dictionary(opener token) *node {
	n := &node{at: opener.at, kind: mapping}
	p.commaSeparated("}", func() {
		key := p.expression()
		name := p.textOf(key.node, "a key")
		p.expect(":")
		n.fields = append(n.fields, field{key.at, name, p.expression().node})
	})
	return n
}

// call reads from after the opening bracket of receiver.function(...).
func (p *pythonParser) call(receiver expression, function token) expression {
	var args []*node
	var keywords []field
	p.commaSeparated(")", func() {
		if name, ok := p.assignedName(); ok {
			keywords = append(keywords, field{name.at, name.text, p.expression().node})
			return
		}
		if len(keywords) > 0 {
			p.fail(p.tokens[0].at, "a positional argument cannot follow a keyword argument")
		}
		args = append(args, p.expression().node)
	})
	result := expression{node: unusableAt(receiver.at, notLiteral), understood: true}
	switch name := function.text; {
	case !p.ok():
	case receiver.kind != unusable:
		// Such as args.append(...), which would change a value that is already read.
		p.fail(function.at, "Python is not run here; write the finished value")
	case name == "get_local_client":
		result.class = "LocalClient"
	case hasWord("LocalClient RunnerClient WheelClient Caller", name):
		result.class = name
	case name == "dict" && len(args) == 0:
		result.node = &node{at: function.at, kind: mapping, fields: keywords}
	case receiver.class != "" || strings.HasPrefix(name, "cmd") || name == "run_job":
		p.clientMethod(receiver, function, args, keywords)
	default:
		result.understood = name == "print" || name == "pprint"
	}
	return result
}
