package compliance

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/clean"
	"github.com/saltern/saltern/internal/patch"
)

// rescanWait is how soon a minion with a new key is looked at again, as its next scan may change no fact.
const rescanWait = 15 * time.Second

// standing is a row of compliance_standings.
type standing struct {
	Ref          int64        `json:"minion_ref"`
	Next         *time.Time   `json:"next_at"`
	WaitingSince *time.Time   `json:"waiting_since"`
	ScanDays     int          `json:"scan_days"`
	State        State        `json:"state"`
	OS           string       `json:"os"`
	Groups       []int64      `json:"groups"`
	Overdue      []string     `json:"overdue"`
	OnlyPackages bool         `json:"only_packages"`
	Forecast     []Transition `json:"forecast"`
	Doubted      bool         `json:"doubted"`
	Unfinished   []string     `json:"unfinished"`
	Vague        vagueness    `json:"vague"`
	Matched      bool         `json:"matched"`
}

// minionFinding opens a row of minion_findings, or closes the open one.
type minionFinding struct {
	Ref  int64       `json:"ref"`
	Kind FindingKind `json:"kind"`
	At   time.Time   `json:"at"`
	Open bool        `json:"open"`
}

// verdictWrites are what judging a batch has to write.
type verdictWrites struct {
	periods   []recorded
	standings []standing
	findings  []minionFinding
}

func (r *verdictWrites) judge(d storedFacts, policies []Policy, now time.Time) {
	var record []recorded
	if last := d.Open; last != nil {
		// Another replica's clock may be ahead of this one's.
		now = slices.MaxFunc([]time.Time{now, last.From.Add(time.Microsecond), *cmp.Or(last.Until, &now)}, time.Time.Compare)
		if last.Until == nil {
			record = d.elapsed(now)
		}
	}
	current := standing{Ref: d.Ref, Groups: []int64{}, Overdue: []string{}, Forecast: []Transition{}, Unfinished: []string{}}
	if d.Present {
		place := placement{OS: d.OS, Groups: d.Groups, Unfinished: []string{}, Vague: d.Vague, Outstanding: d.outstandingIDs, Matched: d.matched && d.blind() == ""}
		for _, key := range d.HalfConfigured {
			place.Unfinished = append(place.Unfinished, patch.PackageName(key))
		}
		bound := binding(policies, d.Groups)
		for _, policy := range bound {
			place.Policies = append(place.Policies, policy.Version)
		}
		j := newJudge(d.facts(Strictest(bound)))
		verdict := j.at(now)
		record = extend(record, recorded{Ref: d.Ref, From: now, Verdict: verdict, placement: place})
		current = j.standing(d.Ref, verdict, place, now)
		r.noteFinding(d, RebootFinding, d.RebootSince != nil, d.Reboot)
		r.noteFinding(d, RestartFinding, d.RestartSince != nil, d.Restart)
		r.noteFinding(d, HalfConfiguredFinding, d.HalfConfiguredSince != nil, len(d.HalfConfigured) > 0 || d.Interrupted)
	} else if len(record) > 0 {
		record[len(record)-1].Until = &now
	} else if d.Open == nil {
		return
	}
	if unchanged := len(record) == 1 && record[0].Until == nil && d.Open != nil && d.Open.Until == nil; !unchanged {
		r.periods = append(r.periods, record...)
	}
	r.standings = append(r.standings, current)
}

// elapsed returns the open period and those that time alone has added since, up to now.
func (d storedFacts) elapsed(now time.Time) []recorded {
	steps := d.Forecast
	if scanned := cmp.Or(d.SilentFrom, d.GoodAt); scanned != nil && len(steps) > 0 {
		steps = withScanExpiry(steps, *scanned, d.ScanDays)
	}
	record := []recorded{*d.Open}
	for _, step := range steps {
		if step.At.After(d.Open.From) && step.At.Before(now) {
			record = extend(record, recorded{Ref: d.Ref, From: step.At, Verdict: step.Verdict, placement: d.Open.placement})
		}
	}
	return record
}

// withScanExpiry returns what becomes of a forecast if no scan follows the one at scannedAt.
func withScanExpiry(steps []Transition, scannedAt time.Time, limit int) []Transition {
	expiry := scannedAt.Add(days(limit))
	var aged []Transition
	for i, step := range steps {
		if step.At.Before(expiry) {
			aged = append(aged, step)
			if i+1 < len(steps) && !steps[i+1].At.After(expiry) {
				continue
			}
			step.At = expiry
		}
		aged = append(aged, Transition{step.At, step.withOldScan(scannedAt, limit)})
	}
	return aged
}

