package fleet

import (
	"cmp"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/saltern/saltern/internal/clean"
)

// truth is the answer to a question about a minion. If it is unknown, neither a term
// nor its negation matches: a minion with no good scan is never "-reboot:yes".
type truth uint8

const (
	no truth = iota
	unknown
	yes
)

func truthOf(fact bool) truth {
	if fact {
		return yes
	}
	return no
}

type test func(row) truth

func anyOf(tests ...test) test {
	if len(tests) == 1 {
		return tests[0]
	}
	return func(r row) (best truth) {
		for _, holds := range tests {
			if best = max(best, holds(r)); best == yes {
				break
			}
		}
		return best
	}
}

func (r row) updates() int64         { return r.figure(r.scan.pending) }
func (r row) securityUpdates() int64 { return r.figure(r.scan.securityCount()) }
func (r row) keptBack() int64        { return r.figure(r.scan.keptBack) }
func (r row) held() int64            { return r.figure(r.scan.held) }
func (r row) oldestUpdate() moment   { return r.date(r.scan.oldest) }
func (r row) scannedAt() moment      { return r.scan.attempted }
func (r row) needsReboot() truth     { return r.vouched(r.scan.has(rebootRequired)) }
func (r row) needsAttention() truth  { return r.vouched(r.scan.verdict.NeedsAttention()) }

// field makes the test for one value. If it cannot, it says what it expected.
type field func(value word) (holds test, expected string)

// field returns the field with a name, or nil.
func (c *condition) field(name string) field {
	switch name {
	case "id":
		return textField(func(r row) string { return r.id })
	case "master":
		return textField(func(r row) string { return r.master })
	case "status":
		return choiceField(statusTests())
	case "stale":
		c.passing = true
		return flagField(func(r row) truth { _, stale := r.refreshed(c.now); return truthOf(stale) })
	case "seen":
		return c.ageField(row.seenAt)
	case "ip":
		return addressField
	case "os":
		return textField(func(r row) string { return r.os }, func(r row) string { return r.osAndRelease })
	case "os_family", "family":
		return textField(func(r row) string { return r.family })
	case "osrelease", "release":
		return versionField(func(r row) (string, numbers) { return r.release, r.releaseNumbers })
	case "kernelrelease":
		return versionField(func(r row) (string, numbers) { return r.kernelRelease, r.kernelNumbers })
	case "saltversion", "salt":
		return versionField(func(r row) (string, numbers) { return r.salt, r.saltNumbers })
	case "num_cpus", "cpus":
		return numberField(func(r row) int64 { return r.cpus })
	case "mem_total", "memory":
		return numberField(func(r row) int64 { return r.memory })
	case "group":
		return c.group
	}
	return c.scanField(name)
}

func (c *condition) scanField(name string) field {
	switch name {
	case "scan":
		return choiceField(scanTests())
	case "need":
		return choiceField(needTests())
	case "reason":
		return choiceField(reasonTests())
	case "updates":
		return numberField(row.updates)
	case "security":
		return numberField(row.securityUpdates)
	case "kept_back":
		return numberField(row.keptBack)
	case "held":
		return numberField(row.held)
	case "reboot":
		return flagField(row.needsReboot)
	case "attention":
		return flagField(row.needsAttention)
	case "package":
		return c.pendingPackage
	case "oldest":
		return c.ageField(row.oldestUpdate)
	case "lists":
		return c.ageField(func(r row) moment { return r.date(r.scan.lists) })
	case "upgraded":
		return c.ageField(func(r row) moment { return r.date(r.scan.upgraded) })
	case "scanned":
		return c.ageField(row.scannedAt)
	}
	return nil
}

// textField matches the whole of any of the columns, in any case. The first is empty when unknown.
func textField(columns ...func(row) string) field {
	return func(value word) (test, string) {
		operator, value := value.comparison()
		if operator != "=" {
			return nil, "a name or a glob, not a comparison"
		}
		pattern := value.folded()
		return func(r row) truth {
			if columns[0](r) == "" {
				return unknown
			}
			return truthOf(slices.ContainsFunc(columns, func(column func(row) string) bool { return pattern.matches(column(r)) }))
		}, ""
	}
}

// satisfies says whether the result of a comparison is one that operator asks for.
func satisfies(order int, operator string) truth {
	return truthOf(order < 0 && operator[0] == '<' || order > 0 && operator[0] == '>' || order == 0 && operator[len(operator)-1] == '=')
}

var versionPattern = regexp.MustCompile(`^[0-9]+([.-][0-9]+)*$`)

// versionField compares only as many numbers as were given, so 9.4 is both 9 and <=9.
func versionField(column func(row) (string, numbers)) field {
	return func(value word) (test, string) {
		operator, operand := value.comparison()
		if !versionPattern.MatchString(operand.String()) {
			if operator != "=" {
				return nil, "a version such as >=9.4"
			}
			return textField(func(r row) string { text, _ := column(r); return text })(value)
		}
		given := numbersIn(operand.String())
		return func(r row) truth {
			_, has := column(r)
			if has == nil {
				return unknown
			}
			return satisfies(has[:min(len(has), len(given))].compare(given), operator)
		}, ""
	}
}

