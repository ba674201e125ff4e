package rollout

import (
	"cmp"
	"fmt"
	"strings"
	"time"
)

// refusedBusy is the formula's answer while another program or run has the package manager.
const refusedBusy = "busy"

const waitingLead = "Waiting for "

// busyWith names what made the minion turn the job down before anything ran, or is "".
func (e evidence) busyWith() string {
	switch answer := e.answer; {
	case answer == nil:
		return ""
	case answer.Refused == refusedBusy && answer.BusyWith != "":
		return answer.BusyWith + ", which holds the package lock"
	case answer.Refused == refusedBusy:
		return "another run on the minion"
	case answer.Failure != nil && answer.Failure.Busy():
		return "a state run on the minion, such as a highstate"
	}
	return ""
}

// turnedDown makes a busy host due again after a pause, or stops it once it has been busy too long.
// Its next job is a new one, behind every guard.
func (t trial) turnedDown(host Host, busyWith string) Host {
	host, enough := host.waitingFor(busyWith, t.now, t.timing.Busy)
	if enough {
		return host.stopped(t.rollout, fmt.Sprintf("Nothing was changed: it waited %s for %s.", inMinutes(t.timing.Busy), busyWith))
	}
	if host.Stage == StageApply {
		// Its pass is used up, and whatever kept it busy may have changed packages.
		host.Stage = StageRecheck
	}
	pause := min(max(t.now.Sub(*host.busySince)/2, t.timing.Probe), longestProbeDelay*t.timing.Probe)
	host.sent, host.silentSince, host.retryAt = false, nil, new(t.now.Add(pause))
	return host
}

// waitingFor shows what the host waits for, and reports whether it has done so for limit.
func (h Host) waitingFor(busyWith string, now time.Time, limit time.Duration) (Host, bool) {
	h.busySince = cmp.Or(h.busySince, &now)
	if now.Sub(*h.busySince) >= limit {
		return h.doneWaiting(), true
	}
	h.Message = strings.TrimSpace(h.doneWaiting().Message + "\n" + waitingLead + busyWith + ".")
	return h, false
}

// doneWaiting stops the host's clock, and takes the line about the wait off its message.
func (h Host) doneWaiting() Host {
	if h.busySince != nil {
		before, _, _ := strings.Cut("\n"+h.Message, "\n"+waitingLead)
		h.Message = strings.TrimSpace(before)
	}
	h.busySince, h.retryAt = nil, nil
	return h
}

func inMinutes(span time.Duration) string {
	if span < 2*time.Minute {
		return span.String()
	}
	return fmt.Sprintf("%.0f minutes", span.Minutes())
}
