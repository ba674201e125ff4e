package rollout

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/saltern/saltern/internal/ability"
	"github.com/saltern/saltern/internal/clean"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/rollout/store"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/slicex"
)

const dryRunDeadline = 30 * time.Minute

// preview says what a dry run asks of a minion.
type preview func(record, Host) salt.DryRunOptions

func previewScope(r record, host Host) salt.DryRunOptions {
	scope := r.scope
	narrowed := salt.Scope{SecurityOnly: scope.SecurityOnly, Packages: scope.Packages, Exclude: slices.Concat(host.Excluded, host.heldBack())}
	switch {
	case scope.Promotion != nil:
		// To the formula, no list would mean any version.
		narrowed.Tested = append([]salt.Tested{}, host.tested...)
	case !scope.ByVulnerability():
		narrowed.AlsoSecurity = host.asked
	case len(host.asked) > 0:
		narrowed.Packages = host.asked
	default:
		// To the formula, no packages would mean all of them.
		return previewNothing(r, host)
	}
	return salt.DryRunOptions{Mode: r.mode(), Scope: narrowed, Sourcing: salt.Sourcing{Without: scope.WithoutRepositories}}
}

func previewNothing(r record, _ Host) salt.DryRunOptions {
	return salt.DryRunOptions{Plan: []salt.Change{}, Sourcing: salt.Sourcing{Without: r.scope.WithoutRepositories}}
}

func previewMode(r record, _ Host) salt.DryRunOptions { return salt.DryRunOptions{Mode: r.mode()} }

func previewPlan(r record, host Host) salt.DryRunOptions {
	if !host.Pinned() {
		return salt.DryRunOptions{}
	}
	return salt.DryRunOptions{Mode: r.mode(), Plan: host.Plan, Sourcing: r.sourcing(host)}
}

func dryRun(name Stage, ask preview, passed func(judgement, Host) Host) stage {
	return stage{
		name: name, status: HostApplying, guards: anyJob | dryRuns,
		arguments: planArguments,
		submit: func(s *sender, jid string, hosts []Host) (submission, error) {
			args := map[string]any{"purpose": name, "scope": s.rollout.scope, "excluded": hosts[0].Excluded}
			if hosts[0].asked != nil {
				args["packages"] = hosts[0].asked
			}
			return submission{
				send: func(ctx context.Context) (salt.Submitted, error) {
					return s.applier.DryRun(ctx, jid, IDs(hosts), ask(s.rollout, hosts[0]))
				},
				args: args,
			}, nil
		},
		decode:    (*salt.Master).DecodePatchRun,
		readsBack: func(judgement, Host) bool { return false },
		judge:     judgement.judgeDryRun, recover: judgement.awaitDryRun, passed: passed,
	}
}

func planArguments(host Host) string {
	testedOn := ""
	if host.tested != nil {
		testedOn = host.Platform
	}
	return fmt.Sprintf("%t %t %q %q %q %q %q %q", host.Pinned(), host.CanDownload(), host.Plan, host.Excluded, host.heldBack(), host.asked, testedOn, host.inverse)
}

// provingNothingToDo is for a dry run that may end a minion as having nothing to install, which takes a scan.
func (s stage) provingNothingToDo() stage {
	s.readsBack = func(j judgement, _ Host) bool { return j.foundNothing() }
	return s
}

// planUpdates finds what a minion would install.
func planUpdates() stage {
	return planning(previewScope, func(j judgement, host Host) Host {
		if j.foundNothing() {
			host.Shortfall = shortfallOf(j.leftOut(host), clean.Cause{}, "")
			if host = j.withShortfall(host, salt.LeftKeptBack); j.rollout.scope.Promotion.shutsOut(host) {
				why := because(UntestedPlatform).about(host.Platform)
				if host.Platform == "" {
					why = because(UnknownPlatform)
				}
				return j.rollout.end(host, HostIncomplete, why).noting(host.Shortfall.reasons()...)
			}
			return j.rollout.conclude(host, false)
		}
		host.Shortfall = j.rollout.scope.foresee(host, j.leftOut(host), j.doubtOfPlan(), j.seen)
		return j.foreseeingRestarts(host).at(HostPlanned, host.Shortfall.reasons()...)
	}).provingNothingToDo().gathering(gatherScope, gatherExclusions).consulting(round.consultAdvisories, round.consultAges, round.consultNeverRestart)
}

