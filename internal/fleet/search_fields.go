package fleet

import (
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/saltern/saltern/internal/postgres"
)

// searchSQL turns terms into conditions on the tables of Service.source.
//
// A condition on something that is not known is NULL, so that neither it nor
// its negation matches: a minion with no good scan is never "-reboot:yes".
type searchSQL struct {
	*postgres.Filter
	now time.Time
}

// field makes the condition for one value. If it cannot, it says what it expected.
type field func(value word) (condition, expected string)

// scanned is an expression that only a current scan vouches for.
func scanned(expression string) string {
	return "CASE WHEN scan.state = 'ok' THEN " + expression + " END"
}

// versionOf gives the numbers of a version, so that 9.4 comes before 10.
func versionOf(column string) string {
	return "string_to_array(translate(substring(" + column + " FROM '[0-9]+(?:[.-][0-9]+)*'), '-', '.'), '.')::numeric[]"
}

const addressColumn = "nullif(split_part(m.ip, '%', 1), '')::inet"

func (s searchSQL) fields() map[string]field {
	fields := map[string]field{
		"id":            s.text("m.id"),
		"master":        s.text("m.master"),
		"status":        s.choice(statusConditions()),
		"stale":         s.flag("refreshed.stale"),
		"seen":          s.age("refreshed.seen_at"),
		"ip":            s.address,
		"os":            s.text("m.os", "m.os || ' ' || m.osrelease"),
		"os_family":     s.text("m.os_family"),
		"osrelease":     s.version("m.osrelease"),
		"kernelrelease": s.version("m.kernelrelease"),
		"saltversion":   s.version("m.saltversion"),
		"num_cpus":      s.number("m.num_cpus"),
		"mem_total":     s.number("m.mem_total_mb"),
		"group":         s.group,

		"scan":      s.choice(scanConditions()),
		"need":      s.choice(needChoices()),
		"updates":   s.number(scanned("s.pending_count")),
		"security":  s.number(scanned("s.security_count")),
		"kept_back": s.number(scanned("cardinality(s.kept_back)")),
		"held":      s.number(scanned("cardinality(s.held)")),
		"reboot":    s.flag(scanned("s.reboot_required")),
		"attention": s.flag(scanned("s.needs_attention")),
		"package":   s.pendingPackage,
		"oldest":    s.age(scanned("s.oldest_pending_at")),
		"lists":     s.age(scanned("s.lists_updated_at")),
		"upgraded":  s.age(scanned("s.last_upgrade_at")),
		"scanned":   s.age("s.attempted_at"),
	}
	for short, name := range map[string]string{"family": "os_family", "release": "osrelease", "salt": "saltversion", "cpus": "num_cpus", "memory": "mem_total"} {
		fields[short] = fields[name]
	}
	return fields
}

// add requires every term of a search.
func (s searchSQL) add(search string) error {
	terms, err := parseSearch(search)
	if err != nil {
		return err
	}
	for _, t := range terms {
		condition, err := s.condition(t)
		if err != nil {
			return err
		}
		if t.negated {
			condition = "NOT (" + condition + ")"
		}
		s.Add(condition)
	}
	return nil
}

func (s searchSQL) condition(t term) (string, error) {
	name, value := t.field()
	match, known := s.fields()[name]
	switch {
	case name == "grain":
		return s.namedGrain(t, value)
	case !known:
		return s.grainOrWord(t)
	case len(value.choices()) == 0:
		return "", mistake("%s needs a value, with no space after the colon.", t.typed)
	}
	var conditions []string
	for _, choice := range value.choices() {
		condition, expected := match(choice)
		if expected != "" {
			return "", mistake("In %s, %s takes %s. To find it as plain text, put it in quotes.", t.typed, name, expected)
		}
		conditions = append(conditions, condition)
	}
	return anyOf(conditions), nil
}

func anyOf(conditions []string) string {
	return "((" + strings.Join(conditions, ") OR (") + "))"
}

// plainWord finds text anywhere in the id, OS or address. A glob must match the whole of one of them.
func (s searchSQL) plainWord(w word) string {
	choices := w.choices()
	if len(choices) == 0 {
		choices = []word{w}
	}
	var conditions []string
	for _, choice := range choices {
		if choice.isGlob() {
			pattern := s.Param(choice.like())
			for _, column := range []string{`m.id COLLATE "default"`, "m.os", "m.os_family", "m.ip"} {
				conditions = append(conditions, column+" ILIKE "+pattern)
			}
		} else {
			conditions = append(conditions, `concat_ws(' ', m.id COLLATE "default", m.os_family, m.os, m.osrelease, m.ip) ILIKE `+
				s.Param(postgres.Contains(choice.String())))
		}
	}
	return anyOf(conditions)
}

