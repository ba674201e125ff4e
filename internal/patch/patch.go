// Package patch scans minions for installed packages and pending updates, and keeps what it finds.
package patch

import (
	"fmt"
	"time"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/slicex"
)

// TopicSettings is signalled when the exclusions, the mirrors or the daily refresh change.
const TopicSettings postgres.Topic = "patch_settings"

const defaultScanInterval = 30 * time.Minute

// Service runs scans and reports on them.
type Service struct {
	DB         *postgres.DB
	Masters    salt.Masters
	Audit      *audit.Log
	Now        func() time.Time
	fleet      *fleet.Service
	readers    fleet.Turns
	writers    fleet.Turns
	versionIDs versionIDs
	index      *index
}

// NewService returns the service and registers its background tasks.
func NewService(db *postgres.DB, masters salt.Masters, log *audit.Log, now func() time.Time, snapshot *fleet.Service) *Service {
	s := &Service{DB: db, Masters: masters, Audit: log, Now: now, fleet: snapshot,
		readers: fleet.NewTurns(jobsReadAtOnce), writers: fleet.NewTurns(batchesStoredAtOnce), index: newIndex(db)}
	snapshot.AddPoller(fleet.Poller{Name: fleet.PollPatches, Interval: defaultScanInterval, Run: s.startRound})
	snapshot.HandleMaster(taskSweep, s.sweep)
	snapshot.HandleMaster(taskDispatch, s.dispatch)
	snapshot.HandleMaster(taskFollow, s.followJobs)
	snapshot.HandleMaster(taskProbe, s.probe)
	snapshot.HandleMaster(taskRefresh, s.refreshDaily)
	snapshot.HandleMaster(taskRestore, s.restoreFormula)
	snapshot.HandleMaster(taskRetally, s.retally)
	snapshot.OnEvent(s.onEvent)
	return s
}

func resourceOf(ids []string) string {
	if len(ids) == 1 {
		return "minion:" + ids[0]
	}
	return fmt.Sprintf("minions:%d", len(ids))
}

func refsOf(minions []fleet.Identity) []int64 {
	return slicex.Map(minions, func(minion fleet.Identity) int64 { return minion.Ref })
}
