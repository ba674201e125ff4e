package rollout

import (
	"cmp"
	"strings"
	"time"

	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/slicex"
)

// busyWith is what made the minion turn the job down before anything ran, or is "".
func (e evidence) busyWith() Occupation {
	switch answer := e.answer; {
	case answer == nil:
		return ""
	case answer.Refused == salt.RefusedBusy && answer.BusyWith != "":
		return PackageLock
	case answer.Refused == salt.RefusedBusy:
		return AnotherRun
	case answer.Failure != nil && answer.Failure.Busy():
		return StateRun
	}
	return ""
}

// busy is a reason that says what the minion was busy with.
func (e evidence) busy(code Code) Reason {
	return Reason{Code: code, BusyWith: e.busyWith()}.about(e.answer.BusyWith)
}

// saltWasBusy reports whether Salt itself, and not the formula, turned the job down.
func (e evidence) saltWasBusy() bool {
	return e.busyWith() != "" && e.answer.Refused == ""
}

// mayBeSecondDelivery reports whether Salt's refusal leaves it open that the job ran all the same.
func (e evidence) mayBeSecondDelivery(host Host) bool {
	_, recorded := e.runRecord(host.JID)
	return e.saltWasBusy() && (recorded || host.keepsRecords() && e.status == nil || strings.Contains(e.answer.Failure.Text, host.JID))
}

// turnedJobDown reports whether a real run certainly changed nothing, because the minion was busy, and may be sent anew.
func (e evidence) turnedJobDown(host Host) bool {
	// One that was unknown for a time may have a person at work on it.
	return e.busyWith() != "" && host.Status != HostUnknown && (!e.saltWasBusy() || host.keepsRecords() && !e.mayBeSecondDelivery(host))
}

// turnedDown makes a busy host due again after a pause, or stops it once it has been busy too long.
// Its next job is a new one, behind every guard.
func (j judgement) turnedDown(host Host) Host {
	host, enough := host.neverRan().waitingFor(j.busy(Busy), j.now, j.timing)
	if enough {
		return j.rollout.stop(host, j.busy(BusyTooLong))
	}
	if j.stage.usesPass {
		// Its pass is used up, and whatever kept it busy may have changed packages.
		host.Stage = StageRecheck
	}
	host.sent, host.silentSince = false, nil
	return host
}

// waitingFor shows what the host waits for and sets its next try, or reports that it has waited long enough.
func (h Host) waitingFor(busy Reason, now time.Time, timing Timing) (Host, bool) {
	h.busySince = cmp.Or(h.busySince, &now)
	waited := now.Sub(*h.busySince)
	if waited >= timing.Busy {
		return h.doneWaiting(), true
	}
	h = h.tryingAgain().noting(busy)
	h.retryAt = new(now.Add(salt.Backoff{Least: timing.Probe, Most: longestProbeDelay * timing.Probe, Divisor: 2}.After(waited)))
	return h, false
}

// tryingAgain takes the wait off the host's reasons. Its clock runs on.
func (h Host) tryingAgain() Host {
	h.Reasons, h.retryAt = slicex.Filter(h.Reasons, func(reason Reason) bool { return reason.Code != Busy }), nil
	return h
}

func (h Host) doneWaiting() Host {
	h.busySince = nil
	return h.tryingAgain()
}
