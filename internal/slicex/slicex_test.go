package slicex_test

import (
	"math"
	"reflect"
	"strconv"
	"testing"

	"github.com/saltern/saltern/internal/slicex"
)

func TestResults(t *testing.T) {
	numbers := []int{3, 2, 1, 4}
	isOdd := func(n int) bool { return n%2 == 1 }
	for name, c := range map[string]struct{ got, want any }{
		"a map":                     {slicex.Map(numbers, strconv.Itoa), []string{"3", "2", "1", "4"}},
		"a map of nil is not nil":   {slicex.Map(nil, strconv.Itoa), []string{}},
		"a filter":                  {slicex.Filter(numbers, isOdd), []int{3, 1}},
		"a filter that keeps none":  {slicex.Filter([]int{2}, isOdd), []int(nil)},
		"a count":                   {slicex.Count(numbers[:3], isOdd), 2},
		"groups":                    {slicex.GroupBy(numbers, isOdd), map[bool][]int{true: {3, 1}, false: {2, 4}}},
		"a subset":                  {slicex.IsSubset([]int{4, 3}, numbers), true},
		"a superset":                {slicex.IsSubset(numbers, []int{4, 3}), false},
		"a page":                    {slicex.Page(numbers, 1, 2), []int{2, 1}},
		"a page without a limit":    {slicex.Page(numbers, 2, 0), []int{1, 4}},
		"a page of any size":        {slicex.Page(numbers, 3, math.MaxInt), []int{4}},
		"a page past the end":       {slicex.Page(numbers, 9, 2), []int{}},
		"the argument is as it was": {numbers, []int{3, 2, 1, 4}},
	} {
		if !reflect.DeepEqual(c.got, c.want) {
			t.Errorf("%s: got %#v, want %#v", name, c.got, c.want)
		}
	}
}
