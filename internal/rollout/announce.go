package rollout

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/notify"
)

// announce is for a text that names and counts no minion, and so may go to those who hear only of some of them.
func (t *transaction) announce(ctx context.Context, kind notify.Kind, news, text string) error {
	return t.announceCounted(ctx, kind, news, text, text)
}

// announceCounted gives them uncounted instead.
func (t *transaction) announceCounted(ctx context.Context, kind notify.Kind, news, text, uncounted string) error {
	// The transaction may hold only some of the hosts.
	rows, _ := t.tx.Query(ctx, "SELECT minion_ref FROM rollout_minions WHERE rollout_id = $1", t.rollout.ID)
	refs, err := pgx.CollectRows(rows, pgx.RowTo[int64])
	if err != nil {
		return fmt.Errorf("list the minions of rollout %d: %w", t.rollout.ID, err)
	}
	return notify.Send(ctx, t.tx, t.rollout.message(kind, news, text, uncounted, refs))
}

func (r record) message(kind notify.Kind, news, text, uncounted string, refs []int64) notify.Message {
	return notify.Message{Kind: kind, Title: fmt.Sprintf("Rollout %d (%s) %s", r.ID, r.label(), news), Text: text,
		Path: fmt.Sprintf("/rollouts/%d", r.ID), Minions: refs, Share: notify.Share{Text: uncounted}}
}

func (t *transaction) announceApproval(ctx context.Context, requester string) error {
	return t.announceCounted(ctx, notify.ApprovalNeeded, "needs approval",
		fmt.Sprintf("%s asks to %s %d minions.", requester, t.rollout.kind.Verb, len(inStatus(t.hosts, HostWaiting))), requester+" asks for it.")
}

func (t *transaction) announceStart(ctx context.Context, opening time.Time) error {
	return t.announce(ctx, notify.StartingSoon, "starts soon", "Its window opens at "+opening.UTC().Format("15:04 MST on 2 January")+".")
}

func (t *transaction) announceOutdated(ctx context.Context) error {
	return t.announce(ctx, notify.StartingSoon, "has an outdated plan", "Some minions can no longer install what was reviewed, and will be skipped or left incomplete unless it is planned again.")
}

func (t *transaction) announcePause(ctx context.Context, reason string) error {
	return t.announce(ctx, notify.Paused, "is paused", reason)
}

func (t *transaction) announceFinish(ctx context.Context, tally string) error {
	return t.announceCounted(ctx, notify.Finished, "ended as "+string(t.rollout.status), "Minions: "+tally+".", "")
}

func (t *transaction) announceCancel(ctx context.Context, username string) error {
	tally := outcomeOf(countByStatus(t.hosts), false).Message
	return t.announceCounted(ctx, notify.Finished, "ended as "+string(Cancelled), username+" cancelled it. Minions: "+tally+".", username+" cancelled it.")
}

func (t *transaction) announceDecline(ctx context.Context) error {
	return t.announceCounted(ctx, notify.Finished, "was declined", t.rollout.DeclinedBy+" declined it: "+t.rollout.DeclineReason, t.rollout.DeclinedBy+" declined it.")
}
