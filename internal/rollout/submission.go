package rollout

import (
	"context"
	"fmt"
	"time"

	"github.com/saltern/saltern/internal/background"
	"github.com/saltern/saltern/internal/salt"
)

// deliveryTime lets a job that was sent just before its window closed still start.
const deliveryTime = 2 * time.Minute

// sendGrace is how long a job that is committed may take to be sent once its task was told to stop.
const sendGrace = 15 * time.Second

// submission is a job that is ready to send, with its arguments for the audit log.
type submission struct {
	send func(context.Context) (salt.Submitted, error)
	args map[string]any
}

// sendDespite outlasts a shutdown or a lost lease. Nobody else will send this job,
// so cutting it short would only leave its hosts unknown.
func (s submission) sendDespite(stopping context.Context) (salt.Submitted, error) {
	ctx, cancel := background.Outlast(stopping, sendGrace)
	defer cancel()
	return s.send(ctx)
}

// submissionFor builds the job for hosts that are at one stage with one plan. For
// a real run, the Salt client checks the guards itself before it clears the bytes.
func (d *dispatch) submissionFor(jid string, hosts []Host) (submission, error) {
	first, scope := hosts[0], d.rollout.scope
	if first.Stage.isDryRun() {
		options := scope.dryRunOptions(first.Excluded)
		if first.Stage != StagePlan && first.Pinned {
			options = salt.DryRunOptions{Mode: scope.mode(), Plan: first.Plan}
		}
		return submission{
			send: func(ctx context.Context) (salt.Submitted, error) {
				return d.applier.DryRun(ctx, jid, IDs(hosts), options)
			},
			args: map[string]any{"purpose": first.Stage, "scope": scope, "excluded": first.Excluded},
		}, nil
	}
	clearance, args, err := d.clear(jid, hosts)
	return submission{func(ctx context.Context) (salt.Submitted, error) { return d.applier.Apply(ctx, clearance) }, args}, err
}

// clear ties a real run to one run id and to the hosts' current boot. A site's
// own state understands none of that, and is sent no arguments.
func (d *dispatch) clear(jid string, hosts []Host) (*salt.Clearance, map[string]any, error) {
	first, startBy, bootIDs := hosts[0], d.Now().Add(startWindow), map[string]string{}
	for _, host := range hosts {
		bootIDs[host.ID] = host.bootID
		if host.closes != nil && host.closes.Add(deliveryTime).Before(startBy) {
			startBy = host.closes.Add(deliveryTime)
		}
	}
	if first.Stage != StageApply {
		hook := d.rollout.options.hookOf(first.Stage)
		if hook == "" && (first.Stage != StageReboot || !d.rollout.options.reboots()) {
			// To the client, no hook means a reboot.
			return nil, nil, fmt.Errorf("the rollout's options do not ask for a %s", first.Stage)
		}
		clearance, err := d.applier.ClearStep(salt.StepRequest{JID: jid, Minions: IDs(hosts), ChangeReference: d.rollout.ChangeReference,
			Running: d.seen.running, Hook: hook, RunID: jid, StartBy: startBy, BootIDs: bootIDs})
		if hook == "" {
			return clearance, nil, err
		}
		return clearance, map[string]any{"hook": hook}, err
	}
	request := applyRequest(d.rollout.ChangeReference, true, hosts, d.seen)
	request.JID = jid
	if first.Pinned {
		request.Plan, request.Mode, request.RunID, request.StartBy, request.BootIDs = first.Plan, d.rollout.scope.mode(), jid, startBy, bootIDs
	}
	clearance, err := d.applier.Clear(request)
	return clearance, map[string]any{"pinned": first.Pinned, "plan": request.Plan}, err
}
