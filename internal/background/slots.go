package background

import (
	"context"
	"sync"
	"time"
)

// longestSlot is how long one that is stuck, as on a master that does not answer, may keep the others waiting.
const longestSlot = 3 * time.Second

// Slots keeps heavy work, such as reading the large replies of many masters, from all being done at once.
type Slots struct {
	taken   chan struct{}
	longest time.Duration
}

// NewSlots returns so many slots.
func NewSlots(count int) Slots { return Slots{make(chan struct{}, count), longestSlot} }

// Take waits for a slot, or for ctx to end. The slot lasts until end is called. It lapses if it
// is held for long, unless keep is called, which is for once Salt has answered.
func (s Slots) Take(ctx context.Context) (keep, end func()) {
	select {
	case s.taken <- struct{}{}:
	case <-ctx.Done():
		return func() {}, func() {}
	}
	free := sync.OnceFunc(func() { <-s.taken })
	lapse := time.AfterFunc(s.longest, free)
	return func() { lapse.Stop() }, func() {
		lapse.Stop()
		free()
	}
}
