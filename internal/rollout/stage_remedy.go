package rollout

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/slicex"
)

// remedy makes the stages of a kind whose plan is steps: a dry run finds them, and a scan bears them out.
type remedy struct {
	name Stage
	// ask adds to its request what is particular to it. gather reads what that needs.
	ask    func(*sender) salt.Remedy
	gather []gatherer
	// lacks returns the services or packages that a scan shows still to need it, among those of some steps or besides.
	lacks func(salt.PatchStatus, []salt.Step) []string
	// besides is why one is left for which the minion gives no reason.
	besides string
	// also adds to a minion what else its scan shows it to lack. Optional.
	also func(judgement, Host) Host
	// guards and sending are as in a stage.
	guards  guardSet
	sending func(context.Context, *transaction, []Host) error
}

func repairing() remedy {
	return remedy{
		name: StageRepair, besides: salt.LeftUnrepaired,
		ask: func(s *sender) salt.Remedy { return salt.Remedy{Without: s.rollout.scope.WithoutRepositories} },
		lacks: func(status salt.PatchStatus, _ []salt.Step) []string {
			if status.Interrupted && len(status.HalfConfigured) == 0 {
				return []string{"the package database"}
			}
			return status.HalfConfigured
		},
	}
}

func holding() remedy {
	return remedy{
		name: StageHold, besides: salt.LeftNotInstalled, sending: recordHolds,
		ask: func(s *sender) salt.Remedy { return salt.Remedy{Packages: s.rollout.scope.Hold.Packages} },
		lacks: func(status salt.PatchStatus, steps []salt.Step) []string {
			return slicex.Without(namesIn(steps), status.Holds)
		},
	}
}

func releasing() remedy {
	return remedy{
		name: StageRelease, besides: salt.LeftOtherRule, guards: holdsEnded, gather: []gatherer{gatherEndedHolds},
		ask: func(s *sender) salt.Remedy { return salt.Remedy{Packages: s.rollout.scope.Release} },
		lacks: func(status salt.PatchStatus, steps []salt.Step) []string {
			return slicex.Filter(namesIn(steps), func(name string) bool { return slices.Contains(status.Holds, name) })
		},
	}
}

func (m remedy) stages() []stage {
	action := m.run().guardedBy(planHolds)
	action.usesPass = true
	return []stage{
		m.previewing(planning(previewNothing, m.planned).provingNothingToDo().boundByExclusions()), m.previewing(precheck()), m.previewing(recheck(m.review)),
		drain().guardedBy(planHolds), action, health(), undrain(),
	}
}

func (m remedy) request(s *sender, host Host) salt.Remedy {
	request := m.ask(s)
	request.Name, request.Steps = string(m.name), host.Work.Steps
	return request
}

func stepArguments(host Host) string { return fmt.Sprintf("%q", host.Work.Steps) }

func decodeRemedy(_ *salt.Master, returned salt.Return) salt.PatchRun {
	return salt.DecodeRemedyRun(returned)
}

// previewing makes a dry run the remedy's.
func (m remedy) previewing(s stage) stage {
	s.arguments, s.decode = stepArguments, decodeRemedy
	s.submit = func(sender *sender, jid string, hosts []Host) (submission, error) {
		return submission{
			send: func(ctx context.Context) (salt.Submitted, error) {
				return sender.applier.PreviewRemedy(ctx, jid, IDs(hosts), m.request(sender, hosts[0]))
			},
			args: map[string]any{"purpose": s.name, "scope": sender.rollout.scope},
		}, sender.applier.May(salt.RemedyRight())
	}
	return s.gathering(m.gather...).withoutRefresh()
}

func (m remedy) planned(j judgement, host Host) Host {
	host.Work.Steps, host.Shortfall = storable(j.answer.Steps), host.Shortfall.adding(sparedBy(j.answer))
	if j.foundNothing() {
		return j.rollout.conclude(m.review(j, host), false)
	}
	return host.at(HostPlanned, host.Shortfall.reasons()...)
}

func sparedBy(run *salt.PatchRun) []salt.Omission {
	return slicex.Map(run.Spared, func(spared salt.Spared) salt.Omission { return salt.Omission{Package: spared.Name, Why: spared.Why} })
}

// review adds to a host's shortfall what its run spared, and what else its scan shows to need the remedy.
func (m remedy) review(j judgement, host Host) Host {
	lacking := m.lacks(*j.status, host.Work.Steps)
	foreseen := slicex.Filter(host.Work.Spared, func(spared salt.Omission) bool { return slices.Contains(lacking, spared.Package) })
	besides := slicex.Map(lacking, func(name string) salt.Omission {
		return salt.Omission{Package: name, Why: m.besides}
	})
	host.Shortfall = host.Shortfall.adding(sparedBy(j.answer)).adding(foreseen).adding(besides)
	if m.also != nil {
		return m.also(j, host)
	}
	return host
}

// run takes the plan's steps.
func (m remedy) run() stage {
	return stage{
		name: m.name, status: HostApplying, guards: anyJob | changes | inWindow | m.guards,
		gather: m.gather, arguments: stepArguments,
		submit: func(s *sender, jid string, hosts []Host) (submission, error) {
			clearance, err := s.applier.ClearRemedy(m.request(s, hosts[0]), s.stepRequest(jid, hosts))
			return s.cleared(clearance, map[string]any{"steps": hosts[0].Work.Steps}), cmp.Or(s.applier.May(salt.RemedyRight()), err)
		},
		sending: func(ctx context.Context, t *transaction, hosts []Host) error {
			if err := markScansOutdated(ctx, t, hosts); err != nil || m.sending == nil {
				return err
			}
			return m.sending(ctx, t, hosts)
		},
		logged: true, keepsLists: true,
		decode: decodeRemedy, readsBack: judgement.needsProof,
		judge: judgement.judgeRun, recover: judgement.recoverRun, passed: m.verify,
		failed: func(j judgement, host Host, why Reason) Host {
			host.Work.Taken = storable(j.answer.Steps)
			return j.failedAt(host, why)
		},
	}
}

// verify holds a reported success against the plan and a fresh scan.
func (m remedy) verify(j judgement, host Host) Host {
	if host.Work.Taken = storable(j.answer.Steps); j.status == nil {
		return j.unknownOnceSilent(host, because(NotReadBack))
	}
	if unplanned := slicex.Filter(host.Work.Taken, func(step salt.Step) bool { return !slices.Contains(host.Work.Steps, step) }); len(unplanned) > 0 {
		return host.at(HostFailed, naming(NotAsPlanned, namesIn(unplanned))...)
	}
	due := slicex.Without(host.Work.Names(), packagesOf(sparedBy(j.answer)))
	if undone := slicex.Filter(m.lacks(*j.status, host.Work.Steps), func(name string) bool { return slices.Contains(due, name) }); len(undone) > 0 {
		return host.at(HostFailed, because(NoEffect).about(fault.Names(undone)))
	}
	host = m.review(j, host)
	host.Shortfall = host.Shortfall.without(func(left salt.Omission) bool {
		return left.Why == salt.LeftNeedsRestart && !mayStillRun(*j.status, left.Package)
	})
	return j.advance(host.having(m.name))
}
