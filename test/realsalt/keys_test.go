//go:build realsalt

package realsalt_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/keys"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/test/saltlab"
)

func TestKeyServiceTouchesOneKeyAtATime(t *testing.T) {
	lab := saltlab.Start(t, consoleLab())
	odd := []string{"*", "web*", "a,b", "[x]", "1001", "lab box"}
	for _, id := range append([]string{"a", "web1", "x"}, odd...) {
		lab.PlantKey(t, saltlab.Pending, id)
	}
	for _, id := range []string{"app-1", "app-2"} {
		lab.PlantKey(t, saltlab.Accepted, id)
		lab.PlantKey(t, saltlab.Denied, id)
	}
	service := startConsole(t, lab, nil).Keys
	actor := keyAdmin(t)
	act := func(verb keys.Verb, selector keys.Selector, code string) {
		t.Helper()
		if err := service.Act(t.Context(), actor, verb, selector); (err == nil) != (code == "") || err != nil && fault.From(err).Code != code {
			t.Fatalf("%s %s: %v, want the code %q", verb, selector.ID, err, code)
		}
	}
	onDisk := func(bucket saltlab.Bucket, want string) {
		t.Helper()
		if got := fmt.Sprint(lab.Keys(t, bucket)); got != want {
			t.Fatalf("%s holds %s, want %s", bucket, got, want)
		}
	}

	for _, id := range odd {
		act(keys.Accept, keys.Selector{ID: id}, "")
		act(keys.Reject, keys.Selector{ID: id}, "")
		onDisk(saltlab.Rejected, "["+id+"]")
		act(keys.Delete, keys.Selector{ID: id}, "")
	}
	act(keys.Delete, keys.Selector{ID: "../minions/app-1", Bucket: salt.Pending}, "not_found")
	onDisk(saltlab.Pending, "[a web1 x]")
	onDisk(saltlab.Accepted, "[app-1 app-2]")

	twins, err := service.List(t.Context(), actor, keys.Query{ID: "app-1"})
	apptest.Must(t, err)
	denied := twins[1].Selector()
	act(keys.Delete, keys.Selector{ID: "app-1"}, "ambiguous_key")
	act(keys.Accept, denied, "would_replace_key")
	denied.Replaces = twins[0].Fingerprint
	act(keys.Replace, denied, "")
	act(keys.Delete, keys.Selector{ID: "app-2", Bucket: salt.Denied}, "")
	onDisk(saltlab.Denied, "[]")
	onDisk(saltlab.Accepted, "[app-1 app-2]")

	pending, err := service.List(t.Context(), actor, keys.Query{Bucket: salt.Pending})
	apptest.Must(t, err)
	list := fmt.Sprintf("a %s\nweb1 %[1]s\nx %s\napp-1 %s", pending[0].Fingerprint, pending[2].Fingerprint, denied.Fingerprint)
	id, err := service.Onboard(t.Context(), actor, keys.HostList{Content: []byte(list)})
	apptest.Must(t, err)
	review, err := service.Review(t.Context(), actor, id)
	apptest.Must(t, err)
	if got := fmt.Sprint(review.ByVerdict); got != "map[accepted:1 match:2 wrong_fingerprint:1]" {
		t.Errorf("verdicts: %s", got)
	}
	_, err = service.AcceptMatches(t.Context(), actor, id, review.Verified().Token)
	apptest.Must(t, err)
	onDisk(saltlab.Accepted, "[a app-1 app-2 x]")
}

func TestFingerprintsAreWhatTheMinionPrints(t *testing.T) {
	lab := saltlab.Start(t, consoleLab())
	t.Log("Salt", lab.SaltVersion(t))
	minion := lab.AddMinion(t, "1001", saltlab.MinionOptions{Pending: true})
	c := startConsole(t, lab, nil)
	actor := keyAdmin(t)
	listed, err := c.Fleet.SyncKeys(t.Context(), salt.DefaultMaster)
	apptest.Must(t, err)
	printed := func(args ...string) string {
		return strings.TrimSpace(strings.TrimPrefix(minion.Run(t, "salt-call", append([]string{"--local", "key.finger"}, args...)...), "local:"))
	}
	clientWant(t, listed[0].Fingerprint, printed())
	onMaster := clientGot(c.Masters[salt.DefaultMaster].Read().ListKeys(t.Context()))(t)[0].Fingerprint
	t.Log("the master's fingerprint is the minion's:", onMaster == listed[0].Fingerprint)
	for _, fingerprint := range []string{listed[0].Fingerprint, onMaster, printed("hash_type=sha512")} {
		id := clientGot(c.Keys.Onboard(t.Context(), actor, keys.HostList{Content: []byte("1001 " + fingerprint)}))(t)
		if review := clientGot(c.Keys.Review(t.Context(), actor, id))(t); review.ByVerdict[keys.Match] != 1 {
			t.Errorf("a list with %q: %+v", fingerprint, review.Hosts)
		}
	}

	lab.PlantKey(t, saltlab.Pending, "a,b")
	lab.PlantKey(t, saltlab.Denied, "1001")
	for _, key := range clientGot(c.Fleet.SyncKeys(t.Context(), salt.DefaultMaster))(t) {
		if len(key.Fingerprint) != 95 || key.Is(onMaster) != (key.ID == "1001" && key.Bucket == salt.Pending) {
			t.Errorf("got %+v", key)
		}
	}
}

func TestAStrayKeyDoesNotTakeTheAcceptedOneWithIt(t *testing.T) {
	lab := saltlab.Start(t, consoleLab())
	t.Log("Salt", lab.SaltVersion(t))
	lab.PlantKey(t, saltlab.Accepted, "web1")
	c := startConsole(t, lab, nil)
	accepted := clientGot(c.Fleet.SyncKeys(t.Context(), salt.DefaultMaster))(t)[0]
	lab.PlantKey(t, saltlab.Pending, "web1")
	hides := len(clientGot(c.Fleet.SyncKeys(t.Context(), salt.DefaultMaster))(t)) == 1
	t.Log("the pending key hides the accepted one:", hides)

	stray := keys.Selector{ID: "web1", Bucket: salt.Pending}
	for _, verb := range []keys.Verb{keys.Delete, keys.Reject} {
		if err := c.Keys.Act(t.Context(), keyAdmin(t), verb, stray); !fault.Is(err, fault.Conflict) {
			t.Errorf("%s: %v", verb, err)
		}
	}
	clientWant(t, lab.Keys(t, saltlab.Accepted), []string{"web1"})
	stray.Replaces = accepted.Fingerprint
	apptest.Must(t, c.Keys.Act(t.Context(), keyAdmin(t), keys.Delete, stray))
	clientWant(t, len(lab.Keys(t, saltlab.Accepted)) == 0, hides)
}

func keyAdmin(t *testing.T) permit.Actor {
	t.Helper()
	return permit.Actor{Username: "admin", Permissions: []permit.Permission{clientGot(permit.Parse("*:*"))(t)}}
}
