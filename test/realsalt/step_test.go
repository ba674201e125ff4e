//go:build realsalt

package realsalt_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/test/saltlab"
)

// stepHooks log to /var/log/hooks when they run, and drain also when it is rendered.
func stepHooks(t *testing.T) string {
	root := t.TempDir()
	for name, text := range map[string]string{
		"k8s/drain": "{% do salt['cmd.shell']('echo rendered >> /var/log/hooks') %}\n" +
			"include: [patch.hooks.shared]\ndrain:\n  cmd.run:\n    - name: echo drained >> /var/log/hooks\n",
		"shared":   "shared:\n  test.nop\n",
		"health":   "check:\n  cmd.run:\n    - name: echo port 443 is closed >&2; exit 1\n",
		"empty":    "{% if false %}\nnever: test.nop\n{% endif %}\n",
		"broken":   "{{ no_such_variable }}\n",
		"sneaky":   "include: [patch.apply, patch.reboot]\n",
		"restarts": "wait:\n  cmd.run:\n    - name: touch /run/waiting; sleep 600\n",
	} {
		path := filepath.Join(root, "patch/hooks", name+".sls")
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return root
}

func TestHooksAndRebootsThroughTheClient(t *testing.T) {
	lab := &clientLab{Lab: saltlab.Start(t, saltlab.Options{
		ACL: salt.ExternalAuth(saltlab.Eauth, saltlab.Username, salt.Config{}), FileRoots: []string{formulaRoot, stepHooks(t)}})}
	t.Log("Salt", lab.SaltVersion(t))
	host := formulaMinion(t, lab.Lab, "web1", saltlab.MinionOptions{
		Installed: []saltlab.Package{{Name: "hello", Version: "1.0"}}, Available: []saltlab.Package{{Name: "hello", Version: "2.0"}}})
	master := lab.connect(t, nil)
	applier, ids, bootID := clientGot(master.Apply())(t), []string{"web1"}, host.BootID(t)

	send := func(hook, runID string) salt.Submitted {
		t.Helper()
		var clearance *salt.Clearance
		// A job is still listed for a moment after it has returned.
		formulaWait(t, "an idle minion", func() bool {
			clearance, _ = hookOrReboot(applier, hook, salt.StepRequest{JID: salt.NewJID(time.Now()), Minions: ids, ChangeReference: "CHG-1",
				Running: clientGot(master.Read().Running(t.Context(), ids))(t),
				Ticket:  salt.Ticket{RunID: runID, StartBy: time.Now().Add(time.Hour), BootIDs: map[string]string{"web1": bootID}}})
			return clearance != nil
		})
		return clientGot(applier.Apply(t.Context(), clearance))(t)
	}
	step := func(hook, runID, refused, problem string) {
		t.Helper()
		job := clientGot(master.Read().WaitForJob(t.Context(), send(hook, runID), clientPatience))(t)
		run := salt.DecodeStepRun(job.Returns["web1"])
		if run.Refused != refused || !strings.Contains(run.Problem, problem) || (problem == "") != (run.Problem == "") {
			t.Errorf("%s: got %+v, want the refusal %q and the problem %q", runID, run, refused, problem)
		}
	}

	step("k8s.drain", "drain", "", "")
	step("k8s.drain", "drain", "repeat", "succeeded")
	step("health", "health", "", "port 443 is closed")
	step("absent", "absent", "", "No matching sls found for 'patch.hooks.absent'")
	step("empty", "empty", "", "has no states")
	step("broken", "broken", "", "no_such_variable")
	step("sneaky", "sneaky", "", "unknown key 'hook'")
	host.hasVersion(t, "hello", "1.0")

	preview := host.Call(t, "state.apply", map[string]any{"test": true, "pillar": map[string]any{"saltern": map[string]any{"hook": "health"}}}, "patch.hook")
	if run := salt.DecodeStepRun(salt.Return{Value: preview}); !run.Preview || run.Problem == "" {
		t.Errorf("a preview reads as %+v: %s", run, preview)
	}

	send("restarts", "restarts")
	formulaWait(t, "the hook to start", func() bool { return host.Command("test", "-e", "/run/waiting").Run() == nil })
	host.Kill(t)
	host.Start(t)
	host.WaitReady(t)

	step("", "reboot", "", "")
	step("", "reboot", "repeat", "running")
	host.Reboot(t)
	step("k8s.drain", "stale", "boot_mismatch", "rebooted")

	if log := strings.Join(strings.Fields(host.Run(t, "cat", "/var/log/hooks")), " "); log != "rendered drained" {
		t.Errorf("the hook's log is %q, want one rendering and one run", log)
	}
	if requests := host.RebootRequests(t); len(requests) != 1 {
		t.Errorf("reboot requests: %q", requests)
	}
	records := map[string]string{}
	for _, run := range clientGot(master.Read().PatchStatus(t.Context(), ids, nil))(t)["web1"].Value.Runs {
		records[run.RunID] = run.Kind + " " + run.State
	}
	for runID, want := range map[string]string{"drain": "hook succeeded", "health": "hook failed", "absent": "hook failed",
		"restarts": "hook interrupted", "reboot": "reboot succeeded", "stale": "hook refused"} {
		if records[runID] != want {
			t.Errorf("the record of %s is %q, want %q", runID, records[runID], want)
		}
	}
}

// hookOrReboot clears a reboot if no hook is named.
func hookOrReboot(applier *salt.Applier, hook string, request salt.StepRequest) (*salt.Clearance, error) {
	if hook == "" {
		return applier.ClearReboot(request)
	}
	return applier.ClearHook(hook, request)
}
