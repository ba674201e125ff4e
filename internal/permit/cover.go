package permit

import (
	"regexp"
	"slices"
)

// Covers reports whether p certainly grants everything that other does. It
// errs towards false: globs that are equivalent only in roundabout ways fail.
func (p Permission) Covers(other Permission) bool {
	return globCovers(p.Verb, other.Verb) && globCovers(p.Resource, other.Resource) && globCovers(p.Glob, other.Glob)
}

// Lacks returns those of wanted that none of the actor's permissions covers.
func (a Actor) Lacks(wanted []Permission) []Permission {
	return slices.DeleteFunc(slices.Clone(wanted), func(other Permission) bool {
		return slices.ContainsFunc(a.Permissions, func(held Permission) bool { return held.Covers(other) })
	})
}

// Intersect returns permissions that grant nothing beyond either list. Where two
// globs overlap and neither covers the other, the overlap is left out.
func Intersect(first, second []Permission) []Permission {
	var common []Permission
	for _, a := range first {
		for _, b := range second {
			verb, verbOK := narrower(a.Verb, b.Verb)
			resource, resourceOK := narrower(a.Resource, b.Resource)
			glob, globOK := narrower(a.Glob, b.Glob)
			if !verbOK || !resourceOK || !globOK {
				continue
			}
			if both, err := Parse(verb + ":" + resource + ":" + glob); err == nil {
				common = append(common, both)
			}
		}
	}
	return Distinct(common)
}

// Distinct drops repeats, and keeps the order.
func Distinct(permissions []Permission) []Permission {
	seen := map[string]bool{}
	return slices.DeleteFunc(slices.Clone(permissions), func(p Permission) bool {
		repeat := seen[p.String()]
		seen[p.String()] = true
		return repeat
	})
}

func narrower(a, b string) (string, bool) {
	if globCovers(a, b) {
		return b, true
	}
	return a, globCovers(b, a)
}

// globCovers matches wide against the pieces of narrow, as if they were characters.
func globCovers(wide, narrow string) bool {
	if wide == "*" || wide == narrow {
		return true
	}
	inner := pieces(narrow)
	// covered[i] says that the pieces of wide so far cover the first i of inner.
	covered := make([]bool, len(inner)+1)
	covered[0] = true
	for _, outer := range pieces(wide) {
		next := make([]bool, len(covered))
		for i := range next {
			if outer.pattern == anyText {
				next[i] = covered[i] || i > 0 && next[i-1]
			} else {
				next[i] = i > 0 && covered[i-1] && outer.covers(inner[i-1])
			}
		}
		covered = next
	}
	return covered[len(inner)]
}

// covers is for a piece that matches one character.
func (p piece) covers(other piece) bool {
	switch {
	case other.pattern == anyText:
		return false
	case p.pattern == anyCharacter || p.pattern == other.pattern:
		return true
	case p.character != "" || other.character == "":
		return false
	}
	member, err := regexp.MatchString(p.pattern, other.character)
	return member && err == nil
}
