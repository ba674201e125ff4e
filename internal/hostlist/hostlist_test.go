package hostlist_test

import (
	"archive/zip"
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/xuri/excelize/v2"
	"golang.org/x/text/encoding/unicode"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/hostlist"
)

const (
	printA = "dd:a4:0a:1d:60:71:20:5d:5b:1a:2d:2c:95:f0:0e:7b:58:3d:b0:85:4e:91:ad:46:d8:2e:30:fe:40:71:c1:2a"
	printB = "06:01:8c:2d:f9:1f:a0:01:d2:47:a4:0c:b8:78:d4:c7:d9:d0:ca:1e:eb:a5:84:55:26:51:8b:de:89:9b:29:00"
)

func expand(text string) string { return strings.NewReplacer("$A", printA, "$B", printB).Replace(text) }

// wantHosts compares with hosts written as "id=fingerprint|id=".
func wantHosts(t *testing.T, content []byte, want string) hostlist.List {
	t.Helper()
	list, err := hostlist.Read(content)
	var got []string
	for _, host := range list.Hosts {
		got = append(got, host.ID+"="+host.Fingerprint)
	}
	if err != nil || strings.Join(got, "|") != expand(want) {
		t.Errorf("read %q, %v; want %s", got, err, want)
	}
	return list
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestReadsTextAsPeopleSaveIt(t *testing.T) {
	const both = "web1=$A|db1=$B"
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(expand("id\tfingerprint\r\nweb1\t$A\r\ndb1\t$B\r\n"))
	must(t, err)
	for name, c := range map[string]struct{ text, want string }{
		"ids":                   {"web1\n\n db1\u00a0\n", "web1=|db1="},
		"odd ids":               {"*\nweb*\n\"a,b\"\n[x]\n1001\n007\nlab box", "*=|web*=|a,b=|[x]=|1001=|007=|lab box="},
		"a host called server":  {"web1\nserver\ndb1", "web1=|server=|db1="},
		"comments":              {"# new, today\n- web1  # rack 4\ndb1", "web1=|db1="},
		"spaces":                {"id   fingerprint\nweb1   $A\ndb1 $B", both},
		"no heading":            {"$A,web1\ndb1, $B,rack 4", both},
		"Excel CSV":             {"\ufeffsep=;\r\nMinion ID;Key fingerprint;;\r\nweb1;$A;;\r\n;;;\r\n=\"db1\";$B;;\r\n", "web1=$A|db1=$B"},
		"title and footer":      {"Servers\nMarch, 2026\n\nFingerprint,Hostname,Site\n$A,web1,\"Paris,\nFR\"\n$B,db1,\nTotal: 2", both},
		"row numbers":           {"ID,Hostname,Key\n1,web1,$A\n2,db1,$B", both},
		"other words":           {"Rechner;Abdruck\nweb1;$A\ndb1;$B", both},
		"title alone":           {"New rack\n\nweb1,$A\ndb1,$B", both},
		"one-word title":        {"Production\nweb1\ndb1", "web1=|db1="},
		"title set apart":       {"Rack4\n\nweb1,$A\ndb1,$B", both},
		"a capital in an id":    {"Web1\nweb2\ndb1", "Web1=|web2=|db1="},
		"capitalised ids":       {"Zeus\nHera\ndb1", "Zeus=|Hera=|db1="},
		"a capitalised label":   {"Zeus:\n    $A\ndb1:\n    $B", "Zeus=$A|db1=$B"},
		"from a chat":           {"```csv\n\x1b[32mweb1\x1b[0m,$A\ndb1,$B\n```", both},
		"UTF-16":                {wide, both},
		"Windows-1252":          {"n\xe9e\rdb1\r", "née=|db1="},
		"a late accent":         {strings.Repeat("# a long preamble\n", 100) + "café", "café="},
		"a late Windows accent": {strings.Repeat("# a long preamble\n", 100) + "caf\xe9", "café="},
		"other spellings":       {"web1,SHA256:" + strings.ToUpper(printA) + "\ndb1," + strings.ReplaceAll(printB, ":", ""), both},
		"some fingerprints":     {"id,fingerprint\nweb1,$A\ndb1,n/a\napp1", "web1=$A|db1=|app1="},
		"repeats":               {"id,fingerprint\nweb1,\ndb1,$B\nid,fingerprint\nweb1,$A", both},
		"salt-key -F":           {"Local Keys:\nmaster.pub:  $B\nUnaccepted Keys:\na,b:  $A\ndb1:  $B", "a,b=$A|db1=$B"},
		"key.finger":            {"web1:\n    $A\ndb1:\n    $B", both},
		"Markdown":              {"| host | fingerprint |\n|---|---|\n| web1 | $A |\n| db1 | $B |", both},
	} {
		t.Run(name, func(t *testing.T) { wantHosts(t, []byte(expand(c.text)), c.want) })
	}
}

func TestRefusesWhatItCouldMisread(t *testing.T) {
	for text, want := range map[string]string{
		"":                                 "names no hosts",
		"web1\na,b":                        "Line 2 has several values",
		"web1 " + printA[:71]:              "not a whole fingerprint",
		"id,fingerprint\nweb1,dd:a4":       "Line 2: “dd:a4” is not a whole fingerprint",
		"id,fingerprint\n,$A":              "Line 2 has a fingerprint but no id",
		"id,fingerprint,site\nweb1,,$A":    "outside the column",
		"web1,$A\nweb1,$B":                 "Lines 1 and 2",
		"id,old,new\nweb1,$A,$B":           "could hold the fingerprints",
		"id,note\nweb1,\"open\ndb1,x":      "Line 2 has a quotation mark",
		"id\n1.23457E+11":                  "Format the column as text",
		"w\x00e\x00b\x001\x00":             "without a byte order mark",
		"\ufeffweb1\ncaf\xe9\n":            "Line 2: a letter of",
		"../web1":                          "cannot be a minion id",
		"web1=$A":                          "Line 1: “web1=dd:a4",
		"web1:$A":                          "several values",
		"web1;$A\ndb1,$B":                  "Line 2: “db1,06:01",
		"web1 $A rack4":                    "several values",
		`{"minions": ["web1"]}`:            "not a list of hosts",
		"\xd0\xcf\x11\xe0":                 "old .xls",
		"PK\x03\x04 and then nothing good": "damaged",
	} {
		if _, err := hostlist.Read([]byte(expand(text))); !fault.Is(err, fault.Invalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v; want %q", text, err, want)
		}
	}
}

func TestNotesLinesThatMayHoldAnotherHost(t *testing.T) {
	const overlong = "Lines whose last values have no heading and are ignored, so check their ids: 2."
	for text, want := range map[string]struct{ hosts, note string }{
		"Ticket,Hostname\n#CHG-1,web1\nCHG-2,db1": {"db1=", "Lines left out because they start with #: 2."},
		"Zeus\nweb1\ndb1":                         {"web1=|db1=", "Line 1, “Zeus”, is read as a title. If it is a host, put a line that says “id” above it."},
		"Site,Hostname\nParis, FR,web1":           {"FR=", overlong},
		"web1,$A\n2,$B,db1":                       {"web1=$A|2=$B", overlong},
	} {
		if list := wantHosts(t, []byte(expand(text)), want.hosts); !slices.Contains(list.Notes, want.note) {
			t.Errorf("%q: the notes %q lack %q", text, list.Notes, want.note)
		}
	}
}

func TestReadsTheSheetWithTheHosts(t *testing.T) {
	book := excelize.NewFile()
	must(t, book.SetCellStr("Sheet1", "A1", "Read me first"))
	_, err := book.NewSheet("Hosts")
	must(t, err)
	for cell, values := range map[string][]any{"B1": {"New racks"}, "B3": {"Hostname", "Fingerprint"}, "B4": {1001, printA}, "B6": {"a,b"}} {
		must(t, book.SetSheetRow("Hosts", cell, &values))
	}
	must(t, book.SetRowVisible("Hosts", 6, false))
	saved, err := book.WriteToBuffer()
	must(t, err)
	list := wantHosts(t, saved.Bytes(), "1001=$A|a,b=")
	for _, note := range []string{"Only the sheet “Hosts” is read, not “Sheet1”.", "Rows that the sheet hides are included: 1.", "Lines left out because they name no host: 1."} {
		if !slices.Contains(list.Notes, note) {
			t.Errorf("the notes %q lack %q", list.Notes, note)
		}
	}
}

func TestLimits(t *testing.T) {
	var full bytes.Buffer
	for i := range hostlist.MaxHosts {
		fmt.Fprintf(&full, "h%d\n", i)
	}
	if list, err := hostlist.Read(full.Bytes()); err != nil || len(list.Hosts) != hostlist.MaxHosts {
		t.Errorf("a full list gave %d hosts, %v", len(list.Hosts), err)
	}
	var bomb bytes.Buffer
	archive := zip.NewWriter(&bomb)
	_, err := archive.CreateRaw(&zip.FileHeader{Name: "xl/sharedStrings.xml", Method: zip.Deflate, UncompressedSize64: 1 << 30})
	must(t, err)
	must(t, archive.Close())
	for name, content := range map[string][]byte{
		"one row too many": append(full.Bytes(), "extra"...), "millions of rows": bytes.Repeat([]byte("a\n"), 2_000_000),
		"columns": bytes.Repeat([]byte("a,"), 5000), "bytes": make([]byte, hostlist.MaxBytes+1), "a zip bomb": bomb.Bytes(),
	} {
		if _, err := hostlist.Read(content); !fault.Is(err, fault.TooLarge) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestEveryBadLineIsNamed(t *testing.T) {
	_, err := hostlist.Read([]byte(expand("id,fingerprint\nweb1,$A\nweb2,dd:a4:0a\na/b,\n,$B\nweb1,$B\nweb3,")))
	lines := strings.Split(fault.From(err).Message, "\n")
	for i, want := range []string{"4 lines need correcting.", "Line 3: “dd:a4:0a”", "Line 4: “a/b”", "Line 5 has a fingerprint but no id", "Lines 2 and 6 give"} {
		if len(lines) != 5 || !strings.HasPrefix(lines[i], want) {
			t.Fatalf("%q lacks %q", lines, want)
		}
	}
	if _, err := hostlist.Read(bytes.Repeat([]byte("a/b\n"), 60)); !strings.HasSuffix(fault.From(err).Message, "\nAnd 10 more.") {
		t.Errorf("a long refusal ends %q", err)
	}
	_, err = hostlist.Read([]byte(expand("Site Hostname Fingerprint\nParis \"web 1\" $A\nweb2 dd:a4:0a…\nlab box")))
	if message := fault.From(err).Message; strings.Count(message, "looks like several values") != 3 {
		t.Errorf("columns between single spaces: %q", message)
	}
	wantHosts(t, []byte(expand("[WARNING ] Insecure logging\nUnaccepted Keys:\nweb1:  $A\nERROR: No return received")), "web1=$A")
}

// Each has a merged title, a link, a comment, a number, a hidden row and, as a workbook, a hidden and a second sheet.
func TestReadsWhatLibreOfficeSaves(t *testing.T) {
	for _, name := range []string{"hosts.ods", "hosts.xlsx", "utf-16.csv", "windows-1252.csv"} {
		content, err := os.ReadFile(filepath.Join("testdata", name))
		must(t, err)
		list := wantHosts(t, content, "web1.example.com=$A|café-2=$B|1001=|lab box=")
		if warned := strings.Contains(strings.Join(list.Notes, ""), "If “café-2” on line 6 looks wrong"); warned != (name == "windows-1252.csv") {
			t.Errorf("%s: the notes are %q", name, list.Notes)
		}
		if list.Hosts[3].Line != 8 {
			t.Errorf("%s: the last host is on line %d", name, list.Hosts[3].Line)
		}
		for _, note := range []string{"Only the sheet “Hosts” is read, not “Notes”.", "Rows that the sheet hides are included: 1."} {
			if strings.HasPrefix(name, "hosts") && !slices.Contains(list.Notes, note) {
				t.Errorf("%s: the notes %q lack %q", name, list.Notes, note)
			}
		}
	}
}
