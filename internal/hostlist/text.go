package hostlist

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/html/charset"
)

const (
	maxLineBytes = 64 << 10
	// separators are in the order of preference: the later ones are more often part of a value.
	separators = "\t|;,"
)

var (
	separatorHint = regexp.MustCompile(`^"?sep=([,;|\t])"?[,;\t]*\n`)
	colourCode    = regexp.MustCompile(`\x1b\[[0-9;]*m`)
	quotedText    = regexp.MustCompile(`"[^"]*"`)
	otherFormat   = regexp.MustCompile(`^\s*(\{|\[\s*["{]|<[?!a-zA-Z]|%PDF)`)
)

func readText(content []byte) (List, error) {
	text, encoding := decode(content)
	text = plainLines(strings.TrimRight(strings.TrimPrefix(text, "\ufeff"), "\x1a\x00"))
	if strings.ContainsRune(text, 0) {
		return List{}, unreadable("This is not a list of hosts, or it is UTF-16 without a byte order mark. Save it as UTF-8 text, CSV, xlsx or ods.")
	}
	if otherFormat.MatchString(text) {
		return List{}, unreadable("This is not a list of hosts. Use text with one id on each line, CSV, xlsx or ods.")
	}
	number := 0
	for line := range strings.Lines(text) {
		if number++; len(line) > maxLineBytes {
			return List{}, unreadable("Line %d is too long. Put one host on each line.", number)
		}
	}
	rows, _, err := splitText(text)
	if err != nil {
		return List{}, err
	}
	list, err := interpret(rows)
	accented := func(host Host) bool { return utf8.RuneCountInString(host.ID) < len(host.ID) }
	if at := slices.IndexFunc(list.Hosts, accented); at >= 0 && encoding == "windows-1252" {
		list.Notes = append(list.Notes, fmt.Sprintf("The file is read as Windows-1252. If %s on line %d looks wrong, save it as UTF-8.", quote(list.Hosts[at].ID), list.Hosts[at].Line))
	}
	return list, err
}

// decode replaces what it cannot read, which checkID refuses in an id.
func decode(content []byte) (text, encoding string) {
	// charset goes by the first 1,024 bytes, less the last letter, and a long list may be all ASCII that far.
	sample := slices.Concat(bytes.TrimLeftFunc(content, func(r rune) bool { return r < utf8.RuneSelf }), []byte("\n"))
	from, encoding, _ := charset.DetermineEncoding(sample, "text/plain")
	decoded, _ := from.NewDecoder().Bytes(content)
	return strings.ToValidUTF8(string(decoded), "\ufffd"), encoding
}

// plainLines removes a terminal's colours, and ends every line with a line feed alone.
func plainLines(text string) string {
	return strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n").Replace(colourCode.ReplaceAllString(text, ""))
}

// splitText returns the separator 0 if each line is one cell.
func splitText(text string) (rows []row, separator rune, err error) {
	if hint := separatorHint.FindStringSubmatch(text); hint != nil {
		text, separator = "\n"+text[len(hint[0]):], rune(hint[1][0])
	} else {
		separator = separatorOf(text)
	}
	if separator != 0 {
		rows, err = splitCells(text, separator)
		return rows, separator, err
	}
	var lines grid
	number := 0
	for line := range strings.Lines(text) {
		number++
		if err := lines.add(number, []string{line}); err != nil {
			return nil, 0, err
		}
	}
	return lines.rows, 0, nil
}

// separatorOf returns the separator that most of the first lines have, or 0 for
// lines such as salt-key prints, where only spaces come before the fingerprint.
func separatorOf(text string) rune {
	lines := map[rune]int{}
	sampled, spaced := 0, 0
	for line := range strings.Lines(text) {
		if tidy(line) == "" || strings.HasPrefix(line, "# ") {
			continue
		}
		if id, fingerprint := cutFingerprint(tidy(line)); fingerprint != "" && !strings.ContainsAny(id, "\t\"") {
			spaced++
		}
		line = quotedText.ReplaceAllString(line, "")
		for _, separator := range separators {
			if strings.ContainsRune(line, separator) {
				lines[separator]++
			}
		}
		if sampled++; sampled == 4*headRows {
			break
		}
	}
	best := '\t'
	for _, separator := range separators {
		if lines[separator] > lines[best] {
			best = separator
		}
	}
	if spaced > 0 && spaced >= lines[best] {
		return 0
	}
	return best
}

func splitCells(text string, separator rune) ([]row, error) {
	rows, err := readCSV(text, separator, false)
	if _, badQuote := errors.AsType[*csv.ParseError](err); badQuote {
		return readCSV(text, separator, true)
	}
	return rows, err
}

func readCSV(text string, separator rune, strayQuotes bool) ([]row, error) {
	reader := csv.NewReader(strings.NewReader(text))
	reader.Comma, reader.FieldsPerRecord, reader.LazyQuotes, reader.TrimLeadingSpace = separator, -1, strayQuotes, separator != '\t'
	var table grid
	for {
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return table.rows, nil
		}
		if err != nil {
			return nil, err
		}
		line, _ := reader.FieldPos(0)
		// An open quote would swallow the rows after it.
		if strayQuotes && strings.Contains(strings.Join(cells, ""), "\n") {
			return nil, unreadable("Line %d has a quotation mark that is not closed. Close it or remove it.", line)
		}
		if err := table.add(line, cells); err != nil {
			return nil, err
		}
	}
}
