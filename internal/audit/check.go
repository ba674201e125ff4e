package audit

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
)

const (
	logResource = "audit:log"
	checkAction = "audit.verify"
)

// PastCheck is a verification that someone asked for.
type PastCheck struct {
	At       time.Time
	Username string
	Report
}

// MayCheck returns a Forbidden fault unless the actor may verify the log. A
// report counts every record, so it is not for a reader who sees only some.
func MayCheck(actor permit.Actor) error {
	if err := actor.Require(permit.ViewAudit); err != nil || seesWholeFleet(actor) {
		return err
	}
	return fault.New(fault.Forbidden, "forbidden", "Verifying covers the whole log, so you need %s:* and %s:*.", permit.ViewMinion, permit.ViewKey)
}

// Check is Verify for an actor who MayCheck, and records what it found.
func (l *Log) Check(ctx context.Context, actor permit.Actor, earlierHead string) (Report, error) {
	action := Action{Name: checkAction, Resource: logResource}
	if err := MayCheck(actor); err != nil {
		return Report{}, l.Refuse(ctx, actor, action, err)
	}
	report, err := Verify(ctx, l.db, earlierHead)
	if err != nil {
		return Report{}, l.Refuse(ctx, actor, action, err)
	}
	outcome := Success(report.Verdict())
	if !report.Intact() {
		outcome.Result, outcome.Code = Failed, http.StatusConflict
	}
	action.Args = map[string]any{"report": report}
	return report, l.Record(ctx, l.db, actor, action, outcome)
}

// LastCheck returns the latest Check, if there has been one, to an actor who MayCheck.
func (l *Log) LastCheck(ctx context.Context, actor permit.Actor) (check PastCheck, found bool, err error) {
	if err := MayCheck(actor); err != nil {
		return check, false, err
	}
	var report []byte
	err = l.db.QueryRow(ctx, `SELECT at, username, args->'report' FROM audit_log
		WHERE settles IS NULL AND action = $1 AND args ? 'report' ORDER BY id DESC LIMIT 1`, checkAction).Scan(&check.At, &check.Username, &report)
	if postgres.IsNoRows(err) {
		return check, false, nil
	}
	if err == nil {
		err = json.Unmarshal(report, &check.Report)
	}
	if err != nil {
		return check, false, fmt.Errorf("read the last verification: %w", err)
	}
	return check, true, nil
}
