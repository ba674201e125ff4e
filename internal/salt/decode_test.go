package salt

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"
)

func cleanStatus() object {
	fields, _ := decodeObject([]byte(`{"pending_upgrades":{},"pending_count":0,"kept_back":[],"held":[],"kernelpkg_needs_reboot":null,
		"reboot_required_file":false,"last_upgrade_epoch":1700000000,"last_upgrade_source":"apt"}`))
	return fields
}

// statusWith is a clean status with some fields replaced.
func statusWith(fields string) json.RawMessage {
	status := cleanStatus()
	replaced, _ := decodeObject([]byte("{" + fields + "}"))
	maps.Copy(status, replaced)
	raw, _ := json.Marshal(status)
	return raw
}

func TestOneBadMinionNeverSpoilsOrLooksLikeAGoodOne(t *testing.T) {
	t.Parallel()
	want := map[string]FailureKind{
		string(statusWith("")): "", `"'patchreport.status' is not available."`: StringResponse, `""`: StringResponse,
		`false`: FalseResponse, `["one","two"]`: ErrorList,
	}
	wrongShapes := []string{`true`, `null`, `0`, `NaN`, `[]`, `[1]`, `{}`, `{"unsupported":"x"}`, `{"contract":1}`}
	for _, fields := range []string{
		`"pending_count":null`, `"pending_count":-1`, `"pending_count":"0"`, `"pending_upgrades":[]`, `"pending_upgrades":{"curl":"2"}`,
		`"reboot_required_file":null`, `"kernelpkg_needs_reboot":"no"`, `"held":"x"`, `"last_upgrade_epoch":1e300`, `"contract":1`,
	} {
		wrongShapes = append(wrongShapes, string(statusWith(fields)))
	}
	for name := range cleanStatus() {
		status := cleanStatus()
		delete(status, name)
		wrongShapes = append(wrongShapes, string(must(json.Marshal(status))(t)))
	}
	for _, value := range wrongShapes {
		want[value] = UnexpectedShape
	}

	// Each minion is named after its answer.
	var entries []string
	for value := range want {
		entries = append(entries, fmt.Sprintf("%q:%s", value, value))
	}
	want["absent"] = NotReturned
	_, m := serve(t, returning(`{"stranger":true,`+strings.Join(entries, ",")+`}`))
	results := must(m.Read().PatchStatus(t.Context(), sortedKeys(want), nil))(t)
	equal(t, sortedKeys(results), sortedKeys(want))
	for id, kind := range want {
		if failure := results[id].Failure; kindOf(failure) != kind || (failure != nil && failure.Text == "") {
			t.Errorf("%s: got %+v, want %s", id, failure, kind)
		}
	}
}

func TestStatusFlags(t *testing.T) {
	for fields, want := range map[string][2]bool{ // patching, reboot
		``: {},
		`"pending_count":1,"pending_upgrades":{"a":"2"}`: {true, false},
		`"pending_count":3`: {true, false},
		`"pending_count":1,"pending_upgrades":{"a":"2"},"kept_back":["a"]`:         {},
		`"pending_count":2,"pending_upgrades":{"a":"2","b":"2"},"kept_back":["a"]`: {true, false},
		`"held":["a"],"kernelpkg_needs_reboot":false`:                              {},
		`"kernelpkg_needs_reboot":true`:                                            {false, true},
		`"reboot_required_file":true`:                                              {false, true},
	} {
		status, failure := decodePatchStatus(statusWith(fields))
		if got := [2]bool{status.PatchingNeeded(), status.RebootRequired()}; failure != nil || got != want {
			t.Errorf("%s: got %v, %+v", fields, got, failure)
		}
	}
}

