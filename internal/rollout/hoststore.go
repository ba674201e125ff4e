package rollout

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/rollout/store"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/slicex"
)

// hostQuery selects hosts of a rollout. Zero fields select them all.
type hostQuery struct {
	refs []int64
	// scope is a permission scope on the minion's id.
	scope []string
	// awaiting selects those that await a job, and due those that need one sent.
	awaiting string
	due      bool
	// withPlans loads Plan and Result, which are most of a host's size.
	withPlans bool
}

func noHosts() hostQuery { return hostQuery{refs: []int64{}} }

func (q hostQuery) selectsAll() bool {
	return q.refs == nil && q.scope == nil && q.awaiting == "" && !q.due
}

func loadHosts(ctx context.Context, conn postgres.Conn, rolloutID int64, query hostQuery) ([]Host, error) {
	if query.refs != nil && len(query.refs) == 0 {
		return nil, nil
	}
	f := &postgres.Filter{}
	f.Add("h.rollout_id = " + f.Param(rolloutID))
	f.Scope("m.id", query.scope)
	if query.refs != nil {
		f.Add("h.minion_ref = ANY(" + f.Param(query.refs) + ")")
	}
	if query.awaiting != "" {
		f.Add("h.sent AND h.jid = " + f.Param(query.awaiting))
	}
	if query.due {
		f.Add("h.stage <> '' AND NOT h.sent")
	}
	plans := "NULL::jsonb, NULL::jsonb"
	if query.withPlans {
		plans = "h.plan, h.result"
	}
	rows, _ := conn.Query(ctx, `
		SELECT h.minion_ref, m.master, m.id, h.status, h.reasons, h.stage, coalesce(h.jid, ''), h.wave, h.started_at, h.finished_at,
		       h.done, h.hosts_control, `+plans+`, h.other_changes, h.excluded,
		       h.contract, h.passed_at, h.sent, h.acknowledged, h.outcome, h.silent_since, h.boot_id, h.fingerprint,
		       h.shortfall, h.platform, h.busy_since, h.retry_at, h.download, coalesce(h.work, '{}'),
		       CASE WHEN h.sent AND h.progress->>'jid' = h.jid THEN h.progress ELSE '{}' END, coalesce(h.undone_by, 0),
		       h.tier, h.kept_up, EXISTS (SELECT FROM never_reboot_minions n WHERE n.minion_ref = h.minion_ref),
		       m.online, m.missed_pings, coalesce(s.reboot_required, false), coalesce(s.interrupted OR s.half_configured <> '{}', false), l.minion_ref IS NOT NULL, coalesce(l.purpose = 'apply', false)
		FROM rollout_minions h JOIN minions m ON m.ref = h.minion_ref LEFT JOIN scans s ON s.minion_ref = m.ref
		LEFT JOIN minion_locks l ON l.minion_ref = m.ref AND l.rollout_id <> h.rollout_id`+f.Where()+" ORDER BY m.id COLLATE natural_order, m.master", f.Args...)
	hosts, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (h Host, err error) {
		var download *Download
		err = row.Scan(&h.Ref, &h.Master, &h.ID, &h.Status, &h.Reasons, &h.Stage, &h.JID, &h.Wave, &h.StartedAt, &h.FinishedAt,
			&h.Done, &h.HostsControl, &h.Plan, &h.Result, &h.OtherChanges, &h.Excluded,
			&h.Can, &h.PassedAt, &h.sent, &h.acknowledged, &h.outcome, &h.silentSince, &h.bootID, &h.fingerprint,
			&h.Shortfall, &h.Platform, &h.busySince, &h.retryAt, &download, &h.Work, &h.Progress, &h.UndoneBy,
			&h.tier, &h.keptUp, &h.inNeverRebootGroup,
			&h.online, &h.missedPings, &h.needsReboot, &h.needsRepair, &h.lockedElsewhere, &h.patchedElsewhere)
		if download != nil {
			h.Download = *download
		}
		return h, err
	})
	if err != nil {
		return nil, fmt.Errorf("load the minions of rollout %d: %w", rolloutID, err)
	}
	return hosts, nil
}

// saveHosts stores hosts, and releases the locks of those that no longer need one.
func saveHosts(ctx context.Context, conn postgres.Conn, rolloutID int64, hosts []Host) (err error) {
	rows := make([]store.SaveHostParams, len(hosts))
	for i, host := range hosts {
		if rows[i], err = rowOf(rolloutID, host); err != nil {
			return err
		}
	}
	store.New(conn).SaveHost(ctx, rows).Exec(func(_ int, rowErr error) { err = errors.Join(err, rowErr) })
	if err != nil {
		return err
	}
	return fleet.UnlockMinions(ctx, conn, rolloutID, refsOf(slicex.Filter(hosts, func(h Host) bool { return !h.holdsLock() })))
}

func rowOf(rolloutID int64, h Host) (store.SaveHostParams, error) {
	plan, planErr := encodeChanges(h.Plan)
	result, resultErr := encodeChanges(h.Result)
	reasons, reasonsErr := json.Marshal(append([]Reason{}, h.Reasons...))
	row := store.SaveHostParams{RolloutID: rolloutID, MinionRef: h.Ref, Status: string(h.Status), Reasons: reasons,
		Stage: string(h.Stage), Sent: h.sent, SilentSince: h.silentSince, Outcome: string(h.outcome), StartedAt: h.StartedAt, FinishedAt: h.FinishedAt,
		Done: slicex.Map(h.Done, func(stage Stage) string { return string(stage) }), HostsControl: h.HostsControl, Acknowledged: h.acknowledged,
		Plan: plan, Result: result, OtherChanges: postgres.Texts(h.OtherChanges), Excluded: postgres.Texts(h.Excluded),
		Contract: h.Can, Platform: h.Platform, BootID: postgres.Text(h.bootID), Fingerprint: postgres.Text(h.fingerprint), BusySince: h.busySince, RetryAt: h.retryAt}
	var shortfallErr, downloadErr, workErr error
	row.Work, workErr = json.Marshal(h.Work)
	if h.Download.State != "" {
		row.Download, downloadErr = json.Marshal(h.Download)
	}
	if h.Shortfall != nil {
		row.Shortfall, shortfallErr = json.Marshal(h.Shortfall)
	}
	if h.JID != "" {
		row.Jid = &h.JID
	}
	if h.Wave != nil {
		row.Wave = new(int32(*h.Wave))
	}
	return row, errors.Join(planErr, resultErr, reasonsErr, shortfallErr, downloadErr, workErr)
}

// encodeChanges returns nil for nil, which stands for changes that were not loaded.
func encodeChanges(changes []salt.Change) ([]byte, error) {
	if changes == nil {
		return nil, nil
	}
	clean := make([]salt.Change, len(changes))
	for i, change := range changes {
		clean[i] = salt.Change{Package: postgres.Text(change.Package), Old: postgres.Text(change.Old), New: postgres.Text(change.New)}
	}
	return json.Marshal(clean)
}
