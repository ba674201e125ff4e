package keys_test

import (
	"strings"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/keys"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/saltsim"
)

// letReadKeys sets the ACL. Without the right, the console stores what earlier releases did.
func (r rig) letReadKeys(may bool) {
	r.Sim.SetPerms([]any{map[string]any{"@wheel": []any{`key\.(list_all|finger|.*_dict)$`}}})
	if may {
		r.Sim.SetPerms(saltsim.AllPerms())
	}
	_, err := r.Masters[salt.DefaultMaster].Login(r.t.Context())
	apptest.Must(r.t, err)
}

func (r rig) key(id string) keys.Key { return r.list(keys.Query{ID: id})[0] }

func TestAnUpgradeIsNoChangeOfKey(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ readable, before, after bool }{
		"of Salt to 3008":     {true, false, true},
		"of Salt beyond 3008": {true, true, false},
		"of Saltern on 3006":  {false, false, false},
		"of Saltern on 3008":  {false, true, true},
		"of both":             {false, true, false},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t)
			r.letReadKeys(c.readable)
			r.Sim.SetSalt3008(c.before)
			r.Sim.Add(append(pending("new"), saltsim.Minion{ID: "same"}, saltsim.Minion{ID: "swapped"})...)
			r.sync()
			same, swapped, shown := r.key("same"), r.key("swapped"), r.key("new")
			list := r.onboard("new "+shown.Fingerprint, "swapped "+swapped.Fingerprint, "same "+r.Sim.Fingerprint(saltsim.Accepted, "same"))
			const minion = "SELECT key_seen_at::text FROM minions WHERE id = 'same'"
			seen := apptest.Scalar[string](t, r.DB, minion)

			r.Advance(time.Second)
			r.letReadKeys(true)
			r.Sim.SetSalt3008(c.after)
			r.Sim.ReplaceKey("swapped")
			r.sync()
			now := r.key("same")
			want(t, []any{now.Fingerprint, now.PreviousFingerprint, now.FirstSeen}, []any{r.Sim.Fingerprint(saltsim.Accepted, "same"), "", same.FirstSeen})
			want(t, apptest.Scalar[string](t, r.DB, minion), seen)
			want(t, r.key("swapped").PreviousFingerprint, swapped.Fingerprint)
			want(t, r.review(list).ByVerdict, "map[accepted:1 match:1 wrong_fingerprint:1]")

			reads := len(r.Sim.Calls("key.print"))
			r.act(keys.Accept, shown.Selector(), "")
			r.act(keys.Delete, swapped.Selector(), "fingerprint_changed")
			want(t, []int{len(r.Sim.Calls("key.print")), r.Sim.Stats().Denials}, []int{reads, 0})
		})
	}
}

func TestAMasterThatWithholdsItsKeysGetsTheRemedy(t *testing.T) {
	r := start(t)
	r.letReadKeys(false)
	r.Sim.Add(pending("new")...)
	r.sync()
	list := r.onboard(r.line("new"))
	r.Sim.SetSalt3008(true)
	r.sync()
	review := r.review(list)
	want(t, []any{review.ByVerdict, strings.Contains(strings.Join(review.Notes, ""), `- 'key\.print$'`)}, "[map[wrong_fingerprint:1] true]")

	r.letReadKeys(true)
	r.sync()
	review = r.review(list)
	want(t, []any{review.ByVerdict, len(review.Notes), r.key("new").PreviousFingerprint}, []any{"map[match:1]", 0, ""})
}

func TestNoAcceptedKeyIsLostUnwarned(t *testing.T) {
	r := start(t, apptest.Hosts("hidden", "listed", "rebuilt", "both")...)
	for _, id := range []string{"hidden", "listed", "rebuilt", "both"} {
		r.Sim.PlantKey(saltsim.Pending, id)
	}
	r.act(keys.Delete, keys.Selector{ID: "listed", Bucket: salt.Pending}, "would_lose_accepted")
	results, err := r.Keys.ActOnMany(t.Context(), r.admin, keys.Delete, []keys.Selector{
		{ID: "both", Bucket: salt.Pending}, {ID: "both", Bucket: salt.Accepted}, {ID: "listed", Bucket: salt.Pending}}, 3)
	apptest.Must(t, err)
	want(t, []any{results[0].Outcome, results[1].Outcome, results[2].Outcome}, "[succeeded succeeded refused]")
	r.act(keys.Delete, keys.Selector{ID: "rebuilt", Bucket: salt.Accepted}, "")
	want(t, r.key("rebuilt").Endangers(), "")

	r.Sim.SetSalt3008(true)
	r.sync()
	stray, accepted := r.key("hidden"), r.Sim.Fingerprint(saltsim.Accepted, "hidden")
	want(t, []any{stray.Bucket, len(stray.Others), stray.Endangers()}, []any{salt.Pending, 0, accepted})
	selector := stray.Selector()
	for _, selector.Replaces = range []string{"", stray.Fingerprint} {
		r.act(keys.Delete, selector, "would_lose_accepted")
		r.act(keys.Reject, selector, "would_lose_accepted")
	}
	want(t, r.Sim.Fingerprint(saltsim.Accepted, "hidden"), accepted)
	selector.Replaces = accepted
	r.act(keys.Delete, selector, "")
	want(t, r.Sim.Fingerprint(saltsim.Accepted, "hidden"), "")
}