func TestTheFormulasStatus(t *testing.T) {
	status, failure := decodePatchStatus(statusWith(`"contract":1,"manager":"dnf","half_configured":[],"lists_updated_epoch":60.5,
		"packages":[{"key":"a:i386","name":"a","arch":"i386","installed":"1","candidate":"2","source":"s","origin":"o","security":"yes",
			"state":"held","advisories":["A"],"severity":"low","cves":["C"]}],
		"reboot_reasons":["r"],"boot_id":"b","stale_services":[],"running":true,"installed_hash":"h","installed":[["a","i386","1","s"]],
		"runs":[{"run_id":"r1","kind":"apply","state":"running","started_epoch":120,"finished_epoch":null,"changes":{"a":{"old":"","new":"1"}},"message":"m"}]`))
	equal(t, failure, nil)
	equal(t, status, PatchStatus{
		PendingUpgrades: map[string]string{}, KeptBack: []string{}, Held: []string{}, LastUpgrade: new(time.Unix(1700000000, 0).UTC()), LastUpgradeSource: "apt",
		Contract: 1, Manager: "dnf", HalfConfigured: []string{}, ListsUpdated: new(time.Unix(60, 0).UTC()),
		Packages: []PendingPackage{{
			Key: "a:i386", Name: "a", Arch: "i386", Installed: "1", Candidate: "2", Source: "s", Origin: "o",
			Security: "yes", State: "held", Severity: "low", Advisories: []string{"A"}, CVEs: []string{"C"},
		}},
		RebootReasons: []string{"r"}, BootID: "b", StaleServices: []string{}, Running: true, InstalledHash: "h",
		Installed: []InstalledPackage{{Name: "a", Arch: "i386", Version: "1", Source: "s"}},
		Runs:      []RunRecord{{RunID: "r1", Kind: "apply", State: "running", Message: "m", Started: time.Unix(120, 0).UTC(), Changes: []Change{{"a", "", "1"}}}},
	})
	const current = `"contract":2,"manager":"apt","half_configured":[],"packages":[],"runs":[],"running":false`
	status, _ = decodePatchStatus(statusWith(current + `,"fix_source":{"state":"empty","subject":"s","extended":true,"repositories":["r"]},
		"release":{"id":"i","version":"1","support_end":"e","base_id":"b","base_version":"2"},"kernel_pin":{"pinned":"p","unused":"u","file":"f"}`))
	equal(t, []any{status.FixSource, status.Release, status.KernelPin},
		[]any{FixSource{"empty", "s", true, []string{"r"}}, Release{"i", "1", "e", "b", "2"}, KernelPin{"p", "u"}})
	_, failure = decodePatchStatus(statusWith(current))
	equal(t, kindOf(failure), UnexpectedShape)

	status, _ = decodePatchStatus([]byte(`{"contract":1,"unsupported":"no pkg module"}`))
	equal(t, status.Unsupported, "no pkg module")

	site := must(replay(t, "patch-dry-run-and-apply/0").Read().PatchStatus(t.Context(), []string{"web02"}, nil))(t)["web02"].Value
	equal(t, []any{site.Contract, site.PendingCount, site.KeptBack, site.PatchingNeeded()}, []any{0, 5, []string{"demo-keptback"}, true})
}

func TestRecordedPatchRuns(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		recording, jid, minion string
		kind                   FailureKind
		says                   string
		changes                int
	}{
		{"patch-dry-run-and-apply/2", "20261225103858474081", "web02", "", "", 5},
		{"patch-nothing-to-do/2", "20261225103915279405", "web02", "", "", 0},
		{"patch-failing-postinst/3", "20261225103924606373", "web02", NonzeroRetcode, "dpkg returned an error", 3},
		{"patch-sls-errors/1", "20261225103934598789", "web02", ErrorList, "No matching sls", 0},
		{"patch-concurrent/5", "20261225103905187714", "db01", ErrorList, "is running as PID", 0},
		{"patch-concurrent/5", "20261225103905187714", "silent", NotReturned, "nothing", 0},
	} {
		m := replay(t, c.recording)
		run := m.DecodePatchRun(must(m.Read().Job(t.Context(), c.jid))(t).Returns[c.minion])
		if kindOf(run.Failure) != c.kind || (run.Problem == "") != (c.kind == "") || !strings.Contains(run.Problem, c.says) || len(run.Changes) != c.changes || !run.Can.OwnModule() {
			t.Errorf("%s: got %+v", c.recording, run)
		}
	}
}

