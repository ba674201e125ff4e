package rollout

import (
	"slices"

	"github.com/saltern/saltern/internal/slicex"
)

// at returns the host with no job, in a status. What happened during its turn stays among its reasons.
func (h Host) at(status HostStatus, why ...Reason) Host {
	h = h.doneWaiting().withoutWaits()
	if h.StartedAt == nil {
		h.Reasons = nil
	}
	h.Status, h.Stage, h.sent, h.silentSince, h.outcome = status, "", false, nil, ""
	h.Reasons = slices.Concat(why, h.Reasons)
	return h
}

// unknown returns the host still awaiting its job, whose result may yet come.
func (h Host) unknown(why Reason) Host {
	if h.Status != HostUnknown {
		h.Status, h.Reasons = HostUnknown, slices.Concat([]Reason{why}, h.Reasons)
	}
	return h
}

// noting adds the reasons that the host does not have yet.
func (h Host) noting(reasons ...Reason) Host {
	h.Reasons = slices.Concat(h.Reasons, slicex.Filter(reasons, func(reason Reason) bool { return !h.Has(reason.Code) }))
	return h
}

func (h Host) withoutWaits() Host {
	h.Reasons = slicex.Filter(h.Reasons, func(reason Reason) bool { return !wordings[reason.Code].wait })
	return h
}

func (h Host) having(done Stage) Host {
	h.Done = append(h.undoing(done).Done, done)
	return h
}

func (h Host) undoing(done Stage) Host {
	h.Done = slicex.Filter(h.Done, func(stage Stage) bool { return stage != done })
	return h
}

// neverRan returns a host whose job certainly did nothing.
func (h Host) neverRan() Host { return h.undoing(h.Stage) }

// needing returns the host in flight and due for a stage's job.
func (r record) needing(h Host, name Stage) Host {
	h.Status, h.Stage, h.sent, h.silentSince = r.kind.stage(name).status, name, false, nil
	return h.withoutWaits()
}

// begin returns a host that is cleared to go, due for the first job that it has not had.
func (r record) begin(h Host) Host {
	first, _ := r.kind.next(StagePlan, r.options, h)
	return r.needing(h, first.name)
}

// advance moves on a host whose stage went well.
func (r record) advance(h Host) Host {
	next, more := r.kind.next(h.Stage, r.options, h)
	switch {
	case !more:
		return r.conclude(h, true)
	case h.Status == HostUnknown && next.guards&inWindow != 0:
		// Its window may be long over, and a person may be at work on it.
		return r.stop(r.needing(h, next.name), because(CameLate).about(string(h.Stage)))
	}
	return r.needing(h, next.name)
}

// conclude ends a host on which nothing went wrong, in the status that its shortfall allows.
func (r record) conclude(h Host, changed bool, why ...Reason) Host {
	return r.end(h, h.Shortfall.outcome(changed), why...).noting(r.withheldReboot(h)...).noting(h.Shortfall.reasons()...)
}

// end gives a host that is fit to serve its outcome, undraining it first if need be.
func (r record) end(h Host, outcome HostStatus, why ...Reason) Host {
	if h = h.at(outcome, why...); h.Drained() {
		h = r.needing(h, StageUndrain)
		h.outcome = outcome
	}
	return h
}

// stop ends a host whose stage failed or could not be sent. One that may be broken stays drained.
func (r record) stop(h Host, why ...Reason) Host {
	switch {
	case h.Stage.isErrand():
		return h.errandFailed(why[0])
	case h.Stage == StagePlan:
		return h.at(HostPlanFailed, why...)
	case h.Stage == StagePrecheck && h.Outdated():
		return r.outdate(h, because(RecheckFailed)).noting(why...)
	case h.Stage == StagePrecheck:
		return h.at(HostWaiting, because(RecheckFailed)).noting(why...)
	case r.kind.leadsToAction(h.Stage):
		return r.end(h, HostSkipped, why...)
	}
	return h.at(HostFailed, append([]Reason{because(r.kind.stage(h.Stage).unfinished)}, why...)...)
}

// outdate skips a host whose plan no longer holds.
func (r record) outdate(h Host, why Reason) Host {
	if h.Stage.isErrand() {
		return h.errandFailed(why)
	}
	if h.Stage == StagePrecheck {
		return h.at(HostWaiting, because(PlanOutdated), because(WillBeSkipped), why)
	}
	return r.end(h, HostSkipped, because(PlanOutdated), why)
}

// putBack undoes the start of a host that has not been touched.
func (r record) putBack(h Host) Host {
	if h.StartedAt = nil; r.status == Cancelled {
		return r.cancel(h)
	}
	return h.at(HostWaiting, h.Shortfall.reasons()...)
}

func (r record) cancel(h Host) Host {
	if r.DeclinedBy != "" {
		return h.at(HostSkipped, because(RolloutDeclined))
	}
	return h.at(HostSkipped, because(RolloutCancelled))
}

// settled returns the host as a person found it. What it was waiting for stays on record.
func (h Host) settled(status HostStatus, finding Reason) Host {
	reasons := slices.Concat([]Reason{finding}, h.Reasons)
	h = h.undoing(StageDrain).at(status)
	h.Reasons = reasons
	return h
}
