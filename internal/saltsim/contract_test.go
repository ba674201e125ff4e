package saltsim_test

import (
	"encoding/json"
	"maps"
	"os"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/saltsim"
)

// contractCase is described in formula/tests/test_contract.py, which runs the same table on real apt.
type contractCase struct {
	Name           string
	Packages       map[string][]string
	RepositoryDown bool `json:"repository_down"`
	Calls          []struct {
		State, Ticket           string
		Withdraw                []string
		Test                    bool
		Result                  any
		Pillar, Changes, Fields object
	}
	Pending, Records []string
}

func (c contractCase) minion() saltsim.Minion {
	minion := saltsim.Minion{ID: "web-01", Synced: true, BootID: "boot-1", RefreshFails: c.RepositoryDown, RebootDelay: time.Hour}
	for _, name := range slices.Sorted(maps.Keys(c.Packages)) {
		is := func(trait string) bool { return slices.Contains(c.Packages[name], trait) }
		minion.Packages = append(minion.Packages, saltsim.Package{Name: name, Installed: "1", Candidate: "2",
			Security: is("security"), SecurityUnknown: !is("security"), Held: is("held"), KeptBack: is("removes"), FailsToConfigure: is("fails"), OldGone: true})
		if is("removes") {
			minion.Packages = append(minion.Packages, saltsim.Package{Name: "obsolete", Installed: "1", Obsolete: true})
		}
		if is("edited") {
			minion.KeptConfigs = append(minion.KeptConfigs, "/etc/"+name+".conf")
		}
	}
	return minion
}

func TestTheSimulatorKeepsTheFormulasContract(t *testing.T) {
	t.Parallel()
	var cases []contractCase
	table, err := os.ReadFile("../../formula/tests/testdata/contract.json")
	if err != nil || json.Unmarshal(table, &cases) != nil || len(cases) == 0 {
		t.Fatalf("cannot read the cases: %v", err)
	}
	isEmpty := func(_ string, value any) bool { return value == "" || reflect.DeepEqual(value, []any{}) }
	for _, c := range cases {
		t.Run(c.Name, func(t *testing.T) {
			t.Parallel()
			a := start(t, saltsim.Options{}, c.minion())
			for _, call := range c.Calls {
				for _, name := range call.Withdraw {
					a.Withdraw("web-01", name, "2")
				}
				pillar := object{}
				if call.Ticket != "" {
					pillar = object{"run_id": call.Ticket, "start_by": time.Now().Add(time.Hour).Unix(), "boot_ids": object{"web-01": "boot-1"}}
				}
				maps.Copy(pillar, call.Pillar)
				state := a.state("web-01", "patch."+call.State, object{"test": call.Test, "pillar": object{"saltern": pillar}})
				fields, _ := state["saltern"].(object)
				if fields["contract"] == nil || fields["boot_id"] != "boot-1" {
					t.Errorf("%+v has the fields %v", call, fields)
				}
				delete(fields, "contract")
				delete(fields, "boot_id")
				if downloaded, ok := fields["downloaded"].(object); ok {
					delete(downloaded, "bytes")
				}
				if failed, ok := fields["failed_repositories"].([]any); ok {
					fields["failed_repositories"] = len(failed) > 0
				}
				maps.DeleteFunc(fields, isEmpty)
				if state["result"] != call.Result || !sameObject(state["changes"].(object), call.Changes) || !sameObject(fields, call.Fields) {
					t.Errorf("%+v returned %v", call, state)
				}
			}
			status := a.call("web-01", "patchreport.status", nil)
			var records []string
			for _, run := range at(status, "runs").([]any) {
				records = append(records, at(run, "kind").(string)+" "+at(run, "state").(string))
			}
			if pending := slices.Sorted(maps.Keys(at(status, "pending_upgrades").(object))); !slices.Equal(pending, c.Pending) || !slices.Equal(records, c.Records) {
				t.Errorf("afterwards %v are pending, and the records are %v", pending, records)
			}
		})
	}
}

func sameObject(a, b object) bool { return maps.EqualFunc(a, b, reflect.DeepEqual) }
