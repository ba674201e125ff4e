package rollout

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/rollout/store"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/slicex"
)

// Verdict says whether a rollout and its retries let a later ring go on.
type Verdict string

// The verdicts.
const (
	VerdictPending Verdict = "pending"
	// VerdictPassed allows for minions that are incomplete, as nothing went wrong on them.
	VerdictPassed Verdict = "passed"
	// VerdictFailed comes with the first minion that goes wrong.
	VerdictFailed Verdict = "failed"
	// VerdictInterrupted was cancelled after it had changed minions, and VerdictAbandoned before.
	VerdictInterrupted Verdict = "interrupted"
	VerdictAbandoned   Verdict = "abandoned"
)

// Proof is what a rollout and its retries have shown.
type Proof struct {
	// Latest is the rollout, or its last retry. It has no Headcount.
	Latest  Summary
	Verdict Verdict
	// EndedAt is nil while any of them is unfinished.
	EndedAt *time.Time
	// Hosts has each minion's last outcome. Partial means that there are more, which the reader may not view.
	Hosts   []Host
	Partial bool

	// attempts are oldest first.
	attempts []attempt
}

type attempt struct {
	Summary
	witnesses, harmed []Host
}

// ProofOf reads a rollout with its retries. Versions and PromoteProven need withVersions.
func (s *Service) ProofOf(ctx context.Context, actor permit.Actor, id int64, withVersions bool) (Proof, error) {
	if err := actor.Require(permit.ViewRollout); err != nil {
		return Proof{}, err
	}
	return s.proofOf(ctx, actor, id, hostQuery{scope: viewScope(actor), withPlans: withVersions})
}

// HasPassed is for the background work. It goes by all of a rollout's minions.
func (s *Service) HasPassed(ctx context.Context, id int64) (bool, error) {
	proof, err := s.proofOf(ctx, permit.System(), id, hostQuery{})
	return proof.Verdict == VerdictPassed, err
}

func (s *Service) proofOf(ctx context.Context, actor permit.Actor, id int64, query hostQuery) (p Proof, err error) {
	err = pgx.BeginTxFunc(ctx, s.DB, pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly}, func(tx pgx.Tx) error {
		ids, err := store.New(tx).WithRetries(ctx, id)
		if err != nil {
			return err
		}
		summaries, err := loadSummaries(ctx, tx, actor, ids)
		if err != nil {
			return err
		}
		for _, summary := range slices.Backward(summaries) {
			hosts, err := loadHosts(ctx, tx, summary.ID, query)
			if err != nil {
				return err
			}
			p.add(summary, hosts)
		}
		all, err := store.New(tx).CountHosts(ctx, id)
		p.Partial = int(all) > len(p.Hosts)
		return err
	})
	if err != nil {
		return Proof{}, fmt.Errorf("read what rollout %d proved: %w", id, err)
	}
	p.conclude()
	return p, nil
}

func (p *Proof) add(summary Summary, hosts []Host) {
	// A retry that nobody has confirmed takes nothing from a result that there already is.
	idle := summary.ConfirmedAt == nil && summary.Status != Succeeded && summary.Status != Failed
	if idle && slices.ContainsFunc(p.attempts, func(a attempt) bool { return a.Status == Succeeded || a.Status == Failed }) {
		return
	}
	p.Latest, p.attempts = summary, append(p.attempts, attempt{summary, slicex.Filter(hosts, Host.IsWitness), slicex.Filter(hosts, Host.harmed)})
	if len(p.attempts) == 1 {
		p.Hosts = hosts
		return
	}
	retried := slicex.GroupBy(hosts, func(host Host) int64 { return host.Ref })
	for i, earlier := range p.Hosts {
		// A failure stands until a retry has ended well, and so does a result that a retry never got round to.
		for _, host := range retried[earlier.Ref] {
			ended := host.Status.Concluded() || host.WentWrong()
			if host.Status.Concluded() || ended && !earlier.harmed() || !earlier.WentWrong() && !earlier.Status.Concluded() {
				p.Hosts[i] = host
			}
		}
	}
}

// harmed reports whether what went wrong on the minion may be the fault of its plan.
func (h Host) harmed() bool {
	return h.Status == HostFailed || h.Status == HostUnknown || h.UndoneBy != 0
}

func (p *Proof) conclude() {
	busy := slices.ContainsFunc(p.Hosts, func(host Host) bool { return host.Status.InFlight() })
	if !busy && !slices.ContainsFunc(p.attempts, func(a attempt) bool { return a.FinishedAt == nil }) {
		p.EndedAt = slices.MaxFunc(p.attempts, func(a, b attempt) int { return a.FinishedAt.Compare(*b.FinishedAt) }).FinishedAt
	}
	cancelled := slices.ContainsFunc(p.Hosts, func(host Host) bool { return host.Has(RolloutCancelled, RolloutDeclined) }) ||
		p.Latest.Status == Cancelled && len(p.attempts) == 1
	switch {
	case slices.ContainsFunc(p.Hosts, Host.harmed), !cancelled && slices.ContainsFunc(p.Hosts, Host.WentWrong):
		p.Verdict = VerdictFailed
	case p.EndedAt == nil:
		p.Verdict = VerdictPending
	case !cancelled:
		p.Verdict = VerdictPassed
	case slices.ContainsFunc(p.Hosts, func(host Host) bool { return len(host.Done) > 0 }):
		p.Verdict = VerdictInterrupted
	default:
		p.Verdict = VerdictAbandoned
	}
}

