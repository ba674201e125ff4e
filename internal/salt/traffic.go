package salt

import (
	"maps"
	"strconv"
	"sync"
	"time"
)

// Traffic is a number of HTTP requests to a master, and the time that they took together.
type Traffic struct {
	Requests int64
	Time     time.Duration
}

// Answered is the outcome of a request that salt-api answered with success.
const Answered = "ok"

// Traffic returns this process's requests so far, each retry included, by outcome:
// Answered, another HTTP status such as "502", or the ErrorKind of one with no usable reply.
func (m *Master) Traffic() map[string]Traffic {
	m.traffic.mu.Lock()
	defer m.traffic.mu.Unlock()
	return maps.Clone(m.traffic.byOutcome)
}

type trafficMeter struct {
	mu        sync.Mutex
	byOutcome map[string]Traffic
}

func (t *trafficMeter) count(reply response, err error, took time.Duration) {
	outcome := Answered
	if err != nil {
		outcome = string(KindOf(err))
	} else if !reply.succeeded() {
		outcome = strconv.Itoa(reply.status)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byOutcome == nil {
		t.byOutcome = map[string]Traffic{}
	}
	t.byOutcome[outcome] = Traffic{t.byOutcome[outcome].Requests + 1, t.byOutcome[outcome].Time + took}
}
