// Package compliance judges minions against patch deadlines, and keeps the record of every verdict.
package compliance

import (
	"context"
	"fmt"
	"time"

	"github.com/RoaringBitmap/roaring/v2"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/background"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/index"
	"github.com/saltern/saltern/internal/patch"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/schedule"
	"github.com/saltern/saltern/internal/vulnerability"
)

// Topic is signalled when a verdict, a policy, an exemption or a setting changes.
const Topic postgres.Topic = "compliance"

const (
	taskJudge  schedule.Kind = "compliance.settle"
	taskUpkeep schedule.Kind = "compliance.chores"
)

// Service keeps and reports on compliance. Reading needs view:compliance, and
// covers only the minions that the actor holds it on.
type Service struct {
	DB        *postgres.DB
	Masters   salt.Masters
	Audit     *audit.Log
	Now       func() time.Time
	fleet     *fleet.Service
	patch     *patch.Service
	findFixes FindFixes

	vulnerabilities *vulnerability.Service

	// judging keeps waiting readers from each holding a connection, and readingPast from each reading the same day.
	judging, readingPast background.Slots
	judged               watermark

	present *index.Index[standings]
	// past has those of the last day that was asked about, by its last microsecond.
	past      *lru.Cache[int64, *standings]
	trends    *lru.Cache[string, span]
	burnDowns *lru.Cache[string, []Remaining]
	effects   *lru.Cache[effectKey, FeedEffect]
	// firstIDs has the lowest id in a scope's set.
	firstIDs *lru.Cache[*roaring.Bitmap, string]
}

// NewService returns the service and registers its background tasks.
func NewService(db *postgres.DB, masters salt.Masters, log *audit.Log, tasks *schedule.Scheduler, now func() time.Time,
	snapshot *fleet.Service, scans *patch.Service, vulnerabilities *vulnerability.Service, findFixes FindFixes) *Service {
	s := &Service{DB: db, Masters: masters, Audit: log, Now: now, fleet: snapshot, patch: scans, vulnerabilities: vulnerabilities, findFixes: findFixes,
		judging: background.NewSlots(1), readingPast: background.NewSlots(1),
		present: index.New(db, updateStandings, changedStanding), past: index.NewCache[int64, *standings](1),
		trends: index.NewCache[string, span](keptTrends), burnDowns: index.NewCache[string, []Remaining](keptBurnDowns),
		firstIDs: index.NewCache[*roaring.Bitmap, string](keptFirstIDs), effects: index.NewCache[effectKey, FeedEffect](keptEffects)}
	tasks.HandleLasting(taskJudge, s.keepJudging)
	tasks.Handle(taskUpkeep, s.runUpkeep)
	return s
}

// Start schedules the background work, and has the minions judged that joined or
// left unnoticed: those of a master that was added to or dropped from the configuration.
func (s *Service) Start(ctx context.Context) error {
	if _, err := s.DB.Exec(ctx, `
		INSERT INTO compliance_queue SELECT m.ref FROM minions m LEFT JOIN compliance_standings c ON c.minion_ref = m.ref
		WHERE coalesce(c.state <> '', false) <> (m.bucket = 'accepted' AND m.removed_at IS NULL AND m.master = ANY($1))`,
		s.Masters.Names()); err != nil {
		return fmt.Errorf("find minions to judge: %w", err)
	}
	if err := schedule.Wake(ctx, s.DB, taskJudge, ""); err != nil {
		return err
	}
	return schedule.Wake(ctx, s.DB, taskUpkeep, "")
}
