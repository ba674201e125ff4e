package web

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/saltern/saltern/internal/background"
	"github.com/saltern/saltern/internal/postgres"
)

const (
	readinessTimeout = 2 * time.Second
	// A request that has taken suspicion asks whether the database is still there, and that has probeTimeout to answer.
	suspicion    = time.Second
	probeTimeout = 9 * time.Second
)

func showHealth(w http.ResponseWriter, _ *http.Request) {
	_, _ = io.WriteString(w, "ok\n")
}

// showReadiness ignores Salt, because the pages work without it.
func showReadiness(ping func(context.Context) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), readinessTimeout)
		defer cancel()
		if ping(ctx) != nil {
			http.Error(w, postgres.ErrAway.Error(), http.StatusServiceUnavailable)
			return
		}
		showHealth(w, r)
	}
}

// databaseWatch ends the requests that wait for a database that has gone silent. One
// that is merely down needs no watching, as it refuses them at once.
type databaseWatch struct {
	logger *slog.Logger
	// probe reports whether the database is away.
	probe func(context.Context) bool

	mu sync.Mutex
	// probing is closed when the probe under way has ended, and nil if there is none.
	probing  chan struct{}
	probedAt time.Time
	away     bool
}

func (d *databaseWatch) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == changesPath {
			next.ServeHTTP(w, r)
			return
		}
		ctx, cancel := context.WithCancelCause(r.Context())
		defer cancel(nil)
		defer time.AfterFunc(suspicion, func() { d.watch(ctx, cancel) }).Stop()
		next.ServeHTTP(w, r.WithContext(ctx))
	})
}

func (d *databaseWatch) watch(ctx context.Context, cancel context.CancelCauseFunc) {
	for !d.isAway(ctx) {
		select {
		case <-ctx.Done():
			return
		case <-time.After(2 * suspicion):
		}
	}
	cancel(postgres.ErrAway)
}

// isAway shares one probe among all requests. Soon after one that failed, it waits only briefly for the next.
func (d *databaseWatch) isAway(ctx context.Context) bool {
	d.mu.Lock()
	age := time.Since(d.probedAt)
	if d.probing == nil && (d.away || age > 2*suspicion) {
		d.probing = make(chan struct{})
		background.Go(d.logger, func() { d.runProbe(context.WithoutCancel(ctx)) })
	}
	probing := d.probing
	var impatient <-chan time.Time
	if d.away && age < time.Minute {
		impatient = time.After(suspicion)
	}
	d.mu.Unlock()
	if probing == nil {
		return false
	}
	select {
	case <-ctx.Done():
		return false
	case <-probing:
	case <-impatient:
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.away
}

func (d *databaseWatch) runProbe(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	away := d.probe(ctx)
	d.mu.Lock()
	defer d.mu.Unlock()
	close(d.probing)
	d.probing, d.probedAt, d.away = nil, time.Now(), away
}
