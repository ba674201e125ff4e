package fleet

import (
	"context"
	"sync"
	"time"
)

// longestTurn is how long one that is stuck, as on a master that does not answer, may keep the others waiting.
const longestTurn = 3 * time.Second

// Turns keeps heavy work, such as reading the large replies of many masters, from all being done at once.
type Turns chan struct{}

// NewTurns returns turns of which so many can be had together.
func NewTurns(together int) Turns { return make(Turns, together) }

// Take waits for a turn, or for ctx to end. The turn lasts until end is called. It
// lapses after a few seconds unless keep is called, which is for once Salt has answered.
func (t Turns) Take(ctx context.Context) (keep, end func()) {
	select {
	case t <- struct{}{}:
	case <-ctx.Done():
		return func() {}, func() {}
	}
	end = sync.OnceFunc(func() { <-t })
	lapse := time.AfterFunc(longestTurn, end)
	return func() { lapse.Stop() }, end
}
