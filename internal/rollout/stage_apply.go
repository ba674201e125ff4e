package rollout

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/saltern/saltern/internal/clean"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/slicex"
)

func applyUpdates() stage {
	return apply(func(j judgement, host Host) (Host, bool) {
		host = j.withShortfall(host, salt.LeftNewer).noting(j.versionsGone()...)
		host.Shortfall = host.Shortfall.lacking(j.answer.Omitted)
		return host, len(j.status.HalfConfigured) > 0
	}).consulting(round.consultAdvisories)
}

func applyChanges() stage { return apply(judgement.afterChanges).withoutRefresh() }

// afterChanges is for what may make a repair possible: a package that is half-configured and not in the plan only leaves the host incomplete.
func (j judgement) afterChanges(host Host) (Host, bool) {
	if len(j.status.HalfConfigured) > 0 {
		host.Shortfall = shortfallOf(cmp.Or(host.Shortfall, &Shortfall{}).Left, clean.Cause{Reason: clean.HalfConfigured}, "")
	}
	return host, slices.ContainsFunc(host.Plan, func(change salt.Change) bool { return slices.Contains(j.status.HalfConfigured, change.Package) })
}

// aftermath returns a host with what it lacks after an apply, and whether its scan shows the apply to be unfinished.
type aftermath func(judgement, Host) (_ Host, unfinished bool)

// apply installs the plan.
func apply(review aftermath) stage {
	return stage{
		name: StageApply, status: HostApplying, guards: anyJob | changes | inWindow,
		arguments: func(host Host) string {
			if !host.Pinned() {
				return ""
			}
			return planArguments(host)
		},
		submit: submitApply, sending: markScansOutdated, usesPass: true, logged: true,
		decode: (*salt.Master).DecodePatchRun, readsBack: judgement.needsProof,
		judge: judgement.judgeRun, recover: judgement.recoverRun,
		passed: func(j judgement, host Host) Host { return j.verify(host, review) },
		failed: func(j judgement, host Host, why Reason) Host {
			host.Result = j.answer.Changes
			return j.failedAt(host, why)
		},
	}
}

func markScansOutdated(ctx context.Context, t *transaction, hosts []Host) error {
	return t.patch.MarkOutdated(ctx, t.tx, refsOf(hosts))
}

// needsProof is for a run whose effect a scan must bear out.
func (j judgement) needsProof(host Host) bool {
	return j.needsRunRecord(host) || j.hasOwnAnswer() && j.activity != salt.Silent
}

// failedAt fails a host at its stage. If only its services failed, the stage's work stands, and a retry would find nothing to do.
func (j judgement) failedAt(host Host, why ...Reason) Host {
	if j.answer.Failed == salt.FailedUnits {
		host = host.having(j.stage.name)
	}
	return host.at(HostFailed, why...)
}

// submitApply sends a site's own state no arguments, as it would understand none.
func submitApply(s *sender, jid string, hosts []Host) (submission, error) {
	request := applyRequest(s.rollout.ChangeReference, true, hosts)
	request.JID, request.Running = jid, s.facts.running
	if hosts[0].Pinned() {
		request.Plan, request.Mode, request.Ticket = hosts[0].Plan, s.rollout.mode(), s.ticket(jid, hosts)
		request.Sourcing, request.Keep = s.rollout.sourcing(hosts[0]), s.rollout.options.KeepVersions
	}
	clearance, err := s.applier.Clear(request)
	return s.cleared(clearance, map[string]any{"pinned": hosts[0].Pinned(), "plan": request.Plan}), err
}

// applyRequest is for hosts of one master. The size of the whole rollout is judged when it is confirmed.
func applyRequest(reference string, confirmed bool, hosts []Host) salt.ApplyRequest {
	request := salt.ApplyRequest{Minions: IDs(hosts), ChangeReference: reference, Confirmed: confirmed,
		AllowMoreThanEight: true, DryRunPassed: map[string]time.Time{}}
	for _, host := range hosts {
		if host.PassedAt != nil {
			request.DryRunPassed[host.ID] = *host.PassedAt
		}
	}
	return request
}

// verify holds a reported success against the plan and a fresh scan.
func (j judgement) verify(host Host, review aftermath) Host {
	host.Result = j.answer.Changes
	host = host.withoutDownloads().noting(naming(ConfigsKept, j.answer.KeptConfigs)...).noting(naming(ConfigsReplaced, j.answer.ReplacedConfigs)...).
		noting(naming(NotKept, j.answer.NotKept)...)
	if j.status == nil {
		return j.unknownOnceSilent(host, because(NotReadBack))
	}
	unplanned := slicex.Map(host.unplanned(host.Result), func(change salt.Change) string { return strings.TrimSpace(change.Package + " " + change.New) })
	var pending, unchanged []string
	omitted := packagesOf(j.answer.Omitted)
	for _, change := range host.Plan {
		switch {
		case slices.Contains(omitted, change.Package):
		case stillAwaits(*j.status, change, host.Pinned()):
			pending = append(pending, change.Package)
		case !slices.ContainsFunc(host.Result, sameOutcome(change)):
			unchanged = append(unchanged, change.Package)
		}
	}
	differences := slices.Concat(naming(StillPending, pending), naming(HalfConfigured, j.status.HalfConfigured),
		naming(NotAsPlanned, unplanned), naming(NotChanged, unchanged))
	host, unfinished := review(j, host)
	if len(pending) > 0 || unfinished || host.Pinned() && len(unplanned) > 0 {
		return host.at(HostFailed, differences...)
	}
	host.needsReboot = j.status.RebootRequired()
	return j.advance(host.having(StageApply).noting(differences...))
}

// versionsGone is VersionGone, if the run left part of its plan out.
func (e evidence) versionsGone() []Reason {
	return naming(VersionGone, packagesOf(slicex.Filter(e.answer.Omitted, func(left salt.Omission) bool { return left.Why == salt.LeftGone })))
}

// naming is a reason about some names, or none if there are none.
func naming(code Code, names []string) []Reason {
	if len(names) == 0 {
		return nil
	}
	return []Reason{because(code).about(fault.Names(names))}
}

// unplanned returns those of changes that are not in the host's plan.
func (h Host) unplanned(changes []salt.Change) []salt.Change {
	return slicex.Filter(changes, func(change salt.Change) bool { return !slices.ContainsFunc(h.Plan, sameOutcome(change)) })
}

func sameOutcome(change salt.Change) func(salt.Change) bool {
	return func(other salt.Change) bool { return other.Package == change.Package && other.New == change.New }
}

// stillAwaits reports whether a planned change has evidently not happened. The
// dry run of a site's own state may list kept-back packages that it never installs.
func stillAwaits(status salt.PatchStatus, change salt.Change, pinned bool) bool {
	if !pinned && slices.Contains(status.KeptBack, change.Package) {
		return false
	}
	if candidate, pending := status.PendingUpgrades[change.Package]; pending && candidate == change.New {
		return true
	}
	return change.Old != "" && slices.ContainsFunc(status.Packages, func(pending salt.PendingPackage) bool {
		return pending.Key == change.Package && pending.Installed == change.Old
	})
}