// Version is a package's version, with the number of minions on which it succeeded. An empty one is its removal.
type Version struct {
	salt.Tested
	Minions int
}

// Versions lists what was installed where all went well, by package.
func (p Proof) Versions() []Version {
	counts := map[salt.Tested]int{}
	for _, a := range p.attempts {
		for _, host := range a.witnesses {
			for _, tested := range testedIn(host.Result) {
				counts[tested]++
			}
		}
	}
	return slicex.Map(slices.SortedFunc(maps.Keys(counts), compareTested), func(tested salt.Tested) Version { return Version{tested, counts[tested]} })
}

// Under reports whether it had a scope, whatever was promoted to it.
func (p Proof) Under(scope Scope) bool {
	scope.Promotion = p.Latest.Scope.Promotion
	return reflect.DeepEqual(scope, p.Latest.Scope)
}

// counts leaves out what was proved under another scope, which is not what an approver of this one saw.
func (p Proof) counts(by time.Time, scope Scope) bool {
	return p.EndedAt != nil && !p.EndedAt.After(by) && p.Verdict != VerdictInterrupted && p.Under(scope)
}

// CodeNothingTested is the fault of a promotion that would have no version to offer.
const CodeNothingTested = "nothing_tested"

// PromoteProven is Promote for all that a ring has proved by a time, so that a later ring which runs less often misses nothing.
// proofs are oldest first. The draft has its scope.
func (s *Service) PromoteProven(ctx context.Context, actor permit.Actor, proofs []Proof, by time.Time, draft Draft, also func(tx pgx.Tx, id int64) error) (int64, error) {
	tested, sources := provenBy(proofs, by, draft.Scope)
	if len(sources) == 0 {
		return 0, fault.New(fault.Conflict, CodeNothingTested, "There is nothing to promote.")
	}
	var chain []int64
	for _, source := range sources {
		chain = slices.Concat(chain, []int64{source.ID}, source.Scope.Promotion.Chain())
	}
	earlier := slices.Compact(slices.SortedFunc(slices.Values(chain[1:]), func(a, b int64) int { return cmp.Compare(b, a) }))
	promotion := Promotion{From: chain[0], Earlier: earlier}
	for _, proof := range proofs {
		if proof.Verdict == VerdictPassed && proof.counts(by, draft.Scope) {
			promotion.PlannedAt = proof.attempts[0].plannedAt()
		}
	}
	return s.promote(ctx, actor, promotion, tested, draft, also)
}

// suspects returns the versions that were in the plan of a minion that failed, and that the same minion has not since installed well.
func suspects(proofs []Proof) map[salt.Tested]bool {
	type installation struct {
		ref     int64
		version salt.Tested
	}
	open := map[installation]bool{}
	for _, proof := range proofs {
		for _, a := range proof.attempts {
			for _, host := range a.harmed {
				for _, version := range testedIn(host.Plan) {
					open[installation{host.Ref, version}] = true
				}
			}
			for _, host := range a.witnesses {
				for _, version := range testedIn(host.Result) {
					delete(open, installation{host.Ref, version})
				}
			}
		}
	}
	suspect := map[salt.Tested]bool{}
	for failed := range open {
		suspect[failed.version] = true
	}
	return suspect
}

// PlansSuspect reports whether a rollout would still install a version that is suspect by an earlier ring's rollouts, which are oldest first.
func (s *Service) PlansSuspect(ctx context.Context, actor permit.Actor, id int64, earlier []int64) (bool, error) {
	first, err := store.New(s.DB).FirstWithHarm(ctx, earlier)
	if err != nil || first == 0 {
		return false, err
	}
	proofs := make([]Proof, len(earlier[first-1:]))
	for i, source := range earlier[first-1:] {
		if proofs[i], err = s.ProofOf(ctx, actor, source, true); err != nil {
			return false, err
		}
	}
	suspect := suspects(proofs)
	hosts, err := loadHosts(ctx, s.DB, id, hostQuery{withPlans: len(suspect) > 0})
	return slices.ContainsFunc(inStatus(hosts, HostWaiting), func(host Host) bool {
		return slices.ContainsFunc(testedIn(host.Plan), func(version salt.Tested) bool { return suspect[version] })
	}), err
}

// provenBy keeps, for each platform, the versions of a package that succeeded last and are not suspect.
// It also returns the rollouts that they come from, newest first.
func provenBy(proofs []Proof, by time.Time, scope Scope) (testedSet, []Summary) {
	type place struct{ platform, name string }
	type found struct {
		versions []salt.Tested
		in       *Summary
	}
	latest, suspect := map[place]found{}, suspects(proofs)
	trusted := func(tested salt.Tested) bool { return !suspect[tested] }
	for _, proof := range slicex.Filter(proofs, func(p Proof) bool { return p.counts(by, scope) }) {
		for i, a := range proof.attempts {
			for platform, tested := range testedBy(a.witnesses) {
				for name, versions := range slicex.GroupBy(slicex.Filter(tested, trusted), func(t salt.Tested) string { return t.Package }) {
					latest[place{platform, name}] = found{versions, &proof.attempts[i].Summary}
				}
			}
		}
	}
	set, sources := testedSet{}, map[int64]Summary{}
	for where, f := range latest {
		set[where.platform], sources[f.in.ID] = append(set[where.platform], f.versions...), *f.in
	}
	for _, versions := range set {
		slices.SortFunc(versions, compareTested)
	}
	return set, slices.SortedFunc(maps.Values(sources), func(a, b Summary) int { return cmp.Compare(b.ID, a.ID) })
}
