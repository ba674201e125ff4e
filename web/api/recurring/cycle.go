package recurringapi

import (
	"context"
	"time"

	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/recurring"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/slicex"
	"github.com/saltern/saltern/web/api"
)

// Cycle is a recurring rollout with those that it follows and that follow it.
type Cycle struct {
	Rings []Ring `json:"rings" doc:"Each comes before those that follow it."`
}

// Ring is a recurring rollout in its cycle.
type Ring struct {
	Recurrence Recurrence `json:"recurrence"`
	OpensAt    *time.Time `json:"opens_at" doc:"The opening in which it will next start minions. Null unless it is active."`
	PlansAt    *time.Time `json:"plans_at" doc:"When that opening is planned. Null once it has been."`
	RolloutID  *int64     `json:"rollout_id" doc:"Its unfinished rollout."`
	Last       *RingProof `json:"last,omitempty" doc:"Absent until an opening has had a result."`
	Block      *RingBlock `json:"block,omitempty" doc:"What the earlier rings put in its way."`
}

// RingProof is what an opening's rollout and its retries showed.
type RingProof struct {
	RolloutID int64                      `json:"rollout_id" doc:"The rollout, or its last retry."`
	Verdict   string                     `json:"verdict" enum:"passed,failed,interrupted"`
	EndedAt   *time.Time                 `json:"ended_at"`
	Counts    map[rollout.HostStatus]int `json:"counts" doc:"Its minions by their last status."`
	Versions  []RingVersion              `json:"versions" doc:"What was installed where all went well."`
}

// RingVersion is a version that a ring got.
type RingVersion struct {
	Package string `json:"package"`
	Version string `json:"version" doc:"Empty for a removal."`
	Minions int    `json:"minions"`
}

// RingBlock is what keeps a ring from going on.
type RingBlock struct {
	Code      string   `json:"code" enum:"ring_failed,ring_unhealthy,ring_hidden,ring_waiting,ring_unproven"`
	Message   string   `json:"message"`
	RolloutID *int64   `json:"rollout_id"`
	MinionIDs []string `json:"minion_ids" doc:"Those that are not well."`
}

func ringOf(r recurring.Ring) Ring {
	ring := Ring{Recurrence: recurrenceOf(r.Recurrence), OpensAt: api.Optional(r.Opening.Start.UTC()), PlansAt: api.UTC(r.PlansAt)}
	if r.Coming != nil {
		ring.RolloutID = &r.Coming.ID
	}
	if last := r.Last; last != nil {
		ring.Last = &RingProof{last.Latest.ID, string(last.Verdict), api.UTC(last.EndedAt), map[rollout.HostStatus]int{},
			api.OrEmpty(slicex.Map(last.Versions(), func(v rollout.Version) RingVersion { return RingVersion{v.Package, v.Version, v.Minions} }))}
		for _, host := range last.Hosts {
			ring.Last.Counts[host.Status]++
		}
	}
	if block := r.Block; block.Code != "" {
		ring.Block = &RingBlock{string(block.Code), block.Message, api.Optional(block.RolloutID),
			api.OrEmpty(slicex.Map(block.Minions, func(minion fleet.Minion) string { return minion.ID }))}
	}
	return ring
}

func (h Handlers) getCycle(ctx context.Context, actor permit.Actor, in *api.ID) (*api.Response[Cycle], error) {
	rings, err := h.Recurring.Cycle(ctx, actor, in.ID)
	return api.Respond(Cycle{slicex.Map(rings, ringOf)}, err)
}
