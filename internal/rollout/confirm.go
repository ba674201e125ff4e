package rollout

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/maintenance"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/rollout/store"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/slicex"
)

// MaxReferenceLength is the longest change reference, in characters.
const MaxReferenceLength = maxLineLength

const confirmDeadline = 10 * time.Minute

// Confirmation is a person's order to apply a plan.
type Confirmation struct {
	ChangeReference string
	Confirmed       bool
	AllowMany       bool
	// Options are nil to take those that the rollout was created with.
	Options *Options
	// Name, unless empty, names the rollout.
	Name string
}

// order is a confirmation being examined.
type order struct {
	Confirmation
	options Options
	policy  Policy
	// status is the rollout's.
	status Status
	// standing and rule are set if a recurrence gives the order.
	standing *StandingApproval
	rule     *Rule
	planned  []Host
	openings map[int64]maintenance.Opening
	// scheduled means that it waits for a window. Its plan is rechecked then, so its dry run may be old.
	scheduled bool
	// found are the objections of the guards that needed Salt.
	found salt.GuardError
	// referenceRefusal is what the change management system said, unless it allowed the reference.
	referenceRefusal string
}

// Confirm checks every guard and, if none refuses, has the plan applied: at once,
// or after approval, or in its window. It needs apply:patch on all the minions. A
// refusal is a fault whose cause is a salt.GuardError. Of simultaneous calls, one succeeds.
func (s *Service) Confirm(ctx context.Context, actor permit.Actor, id int64, confirmation Confirmation) error {
	return s.ConfirmAnd(ctx, actor, id, confirmation, func(pgx.Tx, int64) error { return nil })
}

// ConfirmAnd is Confirm, and runs also in the transaction that confirms the rollout.
func (s *Service) ConfirmAnd(ctx context.Context, actor permit.Actor, id int64, confirmation Confirmation, also func(tx pgx.Tx, id int64) error) error {
	return s.confirm(ctx, actor, id, confirmation, nil, also)
}

func (s *Service) confirm(ctx context.Context, actor permit.Actor, id int64, confirmation Confirmation, standing *StandingApproval, also func(tx pgx.Tx, id int64) error) error {
	// The guards can wait minutes for minions. An order that was given stands, even if whoever gave it does not wait for the answer.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), confirmDeadline)
	defer cancel()
	confirmation.ChangeReference, confirmation.Name = strings.TrimSpace(confirmation.ChangeReference), strings.TrimSpace(confirmation.Name)
	hosts, err := loadHosts(ctx, s.DB, id, hostQuery{})
	if err != nil {
		return err
	}
	action := audit.Action{Name: "rollout.confirm", Resource: Resource(id), Minions: IDs(hosts), ChangeReference: confirmation.ChangeReference}
	o, err := s.examine(ctx, actor, id, hosts, confirmation, standing)
	action.Args = map[string]any{"confirm_real_apply": confirmation.Confirmed, "allow_more_than_eight_minions": confirmation.AllowMany, "options": o.options}
	action.Under = o.rule.audited()
	if confirmation.Name != "" && checkName(confirmation.Name) == nil {
		action.Args["name"] = confirmation.Name
	}
	if err == nil {
		err = s.transact(ctx, needs{id: id, admits: true}, func(t *transaction) error {
			if refusals := t.refusals(o); len(refusals) > 0 {
				return refused(refusals)
			}
			if err := s.Audit.Record(ctx, t.tx, actor, action, audit.Outcome{Result: audit.Succeeded, Code: http.StatusAccepted}); err != nil {
				return err
			}
			if err := also(t.tx, id); err != nil {
				return err
			}
			return t.accept(ctx, actor, o)
		})
	}
	if err != nil {
		return s.Audit.Refuse(ctx, actor, action, err)
	}
	return nil
}

