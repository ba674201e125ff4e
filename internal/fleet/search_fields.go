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
	"github.com/saltern/saltern/internal/slicex"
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

func (r row) release() string        { return r.OSRelease }
func (r row) securityUpdates() int64 { return r.figure(r.scan.securityCount()) }
func (r row) needsReboot() truth     { return r.vouched(r.scan.RebootRequired) }
func (r row) needsAttention() truth  { return r.vouched(r.scan.verdict.NeedsAttention()) }

func (r row) needsRestart() truth {
	if r.scan.StaleServices < 0 {
		return unknown
	}
	return r.vouched(r.scan.StaleServices > 0)
}

// field makes the test for one value of a condition. If it cannot, it says what it expected.
type field func(c *condition, value word) (holds test, expected string)

func osField() field {
	return textField(func(r row) string { return r.OS }, func(r row) string { return r.osAndRelease })
}

func staleField(c *condition, value word) (test, string) {
	c.passing = true
	return flagField(func(r row) truth { _, stale := r.refreshed(c.now); return truthOf(stale) })(c, value)
}

// textField matches the whole of any of the columns, in any case. The first is empty when unknown.
func textField(columns ...func(row) string) field {
	return func(_ *condition, value word) (test, string) {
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
func versionField(column func(row) string) field {
	return func(c *condition, value word) (test, string) {
		operator, operand := value.comparison()
		if !versionPattern.MatchString(operand.String()) {
			if operator != "=" {
				return nil, "a version such as >=9.4"
			}
			return textField(column)(c, value)
		}
		given := numbersIn(operand.String())
		return func(r row) truth {
			has := r.numbersIn(column(r))
			if has == nil {
				return unknown
			}
			return satisfies(has[:min(len(has), len(given))].compare(given), operator)
		}, ""
	}
}

// addressField matches any of a minion's addresses.
func addressField(_ *condition, value word) (test, string) {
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
		if len(r.Addresses) == 0 {
			return unknown
		}
		return truthOf(slices.ContainsFunc(r.Addresses, holds))
	}, ""
}

func yesOrNo(value word) (isYes, ok bool) {
	text := strings.ToLower(value.String())
	isYes = text == "yes" || text == "true"
	return isYes, isYes || text == "no" || text == "false"
}

func flagField(flag test) field {
	return func(_ *condition, value word) (test, string) {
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
	return func(c *condition, value word) (test, string) {
		if _, ok := yesOrNo(value); ok {
			return flagField(numberTest(column, ">", 0))(c, value)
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

func ageField(column func(row) moment) field {
	return func(c *condition, value word) (test, string) {
		c.passing = true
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

func choiceField[Name ~string](choices func() map[Name]test) field {
	return func(_ *condition, value word) (test, string) {
		tests := choices()
		if holds, known := tests[Name(strings.ToLower(value.String()))]; known {
			return holds, ""
		}
		names := slicex.Map(slices.Sorted(maps.Keys(tests)), func(name Name) string { return string(name) })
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
	for _, state := range []Scan{ScanOK, ScanStale, ScanFailed, ScanUnsupported, ScanUnknown} {
		tests[state] = func(r row) truth { return truthOf(r.scan.state() == state) }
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
		NeedUpdates:    func(r row) truth { return r.vouched(r.scan.PatchingNeeded) },
		NeedSecurity:   numberTest(row.securityUpdates, ">", 0),
		NeedReboot:     row.needsReboot,
		NeedRestart:    row.needsRestart,
		NeedAttention:  row.needsAttention,
		NeedStaleLists: func(r row) truth { return r.vouched(r.scan.verdict.OldLists()) },
		NeedUnknown:    func(r row) truth { return truthOf(r.scan.verdict.Unknown()) },
		NeedSetup:      func(r row) truth { return truthOf(r.scan.NeedsSetup || r.scan.verdict.Has(clean.OldFormula)) },
		NeedNothing:    func(r row) truth { return truthOf(r.scan.verdict.Clean()) },
	}
	for need, holds := range tests {
		tests[need] = onAccepted(holds)
	}
	return tests
}
