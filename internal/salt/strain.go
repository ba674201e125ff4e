package salt

import (
	"sync"
	"time"
)

const (
	// slowPublish is how long a master may take over publishing a job, which waits for no minion.
	slowPublish = 3 * time.Second
	longestRest = time.Minute
)

// strain remembers that a master was slow.
type strain struct {
	mu    sync.Mutex
	until time.Time
}

// notePublish gives a slow master a rest of twice the time that it took.
func (m *Master) notePublish(took time.Duration) {
	if took < slowPublish {
		return
	}
	m.strain.mu.Lock()
	defer m.strain.mu.Unlock()
	if until := m.config.Now().Add(min(2*took, longestRest)); until.After(m.strain.until) {
		m.strain.until = until
	}
}

// Rest is how much longer work that can wait should leave the master alone, because it was slow to take a job from this process.
func (m *Master) Rest() time.Duration {
	m.strain.mu.Lock()
	defer m.strain.mu.Unlock()
	left := m.strain.until.Sub(m.config.Now())
	if left > longestRest {
		// The clock was set back.
		return 0
	}
	return max(left, 0)
}
