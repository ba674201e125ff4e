package advisory

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/saltern/saltern/internal/background"
	"github.com/saltern/saltern/internal/postgres"
)

// ProgressTopic is signalled each second while a feed is fetched. It is apart from Topic, which more pages follow.
const ProgressTopic postgres.Topic = "feed_progress"

// Phase is a part of an import.
type Phase string

// The phases. Downloading counts bytes, Reading records and Storing packages.
const (
	Waiting     Phase = "waiting"
	Asking      Phase = "asking"
	Downloading Phase = "downloading"
	Reading     Phase = "reading"
	Storing     Phase = "storing"
)

// Progress is how far an import is. Total is 0 if it is not known.
type Progress struct {
	Phase       Phase `json:"Step"`
	Done, Total int64
}

type meter struct {
	mutex    sync.Mutex
	progress Progress
}

func (m *meter) begin(phase Phase, total int64) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.progress = Progress{phase, 0, total}
}

func (m *meter) advance(by int) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.progress.Done += int64(by)
}

func (m *meter) read() Progress {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return m.progress
}

var errTurnedOff = errors.New("the feeds were turned off")

// watch publishes an attempt's progress until stop is called, and ends the context that it returns if the feeds are turned off.
func (a *attempt) watch(ctx context.Context) (_ context.Context, stop func()) {
	running, end := context.WithCancelCause(ctx)
	stopReports := background.Keep(running, a.logger, func(reporting context.Context) {
		for background.Sleep(reporting, time.Second) {
			// A write that stop cut off could still land after the attempt's last.
			if err := a.report(ctx); err != nil {
				end(err)
			}
		}
	})
	return running, func() { stopReports(); end(nil) }
}

func (a *attempt) report(ctx context.Context) error {
	if use, err := storedUse().Get(ctx, a.db); err != nil {
		return err
	} else if use == Off {
		return errTurnedOff
	}
	if _, err := a.db.Exec(ctx, "UPDATE feeds SET progress = $2 WHERE name = $1", a.feed, a.meter.read()); err != nil {
		return err
	}
	return postgres.Signal(ctx, a.db, ProgressTopic)
}
