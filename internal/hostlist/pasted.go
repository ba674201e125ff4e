package hostlist

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/slicex"
)

var (
	// listLabel matches what stands above the ids in YAML and in the output of manage.status.
	listLabel = regexp.MustCompile(`(?i)^(up|down|minions\w*|hosts|servers):( \[\])?$`)
	// labelPattern matches "web-01:", with or without what a Salt command said about it.
	labelPattern = regexp.MustCompile(`^([^:]+):(\s.*)?$`)
	// anyComment needs no space after the #, as here a space ends an id.
	anyComment    = regexp.MustCompile(`\s+#.*$`)
	plainPattern  = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]*$`)
	quotedPattern = regexp.MustCompile(`^("([^"\\]|\\.|"")*"|'[^']*'|“[^”]*”|‘[^’]*’|` + "`[^`]*`)")
)

// ReadIDs finds the ids in pasted text: lines, or values between commas,
// semicolons, tabs or spaces; a JSON, Python or YAML list; a table with a heading;
// or the output of salt-key or salt. The known ids settle what is ambiguous, such as
// "lab box" or "WEB-01". An id that is not known is returned as written. Unlike Read it
// refuses nothing, as a person sees every id that no master knows, and no key is accepted by it.
func ReadIDs(text string, known []string) []string {
	r := idReader{known: map[string]bool{}, folded: map[string][]string{}}
	for _, id := range known {
		if !r.known[id] {
			r.known[id] = true
			r.folded[strings.ToLower(id)] = append(r.folded[strings.ToLower(id)], id)
		}
	}
	text = strings.NewReplacer("\u00a0", " ", "\ufeff", "", "\u200b", "").Replace(plainLines(text))
	inChatter := false
	lines := slices.DeleteFunc(strings.Split(text, "\n"), func(line string) bool {
		indented := strings.HasPrefix(line, " ")
		line = strings.TrimSpace(line)
		known := r.isKnown(strings.TrimSuffix(line, ":"))
		// Python indents the code that a warning or a traceback quotes.
		if inChatter = !known && (salt.IsChatter(line) && !indented || inChatter && indented && strings.ContainsAny(line, " (=") && !bullet.MatchString(line)); inChatter {
			return true
		}
		return line == "" || !r.known[line] && (isComment(row{cells: []string{line}}) || listLabel.MatchString(line))
	})
	if !r.readTable(lines) {
		r.readLines(lines)
	}
	slices.Sort(r.ids)
	return slices.Compact(r.ids)
}

// WriteIDs writes ids one to a line, so that ReadIDs gives them back.
func WriteIDs(ids []string) string {
	var text strings.Builder
	for _, id := range ids {
		if !plainPattern.MatchString(id) || namesID(id) || salt.IsChatter(id) {
			id = strconv.Quote(id)
		}
		text.WriteString(id + "\n")
	}
	return text.String()
}

type idReader struct {
	known  map[string]bool
	folded map[string][]string
	ids    []string
}

// lookUp returns the known id that text is, or differs from only in case.
func (r *idReader) lookUp(text string) (id string, found bool) {
	if matches := r.folded[strings.ToLower(text)]; !r.known[text] && len(matches) == 1 {
		return matches[0], true
	}
	return text, r.known[text]
}

func (r *idReader) isKnown(text string) bool {
	_, found := r.lookUp(text)
	return found
}

func (r *idReader) hasKnown(line row) bool { return slices.ContainsFunc(line.cells, r.isKnown) }

func (r *idReader) takeKnown(text string) bool {
	id, found := r.lookUp(text)
	if found {
		r.ids = append(r.ids, id)
	}
	return found
}

func (r *idReader) take(text string) {
	// Exports put an apostrophe before what a spreadsheet would run.
	if text != "" && !r.takeKnown(text) && !r.takeKnown(strings.TrimPrefix(text, "'")) {
		r.ids = append(r.ids, text)
	}
}

// readTable takes one column, if the lines are a table: the one headed like an
// id, or else, between tabs or bars, the only one that holds known ids.
func (r *idReader) readTable(lines []string) bool {
	rows, separator, err := splitText(strings.Join(lines, "\n"))
	if err != nil || len(rows) < 2 {
		return false
	}
	var filled []int
	for _, line := range rows {
		for column, cell := range line.cells {
			if r.isKnown(unquoted(cell)) && !slices.Contains(filled, column) {
				filled = append(filled, column)
			}
		}
	}
	// What stands above a heading is a title only if the known ids all stand below it.
	if at := headingIndex(rows); at > 0 && len(filled) == 1 && namesID(rows[at].cell(filled[0])) && !slices.ContainsFunc(rows[:at], r.hasKnown) {
		rows = rows[at:]
	}
	heading, column := rows[0], -1
	if len(filled) == 1 {
		column = filled[0]
	}
	switch named := slicex.Filter(filled, func(at int) bool { return namesID(heading.cell(at)) }); {
	case len(cells(lines[heading.line-1], separators)) < 2:
		return false
	case len(heading.cells) < 2 || !isHeading(heading) || r.hasKnown(heading):
		if column < 0 || separator != '\t' && separator != '|' {
			return false
		}
	case len(named) > 0:
		column, rows = slices.Min(named), rows[1:]
	case column >= 0:
		rows = rows[1:]
	default:
		rows = rows[1:]
		column, _ = idColumn(heading, rows)
	}
	for _, line := range rows {
		r.take(unquoted(line.cell(column)))
	}
	return true
}

// isPlainHeading leaves out "- server" and a name in quotes, which are ids.
func isPlainHeading(line string) bool { return namesID(line) && unicode.IsLetter(rune(line[0])) }

func (r *idReader) readLines(lines []string) {
	// Salt indents a minion's answer under its id.
	answerBeyond := -1
	for number, line := range lines {
		text := strings.TrimSpace(line)
		indent := len(line) - len(strings.TrimLeftFunc(line, unicode.IsSpace))
		if answerBeyond >= 0 && indent > answerBeyond {
			continue
		}
		answerBeyond = -1
		if r.takeKnown(text) || number == 0 && isPlainHeading(text) {
			continue
		}
		if text = bullet.ReplaceAllString(text, ""); !quotedPattern.MatchString(text) {
			text = anyComment.ReplaceAllString(text, "")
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
func (r *idReader) readLabel(label, rest string, following []string) (ids string) {
	if r.isKnown(label) {
		return label
	}
	next := rest
	if next == "" && len(following) > 0 {
		next = bullet.ReplaceAllString(strings.TrimSpace(following[0]), "")
	}
	isKnown := func(value cell) bool { return r.isKnown(value.text) }
	if strings.Contains(label, " ") || namesID(label) || slices.ContainsFunc(cells(next, ",; []"), isKnown) {
		return rest
	}
	return label
}

func (r *idReader) readLine(line string) {
	if r.takeKnown(line) {
		return
	}
	line = strings.TrimPrefix(line, "L@")
	for _, value := range cells(strings.TrimRight(strings.TrimLeft(line, "[({"), "])},"), separators) {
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

// unquoted removes the quotes that CSV does not know, such as Markdown's.
func unquoted(text string) string { return cells(text, "")[0].text }

func unquote(quoted string) string {
	if text, err := strconv.Unquote(quoted); err == nil && quoted[0] == '"' {
		return text
	}
	letters := []rune(quoted)
	return strings.ReplaceAll(string(letters[1:len(letters)-1]), `""`, `"`)
}
