package hostlist

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/slicex"
)

const (
	// maxIDBytes is the longest file name, which is what Salt makes of an id.
	maxIDBytes    = 255
	problemsShown = 50
)

var (
	// ornament is a rule, a Markdown fence, a typed command, or a line that salt-key prints around the keys.
	ornament    = regexp.MustCompile(`(?i)^([-=+:| ]+|\x60{3}.*|\$ .*|(Local|Accepted|Unaccepted|Rejected|Denied) Keys:|master\.(pem|pub):.*)$`)
	footer      = regexp.MustCompile(`(?i)^((grand )?totals?|sum|count|generated|exported|printed|source|notes?|end of)(:|\s|$)|^\(?\d+ (rows?|records?|hosts?|servers?)\b`)
	spoiltValue = regexp.MustCompile(`^(#(N/A|REF!|VALUE!|NAME\?|DIV/0!|NUM!|NULL!)|\d[.,]\d+E\+\d+)$`)
	titleWord   = regexp.MustCompile(`^\p{Lu}[\pL\d_-]*:?$`)
	rowNumber   = regexp.MustCompile(`^#\d+$`)
	bullet      = regexp.MustCompile(`^([-*•◦·–]|\d+[.)])\s+(\[[ xX]\]\s+)?`)
	// spacedColumns matches what shows that single spaces separate columns: a quoted value, a heading, or the start of a fingerprint.
	spacedColumns = regexp.MustCompile(`(?i)^".*" | ".*"( |$)|(^| )fingerprints?( |$)| [0-9a-f]{2}(:[0-9a-f]{2}){2,}\S*$`)
	endComment    = regexp.MustCompile(`\s+#\s.*$`)
)

// reading is a list in the making.
type reading struct {
	List
	index            map[string]int
	skipped, repeats []string
	// commented and overlong are the lines that may hold another host than was read.
	commented, overlong []string
	count               int
	// problems are the bad lines. They are all named, so that one round of corrections is enough.
	problems []string
}

func interpret(rows []row) (List, error) {
	r := &reading{index: map[string]int{}}
	rows = r.dropFooter(rows)
	var err error
	at := headingIndex(rows)
	if at >= 0 {
		r.skip(rows[:at]...)
	}
	switch {
	case at >= 0 && len(rows[at].filled()) > 1:
		err = r.readTable(rows[at], rows[at+1:])
	case at >= 0:
		r.note("Line %d, %s, is read as a heading.", rows[at].line, quote(rows[at].filled()[0]))
		err = r.readLines(rows[at+1:])
	case hasOtherHeading(rows):
		r.note("Line %d is read as a heading.", rows[0].line)
		err = r.readLines(rows[1:])
	case hasWordTitle(rows):
		r.note("Line %d, %s, is read as a title. If it is a host, put a line that says “id” above it.", rows[0].line, quote(rows[0].filled()[0]))
		err = r.readLines(rows[1:])
	default:
		title := titleLength(rows)
		r.skip(rows[:title]...)
		err = r.readLines(rows[title:])
	}
	if err != nil {
		return List{}, err
	}
	return r.finish()
}

// hasOtherHeading spots two headings in words that we do not know, above ids and fingerprints.
func hasOtherHeading(rows []row) bool {
	return len(rows) > 1 && len(rows[0].filled()) == 2 && !isPlaceholder(rows[0].filled()[1]) &&
		!strings.ContainsAny(strings.Join(rows[0].cells, ""), "0123456789") && slices.ContainsFunc(rows[1:], hasFingerprint)
}

// hasWordTitle spots a capitalised word above several ids, none of which starts with a capital.
// One with a digit is as likely a host, unless a blank line or a colon sets it apart.
func hasWordTitle(rows []row) bool {
	if len(rows) < 3 || len(rows[0].filled()) > 1 || !titleWord.MatchString(rows[0].filled()[0]) || resemblesFingerprint(rows[1].filled()[0]) {
		return false
	}
	word := rows[0].filled()[0]
	setApart := rows[1].line > rows[0].line+1 || strings.HasSuffix(word, ":")
	return (setApart || !strings.ContainsAny(word, "0123456789")) &&
		!slices.ContainsFunc(rows[1:], func(r row) bool { return strings.IndexFunc(r.filled()[0], unicode.IsUpper) == 0 })
}

// titleLength counts the rows of prose that a blank line parts from a list with fingerprints.
func titleLength(rows []row) int {
	for i, r := range rows[:min(len(rows), headRows)] {
		if hasFingerprint(r) && i > 0 && r.line > rows[i-1].line+1 {
			return i
		}
		if hasFingerprint(r) || len(r.filled()) > 1 || !strings.Contains(r.filled()[0], " ") {
			break
		}
	}
	return 0
}

func isComment(r row) bool {
	return strings.HasPrefix(r.cells[0], "#") && !spoiltValue.MatchString(r.cells[0]) || ornament.MatchString(strings.Join(r.cells, "|"))
}

