package background

import (
	"context"
	"errors"
	"time"
)

// Repeat does work until ctx ends: at once, after each pause, and whenever woken,
// which may be nil. failed hears of every panic, and of the first of a series of errors.
func Repeat(ctx context.Context, pause time.Duration, woken <-chan struct{}, work func(context.Context) error, failed func(error)) {
	for failing := false; ; {
		err := Catch(func() error { return work(ctx) })
		if _, panicked := errors.AsType[*Panic](err); panicked || err != nil && !failing && ctx.Err() == nil {
			failed(err)
		}
		failing = err != nil
		select {
		case <-ctx.Done():
			return
		case <-woken:
		case <-time.After(pause):
		}
	}
}

// Sleep waits for a time, and reports false if ctx ended first.
func Sleep(ctx context.Context, pause time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(pause):
		return true
	}
}

// Outlast returns a context that ends some time after ctx does, for work that is better finished than cut off.
func Outlast(ctx context.Context, grace time.Duration) (context.Context, context.CancelFunc) {
	lasting, cancel := context.WithCancel(context.WithoutCancel(ctx))
	forget := context.AfterFunc(ctx, func() { time.AfterFunc(grace, cancel) })
	return lasting, func() {
		forget()
		cancel()
	}
}
