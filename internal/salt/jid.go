package salt

import (
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"
)

// jidCounter is shared by the whole process, since two masters may be one.
var jidCounter = func() *atomic.Uint64 {
	var counter atomic.Uint64
	counter.Store(rand.Uint64N(1_000_000)) //nolint:gosec // A job id is no secret.
	return &counter
}()

// NewJID returns a job id in Salt's form: now in UTC to the second, and six
// more digits. Those come from a counter with a random start, so ids differ
// within a process even if the clock stands still, and between processes in practice.
func NewJID(now time.Time) string {
	return fmt.Sprintf("%s%06d", now.UTC().Format("20060102150405"), jidCounter.Add(1)%1_000_000)
}
