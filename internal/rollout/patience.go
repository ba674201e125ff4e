package rollout

import (
	"slices"
	"time"

	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/slicex"
)

// slowMisses is how many pings in a row a minion may miss and still be taken for slow. That is about two minutes of silence.
const slowMisses = 4

// mayBeSlow reports whether a minion that misses a quick call is worth waiting for. One that has long been silent holds nobody up.
func (h Host) mayBeSlow() bool { return h.missedPings <= slowMisses }

// awaits is mayBeSlow for a job. What is sent to a minion while it reboots is lost, so there waiting would only put off the next question.
func (r round) awaits(host Host) bool {
	if host.Status == HostRebooting {
		return host.online && r.Now().Sub(r.job.SentAt) > r.timing.ApplySilence
	}
	return host.mayBeSlow()
}

func (r round) reader(hosts []Host) *salt.Reader {
	return r.Masters[r.job.Master].Read().Patient(IDs(slicex.Filter(hosts, r.awaits)))
}

// knownUp reports whether a host that is awaited has just answered a probe. One that has only returned its job may be restarting.
func (r round) knownUp(hosts []Host) bool {
	return slices.ContainsFunc(hosts, func(host Host) bool { return r.awaits(host) && r.found[host.ID].activity == salt.Idle })
}

// respite puts off the next probe of hosts that are all at work, by as much as they were slow to say so. Their returns are looked for as often as ever.
func (r round) respite(hosts []Host, took time.Duration) time.Duration {
	if slices.ContainsFunc(hosts, func(host Host) bool { return r.found[host.ID].activity != salt.Working }) {
		return 0
	}
	return min(restPerAnswer*took, longestProbeDelay*r.timing.Probe)
}
