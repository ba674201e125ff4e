package patch

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/patch/store"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/schedule"
	"github.com/saltern/saltern/internal/slicex"
)

const (
	taskFollow      schedule.Kind = "patch.follow"
	taskFollowAlone schedule.Kind = "patch.follow_alone"
	taskProbe       schedule.Kind = "patch.probe"

	// firstLook is also the shortest pause between two looks at a job. Each look
	// fetches all its answers, so without events the pause grows with the wait.
	firstLook = time.Second
	// probeAfter is when minions that keep a job waiting are pinged, to tell the slow from the dead.
	probeAfter     = 4 * time.Second
	probeBatchSize = 1000
	// jobsReadAtOnce is how many jobs, of all masters, are in memory together. One can be 10 MB.
	jobsReadAtOnce = 2
	// largeAnswer is ten times a usual one. Storing a larger one among others would hold them up.
	largeAnswer = 512 << 10

	didNotAnswer = "The minion did not answer."
)

// The kinds of job.
const (
	kindStatus    = "status"
	kindInventory = "inventory"
	kindSetup     = "setup"
	kindRefresh   = "refresh"
)

// reply is one minion's part in a job: what it returned, or else why it is given up on.
type reply struct {
	fleet.Identity
	returned salt.Return
	gaveUp   string
	away     bool
}

func (s *Service) newJob(master, kind string) store.ScanJob {
	now := s.Now()
	return store.ScanJob{Jid: salt.NewJID(now), Master: master, Kind: kind, SentAt: now}
}

func insertJob(ctx context.Context, tx pgx.Tx, job store.ScanJob) error {
	if err := store.New(tx).InsertJob(ctx, store.InsertJobParams{Jid: job.Jid, Master: job.Master, Kind: job.Kind, Known: job.Known, Alone: job.Alone,
		AuditID: job.AuditID, SentAt: job.SentAt, Waiting: job.Waiting, LookAt: job.SentAt.Add(firstLook)}); err != nil {
		return err
	}
	return schedule.Wake(ctx, tx, followerOf(job.Alone), job.Master)
}

// followerOf keeps the jobs of single minions with large answers out of the others' way.
func followerOf(alone bool) schedule.Kind {
	if alone {
		return taskFollowAlone
	}
	return taskFollow
}

// followJobs reads one job at a time, so that a large fleet's answers are never all in memory.
func (s *Service) followJobs(ctx context.Context, master string, alone bool) (time.Duration, error) {
	for {
		job, err := store.New(s.DB).NextJob(ctx, store.NextJobParams{Master: master, Alone: alone})
		if postgres.IsNoRows(err) {
			return schedule.Done, nil
		}
		if err != nil {
			return 0, fmt.Errorf("find the next scan job: %w", err)
		}
		if wait := job.LookAt.Sub(s.Now()); wait > 0 {
			return wait, nil
		}
		if err := s.look(ctx, job); err != nil {
			return 0, fmt.Errorf("collect job %s: %w", job.Jid, err)
		}
	}
}

// look reads a job from the master. For a while, a failed lookup is no different from no answers.
func (s *Service) look(ctx context.Context, job store.ScanJob) error {
	queries, now := store.New(s.DB), s.Now()
	waited := now.Sub(job.SentAt)
	if err := queries.BeginLook(ctx, store.BeginLookParams{Jid: job.Jid, Now: now, LookAt: now.Add(salt.Backoff{Least: firstLook, Most: time.Minute, Divisor: 2}.After(waited))}); err != nil {
		return err
	}
	found, done := s.readJob(ctx, job)
	defer done()
	switch err := found.Err; {
	case ctx.Err() != nil:
		return ctx.Err()
	case salt.IsTooLarge(err) && job.Kind == kindStatus && !job.Alone:
		return s.askAlone(ctx, job, job.Waiting)
	case err != nil && waited < salt.Patience && !salt.IsTooLarge(err):
		return nil
	case errors.Is(err, salt.ErrUnknownJob):
		return s.abandon(ctx, job, "The master has no record of the job. Saltern needs the master's job cache.")
	case err != nil:
		return s.abandon(ctx, job, "The answer could not be read from the master. "+err.Error())
	}
	return s.takeAnswers(ctx, job, found, waited)
}

// readJob waits for a turn, which lasts until done is called.
func (s *Service) readJob(ctx context.Context, job store.ScanJob) (found *salt.Follower, done func()) {
	slots := s.readers
	if job.Alone {
		slots = s.largeReader
	}
	keep, done := slots.Take(ctx)
	defer keep()
	found = s.Masters[job.Master].Read().Follow(job.Jid)
	found.LookUp(ctx)
	return found, done
}

