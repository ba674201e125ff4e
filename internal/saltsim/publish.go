package saltsim

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"
)

// Salt's defaults, and the simulator's own for a Slow minion.
const (
	defaultTimeout = 5.0
	defaultGather  = 10.0
	rememberedJIDs = 100
	aesRotation    = time.Minute
	defaultDelay   = 200 * time.Millisecond
)

// publication is one sending of a job. A jid that is resent has several.
type publication struct {
	Call
	arguments  []any
	target     any
	targetType string
	user       string
	metadata   any
	job        *job
	entry      *Entry
	// unheard means that the master had only just started, and no minion had reconnected.
	unheard bool
}

// task is one minion's part in a publication.
type task struct {
	*publication
	host *host
	pid  int
	// finish makes the task's changes and yields its return.
	finish func() Return
	// interrupt, if set, leaves the host as a transaction that was cut off would.
	interrupt func()
	// afterReturn, if set, runs once the return is on its way.
	afterReturn func()
	// detached work outlives the minion process; orphaned means that it has had to.
	detached, orphaned bool
	// turnedAway means that the run was refused at once, so no hold applies.
	turnedAway bool
	// due means that only a hold keeps the task from finishing.
	due  bool
	done chan struct{}
}

func (m *Master) runLocal(r *request, client string, low object) reply {
	function, _ := low["fun"].(string)
	if function == "" || low["tgt"] == nil {
		return unexpectedError()
	}
	duringOutage := m.outage != nil
	if duringOutage && !m.outlastOutage() {
		return unexpectedError()
	}
	if m.expired(r.session) {
		return page(http.StatusUnauthorized, "Authentication error occurred.")
	}
	remembered := 4 * len(m.hosts)
	low["tgt"] = m.commons.share(low["tgt"], remembered)
	if kwarg, _ := low["kwarg"].(object); kwarg["known"] != nil {
		kwarg["known"] = m.commons.share(kwarg["known"], remembered)
	}
	p := &publication{
		Call:      Call{JID: text(low["jid"]), Function: function},
		arguments: publishedArguments(low), target: low["tgt"], targetType: cmp.Or(text(low["tgt_type"]), "glob"),
		user: r.session.account.Username, metadata: low["metadata"], unheard: duringOutage,
	}
	ids, missing := m.resolve(p.target, p.targetType)
	if !m.mayPublish(r.session.account.Perms, function, p.arguments, ids) {
		m.emitDenial(p, client, r.session)
		return page(http.StatusUnauthorized, "Authorization error occurred.")
	}
	tasks := m.publish(p, client, ids, missing)
	switch {
	case len(ids) == 0:
		return plain(object{})
	case client == "local_async":
		return plain(object{"jid": p.JID, "minions": ids})
	}
	patience := number(low["timeout"], defaultTimeout) + number(low["gather_job_timeout"], defaultGather)
	m.gather(r, p, tasks, len(ids)+len(missing), patience)
	answers := object{}
	for _, id := range ids {
		answers[id] = false
	}
	for _, id := range missing {
		answers[id] = "Minion did not return. [No response]\nThe minions may not have all finished running and any remaining " +
			"minions will return upon completion. To look up the return data for this job later, run the following command:\n\n" +
			"salt-run jobs.lookup_jid " + p.JID
	}
	for id, answer := range p.job.returns {
		if h := m.hosts[id]; h != nil && h.Lag.Seconds() > patience {
			continue
		}
		answers[id] = answer.Value
		if truthy(low["full_return"]) {
			answers[id] = withOutputter(function, object{"ret": answer.Value, "retcode": answer.Retcode, "jid": p.JID})
		}
	}
	return plain(answers)
}

// publish records a job and hands it to every minion that would read it. A
// target that matches no accepted key publishes nothing.
func (m *Master) publish(p *publication, client string, ids, missing []string) []*task {
	p.Args, p.Kwargs = splitArguments(p.arguments, false)
	if p.JID == "" {
		p.JID = m.newJID()
	}
	if !m.options.LedgerChangesOnly || !isPoll(p.Function) {
		p.entry = m.record(Entry{User: p.user, Client: client, Call: p.Call, Target: p.target, TargetType: p.targetType, Minions: ids})
	}
	if len(ids) == 0 {
		return nil
	}
	m.stats.Published++
	p.job = m.saveJob(p, ids)
	m.emitPublication(p, ids, missing)
	var tasks []*task
	for _, id := range slices.Concat(ids, m.stillListening(p, missing)) {
		if h := m.hosts[id]; !p.unheard && (m.keyState(h) == Accepted || m.now().Before(h.listensUntil)) {
			t := &task{publication: p, host: h}
			m.deliver(t)
			tasks = append(tasks, t)
		}
	}
	return tasks
}

