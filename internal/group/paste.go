package group

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/saltern/saltern/internal/salt"
)

var (
	headingPattern = regexp.MustCompile(`(?i)^((minion|host|server|node|machine|computer)s?([ _-]?(id|name)s?)?|ids?|names?|fqdn)$`)
	// noisePattern matches the lines around the ids in salt-key's output, Markdown and YAML.
	noisePattern  = regexp.MustCompile(`(?i)^((accepted|unaccepted|denied|rejected|local) keys:|(up|down|minions\w*|hosts|servers):( \[\])?|[-=+|: ]+|` + "```.*" + `|#.*|\$ .*)$`)
	bulletPattern = regexp.MustCompile(`^([-*•◦·–]|\d+[.)])\s+(\[[ xX]\]\s+)?`)
	// labelPattern matches "web-01:", with or without what a Salt command said about it.
	labelPattern   = regexp.MustCompile(`^([^:]+):(\s.*)?$`)
	commentPattern = regexp.MustCompile(`\s+#.*$`)
	plainPattern   = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]*$`)
	quotedPattern  = regexp.MustCompile(`^("([^"\\]|\\.|"")*"|'[^']*'|“[^”]*”|‘[^’]*’|` + "`[^`]*`)")
)

// ReadList finds the ids in pasted text: lines, or values between commas,
// semicolons, tabs or spaces; a JSON, Python or YAML list; a table with a heading;
// or the output of salt-key or salt. The known ids settle what is ambiguous, such as
// "lab box" or "WEB-01". An id that is not known is returned as written.
func ReadList(text string, known []string) []string {
	r := listReader{known: map[string]bool{}, folded: map[string][]string{}}
	for _, id := range known {
		if !r.known[id] {
			r.known[id] = true
			r.folded[strings.ToLower(id)] = append(r.folded[strings.ToLower(id)], id)
		}
	}
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\u00a0", " ", "\ufeff", "", "\u200b", "").Replace(text)
	inChatter := false
	lines := slices.DeleteFunc(strings.Split(text, "\n"), func(line string) bool {
		indented := strings.HasPrefix(line, " ")
		line = strings.TrimSpace(line)
		_, known := r.lookUp(strings.TrimSuffix(line, ":"))
		// Python indents the code that a warning or a traceback quotes.
		if inChatter = !known && (salt.IsChatter(line) && !indented || inChatter && indented && strings.ContainsAny(line, " (=") && !bulletPattern.MatchString(line)); inChatter {
			return true
		}
		return line == "" || !r.known[line] && noisePattern.MatchString(line)
	})
	if !r.readTable(lines) {
		r.readLines(lines)
	}
	slices.Sort(r.ids)
	return slices.Compact(r.ids)
}

// WriteList writes ids one to a line, so that ReadList gives them back.
func WriteList(ids []string) string {
	var text strings.Builder
	for _, id := range ids {
		if !plainPattern.MatchString(id) || headingPattern.MatchString(id) || salt.IsChatter(id) {
			id = strconv.Quote(id)
		}
		text.WriteString(id + "\n")
	}
	return text.String()
}

type listReader struct {
	known  map[string]bool
	folded map[string][]string
	ids    []string
}

// lookUp returns the known id that text is, or differs from only in case.
func (r *listReader) lookUp(text string) (id string, found bool) {
	if matches := r.folded[strings.ToLower(text)]; !r.known[text] && len(matches) == 1 {
		return matches[0], true
	}
	return text, r.known[text]
}

func (r *listReader) takeKnown(text string) bool {
	id, found := r.lookUp(text)
	if found {
		r.ids = append(r.ids, id)
	}
	return found
}

func (r *listReader) take(text string) {
	// Exports put an apostrophe before what a spreadsheet would run.
	if text != "" && !r.takeKnown(text) && !r.takeKnown(strings.TrimPrefix(text, "'")) {
		r.ids = append(r.ids, text)
	}
}

// readTable takes one column, if the lines are a table: the one headed like an
// id, or else, between tabs or bars, the only one that holds known ids.
func (r *listReader) readTable(lines []string) bool {
	if len(lines) < 2 {
		return false
	}
	for _, separator := range []string{"\t", "|", ";", ","} {
		if len(cells(lines[0], separator)) < 2 {
			continue
		}
		var rows [][]cell
		for _, line := range lines {
			rows = append(rows, cells(line, separator))
		}
		headed, filled := r.headedColumns(rows[0]), r.knownColumns(rows)
		var column int
		switch both := slices.IndexFunc(headed, func(at int) bool { return slices.Contains(filled, at) }); {
		case both >= 0:
			column, rows = headed[both], rows[1:]
		case len(headed) > 0 && len(filled) == 1:
			column, rows = filled[0], rows[1:]
		case len(headed) > 0:
			column, rows = headed[0], rows[1:]
		case len(filled) == 1 && (separator == "\t" || separator == "|"):
			column = filled[0]
		default:
			continue
		}
		for _, row := range rows {
			if column < len(row) {
				r.take(row[column].text)
			}
		}
		return true
	}
	return false
}

func (r *listReader) headedColumns(row []cell) (columns []int) {
	for at, heading := range row {
		if _, found := r.lookUp(heading.text); found {
			return nil
		}
		if headingPattern.MatchString(heading.text) {
			columns = append(columns, at)
		}
	}
	return columns
}

func (r *listReader) knownColumns(rows [][]cell) []int {
	seen := map[int]bool{}
	var columns []int
	for _, row := range rows {
		for at, value := range row {
			if _, found := r.lookUp(value.text); found && !seen[at] {
				seen[at], columns = true, append(columns, at)
			}
		}
	}
	return columns
}

func (r *listReader) readLines(lines []string) {
	// Salt indents a minion's answer under its id.
	answerBeyond := -1
	for number, line := range lines {
		text := strings.TrimSpace(line)
		indent := len(line) - len(strings.TrimLeftFunc(line, unicode.IsSpace))
		if answerBeyond >= 0 && indent > answerBeyond {
			continue
		}
		answerBeyond = -1
		if r.takeKnown(text) || number == 0 && headingPattern.MatchString(text) {
			continue
		}
		if text = bulletPattern.ReplaceAllString(text, ""); !quotedPattern.MatchString(text) {
			text = commentPattern.ReplaceAllString(text, "")
			if label := labelPattern.FindStringSubmatch(text); label != nil && !r.known[text] {
				text = r.readLabel(label[1], strings.TrimSpace(label[2]), lines[number+1:])
				if text == label[1] {
					answerBeyond = indent
				}
			}
		}
		r.readLine(text)
	}
}

// readLabel decides whether "label: rest" is about the minion label, or a title for the ids after it.
func (r *listReader) readLabel(label, rest string, following []string) (ids string) {
	if _, found := r.lookUp(label); found {
		return label
	}
	next := rest
	if next == "" && len(following) > 0 {
		next = bulletPattern.ReplaceAllString(strings.TrimSpace(following[0]), "")
	}
	isKnown := func(value cell) bool {
		_, found := r.lookUp(value.text)
		return found
	}
	if strings.Contains(label, " ") || headingPattern.MatchString(label) || slices.ContainsFunc(cells(next, ",; []"), isKnown) {
		return rest
	}
	return label
}

func (r *listReader) readLine(line string) {
	if r.takeKnown(line) {
		return
	}
	line = strings.TrimPrefix(line, "L@")
	for _, value := range cells(strings.TrimRight(strings.TrimLeft(line, "[({"), "])},"), ",;\t|") {
		switch {
		case value.quoted && value.text != "":
			r.ids = append(r.ids, value.text)
		case !r.takeKnown(value.text):
			for _, word := range cells(value.text, " ") {
				if word.text != "and" || word.text == line {
					r.take(word.text)
				}
			}
		}
	}
}

// cell is a value from a line, without its quotes.
type cell struct {
	text   string
	quoted bool
}

// cells splits a line at any of separators, except inside a value that is wholly in quotes.
func cells(line, separators string) []cell {
	var found []cell
	for more := true; more; {
		line = strings.TrimLeft(line, " ")
		quoted := quotedPattern.FindString(line)
		text, rest := line, ""
		end := strings.IndexAny(line[len(quoted):], separators)
		if more = end >= 0; more {
			text, rest = line[:len(quoted)+end], line[len(quoted)+end+1:]
		}
		if text = strings.TrimSpace(text); quoted != "" && text == quoted {
			found = append(found, cell{unquote(text), true})
		} else {
			found = append(found, cell{text, false})
		}
		line = rest
	}
	return found
}

func unquote(quoted string) string {
	if text, err := strconv.Unquote(quoted); err == nil && quoted[0] == '"' {
		return text
	}
	letters := []rune(quoted)
	return strings.ReplaceAll(string(letters[1:len(letters)-1]), `""`, `"`)
}
