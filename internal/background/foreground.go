package background

import (
	"context"
	"runtime"
	"sync/atomic"
	"time"
)

const (
	// quietAfter is how long after the last page background work has the machine to itself again.
	quietAfter = 250 * time.Millisecond
	// longestTransaction is how long one keeps other background work waiting. It may be waiting for that work itself.
	longestTransaction = 100 * time.Millisecond
)

// Foreground keeps background work to half the cores while pages are being asked for.
type Foreground struct {
	transactions Slots
	lastPage     atomic.Pointer[time.Time]
}

// NewForeground returns one that has seen no page.
func NewForeground() *Foreground {
	return &Foreground{transactions: Slots{make(chan struct{}, max(1, runtime.GOMAXPROCS(0)/2)), longestTransaction}}
}

// NotePage is called when a page is asked for.
func (f *Foreground) NotePage() { f.lastPage.Store(new(time.Now())) }

type foregroundKey struct{}

// Behind marks the work that is done with ctx as background work.
func (f *Foreground) Behind(ctx context.Context) context.Context {
	return context.WithValue(ctx, foregroundKey{}, f)
}

// Ahead undoes Behind, for work that must not be late.
func Ahead(ctx context.Context) context.Context { return context.WithValue(ctx, foregroundKey{}, nil) }

// Yield has background work wait for a slot for one transaction, which lasts until end is called.
// end is nil for work that goes on at once.
func Yield(ctx context.Context) (end func()) {
	if f, behind := ctx.Value(foregroundKey{}).(*Foreground); behind {
		if last := f.lastPage.Load(); last != nil && time.Since(*last) < quietAfter {
			_, end = f.transactions.Take(ctx)
		}
	}
	return end
}