// extend closes the last period and opens next, unless next only repeats it.
func extend(record []recorded, next recorded) []recorded {
	if len(record) > 0 {
		last := &record[len(record)-1]
		if last.Verdict.equal(next.Verdict) && last.placement.equal(next.placement) {
			return record
		}
		last.Until = &next.From
	}
	return append(record, next)
}

func (j judge) standing(ref int64, verdict Verdict, place placement, now time.Time) standing {
	current := standing{Ref: ref, ScanDays: j.Limits.Scan, State: verdict.State, OS: place.OS, Groups: place.Groups,
		Overdue: []string{}, Forecast: j.forecast(now), Doubted: verdict.Doubted, Unfinished: place.Unfinished, Vague: place.Vague,
		Matched: place.Matched && verdict.Cause != clean.OldScan && (verdict.Cause != MinionExempt || !verdict.Doubted)}
	if verdict.State == Overdue {
		current.Overdue, current.OnlyPackages = j.overduePackages(now)
	}
	if verdict.State != Unknown && verdict.Cause != MinionExempt {
		current.WaitingSince = j.waitingSince()
	}
	points := j.turningPoints(now)
	if j.ScannedAt != nil && j.ScannedAt.Add(days(j.Limits.Scan)).After(now) {
		points = append(points, j.ScannedAt.Add(days(j.Limits.Scan)))
	}
	if j.Blind == clean.Replaced {
		points = append(points, now.Add(rescanWait))
	}
	if len(points) > 0 {
		current.Next = new(slices.MinFunc(points, time.Time.Compare))
	}
	return current
}

func (r *verdictWrites) noteFinding(d storedFacts, kind FindingKind, was, is bool) {
	if was != is && d.GoodAt != nil {
		r.findings = append(r.findings, minionFinding{Ref: d.Ref, Kind: kind, At: *d.GoodAt, Open: is})
	}
}

func (r *verdictWrites) store(ctx context.Context, tx pgx.Tx, now time.Time) error {
	var batch pgx.Batch
	if len(r.periods) > 0 {
		batch.Queue(`
			INSERT INTO compliance_periods (minion_ref, from_at, until_at, time, exemption_id, limit_days, state, cause, subject, os, groups, policies, doubted, unfinished, vague, outstanding, matched)
			SELECT minion_ref, from_at, until_at, time, coalesce(exemption_id, 0), coalesce(limit_days, 0), state, cause, coalesce(subject, ''), os, groups, policies,
				coalesce(doubted, false), unfinished, vague, outstanding, matched
			FROM jsonb_populate_recordset(NULL::compliance_periods, $1)
			ON CONFLICT (minion_ref, from_at) DO UPDATE SET until_at = excluded.until_at`, r.periods)
		if err := recordStart().SetOnce(ctx, tx, now); err != nil {
			return err
		}
	}
	if len(r.standings) > 0 {
		batch.Queue(`
			INSERT INTO compliance_standings SELECT * FROM jsonb_populate_recordset(NULL::compliance_standings, $1)
			ON CONFLICT (minion_ref) DO UPDATE SET next_at = excluded.next_at, waiting_since = excluded.waiting_since,
				scan_days = excluded.scan_days, state = excluded.state, os = excluded.os, groups = excluded.groups,
				overdue = excluded.overdue, only_packages = excluded.only_packages, forecast = excluded.forecast,
				doubted = excluded.doubted, unfinished = excluded.unfinished, vague = excluded.vague, matched = excluded.matched`, r.standings)
	}
	if len(r.findings) > 0 {
		batch.Queue(`
			WITH given AS (SELECT * FROM jsonb_to_recordset($1) AS given(ref bigint, kind text, at timestamptz, open boolean)),
			opened AS (INSERT INTO minion_findings SELECT ref, kind, at FROM given WHERE open)
			UPDATE minion_findings f SET until_at = greatest(f.from_at, given.at) FROM given
			WHERE NOT given.open AND f.minion_ref = given.ref AND f.kind = given.kind AND f.until_at IS NULL`, r.findings)
	}
	return tx.SendBatch(ctx, &batch).Close()
}