// examine does the checks that need no lock on the rollout, which include those that wait for Salt or for the change reference.
func (s *Service) examine(ctx context.Context, actor permit.Actor, id int64, hosts []Host, confirmation Confirmation, standing *StandingApproval) (o order, err error) {
	o = order{Confirmation: confirmation, standing: standing, planned: inStatus(hosts, HostPlanned)}
	if err := authorize(actor, hosts, permit.ApplyPatch); err != nil {
		return o, err
	}
	rollout, err := recordOf(store.New(s.DB).Rollout(ctx, id))
	if err != nil {
		return o, err
	}
	if o.standing != nil {
		o.rule = rollout.rule.under(*o.standing, actor)
	}
	if confirmation.Options != nil {
		if err := s.CheckChoices(ctx, actor, *confirmation.Options, rollout.options); err != nil {
			return o, err
		}
		rollout.options = *confirmation.Options
	}
	o.options = rollout.options.forPlan(o.planned, rollout.scope)
	if err := cmp.Or(o.options.Check(rollout.scope), o.options.checkStart(s.Now()), checkName(o.Name)); err != nil {
		return o, err
	}
	if err := authorize(actor, hosts, o.options.Rights(rollout.scope)...); err != nil {
		return o, err
	}
	// Membership trails the fleet by seconds, and decides on approval for good.
	if err := s.groups.Refresh(ctx); err != nil {
		return o, err
	}
	if o.policy, err = s.Policy(ctx); err != nil {
		return o, err
	}
	if o.openings, err = openingsOf(ctx, s.DB, o.options, refsOf(o.planned), s.Now()); err != nil {
		return o, err
	}
	if never := slicex.Filter(o.planned, func(host Host) bool { _, has := o.openings[host.Ref]; return !has }); len(never) > 0 {
		return o, fault.New(fault.Invalid, "no_window", "The chosen window does not exist, or is never open together with those that bind %s.", fault.Names(IDs(never)))
	}
	o.scheduled = o.options.WindowID != 0 || slices.ContainsFunc(o.planned, func(host Host) bool { return !o.openings[host.Ref].Covers(s.Now()) })
	if o.status = rollout.status; o.status != Planning && o.immediate() {
		withPlans, err := loadHosts(ctx, s.DB, id, hostQuery{refs: refsOf(o.planned), withPlans: true})
		if err != nil {
			return o, err
		}
		o.found = s.lookNow(ctx, withPlans)
	}
	o.referenceRefusal, err = s.askAtConfirmation(ctx, o)
	return o, err
}

// immediate reports whether the person expects the whole plan to start now, and so
// should hear now of anything in its way. Otherwise each minion is checked in its turn.
func (o order) immediate() bool {
	return !o.scheduled && len(o.planned) <= salt.MaxBatch
}

func (s *Service) lookNow(ctx context.Context, hosts []Host) (refusals salt.GuardError) {
	for master, group := range byMaster(hosts) {
		if seen, err := s.look(ctx, master, group, group); err == nil {
			refusals = append(refusals, seen.refusals(startingNowBySalt, group)...)
		} else {
			refusals = append(refusals, salt.Refusal{Guard: salt.GuardIdle, Minions: IDs(group),
				Message: "Could not check that no patch run is in progress. " + fault.From(err).Message})
		}
	}
	return refusals
}

// refusals returns every guard's objection to an order.
func (t *transaction) refusals(o order) (found salt.GuardError) {
	hosts, present := inStatus(t.hosts, HostPlanned), o
	// If the dry run has ended since the order was examined, nobody has read its plan.
	if present.planned = hosts; o.status != Planning {
		present.status = t.rollout.status
	}
	found = append(present.refusals(), o.found...)
	if len(hosts) == 0 {
		// There is nothing to apply, but the other guards still have their say.
		hosts = t.hosts
	}
	sets, ordered := confirming, t.rollout
	if ordered.options = o.options; o.immediate() {
		sets |= startingNow
	}
	groups := byMaster(hosts)
	for _, master := range slices.Sorted(maps.Keys(groups)) {
		config := t.configOf(master)
		clients := salt.CheckGuards(applyRequest(o.ChangeReference, o.Confirmed, groups[master]), t.Now(), config.DryRunValidity)
		found = slices.Concat(found, facts{rollout: ordered, config: config}.refusals(sets, groups[master]), slicex.Filter(clients, func(refusal salt.Refusal) bool {
			return refusal.Guard != salt.GuardIdle && (refusal.Guard != salt.GuardDryRun || !o.scheduled)
		}))
	}
	return found
}

