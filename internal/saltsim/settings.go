package saltsim

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// Settings are the options in a minion's own configuration that alter state runs.
type Settings struct {
	Saltenv     string
	LockSaltenv bool
	// Test makes a run a dry one, unless the call says test=False.
	Test bool
	// Terse is "state_data: terse".
	Terse bool
}

// applyTestSetting gives the task a call of its own, as other minions share the publication.
func (t *task) applyTestSetting() {
	if t.host.Settings.Test && t.Kwargs["test"] == nil {
		own := *t.publication
		own.Kwargs = maps.Clone(own.Kwargs)
		own.Kwargs["test"], t.publication = true, &own
	}
}

// refuseEnv turns a run away if the minion may not use its environment, or that has no SLS files.
func (m *Master) refuseEnv(t *task) (Return, bool) {
	settings, asked := t.host.Settings, text(t.Kwargs["saltenv"])
	if settings.LockSaltenv && asked != "" && asked != settings.Saltenv {
		return Return{Value: "ERROR: lock_saltenv is enabled, saltenv cannot be changed", Retcode: 1}, true
	}
	env := cmp.Or(asked, settings.Saltenv, "base")
	problems := []string{"No matching salt environment for environment '" + env + "' found", "No matching sls found for '" + t.SLS() + "' in env '" + env + "'"}
	return Return{Value: problems, Retcode: 1}, !slices.Contains(m.options.Envs, env)
}

// tersely drops the states that passed without changes. The formula's own make one up.
func tersely(results object, retcode int) Return {
	for tag, value := range results {
		result := value.(object)
		if changes, ofPackages := result["changes"].(changeSet); result["result"] != true || !ofPackages || len(changes) > 0 {
			continue
		}
		if result["changes"] = (object{"saltern": "unchanged"}); !strings.HasPrefix(tag, formulaModule+"_|-") {
			delete(results, tag)
		}
	}
	if len(results) == 0 {
		retcode = 2
	}
	return Return{Value: results, Retcode: retcode}
}

// copyModules does what the file states of patch.setup do. It returns those that a test would report.
func (m *Master) copyModules(t *task) []state {
	h := t.host
	switch {
	case t.SLS() != "patch.setup" || h.SiteFormula || m.options.SetupNeedsSync:
	case !t.IsDryRun():
		h.Synced = true
		m.noteTask(t, ChangeSync, "patch.setup")
	default:
		copied := outcome{result: true, comment: "The directory is in the correct state"}
		if !h.Synced {
			copied = outcome{comment: "The files are set to be copied"}
		}
		return []state{{"saltern-copy-program", "file", "recurse", atOnce(copied)}}
	}
	return nil
}
