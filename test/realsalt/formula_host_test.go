//go:build realsalt

package realsalt_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/ability"
	"github.com/saltern/saltern/test/saltlab"
)

// formulaHost calls the formula on one minion and reads the replies without Saltern's own
// client, so that the two cannot agree on a mistake.
type formulaHost struct {
	*saltlab.Minion
	lab  *saltlab.Lab
	runs int
}

type formulaChange struct{ Old, New string }

type formulaChanges map[string]formulaChange

type formulaState struct {
	Result  *bool
	Comment string
	Changes formulaChanges
	Saltern struct {
		Contract int
		BootID   string   `json:"boot_id"`
		KeptBack []string `json:"kept_back"`
		Refused  string
	}
}

type formulaRun struct {
	RunID                string `json:"run_id"`
	Kind, State, Message string
	Changes              formulaChanges
}

type formulaPending struct {
	Key, Installed, Candidate, Source, Security, State, Severity string
	Advisories, CVEs                                             []string
}

type formulaStatus struct {
	Contract        int
	Manager         string
	PendingUpgrades map[string]string `json:"pending_upgrades"`
	PendingCount    int               `json:"pending_count"`
	KeptBack        []string          `json:"kept_back"`
	Held            []string
	Packages        []formulaPending
	HalfConfigured  []string `json:"half_configured"`
	ListsUpdated    *int64   `json:"lists_updated_epoch"`
	BootID          string   `json:"boot_id"`
	Runs            []formulaRun
	Running         bool
	InstalledHash   string `json:"installed_hash"`
	Installed       [][]string
	Repositories    []formulaRepository
}

type formulaRepository struct{ URL, Problem string }

// formulaMinion starts a minion and gives it the formula's modules.
func formulaMinion(t *testing.T, lab *saltlab.Lab, id string, options saltlab.MinionOptions) *formulaHost {
	t.Helper()
	host := &formulaHost{Minion: lab.AddMinion(t, id, options), lab: lab}
	if reply := host.Call(t, "patchreport.status", nil); !strings.Contains(string(reply), "is not available") {
		t.Fatalf("before set-up, the status is %s", reply)
	}
	host.state(t, "setup", nil).succeeded(t, nil)
	return host
}

func (h *formulaHost) status(t *testing.T) formulaStatus {
	t.Helper()
	return formulaDecode[formulaStatus](t, h.Call(t, "patchreport.status", nil))
}

func (h *formulaHost) state(t *testing.T, name string, kwargs map[string]any) formulaState {
	t.Helper()
	reply := h.Call(t, "state.apply", kwargs, "patch."+name)
	for tag, state := range formulaDecode[map[string]json.RawMessage](t, reply) {
		if strings.HasPrefix(tag, "saltern_|-patch-"+name+"_|-") {
			return formulaDecode[formulaState](t, state)
		}
	}
	t.Fatalf("no state patch-%s in %s", name, reply)
	return formulaState{}
}

func (h *formulaHost) dryRun(t *testing.T, pillar map[string]any) formulaState {
	t.Helper()
	return h.state(t, "apply", map[string]any{"test": true, "pillar": map[string]any{"saltern": pillar}})
}

func (h *formulaHost) send(t *testing.T, name string, pillar map[string]any) formulaState {
	t.Helper()
	return h.state(t, name, map[string]any{"pillar": map[string]any{"saltern": pillar}})
}

// ticket returns the pillar that admits a new run on this boot.
func (h *formulaHost) ticket(t *testing.T) map[string]any {
	t.Helper()
	h.runs++
	return map[string]any{
		"run_id":   fmt.Sprintf("run-%d", h.runs),
		"start_by": time.Now().Add(time.Hour).Unix(),
		"boot_ids": map[string]string{h.ID: h.BootID(t)},
	}
}

// planned returns the pillar of a new run that makes these changes.
func (h *formulaHost) planned(t *testing.T, changes formulaChanges) map[string]any {
	t.Helper()
	plan := []map[string]string{}
	for key, change := range changes {
		plan = append(plan, map[string]string{"package": key, "old": change.Old, "new": change.New})
	}
	pillar := h.ticket(t)
	pillar["plan"] = plan
	return pillar
}

// patch reviews and applies as the console does, and expects exactly these changes of both.
func (h *formulaHost) patch(t *testing.T, options map[string]any, want formulaChanges) {
	t.Helper()
	before := h.Installed(t)
	h.dryRun(t, options).previewed(t, want)
	if after := h.Installed(t); !maps.Equal(before, after) {
		t.Fatalf("a dry run changed %v to %v", before, after)
	}
	h.send(t, "apply", h.planned(t, want)).succeeded(t, want)
	for key, change := range want {
		if before[key] = change.New; change.New == "" {
			delete(before, key)
		}
	}
	if after := h.Installed(t); !maps.Equal(before, after) {
		t.Fatalf("installed: %v, want %v", after, before)
	}
}

// outdate installs version 1.0-1 of a package, publishes 2.0-1 and returns that change.
func (h *formulaHost) outdate(t *testing.T, name, postinst string) formulaChanges {
	t.Helper()
	h.Install(t, saltlab.Package{Name: name, Version: "1.0-1"})
	h.Publish(t, saltlab.Package{Name: name, Version: "2.0-1", Postinst: postinst})
	return formulaChanges{name: {"1.0-1", "2.0-1"}}
}

func (h *formulaHost) hasVersion(t *testing.T, name, want string) {
	t.Helper()
	if got := h.Installed(t)[name]; got != want {
		t.Fatalf("%s is at %q, want %q", name, got, want)
	}
}

func (s formulaState) previewed(t *testing.T, want formulaChanges) {
	t.Helper()
	if s.Result != nil || !maps.Equal(s.Changes, want) || s.Saltern.Contract != ability.Contract {
		t.Fatalf("got %+v, want a preview of %v", s, want)
	}
}

func (s formulaState) succeeded(t *testing.T, want formulaChanges) {
	t.Helper()
	if s.Result == nil || !*s.Result || !maps.Equal(s.Changes, want) {
		t.Fatalf("got %+v, want success with %v", s, want)
	}
}

func (s formulaState) failed(t *testing.T, words string) {
	t.Helper()
	if s.Result == nil || *s.Result || s.Saltern.Refused != "" || !strings.Contains(s.Comment, words) {
		t.Fatalf("got %+v, want a failure that mentions %q", s, words)
	}
}

func (s formulaState) refused(t *testing.T, code string) {
	t.Helper()
	if s.Result == nil || *s.Result || s.Saltern.Refused != code || len(s.Changes) > 0 {
		t.Fatalf("got %+v, want the refusal %q", s, code)
	}
}

func formulaDecode[T any](t *testing.T, reply json.RawMessage) T {
	t.Helper()
	var value T
	if err := json.Unmarshal(reply, &value); err != nil {
		t.Fatalf("%v in %s", err, reply)
	}
	return value
}

func formulaWait(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(3 * time.Minute); !done(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
