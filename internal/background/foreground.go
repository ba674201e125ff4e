package background

import (
	"context"
	"sync"
	"time"
)

const (
	// longestPage is how long one request counts. A slower one may be an export, or be waiting for the background work.
	longestPage = 100 * time.Millisecond
	// longestYield lets the background work go on, a transaction at a time, however many pages are asked for.
	longestYield = 25 * time.Millisecond
)

// Foreground counts the pages that are being served, so that background work can give way to them. Its zero value has none.
type Foreground struct {
	mu    sync.Mutex
	pages int
	// served is closed when there are no more.
	served chan struct{}
}

// Enter counts a page until leave is called.
func (f *Foreground) Enter() (leave func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.pages++; f.pages == 1 {
		f.served = make(chan struct{})
	}
	end := sync.OnceFunc(func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		if f.pages--; f.pages == 0 {
			close(f.served)
			f.served = nil
		}
	})
	lapse := time.AfterFunc(longestPage, end)
	return func() {
		lapse.Stop()
		end()
	}
}

type foregroundKey struct{}

// Behind marks the work that is done with ctx as background work.
func (f *Foreground) Behind(ctx context.Context) context.Context {
	return context.WithValue(ctx, foregroundKey{}, f)
}

// Yield has background work wait, briefly, until no page is being served. Other work goes on at once.
func Yield(ctx context.Context) {
	f, behind := ctx.Value(foregroundKey{}).(*Foreground)
	if !behind {
		return
	}
	f.mu.Lock()
	served := f.served
	f.mu.Unlock()
	if served != nil {
		select {
		case <-served:
		case <-time.After(longestYield):
		}
	}
}
