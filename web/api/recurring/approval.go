package recurringapi

import (
	"context"
	"time"

	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/recurring"
	"github.com/saltern/saltern/web/api"
)

// StandingTerms are the approver's part of a standing approval.
type StandingTerms struct {
	Digest     string    `json:"digest,omitempty" doc:"The recurring rollout's. The approval is refused if the rule has changed since."`
	MaxMinions int       `json:"max_minions,omitempty" minimum:"1" doc:"A larger plan waits for a person. Default: a fifth more than match now, and at least two more."`
	Until      time.Time `json:"until,omitzero" required:"false" doc:"At most a year from now. Default: in 180 days."`
}

// StandingApproval lets a recurring rollout confirm its own plans.
type StandingApproval struct {
	Stands     bool      `json:"stands"`
	ApprovedBy string    `json:"approved_by"`
	ApprovedAt time.Time `json:"approved_at"`
	MaxMinions int       `json:"max_minions"`
	Until      time.Time `json:"until"`
	EndReason  *string   `json:"end_reason" doc:"Why it no longer stands."`
}

func approvalOf(a *recurring.Approval) *StandingApproval {
	if a == nil {
		return nil
	}
	return &StandingApproval{a.Stands(), a.Approver, a.At.UTC(), a.MaxMinions, a.Until.UTC(), api.Optional(a.EndReason)}
}

func (h Handlers) approveRecurrence(ctx context.Context, actor permit.Actor, in *api.WithID[*StandingTerms]) (*api.Revised[Recurrence], error) {
	return api.After(ctx, actor, h.getRecurrence, in.ID, h.Recurring.Approve(ctx, actor, in.ID, recurring.Terms(api.OrZero(in.Body))))
}
