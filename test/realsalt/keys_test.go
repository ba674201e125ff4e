//go:build realsalt

package realsalt_test

import (
	"fmt"
	"testing"

	"github.com/saltern/saltern/internal/console/consoletest"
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
	everything, err := permit.Parse("*:*")
	consoletest.Must(t, err)
	actor := permit.Actor{Username: "admin", Permissions: []permit.Permission{everything}}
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
	consoletest.Must(t, err)
	denied := twins[1].Selector()
	act(keys.Delete, keys.Selector{ID: "app-1"}, "ambiguous_key")
	act(keys.Accept, denied, "would_replace_key")
	denied.Replaces = twins[0].Fingerprint
	act(keys.Replace, denied, "")
	act(keys.Delete, keys.Selector{ID: "app-2", Bucket: salt.Denied}, "")
	onDisk(saltlab.Denied, "[]")
	onDisk(saltlab.Accepted, "[app-1 app-2]")

	pending, err := service.List(t.Context(), actor, keys.Query{Bucket: salt.Pending})
	consoletest.Must(t, err)
	list := fmt.Sprintf("a %s\nweb1 %[1]s\nx %s\napp-1 %s", pending[0].Fingerprint, pending[2].Fingerprint, denied.Fingerprint)
	id, err := service.Onboard(t.Context(), actor, keys.HostList{Content: []byte(list)})
	consoletest.Must(t, err)
	review, err := service.Review(t.Context(), actor, id)
	consoletest.Must(t, err)
	if got := fmt.Sprint(review.ByVerdict); got != "map[accepted:1 match:2 wrong_fingerprint:1]" {
		t.Errorf("verdicts: %s", got)
	}
	_, err = service.AcceptMatches(t.Context(), actor, id, review.Verified().Token)
	consoletest.Must(t, err)
	onDisk(saltlab.Accepted, "[a app-1 app-2 x]")
}