func (r *reading) dropFooter(rows []row) []row {
	end := len(rows)
	for end > 1 && !hasFingerprint(rows[end-1]) && footer.MatchString(rows[end-1].filled()[0]) {
		end--
	}
	if end < len(rows) {
		r.note("Line %d, %s, and any after it are read as a footer.", rows[end].line, quote(rows[end].filled()[0]))
	}
	return rows[:end]
}

func (r *reading) readTable(heading row, body []row) error {
	body = slices.DeleteFunc(body, func(line row) bool {
		numbered := !namesID(heading.cells[0]) && rowNumber.MatchString(line.cells[0])
		comment := isComment(line) && !numbered
		// "#CHG-12" in a first column may be a value.
		if comment && strings.HasPrefix(line.cells[0], "#") && len(line.filled()) > 1 && !slices.Equal(line.cells, heading.cells) {
			r.commented = append(r.commented, strconv.Itoa(line.line))
		}
		return slices.Equal(line.cells, heading.cells) || comment
	})
	idAt, err := idColumn(heading, body)
	if err != nil {
		return err
	}
	fingerprintAt, err := fingerprintColumn(heading, body, idAt)
	if err != nil {
		return err
	}
	if fingerprintAt < 0 {
		r.note("Ids are from %s. No column holds fingerprints.", columnName(heading, idAt))
	} else {
		r.note("Ids are from %s and fingerprints from %s.", columnName(heading, idAt), columnName(heading, fingerprintAt))
	}
	for _, line := range body {
		if len(line.cells) > max(len(heading.cells), fingerprintAt+1) {
			r.overlong = append(r.overlong, strconv.Itoa(line.line))
		}
		id, fingerprint := line.cell(idAt), line.cell(fingerprintAt)
		if isPlaceholder(fingerprint) {
			if id, fingerprint = cutFingerprint(id); fingerprint == "" && isShifted(heading, line) {
				r.refuse(unreadable("Line %d has a fingerprint outside the column of fingerprints. Move it there.", line.line))
				continue
			}
		}
		if id == "" && fingerprint == "" {
			r.skip(line)
		} else if err := r.add(Host{line.line, id, fingerprint}); err != nil {
			return err
		}
	}
	return nil
}

// isShifted spots a fingerprint under a heading that promises none, where it would be ignored.
func isShifted(heading, line row) bool {
	for column, cell := range line.cells {
		if resemblesFingerprint(cell) && !strings.Contains(plainName(heading.cell(column)), "finger") {
			return true
		}
	}
	return false
}

// readLines reads rows that have no headings to go by: each is an id, and perhaps a fingerprint.
func (r *reading) readLines(rows []row) error {
	rows = slices.DeleteFunc(rows, func(line row) bool {
		chatter := salt.IsChatter(line.cells[0]) && !hasFingerprint(line)
		if chatter {
			r.skip(line)
		}
		return chatter || isComment(line)
	})
	for i := 0; i < len(rows); i++ {
		host, err := hostOn(rows[i])
		if err != nil {
			r.refuse(err)
			continue
		}
		if len(rows[i].filled()) > 2 {
			r.overlong = append(r.overlong, strconv.Itoa(host.Line))
		}
		// Salt prints "id:" and then the fingerprint, on the same line or the next.
		id, labelled := strings.CutSuffix(host.ID, ":")
		if labelled && host.Fingerprint == "" && i+1 < len(rows) && len(rows[i+1].filled()) == 1 && resemblesFingerprint(rows[i+1].filled()[0]) {
			i++
			host.Fingerprint = rows[i].filled()[0]
		}
		if host.Fingerprint != "" {
			host.ID = id
		}
		if err := r.add(host); err != nil {
			return err
		}
	}
	return nil
}

func hostOn(line row) (Host, error) {
	cells := line.filled()
	cells[0] = bullet.ReplaceAllString(endComment.ReplaceAllString(cells[0], ""), "")
	host := Host{Line: line.line}
	switch fingerprints := slicex.Count(cells, resemblesFingerprint); {
	case len(cells) == 1 && fingerprints == 1:
		host.Fingerprint = cells[0]
	case len(cells) == 1, len(cells) == 2 && isPlaceholder(cells[1]):
		host.ID, host.Fingerprint = cutFingerprint(cells[0])
	case fingerprints == 1 && resemblesFingerprint(cells[1]):
		host.ID, host.Fingerprint = cells[0], cells[1]
	case fingerprints == 1 && len(cells) == 2:
		host.ID, host.Fingerprint = cells[1], cells[0]
	default:
		return Host{}, unreadable("Line %d has several values, %s and %s, and no heading says which is the id. "+
			"Put one host on each line, or add a heading row with “id” over the ids. An id that holds a comma needs quotation marks around it.",
			line.line, quote(cells[0]), quote(cells[1]))
	}
	return host, nil
}

