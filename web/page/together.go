package page

import (
	"cmp"

	"github.com/saltern/saltern/internal/background"
	"github.com/saltern/saltern/internal/slicex"
)

// Together runs loads at the same time, and returns the error of the first that has one.
func Together(loads ...func() error) (err error) {
	for _, ended := range slicex.Map(loads, background.Start) {
		err = cmp.Or(err, <-ended)
	}
	return err
}
