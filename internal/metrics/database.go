package metrics

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/saltern/saltern/internal/clean"
	"github.com/saltern/saltern/internal/compliance"
)

// figure is a gauge that one query reads. The query selects the labels as an array, then the value.
type figure struct {
	name, labels, help, sql string
}

func figures() []figure {
	// A master that is no longer configured keeps its rows, and must not alert for ever.
	const pollers = " FROM pollers WHERE master = ANY(@masters)"
	return []figure{
		{"poller_last_success_timestamp_seconds", "master poller", "When a poller last succeeded; 0 if it never has.",
			"SELECT ARRAY[master, name], coalesce(floor(extract(epoch FROM last_success_at)), 0)" + pollers},
		{"poller_interval_seconds", "master poller", "The pause between a poller's runs.", "SELECT ARRAY[master, name], interval_seconds" + pollers},
		{"poller_last_duration_seconds", "master poller", "How long a poller's last run took.", "SELECT ARRAY[master, name], last_duration_ms / 1000.0" + pollers},
		{"poller_failures", "master poller", "A poller's failed runs since its last success.", "SELECT ARRAY[master, name], failures" + pollers},
		{"salt_event_stream_up", "master", "1 while a master's event stream is open.",
			"SELECT ARRAY[name], (events_since IS NOT NULL)::int FROM masters WHERE name = ANY(@masters)"},

		{"tasks", "kind state", "Background tasks that are running, due, or scheduled for later.", `
			SELECT ARRAY[kind, CASE WHEN leased_until > now() THEN 'running' WHEN coalesce(leased_until, due_at) <= now() THEN 'due' ELSE 'scheduled' END], count(*)
			FROM tasks GROUP BY 1`},
		{"task_delay_seconds", "", "How long the longest-waiting due task has waited.",
			"SELECT '{}'::text[], greatest(extract(epoch FROM now() - min(coalesce(leased_until, due_at))), 0) FROM tasks"},
		{"notifications_waiting", "", "Notifications that have yet to be delivered.", "SELECT '{}'::text[], count(due_at) FROM notify_deliveries"},
		{"notification_delay_seconds", "", "The age of the oldest notification that has yet to be delivered.",
			"SELECT '{}'::text[], greatest(extract(epoch FROM now() - min(created_at)), 0) FROM notify_deliveries WHERE due_at IS NOT NULL"},
		{"notifications_failed", "", "Notifications of the last 24 hours that were given up on.", `
			SELECT '{}'::text[], count(*) FROM notify_deliveries
			WHERE due_at IS NULL AND error <> '' AND kind <> 'test' AND created_at > now() - interval '1 day'`},

		{"rollouts", "status", "Rollouts, by status.", `
			SELECT ARRAY[status], count(r.id) FROM unnest('{planning,planned,awaiting_approval,scheduled,running,paused,succeeded,failed,cancelled}'::text[]) status
			LEFT JOIN rollouts r USING (status) GROUP BY 1`},
		{"rollout_minions", "status", "The minions of unfinished rollouts, by status.", `
			SELECT ARRAY[status], coalesce(n, 0)
			FROM unnest('{planning,planned,up_to_date,excluded,unclassified,unsupported,plan_failed,waiting,applying,rebooting,succeeded,incomplete,failed,unknown,skipped}'::text[]) status
			LEFT JOIN (SELECT h.status, count(*) AS n FROM rollouts r JOIN rollout_minions h ON h.rollout_id = r.id
			           WHERE r.finished_at IS NULL GROUP BY 1) counted USING (status)`},
		{"rollout_minions_unsettled", "", "Minions of any rollout that are unknown, unhealthy or still drained.", `
			SELECT '{}'::text[], count(*) FROM minion_locks JOIN rollout_minions h USING (rollout_id, minion_ref)
			WHERE purpose = 'apply' AND h.status NOT IN ('applying', 'rebooting')`},

		{"minions", "master status", "Minions, by status.",
			"SELECT ARRAY[master, status], count(*) FROM minions WHERE removed_at IS NULL AND master = ANY(@masters) GROUP BY master, status"},
	}
}

func (s *Service) readDatabase(ctx context.Context, read *Snapshot) error {
	for _, f := range figures() {
		var values []string
		var value float64
		rows, _ := s.db.Query(ctx, f.sql, pgx.NamedArgs{"masters": s.masters.Names()})
		if _, err := pgx.ForEachRow(rows, []any{&values, &value}, func() error {
			labels := prometheus.Labels{}
			for i, name := range strings.Fields(f.labels) {
				labels[name] = values[i]
			}
			read.gauge(f.name, f.help, value, labels)
			return nil
		}); err != nil {
			return fmt.Errorf("read %s: %w", f.name, err)
		}
	}
	if err := s.readFeeds(ctx, read); err != nil {
		return err
	}
	byReason, err := s.fleet.CountByReason(ctx)
	if err != nil {
		return fmt.Errorf("read the minions' verdicts: %w", err)
	}
	for _, reason := range append(clean.Reasons(), "") {
		read.gauge("patch_minions", "Accepted minions, by the first reason why they are not clean.", float64(byReason[reason]),
			prometheus.Labels{"reason": cmp.Or(string(reason), "clean")})
	}
	counts, err := s.compliance.FleetCounts(ctx)
	if err != nil {
		return fmt.Errorf("read the compliance figures: %w", err)
	}
	for _, state := range compliance.States() {
		read.gauge("compliance_minions", "Accepted minions, by compliance state.", float64(counts.In(state)), prometheus.Labels{"state": string(state)})
	}
	return s.readVulnerabilities(ctx, read)
}