func (r *reading) add(host Host) error {
	if r.count++; r.count > MaxHosts {
		return tooManyRows()
	}
	if err := r.keep(host); err != nil {
		r.refuse(err)
	}
	return nil
}

func (r *reading) refuse(problem error) { r.problems = append(r.problems, fault.From(problem).Message) }

// refusal has one bad line on each of its own.
func (r *reading) refusal() error {
	if len(r.problems) == 1 {
		return unreadable("%s", r.problems[0])
	}
	text := strings.Join(r.problems[:min(len(r.problems), problemsShown)], "\n")
	if more := len(r.problems) - problemsShown; more > 0 {
		text += fmt.Sprintf("\nAnd %d more.", more)
	}
	return unreadable("%d lines need correcting.\n%s", len(r.problems), text)
}

func (r *reading) keep(host Host) error {
	if err := checkID(host); err != nil {
		return err
	}
	if written := host.Fingerprint; written != "" {
		var whole bool
		if host.Fingerprint, whole = Fingerprint(written); !whole {
			return unreadable("Line %d: %s is not a whole fingerprint. Copy what “salt-call --local key.finger” prints, or leave it empty.", host.Line, quote(written))
		}
	}
	at, repeated := r.index[host.ID]
	if !repeated {
		r.index[host.ID] = len(r.Hosts)
		r.Hosts = append(r.Hosts, host)
		return nil
	}
	first := &r.Hosts[at]
	if first.Fingerprint != "" && host.Fingerprint != "" && first.Fingerprint != host.Fingerprint {
		return unreadable("Lines %d and %d give %s different fingerprints. Keep the right one.", first.Line, host.Line, quote(host.ID))
	}
	first.Fingerprint = cmp.Or(first.Fingerprint, host.Fingerprint)
	r.repeats = append(r.repeats, strconv.Itoa(host.Line))
	return nil
}

func checkID(host Host) error {
	switch id := host.ID; {
	case id == "":
		return unreadable("Line %d has a fingerprint but no id.", host.Line)
	case spoiltValue.MatchString(id):
		return unreadable("Line %d: a spreadsheet has turned the id into %s. Format the column as text and enter it again.", host.Line, quote(id))
	case strings.ContainsRune(id, utf8.RuneError):
		return unreadable("Line %d: a letter of %s is damaged, or the file mixes encodings. Type it again, and save the file as UTF-8.", host.Line, quote(id))
	case len(id) > maxIDBytes || strings.ContainsAny(id, `/\`) || strings.ContainsFunc(id, unicode.IsControl):
		return unreadable("Line %d: %s cannot be a minion id, which has no slash or line break and at most %d bytes.", host.Line, quote(id), maxIDBytes)
	case strings.Contains(id, "  ") || strings.Contains(id, " ") && (slices.ContainsFunc(strings.Fields(id), resemblesFingerprint) || spacedColumns.MatchString(id)),
		len(id) > shortestFingerprint && gluedFingerprint.MatchString(id):
		return unreadable("Line %d: %s looks like several values. Separate columns with commas or tabs, under a heading row.", host.Line, quote(id))
	}
	return nil
}

func (r *reading) skip(rows ...row) {
	for _, line := range rows {
		if !isComment(line) {
			r.skipped = append(r.skipped, strconv.Itoa(line.line))
		}
	}
}

func (r *reading) note(format string, args ...any) {
	r.Notes = append(r.Notes, fmt.Sprintf(format, args...))
}

func (r *reading) finish() (List, error) {
	if len(r.problems) > 0 {
		return List{}, r.refusal()
	}
	if len(r.Hosts) == 0 {
		return List{}, unreadable("The list names no hosts. Give one minion id on each line.")
	}
	if len(r.skipped) > 0 {
		r.note("Lines left out because they name no host: %s.", fault.Names(r.skipped))
	}
	if len(r.commented) > 0 {
		r.note("Lines left out because they start with #: %s.", fault.Names(r.commented))
	}
	if len(r.overlong) > 0 {
		r.note("Lines whose last values have no heading and are ignored, so check their ids: %s.", fault.Names(r.overlong))
	}
	if len(r.repeats) > 0 {
		r.note("Lines that repeat an earlier host: %s.", fault.Names(r.repeats))
	}
	var bare []string
	for _, host := range r.Hosts {
		if host.Fingerprint == "" {
			bare = append(bare, strconv.Itoa(host.Line))
		}
	}
	if len(bare) > 0 && len(bare) < len(r.Hosts) {
		r.note("Lines read as an id without a fingerprint: %s.", fault.Names(bare))
	}
	if i := slices.IndexFunc(r.Hosts, func(host Host) bool { return strings.Contains(host.ID, " ") }); i >= 0 {
		r.note("Spaces are read as part of an id, as in %s on line %d.", quote(r.Hosts[i].ID), r.Hosts[i].Line)
	}
	return r.List, nil
}
