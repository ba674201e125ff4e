package schedule

import (
	"context"
	"time"

	"github.com/saltern/saltern/internal/salt"
)

// HandleMaster is Handle for a task whose subject is a master's name. A task left
// by a master that is no longer configured is dropped.
func (s *Scheduler) HandleMaster(masters salt.Masters, kind Kind, run Handler) {
	s.Handle(kind, func(ctx context.Context, master string) (time.Duration, error) {
		if masters[master] == nil {
			return Done, nil
		}
		return run(ctx, master)
	})
}
