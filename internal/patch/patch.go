// Package patch scans minions for installed packages and pending updates, and keeps what it finds.
package patch

import (
	"context"
	"fmt"
	"time"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/background"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/index"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/schedule"
)

// TopicSettings is signalled when the exclusions, the mirrors, the daily refresh or the never-restart list change.
const TopicSettings postgres.Topic = "patch_settings"

// Service runs scans and reports on them.
type Service struct {
	DB      *postgres.DB
	Masters salt.Masters
	Audit   *audit.Log
	Now     func() time.Time
	fleet   *fleet.Service
	readers background.Slots
	writers background.Slots
	// largeReader is for the jobs of minions with large answers, which take no other slot.
	largeReader background.Slots
	versionIDs  versionIDs
	index       *index.Index[packageIndex]
}

// NewService returns the service and registers its background tasks.
func NewService(db *postgres.DB, masters salt.Masters, log *audit.Log, tasks *schedule.Scheduler, now func() time.Time, snapshot *fleet.Service) *Service {
	s := &Service{DB: db, Masters: masters, Audit: log, Now: now, fleet: snapshot,
		largeReader: background.NewSlots(1), readers: background.NewSlots(jobsReadAtOnce), writers: background.NewSlots(batchesStoredAtOnce), index: newIndex(db)}
	tasks.HandleMaster(masters, taskSweep, s.sweep)
	tasks.HandleMaster(masters, taskDispatch, s.dispatch)
	for _, alone := range []bool{false, true} {
		tasks.HandleMaster(masters, followerOf(alone), func(ctx context.Context, master string) (time.Duration, error) {
			return s.followJobs(ctx, master, alone)
		})
	}
	tasks.HandleMaster(masters, taskProbe, s.probe)
	tasks.HandleMaster(masters, taskRefresh, s.refreshDaily)
	tasks.HandleMaster(masters, taskRestore, s.restoreFormula)
	tasks.HandleMaster(masters, taskPrune, s.pruneRepositories)
	return s
}

func resourceOf(ids []string) string {
	if len(ids) == 1 {
		return "minion:" + ids[0]
	}
	return fmt.Sprintf("minions:%d", len(ids))
}
