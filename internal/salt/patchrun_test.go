package salt

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// mutate replaces, drops, wraps or renames one random part of a decoded JSON value.
func mutate(random *rand.Rand, value any) any {
	junk := []any{nil, true, false, 0.0, 1.0, "", " ", "true", "error", []any{}, []any{nil}, []any{""}, []any{"error"}, map[string]any{}}
	fields, _ := value.(map[string]any)
	if len(fields) == 0 || random.IntN(8) == 0 {
		if random.IntN(6) == 0 {
			return []any{value}
		}
		return junk[random.IntN(len(junk))]
	}
	name := slices.Sorted(maps.Keys(fields))[random.IntN(len(fields))]
	if _, has := fields["result"]; has && random.IntN(3) == 0 {
		name = "result"
	}
	fields = maps.Clone(fields)
	switch random.IntN(8) {
	case 0:
		delete(fields, name)
	case 1:
		fields["test"+name[random.IntN(len(name)):]] = fields[name]
		delete(fields, name)
	default:
		fields[name] = mutate(random, fields[name])
	}
	return fields
}

// packageStatePassed judges a return apart from the decoder, and by as little as a pass can take.
func packageStatePassed(value any, retcode int) (passed bool) {
	states, _ := value.(map[string]any)
	for key, entry := range states {
		state, _ := entry.(map[string]any)
		result, has := state["result"]
		if !has || result != true && result != nil {
			return false
		}
		changes, listed := state["changes"].(map[string]any)
		own := strings.HasPrefix(key, "pkg_|-patch-apply_|-") || strings.HasPrefix(key, "saltern_|-patch-apply_|-")
		passed = passed || own && listed && (result == true || len(changes) > 0)
	}
	return passed && retcode == 0
}

func TestNoMutationOfAReturnPassesUnlessThePackageStatePassed(t *testing.T) {
	t.Parallel()
	recorded := func(recording, jid string) json.RawMessage {
		return must(replay(t, recording).Read().Job(t.Context(), jid))(t).Returns["web02"].Value
	}
	returns := []json.RawMessage{
		recorded("patch-dry-run-and-apply/2", "20261225103858474081"),
		recorded("patch-nothing-to-do/2", "20261225103915279405"),
		recorded("patch-failing-postinst/3", "20261225103924606373"),
	}
	for _, fields := range []string{`"result":null,"changes":{"a":{"old":"1","new":"2"}}`, `"result":true,"changes":{}`, `"result":false,"changes":{}`} {
		returns = append(returns, fmt.Appendf(nil, `{"saltern_|-patch-apply_|-patch-apply_|-patched":{"__id__":"patch-apply","comment":"",%s,
			"saltern":{"contract":2,"boot_id":"b","kept_back":[],"left":[{"package":"b","why":"held"}],"refused":"","busy_with":""}}}`, fields))
	}
	master, random, passes := must(NewMaster(validConfig()))(t), rand.New(rand.NewPCG(14, 3)), 0
	const trials = 6000
	for trial := range trials {
		var value any
		if err := json.Unmarshal(returns[trial%len(returns)], &value); err != nil {
			t.Fatal(err)
		}
		for range 1 + random.IntN(3) {
			value = mutate(random, value)
		}
		ret := Return{Value: must(json.Marshal(value))(t), Retcode: random.IntN(5) / 4}
		run := master.DecodePatchRun(ret)
		if (run.Problem == "") != (run.Failure == nil) || run.Problem == "" && !packageStatePassed(value, ret.Retcode) {
			t.Fatalf("%s with return code %d gave %+v", ret.Value, ret.Retcode, run)
		}
		if step := DecodeStepRun(ret); step.Problem == "" {
			t.Fatalf("%s passed for a hook or a reboot", ret.Value)
		}
		if run.Problem == "" {
			passes++
		}
	}
	if passes < trials/50 || passes > trials/2 {
		t.Errorf("%d of %d mutations passed, so they do not try both sides", passes, trials)
	}
}
