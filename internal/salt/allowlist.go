package salt

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/saltern/saltern/internal/callformat"
)

// This file is the whole allow-list. Read docs/safety.md before changing it.

func sessionPolicy() *policy {
	return &policy{endpoints: []endpoint{
		{method: http.MethodPost, path: loginPath},
		{method: http.MethodPost, path: logoutPath},
	}}
}

// readPolicy takes no configuration, so that no setting can widen it.
func readPolicy() *policy {
	grains := onMinions("grains.items", "read a minion's grains")
	listKeys := onWheel("key.list_all", "list keys")
	finger := onWheel("key.finger", "show key fingerprints")
	listJobs := onRunner("jobs.list_jobs", "find jobs started elsewhere")
	target := param{name: "tgt", valid: isTarget, want: "a target", positional: true}
	targetType := param{name: "tgt_type", valid: isTargetType, want: "a target type", positional: true}
	pingEveryone := []param{target, targetType, seconds("timeout"), seconds("gather_job_timeout")}
	return &policy{
		endpoints: []endpoint{
			{method: http.MethodGet, path: "/jobs", right: listJobs},
			{method: http.MethodGet, path: "/jobs", withID: true, right: onRunner("jobs.list_job", "read a job's results")},
			{method: http.MethodGet, path: "/keys", right: listKeys},
			{method: http.MethodGet, path: "/keys", withID: true, right: finger},
			{method: http.MethodGet, path: "/minions", right: grains},
			{method: http.MethodGet, path: "/minions", withID: true, right: grains},
			{method: http.MethodGet, path: eventsPath},
		},
		rules: []rule{
			{Right: onMinions("test.ping", "see whether a minion answers")},
			{Right: grains, params: []param{flag("sanitize")}},
			{Right: onMinions("grains.get", "read one grain"), params: []param{
				{name: "key", valid: isText, want: "a grain's name", required: true, positional: true},
				{name: "default", valid: isScalar, want: "a plain value", positional: true},
				{name: "delimiter", valid: isText, want: "text", positional: true},
			}},
			statusRule(DefaultStatusFunction),
			{Right: onMinions("pkg.list_upgrades", "list upgrades without the formula"), params: []param{
				// Salt's default is true, which runs apt-get update.
				{name: "refresh", valid: equals(false), want: "spelled out as False", required: true},
				flag("dist_upgrade"),
			}},
			{Right: onMinions("pkg.list_pkgs", "list installed packages without the formula"), params: []param{flag("versions_as_list")}},
			{Right: onMinions("saltutil.running", "check that no state run is in progress")},
			{Right: onMinions("saltutil.find_job", "tell a running job from a lost one"), params: []param{jobID()}},

			{Right: onRunner("manage.up", "list the minions that answer"), params: pingEveryone},
			{Right: onRunner("manage.status", "list the minions that do and do not answer"), params: pingEveryone},
			{Right: onRunner("manage.present", "list connected minions"), params: []param{flag("show_ip")}},
			{Right: onRunner("cache.grains", "read grains from the master's cache"), params: []param{required(target), targetType}},
			{Right: listJobs, params: []param{{name: "search_function", valid: isTarget, want: "a function pattern or a list of them"}}},

			{Right: listKeys},
			{Right: finger, params: []param{
				{name: "match", valid: isTarget, want: "a key pattern or a list of them", required: true, positional: true},
				{name: "hash_type", valid: oneOf("md5", "sha1", "sha224", "sha256", "sha384", "sha512"), want: "a hash name", positional: true},
			}},
			{Right: PrintKeysRight(), params: []param{{name: "match", valid: isTarget, want: "a key pattern or a list of them", required: true, positional: true}}},
		},
	}
}

func keysPolicy() *policy {
	match := param{name: "match", valid: isKeyMatch, want: "one bucket with a list of plain key ids", required: true}
	return &policy{rules: []rule{
		{Right: onWheel("key.accept_dict", "accept keys"), writes: true, params: []param{match, flag("include_rejected"), flag("include_denied")}},
		{Right: onWheel("key.reject_dict", "reject keys"), writes: true, params: []param{match, flag("include_accepted"), flag("include_denied")}},
		{Right: onWheel("key.delete_dict", "delete keys"), writes: true, params: []param{match}},
	}}
}

func scanPolicy(config Config) *policy {
	return &policy{rules: []rule{
		statusRule(config.StatusFunction),
		{Right: onState(SetupState, "install the formula's modules on a minion"), writes: true, params: stateParams(config, required(flag("test")))},
		{Right: onState(RefreshState, "refresh package lists"), writes: true, params: stateParams(config, spelledOut("test", false))},
	}}
}

