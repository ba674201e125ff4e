package rolloutapi

import (
	"context"
	"fmt"
	"time"

	"github.com/saltern/saltern/internal/idempotency"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/slicex"
	"github.com/saltern/saltern/web/api"
	"github.com/saltern/saltern/web/download"
)

// GoingBack narrows what to undo.
type GoingBack struct {
	MinionIDs []string `json:"minion_ids,omitempty" doc:"Default: every minion that the rollout changed."`
	Packages  []string `json:"packages,omitempty" doc:"Default: all that it changed. Whatever else of the rollout these need goes back with them."`
}

// VersionsToExclude chooses among the versions that a rollout goes back from.
type VersionsToExclude struct {
	Packages []string `json:"packages,omitempty" doc:"Default: all in the rollout's abandoned."`
}

// HoldFilter selects held packages.
type HoldFilter struct {
	api.Paging
	Search string `query:"q" doc:"Part of a minion's id, a package or a reason."`
	Minion string `query:"minion"`
}

// HeldPackage is one that a minion's latest scan shows as held.
type HeldPackage struct {
	Minion       string     `json:"minion"`
	Master       string     `json:"master"`
	Package      string     `json:"package"`
	WithholdsFix bool       `json:"withholds_fix" doc:"An update waits that is, or may be, a security one."`
	RolloutID    int64      `json:"rollout_id,omitempty" doc:"Absent for a hold that was made outside Saltern."`
	Reason       *string    `json:"reason"`
	By           *string    `json:"by"`
	Since        *time.Time `json:"since"`
	Until        *time.Time `json:"until"`
	ReleaseID    int64      `json:"release_id,omitempty" doc:"The rollout that was planned at its end."`
}

// HoldList is held packages, by minion.
type HoldList struct {
	Total int           `json:"total"`
	Holds []HeldPackage `json:"holds"`
}

func (h Handlers) remedyRoutes(r *api.Router) {
	const one = "/api/rollouts/{id}"
	api.Add(r, api.Post(one+"/go-back", "go-back", "Plan the versions that a rollout replaced").Created().
		Described("It needs `downgrade:patch`. The new rollout's minions have in `left` what can no longer be had. A downgrade does not undo changes to data."), h.goBack)
	api.Add(r, api.Post(one+"/exclude", "exclude-abandoned", "Exclude the versions that a rollout goes back from").
		Described("It needs `downgrade:patch`. The exclusions hold on the earlier rollout's minions, and only for those versions."),
		api.Updating(h.Rollouts.ExcludeAbandoned, func(body *VersionsToExclude) []string { return api.OrZero(body).Packages }, h.getRollout))
	api.Add(r, api.Get(one+"/minions/{minion}/log", "get-rollout-log", "Read what a minion's package manager printed, as text").
		Described("Secrets are masked, and a long log lacks its middle. That of a failed minion is stored; any other is read from the minion."),
		func(ctx context.Context, actor permit.Actor, in *RolloutMinionPath) (*api.File, error) {
			log, err := h.Rollouts.Log(ctx, actor, in.ID, in.name())
			return api.Send(download.Text(fmt.Sprintf("rollout-%d-%s.log", in.ID, in.Minion), log.Text), err)
		})
	api.Add(r, api.Get("/api/holds", "list-holds", "List the held packages").
		Described("To hold or release packages, start a rollout with `hold` or `release`."), h.listHolds)
}

func (h Handlers) goBack(ctx context.Context, actor permit.Actor, in *struct {
	ID int64 `path:"id"`
	Repeatable
	Body *GoingBack
}) (*repeatableRollout, error) {
	return h.once(ctx, actor, in.Repeatable, []any{"go-back", in.ID, in.Body}, func(claim idempotency.Claim) error {
		_, err := h.Rollouts.GoBack(ctx, actor, in.ID, api.OrZero(in.Body).MinionIDs, api.OrZero(in.Body).Packages, claim)
		return err
	})
}

func (h Handlers) listHolds(ctx context.Context, actor permit.Actor, in *HoldFilter) (*api.Response[HoldList], error) {
	held, total, err := h.Rollouts.Holds(ctx, actor, rollout.HoldQuery{Minion: in.Minion, Search: in.Search, Page: in.Page()})
	return api.Respond(HoldList{total, api.OrEmpty(slicex.Map(held, func(p rollout.HeldPackage) HeldPackage {
		return HeldPackage{p.Minion, p.Master, p.Package, p.WithholdsFix, p.RolloutID, api.Optional(p.Reason), api.Optional(p.By), api.UTC(p.Since), api.UTC(p.Until), p.ReleaseID}
	}))}, err)
}
