package rollout

import (
	"context"
	"fmt"
	"time"

	"github.com/saltern/saltern/internal/notify"
)

// announce names no minion, because a destination is not bound by anyone's scope.
func (t *transaction) announce(ctx context.Context, kind notify.Kind, news, text string) error {
	return notify.Send(ctx, t.tx, notify.Message{Kind: kind, Text: text, Path: fmt.Sprintf("/rollouts/%d", t.rollout.ID),
		Title: fmt.Sprintf("Rollout %d (%s) %s", t.rollout.ID, t.rollout.ChangeReference, news)})
}

func (t *transaction) announceApproval(ctx context.Context, requester string) error {
	return t.announce(ctx, notify.ApprovalNeeded, "needs approval", fmt.Sprintf("%s asks to patch %d minions.", requester, len(inStatus(t.hosts, HostWaiting))))
}

func (t *transaction) announceStart(ctx context.Context, opening time.Time) error {
	return t.announce(ctx, notify.StartingSoon, "starts soon", "Its window opens at "+opening.UTC().Format("15:04 MST on 2 January")+".")
}

func (t *transaction) announceOutdated(ctx context.Context) error {
	return t.announce(ctx, notify.StartingSoon, "has an outdated plan", "Some minions can no longer install what was reviewed, and will be skipped unless it is planned again.")
}

func (t *transaction) announcePause(ctx context.Context, reason string) error {
	return t.announce(ctx, notify.Paused, "is paused", reason)
}

func (t *transaction) announceFinish(ctx context.Context, tally string) error {
	return t.announce(ctx, notify.Finished, "ended as "+string(t.rollout.status), "Minions: "+tally+".")
}

func (t *transaction) announceCancel(ctx context.Context, username string) error {
	tally := outcomeOf(countByStatus(t.hosts), false).Message
	return t.announce(ctx, notify.Finished, "ended as "+string(Cancelled), username+" cancelled it. Minions: "+tally+".")
}

func (t *transaction) announceDecline(ctx context.Context) error {
	return t.announce(ctx, notify.Finished, "was declined", t.rollout.DeclinedBy+" declined it: "+t.rollout.DeclineReason)
}
