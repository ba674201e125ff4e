package callformat

import (
	"regexp"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
)

// lineParser parses one line of YAML as libyaml 0.2.5, under Salt, does. The library follows
// YAML 1.2, which accepts other texts, such as [::1]. Whether an argument parses decides
// between a value and text, so here the two must agree.
type lineParser struct {
	*yamlLoader
	rest    string
	anchors map[string]*yaml.Node
	// brackets counts the open flow collections.
	brackets int
}

// maxKeyLength is how far libyaml looks ahead for the colon after a key.
const maxKeyLength = 1024

var (
	anchorToken  = regexp.MustCompile("^[&*]([\\w-]+)($|[ ?:,\\]}%@`])")
	tagToken     = regexp.MustCompile(`^!(<[^> ]+>|[\w;/?:@&=+$.%!~*'()-]*)`)
	quotedToken  = regexp.MustCompile(`^('([^']|'')*'|"([^"\\]|\\.)*")`)
	emptyLiteral = regexp.MustCompile(`^[|>]([-+]?[1-9]?|[1-9][-+]) *(#.*)?$`)
)

// composeLine returns the root of the line, or nil if it is empty or at fault.
func (l *yamlLoader) composeLine(text string) *yaml.Node {
	if strings.ContainsAny(text, "\u0085\u2028\u2029") {
		return l.compose(text)
	}
	if strings.ContainsFunc(text, isUnprintable) || text == "..." || strings.HasPrefix(text, "... ") {
		return nil
	}
	p := lineParser{yamlLoader: l, rest: strings.TrimPrefix(text, byteOrderMark), anchors: map[string]*yaml.Node{}}
	var root *yaml.Node
	if rest, marked := strings.CutPrefix(p.rest, "--- "); marked {
		p.rest = rest
		root = p.node(0)
	} else {
		root = p.block(0)
	}
	if p.skipBlanks(); p.rest != "" || l.fault != nil {
		return nil
	}
	return root
}

func (p *lineParser) invalid() *yaml.Node {
	p.refuse(position{}, "invalid YAML")
	p.rest = ""
	return emptyNode()
}

func emptyNode() *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode} }

func pairNode(key, value *yaml.Node) *yaml.Node {
	return &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{key, value}}
}

func (p *lineParser) skipBlanks() {
	if p.rest = strings.TrimLeft(p.rest, " "); strings.HasPrefix(p.rest, "#") {
		p.rest = ""
	}
}

// at reports whether one of the marks comes next. A dash is a mark only before a blank,
// and so are ? and : outside brackets.
func (p *lineParser) at(marks string) bool {
	if p.skipBlanks(); p.rest == "" || strings.IndexByte(marks, p.rest[0]) < 0 {
		return false
	}
	c := p.rest[0]
	needsBlank := c == '-' || p.brackets == 0 && (c == '?' || c == ':')
	return !needsBlank || len(p.rest) == 1 || p.rest[1] == ' '
}

func (p *lineParser) take(marks string) bool {
	found := p.at(marks)
	if found {
		p.rest = p.rest[1:]
	}
	return found
}

func (p *lineParser) tooDeep(depth int) bool {
	if depth > MaxDepth {
		p.fail(*p.argumentAt, tooDeep)
	}
	return depth > MaxDepth
}

func (p *lineParser) block(depth int) *yaml.Node {
	switch {
	case p.tooDeep(depth), p.at(":"):
		return p.invalid()
	case p.take("-"):
		return &yaml.Node{Kind: yaml.SequenceNode, Content: []*yaml.Node{p.block(depth + 1)}}
	case p.take("?"):
		return pairNode(p.block(depth+1), emptyNode())
	}
	key, isKey := p.nodeOrKey(depth)
	if isKey {
		return pairNode(key, p.node(depth+1))
	}
	return key
}

// nodeOrKey reads a node, and the colon after it if it is a key.
func (p *lineParser) nodeOrKey(depth int) (*yaml.Node, bool) {
	if p.brackets > 0 && p.at(":,]}") {
		return p.invalid(), false
	}
	p.skipBlanks()
	start := p.rest
	n := p.node(depth)
	return n, p.at(":") && utf8.RuneCountInString(start[:len(start)-len(p.rest)]) <= maxKeyLength && p.take(":")
}

