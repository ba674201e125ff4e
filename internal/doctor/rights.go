package doctor

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/lowdata"
	"github.com/saltern/saltern/internal/salt"
)

// checkRights reads the permissions that came with the login, and calls nothing.
func (e *exam) checkRights() {
	var limited []string
	everywhere := permsFor(e.account.Perms, func(target string) bool { return target == "*" })
	for _, right := range salt.RequiredRights(e.config) {
		subject := strings.TrimSpace(right.Function + " " + right.State)
		if !right.GrantedBy(e.account.Perms) {
			e.add(Check{Area: AreaRights, Subject: subject, Status: Failed,
				Detail:  fmt.Sprintf("The account may not run %s, which is needed to %s.", right.Name(), right.Purpose),
				Fix:     fmt.Sprintf("Add this for %q in the master's external_auth, %s:", e.config.Username, restartSalt),
				Snippet: fmt.Sprintf("- '%s':\n  %s", right.Section(), right.Line())})
			continue
		}
		e.add(Check{Area: AreaRights, Subject: subject, Status: Passed, Detail: "Granted."})
		if right.Client == lowdata.Local && !right.GrantedBy(everywhere) {
			limited = append(limited, subject)
		}
	}
	if len(limited) > 0 {
		e.add(Check{Area: AreaRights, Status: Warning,
			Detail: "These are granted on some minions only, and Salt denies a whole call that names any other: " + fault.Names(limited) + ".",
			Fix:    "List them under '*' in the master's external_auth, " + restartSalt + "."})
	}
}

// permsFor leaves out the entries for targets that do not apply.
func permsFor(perms []any, applies func(target string) bool) []any {
	return slices.DeleteFunc(slices.Clone(perms), func(entry any) bool {
		targets, _ := entry.(map[string]any)
		for target := range targets {
			return !applies(target)
		}
		return false
	})
}

func (e *exam) may(client lowdata.Client, function string) bool {
	return salt.Right{Client: client, Function: function}.GrantedBy(e.account.Perms)
}

// mayOn is true only if the ACL certainly lets function run on a minion. Only
// the master can evaluate a compound target, so one counts as no.
func (e *exam) mayOn(id, function string) bool {
	return salt.Right{Client: lowdata.Local, Function: function}.GrantedBy(permsFor(e.account.Perms, func(target string) bool {
		matches, _ := path.Match(target, id)
		return matches && !strings.ContainsAny(target, `@ [\`)
	}))
}
