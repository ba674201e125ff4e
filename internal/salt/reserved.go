package salt

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
)

// Reservation names the work that a call belongs to, when that work has
// guards of its own which an ad hoc call would skip.
type Reservation string

// The reservations.
const (
	ReservedForPatching Reservation = "patching"
	ReservedForKeys     Reservation = "keys"
	ReservedForKill     Reservation = "kill"
)

var (
	// word splits at whatever separates names in a list, a shell line or YAML.
	word = regexp.MustCompile(`[\w.*?\[\]!/-]+`)
	// keyChange also matches Python's aliases, such as key.accept_dict and wheel.key.gen_accept.
	keyChange = regexp.MustCompile(`^(wheel\.)?key\.(accept|reject|delete|gen)|(^|/)salt-key$|` +
		`^(manage\.(key_regen|safe_accept)|saltutil\.(revoke_auth|regen_keys))$`)
	// escape matches a character spelled with a backslash, as in a runner's quoted argument.
	escape  = regexp.MustCompile(`\\(x[[:xdigit:]]{2}|u[[:xdigit:]]{4}|U[[:xdigit:]]{8}|.)`)
	jobKill = regexp.MustCompile(`^saltutil\.(kill|term|signal)_(job|all_jobs)$`)
)

// reserve looks at every word of a call, wherever it stands, because Salt has
// many functions that run another: state.sls_id, state.high, saltutil.wheel,
// the salt.execute runner, schedule.add, cmd.run with salt-call, and more.
// It cannot see into files on the master or into a script.
func reserve(function string, args, kwargs any, config Config) (Reservation, string) {
	words := appendWords(nil, []any{function, args, kwargs})
	// removekeys is the first parameter of manage.down.
	positional, _ := args.([]any)
	removesKeys := slices.Contains(words, "manage.down") && (len(positional) > 0 || slices.Contains(words, "removekeys"))
	runsStates := slices.ContainsFunc(words, func(w string) bool { return strings.HasPrefix(w, "state.") || w == "salt.state" })
	switch {
	case removesKeys || slices.ContainsFunc(words, keyChange.MatchString):
		return ReservedForKeys, "This call changes keys. Use the Keys page, which shows fingerprints and checks the result."
	case slices.ContainsFunc(words, jobKill.MatchString):
		return ReservedForKill, "This call kills jobs. Use the job's own page."
	case slices.ContainsFunc(words, isFormulaFunction) || (runsStates && namesPatchState(words, config)):
		return ReservedForPatching, "This call runs a patch state. Use the Patching page, which has the dry run and the guards."
	}
	return "", ""
}

func appendWords(words []string, value any) []string {
	switch v := value.(type) {
	case string:
		// A shell would join the two halves of pat'ch'.
		unquoted := strings.NewReplacer(`'`, "", `"`, "", `\`, "").Replace(v)
		for _, w := range word.FindAllString(strings.ToLower(v+" "+unquoted+" "+escape.ReplaceAllString(v, " ")), -1) {
			// Brackets may be a glob's, or those of a YAML list.
			words = append(words, w, strings.Trim(w, "[]"))
		}
	case []any:
		for _, item := range v {
			words = appendWords(words, item)
		}
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(v)) {
			words = appendWords(appendWords(words, name), v[name])
		}
	}
	return words
}

// The formula's state module, and the execution module that does its work.
const (
	formulaStateModule = "saltern"
	formulaWorkModule  = "saltern_host"
)

func isFormulaFunction(w string) bool { return strings.HasPrefix(w, formulaWorkModule+".") }

func namesPatchState(words []string, config Config) bool {
	states := []string{strings.ToLower(config.PatchState), DefaultPatchState, SetupState, RefreshState, RebootState, HookState, DownloadState, RemedyState}
	for _, w := range words {
		// state.single and state.high call a state module without any SLS.
		if module, _, _ := strings.Cut(w, "."); module == formulaStateModule {
			return true
		}
		// patch/apply, salt://patch/apply.sls and patch.apply.init all name one file.
		name := strings.ReplaceAll(strings.TrimSuffix(path.Clean("/"+w), ".sls"), "/", ".")
		name = strings.TrimSuffix(strings.Join(strings.FieldsFunc(name, func(r rune) bool { return r == '.' }), "."), ".init")
		for _, state := range states {
			// Salt matches SLS names as globs, negating a class with "!".
			matched, _ := path.Match(strings.ReplaceAll(name, "[!", "[^"), state)
			if matched || (strings.HasSuffix(w, ".sls") && strings.HasSuffix(name, "."+state)) {
				return true
			}
		}
	}
	return false
}
