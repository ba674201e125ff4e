// Package layers_test holds the SQL of every package to the table of packages in docs/architecture.md.
package layers_test

import (
	"cmp"
	"fmt"
	"go/scanner"
	"go/token"
	"io/fs"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/saltern/saltern/internal/postgres/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// layout is what the table of packages says.
type layout struct {
	layers map[string]int
	owners map[string]string
	// imports has, for each package, those that it imports.
	imports map[string][]string
}

var (
	packageRow = regexp.MustCompile("(?m)^\\| ?(\\d*) \\| (`.*?) \\|.*\\|(.*)\\|$")
	codeSpan   = regexp.MustCompile("`(\\w+)`")
	importPath = regexp.MustCompile(`^github.com/saltern/saltern/internal/(\w+)$`)

	// notSQL are comments and quoted text.
	notSQL = regexp.MustCompile(`--.*|'[^']*'`)
	write  = regexp.MustCompile(`\b(?:INSERT INTO|UPDATE|DELETE FROM|TRUNCATE|MERGE INTO|COPY)\s+(\w+)`)
	// read finds a word after a keyword, one in a list of tables, and any that has an underscore and so is not English.
	read = regexp.MustCompile(`\b(?:FROM|JOIN|USING|TABLE)\s+(\w+)(?:(?: \w+)?,\s+(\w+))?(?:(?: \w+)?,\s+(\w+))?|(?:^|[\s(])([a-z]+_\w+) `)
	// unnamed is SQL that ends where its table's name is due.
	unnamed = regexp.MustCompile(`\b(?:FROM|JOIN|INTO|^UPDATE) $`)
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func readLayout(t *testing.T, root fs.FS) layout {
	l, layer := layout{map[string]int{}, map[string]string{}, map[string][]string{}}, 0
	for _, row := range packageRow.FindAllStringSubmatch(string(must(fs.ReadFile(root, "docs/architecture.md"))), -1) {
		if row[1] != "" {
			layer = must(strconv.Atoi(row[1]))
		}
		packages := codeSpan.FindAllStringSubmatch(row[2], -1)
		for _, name := range packages {
			l.layers[name[1]] = layer
		}
		for _, table := range codeSpan.FindAllStringSubmatch(row[3], -1) {
			if l.owners[table[1]] != "" || len(packages) > 1 {
				t.Errorf("%s has more than one owner", table[1])
			}
			l.owners[table[1]] = packages[0][1]
		}
	}
	return l
}

// stringsIn returns the string literals of Go source.
func stringsIn(source []byte) (texts []string) {
	var s scanner.Scanner
	s.Init(token.NewFileSet().AddFile("", -1, len(source)), source, nil, 0)
	for {
		switch _, kind, literal := s.Scan(); kind {
		case token.EOF:
			return texts
		case token.STRING:
			texts = append(texts, must(strconv.Unquote(literal)))
		}
	}
}

// offences says what is wrong with a package having some SQL. The pages and commands have no layer, and so may have none.
func (l layout) offences(user, sql string) (found []string) {
	if sql = notSQL.ReplaceAllString(sql, "''"); unnamed.MatchString(sql) {
		found = append(found, "keeps a table's name apart from its SQL, where it cannot be checked")
	}
	for _, match := range write.FindAllStringSubmatch(sql, -1) {
		if owner := l.owners[match[1]]; owner != "" && owner != user {
			found = append(found, fmt.Sprintf("writes %s, which is %s's", match[1], owner))
		}
	}
	for _, match := range read.FindAllStringSubmatch(sql, -1) {
		for _, table := range match[1:] {
			if owner := l.owners[table]; owner != "" && owner != user && (l.layers[owner] > l.layers[user] || slices.Contains(l.imports[owner], user)) {
				found = append(found, fmt.Sprintf("reads %s, which is %s's", table, owner))
			}
		}
	}
	return found
}

func TestSQLKeepsToTheLayers(t *testing.T) {
	root := os.DirFS("../..")
	l := readLayout(t, root)
	type file struct {
		name, user string
		texts      []string
	}
	var files []file
	for _, top := range []string{"internal", "web", "templ", "cmd"} {
		must(0, fs.WalkDir(root, top, func(name string, _ fs.DirEntry, err error) error {
			f := file{name: name}
			if parts := strings.Split(name, "/"); top == "internal" && len(parts) > 1 {
				if f.user = parts[1]; len(parts) == 2 && l.layers[f.user] == 0 {
					t.Errorf("%s has no layer in docs/architecture.md", name)
				}
			}
			// The demo invents history, and so writes every table. The stores are generated from the .sql files.
			switch folder := path.Dir(name); {
			case strings.HasSuffix(name, "_test.go") || strings.HasSuffix(folder, "test") || path.Base(folder) == "store" || f.user == "demo":
			case path.Ext(name) == ".sql":
				f.texts = []string{string(must(fs.ReadFile(root, name)))}
			case path.Ext(name) == ".go":
				f.texts = stringsIn(must(fs.ReadFile(root, name)))
			}
			for _, text := range f.texts {
				if imported := importPath.FindStringSubmatch(text); imported != nil {
					l.imports[f.user] = append(l.imports[f.user], imported[1])
				}
			}
			files = append(files, f)
			return err
		}))
	}
	for _, f := range files {
		for _, text := range f.texts {
			for _, offence := range slices.Compact(l.offences(f.user, text)) {
				t.Errorf("%s %s", f.name, offence)
			}
		}
	}
}

func TestEveryTableHasAnOwner(t *testing.T) {
	l := readLayout(t, os.DirFS("../.."))
	var tables []string
	must(0, pgtest.New(t).QueryRow(t.Context(), `SELECT array_agg(table_name::text) FROM information_schema.tables WHERE table_schema = current_schema()`).Scan(&tables))
	for _, table := range slices.Concat(tables, slices.Collect(maps.Keys(l.owners))) {
		if l.owners[table] == "" || !slices.Contains(tables, table) {
			t.Errorf("the database and docs/architecture.md disagree on %s, whose owner is %s", table, cmp.Or(l.owners[table], "not given"))
		}
	}
}

func TestOffencesAreFound(t *testing.T) {
	l := layout{layers: map[string]int{"fleet": 4, "patch": 4, "rollout": 7}, imports: map[string][]string{"patch": {"fleet"}},
		owners: map[string]string{"minions": "fleet", "scans": "patch", "rollouts": "rollout", "minion_locks": "rollout"}}
	for _, c := range []struct {
		user, sql string
		want      int
	}{
		{"patch", "UPDATE scans SET outdated = true FROM minions m WHERE m.id = 'FROM rollouts' -- JOIN rollouts", 0},
		{"patch", "There are no rollouts, minions or scans.", 0},
		{"patch", "SELECT FROM scans s, rollouts r", 1},
		{"patch", "SELECT FROM unnest($1), minion_locks l", 1},
		{"patch", "DELETE FROM minions", 1},
		{"patch", "DELETE FROM ", 1},
		{"fleet", "LEFT JOIN scans s", 1},
		{"rollout", "INSERT INTO scans SELECT FROM minions", 1},
		{"", "SELECT FROM minions", 1},
	} {
		if got := l.offences(c.user, c.sql); len(got) != c.want {
			t.Errorf("%q in %s: got %q, want %d offences", c.sql, c.user, got, c.want)
		}
	}
}
