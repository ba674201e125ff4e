package audit

import (
	"context"
	"strings"
	"time"

	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
)

// Membership is a group under one of its names. What was set for it from From until Until has bound a minion.
type Membership struct {
	ID    int64     `json:"id"`
	Name  string    `json:"name"`
	From  time.Time `json:"from_at"`
	Until time.Time `json:"until_at"`
}

// Tracer returns the id that is meant by a typed one and, if the actor may view that minion, its groups.
type Tracer func(ctx context.Context, actor permit.Actor, master, typed string) (id string, groups []Membership, err error)

// TraceWith makes a Query's Minion forgiving, and has it find what was done to the minion's groups. Call it before the log is read.
func (l *Log) TraceWith(trace Tracer) { l.trace = trace }

// SpellUsersWith makes a Query's Username the same in any case. spell returns "" for no user. Call it before the log is read.
func (l *Log) SpellUsersWith(spell func(ctx context.Context, typed string) (string, error)) {
	l.spellUser = spell
}

// resolve reads a query's filters as people type them.
func (l *Log) resolve(ctx context.Context, actor permit.Actor, q Query) (_ Query, err error) {
	q.Search, q.Username, q.Action = strings.TrimSpace(q.Search), strings.TrimSpace(q.Username), strings.ToLower(strings.TrimSpace(q.Action))
	if l.spellUser != nil && q.Username != "" {
		if q.spelt, err = l.spellUser(ctx, postgres.Text(q.Username)); err != nil {
			return q, err
		}
	}
	if l.trace != nil && q.Minion != "" {
		q.Minion, q.groups, err = l.trace(ctx, actor, postgres.Text(q.Master), q.Minion)
	}
	return q, err
}

// throughGroups is the condition that the entry a set something for one of groups. Such an entry lists no minions, or only those that moved.
func throughGroups(f *postgres.Filter, groups []Membership) string {
	if len(groups) == 0 {
		return "false"
	}
	return `(a.outcome IS NOT DISTINCT FROM 'succeeded' AND a.action ~ '^(exclusion|mirror|policy|window|freeze|group|settings\.rollouts)\.' AND a.minions = '{}' AND EXISTS (
		SELECT FROM jsonb_to_recordset(` + f.Param(groups) + `::jsonb) g (id bigint, name text, from_at timestamptz, until_at timestamptz)
		WHERE a.at >= g.from_at AND a.at < g.until_at AND (lower(a.args->>'group') = lower(g.name) OR a.resource = 'group:' || g.name
			OR jsonb_path_exists(a.args, '$.** ? (@.group_id == $id || @.group_ids == $id || @.always_approve_groups == $id)', jsonb_build_object('id', g.id)))))`
}
