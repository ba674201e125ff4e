package saltsim

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// outcome is the result of one state.
type outcome struct {
	// result is true, false, or nil for a change that a test would make.
	result  any
	comment string
	changes changeSet
	// steps stand in place of changes, for people.
	steps []step
	// saltern is the formula's own addition to the return.
	saltern object
}

// state is the one state of an SLS file, begun on a minion.
type state struct {
	id, module, function string
	finish               func() outcome
}

func atOnce(o outcome) func() outcome { return func() outcome { return o } }

func isStateFunction(function string) bool {
	return function == "state.apply" || function == "state.sls" || function == "state.highstate"
}

// isRealRun reports whether the call patches, remedies, runs a hook or reboots for real.
func (c Call) isRealRun() bool {
	return !c.IsDryRun() && slices.ContainsFunc(words(c.SLS()), func(sls string) bool {
		return sls == "patch.apply" || sls == "patch.reboot" || sls == "patch.hook" || sls == "patch.remedy"
	})
}

// beginStates starts a state run and says how long it takes.
func (m *Master) beginStates(t *task) time.Duration {
	h := t.host
	t.applyTestSetting()
	answer, refused := h.refuseStates(t.Call)
	if !refused {
		answer, refused = m.refuseEnv(t)
	}
	if refused {
		t.finish, t.turnedAway = func() Return { return answer }, true
		return 0
	}
	if kinds := words(t.Kwargs["sync_mods"]); slices.Contains(kinds, "all") || slices.Contains(kinds, "modules") && slices.Contains(kinds, "states") {
		h.Synced = true
		m.noteTask(t, ChangeSync, strings.Join(kinds, ","))
	}
	files := h.requestedFiles(t.Call)
	states := m.copyModules(t)
	copies := len(states)
	for _, sls := range files {
		states = append(states, m.beginState(t, sls))
	}
	started, duration := m.now(), h.RunTime
	if t.turnedAway || !t.isRealRun() || t.SLS() == "patch.hook" {
		duration /= 3
	}
	t.finish = func() Return {
		results, retcode := object{}, 0
		for i, s := range states {
			o := s.finish()
			if o.changes == nil {
				o.changes = changeSet{}
			}
			result := object{
				"name": s.id, "__id__": s.id, "__sls__": files[max(0, i-copies)], "__run_num__": i,
				"result": o.result, "comment": o.comment, "changes": o.changes,
				"start_time": started.Format("15:04:05.000000"), "duration": float64(duration.Milliseconds()) + 41.375,
			}
			if o.steps != nil {
				result["changes"] = actionsByName(o.steps)
			}
			if o.saltern != nil {
				result["saltern"] = o.saltern
			}
			if o.result == false {
				retcode = 2
			}
			results[strings.Join([]string{s.module, s.id, s.id, s.function}, "_|-")] = result
		}
		if h.Settings.Terse {
			return tersely(results, retcode)
		}
		return Return{Value: results, Retcode: retcode}
	}
	return duration
}

// requestedFiles takes a highstate to be all of Minion.States.
func (h *host) requestedFiles(call Call) []string {
	if files := words(call.argument(0, "mods")); len(files) > 0 {
		return slices.Compact(files)
	}
	return slices.Sorted(maps.Keys(h.States))
}

// refuseStates gives the errors that come before any state runs.
func (h *host) refuseStates(call Call) (Return, bool) {
	if _, named := call.Kwargs["mods"]; named && len(call.Args) > 0 {
		return invalidArguments(call.Function, "apply_() got multiple values for argument 'mods'"), true
	}
	var problems []string
	for _, other := range h.tasks {
		if other.IsStateRun() && !other.orphaned {
			return Return{Retcode: 1, Value: []string{fmt.Sprintf(`The function "%s" is running as PID %d and was started at %s with jid %s`,
				other.Function, other.pid, startTime(other.JID), other.JID)}}, true
		}
	}
	files := h.requestedFiles(call)
	for _, sls := range files {
		_, custom := h.States[sls]
		since, ours := map[string]int{"patch.setup": 1, "patch.refresh": 1, "patch.reboot": 1, "patch.hook": 1, "patch.download": 3, "patch.remedy": 4}[sls]
		ours = ours && !h.SiteFormula && h.contract() >= since
		if !custom && !ours && sls != "patch.apply" {
			problems = append(problems, "No matching sls found for '"+sls+"' in env 'base'")
		}
	}
	if len(files) == 0 {
		problems = []string{"No Top file or master_tops data matches found."}
	}
	return Return{Value: problems, Retcode: 1}, len(problems) > 0
}

func (m *Master) beginState(t *task, sls string) state {
	id := strings.ReplaceAll(sls, ".", "-")
	succeeds, custom := t.host.States[sls]
	switch {
	case custom && t.IsDryRun():
		return state{id, "cmd", "run", atOnce(outcome{comment: `Command "` + id + `" would have been executed`})}
	case custom:
		m.noteTask(t, ChangeState, sls)
		return state{id, "cmd", "run", atOnce(outcome{result: succeeds, comment: `Command "` + id + `" run`})}
	case t.host.SiteFormula:
		return state{id, "pkg", "uptodate", m.beginUptodate(t)}
	}
	return m.beginFormula(t, sls, id)
}

// beginUptodate is Salt's pkg.uptodate: it ignores a failed refresh, previews a
// full upgrade and then runs a plain one.
func (m *Master) beginUptodate(t *task) func() outcome {
	h := t.host
	m.refreshLists(h)
	preview, changes := h.stockPreview(), h.upgrade(false, scope{})
	if !t.IsDryRun() {
		m.noteChange(t.entry, Change{Kind: ChangeApply, Minion: h.ID, Packages: changes})
	}
	switch {
	case len(preview) == 0:
		return atOnce(outcome{result: true, comment: "System is already up-to-date"})
	case t.IsDryRun():
		return atOnce(outcome{comment: "System update will be performed", changes: preview})
	}
	if len(h.names(func(p Package) bool { return p.HalfConfigured && p.hasUpdate() })) > 0 {
		return atOnce(outcome{result: false, comment: "Problem encountered upgrading packages. Additional info follows:\n\n" +
			"E: dpkg was interrupted, you must manually run 'dpkg --configure -a' to correct the problem."})
	}
	t.interrupt = func() { m.cutOff(h, changes) }
	return func() outcome {
		done, _ := m.install(t, changes)
		if broken := h.names(func(p Package) bool { return p.HalfConfigured }); len(broken) > 0 {
			return outcome{result: false, comment: installFailure(broken), changes: done}
		}
		return outcome{result: true, comment: "Upgrade ran successfully", changes: done}
	}
}
