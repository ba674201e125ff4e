package permit_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

func holding(t *testing.T, texts ...string) permit.Actor {
	t.Helper()
	var actor permit.Actor
	for _, text := range texts {
		permission, err := permit.Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		actor.Permissions = append(actor.Permissions, permission)
	}
	return actor
}

func TestGlobs(t *testing.T) {
	for _, c := range []struct {
		glob    string
		yes, no []string
	}{
		{"web-*", []string{"web-", "web-1", "web-a:b/c", "web-\n1"}, []string{"Web-1", "xweb-1", "db\nweb-1"}},
		{"web-?", []string{"web-1", "web-é"}, []string{"web-", "web-12", "web-1\n"}},
		{"a.b|c", []string{"a.b|c"}, []string{"axb|c", "c", "a.b"}},
		{"[a-c]x", []string{"bx"}, []string{"dx", "Bx", "-x"}},
		{"[!a]", []string{"b", "\n"}, []string{"a", "bb"}},
		{"[^a]", []string{"^", "a"}, []string{"b"}},
		{"[]a]", []string{"]", "a"}, []string{"[]a]"}},
		{"[a", []string{"[a"}, []string{"a"}},
		{`\d%_`, []string{`\d%_`}, []string{"1%_", `\dxy`}},
	} {
		actor := holding(t, "view:minion:"+c.glob)
		for _, id := range slices.Concat(c.yes, c.no) {
			if got := actor.Can(permit.ViewMinion, id); got != slices.Contains(c.yes, id) {
				t.Errorf("%q matches %q: %v", c.glob, id, got)
			}
		}
	}
	for _, text := range []string{"", "view", "view:minion", "view::*", "view:minion:", "view:minion:[z-a]", "view:minion:\x00", "view:minion:\xff"} {
		if _, err := permit.Parse(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func randomText(random *rand.Rand, pieces []string, most int) string {
	var text strings.Builder
	for range 1 + random.IntN(most) {
		text.WriteString(pieces[random.IntN(len(pieces))])
	}
	return text.String()
}

func TestTheCheckInGoAndTheScopeInPostgreSQLAgree(t *testing.T) {
	db, random := pgtest.Empty(t), rand.New(rand.NewPCG(5, 1))
	characters := strings.Split("aaabbAB1-.\\^$|(){}+%_:!][*? \n\t'éÉß漢😀\u2028", "")
	globPieces := slices.Concat(characters, slices.Repeat([]string{"*"}, 20),
		[]string{"?", "?", "[a-z]", "[!a]", "[A-é]", "[]-a]", "[a-]", "[\\]", "[[:alpha:]]", "[[.a.]]", "[!\n]", "[é-😀]", "(?i)", "***="})
	ids := make([]string, 200)
	for i := range ids {
		ids[i] = randomText(random, characters, 3)
	}
	partial := 0
	for range 500 {
		var actor permit.Actor
		for range random.IntN(7) {
			right := []string{"view:minion:", "apply:patch:", "*:*:"}[random.IntN(3)]
			if permission, err := permit.Parse(right + randomText(random, globPieces, 3)); err == nil {
				actor.Permissions = append(actor.Permissions, permission)
			}
		}
		inGo := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return !actor.Can(permit.ViewMinion, id) || !actor.Can(permit.ApplyPatch, id) })
		if len(inGo) > 0 && len(inGo) < len(ids) {
			partial++
		}
		for _, collation := range []string{`"C"`, `"default"`} {
			var inSQL []string
			err := db.QueryRow(t.Context(), `SELECT array(SELECT id FROM unnest($1::text[]) WITH ORDINALITY AS ids(id, n)
				WHERE id COLLATE `+collation+` ~ ALL($2::text[]) ORDER BY n)`, ids, actor.Scope(permit.ViewMinion, permit.ApplyPatch)).Scan(&inSQL)
			if err != nil || !slices.Equal(inGo, inSQL) {
				t.Fatalf("%q in collation %s: Go allows %q, PostgreSQL %q (%v)", permit.Texts(actor.Permissions), collation, inGo, inSQL, err)
			}
		}
	}
	if partial < 100 {
		t.Errorf("only %d actors could see some ids and not others, which proves little", partial)
	}
}

func TestCovers(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"*:*", "apply:patch:web-*"}:                      true,
		{"view:*", "view:minion:web-*"}:                   true,
		{"view:minion:web-*", "view:minion:web-*-0?"}:     true,
		{"view:minion:web-[0-9]", "view:minion:web-1"}:    true,
		{"view:minion:web-?", "view:minion:web-[0-9]"}:    true,
		{"view:minion:web-*", "view:minion:web*"}:         false,
		{"view:minion:web-?", "view:minion:web-*"}:        false,
		{"view:minion:web-[!a]", "view:minion:web-?"}:     false,
		{"view:minion:web-[*]", "view:minion:web-*"}:      false,
		{"view:minion:*", "view:*"}:                       false,
		{"view:minion:*", "*:minion:*"}:                   false,
		{"view:minion:web-[0-9]", "view:minion:web-[!a]"}: false,
	} {
		if got := len(holding(t, pair[0]).Lacks(holding(t, pair[1]).Permissions)) == 0; got != want {
			t.Errorf("%s covers %s: %v", pair[0], pair[1], got)
		}
	}
}

func TestCoveringAndIntersectingNeverGrantMore(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 2))
	ids := []string{""}
	for i := 0; len(ids[i]) < 4; i++ {
		ids = append(ids, ids[i]+"a", ids[i]+"b", ids[i]+"*")
	}
	draw := func() permit.Actor {
		return holding(t, []string{"view", "*"}[random.IntN(2)]+":key:"+randomText(random, []string{"a", "b", "*", "*", "?", "[ab]", "[!a]", "[*]"}, 3))
	}
	covered := 0
	for range 1500 {
		wide, narrow := draw(), draw()
		covers := len(wide.Lacks(narrow.Permissions)) == 0
		both := permit.Actor{Permissions: permit.Intersect(wide.Permissions, narrow.Permissions)}
		if covers {
			covered++
		}
		for _, id := range ids {
			for _, right := range []permit.Right{permit.ViewKey, permit.AcceptKey} {
				inWide, inNarrow, inBoth := wide.Can(right, id), narrow.Can(right, id), both.Can(right, id)
				if inBoth && (!inWide || !inNarrow) || covers && inNarrow && (!inWide || !inBoth) {
					t.Fatalf("%v and %v on %s %q: covers %v, intersection %v", wide.Permissions, narrow.Permissions, right, id, covers, both.Permissions)
				}
			}
		}
	}
	if covered < 100 {
		t.Errorf("only %d pairs covered each other, which proves little", covered)
	}
}
