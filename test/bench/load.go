package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"time"
)

const (
	users = 50
	// Each user opens a page this often, on average.
	thinkTime = time.Second
	loadTime  = 15 * time.Second
	// rolloutSize is enough minions to outlast the measurement, 50 at a time.
	rolloutSize = 500
	// At the default cadence, a master with 10,000 minions scans a batch of them this often.
	scanBatch, scanEvery = 100, 18 * time.Second
)

// load has the same users browse an idle console, a busy one, and one that is rescanning every minion at once.
func (b *bench) load(ctx context.Context) error {
	log.Printf("signing in %d users", users)
	ctx, leave := context.WithCancel(ctx)
	defer leave()
	crowd := make([]*client, users)
	for i := range crowd {
		name := "admin"
		if i%5 == 0 {
			name = scopedUser
		}
		var err error
		if crowd[i], err = newClient(ctx, b.server.url, name, password); err != nil {
			return err
		}
		if err := crowd[i].listen(ctx); err != nil {
			return err
		}
	}
	if err := b.notePeak("Signing in"); err != nil {
		return err
	}
	return b.withPollersHeld(ctx, func([]cadence) error {
		// First requests would slow the idle console, and so flatter the busy one.
		for _, p := range b.pageList() {
			for _, user := range []*client{b.admin, b.scoped} {
				if _, err := user.get(ctx, p.path); err != nil {
					return err
				}
			}
		}
		if err := b.browse(ctx, crowd, "Idle"); err != nil {
			return err
		}
		rollout, err := b.plan(ctx, b.estate.ids[0][:min(len(b.estate.ids[0]), rolloutSize)])
		if err == nil {
			err = b.confirm(ctx, rollout)
		}
		if err != nil {
			return err
		}
		for _, name := range []string{"keys", "presence", "grains", "jobs"} {
			if err := b.runPoller(ctx, name, ""); err != nil {
				return err
			}
		}
		var scans sync.WaitGroup
		var scanErr error
		scans.Go(func() { scanErr = b.scanAsScheduled(ctx) })
		err = b.browse(ctx, crowd, "Pollers and a rollout")
		scans.Wait()
		if err := errors.Join(err, scanErr, b.runPoller(ctx, "patches", "")); err != nil {
			return err
		}
		return errors.Join(b.browse(ctx, crowd, "The same, and every minion rescanned at once"), b.endRollout(ctx, rollout))
	})
}

// listen holds a stream of changes open, as every page does.
func (c *client) listen(ctx context.Context) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.base+"/changes?topics=minions,pollers,rollouts", nil)
	if err != nil {
		return err
	}
	response, err := c.http.Do(request) //nolint:bodyclose // The goroutine closes it.
	if err != nil {
		return err
	}
	go func() {
		_, _ = io.Copy(io.Discard, response.Body)
		_ = response.Body.Close()
	}()
	return nil
}

// browse has each user open the same pages at the same moments each time, or as soon after as the last has arrived.
func (b *bench) browse(ctx context.Context, crowd []*client, state string) error {
	log.Printf("%s: browsing", state)
	var (
		pages, started = b.pageList(), time.Now()
		browsing       sync.WaitGroup
		mu             sync.Mutex
		times          []time.Duration
		failures       int
		byPage         = map[string][]time.Duration{}
	)
	for i, user := range crowd {
		random := rand.New(rand.NewPCG(estateSeed, uint64(i))) //nolint:gosec // Repeatable on purpose.
		browsing.Go(func() {
			for at := time.Duration(0); at < loadTime && time.Since(started) < loadTime; at += thinkTime {
				time.Sleep(at + time.Duration(random.Int64N(int64(thinkTime))) - time.Since(started))
				p := pages[random.IntN(len(pages))]
				got, err := user.get(ctx, p.path)
				mu.Lock()
				byPage[p.name] = append(byPage[p.name], got.took)
				if times = append(times, got.took); err != nil {
					failures++
					log.Print(err)
				}
				mu.Unlock()
			}
		})
	}
	browsing.Wait()
	for _, name := range slices.Sorted(maps.Keys(byPage)) {
		log.Printf("%s: %s: median %v", state, name, percentile(byPage[name], 50).Round(time.Millisecond))
	}
	section := fmt.Sprint(users, " users")
	b.note(section, state+": requests", float64(len(times)))
	b.note(section, state+": median ms", milliseconds(percentile(times, 50)))
	b.note(section, state+": p95 ms", milliseconds(percentile(times, 95)))
	b.note(section, state+": errors", float64(failures))
	return b.notePeak(section + ": " + state)
}

// scanAsScheduled scans at the rate of a round that comes on time, for which a run would have to wait half an hour.
func (b *bench) scanAsScheduled(ctx context.Context) error {
	for i, ids := range b.estate.ids {
		if i > 0 {
			if err := pause(ctx, min(scanEvery, loadTime)/time.Duration(len(b.estate.ids))); err != nil {
				return err
			}
		}
		if err := b.admin.call(ctx, http.MethodPost, "/api/scans", map[string]any{"minion_ids": ids[max(0, len(ids)-scanBatch):]}, nil); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) endRollout(ctx context.Context, id int64) error {
	patched, err := b.server.number(ctx, "SELECT count(*) FROM rollout_minions WHERE rollout_id = $1 AND status = 'succeeded'", id)
	if err != nil {
		return err
	}
	b.note(fmt.Sprint(users, " users"), "Minions patched meanwhile", patched)
	if err := b.admin.call(ctx, http.MethodPost, fmt.Sprintf("/api/rollouts/%d/cancel", id), nil, nil); err != nil {
		return fmt.Errorf("the rollout should still have been under way: %w", err)
	}
	return nil
}
