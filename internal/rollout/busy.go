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

// saltWasBusy reports whether Salt itself, and not the formula, turned the job down.
func (e evidence) saltWasBusy() bool {
	return e.busyWith() != "" && e.answer.Refused == ""
}

// mayBeSecondDelivery reports whether Salt's refusal leaves it open that the job ran all the same.
func (e evidence) mayBeSecondDelivery(host Host) bool {
	_, recorded := e.runRecord(host.JID)
	return e.saltWasBusy() && (recorded || host.Pinned && e.status == nil || strings.Contains(e.answer.Failure.Text, host.JID))
}

// turnedJobDown reports whether a real run certainly changed nothing, because the minion was busy, and may be sent anew.
func (e evidence) turnedJobDown(host Host) bool {
	// One that was unknown for a time may have a person at work on it.
	return e.busyWith() != "" && host.Status != HostUnknown && (!e.saltWasBusy() || host.Pinned && !e.mayBeSecondDelivery(host))
}

// turnedDown makes a busy host due again after a pause, or stops it once it has been busy too long.
// Its next job is a new one, behind every guard.
func (t trial) turnedDown(host Host, busyWith string) Host {
	host.Drained = host.Drained && host.Stage != StageDrain
	host, enough := host.waitingFor(busyWith, t.now, t.timing)
	if enough {
		return host.stopped(t.rollout, fmt.Sprintf("Nothing was changed: it waited %s for %s.", inMinutes(t.timing.Busy), busyWith))
	}
	if host.Stage == StageApply {
		// Its pass is used up, and whatever kept it busy may have changed packages.
		host.Stage = StageRecheck
	}
	host.sent, host.silentSince = false, nil
	return host
}

// waitingFor shows what the host waits for and sets its next try, or reports that it has waited long enough.
func (h Host) waitingFor(busyWith string, now time.Time, timing Timing) (Host, bool) {
	h.busySince = cmp.Or(h.busySince, &now)
	waited := now.Sub(*h.busySince)
	if waited >= timing.Busy {
		return h.doneWaiting(), true
	}
	h = h.tryingAgain()
	h.Message = strings.TrimSpace(h.Message + "\n" + waitingLead + busyWith + ".")
	h.retryAt = new(now.Add(min(max(waited/2, timing.Probe), longestProbeDelay*timing.Probe)))
	return h, false
}

// tryingAgain takes the line about the wait off the host's message. Its clock runs on.
func (h Host) tryingAgain() Host {
	if h.busySince != nil {
		before, _, _ := strings.Cut("\n"+h.Message, "\n"+waitingLead)
		h.Message = strings.TrimSpace(before)
	}
	h.retryAt = nil
	return h
}

func (h Host) doneWaiting() Host {
	h = h.tryingAgain()
	h.busySince = nil
	return h
}

func inMinutes(span time.Duration) string {
	if span < 2*time.Minute {
		return span.String()
	}
	return fmt.Sprintf("%.0f minutes", span.Minutes())
}