// stillListening finds the targeted minions that have only just lost their key.
func (m *Master) stillListening(p *publication, missing []string) []string {
	if p.targetType == "list" {
		return slices.DeleteFunc(slices.Clone(missing), func(id string) bool { return m.hosts[id] == nil })
	}
	var ids []string
	matches, now := newMatcher(p.target, p.targetType), m.now()
	for id, h := range m.hosts {
		if _, accepted := m.keys[Accepted][id]; !accepted && now.Before(h.listensUntil) && matches(&h.Minion) {
			ids = append(ids, id)
		}
	}
	return ids
}

// gather waits as a synchronous call does: for as long as a minion is still
// working, and for the given seconds if one is silent.
func (m *Master) gather(r *request, p *publication, tasks []*task, expected int, seconds float64) {
	silence := time.After(m.scaled(seconds))
	for _, t := range tasks {
		if t.done != nil && !await(m, r.Context().Done(), t.done) {
			return
		}
	}
	if len(p.job.returns) < expected {
		await(m, r.Context().Done(), silence)
	}
}

func (m *Master) deliver(t *task) {
	h := t.host
	if h.Behaviour == Frozen {
		h.missed = append(h.missed, t)
		return
	}
	if !h.connected() || slices.Contains(h.recentJIDs, t.JID) {
		return
	}
	h.recentJIDs = append(slices.Delete(h.recentJIDs, 0, max(0, len(h.recentJIDs)-rememberedJIDs+1)), t.JID)
	h.lastPID += 7
	t.pid = h.lastPID
	duration := m.begin(t)
	if h.Behaviour == Slow && !strings.HasPrefix(t.Function, "saltutil.") {
		duration += cmp.Or(h.Delay, defaultDelay)
	}
	h.tasks = append(h.tasks, t)
	m.after(duration, func() {
		t.due = true
		m.complete(t)
	})
	if slices.Contains(h.tasks, t) {
		t.done = make(chan struct{})
	}
}

// complete finishes a task that is due, unless it is held or was ended.
func (m *Master) complete(t *task) {
	h := t.host
	if !t.due || !slices.Contains(h.tasks, t) || h.holds(t) {
		return
	}
	t.end()
	answer := t.finish()
	lost := answer.Lost || t.orphaned || m.outage != nil || h.Behaviour == ReturnLost && t.isRealRun()
	if !lost {
		// The cache keeps the first return for a jid.
		if _, known := t.job.returns[h.ID]; !known {
			t.job.returns[h.ID] = answer
		}
		m.emitReturn(t, answer)
	}
	if t.afterReturn != nil {
		t.afterReturn()
	}
}

// abandon ends a task's process, so that it never returns. Detached work goes
// on if the machine does.
func (m *Master) abandon(t *task, machineStaysUp bool) {
	t.orphaned = true
	if machineStaysUp && t.detached {
		t.wakeWaiters()
		return
	}
	t.end()
	if t.interrupt != nil {
		t.interrupt()
	}
}

func (t *task) end() {
	t.host.tasks = slices.DeleteFunc(t.host.tasks, func(other *task) bool { return other == t })
	t.wakeWaiters()
}

func (t *task) wakeWaiters() {
	if t.done != nil {
		close(t.done)
		t.done = nil
	}
}

// describe is the task as saltutil.running shows it.
func (t *task) describe() object {
	description := object{
		"pid": t.pid, "fun": t.Function, "arg": t.arguments, "tgt": t.target, "tgt_type": t.targetType,
		"jid": t.JID, "ret": "", "user": t.user,
	}
	if t.metadata != nil {
		description["metadata"] = t.metadata
	}
	return description
}

func withOutputter(function string, answer object) object {
	if isStateFunction(function) {
		answer["out"] = "highstate"
	}
	return answer
}
