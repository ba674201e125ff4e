package ui

import (
	"maps"
	"net/url"
	"slices"
	"strconv"

	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/slicex"
)

// PageSize is the number of rows on a page of a list.
const PageSize = 50

// List is the state of a filtered, sorted and paged table, all of which lives in its URL.
type List struct {
	Path  string
	Query url.Values
	// Total is how many rows match the filters.
	Total int
	// DefaultSort, if set, is the order when the address names none.
	DefaultSort string
}

// Get returns a query parameter.
func (l List) Get(name string) string {
	return l.Query.Get(name)
}

// With returns the list's path with one parameter changed, or removed if value
// is empty. Changing anything but the page goes back to the first page.
func (l List) With(name, value string) string {
	return l.Keeping("page", "", name, value)
}

// Keeping is With for several parameters, given as name and value, and stays on the same page.
func (l List) Keeping(pairs ...string) string {
	query := url.Values{}
	maps.Copy(query, l.Query)
	for i := 0; i+1 < len(pairs); i += 2 {
		query.Set(pairs[i], pairs[i+1])
	}
	maps.DeleteFunc(query, func(_ string, values []string) bool { return values[0] == "" })
	if len(query) == 0 {
		return l.Path
	}
	return l.Path + "?" + query.Encode()
}

// Filtered reports whether any parameter narrows the list.
func (l List) Filtered() bool {
	for name := range l.Query {
		if !slices.Contains([]string{"page", "sort", "open", "open_master"}, name) && l.Get(name) != "" {
			return true
		}
	}
	return false
}

// Number is the page asked for, counted from 1, and no further than the last if Total is set.
func (l List) Number() int {
	number, _ := strconv.ParseInt(l.Get("page"), 10, 32) // anything but a number is the first page
	if l.Total > 0 {
		return max(min(int(number), l.lastPage()), 1)
	}
	return max(int(number), 1)
}

// Page is the window of rows to load.
func (l List) Page() postgres.Page {
	return postgres.Page{Limit: PageSize, Offset: (l.Number() - 1) * PageSize}
}

func (l List) lastPage() int {
	return (l.Total + PageSize - 1) / PageSize
}

// Rows returns those of all the rows that are on the list's page.
func Rows[T any](list List, all []T) []T {
	return slicex.Page(all, list.Page().Offset, list.Page().Limit)
}
