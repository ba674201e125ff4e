package background

import (
	"context"
	"log/slog"
	"time"
)

// LeaseTime is how long a lease lasts unless it is renewed, and so how long a dead process keeps others waiting.
const LeaseTime = 20 * time.Second

// KeepLease renews a lease that was just taken, until stop is called or ctx ends. held ends as soon
// as another process may have the lease: when renew finds it gone, or has not succeeded for LeaseTime.
func KeepLease(ctx context.Context, logger *slog.Logger, renew func(context.Context) (held bool, err error)) (held context.Context, stop func()) {
	held, lose := context.WithCancel(ctx)
	expiry := time.AfterFunc(LeaseTime, lose)
	stopRenewing := Keep(ctx, logger, func(ctx context.Context) {
		for Sleep(ctx, LeaseTime/4) {
			asked := time.Now()
			switch renewed, err := renew(Ahead(ctx)); {
			case err != nil:
			case renewed:
				expiry.Reset(LeaseTime - time.Since(asked))
			default:
				lose()
			}
		}
	})
	return held, func() {
		stopRenewing()
		expiry.Stop()
		lose()
	}
}
