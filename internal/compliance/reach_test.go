package compliance

import (
	"fmt"
	"testing"
)

func TestAReachFollowsTheMinionsThatJoin(t *testing.T) {
	b, scope := newBoard(), []string{"^web-"}
	join := func(id string) { b.names = append(b.names, minionName{int64(len(b.names) + 1), id}) }
	join("db-1")
	join("web-5")
	if r := b.within(scope); fmt.Sprint(*r) != "{[false true] 1  [2]}" {
		t.Errorf("got %v, want web-5 alone", *r)
	}
	for i := range fewMinions {
		join(fmt.Sprint("web-9-", i))
	}
	b.within(scope).firstID = "web-5"
	join("web-0")
	join("app-1")
	if r := b.within(scope); r.count != fewMinions+2 || r.firstID != "" || len(r.holds) != len(b.names) {
		t.Errorf("got %d minions from %q, want %d and the first to be asked for again", r.count, r.firstID, fewMinions+2)
	}
}
