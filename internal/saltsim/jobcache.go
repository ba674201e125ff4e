package saltsim

import (
	"maps"
	"slices"
	"strings"
	"time"
)

const jidLayout = "20060102150405.000000"

// job is an entry in the master's job cache.
type job struct {
	// load is the latest publication: resending a jid overwrites it.
	load    *publication
	minions []string
	saved   time.Time
	returns map[string]Return
}

// newJID is the time, moved on so that no two are equal under a stopped clock.
func (m *Master) newJID() string {
	for {
		next := m.now().Truncate(time.Microsecond)
		if !next.After(m.lastJID) {
			next = m.lastJID.Add(time.Microsecond)
		}
		m.lastJID = next
		if jid := strings.Replace(next.Format(jidLayout), ".", "", 1); m.jobs[jid] == nil {
			return jid
		}
	}
}

// startTime is read from the jid itself, so it is known even for an unknown job.
func startTime(jid string) string {
	if len(jid) != 20 {
		return ""
	}
	started, err := time.Parse(jidLayout, jid[:14]+"."+jid[14:])
	if err != nil {
		return ""
	}
	return started.Format("2006, Jan 02 15:04:05.000000")
}

func (m *Master) saveJob(p *publication, ids []string) *job {
	m.expireJobs()
	j := m.jobs[p.JID]
	if j == nil {
		j = &job{saved: m.now(), returns: map[string]Return{}}
		m.jobs[p.JID] = j
		m.jobOrder = append(m.jobOrder, j)
	}
	j.load, j.minions = p, slices.Clone(ids)
	slices.Sort(j.minions)
	return j
}

func (m *Master) expireJobs() {
	oldest := m.now().Add(-m.options.JobLifetime)
	for len(m.jobOrder) > 0 && m.jobOrder[0].saved.Before(oldest) {
		delete(m.jobs, m.jobOrder[0].load.JID)
		m.jobOrder[0] = nil
		m.jobOrder = m.jobOrder[1:]
	}
}

func (j *job) summary() object {
	p := j.load
	summary := object{
		"Function": p.Function, "Arguments": p.arguments, "Target": p.target, "Target-type": p.targetType,
		"User": p.user, "StartTime": startTime(p.JID),
	}
	if p.metadata != nil {
		summary["Metadata"] = p.metadata
	}
	return summary
}

// listJob is the runner jobs.list_job.
func (m *Master) listJob(jid string) object {
	results := object{}
	j := m.jobs[jid]
	if j == nil {
		return object{"jid": jid, "Error": "Cannot contact returner or no job with this jid", "StartTime": startTime(jid), "Result": results}
	}
	for id, answer := range j.returns {
		results[id] = withOutputter(j.load.Function, object{"return": once(answer.Value), "retcode": answer.Retcode, "success": answer.Retcode == 0})
	}
	details := j.summary()
	details["jid"], details["Result"] = jid, results
	if len(j.minions) > 0 {
		details["Minions"] = j.minions
	}
	return details
}

// returnValues strips a job's details down to each minion's value.
func returnValues(details object) object {
	values := object{}
	for id, result := range details["Result"].(object) {
		values[id] = result.(object)["return"]
	}
	return values
}

// listJobs is the runner jobs.list_jobs, with its searches by function, target
// and metadata.
func (m *Master) listJobs(search object) object {
	found := object{}
	for jid, j := range m.jobs {
		if matchesSearch(search["search_function"], []string{j.load.Function}) &&
			matchesSearch(search["search_target"], words(j.load.target)) &&
			matchesMetadata(search["search_metadata"], j.load.metadata) {
			found[jid] = j.summary()
		}
	}
	return found
}

// ListingBytes is how large a listing of the whole job cache would be now.
func (m *Master) ListingBytes() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(encoded(m.listJobs(nil)))
}

func matchesSearch(patterns any, values []string) bool {
	return !truthy(patterns) || slices.ContainsFunc(words(patterns), func(pattern string) bool {
		return slices.ContainsFunc(values, glob(pattern))
	})
}

func matchesMetadata(search, metadata any) bool {
	wanted, _ := search.(object)
	held, _ := metadata.(object)
	return len(wanted) == 0 || slices.ContainsFunc(slices.Collect(maps.Keys(wanted)), func(name string) bool {
		value, ok := held[name]
		return ok && text(value) == text(wanted[name])
	})
}

// getJobs serves GET /jobs and /jobs/{jid}, which are runner calls in disguise.
func (m *Master) getJobs(r *request, jid string) reply {
	low := object{"client": "runner", "fun": "jobs.list_jobs"}
	if jid != "" {
		low["fun"], low["jid"] = "jobs.list_job", jid
	}
	answer := m.runLowstate(r, low)
	switch {
	case answer.failed():
		return answer
	case jid == "":
		return returned(answer.value)
	}
	return plain(object{"info": []any{answer.value}, "return": []any{returnValues(answer.value.(object))}})
}