func gatherScope(ctx context.Context, s *sender, hosts []Host) (err error) {
	if s.facts.platforms, err = platformsOf(ctx, s.DB, hosts); err != nil {
		return err
	}
	if s.facts.tested, err = testedFor(ctx, s.DB, s.rollout.scope); err != nil {
		return err
	}
	s.facts.asked, err = s.toAsk(ctx, s.rollout.scope, hosts)
	return err
}

// doubtOfPlan is why a dry run may have missed updates.
func (j judgement) doubtOfPlan() clean.Cause {
	if doubt := j.source.Doubt(j.now); doubt.Reason != "" || len(j.answer.FailedRepositories) == 0 {
		return doubt
	}
	return clean.Cause{Reason: clean.RepositoryFailing, Subject: postgres.Text(j.answer.FailedRepositories[0].ID)}
}

// planChanges is for a kind that changes packages, and is not held to any updates.
func planChanges(ask preview) stage {
	return planning(ask, func(j judgement, host Host) Host {
		if host.Shortfall = shortfallOf(slicex.Map(j.answer.Omitted, ofOldVersion), clean.Cause{}, ""); j.foundNothing() {
			return j.rollout.conclude(host, false)
		}
		return j.foreseeingRestarts(host).at(HostPlanned, host.Shortfall.reasons()...)
	}).withoutRefresh()
}

// planNoUpdates previews an empty plan, which proves that the minion answers and runs our formula.
func planNoUpdates() stage {
	return planning(previewNothing, func(_ judgement, host Host) Host { return host.at(HostPlanned) })
}

// planning is the first dry run, which fixes what every later job is held to.
func planning(ask preview, planned func(judgement, Host) Host) stage {
	s := dryRun(StagePlan, ask, func(j judgement, host Host) Host {
		// A site's own state would ignore what it was asked, and upgrade everything.
		if !j.answer.Can.Has(ability.FollowPlans) && (!ask(j.rollout, host).IsZero() || j.rollout.scope.MinAgeDays > 0) {
			return host.at(HostPlanFailed, because(SiteState))
		}
		if held, again := j.holdBack(host); again {
			return held
		}
		host.Plan, host.Can, host.bootID, host.OtherChanges = j.answer.Changes, j.answer.Can, j.answer.BootID, j.otherChanges()
		if host = planned(j, host); len(j.excluded) > 0 {
			return host.at(HostPlanFailed, naming(NeedsExcluded, j.excluded)...)
		}
		return host
	})
	s.prepare = func(f facts, host Host) Host {
		host.Excluded, host.fingerprint = slices.Sorted(slices.Values(f.excluded[host.Ref])), f.accepted[host.ID].Fingerprint
		host.asked, host.Platform = f.asked[host.Ref], f.platforms[host.Ref]
		host.tested, host.inverse = f.tested[host.Platform], f.replaced[host.Ref]
		return host
	}
	s.sending = markControlHosts
	return s
}

func markControlHosts(ctx context.Context, t *transaction, hosts []Host) error {
	control, err := t.queries.ControlHosts(ctx, store.ControlHostsParams{Refs: refsOf(hosts), Names: t.controlNames()})
	if err != nil {
		return fmt.Errorf("find the minions that run Salt or the console: %w", err)
	}
	for i := range hosts {
		hosts[i].HostsControl = slices.Contains(control, hosts[i].Ref)
	}
	return nil
}

func precheck() stage {
	return repeating(StagePrecheck, func(j judgement, host Host) Host {
		return host.at(HostWaiting, slices.Concat(j.versionsGone(), host.Shortfall.reasons())...)
	})
}

