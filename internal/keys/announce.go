package keys

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/notify"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/schedule"
	"github.com/saltern/saltern/internal/slicex"
)

const announceTask schedule.Kind = "keys.announce"

const (
	// A burst of keys ends after burstQuiet without a new one, or longestBurst after its first.
	burstQuiet   = 30 * time.Second
	longestBurst = 5 * time.Minute
	listingWait  = 2 * time.Second
)

// AnnouncePending has new pending keys notified, one message for each burst.
// Those in a master's first listing are not new. Call it before the pollers start.
func (s *Service) AnnouncePending(ctx context.Context, tasks *schedule.Scheduler) error {
	tasks.HandleMaster(s.masters, announceTask, s.announceNew)
	s.fleet.AfterChange(announceTask)
	// A first listing that is empty changes nothing, and so would wake nothing.
	for _, master := range s.masters.Names() {
		if err := schedule.Wake(ctx, s.db, announceTask, master); err != nil {
			return err
		}
	}
	return nil
}

// announcedUntil is when the newest key that is no longer news was first seen.
func announcedUntil(master string) postgres.Setting[*time.Time] {
	return postgres.Setting[*time.Time]{Name: "keys.announced_until." + master}
}

func (s *Service) announceNew(ctx context.Context, master string) (next time.Duration, err error) {
	err = s.db.Tx(ctx, func(tx pgx.Tx) error {
		until, err := announcedUntil(master).Get(ctx, tx)
		switch {
		case err != nil:
		case until == nil:
			next, err = passOverFirstListing(ctx, tx, master)
		default:
			next, err = s.announceBurst(ctx, tx, master, *until)
		}
		return err
	})
	return next, err
}

func passOverFirstListing(ctx context.Context, tx pgx.Tx, master string) (time.Duration, error) {
	var first time.Time
	err := tx.QueryRow(ctx, `SELECT coalesce((SELECT min(first_seen_at) FROM minion_keys WHERE master = $1), 'epoch')
		FROM masters WHERE name = $1 AND keys_listed_at IS NOT NULL`, master).Scan(&first)
	if postgres.IsNoRows(err) {
		return listingWait, nil
	}
	if err != nil {
		return 0, err
	}
	return 0, announcedUntil(master).Set(ctx, tx, &first)
}

func (s *Service) announceBurst(ctx context.Context, tx pgx.Tx, master string, until time.Time) (time.Duration, error) {
	// The time is taken first, so that a slow query cannot end a burst whose later keys it missed.
	now := s.now()
	var ids []string
	var oldest, newest *time.Time
	err := tx.QueryRow(ctx, `SELECT array_agg(id ORDER BY id), min(first_seen_at), max(first_seen_at)
		FROM minion_keys WHERE master = $1 AND bucket = 'pending' AND first_seen_at > $2`, master, until).Scan(&ids, &oldest, &newest)
	if err != nil || len(ids) == 0 {
		return schedule.Done, err
	}
	if wait := min(newest.Add(burstQuiet).Sub(now), oldest.Add(longestBurst).Sub(now)); wait > 0 {
		return wait, nil
	}
	if err := notify.Send(ctx, tx, s.pendingMessage(master, ids)); err != nil {
		return 0, err
	}
	return schedule.Done, announcedUntil(master).Set(ctx, tx, newest)
}

func (s *Service) pendingMessage(master string, ids []string) notify.Message {
	title := fmt.Sprintf("%d new keys are pending", len(ids))
	if len(ids) == 1 {
		title = "A new key is pending"
	}
	if len(s.masters) > 1 {
		title += " on " + master
	}
	// Whoever can reach the master chooses an id, so it must not pass for our own words.
	quoted := slicex.Map(ids, func(id string) string { return strconv.Quote(postgres.Clip(id, 80)) })
	return notify.Message{Kind: notify.PendingKeys, Title: title, Path: "/keys?status=pending",
		Text: "Check each fingerprint before you accept it: " + fault.Names(quoted)}
}