// text matches the whole of any of the columns, in any case. The first is empty when unknown.
func (s searchSQL) text(columns ...string) field {
	return func(value word) (string, string) {
		operator, value := value.comparison()
		if operator != "=" {
			return "", "a name or a glob, not a comparison"
		}
		pattern := s.Param(value.like())
		var conditions []string
		for _, column := range columns {
			conditions = append(conditions, "("+column+`) COLLATE "default" ILIKE `+pattern)
		}
		return "CASE WHEN " + columns[0] + " <> '' THEN " + anyOf(conditions) + " END", ""
	}
}

var versionPattern = regexp.MustCompile(`^[0-9]+([.-][0-9]+)*$`)

// version compares only as many numbers as were given, so 9.4 is both 9 and <=9.
func (s searchSQL) version(column string) field {
	return func(value word) (string, string) {
		operator, operand := value.comparison()
		if !versionPattern.MatchString(operand.String()) {
			if operator != "=" {
				return "", "a version such as >=9.4"
			}
			return s.text(column)(value)
		}
		numbers := strings.Split(strings.ReplaceAll(operand.String(), "-", "."), ".")
		return "(" + versionOf(column) + ")[1:" + strconv.Itoa(len(numbers)) + "] " + operator + " " + s.Param(numbers) + "::text[]::numeric[]", ""
	}
}

func (s searchSQL) address(value word) (string, string) {
	if !strings.Contains(value.String(), "/") {
		return s.text("m.ip")(value)
	}
	network, err := netip.ParsePrefix(value.String())
	if err != nil {
		return "", "an address, a glob or a network such as 10.20.0.0/16"
	}
	return addressColumn + " <<= " + s.Param(network.Masked()) + "::inet", ""
}

func yesOrNo(value word) (yes, ok bool) {
	text := strings.ToLower(value.String())
	yes = text == "yes" || text == "true"
	return yes, yes || text == "no" || text == "false"
}

func (s searchSQL) flag(expression string) field {
	return func(value word) (string, string) {
		yes, ok := yesOrNo(value)
		if !ok {
			return "", "yes or no"
		}
		return expression + " = " + s.Param(yes), ""
	}
}

func (s searchSQL) number(expression string) field {
	return func(value word) (string, string) {
		if _, ok := yesOrNo(value); ok {
			return s.flag("(" + expression + " > 0)")(value)
		}
		operator, operand := value.comparison()
		number, err := strconv.ParseInt(operand.String(), 10, 64)
		if err != nil {
			return "", "a whole number such as 0 or >5, or yes or no"
		}
		return expression + " " + operator + " " + s.Param(number) + "::bigint", ""
	}
}

var agePattern = regexp.MustCompile(`^([0-9]{1,4})([mhdw])$`)

func (s searchSQL) age(expression string) field {
	return func(value word) (string, string) {
		operator, operand := value.comparison()
		parts := agePattern.FindStringSubmatch(strings.ToLower(operand.String()))
		if operator == "=" || parts == nil {
			return "", "an age such as >30d or <2h (m, h, d or w)"
		}
		count, _ := strconv.Atoi(parts[1]) // the pattern allows only digits
		unit := map[string]time.Duration{"m": time.Minute, "h": time.Hour, "d": 24 * time.Hour, "w": 7 * 24 * time.Hour}[parts[2]]
		return s.Param(s.now.Add(-time.Duration(count)*unit)) + "::timestamptz " + operator + " " + expression, ""
	}
}

func (s searchSQL) choice(conditions map[string]string) field {
	return func(value word) (string, string) {
		if condition, known := conditions[strings.ToLower(value.String())]; known {
			return condition, ""
		}
		return "", "one of " + strings.Join(slices.Sorted(maps.Keys(conditions)), ", ")
	}
}

func statusConditions() map[string]string {
	conditions := map[string]string{"accepted": "m.bucket = 'accepted'"}
	for _, status := range Statuses() {
		conditions[string(status)] = "m.status = '" + string(status) + "'"
	}
	return conditions
}

func scanConditions() map[string]string {
	conditions := map[string]string{}
	for _, scan := range []Scan{ScanOK, ScanStale, ScanFailed, ScanUnsupported, ScanUnknown} {
		conditions[string(scan)] = "scan.state = '" + string(scan) + "'"
	}
	return conditions
}

func needChoices() map[string]string {
	conditions := map[string]string{}
	for need, condition := range needConditions() {
		conditions[string(need)] = "CASE WHEN m.bucket = 'accepted' THEN " + condition + " END"
	}
	return conditions
}

// pendingPackage also matches a package of another architecture, which is stored as name:arch.
func (s searchSQL) pendingPackage(value word) (string, string) {
	pattern := s.Param(value.like())
	return scanned(`m.ref IN (SELECT minion_ref FROM pending_updates WHERE until_at IS NULL
		AND (package ILIKE ` + pattern + ` OR package ILIKE ` + pattern + ` || ':%'))`), ""
}

func (s searchSQL) group(value word) (string, string) {
	return `m.ref IN (SELECT minion_ref FROM group_members JOIN groups ON groups.id = group_id
		WHERE until_at IS NULL AND deleted_at IS NULL AND lower(name) = lower(` + s.Param(value.String()) + `))`, ""
}
