package jobs

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/saltern/saltern/internal/callformat"
	"github.com/saltern/saltern/internal/salt"
)

// confidentialCall matches the functions that return pillar data or other secrets as such,
// also where another function runs them, as in cmd.run 'salt-call pillar.items'.
var confidentialCall = regexp.MustCompile(`(^|[\s"',\[])(runner\.|wheel\.)?(` +
	`(pillar|pillar_roots|sdb|vault|environ|slsutil|nacl|gpg|shadow)\.\w|config\.(get|option|items|merge|values|dot_vals)\b|` +
	`cache\.(pillar|fetch)|state\.(orchestrate_)?show_|key\.gen|cp\.get_(template|file_str)|jobs\.(lookup_jid|list_job|print_job|last_run)\b)`)

// stateFunctions are those whose results make up a minion's run history.
func stateFunctions() []string { return []string{"state.apply", "state.highstate", "state.sls"} }

// callOf reads the master's record, where runner and wheel functions carry their client's name.
func callOf(job salt.Job) callformat.Call {
	call := callformat.Call{Client: callformat.Local, Target: job.Target, Function: job.Function, Args: job.Args, Kwargs: job.Kwargs}
	client, function, _ := strings.Cut(job.Function, ".")
	if family := callformat.Client(client); (family == callformat.Runner || family == callformat.Wheel) && strings.Contains(function, ".") {
		call.Client, call.Function, call.Target = family, function, callformat.Target{Type: "master"}
	}
	return call
}

// namesFunction is false where the master kept a job's returns and not its call, as 3006.0
// does for runners. Nothing then says whether the output is confidential.
func namesFunction(job salt.Job) bool {
	return job.Function != "" && job.Function != "unknown-function"
}

// isPollFunction reports whether the pollers call function on minions.
func isPollFunction(function string, config salt.Config) bool {
	return slices.Contains([]string{"test.ping", "grains.items", "grains.get", "pkg.list_pkgs", "pkg.list_upgrades",
		"saltutil.running", "saltutil.find_job", salt.DefaultStatusFunction, config.StatusFunction}, function)
}

// isRoutine spots our pollers' calls, and the find_job that Salt's own clients send while they wait.
func isRoutine(job salt.Job, config salt.Config) bool {
	refresh := job.Function == "state.apply" && len(job.Args) == 1 && job.Args[0] == salt.RefreshState
	polling := job.TargetType == "list" && (refresh || isPollFunction(job.Function, config))
	return job.Function == "saltutil.find_job" || job.User == config.Username && (polling || callOf(job).Client != callformat.Local)
}

// startOf reads the time from a jid, and falls back on now for one that holds no past time.
func startOf(jid string, now time.Time) time.Time {
	if len(jid) >= 20 {
		if started, err := time.Parse("20060102150405.000000", jid[:14]+"."+jid[14:20]); err == nil && started.Sub(now) < time.Minute {
			return started
		}
	}
	return now
}