// checkAnswers reads the latest scan job once, so that the poller fails if jobs can be sent but not read.
func (s *Service) checkAnswers(ctx context.Context, master string) error {
	job, err := store.New(s.DB).LatestStatusJob(ctx, master)
	if postgres.IsNoRows(err) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("find the latest scan job: %w", err)
	}
	waited := s.Now().Sub(job.SentAt)
	found, done := s.readJob(ctx, job)
	defer done()
	if errors.Is(found.Err, salt.ErrUnknownJob) {
		// Another task may be about to send it.
		return nil
	}
	if salt.IsTooLarge(found.Err) {
		return s.askAlone(ctx, job, job.Waiting)
	}
	if found.Err != nil {
		return fleet.SaltFault(found.Err)
	}
	return s.takeAnswers(ctx, job, found, waited)
}

// takeAnswers stores the answers that have arrived, and gives up on minions that are offline or too late.
func (s *Service) takeAnswers(ctx context.Context, job store.ScanJob, found *salt.Follower, waited time.Duration) error {
	awaited, err := store.New(s.DB).Awaited(ctx, job.Waiting)
	if err != nil {
		return err
	}
	var replies []reply
	var large []int64
	for _, minion := range awaited {
		if job.Probed && !minion.Online {
			found.NoteSilent(minion.ID)
		}
		given := reply{Identity: fleet.Identity{Ref: minion.Ref, Master: job.Master, ID: minion.ID}, returned: found.Job.Returns[minion.ID]}
		switch size := len(given.returned.Value); {
		case job.Kind == kindStatus && !job.Alone && size > largeAnswer && size <= salt.MostStatusBytes:
			large = append(large, minion.Ref)
			continue
		case found.Returned(minion.ID):
		case !found.Lost(minion.ID, waited):
			continue
		case found.Activity(minion.ID) == salt.Silent:
			given.gaveUp, given.away = didNotAnswer, true
		default:
			given.gaveUp = fmt.Sprintf("The minion did not answer within %.0f minutes.", salt.Patience.Minutes())
		}
		replies = append(replies, given)
	}
	if err := s.askAlone(ctx, job, large); err != nil {
		return err
	}
	if err := s.collect(ctx, job, replies); err != nil || len(replies)+len(large) == len(awaited) || job.Probed || waited < probeAfter {
		return err
	}
	return schedule.Wake(ctx, s.DB, taskProbe, job.Master)
}

// askAlone takes minions off a status job, and has each asked again in a job of its own.
func (s *Service) askAlone(ctx context.Context, job store.ScanJob, refs []int64) error {
	if len(refs) == 0 {
		return nil
	}
	return s.DB.Tx(ctx, func(tx pgx.Tx) error {
		if err := store.New(tx).AskAlone(ctx, store.AskAloneParams{Refs: refs, Now: s.Now()}); err != nil {
			return err
		}
		if err := s.advance(ctx, tx, store.AdvanceJobParams{Jid: job.Jid, Failed: []string{}, Silent: []string{}, Done: refs}); err != nil {
			return err
		}
		return schedule.Wake(ctx, tx, taskDispatch, job.Master)
	})
}

// abandon gives up on everyone that a job still waits for.
func (s *Service) abandon(ctx context.Context, job store.ScanJob, reason string) error {
	awaited, err := store.New(s.DB).Awaited(ctx, job.Waiting)
	if err != nil {
		return fmt.Errorf("list the minions of job %s: %w", job.Jid, err)
	}
	return s.collect(ctx, job, slicex.Map(awaited, func(minion store.AwaitedRow) reply {
		return reply{Identity: fleet.Identity{Ref: minion.Ref, Master: job.Master, ID: minion.ID}, gaveUp: reason}
	}))
}

// collect stores replies, which does no harm if repeated, and then takes them off the job.
func (s *Service) collect(ctx context.Context, job store.ScanJob, replies []reply) (err error) {
	if len(replies) == 0 {
		return nil
	}
	progress := store.AdvanceJobParams{Jid: job.Jid, Failed: []string{}, Silent: []string{}, Done: slicex.Map(replies, func(r reply) int64 { return r.Ref })}
	switch job.Kind {
	case kindStatus:
		err = s.collectStatus(ctx, job, replies)
	case kindInventory:
		err = s.collectInventories(ctx, job, replies)
	default:
		err = s.collectStates(ctx, job, replies, &progress)
	}
	if err != nil {
		return err
	}
	return s.DB.Tx(ctx, func(tx pgx.Tx) error { return s.advance(ctx, tx, progress) })
}

