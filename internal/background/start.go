package background

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

const restartDelay = time.Second

// Start runs work, and delivers its error. Nobody has to wait for it.
func Start(work func() error) <-chan error {
	ended := make(chan error, 1)
	go func() { ended <- Catch(work) }()
	return ended
}

// Go runs work that has no result, and logs its panic.
func Go(logger *slog.Logger, work func()) {
	go survive(logger, work)
}

// Keep runs loops that last until their context ends, and starts again any that
// panics. stop ends that context and waits for them.
func Keep(ctx context.Context, logger *slog.Logger, loops ...func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	for _, loop := range loops {
		running.Go(func() {
			for again := true; again; {
				again = survive(logger, func() { loop(ctx) }) && Sleep(ctx, restartDelay)
			}
		})
	}
	return func() {
		cancel()
		running.Wait()
	}
}

func survive(logger *slog.Logger, work func()) (panicked bool) {
	err := Catch(func() error { work(); return nil })
	if err != nil {
		logger.Error("background work met a bug in Saltern", "error", err)
	}
	return err != nil
}

// Group runs work side by side. The zero value has no limit.
type Group struct {
	group errgroup.Group
}

// SetLimit makes Go wait while so many are running.
func (g *Group) SetLimit(atOnce int) { g.group.SetLimit(atOnce) }

// Go adds work to the group.
func (g *Group) Go(work func() error) {
	g.group.Go(func() error { return Catch(work) })
}

// Wait returns the first error, once all the work has ended.
func (g *Group) Wait() error { return g.group.Wait() }
