package demo

import (
	"fmt"
	"time"

	"github.com/saltern/saltern/internal/ability"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/salt"
)

// tally is how a campaign went on the minions of one batch, which make one rollout.
type tally struct{ minions, failed int }

// rolloutID keeps rollouts in the order of time, whichever batch they are of.
func (w *writer) rolloutID(b *batch, c *campaign) int64 {
	return w.lastRollout + int64((c.number-w.firstCampaign)*w.batches+b.number+1)
}

func (w *writer) addVisit(b *batch, s *story, v visit) {
	if v.campaign == nil || len(v.changes) == 0 || v.campaign.number < w.firstCampaign {
		return
	}
	status, reasons, result, done := rollout.HostSucceeded, []rollout.Reason{}, v.changes, []string{string(rollout.StageApply)}
	b.tallies[v.campaign.number].minions++
	if v.failed {
		status, result, done = rollout.HostFailed, []salt.Change{}, []string{}
		reasons = []rollout.Reason{{Code: rollout.Reported, Detail: "The packages could not be downloaded: No space left on device"}}
		b.tallies[v.campaign.number].failed++
	}
	if v.rebooted {
		done = append(done, string(rollout.StageReboot))
	}
	b.rolloutMinions = append(b.rolloutMinions, []any{w.rolloutID(b, v.campaign), s.ref, string(status), reasons, waveOf(s.id),
		v.at.Add(-turnLength), v.at, done, ability.Contract, v.changes, result})
}

func (w *writer) addRollouts(b *batch) {
	for i, counted := range b.tallies {
		if counted.minions == 0 {
			continue
		}
		c := &w.campaigns[i]
		id, status, finished := w.rolloutID(b, c), rollout.Succeeded, c.at.Add(waves*waveLength)
		if counted.failed > 0 {
			status = rollout.Failed
		}
		scope := rollout.Scope{}
		if !c.full() {
			scope.Packages = []string{opensslName, opensslName + "-3"}
		}
		options := rollout.Options{Canary: new(0), WavePercent: 100 / waves, Reboot: rollout.RebootIfNeeded}.WithDefaults(counted.minions, scope)
		reference := fmt.Sprintf("CHG-%d", 4100+7*id)
		created, confirmed, approved := c.at.Add(-50*time.Minute), c.at.Add(-35*time.Minute), c.at.Add(-10*time.Minute)
		b.rollouts = append(b.rollouts, []any{id, c.name(), string(status), scope, options, reference,
			w.operator, created, w.operator, confirmed, w.approver, approved, w.operator, finished})
		b.events = append(b.events, []any{id, created, "operator", "Started the dry run."},
			[]any{id, confirmed, "operator", "Confirmed the plan as " + reference + "."}, []any{id, approved, "approver", "Approved the plan."})
		for wave := range waves {
			b.events = append(b.events, []any{id, c.at.Add(time.Duration(wave) * waveLength), permit.System().Username, rollout.WaveName(wave+1) + " started."})
		}
		b.events = append(b.events, []any{id, finished, permit.System().Username, "Ended as " + string(status) + "."})
	}
}
