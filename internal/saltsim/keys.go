package saltsim

import (
	"crypto/md5" //nolint:gosec // key.finger offers it as a hash_type.
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
)

func buckets() []KeyState { return []KeyState{Accepted, Pending, Rejected, Denied} }

func (k KeyState) directory() string {
	return [...]string{"minions", "minions_pre", "minions_rejected", "minions_denied"}[k]
}

// Fingerprint is what the machine prints whose key the master holds for id in a
// bucket, or empty if there is none.
func (m *Master) Fingerprint(bucket KeyState, id string) string {
	m.mu.Lock()
	defer m.mu.Unlock()
	if key, ok := m.keys[bucket][id]; ok {
		return fingerprint(pemBody(key), "sha256")
	}
	return ""
}

func fingerprint(key, hashType string) string {
	spaced := fmt.Sprintf("% x", sha256.Sum256([]byte(key)))
	if hashType == "md5" {
		spaced = fmt.Sprintf("% x", md5.Sum([]byte(key))) //nolint:gosec // As above.
	}
	return strings.ReplaceAll(spaced, " ", ":")
}

func (m *Master) keyState(h *host) KeyState {
	for _, bucket := range buckets() {
		if m.keys[bucket][h.ID] == h.key {
			return bucket
		}
	}
	return Deleted
}

func (m *Master) placeKey(h *host, state KeyState) {
	delete(m.keys[m.keyState(h)], h.ID)
	if state != Deleted {
		m.keys[state][h.ID] = h.key
	}
}

func (m *Master) placeTwin(h *host, present bool) {
	if present {
		h.generation++
		m.keys[Denied][h.ID] = fmt.Sprintf("key %d of %s", h.generation, h.ID)
	} else if m.keyState(h) != Denied {
		delete(m.keys[Denied], h.ID)
	}
}

// keyNames holds ids by directory.
type keyNames map[string][]string

// matchKeys reads match as Salt does, as a comma list of globs.
func (m *Master) matchKeys(patterns []string, withLocal bool) keyNames {
	var globs []func(string) bool
	for _, pattern := range patterns {
		globs = append(globs, glob(pattern))
	}
	found := keyNames{}
	add := func(directory, id string) {
		if slices.ContainsFunc(globs, func(matches func(string) bool) bool { return matches(id) }) {
			found[directory] = append(found[directory], id)
		}
	}
	for _, bucket := range buckets() {
		for id := range m.keys[bucket] {
			if !m.hidden(bucket, id) {
				add(bucket.directory(), id)
			}
		}
		slices.Sort(found[bucket.directory()])
	}
	if withLocal {
		add("local", "master.pem")
		add("local", "master.pub")
	}
	return found
}

func (m *Master) listKeys() keyNames {
	all := m.matchKeys([]string{"*"}, true)
	for _, bucket := range buckets() {
		all[bucket.directory()] = list(all[bucket.directory()])
	}
	return all
}

// runWheel returns a wheel function's value and whether it ran without an exception.
func (m *Master) runWheel(call Call, entry *Entry) (any, bool) {
	match := call.argument(0, "match")
	action, byDict := strings.CutSuffix(strings.TrimPrefix(call.Function, "key."), "_dict")
	exception := "Exception occurred in wheel " + call.Function + ": "
	switch {
	case call.Function == "key.list_all":
		return m.listKeys(), true
	case call.Function == "key.finger" && match != nil:
		return m.fingerprints(match, text(call.argument(1, "hash_type"))), true
	case call.Function == "key.print" && match != nil:
		return m.describeKeys(m.matchKeys(words(match), false), pemText), true
	case call.Function == "key.name_match" && match != nil:
		return m.matchKeys(words(match), false), true
	case match == nil || !strings.HasPrefix(call.Function, "key.") || !slices.Contains([]string{"accept", "reject", "delete"}, action):
		return exception + "UnboundLocalError: cannot access local variable 'proc_fn' where it is not associated with a value", false
	}
	exception += "Traceback (most recent call last):\n  [frames removed]\n"
	chosen := keyNames{}
	if !byDict {
		chosen = m.matchKeys(words(match), false)
	} else if convert(match, &chosen) != nil {
		return exception + "TypeError: match must map key directories to lists of ids\n", false
	}
	if missing := m.changeKeys(action, chosen, call.Kwargs, entry); missing != "" {
		if m.salt3008 {
			return "\nPassed invalid arguments: 'NoneType' object is not subscriptable\n\nUsage:\n", true
		}
		return exception + "FileNotFoundError: [Errno 2] No such file or directory: '/etc/salt/pki/master/" + missing + "'\n", false
	}
	if !byDict {
		return m.matchKeys(words(match), false), true
	}
	return m.echoKeys(chosen), true
}

