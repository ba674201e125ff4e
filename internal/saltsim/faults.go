package saltsim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Fault spoils the replies to some requests, as a proxy or a broken link would.
type Fault struct {
	// Path is a prefix of the request's path, and Function the "fun" of one of
	// its lowstates. When matches a lowstate as a minion would read it, and must
	// not call the Master. Each is ignored when empty.
	Path, Function string
	When           func(Call) bool
	// Times is how many requests are spoilt: 0 means one, and a negative number
	// all of them until ClearFaults.
	Times int
	// AfterRunning lets the request run first. Otherwise Salt never sees it.
	AfterRunning bool

	// Status, Header and Body replace the reply. Without a Body it is an HTML page.
	Status int
	Header http.Header
	Body   string
	// Cut closes the connection: halfway through the reply if the request ran,
	// otherwise before any.
	Cut bool
	// Hang sends nothing until the client gives up.
	Hang bool
	// Delay holds a request up. With it, nothing else is spoilt.
	Delay time.Duration
}

// Inject adds a fault. A request meets the oldest one that matches it.
func (m *Master) Inject(fault Fault) {
	m.mu.Lock()
	defer m.mu.Unlock()
	fault.Times = cmp.Or(fault.Times, 1)
	m.faults = append(m.faults, &fault)
}

// FailNext answers the next requests with an HTTP status, without running them.
func (m *Master) FailNext(status, times int) { m.Inject(Fault{Status: status, Times: times}) }

// CutNextApply runs the next real apply, hook or reboot and cuts off the reply, so
// that the caller cannot tell whether it was accepted.
func (m *Master) CutNextApply() { m.Inject(Fault{When: Call.isRealRun, AfterRunning: true, Cut: true}) }

// ClearFaults removes every injected fault.
func (m *Master) ClearFaults() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.faults = nil
}

func (m *Master) takeFault(r *request) *Fault {
	for i, fault := range m.faults {
		if !fault.matches(r) {
			continue
		}
		if fault.Times--; fault.Times == 0 {
			m.faults = slices.Delete(m.faults, i, i+1)
		}
		return fault
	}
	return nil
}

func (f *Fault) matches(r *request) bool {
	if !strings.HasPrefix(r.URL.Path, f.Path) {
		return false
	}
	return f.Function == "" && f.When == nil || slices.ContainsFunc(r.lowstates, func(low object) bool {
		call := Call{JID: text(low["jid"]), Function: text(low["fun"])}
		call.Args, call.Kwargs = splitArguments(publishedArguments(low), false)
		return (f.Function == "" || f.Function == call.Function) && (f.When == nil || f.When(call))
	})
}

func (m *Master) sendFault(w http.ResponseWriter, r *request, fault *Fault, trueBody []byte) {
	switch {
	case fault.Hang:
		<-r.Context().Done()
		panic(http.ErrAbortHandler)
	case fault.Cut:
		if trueBody != nil {
			w.Header().Set("Content-Type", "application/json")
			w.Header().Set("Content-Length", strconv.Itoa(len(trueBody)))
			_, _ = w.Write(trueBody[:len(trueBody)/2])
			_ = http.NewResponseController(w).Flush()
		}
		panic(http.ErrAbortHandler)
	}
	header, body, status := page(cmp.Or(fault.Status, http.StatusOK), "The request was not completed.").render()
	if fault.Body != "" {
		header, body = http.Header{"Content-Type": {"application/json"}}, []byte(fault.Body)
	}
	maps.Copy(header, fault.Header)
	m.send(w, header, body, status)
}

// StopAPI closes salt-api's port and connections. Jobs go on and return.
func (m *Master) StopAPI() {
	m.mu.Lock()
	server, listener := m.server, m.listener
	m.server = nil
	m.mu.Unlock()
	if server != nil {
		_ = server.Close()
		// The server may not have taken the listener over yet.
		_ = listener.Close()
	}
}

// StartAPI undoes StopAPI on the same port. Earlier sessions are lost.
func (m *Master) StartAPI() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case m.isClosed():
		return errors.New("the simulated master is closed")
	case m.server != nil:
		return nil
	}
	listener, err := net.Listen("tcp", m.address)
	if err != nil {
		return fmt.Errorf("restart the simulated salt-api: %w", err)
	}
	m.serve(listener)
	return nil
}

