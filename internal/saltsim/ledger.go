package saltsim

import (
	"slices"
	"time"
)

// Entry is one lowstate that the master ran. Refused requests leave none.
type Entry struct {
	At           time.Time
	User, Client string
	Call
	// Target, TargetType and Minions are set for calls on minions. Minions are
	// the accepted ids that matched, whether or not they received the job.
	Target     any
	TargetType string
	Minions    []string
	// Changes are what the call has changed so far.
	Changes []Change
}

// ChangeKind names something that a call changed.
type ChangeKind string

const (
	// ChangeApply is a real upgrade, going back or removal of kernels that a minion began, even if it then found
	// nothing to do or failed. One that the formula refused is no change.
	ChangeApply ChangeKind = "apply"
	// ChangeRemedy is a real restart, repair, hold or release that a minion began.
	ChangeRemedy ChangeKind = "remedy"
	// ChangeReboot is a reboot that a minion began.
	ChangeReboot ChangeKind = "reboot"
	// ChangeRefresh is a refresh of the package lists outside patch.apply.
	ChangeRefresh ChangeKind = "refresh"
	// ChangeSync is a sync of the custom modules.
	ChangeSync ChangeKind = "sync"
	// ChangeState is a real run of one of Minion.States, directly or as a hook.
	ChangeState ChangeKind = "state"
	// ChangeCommand is a shell command or another function with effects.
	ChangeCommand ChangeKind = "command"
	// ChangeKill is a job that was killed.
	ChangeKill ChangeKind = "kill"
	// ChangeKey is a key that was accepted, rejected or deleted.
	ChangeKey ChangeKind = "key"
	// ChangeFile is a delete that followed "../" out of the key store.
	ChangeFile ChangeKind = "file"
)

// Change is one effect of a call.
type Change struct {
	Kind   ChangeKind
	Minion string
	// Detail is the run id, command, SLS, jid or path; for a key, the action
	// and the bucket that it left, as in "accept pending".
	Detail string
	// Packages is what an apply set out to change.
	Packages map[string]PackageChange
	// Steps are what a remedy set out to do, as in "restart nginx.service".
	Steps []string
}

// Stats count the load on the master since it started.
type Stats struct {
	// Requests counts every HTTP request, refused ones included.
	Requests        int
	Logins, Logouts int
	// Denials counts calls that external_auth refused.
	Denials int
	// Published counts jobs sent to minions.
	Published int
	// BytesSent counts reply bodies, without the event stream.
	BytesSent int64
	// EventBytes counts what the event streams carried.
	EventBytes int64
	// EventStreams is how many are open now.
	EventStreams int
}

// IsStateRun reports whether the call runs states, for real or as a test.
func (c Call) IsStateRun() bool { return isStateFunction(c.Function) }

// IsDryRun reports whether the call is a state run that minions read as a test.
func (c Call) IsDryRun() bool { return c.IsStateRun() && truthy(c.Kwargs["test"]) }

// SLS names what a state run applies. It is empty for other calls.
func (c Call) SLS() string {
	if !c.IsStateRun() {
		return ""
	}
	return text(c.argument(0, "mods"))
}

// Ledger returns every lowstate that ran, oldest first.
func (m *Master) Ledger() []Entry { return m.entries(func(*Entry) bool { return true }) }

// Calls returns the entries for one function.
func (m *Master) Calls(function string) []Entry {
	return m.entries(func(e *Entry) bool { return e.Function == function })
}

// StateRuns returns every state run that was sent: setups, dry runs and real
// ones, whatever the minions made of them.
func (m *Master) StateRuns() []Entry { return m.entries((*Entry).IsStateRun) }

// Applies returns the calls that made a minion begin a real upgrade.
func (m *Master) Applies(id string) []Entry { return m.changed(id, ChangeApply) }

// Remedies returns the calls that made a minion begin a real remedy.
func (m *Master) Remedies(id string) []Entry { return m.changed(id, ChangeRemedy) }

// Reboots returns the calls that made a minion reboot.
func (m *Master) Reboots(id string) []Entry { return m.changed(id, ChangeReboot) }

// Changes returns every change that any call made. Dry runs make none.
func (m *Master) Changes() []Change {
	var changes []Change
	for _, entry := range m.entries(func(e *Entry) bool { return len(e.Changes) > 0 }) {
		changes = append(changes, entry.Changes...)
	}
	return changes
}

// Stats returns the counters as they are now.
func (m *Master) Stats() Stats {
	m.mu.Lock()
	defer m.mu.Unlock()
	stats := m.stats
	stats.EventStreams = len(m.subscribers)
	return stats
}

// changed repeats an entry for each time that it changed the minion in this way.
func (m *Master) changed(id string, kind ChangeKind) []Entry {
	var found []Entry
	for _, entry := range m.entries(func(e *Entry) bool { return len(e.Changes) > 0 }) {
		for _, change := range entry.Changes {
			if change.Minion == id && change.Kind == kind {
				found = append(found, entry)
			}
		}
	}
	return found
}

func (m *Master) entries(wanted func(*Entry) bool) []Entry {
	m.mu.Lock()
	defer m.mu.Unlock()
	var found []Entry
	for _, entry := range m.ledger {
		if wanted(entry) {
			copied := *entry
			copied.Changes = slices.Clip(entry.Changes)
			found = append(found, copied)
		}
	}
	return found
}

func (m *Master) record(entry Entry) *Entry {
	entry.At = m.now()
	if !m.options.LedgerChangesOnly {
		m.ledger = append(m.ledger, &entry)
	}
	return &entry
}

func (m *Master) noteChange(entry *Entry, change Change) {
	if m.options.LedgerChangesOnly && len(entry.Changes) == 0 {
		m.ledger = append(m.ledger, entry)
	}
	entry.Changes = append(entry.Changes, change)
}

func (m *Master) noteTask(t *task, kind ChangeKind, detail string) {
	m.noteChange(t.entry, Change{Kind: kind, Minion: t.host.ID, Detail: detail})
}
