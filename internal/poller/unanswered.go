package poller

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/saltern/saltern/internal/background"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/salt"
)

const (
	// answerPatience is how long a minion may be silent after a job before it is pinged.
	answerPatience  = 30 * time.Second
	unansweredCheck = 5 * time.Second
)

// unanswered finds the minions that ignore a job, whoever sent it. A frozen
// minion and a busy one look alike, so a ping decides.
type unanswered struct {
	*Service
	master string

	mu    sync.Mutex
	since map[string]time.Time
}

// note is an EventListener that only remembers.
func (u *unanswered) note(_ context.Context, _ string, event salt.Event) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	switch event.Kind {
	case salt.EventJobReturn:
		delete(u.since, event.Minion)
	case salt.EventDisconnected:
		clear(u.since)
	case salt.EventJobNew:
		// Following up our own pings could go on for ever.
		if event.Job.Function == "test.ping" && event.Job.User == u.masters[u.master].Config().Username {
			return nil
		}
		for _, id := range event.Job.Minions {
			if _, waiting := u.since[id]; !waiting && len(id) <= maxIDBytes && len(u.since) < maxDigestEntries {
				u.since[id] = u.now()
			}
		}
	}
	return nil
}

func (u *unanswered) run(ctx context.Context) {
	for background.Sleep(ctx, unansweredCheck) {
		// Salt's failures are the pollers' to show.
		if err := u.pingOverdue(ctx); fault.Is(err, fault.Internal) && ctx.Err() == nil {
			u.logger.Error("could not check on minions that ignored a job", "master", u.master, "error", err)
		}
	}
}

func (u *unanswered) takeOverdue() map[string]bool {
	overdue, deadline := map[string]bool{}, u.now().Add(-answerPatience)
	u.mu.Lock()
	defer u.mu.Unlock()
	maps.DeleteFunc(u.since, func(id string, since time.Time) bool {
		if since.Before(deadline) {
			overdue[id] = true
		}
		return overdue[id]
	})
	return overdue
}

func (u *unanswered) pingOverdue(ctx context.Context) error {
	overdue := u.takeOverdue()
	if len(overdue) == 0 {
		return nil
	}
	minions, err := u.fleet.AcceptedMinions(ctx, u.master)
	if err != nil {
		return err
	}
	var doubtful []string
	for _, minion := range minions {
		if minion.Online && overdue[minion.ID] {
			doubtful = append(doubtful, minion.ID)
		}
	}
	return u.ping(ctx, u.master, doubtful, doubtful...)
}