// advance takes minions off a job, and ends it with the last.
func (s *Service) advance(ctx context.Context, tx pgx.Tx, progress store.AdvanceJobParams) error {
	job, err := store.New(tx).AdvanceJob(ctx, progress)
	if postgres.IsNoRows(err) {
		return nil
	}
	if err != nil || len(job.Waiting) > 0 {
		return err
	}
	if err := store.New(tx).DeleteJob(ctx, job.Jid); err != nil || job.AuditID == 0 {
		return err
	}
	return s.Audit.Finish(ctx, tx, job.AuditID, outcomeOf(job))
}

func outcomeOf(job store.ScanJob) audit.Outcome {
	outcome := audit.Success("")
	if len(job.Silent) > 0 {
		outcome = audit.Outcome{Result: audit.Unknown, Code: http.StatusBadGateway, Message: "No answer from " + fault.Names(job.Silent) + "."}
	}
	if len(job.Failed) > 0 {
		message := "Failed on " + fault.Names(job.Failed) + "."
		if outcome.Message != "" {
			message += " " + outcome.Message
		}
		outcome = audit.Outcome{Result: audit.Failed, Code: http.StatusBadGateway, Message: message}
	}
	return outcome
}

func (s *Service) collectStatus(ctx context.Context, job store.ScanJob, replies []reply) error {
	// Only as much is kept of each answer as listPackages needs.
	outlines := salt.Results[salt.PatchStatus]{}
	for batch := range slices.Chunk(replies, storeBatchSize) {
		answers := slicex.Map(batch, func(given reply) answer {
			result := silence(given.gaveUp)
			if given.gaveUp == "" {
				result = salt.DecodePatchStatus(given.returned)
			}
			outlines[given.ID] = salt.Result[salt.PatchStatus]{Failure: result.Failure, Value: salt.PatchStatus{Contract: result.Value.Contract}}
			return answer{ref: given.Ref, away: given.away, Result: result, unchanged: salt.UnchangedDigest(given.returned)}
		})
		if err := s.record(ctx, question{master: job.Master, askedAt: job.SentAt, known: job.Known, alone: job.Alone}, answers); err != nil {
			return err
		}
	}
	return s.listPackages(ctx, job.Master, slicex.Map(replies, func(r reply) fleet.Identity { return r.Identity }), outlines)
}

// probe is a task of its own because a ping waits for dead minions, which must not hold up other answers.
func (s *Service) probe(ctx context.Context, master string) (time.Duration, error) {
	queries := store.New(s.DB)
	jobs, err := queries.Unprobed(ctx, store.UnprobedParams{Master: master, Before: s.Now().Add(-probeAfter)})
	if err != nil {
		return 0, fmt.Errorf("list slow scan jobs: %w", err)
	}
	awaited, err := queries.Awaited(ctx, slices.Concat(slicex.Map(jobs, func(job store.UnprobedRow) []int64 { return job.Waiting })...))
	if err != nil {
		return 0, fmt.Errorf("list slow minions: %w", err)
	}
	for batch := range slices.Chunk(awaited, probeBatchSize) {
		id := func(minion store.AwaitedRow) string { return minion.ID }
		// To give up on a slow one would throw its scan away, and send it another on top.
		online := slicex.Filter(batch, func(minion store.AwaitedRow) bool { return minion.Online })
		results, err := s.Masters[master].Read().Patient(slicex.Map(online, id)).Ping(ctx, slicex.Map(batch, id))
		if err != nil {
			// The next look at the job asks for another probe.
			return schedule.Done, ctx.Err()
		}
		answered, silent := fleet.SplitByAnswer(results)
		if err := s.fleet.RecordPresence(ctx, master, answered, silent); err != nil {
			return 0, err
		}
	}
	if err := queries.MarkProbed(ctx, store.MarkProbedParams{Now: s.Now(), Jids: slicex.Map(jobs, func(job store.UnprobedRow) string { return job.Jid })}); err != nil {
		return 0, fmt.Errorf("record a probe: %w", err)
	}
	return schedule.Done, errors.Join(schedule.Wake(ctx, s.DB, taskFollow, master), schedule.Wake(ctx, s.DB, taskFollowAlone, master))
}
