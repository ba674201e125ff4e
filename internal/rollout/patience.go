package rollout

import (
	"slices"
	"strings"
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

// knownUp reports whether a host that is awaited will hear a scan: it has just answered a probe, or its run had no cause to restart Salt.
// A wrong guess costs one minion timeout.
func (r round) knownUp(hosts []Host) bool {
	return slices.ContainsFunc(hosts, func(host Host) bool {
		return r.awaits(host) && (r.found[host.ID].activity == salt.Idle || !host.touchesSalt())
	})
}

func (h Host) touchesSalt() bool {
	isSalt := func(name string) bool { return strings.Contains(name, "salt") }
	return slices.ContainsFunc(h.Work.Names(), isSalt) || slices.ContainsFunc(h.Plan, func(change salt.Change) bool { return isSalt(change.Package) })
}

// respite puts off the next probe of hosts that are all at work, by as much as they were slow to say so. Their returns are looked for as often as ever.
func (r round) respite(hosts []Host, took time.Duration) time.Duration {
	if slices.ContainsFunc(hosts, func(host Host) bool { return r.found[host.ID].activity != salt.Working }) {
		return 0
	}
	return min(restPerAnswer*took, longestProbeDelay*r.timing.Probe)
}