func (p *lineParser) node(depth int) *yaml.Node {
	if p.tooDeep(depth) {
		return p.invalid()
	}
	if p.at("*") {
		if target := p.anchors[p.anchorName()]; target != nil {
			return &yaml.Node{Kind: yaml.AliasNode, Alias: target}
		}
		return p.invalid()
	}
	n := emptyNode()
	p.properties(n)
	switch {
	case p.take("["):
		p.flow(n, yaml.SequenceNode, "]", depth)
	case p.take("{"):
		p.flow(n, yaml.MappingNode, "}", depth)
	case p.at(`'"`):
		quoted := quotedToken.FindString(p.rest)
		p.rest = p.rest[len(quoted):]
		// YAML 1.1 has no \' escape, which the library allows.
		badEscape := strings.HasPrefix(quoted, `"`) && strings.Contains(strings.ReplaceAll(quoted, `\\`, ""), `\'`)
		n.Style |= yaml.DoubleQuotedStyle
		if quoted == "" || badEscape {
			return p.invalid()
		}
		n.Value = p.unquote(quoted)
	case p.brackets == 0 && emptyLiteral.MatchString(p.rest):
		n.Style, p.rest = n.Style|yaml.LiteralStyle, ""
	case p.rest == "" || p.at("-?:,]}&*!|>%@`"):
		if n.Tag == "!" {
			n.Tag, n.Style = "!!str", yaml.TaggedStyle
		}
	default:
		n.Value = p.plain()
	}
	return n
}

func (p *lineParser) unquote(quoted string) string {
	if inner := quoted[1 : len(quoted)-1]; !strings.ContainsAny(inner, `\'`) {
		return inner
	}
	if n := p.compose(quoted); n != nil {
		return n.Value
	}
	return ""
}

func (p *lineParser) anchorName() string {
	match := anchorToken.FindStringSubmatch(p.rest)
	if match == nil {
		p.invalid()
		return ""
	}
	p.rest = p.rest[1+len(match[1]):]
	return match[1]
}

// properties reads an anchor and a tag, in either order.
func (p *lineParser) properties(n *yaml.Node) {
	for range 2 {
		switch {
		case n.Anchor == "" && p.at("&"):
			if n.Anchor = p.anchorName(); p.anchors[n.Anchor] != nil {
				p.invalid()
			}
			p.anchors[n.Anchor] = n
		case n.Tag == "" && p.at("!"):
			tag := tagToken.FindString(p.rest)
			if p.rest = p.rest[len(tag):]; p.rest != "" && p.rest[0] != ' ' && (p.brackets == 0 || p.rest[0] != ',') {
				p.invalid()
			}
			if n.Tag = strings.NewReplacer("<tag:yaml.org,2002:", "!", ">", "").Replace(tag); n.Tag != "!" {
				n.Style = yaml.TaggedStyle
			}
		}
	}
}

func (p *lineParser) plain() string {
	end := 0
	for ; end < len(p.rest); end++ {
		c, next := p.rest[end], byte(' ')
		if end+1 < len(p.rest) {
			next = p.rest[end+1]
		}
		if p.brackets > 0 && c == ':' && strings.IndexByte(",?[]{}", next) >= 0 {
			return p.invalid().Value
		}
		if c == ':' && next == ' ' || c == ' ' && next == '#' || p.brackets > 0 && strings.IndexByte(",[]{}", c) >= 0 {
			break
		}
	}
	text := p.rest[:end]
	p.rest = p.rest[end:]
	return strings.TrimRight(text, " ")
}

func (p *lineParser) flow(n *yaml.Node, kind yaml.Kind, closer string, depth int) {
	n.Kind = kind
	p.brackets++
	for p.fault == nil && !p.take(closer) {
		key, value, isPair := p.entry(kind, depth+1)
		switch {
		case kind == yaml.MappingNode:
			n.Content = append(n.Content, key, value)
		case isPair:
			n.Content = append(n.Content, pairNode(key, value))
		default:
			n.Content = append(n.Content, key)
		}
		if !p.take(",") && !p.at(closer) {
			p.invalid()
		}
	}
	p.brackets--
}

func (p *lineParser) entry(within yaml.Kind, depth int) (key, value *yaml.Node, isPair bool) {
	key, value = emptyNode(), emptyNode()
	var hasValue bool
	if isPair = p.take("?"); isPair {
		// In a list, libyaml swallows the mark that follows an empty key.
		if within != yaml.SequenceNode || !p.take(":,]") {
			key = p.node(depth)
		}
		hasValue = p.take(":")
	} else {
		key, hasValue = p.nodeOrKey(depth)
	}
	if hasValue {
		value = p.node(depth)
	}
	return key, value, isPair || hasValue
}
