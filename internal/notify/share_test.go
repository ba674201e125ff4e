package notify_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/compliance"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/group"
	"github.com/saltern/saltern/internal/index"
	"github.com/saltern/saltern/internal/notify"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres/pgtest"
)

type payload struct {
	Kind, Title, Text, URL string
	Messages               []payload
}

func (r *receiver) payloads(t *testing.T) (found []payload) {
	for _, got := range r.all() {
		var p payload
		apptest.Must(t, json.Unmarshal(got.body, &p))
		found = append(found, p)
	}
	return found
}

func TestALimitedDestinationHearsOnlyOfItsOwnMinions(t *testing.T) {
	t.Parallel()
	ctx, hook := t.Context(), receive(t, http.StatusOK)
	env := apptest.Start(t, apptest.Options{Minions: apptest.Hosts("web-1", "db-1")})
	admin := env.User(t, permit.Admin)
	team, err := env.Groups.Create(ctx, admin, group.Draft{Name: "web", MinionIDs: []string{"web-1"}})
	apptest.Must(t, err)
	draft := hook.draft("100% web", notify.Webhook, notify.Paused)
	draft.GroupIDs = []int64{team.ID, team.ID + 1}
	if _, err := env.Notify.Create(ctx, admin, draft); fault.From(err).Code != "unknown_group" {
		t.Fatalf("with a group that does not exist: %v", err)
	}
	draft.GroupIDs = []int64{team.ID}
	draft.Destination, err = env.Notify.Create(ctx, admin, draft)
	apptest.Must(t, err)

	web, db := apptest.Scalar[int64](t, env.DB, "SELECT ref FROM minions WHERE id = 'web-1'"), apptest.Scalar[int64](t, env.DB, "SELECT ref FROM minions WHERE id = 'db-1'")
	facts := []notify.Fact{{Text: "Theirs", Minions: notify.Set{Bitmap: index.SetOf(db)}}, {Text: "Shared", Minions: notify.Set{Bitmap: index.SetOf(web, db)}}}
	for _, message := range []notify.Message{
		{Title: "The site"},
		{Title: "Another team's", Minions: []int64{db}},
		{Title: "Its own", Text: "In full\x00", Minions: []int64{web, web}},
		{Title: "Both", Text: "db-1 too", Minions: []int64{web, db}},
		{Title: "2 hosts", Text: "db-1 too", Minions: []int64{web, db}, Share: notify.Share{Title: "Some hosts", Text: "Look.", Facts: facts}},
	} {
		message.Kind = notify.Paused
		apptest.Must(t, notify.Send(ctx, env.DB, message))
	}
	apptest.Eventually(t, "three messages", func() bool { return len(hook.all()) >= 3 })
	got := fmt.Sprintf("%q", hook.payloads(t))
	if want := fmt.Sprintf("%q", []payload{{Kind: "paused", Title: "Its own", Text: "In full\uFFFD"}, {Kind: "paused", Title: "Both", Text: `In your groups, this concerns: "web-1"`},
		{Kind: "paused", Title: "Some hosts", Text: "Look.\n\nShared: \"web-1\""}}); got != want {
		t.Errorf("got %s\nwant %s", got, want)
	}

	const inUse = "The destination 100% web is limited to web. Change that under Settings → Notifications first."
	if err := env.Groups.Delete(ctx, admin, team.ID); fault.From(err).Message != inUse {
		t.Errorf("deleting its group: %v", err)
	}
	draft.GroupIDs = nil
	_, err = env.Notify.Update(ctx, admin, draft)
	apptest.Must(t, err)
	apptest.Must(t, env.Groups.Delete(ctx, admin, team.ID))
}

func TestALongListSaysWhatItLeavesOut(t *testing.T) {
	t.Parallel()
	var minions []notify.Minion
	for ref := range int64(30) {
		minions = append(minions, notify.Minion{Ref: ref, ID: fmt.Sprintf("web-%d\n", ref)})
	}
	lines := strings.Split(notify.List(slices.Repeat([]notify.Fact{{Text: "Late", Minions: notify.Set{Bitmap: index.SetOf(notify.Refs(minions)...)}}}, 50), minions), "\n")
	if last := len(lines) - 1; !strings.HasSuffix(lines[0], `"web-19\n" and 10 more`) || lines[last] != fmt.Sprintf("And %d more, which the console lists.", 50-last) {
		t.Errorf("got %q", lines)
	}
}

func TestAnUpgradeGivesPeopleTheNewKindsAndLeavesProgramsAlone(t *testing.T) {
	t.Parallel()
	db := pgtest.Upgraded(t, 44, `INSERT INTO notify_destinations (id, name, channel, kinds, settings) VALUES
		(gen_random_uuid(), 'a', 'mail', '{approval_needed,paused,pending_keys}', '{}'), (gen_random_uuid(), 'b', 'slack', '{finished,new_vulnerabilities}', '{}'),
		(gen_random_uuid(), 'c', 'webhook', '{starting_soon,paused}', '{}'), (gen_random_uuid(), 'd', 'mail', '{}', '{}')`)
	got := apptest.Scalar[string](t, db, "SELECT string_agg(concat_ws(' ', kinds, group_ids, digest), '; ' ORDER BY name) FROM notify_destinations")
	if want := "{approval_needed,planned,paused,missed,overdue,scans_failing,master_unreachable,master_back,pending_keys} {} t; " +
		"{finished,new_vulnerabilities} {} t; {starting_soon,paused} {} f; {} {} t"; got != want {
		t.Errorf("got %s\nwant %s", got, want)
	}
}

func TestATeamDoesNotHearTheReasonOfAWiderExemption(t *testing.T) {
	t.Parallel()
	ctx, hook := t.Context(), receive(t, http.StatusOK)
	env := apptest.Start(t, apptest.Options{Minions: apptest.Hosts("web-1", "db-1")})
	admin := env.User(t, permit.Admin)
	team, err := env.Groups.Create(ctx, admin, group.Draft{Name: "web", MinionIDs: []string{"web-1"}})
	apptest.Must(t, err)
	draft := hook.draft("Web", notify.Webhook, notify.ExemptionDecided)
	draft.GroupIDs = []int64{team.ID}
	_, err = env.Notify.Create(ctx, admin, draft)
	apptest.Must(t, err)
	id, err := env.Compliance.RequestExemption(ctx, env.User(t, "operator"), compliance.Request{Minions: apptest.Names("web-1", "db-1"), Reason: "Old", Owner: "Ada",
		LastDay: compliance.Day(env.Now().AddDate(0, 0, 20).Format(time.DateOnly))})
	apptest.Must(t, err)
	apptest.Must(t, env.Compliance.EndExemption(ctx, admin, id, "db-1 can be patched"))
	apptest.Eventually(t, "the decision", func() bool { return len(hook.all()) == 1 })
	const want = "admin rejected the exemption of some hosts that operator asked for. Its owner is Ada.\n\nIn your groups, this concerns: \"web-1\""
	if got := hook.payloads(t)[0].Text; got != want {
		t.Errorf("got %q", got)
	}
}
