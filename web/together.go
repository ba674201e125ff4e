package web

import (
	"cmp"
	"fmt"
	"runtime/debug"
	"sync"
)

// together runs loads at the same time, and returns the error of the first that has one.
// A panic becomes an error, because recoverPanic cannot reach another goroutine.
func together(loads ...func() error) error {
	var running sync.WaitGroup
	errs := make([]error, len(loads))
	for i, load := range loads {
		running.Go(func() {
			defer func() {
				if cause := recover(); cause != nil {
					errs[i] = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
				}
			}()
			errs[i] = load()
		})
	}
	running.Wait()
	return cmp.Or(errs...)
}
