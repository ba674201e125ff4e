package rollout

import (
	"github.com/saltern/saltern/internal/salt"
)

// hook runs the state of the site's that an option names.
func hook(name Stage, option func(Options) string, passed func(judgement, Host) Host) stage {
	return stage{
		name: name, status: HostApplying, guards: anyJob | changes,
		wanted: func(options Options, host Host) bool { return option(options) != "" && !host.did(name) },
		submit: func(s *sender, jid string, hosts []Host) (submission, error) {
			clearance, err := s.applier.ClearHook(option(s.rollout.options), s.stepRequest(jid, hosts))
			return s.cleared(clearance, map[string]any{"hook": option(s.rollout.options)}), err
		},
		decode:    decodeStep,
		readsBack: judgement.needsRunRecord,
		judge:     judgement.judgeRun, recover: judgement.recoverRun, passed: passed,
	}
}

func drain() stage {
	s := hook(StageDrain, func(o Options) string { return o.DrainHook }, judgement.advance)
	// Even a drain that fails or goes silent may have taken the minion out of service.
	s.doneOnceSent = true
	s.failed = func(j judgement, host Host, why Reason) Host { return j.rollout.stop(host, because(DrainFailed), why) }
	return s
}

func health() stage {
	s := hook(StageHealth, func(o Options) string { return o.HealthHook }, judgement.advance)
	s.unfinished = HealthFailed
	return s
}

func undrain() stage {
	s := hook(StageUndrain, func(o Options) string { return o.UndrainHook }, func(_ judgement, host Host) Host {
		return host.undoing(StageDrain).at(host.outcome)
	})
	s.unfinished = UndrainFailed
	return s
}

func decodeStep(_ *salt.Master, returned salt.Return) salt.PatchRun {
	return salt.DecodeStepRun(returned)
}