// recheck has review say what a minion lacks that turns out to have nothing to do.
func recheck(review func(judgement, Host) Host) stage {
	return repeating(StageRecheck, func(j judgement, host Host) Host {
		if j.foundNothing() {
			return j.rollout.conclude(review(j, host), false, because(AlreadyDone))
		}
		return j.rollout.begin(host)
	}).provingNothingToDo()
}

func recheckUpdates() stage {
	return recheck(func(j judgement, host Host) Host { return j.withShortfall(host, salt.LeftNewer) }).consulting(round.consultAdvisories)
}

func recheckChanges() stage {
	return recheck(func(_ judgement, host Host) Host { return host }).withoutRefresh()
}

// repeating is a later dry run. It passes if its changes are all in the plan.
func repeating(name Stage, holds func(judgement, Host) Host) stage {
	return dryRun(name, previewPlan, func(j judgement, host Host) Host {
		if len(host.unplanned(j.answer.Changes)) > 0 || !slicex.IsSubset(j.answer.Steps, host.Work.Steps) ||
			j.answer.Can.Has(ability.FollowPlans) != host.Pinned() || !slicex.IsSubset(j.otherChanges(), host.OtherChanges) {
			return j.rollout.outdate(host, because(PlanGrew))
		}
		host.bootID = j.answer.BootID
		return holds(j, host)
	}).guardedBy(rechecks)
}

func (j judgement) judgeDryRun(host Host) Host {
	switch answer := j.answer; {
	case !j.wasDryRun:
		return j.rollout.stop(host, because(NotSentAsDryRun))
	case j.busyWith() != "":
		return j.turnedDown(host)
	case answer.Refused == salt.RefusedOutdated && host.Stage != StagePlan:
		return j.rollout.outdate(host, because(Reported).saying(answer.Comment))
	case answer.Failure != nil && answer.Failure.ModuleMissing():
		return j.rollout.stop(host, because(LacksModules).saying(answer.Problem))
	case answer.Problem != "":
		return j.rollout.stop(diagnosed(host, answer.RunNotes, problemOf(answer)))
	case len(answer.Changes)+len(answer.Steps) > 0 && !answer.Preview:
		return j.rollout.stop(host, because(DryRunChanged))
	case j.stage.readsBack(j, host) && j.status == nil:
		return j.stopOnceSilent(host, because(NoScan))
	}
	return j.stage.passed(j, host)
}

// awaitDryRun has nothing to recover: a dry run that is lost has failed.
func (j judgement) awaitDryRun(host Host) Host {
	switch {
	case j.activity == salt.Silent:
		return j.rollout.stop(host, because(NoAnswer))
	case j.now.Sub(j.sentAt) > dryRunDeadline:
		return j.rollout.stop(host, because(DryRunTimeout).about(inMinutes(dryRunDeadline)))
	case j.activity == salt.Working:
		return host.heardFrom()
	}
	return j.stopOnceSilent(host, because(NoDryRunResult).saying(j.lookupError))
}

func (j judgement) stopOnceSilent(host Host, why Reason) Host {
	if waited, enough := host.waited(j.now, j.timing.DryRunSilence); !enough {
		return waited
	}
	return j.rollout.stop(host, why)
}

// foundNothing reports whether a dry run passed and would change nothing.
func (e evidence) foundNothing() bool {
	return e.answer != nil && e.answer.Problem == "" && len(e.answer.Changes)+len(e.answer.Steps) == 0 &&
		(e.answer.Can.Has(ability.FollowPlans) || len(e.answer.OtherChanges) == 0)
}

// earnsPass reports whether a dry run, which left the host as it is, lets it be applied to.
func (e evidence) earnsPass(host Host) bool {
	return e.answer != nil && e.wasDryRun && e.answer.Problem == "" && !host.Has(PlanOutdated, RecheckFailed) && host.Status != HostPlanFailed && host.Status != HostPlanning
}

func (e evidence) otherChanges() []string {
	return slicex.Map(e.answer.OtherChanges, func(state salt.State) string { return state.Function + " " + state.Name })
}
