package saltsim

import (
	"reflect"
	"slices"
)

// An estate of 100,000 minions fits in memory only if what its hosts and jobs have in common is held once.

// commons is what a master's hosts and jobs share.
type commons struct {
	// packages are by name and installed version.
	packages map[[2]string][]*Package
	words    map[string]any
}

// pack replaces a host's packages by shared ones, until something could change them.
func (c *commons) pack(h *host) {
	if len(h.Packages) == 0 {
		return
	}
	h.packed = make([]*Package, len(h.Packages))
	for i := range h.Packages {
		p := &h.Packages[i]
		key := [2]string{p.Name, p.Installed}
		at := slices.IndexFunc(c.packages[key], func(known *Package) bool { return known.Candidate == p.Candidate && reflect.DeepEqual(known, p) })
		if at < 0 {
			at, c.packages[key] = len(c.packages[key]), append(c.packages[key], new(*p))
		}
		h.packed[i] = c.packages[key][at]
	}
	h.Packages = nil
}

// unpack gives a minion its Packages back.
func (n *Minion) unpack() {
	if n.packed == nil {
		return
	}
	n.Packages = make([]Package, len(n.packed))
	for i, p := range n.packed {
		n.Packages[i] = *p
	}
	n.packed = nil
}

func (n Minion) unpacked() *Minion {
	n.unpack()
	return &n
}

// isPoll spots the functions that pollers send to every minion. They change nothing, and leave its packages packed.
func isPoll(function string) bool {
	return slices.Contains([]string{"test.ping", "grains.items", "patchreport.status", "saltutil.running", "saltutil.find_job"}, function)
}

// share makes a list of ids or hashes use the strings of earlier jobs. It remembers up to most of them.
func (c *commons) share(value any, most int) any {
	elements, isList := value.([]any)
	if !isList {
		return value
	}
	if len(c.words) > most {
		clear(c.words)
	}
	elements = slices.Clone(elements)
	for i, element := range elements {
		if word, isText := element.(string); isText && c.words[word] == nil {
			c.words[word] = element
		} else if isText {
			elements[i] = c.words[word]
		}
	}
	return elements
}

// still returns the minion as it is now, for answers that are built later. They share it while the host stays the same.
func (h *host) still() *Minion {
	if h.lastStill == nil || !identical(reflect.ValueOf(h.lastStill).Elem(), reflect.ValueOf(&h.Minion).Elem()) {
		h.lastStill = new(h.Minion)
	}
	return h.lastStill
}

// identical compares two structs without looking into their slices and maps, which a host only ever replaces.
func identical(a, b reflect.Value) bool {
	for i := range a.NumField() {
		x, y := a.Field(i), b.Field(i)
		switch kind := x.Kind(); {
		case kind == reflect.Slice && x.Len() != y.Len():
			return false
		case kind == reflect.Slice || kind == reflect.Map || kind == reflect.Func:
			if x.Pointer() != y.Pointer() {
				return false
			}
		case !x.Equal(y):
			return false
		}
	}
	return true
}
