package rollout

import (
	"context"
	"fmt"
	"time"

	"github.com/saltern/saltern/internal/notify"
)

// announce names no minion, because a destination is not bound by anyone's scope.
func (c *change) announce(ctx context.Context, kind notify.Kind, news, text string) error {
	return notify.Send(ctx, c.tx, notify.Message{Kind: kind, Text: text, Path: fmt.Sprintf("/rollouts/%d", c.rollout.ID),
		Title: fmt.Sprintf("Rollout %d (%s) %s", c.rollout.ID, c.rollout.ChangeReference, news)})
}

func (c *change) announceApproval(ctx context.Context, requester string) error {
	return c.announce(ctx, notify.ApprovalNeeded, "needs approval", fmt.Sprintf("%s asks to patch %d minions.", requester, len(inStatus(c.hosts, HostWaiting))))
}

func (c *change) announceStart(ctx context.Context, opening time.Time) error {
	return c.announce(ctx, notify.StartingSoon, "starts soon", "Its window opens at "+opening.UTC().Format("15:04 MST on 2 January")+".")
}

func (c *change) announceOutdated(ctx context.Context) error {
	return c.announce(ctx, notify.StartingSoon, "has an outdated plan", "Some minions can no longer install what was reviewed, and will be skipped unless it is planned again.")
}

func (c *change) announcePause(ctx context.Context, reason string) error {
	return c.announce(ctx, notify.Paused, "is paused", reason)
}

func (c *change) announceFinish(ctx context.Context, tally string) error {
	return c.announce(ctx, notify.Finished, "ended as "+string(c.rollout.status), "Minions: "+tally+".")
}

func (c *change) announceCancel(ctx context.Context, username string) error {
	tally := outcomeOf(countByStatus(c.hosts), false).Message
	return c.announce(ctx, notify.Finished, "ended as "+string(Cancelled), username+" cancelled it. Minions: "+tally+".")
}

func (c *change) announceDecline(ctx context.Context) error {
	return c.announce(ctx, notify.Finished, "was declined", c.rollout.DeclinedBy+" declined it: "+c.rollout.DeclineReason)
}