func TestWhatIsNoPass(t *testing.T) {
	m := must(NewMaster(validConfig()))(t)
	state := func(module, id, fields string) string {
		return fmt.Sprintf(`"%s_|-%s_|-name_|-f":{%s}`, module, id, fields)
	}
	pkg := func(fields string) string { return "{" + state("pkg", "patch-apply", fields) + "}" }
	ours := func(fields string) string {
		return `{"saltern_|-patch-apply_|-patch-apply_|-patched":{` + fields + "}}"
	}
	const fine = `"result":true,"changes":{}`
	for value, says := range map[string]string{
		`{}`: "no states", `[]`: "no states", `null`: "no states", `true`: "no states", `false`: "did not answer", `"oops"`: "oops",
		`{"retcode":0}`:                                "not the result of a state",
		"{" + state("pkg", "other", fine) + "}":        "no package state",
		"{" + state("test", "patch-apply", fine) + "}": "no package state",
		pkg(`"changes":{}`):                            "not the result of a state",
		pkg(`"result":"true","changes":{}`):            "not the result of a state",
		pkg(`"result":true`):                           "old and new",
		pkg(`"result":true,"changes":{"a":"2"}`):       "old and new",
		pkg(`"result":null,"changes":{}`):              "does not say what",
		`[null]`:                                       "no reason", `[""]`: "no reason", `[" ","\n"]`: "no reason",
		pkg(`"result":true,"changes":{"a":{"old":"","new":null}}`):                 "no version",
		"{" + state("test", "patch-apply", fine+`,"saltern":{"contract":1}`) + "}": "no package state",
		ours(fine): "contract",
		ours(fine + `,"saltern":{"contract":0,"refused":""}`):                                                         "contract",
		ours(fine + `,"saltern":{"contract":2,"refused":""}`):                                                         "left",
		ours(fine + `,"saltern":{"contract":1,"refused":"late"}`):                                                     "refused the run (late)",
		ours(`"result":null,"changes":{},"saltern":{"contract":1,"refused":""}`):                                      "does not say what",
		"{" + state("pkg", "patch-apply", fine) + "," + state("file", "conf", `"result":false,"comment":["a"]`) + "}": "State conf failed: a",
	} {
		if run := m.DecodePatchRun(Return{Value: []byte(value)}); !strings.Contains(run.Problem, says) || run.Failure == nil {
			t.Errorf("%s: got %+v, want …%s…", value, run, says)
		}
	}
	equal(t, m.DecodePatchRun(Return{Value: []byte(pkg(fine))}).Problem, "")
	equal(t, m.DecodePatchRun(Return{Value: []byte(ours(`"result":false,"changes":{},"comment":"The disk is full."`))}).Problem, "The disk is full.")
	equal(t, m.DecodePatchRun(Return{Value: []byte(pkg(fine)), Retcode: 2}).Problem, "The run ended with return code 2.")
	equal(t, kindOf(m.DecodePatchRun(Return{Value: []byte(pkg(fine)), Success: new(false)}).Failure), NonzeroRetcode)
}

func TestStatesComeInRunOrder(t *testing.T) {
	config := validConfig()
	config.PackageStateID = "updates"
	ret := Return{Value: []byte(`{
		"file_|-conf_|-/etc/x_|-managed":{"result":null,"changes":{"diff":"+x"},"__run_num__":10,"duration":1.5},
		"pkg_|-updates_|-updates_|-uptodate":{"result":null,"changes":{"b":{"old":"1","new":""},"a":{"old":"","new":"2"}},"__run_num__":9},
		"test_|-noop_|-noop_|-nop":{"result":true,"changes":{},"__run_num__":0}}`)}
	states := DecodeStateRun(ret).Value.States
	equal(t, []any{states[0].ID, states[1].Function, states[2].Name, states[2].Duration}, []any{"noop", "pkg.uptodate", "/etc/x", 1500 * time.Microsecond})
	run := must(NewMaster(config))(t).DecodePatchRun(ret)
	equal(t, []any{run.Problem, run.Changes, run.OtherChanges}, []any{"", []Change{{"a", "", "2"}, {"b", "1", ""}}, states[2:]})
}

