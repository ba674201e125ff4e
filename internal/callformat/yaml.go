package callformat

import (
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
	"go.yaml.in/yaml/v4/plugin/loaderlimits"
)

// yamlFault is a reason why Salt's loader would refuse a text. In a file that is an error;
// in an argument it means that the argument stays text.
type yamlFault struct {
	at      position
	message string
}

// yamlLoader takes only the syntax from the library, which types scalars by YAML 1.2.
type yamlLoader struct {
	*reader
	// argumentAt, for YAML inside an argument, stands in for every position in it.
	argumentAt *position
	fault      *yamlFault
}

var templateTag = regexp.MustCompile(`\{[{%#]`)

func (r *reader) yamlDocument() *node {
	r.straighten(yamlSyntax)
	if tag := templateTag.FindStringIndex(r.text); tag != nil {
		r.fail(offset(tag[0]), "Jinja is not rendered here; replace the template with its value")
		return nil
	}
	l := yamlLoader{reader: r}
	var document *node
	if root := l.compose(r.text); root != nil {
		document = l.convert(root, 0)
	}
	if l.fault != nil {
		r.fail(l.fault.at, "invalid YAML: %s", l.fault.message)
	}
	return document
}

func (l *yamlLoader) position(line, column int) position {
	if l.argumentAt != nil {
		return *l.argumentAt
	}
	return position{line: line, column: column}
}

func (l *yamlLoader) refuse(at position, message string) *node {
	if l.fault == nil {
		l.fault = &yamlFault{at, message}
	}
	return scalarAt(at, nil)
}

// compose returns the root of the text's one document, or nil if there is none.
func (l *yamlLoader) compose(text string) *yaml.Node {
	deep := false
	limits := loaderlimits.New(loaderlimits.DepthFunc(func(depth int, _ *yaml.DepthContext) error {
		if depth > MaxDepth {
			deep = true
			return errors.New(tooDeep)
		}
		return nil
	}))
	var first, second yaml.Node
	loader, err := yaml.NewLoader(strings.NewReader(text), yaml.WithPlugin(limits))
	if err == nil {
		err = loader.Load(&first)
	}
	if err == nil {
		if err = loader.Load(&second); err == nil {
			l.refuse(l.position(second.Line, second.Column), "a second document starts here; Salt reads one")
			return nil
		}
	}
	if errors.Is(err, io.EOF) {
		if len(first.Content) == 0 {
			return nil
		}
		return first.Content[0]
	}
	at, message := l.position(1, 1), "the text cannot be read"
	if cause, ok := errors.AsType[*yaml.LoadError](err); ok {
		at, message = l.position(cause.Mark.Line, cause.Mark.Column), withoutInput(cause)
		if cause.Mark.Line == 0 && l.argumentAt == nil {
			at = offset(max(0, strings.IndexFunc(text, isUnprintable)))
		}
	}
	if deep {
		l.fail(at, tooDeep)
	}
	l.refuse(at, message)
	return nil
}

func isUnprintable(c rune) bool {
	return c < ' ' && c != '\t' && c != '\n' || c >= 0x7f && c < 0xa0 && c != 0x85 || c == 0xfffe || c == 0xffff
}

// withoutInput keeps the library from quoting the text, which could be a password.
func withoutInput(err *yaml.LoadError) string {
	switch {
	case strings.Contains(err.Message, "unknown anchor"):
		return "an alias has no anchor; put a value that starts with * in quotes"
	case err.Stage != yaml.ScannerStage && err.Stage != yaml.ParserStage:
		return "this character or value is not allowed"
	case strings.Contains(err.ContextMsg, "alias"):
		return "put a value that starts with * in quotes"
	case strings.Contains(err.Message, "cannot start any token"):
		return "this character cannot start a value; indent with spaces, and quote text that starts with @, % or `"
	}
	return err.Message
}

