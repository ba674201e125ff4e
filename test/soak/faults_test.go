package soak_test

import (
	"context"
	"io"
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
	"syscall"
	"time"
)

// saltAttempts is how often a console tries a request that is answered with 429.
const saltAttempts = 3

// fault is one kind of trouble. It calls happened if, and when, it takes effect.
type fault struct {
	name   string
	weight weight
	cause  func(ctx context.Context, random *rand.Rand, happened func())
}

// weight says how much a fault holds the work up, and so how seldom it is dealt.
type weight int

const (
	often weight = iota
	// seldom loses a job or a lease, which must then be waited out.
	seldom
	stopsProcess
)

func between(random *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(random.Int64N(int64(most-least)))
}

// kills are the faults that take a process of its own.
func (c *cluster) kills() []fault {
	runs, keys := (*exchange).isRealRun, (*exchange).isKeyChange
	return weighing(stopsProcess,
		c.signalling("kill -9 at any moment", syscall.SIGKILL),
		c.trapping("kill -9 between a job's commit and its sending", runs, 1, c.killBeforeSending),
		c.trapping("kill -9 after a job was accepted", runs, 1, c.killAfterSending),
		c.trapping("kill -9, and the job arrives late", runs, 1, c.killAndDeliverLate),
		c.trapping("kill -9 between a key change's commit and its sending", keys, 1, c.killBeforeSending),
		c.trapping("kill -9 after a key was changed", keys, 1, c.killAfterSending),
		c.restartingPostgres("PostgreSQL restarts, fast", syscall.SIGINT),
		c.restartingPostgres("PostgreSQL restarts, immediate", syscall.SIGQUIT),
		c.trapping("PostgreSQL restarts, immediate, during a key change", keys, 1, c.crashPostgres))
}

// faults are those of any cluster.
func (c *cluster) faults() []fault {
	runs, keys, all, minions := (*exchange).isRealRun, (*exchange).isKeyChange, (*exchange).isNotStream, (*exchange).isAboutMinions
	return slices.Concat(weighing(stopsProcess,
		c.signalling("SIGTERM at any moment", syscall.SIGTERM),
		c.trapping("SIGTERM while a job is being sent", runs, 1, c.terminateWhileSending),
	), weighing(seldom,
		fault{name: "salt-api restarts", cause: c.restartAPI},
		fault{name: "the disk is full", cause: c.fillDisk},
		c.trapping("the disk is full once a job was accepted", runs, 1, c.fillDiskAfterSending),
	), weighing(often,
		fault{name: "the database's clock jumps past every lease", cause: c.endLeases},
		c.trapping("salt-api hangs on 3 requests", all, 3, hang),
		c.trapping("429 to 4 requests", all, 4, refusing(http.StatusTooManyRequests)),
		fault{name: "429 to every attempt at a job", cause: c.throttleOneJob},
		c.trapping("502 to 4 requests", all, 4, refusing(http.StatusBadGateway)),
		c.trapping("502 after a job was accepted", runs, 1, refuseAfterSending),
		c.trapping("reply cut off after a job was accepted", runs, 1, cutReply),
		c.trapping("reply cut off after a key was changed", keys, 1, cutReply),
		c.trapping("an empty answer to any request", all, 1, emptyAnswer),
		c.trapping("an empty answer after a job was accepted", runs, 1, emptyAnswer),
		c.trapping("an answer lacks some minions", minions, 1, partialAnswer),
	))
}

func weighing(w weight, faults ...fault) []fault {
	for i := range faults {
		faults[i].weight = w
	}
	return faults
}

func (c *cluster) signalling(name string, signal syscall.Signal) fault {
	return fault{name: name, cause: func(ctx context.Context, random *rand.Rand, happened func()) {
		victim := c.replicas[random.IntN(len(c.replicas))]
		if until(ctx, 100*time.Millisecond, func() bool { return victim.signal(signal) }) {
			happened()
		}
	}}
}

func (c *cluster) restartingPostgres(name string, signal syscall.Signal) fault {
	return fault{name: name, cause: func(ctx context.Context, _ *rand.Rand, happened func()) {
		if c.stopPostgres(ctx, signal) {
			happened()
		}
	}}
}

func (c *cluster) restartAPI(ctx context.Context, random *rand.Rand, happened func()) {
	m := c.masters[random.IntN(len(c.masters))]
	m.outages.Add(1)
	defer m.outages.Add(-1)
	m.server.CloseClientConnections()
	m.sim.StopAPI()
	if until(ctx, 100*time.Millisecond, func() bool { return m.sim.StartAPI() == nil }) {
		happened()
	}
	sleep(ctx, between(random, 500*time.Millisecond, 2*time.Second))
}

// fullFor is the longest that the disk stays full.
const fullFor = 500 * time.Millisecond

