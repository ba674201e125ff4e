package rollout

import (
	"context"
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

// cleared is the submission of a real run. The Salt client checks its own guards before it clears the bytes.
func (s *sender) cleared(clearance *salt.Clearance, args map[string]any) submission {
	return submission{func(ctx context.Context) (salt.Submitted, error) { return s.applier.Apply(ctx, clearance) }, args}
}

// ticket ties a real run to one run id, to the hosts' current boot and, if it is their first, to their window.
func (s *sender) ticket(jid string, hosts []Host) salt.Ticket {
	ticket := salt.Ticket{RunID: jid, StartBy: s.Now().Add(startWindow), BootIDs: map[string]string{}}
	for _, host := range hosts {
		ticket.BootIDs[host.ID] = host.bootID
		closes := s.facts.openings[host.Ref].End
		if host.untouched(s.rollout.kind) && !closes.IsZero() && closes.Add(deliveryTime).Before(ticket.StartBy) {
			ticket.StartBy = closes.Add(deliveryTime)
		}
	}
	return ticket
}

func (s *sender) stepRequest(jid string, hosts []Host) salt.StepRequest {
	return salt.StepRequest{JID: jid, Minions: IDs(hosts), ChangeReference: s.rollout.ChangeReference, Running: s.facts.running, Ticket: s.ticket(jid, hosts)}
}