func (l *yamlLoader) convert(y *yaml.Node, depth int) *node {
	at := l.position(y.Line, y.Column)
	if l.fault != nil || !l.spend(at, depth, len(y.Value)) {
		return scalarAt(at, nil)
	}
	tagged := y.Style&yaml.TaggedStyle != 0
	switch {
	case y.Kind == yaml.AliasNode:
		return l.convert(y.Alias, depth)
	case tagged && y.Tag == "!!str" && y.Kind == yaml.ScalarNode:
		return scalarAt(at, y.Value)
	case tagged && isStandardTag(y.Tag):
		return unusableAt(at, "the only YAML tag that is supported is !!str")
	case tagged:
		return l.refuse(at, "Salt does not know this tag; put a value that starts with ! in quotes")
	case y.Kind == yaml.MappingNode:
		return l.mapping(y, depth)
	case y.Kind == yaml.SequenceNode:
		n := &node{at: at, kind: list}
		for _, item := range y.Content {
			n.items = append(n.items, l.convert(item, depth+1))
		}
		return n
	case y.Style != 0 && y.Tag != "!":
		return scalarAt(at, y.Value)
	}
	n, ok := l.plainScalar(at, y.Value)
	if !ok {
		return l.refuse(at, "Salt cannot read this value; put it in quotes")
	}
	return n
}

func isStandardTag(tag string) bool {
	return slices.Contains(strings.Fields(
		"!!null !!bool !!int !!float !!binary !!timestamp !!omap !!pairs !!set !!seq !!map !!merge !!value !!python/unicode"), tag)
}

func (l *yamlLoader) mapping(y *yaml.Node, depth int) *node {
	n := &node{at: l.position(y.Line, y.Column), kind: mapping}
	var problem *node
	seen := map[any]bool{}
	for pair := range slices.Chunk(l.merged(y, depth), 2) {
		name := pair[0]
		key := scalarAt(l.position(name.Line, name.Column), "=")
		if !isPlain(name, "=") {
			key = l.convert(name, depth+1)
		}
		switch {
		case key.kind == list || key.kind == mapping:
			return l.refuse(key.at, "a list or mapping cannot be a key")
		case seen[key.scalar]:
			return l.refuse(key.at, shown(name.Value)+" is given twice")
		case !key.isText():
			problem = unusableAt(key.at, "YAML does not read this key as text, and salt-api takes no other keys; put it in quotes")
		}
		seen[key.scalar] = true
		n.fields = append(n.fields, field{key.at, wordText(key), l.convert(pair[1], depth+1)})
	}
	if problem != nil {
		problem.fields = n.fields
		return problem
	}
	return n
}

func isPlain(y *yaml.Node, text string) bool {
	return y.Kind == yaml.ScalarNode && y.Style == 0 && y.Value == text
}

func aliased(y *yaml.Node) *yaml.Node {
	if y.Kind == yaml.AliasNode {
		return y.Alias
	}
	return y
}

// merged returns a mapping's keys and values with those under "<<" that it does not override.
func (l *yamlLoader) merged(y *yaml.Node, depth int) []*yaml.Node {
	if !l.spend(l.position(y.Line, y.Column), depth, len(y.Content)) {
		return nil
	}
	var own, inherited []*yaml.Node
	names := map[string]bool{}
	for pair := range slices.Chunk(y.Content, 2) {
		if !isPlain(pair[0], "<<") {
			own, names[pair[0].Value] = append(own, pair...), true
			continue
		}
		sources := []*yaml.Node{aliased(pair[1])}
		if sources[0].Kind == yaml.SequenceNode {
			sources = sources[0].Content
		}
		for _, source := range sources {
			if aliased(source).Kind != yaml.MappingNode {
				l.refuse(l.position(source.Line, source.Column), "only mappings can be merged")
				return nil
			}
			inherited = append(inherited, l.merged(aliased(source), depth+1)...)
		}
	}
	for pair := range slices.Chunk(inherited, 2) {
		if !names[pair[0].Value] {
			own = append(own, pair...)
		}
	}
	return own
}
