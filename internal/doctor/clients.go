package doctor

import (
	"context"
	"errors"
	"time"

	"github.com/saltern/saltern/internal/background"
	"github.com/saltern/saltern/internal/callformat"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/salt"
)

const (
	// nobody is a target that no minion has, so a call to it reaches none.
	nobody        = "saltern-doctor-probe.invalid"
	pingFunction  = "test.ping"
	eventAttempts = 3
	eventWait     = 2 * time.Second
)

// probe is a read that shows whether a client is enabled.
type probe struct {
	client callformat.Client
	// send is nil if the ACL allows no such read.
	send func() error
}

func (e *exam) probes(ctx context.Context) []probe {
	read := e.master.Read()
	wheel, runner, local, async := probe{client: callformat.Wheel}, probe{client: callformat.Runner}, probe{client: callformat.Local}, probe{client: callformat.LocalAsync}
	if e.may(callformat.Wheel, "key.list_all") {
		wheel.send = func() error { _, err := read.KeyNames(ctx); return err }
	}
	if e.may(callformat.Runner, "jobs.list_job") {
		runner.send = func() error { _, err := read.Job(ctx, salt.NewJID(e.config.Now())); return err }
	} else if e.may(callformat.Runner, "manage.present") {
		runner.send = func() error { _, err := read.Present(ctx); return err }
	}
	if e.mayOn(nobody, pingFunction) {
		local.send = func() error { _, err := read.Ping(ctx, []string{nobody}); return err }
		async.send = func() error { return e.submitPing(ctx, nobody) }
	}
	return []probe{wheel, runner, local, async}
}

func (e *exam) submitPing(ctx context.Context, id string) error {
	_, err := e.master.Read().Submit(ctx, "", callformat.Call{Client: callformat.LocalAsync, Function: pingFunction,
		Target: callformat.Target{Type: "list", IDs: []string{id}}})
	return err
}

// checkClients reports whether the master is still answering.
func (e *exam) checkClients(ctx context.Context) bool {
	var disabled []string
	answering := true
	for _, probe := range e.probes(ctx) {
		name := string(probe.client)
		check := Check{Area: AreaClients, Subject: name, Status: Skipped}
		switch {
		case !answering:
			continue
		case probe.send == nil:
			check.Detail = "The " + name + " client was not tried, because the ACL might deny the call."
			e.add(check)
			continue
		}
		switch err := probe.send(); {
		case err == nil || errors.Is(err, salt.ErrNoMinions) || errors.Is(err, salt.ErrUnknownJob):
			check.Status, check.Detail, e.working[name] = Passed, "Enabled.", true
		case salt.KindOf(err) == salt.ClientDisabled:
			disabled, e.disabled[name] = append(disabled, name), true
			continue
		default:
			check.Status, check.Detail = Failed, "A call through the "+name+" client failed. "+err.Error()
			answering = salt.KindOf(err) != salt.Timeout && salt.KindOf(err) != salt.Unreachable
		}
		e.add(check)
	}
	if len(disabled) > 0 {
		e.add(Check{Area: AreaClients, Status: Failed,
			Detail: "The login works, but the master's netapi_enable_clients lacks " + fault.Names(disabled) + ".",
			Fix:    "Set this in the master's configuration, " + restartSalt + ":", Snippet: salt.EnableClientsLine})
	}
	return answering
}

func (e *exam) checkEvents(ctx context.Context, sample []string) {
	const fix = "Have any proxy in front of salt-api pass GET /events through unbuffered, as with this for nginx:"
	const snippet, meanwhile = "proxy_buffering off;", " Without it, changes show only at the next poll."
	check := Check{Area: AreaEvents, Status: Passed, Detail: "The event stream opens. No minion could be pinged to cause an event."}
	if err := e.master.Read().CheckEvents(ctx); err != nil {
		check = Check{Area: AreaEvents, Status: Failed, Detail: "The event stream does not open. " + err.Error() + meanwhile, Fix: fix, Snippet: snippet}
	} else if len(sample) > 0 && e.working[string(callformat.LocalAsync)] {
		check.Detail = "The event stream opens and carries job events."
		if !e.hearsPing(ctx, sample[0]) {
			check = Check{Area: AreaEvents, Status: Failed, Detail: "The event stream opens, but a ping caused no event on it.", Fix: fix, Snippet: snippet}
		}
	}
	e.add(check)
}

// hearsPing pings more than once, because salt-api starts listening a moment after it opens the stream.
func (e *exam) hearsPing(ctx context.Context, id string) bool {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	listening, opened := context.WithCancel(ctx)
	defer opened()
	waiting, heard := context.WithCancel(ctx)
	defer heard()
	background.Go(e.config.Logger, func() {
		defer opened()
		e.master.Read().Events(ctx, func(event salt.Event) {
			opened()
			if event.Kind == salt.EventJobNew || event.Kind == salt.EventJobReturn {
				heard()
			}
		})
	})
	<-listening.Done()
	for range eventAttempts {
		_ = e.submitPing(ctx, id) // if it fails, no event comes
		select {
		case <-waiting.Done():
			return ctx.Err() == nil
		case <-time.After(eventWait):
		}
	}
	return false
}
