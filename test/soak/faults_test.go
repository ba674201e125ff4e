package soak_test

import (
	"context"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"syscall"
	"time"
)

// saltAttempts is how often a console tries a request that is answered with 429.
const saltAttempts = 3

// fault is one kind of trouble. It calls happened if, and when, it takes effect.
type fault struct {
	name  string
	cause func(ctx context.Context, random *rand.Rand, happened func())
}

func (f fault) stopsProcess() bool {
	return strings.HasPrefix(f.name, "kill") || strings.HasPrefix(f.name, "SIGTERM") || strings.HasPrefix(f.name, "PostgreSQL")
}

func between(random *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(random.Int64N(int64(most-least)))
}

func (c *cluster) faults() []fault {
	runs, keys, all := (*exchange).isRealRun, (*exchange).isKeyChange, (*exchange).isNotStream
	return []fault{
		c.signalling("kill -9 at any moment", syscall.SIGKILL),
		c.trapping("kill -9 between a job's commit and its sending", runs, 1, c.killBeforeSending),
		c.trapping("kill -9 after a job was accepted", runs, 1, c.killAfterSending),
		c.trapping("kill -9, and the job arrives late", runs, 1, c.killAndDeliverLate),
		c.trapping("kill -9 between a key change's commit and its sending", keys, 1, c.killBeforeSending),
		c.trapping("kill -9 after a key was changed", keys, 1, c.killAfterSending),
		c.signalling("SIGTERM at any moment", syscall.SIGTERM),
		c.trapping("SIGTERM while a job is being sent", runs, 1, c.terminateWhileSending),
		c.restartingPostgres("PostgreSQL restarts, fast", syscall.SIGINT),
		c.restartingPostgres("PostgreSQL restarts, immediate", syscall.SIGQUIT),
		c.trapping("PostgreSQL restarts, immediate, during a key change", keys, 1, c.crashPostgres),
		{"salt-api restarts", c.restartAPI},
		c.trapping("salt-api hangs on 3 requests", all, 3, hang),
		c.trapping("429 to 4 requests", all, 4, refusing(http.StatusTooManyRequests)),
		{"429 to every attempt at a job", c.throttleOneJob},
		c.trapping("502 to 4 requests", all, 4, refusing(http.StatusBadGateway)),
		c.trapping("502 after a job was accepted", runs, 1, refuseAfterSending),
		c.trapping("reply cut off after a job was accepted", runs, 1, cutReply),
		c.trapping("reply cut off after a key was changed", keys, 1, cutReply),
	}
}

func (c *cluster) signalling(name string, signal syscall.Signal) fault {
	return fault{name, func(ctx context.Context, random *rand.Rand, happened func()) {
		victim := c.replicas[random.IntN(len(c.replicas))]
		if until(ctx, 100*time.Millisecond, func() bool { return victim.signal(signal) }) {
			happened()
		}
	}}
}

func (c *cluster) restartingPostgres(name string, signal syscall.Signal) fault {
	return fault{name, func(ctx context.Context, _ *rand.Rand, happened func()) {
		if c.stopPostgres(ctx, signal) {
			happened()
		}
	}}
}

func (c *cluster) restartAPI(ctx context.Context, random *rand.Rand, happened func()) {
	c.proxy.outages.Add(1)
	defer c.proxy.outages.Add(-1)
	c.proxy.server.CloseClientConnections()
	c.sim.StopAPI()
	if until(ctx, 100*time.Millisecond, func() bool { return c.sim.StartAPI() == nil }) {
		happened()
	}
	sleep(ctx, between(random, 500*time.Millisecond, 2*time.Second))
}

// trapping is a fault that waits at the proxy. delay is seeded, and may outlast the consoles' request timeout.
func (c *cluster) trapping(name string, matches func(*exchange) bool, times int, spring func(x *exchange, delay time.Duration) bool) fault {
	return fault{name, func(_ context.Context, random *rand.Rand, happened func()) {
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
