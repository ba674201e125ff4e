package rollout

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/account"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/notify"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/rollout/store"
	"github.com/saltern/saltern/internal/schedule"
)

const taskHolds schedule.Kind = "rollout.holds"

// tendHolds forgets the holds that are lifted, and has those released whose end has come.
// A release is a rollout like any other: it waits for windows, and for approval where the policy asks for that.
func (s *Service) tendHolds(ctx context.Context, _ string) (time.Duration, error) {
	queries := store.New(s.DB)
	if err := queries.ForgetLiftedHolds(ctx); err != nil {
		return 0, fmt.Errorf("forget the lifted holds: %w", err)
	}
	due, err := queries.HoldsToEnd(ctx, s.Now())
	for _, ended := range due {
		err = errors.Join(err, s.planRelease(ctx, ended))
	}
	releases, listErr := queries.UnconfirmedReleases(ctx)
	for _, release := range releases {
		switch Status(release.Status) {
		case Planned:
			err = errors.Join(err, s.confirmRelease(ctx, release.ID, release.Follows))
		case Failed:
			err = errors.Join(err, s.transact(ctx, needs{id: release.ID}, func(t *transaction) error {
				t.rollout.wait = WaitReleaseNotPlanned.Wait()
				return t.announce(ctx, notify.Missed, "left packages held", t.rollout.wait.Text)
			}))
		}
	}
	remain, anyErr := queries.AnyHolds(ctx)
	switch err = errors.Join(err, listErr, anyErr); {
	case len(releases) > 0:
		return s.timing.Probe, err
	case remain || err != nil:
		return longestProbeDelay * s.timing.Probe, err
	}
	return schedule.Done, nil
}

// holder returns the rollout that made some holds, and the person for whom it acted.
func (s *Service) holder(ctx context.Context, id int64) (record, permit.Actor, error) {
	r, err := recordOf(store.New(s.DB).Rollout(ctx, id))
	if err != nil {
		return r, permit.Actor{}, err
	}
	actor, err := s.accounts.ActAs(ctx, account.Owner{ID: r.ActingFor, Token: r.ActingToken}, "hold", nil)
	return r, actor, err
}

func (s *Service) planRelease(ctx context.Context, due store.HoldsToEndRow) error {
	end := func(tx pgx.Tx, release *int64) error {
		ended, err := store.New(tx).EndHolds(ctx, store.EndHoldsParams{RolloutID: due.RolloutID, Refs: due.Refs, Packages: due.Packages, ReleaseID: release})
		if err == nil && int(ended) < len(due.Refs)*len(due.Packages) {
			return errors.New("the holds changed while their release was planned")
		}
		return err
	}
	hosts, err := loadHosts(ctx, s.DB, due.RolloutID, hostQuery{refs: due.Refs})
	if err != nil {
		return err
	}
	r, actor, err := s.holder(ctx, due.RolloutID)
	if err == nil {
		draft := Draft{Name: r.Name, Minions: namesOf(hosts), Scope: Scope{Release: due.Packages}, Options: r.options.Reused(len(hosts)), Again: true,
			follows: Parent{r.ID, AsRelease}, Origin: fmt.Sprintf("Planned at the end of the holds of rollout %d.", r.ID)}
		draft.Options.WindowID = 0
		_, err = s.CreateFrom(ctx, actor, draft, func(tx pgx.Tx, id int64) error { return end(tx, &id) })
	}
	if err == nil || fault.From(err).Kind >= fault.Internal {
		return err
	}
	why := "Its holds have reached their end, but their release could not be planned (" + fault.From(err).Code + "). Release them from the Holds page."
	return s.transact(ctx, needs{id: due.RolloutID}, func(t *transaction) error {
		return errors.Join(end(t.tx, nil), t.note(ctx, permit.System(), why), t.announce(ctx, notify.Missed, "left packages held", why))
	})
}

func (s *Service) confirmRelease(ctx context.Context, id, holdID int64) error {
	r, actor, err := s.holder(ctx, holdID)
	if err == nil {
		err = s.Confirm(ctx, actor, id, Confirmation{ChangeReference: r.ChangeReference, Confirmed: true, AllowMany: true})
	}
	if err == nil || fault.From(err).Kind >= fault.Internal {
		return err
	}
	return s.LeaveToPerson(ctx, id, WaitNotConfirmed.Wait(withoutNames(err)))
}

func gatherEndedHolds(ctx context.Context, s *sender, _ []Host) error {
	rows, err := store.New(s.DB).HoldsEndedBy(ctx, s.rollout.ID)
	s.facts.endedHolds = map[int64][]string{}
	for _, row := range rows {
		s.facts.endedHolds[row.MinionRef] = append(s.facts.endedHolds[row.MinionRef], row.Package)
	}
	return err
}
