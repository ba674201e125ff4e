package alarm

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/notify"
)

// masterGrace outlasts a restart of the master.
const masterGrace = 5 * time.Minute

const timeFormat = "15:04 MST on 2 January"

type outage struct {
	Master string
	Since  time.Time
	Error  string
}

// checkMasters goes by the poller of the keys, which needs salt-api, the sign-in and the master, and no minion.
func (s *Service) checkMasters(ctx context.Context, tx pgx.Tx, _ time.Time) error {
	rows, _ := tx.Query(ctx, `
		WITH dropped AS (DELETE FROM master_alarms WHERE master <> ALL($1)),
		over AS (DELETE FROM master_alarms a USING pollers p
			WHERE a.master = ANY($1) AND p.master = a.master AND p.name = 'keys' AND (p.failures = 0 OR p.last_success_at > a.since) RETURNING a.*)
		SELECT master, since, '' FROM over WHERE told ORDER BY master`, s.masters.Names())
	if err := announceMasters(ctx, tx, rows, func(o outage) notify.Message {
		text := "It had not answered since " + o.Since.UTC().Format(timeFormat) + "."
		return notify.Message{Kind: notify.MasterBack, Title: s.nameOf(o) + " answers again", Text: text, Share: notify.Share{Text: text}}
	}); err != nil {
		return err
	}
	if _, err := tx.Exec(ctx, `INSERT INTO master_alarms (master, since) SELECT master, last_run_at FROM pollers
		WHERE name = 'keys' AND failures > 0 AND master = ANY($1) ON CONFLICT DO NOTHING`, s.masters.Names()); err != nil {
		return err
	}
	// It takes a poll that failed after the grace. Time alone may have passed while the console was down.
	rows, _ = tx.Query(ctx, `UPDATE master_alarms a SET told = true FROM pollers p
		WHERE NOT a.told AND p.master = a.master AND p.name = 'keys' AND p.failures > 0 AND p.last_run_at >= a.since + $1::interval
		RETURNING a.master, a.since, p.last_error`, masterGrace)
	return announceMasters(ctx, tx, rows, func(o outage) notify.Message {
		text := "It has not answered since " + o.Since.UTC().Format(timeFormat) + ". Its minions are neither scanned nor patched until it does."
		return notify.Message{Kind: notify.MasterUnreachable, Title: s.nameOf(o) + " is unreachable", Text: text + "\n" + o.Error, Share: notify.Share{Text: text}}
	})
}

func (s *Service) nameOf(o outage) string {
	if len(s.masters) == 1 {
		return "The Salt master"
	}
	return "The Salt master " + o.Master
}

func announceMasters(ctx context.Context, tx pgx.Tx, rows pgx.Rows, describe func(outage) notify.Message) error {
	outages, err := pgx.CollectRows(rows, pgx.RowToStructByPos[outage])
	if err != nil {
		return err
	}
	for _, o := range outages {
		message := describe(o)
		message.Path = "/"
		rows, _ := tx.Query(ctx, "SELECT ref FROM minions WHERE master = $1 AND bucket = 'accepted' AND removed_at IS NULL", o.Master)
		if message.Minions, err = pgx.CollectRows(rows, pgx.RowTo[int64]); err != nil {
			return err
		}
		if err := notify.Send(ctx, tx, message); err != nil {
			return err
		}
	}
	return nil
}
