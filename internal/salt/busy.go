package salt

import (
	"regexp"
	"strings"
)

// otherStateRun is one line of Salt's refusal. The time is empty for a jid that is not a date.
var otherStateRun = regexp.MustCompile(`^The function "state\.\w+" is running as PID \d+ and was started at .* with jid \S+$`)

// Busy reports that Salt ran nothing because the minion was in another state
// run, such as a highstate. The call may be sent again under a new job id.
func (f Failure) Busy() bool {
	// There is a line for each run, and the last may have been cut short.
	first, _, _ := strings.Cut(f.Text, "\n")
	return f.Kind == ErrorList && otherStateRun.MatchString(first)
}
