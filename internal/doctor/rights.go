package doctor

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/saltern/saltern/internal/callformat"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/salt"
)

// checkRights reads the permissions that came with the login, and calls nothing.
func (e *exam) checkRights() {
	var limited []string
	everywhere := permsFor(e.account.Perms, func(target string) bool { return target == "*" })
	for _, right := range salt.RequiredRights(e.config) {
		subject := strings.TrimSpace(right.Function + " " + right.State)
		if !right.GrantedBy(e.account.Perms) {
			e.add(e.missing(right))
			continue
		}
		e.add(Check{Area: AreaRights, Subject: subject, Status: Passed, Detail: "Granted."})
		if right.Client == callformat.Local && !right.GrantedBy(everywhere) {
			limited = append(limited, subject)
		}
	}
	if len(limited) > 0 {
		e.add(Check{Area: AreaRights, Status: Warning,
			Detail: "These are granted on some minions only, and Salt denies a whole call that names any other: " + fault.Names(limited) + ".",
			Fix:    "List them under '*' in the master's external_auth, " + restartSalt + "."})
	}
}

func (e *exam) missing(right salt.Right) Check {
	status := Failed
	if right == salt.DownloadRight() || right == salt.RemedyRight() {
		status = Warning // patching works without them
	}
	return Check{Area: AreaRights, Subject: strings.TrimSpace(right.Function + " " + right.State), Status: status,
		Detail:  fmt.Sprintf("The account may not run %s, which is needed to %s.", right.Name(), right.Purpose),
		Fix:     fmt.Sprintf("Add this for %q in the master's external_auth, %s:", e.config.Username, restartSalt),
		Snippet: fmt.Sprintf("- '%s':\n  %s", right.Section(), right.Line())}
}

// tryUnlistedRights tells an account whose login lists no rights from one that has none, by wheel
// calls, which publish nothing. If it has some, the later checks try what the console would.
func (e *exam) tryUnlistedRights(ctx context.Context) bool {
	acl := salt.ExternalAuth(e.config.Eauth, e.config.Username, e.config)
	read := e.master.Read()
	if _, err := read.KeyNames(ctx); salt.KindOf(err) == salt.ACLDenied {
		e.add(Check{Area: AreaRights, Status: Failed, Detail: "The login lists no rights, and the account may not even list keys.",
			Fix: "Add this to the master's configuration, " + restartSalt + ":", Snippet: acl})
		return false
	}
	e.add(Check{Area: AreaRights, Status: Warning,
		Detail: "The login lists no rights, as when they come from an eauth_acl_module. Only those that the other checks use are tried.",
		Fix:    "Make sure that the account has all of these:", Snippet: acl})
	absent := []salt.Key{{Bucket: salt.Pending, ID: nobody}}
	if _, err := read.PublicKeys(ctx, absent, absent); salt.KindOf(err) == salt.ACLDenied {
		e.add(e.missing(salt.PrintKeysRight()))
	}
	e.account.Perms = []any{".*", "@runner", "@wheel"}
	return true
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

func (e *exam) may(client callformat.Client, function string) bool {
	return salt.Right{Client: client, Function: function}.GrantedBy(e.account.Perms)
}

// mayOn is true only if the ACL certainly lets function run on a minion. Only
// the master can evaluate a compound target, so one counts as no.
func (e *exam) mayOn(id, function string) bool {
	return e.grantedOn(id, salt.Right{Client: callformat.Local, Function: function})
}

func (e *exam) grantedOn(id string, right salt.Right) bool {
	return right.GrantedBy(permsFor(e.account.Perms, func(target string) bool {
		matches, _ := path.Match(target, id)
		return matches && !strings.ContainsAny(target, `@ [\`)
	}))
}
