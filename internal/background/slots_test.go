package background_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/saltern/saltern/internal/background"
)

func TestASlotLapsesUnlessItIsKept(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		slots := background.NewSlots(1)
		take := func(want time.Duration) (keep, end func()) {
			t.Helper()
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			started := time.Now()
			if keep, end = slots.Take(ctx); time.Since(started) != want {
				t.Errorf("waited %v, want %v", time.Since(started), want)
			}
			return keep, end
		}
		_, endLapsed := take(0)
		keep, end := take(3 * time.Second)
		keep()
		endLapsed()
		take(time.Minute)
		end()
		take(0)
	})
}
