package background_test

import (
	"context"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/saltern/saltern/internal/background"
)

func TestBackgroundWorkKeepsToHalfTheCoresWhilePagesAreAskedFor(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		pages := background.NewForeground()
		behind := pages.Behind(t.Context())
		waits := func(ctx context.Context, when string, want time.Duration) (end func()) {
			t.Helper()
			began := time.Now()
			if end = background.Yield(ctx); time.Since(began) != want {
				t.Errorf("%s it waits %v, want %v", when, time.Since(began), want)
			}
			return end
		}
		takeAll := func(when string) (endLast func()) {
			t.Helper()
			for range max(1, runtime.GOMAXPROCS(0)/2) {
				endLast = waits(behind, when, 0)
			}
			return endLast
		}
		takeAll("without pages")
		takeAll("without pages, beside other work")

		pages.NotePage()
		time.AfterFunc(7*time.Millisecond, takeAll("with a slot free"))
		waits(t.Context(), "in a page itself", 0)
		waits(background.Ahead(behind), "when it must not be late", 0)
		waits(behind, "behind a short transaction", 7*time.Millisecond)

		time.Sleep(time.Second)
		pages.NotePage()
		takeAll("after the earlier slots have lapsed")
		waits(behind, "behind a transaction that does not end", 100*time.Millisecond)

		time.Sleep(150 * time.Millisecond)
		takeAll("once the pages have stopped")
		takeAll("once the pages have stopped, beside other work")
	})
}
