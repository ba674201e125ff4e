package doctor

import (
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/slicex"
)

// Status is how a check came out.
type Status string

// The statuses. A Skipped check could not be made, and proves nothing.
const (
	Passed  Status = "passed"
	Warning Status = "warning"
	Failed  Status = "failed"
	Skipped Status = "skipped"
)

// Area groups checks.
type Area string

// The areas.
const (
	AreaTLS     Area = "TLS"
	AreaLogin   Area = "Login"
	AreaClock   Area = "Clock"
	AreaRights  Area = "Rights"
	AreaClients Area = "Clients"
	AreaEvents  Area = "Events"
	AreaFormula Area = "Formula"
)

// Areas returns the areas in the order that they are checked.
func Areas() []Area {
	return []Area{AreaTLS, AreaLogin, AreaClock, AreaRights, AreaClients, AreaEvents, AreaFormula}
}

// Check is one finding.
type Check struct {
	Area Area `json:"area"`
	// Subject is the right or client that was checked, in an area that has several.
	Subject string `json:"subject"`
	Status  Status `json:"status" enum:"passed,warning,failed,skipped"`
	Detail  string `json:"detail"`
	// Minions are those that Detail is about.
	Minions []string `json:"minions,omitempty"`
	// Fix says what to do, and Snippet is the exact configuration or command.
	Fix     string `json:"fix"`
	Snippet string `json:"snippet"`
}

// Report is what was found about one master. It holds no password or token.
type Report struct {
	Master   string `json:"master"`
	URL      string `json:"url"`
	Username string `json:"username"`
	Eauth    string `json:"eauth"`
	// CheckedAt is nil if the master has never been checked.
	CheckedAt *time.Time `json:"checked_at"`
	Checks    []Check    `json:"checks"`
}

// Count returns how many checks have a status.
func (r Report) Count(status Status) int {
	return slicex.Count(r.Checks, func(check Check) bool { return check.Status == status })
}

// Findings returns an area's checks, with several that passed merged into one.
func (r Report) Findings(area Area) []Check {
	var findings []Check
	var passed []string
	for _, check := range r.Checks {
		switch {
		case check.Area != area:
		case check.Status == Passed && check.Subject != "":
			passed = append(passed, check.Subject)
		default:
			findings = append(findings, check)
		}
	}
	if len(passed) > 0 {
		findings = append(findings, Check{Area: area, Status: Passed, Detail: strings.Join(passed, ", ") + "."})
	}
	return findings
}

// Summary counts the checks, as in "30 passed, 1 failed".
func (r Report) Summary() string {
	var parts []string
	for _, status := range []Status{Passed, Warning, Failed, Skipped} {
		count, word := r.Count(status), string(status)
		if status == Warning && count > 1 {
			word += "s"
		}
		if count > 0 {
			parts = append(parts, fmt.Sprint(count, " ", word))
		}
	}
	return strings.Join(parts, ", ")
}

// Text lays the report out for a terminal. named adds the master's name.
func (r Report) Text(named bool) string {
	const margin, width = "                 ", 83
	heading := fmt.Sprintf("%s as %s (%s)", r.URL, r.Username, r.Eauth)
	if named {
		heading = r.Master + ": " + heading
	}
	lines := []string{heading}
	labels := map[Status]string{Passed: "ok", Warning: "WARN", Failed: "FAIL", Skipped: "skip"}
	for _, area := range Areas() {
		for _, check := range r.Findings(area) {
			if len(check.Minions) > 0 {
				check.Detail = fault.Names(check.Minions) + ": " + check.Detail
			}
			body := wrap(check.Detail, width)
			if check.Fix != "" {
				body = append(body, wrap("Fix: "+check.Fix, width)...)
			}
			for line := range strings.Lines(check.Snippet) {
				body = append(body, "  "+printable(strings.TrimSuffix(line, "\n")))
			}
			lines = append(lines, fmt.Sprintf("  %-5s %-8s %s", labels[check.Status], area, strings.Join(body, "\n"+margin)))
		}
	}
	return strings.Join(append(lines, r.Summary()+"."), "\n") + "\n\n"
}

func wrap(text string, width int) (lines []string) {
	for _, word := range strings.Fields(printable(text)) {
		if last := len(lines) - 1; last >= 0 && len(lines[last])+len(word) < width {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}

// printable keeps a minion's text from steering the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsGraphic(r) {
			return r
		}
		return ' '
	}, text)
}
