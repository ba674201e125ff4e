package saltsim

import "slices"

// StartHighstate begins a highstate from outside salt-api, as a schedule on the
// minion would. Until end is called, Salt refuses the minion's other state runs.
func (m *Master) StartHighstate(id string) (end func()) {
	var t *task
	m.withHost(id, func(h *host) {
		h.lastPID += 7
		t = &task{host: h, pid: h.lastPID, publication: &publication{
			Call: Call{JID: m.newJID(), Function: "state.highstate"}, arguments: []any{}, target: id, targetType: "glob", user: "root",
		}}
		h.tasks = append(slices.Clip(h.tasks), t)
	})
	return func() { m.withHost(id, func(*host) { t.end() }) }
}
