package postgres

import (
	"strconv"
	"strings"
)

// Filter composes a WHERE clause. Values always travel as parameters.
type Filter struct {
	conditions []string
	Args       []any
}

// Param adds a value and returns its placeholder.
func (f *Filter) Param(value any) string {
	f.Args = append(f.Args, value)
	return "$" + strconv.Itoa(len(f.Args))
}

// Add requires a condition, which must be made of constants and placeholders.
func (f *Filter) Add(condition string) {
	f.conditions = append(f.conditions, "("+condition+")")
}

// Equal requires column to be value, unless that is empty.
func (f *Filter) Equal(column, value string) {
	if value != "" {
		f.Add(column + " = " + f.Param(Text(value)))
	}
}

// Scope requires column to match every pattern of a permission scope.
func (f *Filter) Scope(column string, patterns []string) {
	if len(patterns) > 0 {
		f.Add(column + " ~ ALL(" + f.Param(patterns) + "::text[])")
	}
}

// Where returns the clause, with its leading space.
func (f *Filter) Where() string {
	if len(f.conditions) == 0 {
		return ""
	}
	return " WHERE " + strings.Join(f.conditions, " AND ")
}

// Page is a window on a list. A zero Limit means every row.
type Page struct {
	Limit, Offset int
}

// SQL returns the LIMIT and OFFSET clause, with its leading space.
func (p Page) SQL() string {
	clause := " OFFSET " + strconv.Itoa(max(p.Offset, 0))
	if p.Limit > 0 {
		clause = " LIMIT " + strconv.Itoa(p.Limit) + clause
	}
	return clause
}
