package fleet

import (
	"slices"
	"strings"

	"github.com/saltern/saltern/internal/prose"
	"github.com/saltern/saltern/internal/slicex"
)

// kind says how a fact is searched and sorted and, if it comes from the grains, stored.
type kind struct {
	field   field
	compare comparison
	// column of minions holds value, and is read into target.
	column string
	value  func(grains) any
	target func(*Minion) any
}

func (k kind) with(search field, compare comparison) kind {
	k.field, k.compare = search, compare
	return k
}

func stored(column string, value func(grains) any, target func(*Minion) any) kind {
	return kind{column: column, value: value, target: target}
}

func textGrain(column, grain string, at func(*System) *string) kind {
	read := text(func(r row) string { return *at(&r.System) })
	return stored(column, func(g grains) any { return g.text(grain) }, func(m *Minion) any { return at(&m.System) }).with(read.field, read.compare)
}

func versionGrain(column, grain string, at func(*System) *string) kind {
	read := func(r row) string { return *at(&r.System) }
	return textGrain(column, grain, at).with(versionField(read), byVersion(read))
}

func numberGrain(column, grain string, at func(*Machine) **int64) kind {
	read := number(func(r row) int64 {
		if n := *at(&r.Machine); n != nil {
			return *n
		}
		return absent
	})
	return stored(column, func(g grains) any { return g.count(grain) }, func(m *Minion) any { return at(&m.Machine) }).with(read.field, read.compare)
}

func text(read func(row) string) kind {
	return kind{field: textField(read), compare: func(a, b row, direction int) int {
		return lastIfUnknown(read(a) != "", read(b) != "", direction*prose.CompareNames(read(a), read(b)))
	}}
}

func number(read func(row) int64) kind {
	return kind{field: numberField(read), compare: byNumber(read)}
}

func age(read func(row) moment) kind { return kind{field: ageField(read), compare: byNumber(read)} }

// scanAge is searched only while the scan counts, and sorted by however old that is.
func scanAge(read func(row) moment) kind {
	return kind{field: ageField(func(r row) moment { return r.date(read(r)) }), compare: byNumber(read)}
}

// searchedBy returns the field with a name, or nil.
func searchedBy(name string) field {
	for _, f := range facts() {
		if slices.Contains(strings.Fields(f.search), name) {
			return f.field
		}
	}
	return nil
}

// sortedBy returns the order with a name, or nil.
func sortedBy(name string) comparison {
	for _, f := range facts() {
		if f.sort == name && name != "" {
			return f.compare
		}
	}
	return nil
}

func storedFacts() []fact { return slicex.Filter(facts(), func(f fact) bool { return f.column != "" }) }

// grainColumns returns the columns of minions that come from the grains, and where in m to read each.
func grainColumns(m *Minion) (columns string, targets []any) {
	all := storedFacts()
	return strings.Join(slicex.Map(all, func(f fact) string { return f.column }), ", "), slicex.Map(all, func(f fact) any { return f.target(m) })
}
