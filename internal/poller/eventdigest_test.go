package poller

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestAnEndlessStormGetsOnlyItsRationAndItsLastCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		keys, calls := newEventDigest(nil, "default").keys, 0
		keys.do = func(context.Context) error { calls++; return nil }
		run := func(length time.Duration, storm bool) {
			for range length / digestEvery {
				keys.wanted = keys.wanted || storm
				if err := keys.try(t.Context()); err != nil {
					t.Fatal(err)
				}
				time.Sleep(digestEvery)
			}
		}
		run(time.Minute, true)
		during := calls
		run(time.Minute, false)
		if during != 21 || calls != 22 {
			t.Errorf("%d listings in a minute's storm and %d after it, want 21 and 1", during, calls-during)
		}
	})
}
