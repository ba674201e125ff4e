package jobs

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/lowdata"
	"github.com/saltern/saltern/internal/permit"
)

func TestATargetKeepsNoPillarValue(t *testing.T) {
	t.Parallel()
	for _, c := range [][3]string{
		{"pillar", "db:password:hunter2", "db:[REDACTED]"},
		{"pillar_pcre", "db:hunter.*", "db:[REDACTED]"},
		{"compound", "G@os:Debian and ( I@db:hunter2 or J|@db|hunter2 )", "G@os:Debian and ( I@db:[REDACTED] or J|@db:[REDACTED] )"},
		{"grain", "os:Debian", "os:Debian"},
	} {
		if got := withoutPillarValues(lowdata.Target{Type: c[0], Expression: c[1]}); got != c[2] {
			t.Errorf("%s is stored as %s, want %s", c[1], got, c[2])
		}
	}
}

func TestARenderingErrorShowsItsQuotedLinesOnlyToThoseWhoCouldReadPillar(t *testing.T) {
	t.Parallel()
	const failure = "Rendering SLS 'base:db' failed: mapping values are not allowed here; line 3\n\n---\n  - password: hunter2: <===\n---"
	for _, role := range permit.BuiltInRoles() {
		result := Result{Returned: new(time.Now()), Message: failure}
		result.reveal(permit.Actor{Permissions: role.Permissions}, Job{Function: "state.apply"}, encode([]string{failure}))
		if shown := fmt.Sprint(result.Value, result.Message); strings.Contains(shown, "hunter2") != (role.Name == permit.Admin) || !strings.Contains(shown, "line 3") {
			t.Errorf("a %s sees %s", role.Name, shown)
		}
	}
}
