package rollout

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/rollout/store"
	"github.com/saltern/saltern/internal/schedule"
	"github.com/saltern/saltern/internal/slicex"
)

const taskProgress schedule.Kind = "rollout.progress"

const (
	maxProgressBytes = 200
	// restPerAnswer leaves a slow minion most of its time for the run itself.
	restPerAnswer = 3
)

// Progress is how far a minion's present run has got, as the minion last said.
type Progress struct {
	JID     string `json:"jid,omitempty"`
	Phase   string `json:"phase,omitempty"`
	Package string `json:"package,omitempty"`
}

// watchProgress asks the minions that are at work on a job how far they are. It is a task of its own, so that a slow one delays no verdict.
func (s *Service) watchProgress(ctx context.Context, jid string) (time.Duration, error) {
	job, err := store.New(s.DB).Job(ctx, jid)
	if err != nil {
		return 0, fmt.Errorf("load job %s: %w", jid, err)
	}
	pause := round{Service: s, job: job}.probeDelay()
	if early := s.timing.Probe - s.Now().Sub(job.SentAt); early > 0 {
		return min(early, pause), nil
	}
	hosts, err := loadHosts(ctx, s.DB, job.RolloutID, hostQuery{awaiting: jid})
	hosts = slicex.Filter(inStatus(hosts, HostApplying), Host.HasLog)
	if err != nil || len(hosts) == 0 || s.Masters[job.Master] == nil {
		return schedule.Done, err
	}
	// One that has gone silent would only get a pile of questions.
	if hosts = slicex.Filter(hosts, func(host Host) bool { return host.silentSince == nil }); len(hosts) == 0 {
		return pause, nil
	}
	asked := time.Now()
	// A minion that does not say loses nothing by it.
	views, _ := s.Masters[job.Master].Read().ViewRun(ctx, IDs(hosts), jid, false)
	pause = max(pause, restPerAnswer*time.Since(asked))
	moved := store.SaveProgressParams{RolloutID: job.RolloutID}
	for _, host := range hosts {
		view := views[host.ID].Value
		if now := (Progress{jid, postgres.Clip(view.Phase, maxProgressBytes), postgres.Clip(view.Package, maxProgressBytes)}); now.Phase != "" && now != host.Progress {
			encoded, _ := json.Marshal(now) // three strings
			moved.Refs, moved.Progresses = append(moved.Refs, host.Ref), append(moved.Progresses, string(encoded))
		}
	}
	if moved.Refs == nil {
		return pause, nil
	}
	// Under the rollout's lock, as the rows of its minions must not be written in two orders at once.
	return pause, s.transactOneAtATime(ctx, needs{id: job.RolloutID, hosts: noHosts()}, func(t *transaction) error {
		return cmp.Or(t.queries.SaveProgress(ctx, moved), postgres.Signal(ctx, t.tx, Topic))
	})
}
