package saltsim

import (
	"regexp"
	"strings"
)

const hookPrefix = "patch.hooks."

var hookPattern = regexp.MustCompile(`^\w[\w-]*(\.\w[\w-]*)*$`)

// beginHook is patch.hook. Unlike an apply, a hook ends with the minion's process.
func (m *Master) beginHook(t *task) func() outcome {
	h := t.host
	o, why := m.readOrder(t, "hook")
	sls := hookPrefix + o.Hook
	succeeds, exists := h.States[sls]
	if why.code == "" && !exists {
		why.reason = "The hook " + sls + " did not run: No matching sls found for '" + sls + "' in env 'base'"
	}
	if why != (refusal{}) {
		return m.decline(t, "hook", o, why)
	}
	facts := h.formulaFacts(nil, "")
	facts["hook_states"] = 1
	if t.IsDryRun() {
		return atOnce(outcome{comment: "The hook " + sls + " would run 1 state.", saltern: facts})
	}
	runID := m.openRun(t, "hook", o)
	m.noteTask(t, ChangeState, sls)
	t.interrupt = func() {
		m.closeRun(h, runID, Run{State: "interrupted", Message: "The run did not finish: its process was killed."})
	}
	return func() outcome {
		ending := Run{State: "succeeded", Message: "The hook " + sls + " ran 1 state."}
		if !succeeds {
			id := strings.ReplaceAll(sls, ".", "-")
			ending = Run{State: "failed", Message: "The hook " + sls + " failed.\n" + id + `: Command "` + id + `" run`}
		}
		m.closeRun(h, runID, ending)
		return outcome{result: succeeds, comment: ending.Message, saltern: facts}
	}
}