func applyPolicy(config Config) *policy {
	right := onState(config.PatchState, "preview and install updates")
	forReal := func(settings param) []param { return stateParams(config, spelledOut("test", false), settings) }
	return &policy{rules: []rule{
		{Right: right, writes: true, params: stateParams(config, spelledOut("test", true), pillar("mode", "scope", "plan", "downloads", "partial", "without"))},
		{Right: right, writes: true, needsClearance: true, params: forReal(pillar("mode", "plan", "downloads", "partial", "without", "keep", "run_id", "start_by", "boot_ids"))},
		{Right: onState(HookState, "run a rollout's hooks"), writes: true, needsClearance: true,
			params: forReal(required(pillar("hook", "run_id", "start_by", "boot_ids")))},
		{Right: onState(RebootState, "reboot a host in a rollout"), writes: true, needsClearance: true,
			params: forReal(required(pillar("run_id", "start_by", "boot_ids")))},
		{Right: DownloadRight(), writes: true, params: forReal(required(pillar("downloads", "plan", "without", "start_by", "keep_until")))},
		{Right: RemedyRight(), writes: true, params: stateParams(config, spelledOut("test", true), required(pillar("remedy", "names", "never", "without", "steps")))},
		{Right: RemedyRight(), writes: true, needsClearance: true,
			params: forReal(required(pillar("remedy", "names", "never", "without", "steps", "run_id", "start_by", "boot_ids")))},
	}}
}

// stateParams adds what every state run carries. Another environment could hold another SLS of the same name.
func stateParams(config Config, params ...param) []param {
	params = append(params, spelledOut("queue", false))
	if config.Env == MinionsOwnEnv {
		return params
	}
	return append(params, spelledOut("saltenv", config.Env))
}

func killPolicy() *policy {
	return &policy{rules: []rule{
		{Right: onMinions("saltutil.kill_job", "kill a job"), writes: true, params: []param{jobID()}},
	}}
}

func rawPolicy(config Config) *policy {
	return &policy{otherwise: func(low lowstate) error { return checkRaw(low, config) }}
}

func statusRule(function string) rule {
	return rule{Right: onMinions(function, "read the patch status"), params: []param{
		{name: "known", valid: isTextList, want: "a list of hashes"},
		{name: "run", valid: isNewJID, want: "the id of a run"},
		flag("log"),
	}}
}

func onMinions(function, purpose string) Right {
	return Right{Client: callformat.Local, Function: function, Purpose: purpose}
}

func onState(sls, purpose string) Right {
	return Right{Client: callformat.Local, Function: "state.apply", State: sls, Purpose: purpose}
}

func onRunner(function, purpose string) Right {
	return Right{Client: callformat.Runner, Function: function, Purpose: purpose}
}

func onWheel(function, purpose string) Right {
	return Right{Client: callformat.Wheel, Function: function, Purpose: purpose}
}

func required(p param) param {
	p.required = true
	return p
}

func spelledOut(name string, value any) param {
	return param{name: name, valid: equals(value), want: fmt.Sprintf("spelled out as %v", value), required: true}
}

func flag(name string) param {
	return param{name: name, valid: oneOf(true, false), want: "True or False"}
}

func seconds(name string) param {
	return param{name: name, valid: isSeconds, want: "a whole number of seconds"}
}

func jobID() param {
	return param{name: "jid", valid: isJID, want: "a job id", required: true, positional: true}
}

// pillar permits only the formula's own key, so that no other pillar value can be overridden.
func pillar(keys ...string) param {
	return param{name: "pillar", want: "the formula's own settings", valid: func(value any) bool {
		outer, _ := value.(map[string]any)
		settings, ok := outer[pillarKey].(map[string]any)
		for key := range settings {
			ok = ok && slices.Contains(keys, key)
		}
		return ok && len(outer) == 1
	}}
}

const maxSeconds = 3600

var (
	newJIDPattern = regexp.MustCompile(`^[0-9]{20}$`)
	// Other programs may choose any name for a job.
	jidPattern = regexp.MustCompile(`^\w[\w.:-]{0,127}$`)
)

func equals(want any) func(any) bool { return oneOf(want) }

func oneOf(choices ...any) func(any) bool {
	return func(value any) bool { return isScalar(value) && slices.Contains(choices, value) }
}

func isScalar(value any) bool {
	switch value.(type) {
	case nil, bool, string, json.Number:
		return true
	}
	return false
}

func isText(value any) bool {
	text, _ := value.(string)
	return strings.TrimSpace(text) != ""
}

func isTextList(value any) bool {
	_, ok := stringList(value)
	return ok
}

func isIDList(value any) bool {
	ids, _ := stringList(value)
	return len(ids) > 0 && !slices.Contains(ids, "")
}

func isTarget(value any) bool { return isText(value) || isIDList(value) }

func isTargetType(value any) bool {
	return oneOf("glob", "list", "pcre", "grain", "grain_pcre", "pillar", "pillar_pcre", "pillar_exact",
		"nodegroup", "range", "compound", "ipcidr")(value)
}

func isSeconds(value any) bool {
	number, _ := value.(json.Number)
	n, err := number.Int64()
	return err == nil && n >= 1 && n <= maxSeconds
}

func isJID(value any) bool {
	text, _ := value.(string)
	return jidPattern.MatchString(text)
}

func isNewJID(value any) bool {
	text, _ := value.(string)
	return newJIDPattern.MatchString(text)
}

func isKeyMatch(value any) bool {
	match, _ := value.(map[string]any)
	for _, bucket := range Buckets() {
		if ids, _ := stringList(match[bucket.directory()]); len(ids) > 0 {
			return len(match) == 1 && !slices.ContainsFunc(ids, isUnsafeKeyID)
		}
	}
	return false
}

// isUnsafeKeyID spots an id that is no key's file name. Salt joins it to a path unchecked.
func isUnsafeKeyID(id string) bool {
	return id == "" || strings.HasPrefix(id, ".") || strings.ContainsAny(id, "/\\\x00")
}