// RestartAPI is StopAPI and then StartAPI.
func (m *Master) RestartAPI() error {
	m.StopAPI()
	return m.StartAPI()
}

// SetMasterDown stops or starts the master behind a working API. Meanwhile
// returns are lost. Logins, runner and wheel calls hang, and run once the master
// is back even if their caller has given up. Local calls give 500 after a wait
// (see WaitScale); if it is back sooner, the job is recorded but reaches no minion.
func (m *Master) SetMasterDown(down bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if down && m.outage == nil {
		m.outage = make(chan struct{})
	} else if !down && m.outage != nil {
		close(m.outage)
		m.outage = nil
	}
}

func (m *Master) awaitMaster() {
	if m.outage != nil && !await(m, nil, m.outage) {
		panic(http.ErrAbortHandler)
	}
}

// outlastOutage reports whether the master came back before a local call timed out.
func (m *Master) outlastOutage() bool {
	timedOut, cancel := context.WithTimeout(context.Background(), m.scaled(15))
	defer cancel()
	return await(m, timedOut.Done(), m.outage)
}

// ExpireTokens ends every session now, whatever expiry its owner was told.
func (m *Master) ExpireTokens() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, s := range m.sessions {
		s.expires = m.now()
	}
}

// ForgetJobs empties the job cache. Running jobs go on, but their returns are lost.
func (m *Master) ForgetJobs() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.jobs, m.jobOrder = map[string]*job{}, nil
}

type holdMode int

const (
	holdNothing holdMode = iota
	holdStateRuns
	holdRealRuns
)

func (h *host) holds(t *task) bool {
	held := h.hold == holdStateRuns && t.IsStateRun() || h.hold == holdRealRuns && t.isRealRun()
	return h.Behaviour == Frozen || held && !t.turnedAway
}

// resume finishes and starts whatever a hold or a freeze no longer keeps back.
func (m *Master) resume(h *host) {
	for _, t := range slices.Clone(h.tasks) {
		m.complete(t)
	}
	missed := h.missed
	h.missed = nil
	for _, t := range missed {
		m.deliver(t)
	}
}

// Hold keeps a minion's state runs, dry or real, running until Release.
func (m *Master) Hold(id string) { m.withHost(id, func(h *host) { h.hold = holdStateRuns }) }

// HoldApplies is Hold for real applies, hooks and reboots only.
func (m *Master) HoldApplies(id string) { m.withHost(id, func(h *host) { h.hold = holdRealRuns }) }

// Release ends a hold. What only the hold kept running has finished on return.
func (m *Master) Release(id string) {
	m.withHost(id, func(h *host) {
		h.hold = holdNothing
		m.resume(h)
	})
}

// Running returns the calls that a minion is working on.
func (m *Master) Running(id string) []Call {
	var calls []Call
	m.withHost(id, func(h *host) {
		for _, t := range h.tasks {
			calls = append(calls, t.Call)
		}
	})
	return calls
}

// Override makes a minion answer a function with any value and retcode, without
// running it, until ClearOverride. Minion.Override can choose by arguments.
func (m *Master) Override(id, function string, answer Return) {
	m.withHost(id, func(h *host) {
		if h.overrides == nil {
			h.overrides = map[string]Return{}
		}
		h.overrides[function] = answer
	})
}

// ClearOverride undoes Override.
func (m *Master) ClearOverride(id, function string) {
	m.withHost(id, func(h *host) { delete(h.overrides, function) })
}

// ReplaceKey puts another machine in a minion's place, in the same bucket: it
// has a new fingerprint and boot id and no run records.
func (m *Master) ReplaceKey(id string) {
	m.withHost(id, func(h *host) {
		state := m.keyState(h)
		h.generation++
		m.becomeAnotherMachine(h, fmt.Sprintf("key %d of %s", h.generation, id))
		m.placeKey(h, state)
		m.announce(h)
	})
}

// Reboot reboots a minion from outside Salt, interrupting what it was doing.
func (m *Master) Reboot(id string) { m.withHost(id, m.reboot) }

// RestartMinion restarts the minion process. Its jobs never return and it forgets
// the jids that it has seen. The formula's transaction goes on; a site's is cut off.
func (m *Master) RestartMinion(id string) { m.withHost(id, m.restartMinion) }