func (o order) lacksPlan() string {
	switch {
	case o.status == Planning:
		return "The dry run has not finished."
	case o.status.Finished():
		return fmt.Sprintf("This rollout has ended (%s) and has no plan left to apply.", o.status)
	}
	return ""
}

func (o order) repeats() string {
	if o.status == Planned || o.lacksPlan() != "" {
		return ""
	}
	return "This rollout has already been confirmed."
}

func (o order) exceedsBatch() string {
	if len(o.planned) <= salt.MaxBatch || o.AllowMany {
		return ""
	}
	return fmt.Sprintf("The plan has %d minions. More than eight need the explicit override.", len(o.planned))
}

// accept fixes the plan's options and waves, and sets it going or asks for approval.
func (t *transaction) accept(ctx context.Context, actor permit.Actor, o order) error {
	hosts := inStatus(t.hosts, HostPlanned)
	clusters, err := grainValues(ctx, t.queries, o.options.SpreadGrain, refsOf(hosts))
	if err != nil {
		return err
	}
	if o.options.SpreadGrain != "" && !slices.ContainsFunc(hosts, func(host Host) bool { return clusters[host.Ref] != "" }) {
		return fault.New(fault.Invalid, "bad_options", "None of these minions has the grain %q.", o.options.SpreadGrain)
	}
	if hosts, err = t.fixPlaces(ctx, o.options, hosts); err != nil {
		return err
	}
	r := &t.rollout
	r.options, r.ChangeReference, r.ConfirmedBy, r.ConfirmedAt = o.options, o.ChangeReference, &actor.UserID, new(t.Now())
	r.Name = cmp.Or(o.Name, r.Name)
	r.actFor(actor)
	if err := t.save(ctx, slicex.Map(assignWaves(hosts, o.options, o.openings, clusters), func(host Host) Host {
		return host.at(HostWaiting, host.Shortfall.reasons()...)
	})...); err != nil {
		return err
	}
	if err := t.note(ctx, actor, "Confirmed the plan as "+o.ChangeReference+"."); err != nil {
		return err
	}
	if o.standing != nil {
		return t.acceptStanding(ctx, o)
	}
	needsApproval, err := o.policy.needsApproval(ctx, t.tx, hosts)
	if err != nil {
		return fmt.Errorf("apply the approval policy: %w", err)
	}
	if needsApproval {
		return t.askForApproval(ctx, actor)
	}
	return t.proceed(ctx)
}

// proceed lets minions start, and starts those that can at once.
func (t *transaction) proceed(ctx context.Context) error {
	t.setStatus(Running, Wait{}, nil)
	if err := t.setReferencePassed(ctx, false); err != nil {
		return err
	}
	return t.admit(ctx)
}

func describe(refusals salt.GuardError) string {
	sentences := make([]string, len(refusals))
	for i, refusal := range refusals {
		sentences[i] = fmt.Sprintf("%s [%s]", refusal.Message, refusal.Guard)
	}
	return strings.Join(sentences, " ")
}

// refused is Invalid when correcting the request would be enough, and otherwise a Conflict.
func refused(refusals salt.GuardError) error {
	kind := fault.Invalid
	var distinct salt.GuardError
	for _, refusal := range refusals {
		if !correctable(refusal.Guard) {
			kind = fault.Conflict
		}
		if !slices.ContainsFunc(distinct, func(earlier salt.Refusal) bool { return earlier.Message == refusal.Message }) {
			distinct = append(distinct, refusal)
		}
	}
	return &fault.Error{Kind: kind, Code: "guard_refused", Message: "The apply was refused. " + describe(distinct), Cause: distinct}
}
