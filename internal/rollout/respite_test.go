package rollout

import (
	"testing"
	"time"

	"github.com/saltern/saltern/internal/salt"
)

func TestOnlyMinionsThatAreAllAtWorkGetARespiteFromProbes(t *testing.T) {
	t.Parallel()
	r := round{Service: &Service{timing: Timing{Probe: 5 * time.Second}}, found: map[string]*evidence{"busy": {activity: salt.Working}, "mute": {activity: salt.Silent}}}
	var busy, mute Host
	busy.ID, mute.ID = "busy", "mute"
	got := [...]time.Duration{r.respite([]Host{busy}, 10*time.Second), r.respite([]Host{busy}, time.Hour), r.respite([]Host{busy, mute}, 10*time.Second)}
	if want := [...]time.Duration{30 * time.Second, time.Minute, 0}; got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}
