package jobs

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/jobs/store"
	"github.com/saltern/saltern/internal/permit"
)

// Health sums up one minion's state run.
type Health string

// A run has the first of these that fits.
const (
	Blocked   Health = "blocked"   // the minion gave no result
	Unhealthy Health = "unhealthy" // a state failed, or the run could not start
	Changed   Health = "changed"
	Healthy   Health = "healthy"
)

// StateRun is one minion's result of state.apply, state.highstate or state.sls.
type StateRun struct {
	Name
	ID       uuid.UUID
	Function string
	// SLS is empty for a highstate.
	SLS     string
	Started time.Time
	DryRun  bool
	Health  Health
	StateCounts
}

// RunQuery selects among a minion's state runs.
type RunQuery struct {
	Limit    int
	RealOnly bool
}

// StateRuns returns a minion's latest state runs, newest first. It needs
// view:minion, and is empty for a minion that is unknown or hidden.
func (s *Service) StateRuns(ctx context.Context, actor permit.Actor, name fleet.Name, query RunQuery) ([]StateRun, error) {
	found, err := s.fleet.GetOrDeleted(ctx, actor, name)
	if fault.Is(err, fault.NotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return s.StateRunsOn(ctx, actor, found.Identity, query)
}

// StateRunsOn is StateRuns for a minion that fleet returned.
func (s *Service) StateRunsOn(ctx context.Context, actor permit.Actor, minion fleet.Identity, query RunQuery) ([]StateRun, error) {
	if !actor.Can(permit.ViewMinion, minion.ID) {
		return nil, nil
	}
	rows, err := store.New(s.db).StateRuns(ctx, store.StateRunsParams{Master: minion.Master, Minion: minion.ID,
		Functions: stateFunctions(), RealOnly: query.RealOnly, Most: int32(query.Limit)})
	if err != nil {
		return nil, fmt.Errorf("list a minion's state runs: %w", err)
	}
	if len(rows) == 0 {
		return nil, nil
	}
	hidden, err := s.hiddenFrom(ctx, actor, 0)
	runs := make([]StateRun, len(rows))
	for i, row := range rows {
		runs[i] = StateRun{Name: Name{minion.Master, row.Jid}, Function: row.Fun, SLS: hidden.text(slsOf(row)),
			ID:      uuid.NewSHA1(uuid.NameSpaceOID, []byte(encode([]string{minion.Master, row.Jid, minion.ID}))),
			Started: row.StartedAt, DryRun: row.DryRun, Health: healthOf(row),
			StateCounts: StateCounts{int(row.PassCount), int(row.FailCount), int(row.ChangeCount), int(row.TotalCount), time.Duration(row.DurationMs) * time.Millisecond}}
	}
	return runs, err
}

func slsOf(row store.StateRunsRow) string {
	var first string
	if args := decode[[]any](row.Args); len(args) > 0 && row.Fun != "state.highstate" {
		if first, _ = args[0].(string); strings.Contains(first, "=") {
			first = ""
		}
	}
	mods, _ := decode[map[string]any](row.Kwargs)["mods"].(string)
	return cmp.Or(mods, first)
}

func healthOf(row store.StateRunsRow) Health {
	switch {
	case row.Silent || row.Status == string(Unknown):
		return Blocked
	case row.Status == string(Failed):
		return Unhealthy
	case row.ChangeCount > 0:
		return Changed
	}
	return Healthy
}
