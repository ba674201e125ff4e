package hostlist

import (
	"bytes"
	"encoding/csv"
	"errors"
	"io"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
)

const maxLineBytes = 64 << 10

var (
	separatorHint = regexp.MustCompile(`^"?sep=([,;|\t])"?[,;\t]*\n`)
	colourCode    = regexp.MustCompile(`\x1b\[[0-9;]*m`)
	quotedText    = regexp.MustCompile(`"[^"]*"`)
	otherFormat   = regexp.MustCompile(`^\s*(\{|\[\s*["{]|<[?!a-zA-Z]|%PDF)`)
)

func splitText(content []byte) ([]row, error) {
	text, err := decode(content)
	if err != nil {
		return nil, err
	}
	if hint := separatorHint.FindStringSubmatch(text); hint != nil {
		return splitCells("\n"+text[len(hint[0]):], rune(hint[1][0]))
	}
	if separator := separatorOf(text); separator != 0 {
		return splitCells(text, separator)
	}
	var lines grid
	number := 0
	for line := range strings.Lines(text) {
		number++
		if err := lines.add(number, []string{line}); err != nil {
			return nil, err
		}
	}
	return lines.rows, nil
}

// decode returns UTF-8 with plain line feeds.
func decode(content []byte) (string, error) {
	if from := encodingOf(content); from != nil {
		var err error
		if content, err = from.NewDecoder().Bytes(content); err != nil {
			return "", unreadable("The file's encoding is not known. Save it as UTF-8.")
		}
	}
	text := strings.TrimRight(strings.TrimPrefix(string(content), "\ufeff"), "\x1a\x00")
	if strings.ContainsRune(text, 0) || otherFormat.MatchString(text) {
		return "", unreadable("This is not a list of hosts. Use text with one id on each line, CSV, xlsx or ods.")
	}
	text = strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n").Replace(colourCode.ReplaceAllString(text, ""))
	number := 0
	for line := range strings.Lines(text) {
		if number++; len(line) > maxLineBytes {
			return "", unreadable("Line %d is too long. Put one host on each line.", number)
		}
	}
	return text, nil
}

// encodingOf returns nil for UTF-8.
func encodingOf(content []byte) encoding.Encoding {
	switch {
	case bytes.HasPrefix(content, []byte("\xff\xfe")), len(content) > 3 && content[1] == 0 && content[3] == 0:
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	case bytes.HasPrefix(content, []byte("\xfe\xff")), len(content) > 3 && content[0] == 0 && content[2] == 0:
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM)
	case !utf8.Valid(content):
		return charmap.Windows1252
	}
	return nil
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
		for _, separator := range "\t;,|" {
			if strings.ContainsRune(line, separator) {
				lines[separator]++
			}
		}
		if sampled++; sampled == 4*headRows {
			break
		}
	}
	best := '\t'
	for _, separator := range ";,|" {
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
