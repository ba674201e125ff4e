//go:build realsalt

package realsalt_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/test/saltlab"
)

// dryRunPatience allows for a real host's slow mirrors, or a wait for its package lock.
const dryRunPatience = 10 * time.Minute

// TestExternalDryRun may run against a master that is not ours, so it sends one dry run and no other job there.
func TestExternalDryRun(t *testing.T) {
	connection, id, own := saltlab.ConnectForDryRun(t, consoleLab())
	var installed map[string]string
	if own != nil {
		own.Call(t, "state.apply", nil, "patch.setup")
		installed = own.Installed(t)
	}
	master := clientGot(salt.NewMaster(salt.Config{
		URL: connection.URL, CAFile: connection.CAFile, Eauth: connection.Eauth, Username: connection.Username,
		Password: func(context.Context) (string, error) { return connection.Password, nil },
	}))(t)
	t.Cleanup(func() {
		if err := master.Close(context.Background()); err != nil {
			t.Errorf("log out: %v", err)
		}
	})

	submitted, err := clientGot(master.Apply())(t).DryRun(t.Context(), salt.NewJID(time.Now()), []string{id}, salt.DryRunOptions{})
	if errors.Is(err, salt.ErrNoMinions) {
		t.Fatalf("the master has no accepted minion %q; set SALT_API_DRY_RUN_MINION to an id from salt-key --list accepted", id)
	}
	if err != nil {
		t.Fatal(err)
	}
	clientWant(t, submitted.Minions, []string{id})
	job, err := master.Read().WaitForJob(t.Context(), submitted, dryRunPatience)
	if err != nil {
		t.Fatalf("no answer from %s to job %s: %v", id, submitted.JID, err)
	}
	if !job.IsDryRun() {
		t.Fatalf("the master did not record job %s as a dry run", job.JID)
	}
	run := master.DecodePatchRun(job.Returns[id])
	if run.Failure != nil && run.Failure.ModuleMissing() {
		t.Fatalf("%s is not set up; see step 6 of docs/getting-started.md: %s", id, run.Problem)
	}
	if run.Failure != nil {
		t.Fatalf("the dry run on %s failed: %s", id, run.Problem)
	}
	t.Logf("job %s: %s would change %v", job.JID, id, run.Changes)
	// A minion that is up to date has nothing to preview.
	if len(run.Changes) > 0 && !run.Preview {
		t.Errorf("%s reported its changes as made, not as planned", id)
	}

	if own != nil {
		clientWant(t, run.Changes, []salt.Change{{Package: "hello", Old: "1.0", New: "2.0"}})
		clientWant(t, own.Installed(t), installed)
	}
}
