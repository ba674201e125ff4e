package saltsim

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"
)

// runOnMaster runs a runner or wheel lowstate, whose own keys are keyword arguments.
func (m *Master) runOnMaster(r *request, client string, low object) reply {
	m.awaitMaster()
	kind, async := strings.CutSuffix(client, "_async")
	call := Call{Function: text(low["fun"])}
	call.Args, call.Kwargs = splitArguments(publishedArguments(low), true)
	for name, value := range low {
		if !slices.Contains([]string{"client", "fun", "arg", "kwarg", "timeout", "full_return", "token"}, name) {
			call.Kwargs[name] = value
		}
	}
	user := r.session.account.Username
	switch {
	case m.expired(r.session):
		return page(http.StatusUnauthorized, `Authentication failure of type "token" occurred.`)
	case !mayRun(r.session.account.Perms, kind, call):
		m.stats.Denials++
		return page(http.StatusUnauthorized, `Authentication failure of type "token" occurred for user `+user+".")
	}
	call.JID = m.newJID()
	function, tag := kind+"."+call.Function, "salt/"+strings.TrimSuffix(kind, "ner")+"/"+call.JID
	entry := m.record(Entry{User: user, Client: client, Call: call})
	// As with runner_returns off: every call adds a job, but no result is kept.
	m.saveJob(&publication{
		Call: Call{JID: call.JID, Function: function}, arguments: []any{}, target: "salt_master", targetType: "list", user: user,
	}, nil)
	data := object{"fun": function, "jid": call.JID, "user": user}
	if kind == "wheel" {
		data["tag"] = tag
	} else {
		data["fun_args"] = append(slices.Clone(call.Args), call.Kwargs)
	}
	m.emit(tag+"/new", maps.Clone(data))

	var answer reply
	if kind == "wheel" {
		data["return"], data["success"] = m.runWheel(call, entry)
		answer = plain(object{"tag": tag, "data": data})
	} else {
		if answer = m.runRunner(r, call, number(low["timeout"], 0)); answer.failed() {
			return answer
		}
		data["return"], data["success"] = answer.value, true
	}
	data["_stamp"] = m.stamp()
	m.emit(tag+"/ret", maps.Clone(data))
	if async {
		return plain(object{"tag": tag, "jid": call.JID})
	}
	return answer
}

func (m *Master) runRunner(r *request, call Call, timeout float64) reply {
	switch call.Function {
	case "manage.present":
		return plain(m.present(truthy(call.Kwargs["show_ip"])))
	case "manage.status", "manage.up", "manage.down":
		return m.manageStatus(r, call, timeout)
	case "cache.grains":
		return plain(m.cachedGrains(call))
	case "jobs.list_job":
		return plain(m.listJob(text(call.argument(0, "jid"))))
	case "jobs.lookup_jid":
		return plain(returnValues(m.listJob(text(call.argument(0, "jid")))))
	case "jobs.list_jobs":
		return plain(m.listJobs(call.Kwargs))
	case "test.arg":
		return plain(object{"args": call.Args, "kwargs": call.Kwargs})
	}
	return unexpectedError()
}

// present matches open connections to cached addresses, and asks no minion.
func (m *Master) present(showAddress bool) any {
	ids := []string{}
	for id := range m.keys[Accepted] {
		if h := m.hosts[id]; h.connected() && h.Behaviour != BehindNAT && !h.NoCachedGrains {
			ids = append(ids, id)
		}
	}
	if slices.Sort(ids); !showAddress {
		return ids
	}
	addresses := object{}
	for _, id := range ids {
		for _, address := range words(m.hosts[id].AllGrains()["ipv4"]) {
			if !strings.HasPrefix(address, "127.") {
				addresses[id] = address
			}
		}
	}
	return addresses
}

// manageStatus pings every targeted minion. The lowstate's own timeout only
// limits how long the API waits for the runner.
func (m *Master) manageStatus(r *request, call Call, apiTimeout float64) reply {
	p := &publication{
		Call: Call{Function: "test.ping"}, arguments: []any{}, user: "root",
		target: call.Kwargs["tgt"], targetType: cmp.Or(text(call.Kwargs["tgt_type"]), "glob"),
	}
	if p.target == nil {
		p.target = "*"
	}
	up, down := []string{}, []string{}
	seconds := number(call.Kwargs["timeout"], defaultTimeout) + number(call.Kwargs["gather_job_timeout"], defaultGather)
	if ids, _ := m.resolve(p.target, p.targetType); len(ids) > 0 {
		m.gather(r, p, m.publish(p, "local", ids, nil), len(ids), min(seconds, cmp.Or(apiTimeout, seconds)))
		for _, id := range slices.Sorted(slices.Values(ids)) {
			if _, answered := p.job.returns[id]; answered {
				up = append(up, id)
			} else {
				down = append(down, id)
			}
		}
	}
	switch {
	case len(down) > 0 && apiTimeout > 0 && apiTimeout < seconds:
		return page(http.StatusGatewayTimeout, "The gateway server did not receive a timely response")
	case call.Function == "manage.up":
		return plain(up)
	case call.Function == "manage.down":
		return plain(down)
	}
	return plain(object{"up": up, "down": down})
}

func (m *Master) cachedGrains(call Call) any {
	target := call.argument(0, "tgt")
	if target == nil {
		return "\nPassed invalid arguments: grains() missing 1 required positional argument: 'tgt'\n\n" + usage
	}
	ids, _ := m.resolve(target, cmp.Or(text(call.argument(1, "tgt_type")), "glob"))
	cached := object{}
	for _, id := range ids {
		if h := m.hosts[id]; h.NoCachedGrains {
			cached[id] = object{}
		} else {
			cached[id] = once(h.grains())
		}
	}
	return cached
}

// usage stands where Salt appends a function's documentation to an error.
const usage = "[function documentation removed]"
