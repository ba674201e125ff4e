package recurring

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/maintenance"
	"github.com/saltern/saltern/internal/notify"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/rollout"
)

// miss is why an opening's run does not happen. People hear of each cause once, however its message is worded.
type miss struct{ cause, message string }

func (b Block) miss() miss {
	return miss{fmt.Sprint(b.Code, " ", b.RolloutID, " ", b.which), b.Message}
}

// tell sends news of the recurrence, as being about the minions that it is planning for, or else those of its latest rollout. The text names and counts none.
func (r Recurrence) tell(ctx context.Context, conn postgres.Conn, kind notify.Kind, news, text string) error {
	message := notify.Message{Kind: kind, Path: fmt.Sprintf("/rollouts/recurring/%d", r.ID), Title: "The recurring rollout " + r.Name + " " + news, Text: text,
		Minions: r.matched, Share: notify.Share{Text: text}}
	if len(r.matched) == 0 {
		if err := conn.QueryRow(ctx, `SELECT ARRAY(SELECT minion_ref FROM rollout_minions
			WHERE rollout_id = (SELECT max(rollout_id) FROM recurrence_results WHERE recurrence_id = $1))`, r.ID).Scan(&message.Minions); err != nil {
			return fmt.Errorf("find the recurring rollout's minions: %w", err)
		}
	}
	return notify.Send(ctx, conn, message)
}

// tellMissed says that an opening's run has not happened, or will not as things stand. It does not repeat itself.
func (r Recurrence) tellMissed(ctx context.Context, tx pgx.Tx, occurrence maintenance.Occurrence, why miss) error {
	marked, err := tx.Exec(ctx, "UPDATE recurrence_results SET told = $3 WHERE recurrence_id = $1 AND day = $2 AND told <> $3", r.ID, occurrence.Day, why.cause)
	if err != nil || marked.RowsAffected() == 0 {
		return err
	}
	return r.tell(ctx, tx, notify.Missed, "is not running for "+occurrence.Start.Format(openingFormat), why.message)
}

func (s *Service) reportMissed(ctx context.Context, r Recurrence, occurrence maintenance.Occurrence, result Result, why miss) error {
	if why.cause == "" || why.cause == result.Told {
		return nil
	}
	return s.DB.Tx(ctx, func(tx pgx.Tx) error {
		// The rollout tells of that itself, unless a freeze left it no opening to miss.
		if result.Postponed {
			if news, err := rollout.NoteMissed(ctx, tx, result.RolloutID, occurrence.End); !news {
				return err
			}
		}
		return r.tellMissed(ctx, tx, occurrence, why)
	})
}

// whyMissed is empty for a rollout that has started, which speaks for itself, and for one that found nothing to do or that a person discarded.
func (r Result) whyMissed(closed bool) miss {
	switch {
	case r.Status == rollout.Failed && !r.Confirmed:
		return miss{"dry_run_failed", fmt.Sprintf("The dry run of rollout %d left nothing to install, though not every minion is up to date.", r.RolloutID)}
	case !closed:
		return miss{}
	case r.RolloutID == 0:
		return miss{r.Cause, r.Message}
	case r.Postponed && r.Told == "":
		return miss{"postponed", fmt.Sprintf("Rollout %d started no minion before the window closed, and waits for the next opening.", r.RolloutID)}
	case r.Status == rollout.Planning || r.Status == rollout.Planned:
		return miss{"not_confirmed", fmt.Sprintf("Nobody confirmed rollout %d before the window closed.", r.RolloutID)}
	}
	return miss{}
}
