package rollout_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/saltsim"
	"github.com/saltern/saltern/internal/slicex"
)

func (b bench) holds(t *testing.T, actor permit.Actor) []string {
	t.Helper()
	held, total, err := b.Rollouts.Holds(t.Context(), actor, rollout.HoldQuery{})
	if apptest.Must(t, err); total != len(held) {
		t.Errorf("%d holds are counted as %d", len(held), total)
	}
	return slicex.Map(held, func(p rollout.HeldPackage) string {
		return fmt.Sprintf("%s %s %q fix=%t", p.Minion, p.Package, p.Reason, p.WithholdsFix)
	})
}

func holdOf(until *time.Time, packages ...string) rollout.Scope {
	return rollout.Scope{Hold: &rollout.Hold{Packages: packages, Reason: "certified", Until: until}}
}

func heldByHand(id string) saltsim.Minion {
	return with(apptest.Host(id), func(m *saltsim.Minion) { m.Package("bash").Held = true })
}

func TestAHoldHasItsReasonUntilItIsReleased(t *testing.T) {
	t.Parallel()
	b := start(t, apptest.Host("a"), heldByHand("b"))
	b.AwaitScans(t)
	wantStatuses(t, b.carriedOut(t, holdOf(nil, "openssl"), rollout.Options{}, "a"), rollout.Succeeded, rollout.HostSucceeded)
	wantNames(t, "the holds", b.holds(t, b.operator), `a openssl "certified" fix=true`, `b bash "" fix=false`)
	wantNames(t, "a scoped user's", b.holds(t, b.Limited(t, "view:*:b")), `b bash "" fix=false`)
	wantStatuses(t, b.carriedOut(t, rollout.Scope{}, rollout.Options{}, "a"), rollout.Failed, rollout.HostIncomplete)

	released := b.carriedOut(t, rollout.Scope{Release: []string{"openssl"}}, rollout.Options{}, "a", "b")
	wantStatuses(t, released, rollout.Succeeded, rollout.HostSucceeded, rollout.HostUpToDate)
	wantNames(t, "after the release", b.holds(t, b.operator), `b bash "" fix=false`)

	apptest.Eventually(t, "the hold to be forgotten", func() bool { return apptest.Scalar[int](t, b.DB, "SELECT count(*) FROM holds") == 0 })
	b.Sim.Update("a", func(m *saltsim.Minion) { m.Package("openssl").Held = true })
	b.Rescan(t)
	wantNames(t, "held again by hand", b.holds(t, b.operator), `a openssl "" fix=true`, `b bash "" fix=false`)
}

func TestTheEndOfAHoldReleasesOnlyWhatItHeld(t *testing.T) {
	t.Parallel()
	b := start(t, apptest.Host("a"), heldByHand("b"))
	b.AwaitScans(t)
	held := b.carriedOut(t, holdOf(new(time.Now().Add(time.Hour)), "openssl", "bash"), rollout.Options{}, "a", "b")
	if wantStatuses(t, held, rollout.Succeeded, rollout.HostSucceeded, rollout.HostSucceeded); len(b.holds(t, b.operator)) != 4 {
		t.Fatalf("the holds are %q", b.holds(t, b.operator))
	}
	b.Advance(61 * time.Minute)
	ended := b.await(t, held.ID, func(r rollout.Rollout) bool {
		return slicex.Count(r.FollowUps, func(s rollout.Summary) bool { return s.Status == rollout.Succeeded }) == 2
	})
	wantNames(t, "the holds", b.holds(t, b.operator), `b bash "" fix=false`)
	if release := ended.FollowUps[0]; release.ConfirmedBy != b.operator.Username || release.ChangeReference != held.ChangeReference || release.Follows.As != rollout.AsRelease {
		t.Errorf("the release is %+v", release)
	}
}

func TestAHoldOutlastsAnOwnerWhoIsGone(t *testing.T) {
	t.Parallel()
	b := start(t, apptest.Host("a"))
	b.AwaitScans(t)
	held := b.carriedOut(t, holdOf(new(time.Now().Add(time.Hour)), "bash"), rollout.Options{}, "a")
	b.exec(t, "UPDATE users SET disabled = true WHERE id = $1", b.operator.UserID)
	b.Advance(61 * time.Minute)
	told := b.await(t, held.ID, func(r rollout.Rollout) bool { return len(r.Events) > len(held.Events) })
	if len(told.FollowUps) > 0 || !slices.Equal(b.holds(t, b.operator), []string{`a bash "certified" fix=false`}) {
		t.Errorf("it planned %v, and left %q", told.FollowUps, b.holds(t, b.operator))
	}
}

func TestAReleaseThatCannotBePlannedSaysSo(t *testing.T) {
	t.Parallel()
	b := start(t, apptest.Host("a"))
	b.AwaitScans(t)
	held := b.carriedOut(t, holdOf(new(time.Now().Add(time.Hour)), "bash"), rollout.Options{}, "a")
	b.Sim.Update("a", func(m *saltsim.Minion) {
		m.Override = func(call saltsim.Call) (saltsim.Return, bool) {
			return saltsim.Return{Value: []any{"Rendering failed"}}, call.SLS() == salt.RemedyState
		}
	})
	b.Advance(61 * time.Minute)
	b.await(t, held.ID, func(r rollout.Rollout) bool {
		return len(r.FollowUps) == 1 && strings.Contains(r.FollowUps[0].Wait.Text, "could not plan their release")
	})
}

func TestAWaitingReleaseDoesNotLiftALaterHold(t *testing.T) {
	t.Parallel()
	b := start(t, apptest.Host("a"))
	b.AwaitScans(t)
	held := b.carriedOut(t, holdOf(new(time.Now().Add(time.Hour)), "bash"), rollout.Options{}, "a")
	b.exec(t, "INSERT INTO freezes (reason, from_at, until_at, everyone, group_ids) VALUES ('audit', now(), now() + interval '1 day', true, '{}')")
	b.Advance(61 * time.Minute)
	release := b.await(t, held.ID, func(r rollout.Rollout) bool {
		return len(r.FollowUps) == 1 && r.FollowUps[0].Status == rollout.Scheduled
	}).FollowUps[0]
	b.exec(t, "UPDATE holds SET until_at = NULL, ended = false, release_id = NULL") // as a new hold leaves it
	b.exec(t, "DELETE FROM freezes")
	if done := b.awaitStatus(t, release.ID, rollout.Failed); !done.Hosts[0].Has(rollout.HeldAgain) || len(b.holds(t, b.operator)) != 1 {
		t.Errorf("it says %q, and left %q", done.Hosts[0].Message(), b.holds(t, b.operator))
	}
}
