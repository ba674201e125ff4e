package fleet

import (
	"testing"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/postgres"
)

func FuzzSearch(f *testing.F) {
	for _, seed := range []string{"web-* -env:prod", `os:Ubuntu,Debian "lab box" security:>10`, `group:"a b" !grain:x:y=z`, "ip:10.0.0.0/8 seen:<2d and “a”", `a\"b`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := parseSearch(text); err != nil && fault.From(err).Code != BadSearch {
			t.Fatalf("it names no cause: %v", err)
		}
		_, _, _ = SpacingHint(text), GroupsIn(text), MentionsGroup(text, "a")
		if text == "" || text != postgres.Text(text) || len(text) > maxSearchLength/4 {
			return
		}
		// What a link puts into a search must stay one value, whatever a minion or a group is called.
		if groups := GroupsIn("group:" + Quote(text)); len(groups) != 1 || groups[0] != text {
			t.Errorf("%s names the groups %q", Quote(text), groups)
		}
	})
}