// addressField matches any of a minion's addresses.
func addressField(value word) (test, string) {
	const expected = "an address, a glob or a network such as 10.20.0.0/16"
	operator, value := value.comparison()
	if operator != "=" {
		return nil, expected
	}
	holds := value.folded().matches
	network, err := netip.ParsePrefix(value.String())
	if address, notOne := netip.ParseAddr(value.String()); notOne == nil {
		network, err = address.Prefix(address.BitLen())
	}
	if err == nil {
		holds = func(text string) bool { address, _ := netip.ParseAddr(text); return network.Contains(address) }
	} else if strings.Contains(value.String(), "/") {
		return nil, expected
	}
	return func(r row) truth {
		if len(r.addresses) == 0 {
			return unknown
		}
		return truthOf(slices.ContainsFunc(r.addresses, holds))
	}, ""
}

func yesOrNo(value word) (isYes, ok bool) {
	text := strings.ToLower(value.String())
	isYes = text == "yes" || text == "true"
	return isYes, isYes || text == "no" || text == "false"
}

func flagField(flag test) field {
	return func(value word) (test, string) {
		wanted, ok := yesOrNo(value)
		switch {
		case !ok:
			return nil, "yes or no"
		case wanted:
			return flag, ""
		}
		return func(r row) truth { return yes - flag(r) }, ""
	}
}

func numberTest(column func(row) int64, operator string, number int64) test {
	return func(r row) truth {
		has := column(r)
		if has == absent {
			return unknown
		}
		return satisfies(cmp.Compare(has, number), operator)
	}
}

func numberField(column func(row) int64) field {
	return func(value word) (test, string) {
		if _, ok := yesOrNo(value); ok {
			return flagField(numberTest(column, ">", 0))(value)
		}
		operator, operand := value.comparison()
		number, err := strconv.ParseInt(operand.String(), 10, 64)
		if err != nil {
			return nil, "a whole number such as 0 or >5, or yes or no"
		}
		return numberTest(column, operator, number), ""
	}
}

var agePattern = regexp.MustCompile(`^([0-9]{1,4})([mhdw])$`)

func (c *condition) ageField(column func(row) moment) field {
	c.passing = true
	return func(value word) (test, string) {
		operator, operand := value.comparison()
		parts := agePattern.FindStringSubmatch(strings.ToLower(operand.String()))
		if operator == "=" || parts == nil {
			return nil, "an age such as >30d or <2h (m, h, d or w)"
		}
		count, _ := strconv.Atoi(parts[1]) // the pattern allows only digits
		unit := map[string]time.Duration{"m": time.Minute, "h": time.Hour, "d": 24 * time.Hour, "w": 7 * 24 * time.Hour}[parts[2]]
		limit := c.now.add(-time.Duration(count) * unit)
		return func(r row) truth {
			at := column(r)
			if at == never {
				return unknown
			}
			return satisfies(cmp.Compare(limit, at), operator)
		}, ""
	}
}

func choiceField[Name ~string](tests map[Name]test) field {
	return func(value word) (test, string) {
		if holds, known := tests[Name(strings.ToLower(value.String()))]; known {
			return holds, ""
		}
		var names []string
		for _, name := range slices.Sorted(maps.Keys(tests)) {
			names = append(names, string(name))
		}
		return nil, "one of " + strings.Join(names, ", ")
	}
}

// anyAccepted is the choice of status that stands for online and offline.
const anyAccepted Status = "accepted"

func statusTests() map[Status]test {
	tests := map[Status]test{anyAccepted: func(r row) truth { return truthOf(r.accepted()) }}
	for i, status := range statuses() {
		tests[status] = func(r row) truth { return truthOf(int(r.status) == i) }
	}
	return tests
}

func scanTests() map[Scan]test {
	tests := map[Scan]test{}
	for i, state := range scanStates() {
		tests[state] = func(r row) truth { return truthOf(int(r.scan.state) == i) }
	}
	return tests
}

// reasonTests are unknown for a minion whose key is not accepted.
func reasonTests() map[clean.Reason]test {
	tests := map[clean.Reason]test{}
	for _, reason := range clean.Reasons() {
		tests[reason] = onAccepted(func(r row) truth { return truthOf(r.scan.verdict.Has(reason)) })
	}
	return tests
}

func onAccepted(holds test) test {
	return func(r row) truth {
		if !r.accepted() {
			return unknown
		}
		return holds(r)
	}
}

// needTests are unknown for a minion whose key is not accepted.
func needTests() map[Need]test {
	tests := map[Need]test{
		NeedUpdates:    func(r row) truth { return r.vouched(r.scan.has(patchingNeeded)) },
		NeedSecurity:   numberTest(row.securityUpdates, ">", 0),
		NeedReboot:     row.needsReboot,
		NeedAttention:  row.needsAttention,
		NeedStaleLists: func(r row) truth { return r.vouched(r.scan.verdict.OldLists()) },
		NeedUnknown:    func(r row) truth { return truthOf(r.scan.verdict.Unknown()) },
		NeedSetup:      func(r row) truth { return truthOf(r.scan.has(needsSetup) || r.scan.verdict.Has(clean.OldFormula)) },
		NeedNothing:    func(r row) truth { return truthOf(r.scan.verdict.Clean()) },
	}
	for need, holds := range tests {
		tests[need] = onAccepted(holds)
	}
	return tests
}
