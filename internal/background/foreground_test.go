package background_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/saltern/saltern/internal/background"
)

func TestBackgroundWorkWaitsForPagesButNeverForLong(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var pages background.Foreground
		behind := pages.Behind(t.Context())
		waits := func(ctx context.Context, when string, want time.Duration) {
			t.Helper()
			began := time.Now()
			if background.Yield(ctx); time.Since(began) != want {
				t.Errorf("%s it waits %v, want %v", when, time.Since(began), want)
			}
		}
		waits(behind, "without pages", 0)
		time.AfterFunc(3*time.Millisecond, pages.Enter())
		time.AfterFunc(7*time.Millisecond, pages.Enter())
		waits(t.Context(), "in a page itself", 0)
		waits(behind, "behind two pages", 7*time.Millisecond)

		leave := pages.Enter()
		waits(behind, "behind a slow page", 25*time.Millisecond)
		time.Sleep(time.Second)
		waits(behind, "behind an export", 0)
		leave()
		defer pages.Enter()()
		waits(behind, "behind the next page", 25*time.Millisecond)
	})
}
