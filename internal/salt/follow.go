package salt

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/saltern/saltern/internal/background"
)

// Patience is how long a job is awaited from a minion of which nothing can be learnt.
const Patience = 10 * time.Minute

// Backoff spaces out lookups or probes, each of which is itself a job on the master.
// The pause is a job's age divided by Divisor, so that short jobs feel instant and long ones are cheap.
type Backoff struct {
	Least, Most time.Duration
	Divisor     int
}

// After returns the pause for a job of some age.
func (b Backoff) After(age time.Duration) time.Duration {
	return max(min(age/time.Duration(b.Divisor), b.Most), b.Least)
}

// Activity is what a probe found a minion doing about a job.
type Activity int

// The activities.
const (
	NotProbed   Activity = iota // it was not asked, or the probe failed
	Working                     // it is running the job
	Idle                        // it is not: the job has ended, was killed, or never arrived
	Silent                      // it did not answer
	ProbeFailed                 // it answered with an error
)

// Follower gathers what can be learnt of one job. It only reads, and what it learns is only added to.
// Callers keep their due times in the database, and make a Follower for each round.
type Follower struct {
	// Job is the master's latest record, with every return that any lookup has seen.
	Job Job
	// LookedUp says that the master was asked, and Err why the latest lookup gave no record.
	// That proves nothing about the job, even if it is ErrUnknownJob.
	LookedUp bool
	Err      error
	// LookupTimeout, if set, limits each lookup with its retries.
	LookupTimeout time.Duration

	reader   *Reader
	activity map[string]Activity
}

// Follow returns a Follower that has asked nothing yet.
func (r *Reader) Follow(jid string) *Follower {
	return &Follower{Job: Job{JID: jid, Returns: map[string]Return{}}, reader: r, activity: map[string]Activity{}}
}

// LookUp reads the master's record of the job.
func (f *Follower) LookUp(ctx context.Context) {
	if f.LookupTimeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, f.LookupTimeout)
		defer cancel()
	}
	record, err := f.reader.Job(ctx, f.Job.JID)
	if f.LookedUp, f.Err = true, err; err == nil {
		maps.Copy(f.Job.Returns, record.Returns)
		record.Returns = f.Job.Returns
		f.Job = record
	}
}

// Probe asks minions whether they still run the job, as running, dead and killed look alike in the
// master's record. offline are not asked, as each would hold the probe up. Unless all are working it
// then looks the job up, since one may just have finished. An error, ctx's too, is no minion's silence.
func (f *Follower) Probe(ctx context.Context, ids []string, offline ...string) error {
	answers, err := f.reader.FindJob(ctx, ids, f.Job.JID)
	if err != nil {
		return err
	}
	f.NoteSilent(offline...)
	for id, answer := range answers {
		f.activity[id] = activityOf(answer)
	}
	if slices.ContainsFunc(slices.Concat(ids, offline), func(id string) bool { return f.activity[id] != Working }) {
		f.LookUp(ctx)
	}
	return nil
}

func activityOf(answer Result[bool]) Activity {
	switch {
	case answer.Failure == nil && answer.Value:
		return Working
	case answer.Failure == nil:
		return Idle
	case answer.Failure.Silent():
		return Silent
	}
	return ProbeFailed
}

// NoteSilent takes the word of a ping that the caller sent for many jobs at once.
func (f *Follower) NoteSilent(ids ...string) {
	for _, id := range ids {
		f.activity[id] = Silent
	}
}

// Activity returns what the latest probe of a minion found.
func (f *Follower) Activity(id string) Activity { return f.activity[id] }

// Returned reports whether a lookup has seen a minion's return.
func (f *Follower) Returned(id string) bool {
	_, returned := f.Job.Returns[id]
	return returned
}

// Lost reports whether to stop waiting for a minion: it has not returned, and either a probe did not
// find it working or nothing has been heard for Patience. The job may have run there all the same.
func (f *Follower) Lost(id string, unheardFor time.Duration) bool {
	return !f.Returned(id) && f.activity[id] != Working && (f.activity[id] != NotProbed || unheardFor >= Patience)
}

// WaitForJob follows a job until all its minions have returned, for at most limit. It rides out outages
// and empty lookups. The returns that it saw are in the Job even when the error is ErrJobUnfinished.
func (r *Reader) WaitForJob(ctx context.Context, submitted Submitted, limit time.Duration) (Job, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	f := r.Follow(submitted.JID)
	f.Job.Minions = submitted.Minions
	var lastErr error
	for again := true; again; again = background.Sleep(ctx, r.handle.master.config.JobPollInterval) {
		f.LookUp(ctx)
		awaited := submitted.Minions
		if len(awaited) == 0 {
			awaited = f.Job.Minions
		}
		switch kind := KindOf(f.Err); {
		case len(f.Job.Returns) > 0 && !slices.ContainsFunc(awaited, func(id string) bool { return !f.Returned(id) }):
			return f.Job, nil
		case kind == ACLDenied || kind == Refused || kind == ClientDisabled:
			return f.Job, f.Err
		case ctx.Err() == nil:
			lastErr = f.Err
		}
	}
	if lastErr != nil && !errors.Is(lastErr, ErrUnknownJob) {
		// Not wrapped: whether the lookup reached Salt says nothing about the job.
		return f.Job, fmt.Errorf("%w (last lookup: %s)", ErrJobUnfinished, lastErr.Error())
	}
	return f.Job, ErrJobUnfinished
}
