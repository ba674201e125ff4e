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
	// heardEvery is how often the database is told that the stream is alive.
	heardEvery = 15 * time.Second
)

// eventBatch is what the events of one moment add up to.
type eventBatch struct {
	heard   map[string]time.Time
	started map[string]time.Time
	// claims are the events' word that the master holds a key.
	claims map[fleet.KeyName]bool
	// grains are the minions whose cached grains may have changed.
	grains map[string]bool
	// gap means that the stream has reconnected, and lost that it is open but an event was not acted on.
	keysChanged, gap, lost bool
	// alive means that anything came, and ranElsewhere that another account began a runner or wheel job.
	alive, ranElsewhere bool
}

func newEventBatch() eventBatch {
	return eventBatch{heard: map[string]time.Time{}, started: map[string]time.Time{}, claims: map[fleet.KeyName]bool{}, grains: map[string]bool{}}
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
	chasedSince, heardAt  time.Time
	// lost lasts until the pollers have been told.
	lost bool
}

func newEventDigest(s *Service, master string) *eventDigest {
	wake := func(kind schedule.Kind) func(context.Context) error {
		return func(ctx context.Context) error { return schedule.Wake(ctx, s.db, kind, master) }
	}
	listKeys := func(ctx context.Context) error {
		return errors.Join(s.fleet.WantFullPoll(ctx, s.db, fleet.PollKeys, master), wake(fleet.PollKeys.Task())(ctx))
	}
	return &eventDigest{Service: s, master: master, batch: newEventBatch(), connected: make(chan struct{}, 1), chased: map[fleet.KeyName]bool{},
		keys:   rationed{ration: rate.NewLimiter(rate.Every(5*time.Second), 10), do: listKeys},
		grains: rationed{ration: rate.NewLimiter(rate.Every(5*time.Second), 10), do: wake(fleet.TaskNewGrains)},
		catchUp: rationed{ration: rate.NewLimiter(rate.Every(time.Minute), 4), do: func(ctx context.Context) error {
			return errors.Join(listKeys(ctx), wake(fleet.PollPresence.Task())(ctx), s.fleet.RetryFailing(ctx, master))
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
	batch.alive = batch.alive || event.Kind != salt.EventDisconnected
	if len(batch.heard)+len(batch.claims)+len(batch.grains) >= maxDigestEntries {
		batch.lost = true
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
		if batch.heard[id] = now; mayChangeGrains(event.Job.Function) {
			batch.grains[id] = true
		}
	case salt.EventGrains:
		batch.grains[id] = true
	case salt.EventMasterJob:
		batch.ranElsewhere = batch.ranElsewhere || event.Job.User != d.masters[d.master].Config().Username
	case salt.EventSkipped:
		batch.lost = true
	}
	return nil
}

// noteLoss is for an event that a listener could not act on.
func (d *eventDigest) noteLoss() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.batch.lost = true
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
		d.lost = d.lost || err != nil
		return err
	}, func(err error) {
		d.logger.Error("could not apply Salt's events; a poll will catch up", "master", d.master, "error", err)
	})
}

func (d *eventDigest) apply(ctx context.Context, batch eventBatch) error {
	d.lost = d.lost || batch.lost
	d.catchUp.wanted = d.catchUp.wanted || batch.gap || d.lost
	d.keys.wanted = d.keys.wanted || batch.keysChanged
	if batch.keysChanged || time.Since(d.chasedSince) > claimMemory || len(d.chased) > maxDigestEntries {
		d.chased, d.chasedSince = map[fleet.KeyName]bool{}, time.Now()
	}
	return errors.Join(d.tellPollers(ctx, batch), d.checkClaims(ctx, batch.claims), d.keys.try(ctx), d.catchUp.try(ctx),
		d.markRestarted(ctx, batch.started), d.markHeard(ctx, batch.heard), d.grains.try(ctx))
}

// tellPollers records what their next runs must read.
func (d *eventDigest) tellPollers(ctx context.Context, batch eventBatch) error {
	// A minion that starts may be another machine, whose key was copied over the old one.
	for name, wanted := range map[fleet.PollerName]bool{fleet.PollKeys: len(batch.started) > 0, fleet.PollGrains: false, fleet.PollJobs: batch.ranElsewhere} {
		if wanted || d.lost {
			if err := d.fleet.WantFullPoll(ctx, d.db, name, d.master); err != nil {
				return err
			}
		}
	}
	if d.lost = false; len(batch.grains) > 0 {
		if err := d.fleet.NoticeGrains(ctx, d.master, slices.Collect(maps.Keys(batch.grains))); err != nil {
			return err
		}
	}
	if !batch.alive || time.Since(d.heardAt) < heardEvery {
		return nil
	}
	d.heardAt = time.Now()
	return d.fleet.NoteEventsHeard(ctx, d.master)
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
