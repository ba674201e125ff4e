package saltsim

import (
	"net/netip"
	"reflect"
	"regexp"
	"slices"
	"strings"
)

// matcher says whether a target selects a minion.
type matcher func(*Minion) bool

func matchNothing(*Minion) bool { return false }

// newMatcher compiles a target. As in Salt, a malformed one matches nothing.
func newMatcher(target any, targetType string) matcher {
	expression := text(target)
	switch targetType {
	case "glob":
		matches := glob(expression)
		return func(n *Minion) bool { return matches(n.ID) }
	case "pcre":
		matches := prefixRegexp(expression)
		return func(n *Minion) bool { return matches(n.ID) }
	case "list":
		listed := map[string]bool{}
		for _, id := range words(target) {
			listed[id] = true
		}
		return func(n *Minion) bool { return listed[n.ID] }
	case "grain":
		return grainMatcher(expression, glob)
	case "grain_pcre":
		return grainMatcher(expression, prefixRegexp)
	case "ipcidr":
		return subnetMatcher(expression)
	case "compound":
		parser := compoundParser{words: strings.Fields(expression)}
		if matches := parser.or(); !parser.malformed && len(parser.words) == 0 {
			return matches
		}
	}
	return matchNothing
}

// glob is Python's fnmatch: "*" crosses slashes and a backslash is ordinary.
func glob(pattern string) func(string) bool {
	if !strings.ContainsAny(pattern, "*?[") {
		return func(name string) bool { return name == pattern }
	}
	if pattern == "*" {
		return func(string) bool { return true }
	}
	expression := "(?s)"
	for _, token := range globToken.FindAllString(pattern, -1) {
		switch {
		case token == "*":
			expression += ".*"
		case token == "?":
			expression += "."
		case len(token) > 2 && token[0] == '[':
			members, negated := strings.CutPrefix(token[1:len(token)-1], "!")
			if members = regexp.QuoteMeta(members); negated {
				members = "^" + members
			}
			expression += "[" + members + "]"
		default:
			expression += regexp.QuoteMeta(token)
		}
	}
	return prefixRegexp(expression + `\z`)
}

var globToken = regexp.MustCompile(`(?s)\[(?:!.|[^!])[^\]]*\]|.`)

// prefixRegexp is Python's re.match, which is anchored only at the start.
func prefixRegexp(pattern string) func(string) bool {
	compiled, err := regexp.Compile(`^(?:` + pattern + `)`)
	if err != nil {
		return func(string) bool { return false }
	}
	return compiled.MatchString
}

// grainMatcher tries each colon as the one between the grain and the pattern.
func grainMatcher(expression string, compile func(string) func(string) bool) matcher {
	parts := strings.Split(expression, ":")
	patterns := make([]func(string) bool, len(parts))
	for i := 1; i < len(parts); i++ {
		patterns[i] = compile(strings.ToLower(strings.Join(parts[i:], ":")))
	}
	return func(n *Minion) bool {
		grains := n.AllGrains()
		for i := 1; i < len(parts); i++ {
			value, found := grainAt(grains, parts[:i])
			if found && slices.ContainsFunc(grainTexts(value), patterns[i]) {
				return true
			}
		}
		return false
	}
}

func grainAt(value any, path []string) (any, bool) {
	for _, name := range path {
		parent, _ := value.(object)
		var found bool
		if value, found = parent[name]; !found {
			return nil, false
		}
	}
	return value, true
}

// grainTexts is a scalar grain, or each member of a list, in lower case.
func grainTexts(value any) []string {
	members := reflect.ValueOf(value)
	if members.Kind() != reflect.Slice {
		return []string{strings.ToLower(text(value))}
	}
	texts := make([]string, members.Len())
	for i := range texts {
		texts[i] = strings.ToLower(text(members.Index(i).Interface()))
	}
	return texts
}

func subnetMatcher(expression string) matcher {
	if !strings.Contains(expression, "/") {
		expression += "/32"
	}
	subnet, err := netip.ParsePrefix(expression)
	if err != nil {
		return matchNothing
	}
	return func(n *Minion) bool {
		return slices.ContainsFunc(words(n.AllGrains()["ipv4"]), func(word string) bool {
			address, err := netip.ParseAddr(word)
			return err == nil && subnet.Contains(address)
		})
	}
}

type compoundParser struct {
	words     []string
	malformed bool
}

func (p *compoundParser) take(word string) bool {
	if len(p.words) == 0 || p.words[0] != word {
		return false
	}
	p.words = p.words[1:]
	return true
}

func (p *compoundParser) or() matcher {
	left := p.and()
	if !p.take("or") {
		return left
	}
	right := p.or()
	return func(n *Minion) bool { return left(n) || right(n) }
}

func (p *compoundParser) and() matcher {
	left := p.term()
	// Salt reads "a not b" as "a and not b".
	if !p.take("and") && (len(p.words) == 0 || p.words[0] != "not") {
		return left
	}
	right := p.and()
	return func(n *Minion) bool { return left(n) && right(n) }
}

func (p *compoundParser) term() matcher {
	switch {
	case p.take("not"):
		inner := p.term()
		return func(n *Minion) bool { return !inner(n) }
	case p.take("("):
		inner := p.or()
		p.malformed = !p.take(")") || p.malformed
		return inner
	case len(p.words) == 0 || slices.Contains([]string{"and", "or", ")"}, p.words[0]):
		p.malformed = true
		return matchNothing
	}
	word := p.words[0]
	p.words = p.words[1:]
	engines := map[string]string{"G": "grain", "P": "grain_pcre", "L": "list", "E": "pcre", "S": "ipcidr", "I": "pillar", "J": "pillar_pcre", "N": "nodegroup"}
	if letter, expression, found := strings.Cut(word, "@"); found && engines[letter] != "" {
		return newMatcher(expression, engines[letter])
	}
	return newMatcher(word, "glob")
}

// resolve returns the accepted ids that a target selects, in the order of a
// list target or else sorted, and the listed ids that have no accepted key.
func (m *Master) resolve(target any, targetType string) (ids, missing []string) {
	if targetType == "list" {
		seen := map[string]bool{}
		for _, id := range words(target) {
			if _, accepted := m.keys[Accepted][id]; accepted && !seen[id] {
				ids = append(ids, id)
			} else if !accepted {
				missing = append(missing, id)
			}
			seen[id] = true
		}
		return ids, missing
	}
	matches := newMatcher(target, targetType)
	for id := range m.keys[Accepted] {
		if matches(&m.hosts[id].Minion) {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids, nil
}