func TestReturnsOfUnknownFunctions(t *testing.T) {
	for entry, want := range map[string]FailureKind{
		`{"return":"output","retcode":0,"success":true}`: "", `{"return":["a"],"retcode":0}`: "",
		`{"return":false,"retcode":0,"success":true}`: "", `{"return":null}`: "",
		`{"return":"output","retcode":1}`: StringResponse, `{"return":"'a.b' is not available."}`: StringResponse,
		`{"return":{"pid":1},"retcode":2}`: NonzeroRetcode, `{"return":false,"retcode":1,"success":false}`: NonzeroRetcode,
		`{"return":{},"retcode":{"a.b":0,"c.d":1}}`: NonzeroRetcode, `{"return":{},"retcode":"0"}`: NonzeroRetcode, `{}`: NonzeroRetcode,
		`{"return":{"cmd_|-a_|-a_|-run":{"result":false}},"retcode":0}`: NonzeroRetcode,
	} {
		fields, _ := decodeObject([]byte(entry))
		if got := decodeReturn(fields, "return").Failure(); kindOf(got) != want {
			t.Errorf("%s: got %+v, want %q", entry, got, want)
		}
	}
}

func TestModuleMissing(t *testing.T) {
	for text, want := range map[string]bool{
		"'patchreport.status' is not available.": true, "State x failed: State 'saltern.patched' was not found in SLS 'patch.apply'": true,
		"State 'pkg.uptodate' was not found in SLS 'patch.apply'": false, "ERROR: the mirror is not available": false,
	} {
		equal(t, Failure{Kind: StringResponse, Text: text}.ModuleMissing(), want)
	}
}

func FuzzDecoders(f *testing.F) {
	f.Add([]byte(statusWith(`"contract":1`)))
	f.Add([]byte(`{"pkg_|-patch-apply_|-x_|-f":{"result":null,"changes":{"a":{"old":"\ud800","new":NaN}},"saltern":{"contract":1}}}`))
	f.Add([]byte(`{"tag":"salt/job/1/ret/a","data":{"id":"a","jid":"1","return":"\u0000"}}`))
	f.Add([]byte(`{"saltern_|-patch-remedy_|-x_|-f":{"result":true,"changes":{},"saltern":{"contract":4,"steps":[{"action":"hold","name":"a"}]}}}`))
	m := &Master{config: Config{}.withDefaults()}
	f.Fuzz(func(t *testing.T, in []byte) {
		repaired := repairJSON(in)
		if json.Valid(in) && !json.Valid(repaired) {
			t.Fatalf("repair broke %s", in)
		}
		_, _ = decodePatchStatus(repaired)
		_, _ = decodeEvent(in)
		_ = Return{Value: repaired, Retcode: 1}.Failure()
		if run := m.DecodePatchRun(Return{Value: repaired}); (run.Problem == "") != (run.Failure == nil) {
			t.Fatalf("got %+v", run)
		}
		for _, decode := range []func(Return) PatchRun{DecodeRemedyRun, DecodeStepRun, DecodeDownloadRun} {
			if run := decode(Return{Value: repaired}); run.Problem == "" && (run.Failure != nil || !json.Valid(repaired)) {
				t.Fatalf("got %+v", run)
			}
		}
		_, _ = DecodeStateRun(Return{Value: repaired}), DecodeInstalledPackages(Return{Value: repaired})
		_, _ = decodeRunning(repaired)
		_, _ = decodeKeys(repaired)
	})
}
