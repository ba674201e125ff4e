package saltsim

import (
	"bytes"
	"encoding/base64"
	"maps"
	"net/http"
	"time"
)

// RootKey stands for the master's root key, which the event stream leaks after
// a denied publish. It must never turn up in a log or a page.
const RootKey = "simulated-root-key-7f3a9c51e8b2"

// eventBacklog is how far a listener may lag before, as in Salt, it misses events.
const eventBacklog = 1 << 15

type event struct {
	tag  string
	data object
}

// Emit sends an event to every open stream.
func (m *Master) Emit(tag string, data map[string]any) {
	m.mu.Lock()
	defer m.mu.Unlock()
	stamped := object{}
	maps.Copy(stamped, data)
	m.emit(tag, stamped)
}

func (m *Master) stamp() string { return m.now().Format("2006-01-02T15:04:05.000000") }

func (m *Master) emit(tag string, data object) {
	if len(m.subscribers) == 0 || m.outage != nil {
		return
	}
	data["_stamp"] = m.stamp()
	for events := range m.subscribers {
		select {
		case events <- event{tag, data}:
		default:
		}
	}
}

// announce emits what the master sees when a minion tries to sign in.
func (m *Master) announce(h *host) {
	state := m.keyState(h)
	if len(m.subscribers) == 0 || !h.connected() || state == Deleted {
		return
	}
	auth := object{
		"id": h.ID, "result": state == Accepted || state == Pending,
		"pub": "-----BEGIN PUBLIC KEY-----\n" + base64.StdEncoding.EncodeToString([]byte(h.key)) + "\n-----END PUBLIC KEY-----",
	}
	if state != Rejected {
		auth["act"] = map[KeyState]string{Accepted: "accept", Pending: "pend", Denied: "denied"}[state]
	}
	m.emit("salt/auth", auth)
	if state != Accepted {
		return
	}
	m.emit("minion/refresh/"+h.ID, object{"Minion data cache refresh": h.ID})
	for _, tag := range []string{"minion_start", "salt/minion/" + h.ID + "/start"} {
		m.emit(tag, object{
			"id": h.ID, "cmd": "_minion_event", "pretag": nil, "tag": tag,
			"data": "Minion " + h.ID + " started at " + m.now().Format(time.ANSIC),
		})
	}
}

func (m *Master) emitPublication(p *publication, ids, missing []string) {
	m.emit(p.JID, object{"minions": ids})
	m.emit("salt/job/"+p.JID+"/new", object{
		"jid": p.JID, "tgt": p.target, "tgt_type": p.targetType, "user": p.user, "fun": p.Function, "arg": p.arguments,
		"minions": ids, "missing": list(missing),
	})
}

func (m *Master) emitReturn(t *task, answer Return) {
	if len(m.subscribers) == 0 {
		return
	}
	data := withOutputter(t.Function, object{
		"cmd": "_return", "id": t.host.ID, "jid": t.JID, "fun": t.Function, "fun_args": t.arguments, "user": t.user,
		"return": answer.Value, "retcode": answer.Retcode, "success": answer.Retcode == 0,
	})
	if t.metadata != nil {
		data["metadata"] = t.metadata
	}
	m.emit("salt/job/"+t.JID+"/ret/"+t.host.ID, data)
}

// emitDenial tells every listener the caller's token and the root key, as Salt does.
func (m *Master) emitDenial(p *publication, client string, s *session) {
	m.stats.Denials++
	m.emit("salt/job/error", object{
		"cmd": "publish", "tgt": p.target, "tgt_type": p.targetType, "fun": p.Function, "arg": p.arguments,
		"key": RootKey, "ret": "", "jid": p.JID, "user": "root", "kwargs": object{"client": client, "token": s.token},
		"error": object{"name": "AuthorizationError", "message": "Authorization error occurred."},
	})
}

// streamEvents serves GET /events to any live session, whatever its rights.
func (m *Master) streamEvents(w http.ResponseWriter, r *request) {
	live := func() bool {
		m.mu.Lock()
		defer m.mu.Unlock()
		return !m.expired(r.session)
	}
	if !live() {
		header, body, status := noSession().render()
		m.send(w, header, body, status)
		return
	}
	events := make(chan event, eventBacklog)
	m.mu.Lock()
	m.subscribers[events] = struct{}{}
	m.mu.Unlock()
	defer func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.subscribers, events)
	}()
	w.Header().Set("Content-Type", "text/event-stream;charset=utf-8")
	w.Header().Set("Cache-Control", "no-cache")
	frame := bytes.NewBufferString("retry: 400\n")
	for {
		if _, err := frame.WriteTo(w); err != nil || http.NewResponseController(w).Flush() != nil {
			return
		}
		select {
		case <-r.Context().Done():
			return
		case e := <-events:
			if !live() {
				return
			}
			frame.WriteString("tag: " + e.tag + "\ndata: ")
			encode(frame, object{"tag": e.tag, "data": e.data})
			frame.WriteString("\n\n")
			m.mu.Lock()
			m.stats.EventBytes += int64(frame.Len())
			m.mu.Unlock()
		}
	}
}
