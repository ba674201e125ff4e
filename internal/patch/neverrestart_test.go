package patch_test

import (
	"testing"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/patch"
)

func TestTheNeverRestartListSaysWhatOnlyARebootCures(t *testing.T) {
	minion := cleanHost("web")
	minion.StaleServices, minion.RebootOnly = []string{"auditd.service", "dbus.service", "getty@tty1.service", "nginx.service", "postgresql@15-main.service"}, []string{"auditd.service"}
	w := start(t, minion)
	equal(t, "by default", w.report("web").Restartable, []string{"nginx.service", "postgresql@15-main.service"})

	stored, err := w.Patch.SetRestartRules(t.Context(), w.admin, patch.RestartRules{Never: []string{"nginx", "postgresql@*", "nginx.service"}})
	apptest.Must(t, err)
	equal(t, "stored", stored.Never, []string{"nginx.service", "postgresql@*"})
	equal(t, "afterwards", w.report("web").RebootOnly, []string{"auditd.service", "nginx.service", "postgresql@15-main.service"})

	for _, bad := range []string{"", "a b", "[", "a/b", `a\x2db`} {
		_, err = w.Patch.SetRestartRules(t.Context(), w.admin, patch.RestartRules{Never: []string{bad}})
		refused(t, err, "bad_unit")
	}
	_, err = w.Patch.SetRestartRules(t.Context(), w.User(t, "operator"), patch.RestartRules{})
	refused(t, err, "forbidden")
	_, err = w.Patch.SetRestartRules(t.Context(), w.admin, patch.RestartRules{})
	apptest.Must(t, err)
	equal(t, "an empty list is not the defaults", w.report("web").RebootOnly, []string{"auditd.service"})
	equal(t, "audit", w.outcomes("settings.restarts.update")[0], audit.Succeeded)
}
