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
	if r := b.within(scope); fmt.Sprint(*r) != "{[false true] 1 web-5 [2]}" {
		t.Errorf("got %v, want web-5 alone", *r)
	}
	for i := range fewMinions {
		join(fmt.Sprint("web-9-", i))
	}
	join("web-0")
	join("app-1")
	if r := b.within(scope); r.count != fewMinions+2 || r.firstID != "web-0" || len(r.holds) != len(b.names) {
		t.Errorf("got %d minions from %s, want %d from web-0", r.count, r.firstID, fewMinions+2)
	}
}
