package keys_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/keys"
	"github.com/saltern/saltern/internal/saltsim"
)

func (r rig) onboard(lines ...string) int64 {
	id, err := r.Keys.Onboard(r.t.Context(), r.admin, keys.HostList{Content: []byte(strings.Join(lines, "\n"))})
	apptest.Must(r.t, err)
	return id
}

func (r rig) review(id int64) keys.Review {
	review, err := r.Keys.Review(r.t.Context(), r.admin, id)
	apptest.Must(r.t, err)
	return review
}

func (r rig) line(id string) string { return id + " " + r.Sim.Fingerprint(saltsim.Pending, id) }

func TestOnboardingSortsHostsAndAcceptsWhatWasShown(t *testing.T) {
	r := start(t, append(pending("good", "swapped", "wrong", "bare", "LATE.example.com"), saltsim.Minion{ID: "old"}, saltsim.Minion{ID: "other"},
		saltsim.Minion{ID: "banned", Key: saltsim.Rejected}, saltsim.Minion{ID: "twins", Key: saltsim.Pending, DeniedTwin: true})...)
	id := r.onboard(r.line("good"), r.line("swapped"), "wrong "+r.Sim.Fingerprint(saltsim.Pending, "good"), "bare", "late", "old", "banned", "twins")
	shown := r.review(id)
	var verdicts []string
	for _, host := range shown.Hosts {
		verdicts = append(verdicts, fmt.Sprintf("%s=%s", host.ID, host.Verdict))
	}
	want(t, verdicts, "[wrong=wrong_fingerprint twins=blocked banned=blocked LATE.example.com=unexpected bare=unverified good=match swapped=match late=not_seen old=accepted]")
	want(t, shown.Select(keys.NotSeen, "", "")[0].Resembles, "LATE.example.com")
	want(t, []int{shown.Verified().Count, shown.All().Count}, []int{2, 3})

	// One key arrives after the review was shown, and another changes without our hearing of it.
	r.Sim.Add(pending("late")...)
	r.sync()
	r.Sim.ReplaceKey("swapped")
	results, err := r.Keys.AcceptMatches(t.Context(), r.admin, id, shown.All().Token)
	apptest.Must(t, err)
	want(t, len(results), 3)
	want(t, r.changes(), "[accept pending bare accept pending good]")
	swapped := r.review(id).Select("", "", "swapped")[0]
	want(t, []any{swapped.Verdict, swapped.Outcome}, []any{keys.WrongFingerprint, audit.Refused})

	stale := r.review(id).All().Token
	r.Sim.ReplaceKey("late")
	r.sync()
	for _, token := range []string{stale, shown.All().Token, "", "all.9999999999999999.00"} {
		_, err = r.Keys.AcceptMatches(t.Context(), r.admin, id, token)
		wantCode(t, err, "matches_changed")
	}
	want(t, len(r.changes()), 2)
}

func TestOnboardingKeepsToTheActorsScope(t *testing.T) {
	r := start(t, pending("web1", "db1")...)
	limited, viewer := r.Limited(t, "view:key:web*", "accept:key:web*"), r.User(t, "viewer")
	_, err := r.Keys.Onboard(t.Context(), limited, keys.HostList{Content: []byte("web1\ndb1")})
	wantCode(t, err, "forbidden")
	_, err = r.Keys.Review(t.Context(), limited, r.onboard("web1", "db1"))
	wantCode(t, err, "not_found")

	id := r.onboard("web1")
	review, err := r.Keys.Review(t.Context(), limited, id)
	apptest.Must(t, err)
	want(t, review.ByVerdict, map[keys.Verdict]int{keys.Unverified: 1})
	_, err = r.Keys.AcceptMatches(t.Context(), viewer, id, review.All().Token)
	wantCode(t, err, "forbidden")
	wantCode(t, r.Keys.Discard(t.Context(), viewer, id), "forbidden")
	wantCode(t, r.Keys.Discard(t.Context(), limited, id), "")
	wantCode(t, r.Keys.Discard(t.Context(), limited, id), "not_found")
	want(t, r.changes(), []string{})
}

func TestOnboardingFollowsHostsToTheirFirstScan(t *testing.T) {
	r := start(t, saltsim.Minion{ID: "ready", Key: saltsim.Pending, Synced: true}, saltsim.Minion{ID: "fresh", Key: saltsim.Pending},
		saltsim.Minion{ID: "off", Key: saltsim.Pending, Behaviour: saltsim.Dead})
	id := r.onboard("ready", "fresh", "off")
	_, err := r.Keys.AcceptMatches(t.Context(), r.admin, id, r.review(id).All().Token)
	apptest.Must(t, err)
	want(t, r.review(id).ByStage, "map[waiting:3]")
	r.Run(t)
	await := func(stages string) {
		apptest.Eventually(t, stages, func() bool { return fmt.Sprint(r.review(id).ByStage) == stages })
	}
	await("map[needs_setup:1 scanned:1 waiting:1]")
	apptest.Must(t, r.Patch.SetUp(t.Context(), r.admin, r.review(id).ToSetUp()))
	await("map[scanned:2 waiting:1]")
}