func (c *cluster) fillDisk(ctx context.Context, random *rand.Rand, happened func()) {
	if lasting := between(random, fullFor/10, fullFor); until(ctx, 100*time.Millisecond, func() bool { return c.disk.Fill(ctx, lasting) == nil }) {
		happened()
	}
}

func (c *cluster) fillDiskAfterSending(x *exchange, _ time.Duration) bool {
	return x.deliver() && c.disk.Fill(x.lifetime, fullFor) == nil
}

// endLeases has the tasks that are running, but for the event streams, started a second time.
func (c *cluster) endLeases(ctx context.Context, _ *rand.Rand, happened func()) {
	if until(ctx, 100*time.Millisecond, func() bool {
		ended, err := c.db.Exec(ctx, `UPDATE tasks SET leased_until = now() WHERE (kind, subject) IN (
			SELECT kind, subject FROM tasks WHERE lease IS NOT NULL AND kind NOT LIKE '%events%' FOR UPDATE SKIP LOCKED)`)
		return err == nil && ended.RowsAffected() > 0
	}) {
		happened()
	}
}

// trapping is a fault that waits at the proxy. delay is seeded, and may outlast the consoles' request timeout.
func (c *cluster) trapping(name string, matches func(*exchange) bool, times int, spring func(x *exchange, delay time.Duration) bool) fault {
	return fault{name: name, cause: func(_ context.Context, random *rand.Rand, happened func()) {
		delay := between(random, 2*time.Second, 15*time.Second)
		c.proxy.set(&trap{matches, times, func(x *exchange) bool { return spring(x, delay) }, happened})
	}}
}

func (c *cluster) throttleOneJob(ctx context.Context, random *rand.Rand, happened func()) {
	jid := ""
	sameJob := func(x *exchange) bool {
		if jid == "" && x.isRealRun() {
			jid = x.call.JID
		}
		return jid != "" && x.call.JID == jid
	}
	c.trapping("", sameJob, saltAttempts, refusing(http.StatusTooManyRequests)).cause(ctx, random, happened)
}

func (c *cluster) killBeforeSending(x *exchange, _ time.Duration) bool {
	x.spoilt = true
	return c.replica(x.r.UserAgent()).signal(syscall.SIGKILL)
}

func (c *cluster) killAfterSending(x *exchange, _ time.Duration) bool {
	return x.deliver() && c.replica(x.r.UserAgent()).signal(syscall.SIGKILL)
}

// killAndDeliverLate lets the job arrive about when the other console takes the work over.
func (c *cluster) killAndDeliverLate(x *exchange, delay time.Duration) bool {
	if !c.replica(x.r.UserAgent()).signal(syscall.SIGKILL) {
		return false
	}
	sleep(x.lifetime, 2*delay)
	return true
}

func (c *cluster) terminateWhileSending(x *exchange, delay time.Duration) bool {
	return c.replica(x.r.UserAgent()).signal(syscall.SIGTERM) && hang(x, delay/2)
}

func (c *cluster) crashPostgres(x *exchange, _ time.Duration) bool {
	return c.stopPostgres(x.lifetime, syscall.SIGQUIT)
}

func hang(x *exchange, delay time.Duration) bool {
	sleep(x.lifetime, delay)
	return true
}

func refusing(status int) func(*exchange, time.Duration) bool {
	return func(x *exchange, _ time.Duration) bool {
		x.refuse(status)
		return true
	}
}

func refuseAfterSending(x *exchange, delay time.Duration) bool {
	return x.deliver() && refusing(http.StatusBadGateway)(x, delay)
}

func cutReply(x *exchange, _ time.Duration) bool {
	if !x.deliver() {
		return false
	}
	x.spoilt = true
	// The connection is about to be broken anyway.
	_ = x.answer(io.LimitReader(x.reply.Body, 10))
	return true
}

// emptyAnswer is what salt-api says when it heard from nobody.
func emptyAnswer(x *exchange, _ time.Duration) bool {
	return x.rewrite(func(reply map[string]any) bool {
		clear(reply)
		reply["return"] = []any{map[string]any{}}
		return true
	})
}

var minionID = regexp.MustCompile(`^(host|staging|production)-`)

// partialAnswer leaves out about half of the minions. delay chooses which.
func partialAnswer(x *exchange, delay time.Duration) bool {
	var thin func(value any) bool
	thin = func(value any) (thinned bool) {
		list, _ := value.([]any)
		for _, item := range list {
			thinned = thin(item) || thinned
		}
		fields, _ := value.(map[string]any)
		for name, field := range fields {
			if minionID.MatchString(name) && (int(name[len(name)-1])+int(delay))%4 < 2 {
				delete(fields, name)
				thinned = true
			} else {
				thinned = thin(field) || thinned
			}
		}
		return thinned
	}
	return x.rewrite(func(reply map[string]any) bool { return thin(reply) })
}
