package saltsim

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"
)

// maxLogBytes is how much of a log a status gives.
const maxLogBytes = 256 << 10

// stage is one stretch of a run, and the line that it adds to the log.
type stage struct{ phase, subject, line string }

// stagesOf is a transaction as apt prints it.
func stagesOf(changes changeSet) []stage {
	var fetching, unpacking, configuring []stage
	for _, name := range slices.Sorted(maps.Keys(changes)) {
		change := changes[name]
		if change.New == "" {
			unpacking = append(unpacking, stage{"removing", name, "Removing " + name + " (" + change.Old + ") ...\n"})
			continue
		}
		over := ""
		if change.Old != "" {
			over = " over (" + change.Old + ")"
		}
		fetching = append(fetching, stage{"downloading", name, "Get: " + name + " " + change.New + " [1,400 kB]\n"})
		unpacking = append(unpacking, stage{"unpacking", name, "Unpacking " + name + " (" + change.New + ")" + over + " ...\n"})
		configuring = append(configuring, stage{"configuring", name, "Setting up " + name + " (" + change.New + ") ...\n"})
	}
	return slices.Concat([]stage{{phase: "resolving", line: "Reading package lists...\nBuilding dependency tree...\n"}}, fetching, unpacking, configuring)
}

// runStatus is patchreport.status with the argument run. A run that is held stays in its last stage.
func (m *Master) runStatus(h *host, id string, withLog bool) object {
	at := slices.IndexFunc(h.Runs, func(r Run) bool { return r.ID == id })
	if at < 0 {
		return object{"contract": h.contract(), "run": nil}
	}
	run, now := h.Runs[at], stage{}
	stages := run.stages
	if elapsed := m.now().Sub(run.Started); run.State == "running" && len(stages) > 0 {
		if elapsed < h.RunTime {
			stages = stages[:1+max(0, elapsed)*time.Duration(len(stages))/cmp.Or(h.RunTime, 1)]
		}
		now = stages[len(stages)-1]
	}
	described := object{"run_id": run.ID, "state": run.State, "phase": now.phase, "package": now.subject}
	if withLog {
		var log strings.Builder
		for _, s := range stages {
			log.WriteString(s.line)
		}
		whole := log.String() + h.Log + run.log
		cut := max(0, len(whole)-maxLogBytes)
		if cut > 0 {
			whole = strings.ToValidUTF8(whole[:maxLogBytes/2]+whole[maxLogBytes/2+cut:], "")
		}
		described["log"], described["log_cut"] = whole, cut
	}
	return object{"contract": h.contract(), "run": described}
}
