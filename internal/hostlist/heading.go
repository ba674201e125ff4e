package hostlist

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/saltern/saltern/internal/slicex"
)

// idHeadings are the names of the id column, best first, as plainName writes them.
func idHeadings() []string {
	return []string{"minionid", "saltminionid", "saltid", "minionname", "saltminion", "minion", "keyid", "id", "fqdn", "hostname", "host",
		"servername", "server", "computername", "computer", "machinename", "machine", "nodename", "node", "vmname", "instancename",
		"devicename", "systemname", "dnsname", "hostid", "name", "serverid", "nodeid", "machineid", "computerid"}
}

// plainName reduces "Minion IDs (required)" to "minionids".
func plainName(heading string) string {
	heading, _, _ = strings.Cut(strings.ToLower(heading), "(")
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return r
		}
		return -1
	}, heading)
}

// idRank is a heading's place in idHeadings, or -1.
func idRank(heading string) int {
	return slices.Index(idHeadings(), strings.TrimSuffix(plainName(heading), "s"))
}

func namesID(heading string) bool { return idRank(heading) >= 0 }

func namesFingerprint(heading string) bool {
	name := plainName(heading)
	return (strings.Contains(name, "finger") || name == "sha256") && !strings.Contains(name, "ssh") && !strings.Contains(name, "master")
}

func hasFingerprint(r row) bool {
	return slices.ContainsFunc(r.cells, func(cell string) bool {
		_, final := cutFingerprint(cell)
		return final != "" || resemblesFingerprint(cell)
	})
}

func isHeading(r row) bool {
	if words := strings.Fields(r.cells[0]); len(r.cells) == 1 && len(words) > 1 && namesFingerprint(words[len(words)-1]) {
		return namesID(strings.Join(words[:len(words)-1], ""))
	}
	return slices.ContainsFunc(r.cells, namesID)
}

// headingIndex finds the heading row, or returns -1. A host may be called
// "server", so a row is a heading only if all above it looks like a title.
func headingIndex(rows []row) int {
	found := -1
	for i, r := range rows[:min(len(rows), headRows)] {
		if hasFingerprint(r) {
			break
		}
		width := len(r.filled())
		if !isHeading(r) || found >= 0 && (width <= len(rows[found].filled()) || slices.ContainsFunc(rows[found].cells, namesFingerprint)) {
			continue
		}
		isData := func(above row) bool {
			return len(above.filled()) >= width && !isComment(above) && !strings.ContainsAny(strings.Join(above.cells, ""), " :")
		}
		if width > 1 && slices.ContainsFunc(r.cells, namesFingerprint) || !slices.ContainsFunc(rows[:i], isData) {
			found = i
		}
	}
	return found
}

// idColumn returns the first of two columns that are equally likely together with the error.
func idColumn(heading row, body []row) (int, error) {
	id, bestRank := -1, 0
	for column, name := range heading.cells {
		rank := idRank(name)
		if rank < 0 {
			continue
		}
		// An inventory's "ID" is often its own row number.
		if slices.Contains([]string{"id", "hostid", "serverid", "nodeid", "machineid", "computerid"}, plainName(name)) && onlyNumbers(body, column) {
			rank = len(idHeadings())
		}
		if id >= 0 && rank == bestRank && slices.ContainsFunc(body, func(r row) bool { return r.cell(id) != r.cell(column) }) {
			return id, unreadable("Line %d has two columns called %s. Call the one with the ids “minion id”.", heading.line, quote(name))
		}
		if id < 0 || rank < bestRank {
			id, bestRank = column, rank
		}
	}
	return id, nil
}

func onlyNumbers(rows []row, column int) bool {
	numbers := 0
	for _, r := range rows {
		if strings.Trim(r.cell(column), "0123456789.,") == "" {
			numbers++
		}
	}
	// A footer or a comment does not make it a column of names.
	return numbers*2 > len(rows)
}

// fingerprintColumn goes by the heading, and failing that by the values.
func fingerprintColumn(heading row, body []row, id int) (int, error) {
	var found []int
	for column, name := range heading.cells {
		if namesFingerprint(name) {
			found = append(found, column)
		}
	}
	if len(found) == 0 {
		for _, r := range body {
			for column, cell := range r.cells {
				if column != id && !slices.Contains(found, column) && resemblesFingerprint(cell) {
					found = append(found, column)
				}
			}
		}
	}
	if exact := slicex.Filter(found, func(column int) bool { return plainName(heading.cell(column)) == "fingerprint" }); len(exact) == 1 {
		return exact[0], nil
	}
	switch len(found) {
	case 0:
		return -1, nil
	case 1:
		return found[0], nil
	}
	return 0, unreadable("Both %s and %s could hold the fingerprints. Call only the right one “fingerprint”.",
		columnName(heading, found[0]), columnName(heading, found[1]))
}

func columnName(heading row, column int) string {
	if heading.cell(column) == "" {
		return fmt.Sprintf("column %d", column+1)
	}
	return "the column " + quote(heading.cell(column))
}
