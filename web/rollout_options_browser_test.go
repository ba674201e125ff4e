//go:build !quick

package web_test

import (
	"net/http"
	"net/url"
	"testing"

	"github.com/saltern/saltern/web/webtest"
)

func TestAPresetIsMadeChosenAndFilledIn(t *testing.T) {
	t.Parallel()
	_, site, admin := serveDatabases(t)
	admin.Form("/settings/reboots", url.Values{"group": {"2"}}).Want(http.StatusSeeOther)
	b := site.Browse(t, "operator")
	choose := func(id, value string) {
		webtest.Evaluate[string](b, `document.getElementById("`+id+`").value = "`+value+`"`)
	}
	shown := func(id string) bool {
		return webtest.Evaluate[bool](b, `document.getElementById("`+id+`").checkVisibility()`)
	}

	b.Open("/rollouts/presets")
	b.Click("a", "New preset")
	b.Type("#name", "Databases")
	b.Click("#order-options summary")
	if shown("group_order-2") {
		t.Error("the second place shows before the first is filled")
	}
	if choose("group_order-1", "1"); !shown("group_order-2") {
		t.Error("the second place does not show")
	}
	choose("group_order-2", "2")
	choose("reboot", "if_needed")
	b.Type("#canaries", "web-1")
	b.Click("button", "Save preset")
	b.WaitFor("#preset-1", "A canary of web-1.", "replicas, then primaries", "Reboot: if needed.")

	b.Open(planSearch(t, admin, "*"))
	b.Type("#change_reference", "CHG-7")
	choose("preset", "1")
	b.Click("#preset-choice button")
	b.WaitFor("#filled-from", "Databases")
	b.WaitFor("#pace", "The canary, web-1, goes first", "In order: replicas (1), then primaries (1).")
	if got := webtest.Evaluate[string](b, `document.getElementById("change_reference").value`); got != "CHG-7" {
		t.Errorf("the change reference is now %q", got)
	}
	for _, problem := range b.Inspect() {
		t.Error(problem)
	}

	b.Open("/patching")
	b.Click("input[name=all]")
	choose("scope", "preset-1")
	b.Click("button", "Dry run")
	b.WaitFor("#timeline", "with the preset Databases")
	b.WaitFor("#pace", "In order: replicas (1)")
	b.Type("#change_reference", "CHG-8")
	b.Click("input[name=confirm_real_apply]")
	b.Click("button", "Apply to 3 minions")
	b.WaitFor("#owed-by-hand", "db-1")
	b.Click("a", "Save as a preset")
	b.WaitFor("h1", "New preset")
	if got := webtest.Evaluate[string](b, `document.getElementById("canaries").value`); got != "web-1" {
		t.Errorf("the new preset's canaries are %q", got)
	}
}
