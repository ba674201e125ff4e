package poller

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/saltern/saltern/internal/background"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/schedule"
)

const (
	digestEvery = 300 * time.Millisecond
	// Anyone who can reach the master can cause auth events, so what is kept of them is bounded.
	maxDigestEntries = 100_000
	maxIDBytes       = 1024
	// claimMemory is how long a key that an event claimed, and a listing did not show, is ignored.
	claimMemory = time.Minute
)

// eventBatch is what the events of one moment add up to.
type eventBatch struct {
	heard   map[string]time.Time
	started map[string]time.Time
	// claims are the events' word that the master holds a key.
	claims map[fleet.KeyName]bool
	// gap means that events were missed.
	keysChanged, gap bool
}

func newEventBatch() eventBatch {
	return eventBatch{heard: map[string]time.Time{}, started: map[string]time.Time{}, claims: map[fleet.KeyName]bool{}}
}

// rationed is a call to the master that events ask for. Past its ration it is put off, never dropped.
type rationed struct {
	ration *rate.Limiter
	wanted bool
	do     func(context.Context) error
}

func (r *rationed) try(ctx context.Context) error {
	if !r.wanted || !r.ration.Allow() {
		return nil
	}
	err := r.do(ctx)
	r.wanted = err != nil
	return err
}

// eventDigest applies one master's events to the snapshot in batches. An event
// that agrees with the snapshot causes no call, so our own polls cannot feed it.
type eventDigest struct {
	*Service
	master string

	mu    sync.Mutex
	batch eventBatch
	// connected has the catch-up after a gap start at once.
	connected chan struct{}

	keys, grains, catchUp rationed
	chased                map[fleet.KeyName]bool
	chasedSince           time.Time
}

func newEventDigest(s *Service, master string) *eventDigest {
	wake := func(kind schedule.Kind) func(context.Context) error {
		return func(ctx context.Context) error { return schedule.Wake(ctx, s.db, kind, master) }
	}
	return &eventDigest{Service: s, master: master, batch: newEventBatch(), connected: make(chan struct{}, 1), chased: map[fleet.KeyName]bool{},
		keys:   rationed{ration: rate.NewLimiter(rate.Every(5*time.Second), 10), do: wake(fleet.PollKeys.Task())},
		grains: rationed{ration: rate.NewLimiter(rate.Every(5*time.Second), 10), do: wake(fleet.TaskNewGrains)},
		catchUp: rationed{ration: rate.NewLimiter(rate.Every(time.Minute), 4), do: func(ctx context.Context) error {
			return errors.Join(wake(fleet.PollKeys.Task())(ctx), wake(fleet.PollPresence.Task())(ctx), s.fleet.RetryFailing(ctx, master))
		}},
	}
}

// note is an EventListener that only remembers.
func (d *eventDigest) note(_ context.Context, _ string, event salt.Event) error {
	if len(event.Minion) > maxIDBytes {
		return nil
	}
	id, now := postgres.Text(event.Minion), d.now()
	d.mu.Lock()
	defer d.mu.Unlock()
	batch := &d.batch
	if len(batch.heard)+len(batch.claims) >= maxDigestEntries {
		batch.gap = true
		return nil
	}
	switch event.Kind {
	case salt.EventConnected:
		batch.gap = true
		select {
		case d.connected <- struct{}{}:
		default:
		}
	case salt.EventKey:
		batch.keysChanged = true
	case salt.EventAuth:
		if bucket := bucketAfterAuth(event.Action); bucket != "" {
			batch.claims[d.key(id, bucket)] = true
		}
	case salt.EventMinionStart:
		batch.heard[id], batch.started[id], batch.claims[d.key(id, salt.Accepted)] = now, now, true
	case salt.EventJobReturn:
		batch.heard[id] = now
	}
	return nil
}

func (d *eventDigest) key(id string, bucket salt.Bucket) fleet.KeyName {
	return fleet.KeyName{Name: fleet.Name{Master: d.master, ID: id}, Bucket: bucket}
}

func bucketAfterAuth(action string) salt.Bucket {
	return map[string]salt.Bucket{"accept": salt.Accepted, "pend": salt.Pending, "reject": salt.Rejected, "denied": salt.Denied}[action]
}

func (d *eventDigest) run(ctx context.Context) {
	background.Repeat(ctx, digestEvery, d.connected, func(ctx context.Context) error {
		d.mu.Lock()
		batch := d.batch
		d.batch = newEventBatch()
		d.mu.Unlock()
		err := d.apply(ctx, batch)
		d.catchUp.wanted = d.catchUp.wanted || err != nil
		return err
	}, func(err error) {
		d.logger.Error("could not apply Salt's events; a poll will catch up", "master", d.master, "error", err)
	})
}

func (d *eventDigest) apply(ctx context.Context, batch eventBatch) error {
	d.catchUp.wanted = d.catchUp.wanted || batch.gap
	d.keys.wanted = d.keys.wanted || batch.keysChanged
	if batch.keysChanged || time.Since(d.chasedSince) > claimMemory || len(d.chased) > maxDigestEntries {
		d.chased, d.chasedSince = map[fleet.KeyName]bool{}, time.Now()
	}
	return errors.Join(d.checkClaims(ctx, batch.claims), d.keys.try(ctx), d.catchUp.try(ctx),
		d.markRestarted(ctx, batch.started), d.markHeard(ctx, batch.heard), d.grains.try(ctx))
}

// checkClaims asks for a key listing if a claim is news. Most are not: a pending
// minion repeats its own every ten seconds, and the whole fleet signs in again after a key is deleted.
func (d *eventDigest) checkClaims(ctx context.Context, claims map[fleet.KeyName]bool) error {
	news := slices.DeleteFunc(slices.Collect(maps.Keys(claims)), func(claim fleet.KeyName) bool { return d.chased[claim] })
	if len(news) == 0 {
		return nil
	}
	unlisted, err := d.fleet.UnlistedKeys(ctx, d.master, news)
	for _, key := range unlisted {
		d.chased[key], d.keys.wanted = true, true
	}
	return err
}

func (d *eventDigest) markRestarted(ctx context.Context, started map[string]time.Time) error {
	if len(started) == 0 {
		return nil
	}
	found, err := d.fleet.RecordRestarts(ctx, d.master, started)
	d.grains.wanted = d.grains.wanted || found
	return err
}

func (d *eventDigest) markHeard(ctx context.Context, heard map[string]time.Time) error {
	if len(heard) == 0 {
		return nil
	}
	return d.fleet.RecordDatedPresence(ctx, d.master, heard, nil, time.Time{})
}
