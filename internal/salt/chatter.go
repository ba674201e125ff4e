package salt

import "regexp"

var chatter = regexp.MustCompile(`^(` +
	`(ERROR|WARNING|CRITICAL|Error|Warning):(\s|$)|\[(ERROR|WARNING|CRITICAL|INFO|DEBUG) *\]|` +
	`\S+\.py:\d+: \w*Warning: |Traceback \(most recent call last\):|[\w.]+(Error|Exception): |` +
	`No minions matched the target|No command was sent|No return received|Salt request timed out|Minion did not return|` +
	`Executing (run on|job with jid) |(jid|retcode): *\d*$|Summary( for .+)?$|(Succeeded|Failed|Total states run|Total run time): +\d|` +
	`\[?[\w.-]+@[\w.-]+[: ]\S*[#$]( |$)|\[sudo\] )`)

// IsChatter reports whether a trimmed line of a terminal's output is one that Salt's commands, Python or the shell print around the answers.
func IsChatter(line string) bool { return chatter.MatchString(line) }
