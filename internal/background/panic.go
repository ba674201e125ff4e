// Package background runs work beside its caller, so that a panic in it is an
// error and not the end of the process. Every goroutine of the console starts here.
package background

import (
	"fmt"
	"runtime"
	"strings"
)

const deepestStack = 32

// Panic is the error of work that panicked. It says where, and holds none of the work's data.
type Panic struct {
	cause, stack string
}

func (p *Panic) Error() string { return "panic: " + p.cause + p.stack }

// Catch calls work, and returns a *Panic if it panics.
func Catch(work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = Recovered(cause)
		}
	}()
	return work()
}

// Recovered describes what recover returned. Call it from the deferred function.
func Recovered(cause any) *Panic {
	// Only the runtime's own words are kept, as any other value may quote a reply or a secret.
	described := fmt.Sprintf("a value of type %T", cause)
	if failure, ok := cause.(runtime.Error); ok {
		described = failure.Error()
	}
	// debug.Stack would print the arguments of each call.
	callers := make([]uintptr, deepestStack)
	frames := runtime.CallersFrames(callers[:runtime.Callers(3, callers)])
	var stack strings.Builder
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		fmt.Fprintf(&stack, "\n%s (%s:%d)", frame.Function, frame.File, frame.Line)
	}
	return &Panic{described, stack.String()}
}
