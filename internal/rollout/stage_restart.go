package rollout

import (
	"context"
	"slices"

	"github.com/saltern/saltern/internal/patch"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/slicex"
)

// restarting sends the never-restart list with every job, so that an entry binds a plan that was made before it.
func restarting() remedy {
	return remedy{
		name: StageRestart, besides: salt.LeftStale,
		gather: []gatherer{gatherNeverRestart},
		ask:    func(s *sender) salt.Remedy { return salt.Remedy{Never: s.facts.never} },
		lacks:  func(status salt.PatchStatus, _ []salt.Step) []string { return status.StaleServices },
		also:   judgement.withStopped,
	}
}

// restartAfterwards follows a change of packages. A reboot takes its place.
func restartAfterwards() stage {
	s := restarting().run().when(func(options Options, host Host) bool {
		return options.RestartServices && len(host.Work.Steps) > 0 && !rebootIsDue(options, host)
	})
	s.unfinished = NotRestarted
	return s
}

// withStopped has a host's shortfall name the services that its scan shows a run to have left down, and no others.
func (j judgement) withStopped(host Host) Host {
	down := j.status.StoppedServices
	host.Shortfall = host.Shortfall.without(func(left salt.Omission) bool {
		return left.Why == salt.LeftStopped || slices.Contains(down, left.Package)
	}).
		adding(slicex.Map(down, func(unit string) salt.Omission { return salt.Omission{Package: unit, Why: salt.LeftStopped} }))
	return host
}

func gatherNeverRestart(ctx context.Context, s *sender, _ []Host) (err error) {
	s.facts.never, err = s.patch.NeverRestart(ctx)
	return err
}

func (r round) consultNeverRestart(ctx context.Context, hosts []Host) error {
	never, err := r.patch.NeverRestart(ctx)
	for _, host := range hosts {
		r.found[host.ID].never = never
	}
	return err
}

// foreseeingRestarts puts into a plan that changes packages the services that restartAfterwards may restart.
func (j judgement) foreseeingRestarts(host Host) Host {
	host.Work.Steps, host.Work.Spared = nil, nil
	for _, unit := range postgres.Texts(j.answer.WouldRestart) {
		if patch.IsListed(j.never, unit) {
			host.Work.Spared = append(host.Work.Spared, salt.Omission{Package: unit, Why: salt.LeftNeverRestart})
		} else {
			host.Work.Steps = append(host.Work.Steps, salt.Step{Action: string(StageRestart), Name: unit})
		}
	}
	return host
}