// echoKeys is the reply of the _dict functions: each id asked for, under every
// directory where it matches some key as a glob.
func (m *Master) echoKeys(chosen keyNames) keyNames {
	echo := keyNames{}
	for _, directory := range slices.Sorted(maps.Keys(chosen)) {
		for _, id := range slices.Sorted(slices.Values(chosen[directory])) {
			matches := glob(id)
			for _, bucket := range buckets() {
				_, found := m.keys[bucket][id]
				if strings.ContainsAny(id, "*?[") {
					found = slices.ContainsFunc(slices.Collect(maps.Keys(m.keys[bucket])), matches)
				}
				if found {
					echo[bucket.directory()] = append(echo[bucket.directory()], id)
				}
			}
		}
	}
	return echo
}

// changeKeys stops at a key to accept that does not exist, and returns its path.
func (m *Master) changeKeys(action string, chosen keyNames, flags object, entry *Entry) string {
	to := map[string]KeyState{"accept": Accepted, "reject": Rejected, "delete": Deleted}[action]
	act := action
	if m.salt3008 && to != Deleted {
		act = to.String()
	}
	for _, from := range buckets() {
		if from == to || to != Deleted && from != Pending && !truthy(flags["include_"+from.String()]) {
			continue
		}
		for _, id := range chosen[from.directory()] {
			_, exists := m.keys[from][id]
			switch {
			case exists:
				m.moveKey(m.hosts[id], from, to)
				m.noteChange(entry, Change{Kind: ChangeKey, Minion: id, Detail: action + " " + from.String()})
				m.emit("salt/key", object{"result": true, "act": act, "id": id})
			case to == Accepted:
				return from.directory() + "/" + id
			case to == Deleted && strings.Contains(id, "../"):
				m.noteChange(entry, Change{Kind: ChangeFile, Detail: from.directory() + "/" + id})
			}
		}
	}
	return ""
}

func (m *Master) moveKey(h *host, from, to KeyState) {
	key := m.keys[from][h.ID]
	delete(m.keys[from], h.ID)
	if m.salt3008 && (from != Denied || to != Deleted) {
		for _, bucket := range []KeyState{Accepted, Pending, Rejected} {
			delete(m.keys[bucket], h.ID)
		}
	}
	if to != Deleted {
		m.keys[to][h.ID] = key
	}
	switch {
	case from == Accepted:
		h.listensUntil, h.NoCachedGrains = m.now().Add(aesRotation), true
	case to == Accepted:
		if key != h.key {
			m.becomeAnotherMachine(h, key)
		}
		// The cache fills when the minion signs in.
		h.NoCachedGrains = !h.connected()
		m.announce(h)
	}
}

func (m *Master) becomeAnotherMachine(h *host, key string) {
	m.powerOff(h)
	h.key, h.BootID, h.Runs = key, h.newBootID(), nil
}

// getKeys serves GET /keys and /keys/{id}, which are wheel calls in disguise.
func (m *Master) getKeys(r *request, id string) reply {
	low := object{"client": "wheel", "fun": "key.list_all"}
	if id != "" {
		low["fun"], low["match"] = "key.finger", id
	}
	answer := m.runLowstate(r, low)
	if answer.failed() {
		return answer
	}
	return plain(object{"return": answer.value.(object)["data"].(object)["return"]})
}
