package audit

import (
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
)

func seesWholeFleet(actor permit.Actor) bool {
	return actor.CanAll(permit.ViewMinion) && actor.CanAll(permit.ViewKey)
}

// visibleTo selects the entries of audit_log a that the actor may view. groups are those of a minion that they may.
func visibleTo(actor permit.Actor, groups []Membership) *postgres.Filter {
	f := &postgres.Filter{}
	f.Add("a.settles IS NULL")
	if !seesWholeFleet(actor) {
		// A record that lists no minions can still name some: in a target, a group's
		// rule, a role or an export's filter. Only sign-ins are known not to.
		f.Add(`a.minions <> '{}' AND a.resource NOT LIKE 'master:%' OR a.action LIKE 'auth.%' OR ` + throughGroups(f, groups))
	}
	const aboutKeys = `(a.action LIKE 'key.%' OR a.resource ~ '^keys?:')`
	for _, rule := range []struct {
		right   permit.Right
		applies string
	}{
		{permit.ViewKey, aboutKeys},
		{permit.ViewMinion, "NOT " + aboutKeys},
		{permit.ViewRollout, `a.resource LIKE 'rollout:%'`},
		{permit.ViewJob, `a.resource ~ '^(job|salt|raw):'`},
	} {
		if scope := actor.Scope(rule.right); len(scope) > 0 {
			f.Add(`NOT (` + rule.applies + `) OR NOT EXISTS (
				SELECT FROM unnest(array_append(a.minions, substring(a.resource FROM '^(?:minion|key):(.*)'))) id
				WHERE NOT id ~ ALL(` + f.Param(scope) + `::text[]))`)
		}
	}
	return f
}

// argsFor selects the arguments that the actor may view. Those of an entry about
// several minions can name others too, as in the target "* and not db-01".
func argsFor(actor permit.Actor) string {
	args := "a.args"
	if !actor.CanAll(permit.RevealOutput) {
		// What someone sent from Run is as private here as in the job.
		args = `CASE WHEN a.action = 'salt.run' AND a.user_id IS DISTINCT FROM '` + actor.UserID.String() + `'
			THEN a.args - '{args,kwargs,options}'::text[] || '{"withheld": "Seeing the arguments needs ` + permit.RevealOutput.String() + `:*."}' ELSE a.args END`
	}
	if seesWholeFleet(actor) {
		return args
	}
	return `CASE WHEN a.args IS NULL OR a.resource ~ '^(minion|key):' THEN a.args
		ELSE '{"withheld": "The arguments may name minions that you may not view."}' END`
}
