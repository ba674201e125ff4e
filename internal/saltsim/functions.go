package saltsim

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// begin starts a task on its minion and says how long it takes.
func (m *Master) begin(t *task) time.Duration {
	h := t.host
	if !isPoll(t.Function) {
		h.unpack()
	}
	answer, overridden := h.overrides[t.Function]
	if !overridden && h.Override != nil {
		answer, overridden = h.Override(t.Call)
	}
	switch {
	case overridden:
		t.finish = func() Return { return answer }
	case t.IsStateRun():
		return m.beginStates(t)
	case t.Function == "test.sleep":
		t.finish = func() Return { return Return{Value: true} }
		return time.Duration(number(t.argument(0, "length"), 0) * float64(time.Second))
	default:
		t.finish = func() Return { return m.execute(t) }
	}
	return 0
}

func notAvailable(function string) Return {
	return Return{Value: "'" + function + "' is not available.", Retcode: 254}
}

func invalidArguments(function, reason string) Return {
	return Return{Value: "Passed invalid arguments to " + function + ": " + reason + "\n\n" + usage, Retcode: 1}
}

func (m *Master) execute(t *task) Return {
	h := t.host
	switch module, _, _ := strings.Cut(t.Function, "."); module {
	case "pkg":
		return m.executePkg(t)
	case "saltutil":
		return m.executeSaltutil(t)
	}
	switch t.Function {
	case "test.ping":
		return Return{Value: true}
	case "test.echo":
		return Return{Value: t.argument(0, "text")}
	case "test.version":
		return Return{Value: h.AllGrains()["saltversion"]}
	case "test.arg":
		kwargs := object{
			"__pub_fun": t.Function, "__pub_arg": t.arguments, "__pub_tgt": t.target, "__pub_tgt_type": t.targetType,
			"__pub_jid": t.JID, "__pub_ret": "", "__pub_user": t.user,
		}
		maps.Copy(kwargs, t.Kwargs)
		return Return{Value: object{"args": t.Args, "kwargs": kwargs}}
	case "grains.items":
		return Return{Value: h.grains()}
	case "grains.get":
		if value, found := grainAt(h.AllGrains(), strings.Split(text(t.argument(0, "key")), ":")); found {
			return Return{Value: value}
		}
		if fallback := t.argument(1, "default"); fallback != nil {
			return Return{Value: fallback}
		}
		return Return{Value: ""}
	case "patchreport.status":
		if run := text(t.Kwargs["run"]); run != "" && h.Synced && !h.SiteFormula && h.canRemedy() {
			return Return{Value: m.runStatus(h, run, truthy(t.Kwargs["log"]))}
		}
		return h.status(t.Call)
	case "cmd.run", "cmd.shell":
		command := text(t.argument(0, "cmd"))
		m.noteTask(t, ChangeCommand, command)
		if output, isEcho := strings.CutPrefix(command, "echo "); isEcho {
			return Return{Value: output}
		}
		return Return{Value: ""}
	case "service.start", "service.stop", "service.restart", "file.remove":
		m.noteTask(t, ChangeCommand, t.Function+" "+text(t.argument(0, "name")))
		return Return{Value: true}
	case "system.reboot":
		m.noteTask(t, ChangeReboot, "")
		t.afterReturn = func() { m.reboot(h) }
		// The minion stops before it can answer.
		return Return{Lost: true}
	}
	return notAvailable(t.Function)
}

func (m *Master) executeSaltutil(t *task) Return {
	h := t.host
	processes := slices.DeleteFunc(slices.Clone(h.tasks), func(other *task) bool { return other.orphaned })
	named := slices.IndexFunc(processes, func(other *task) bool { return other.JID == text(t.argument(0, "jid")) })
	switch t.Function {
	case "saltutil.running":
		running := []any{}
		for _, process := range processes {
			running = append(running, process.describe())
		}
		return Return{Value: running}
	case "saltutil.find_job":
		if named < 0 {
			return Return{Value: object{}}
		}
		return Return{Value: processes[named].describe()}
	case "saltutil.kill_job":
		if named < 0 {
			return Return{Value: ""}
		}
		victim := processes[named]
		m.noteTask(t, ChangeKill, victim.JID)
		m.abandon(victim, true)
		return Return{Value: fmt.Sprintf("Signal 9 sent to job %s at pid %d", victim.JID, victim.pid)}
	case "saltutil.sync_all":
		synced := object{"modules": []string{}, "states": []string{}}
		if !h.Synced {
			synced = object{"modules": []string{"modules.patchreport"}, "states": []string{"states." + formulaModule}}
		}
		h.Synced = true
		m.noteTask(t, ChangeSync, "all")
		return Return{Value: synced}
	}
	return notAvailable(t.Function)
}

func (m *Master) executePkg(t *task) Return {
	h := t.host
	if h.Behaviour == UnsupportedOS {
		return notAvailable(t.Function)
	}
	unlessFalse := func(value any) bool { return value == nil || truthy(value) }
	switch t.Function {
	case "pkg.list_pkgs":
		minion, asList := h.Minion, truthy(t.argument(0, "versions_as_list"))
		return Return{Value: deferred(func() any { return minion.listPackages(asList) })}
	case "pkg.list_upgrades":
		if unlessFalse(t.argument(0, "refresh")) {
			m.noteTask(t, ChangeRefresh, "")
			m.refreshLists(h)
		}
		upgrades := object{}
		for name, change := range h.upgrade(unlessFalse(t.argument(1, "dist_upgrade")), scope{}) {
			if change.New != "" {
				upgrades[name] = change.New
			}
		}
		return Return{Value: upgrades}
	case "pkg.refresh_db":
		m.noteTask(t, ChangeRefresh, "")
		if !m.refreshLists(h) {
			return Return{Value: "ERROR: Could not refresh the package lists: " + mirrorFailure, Retcode: 1}
		}
		return Return{Value: object{}}
	case "pkg.upgrade", "pkg.install":
		m.refreshLists(h)
		var only scope
		if t.Function == "pkg.install" {
			only.Packages = []string{text(t.argument(0, "name"))}
		}
		changes := h.upgrade(truthy(t.Kwargs["dist_upgrade"]), only)
		m.noteChange(t.entry, Change{Kind: ChangeApply, Minion: h.ID, Packages: changes})
		done, broken := m.install(t, changes)
		if len(broken) > 0 {
			return Return{Value: "ERROR: " + installFailure(broken), Retcode: 1}
		}
		return Return{Value: done}
	}
	return notAvailable(t.Function)
}
