package hostlist_test

import (
	"flag"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/saltern/saltern/internal/hostlist"
)

// The lists that rapid draws are the same on every run, unless -rapid.seed is given.
func init() {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
}

func TestReadIDsUnderstandsWhatPeoplePaste(t *testing.T) {
	t.Parallel()
	known := []string{"web-01", "db-01", "lab box", "a,b", "*", "rack:12", "=sum", "Twin", "TWIN", "[x]"}
	const both = "db-01 + web-01"
	for name, c := range map[string][2]string{
		"lines":               {"\ufeffweb-01\r\n\r\n  db-01\u00a0\r\nweb-01\u200b", both},
		"an error at the end": {"web-01:\n    True\ndb-01:\n    Minion did not return. [No response]\nERROR: Minions returned with non-zero exit code", both},
		"a whole terminal": {"root@salt:~# salt '*' test.ping -v --summary\n/opt/salt/x.py:12: DeprecationWarning: old\n  import crypt\n[WARNING ] Slow\n" +
			"Executing job with jid 20260101\n-----\n\nweb-01:\n    True\ndb-01:\n    ERROR: no\n-----\nSummary\n-----\n# of minions targeted: 2", both},
		"nothing matched":       {"No minions matched the target. No command was sent, no jid was assigned.\nERROR: No return received", ""},
		"a list after an error": {"ERROR: oops\n  - web-01\n  - db-01", both},
		"commas":                {"web-01, db-01,", both},
		"rows of commas":        {"web-01,new-1\ndb-01,new-2", "db-01 + new-1 + new-2 + web-01"},
		"spaces":                {"web-01   db-01", both},
		"semicolons":            {"web-01; db-01", both},
		"a sentence":            {"Please patch these: web-01 and db-01", both},
		"bullets":               {"- web-01\n* db-01\n• lab box", "db-01 + lab box + web-01"},
		"numbered":              {"1. web-01\n2) db-01", both},
		"ticks":                 {"- [x] `web-01`\n- [ ] db-01", both},
		"comments":              {"# wave one\nweb-01  # front\ndb-01", both},
		"JSON":                  {`["web-01", "db-01", "x, y"]`, both + " + x, y"},
		"indented JSON":         {"[\n  \"web-01\",\n  \"db-01\"\n]", both},
		"Python":                {"['web-01', 'db-01']", both},
		"curly quotes":          {"“web-01”, “new box”", "new box + web-01"},
		"a list target":         {"L@web-01,db-01", both},
		"YAML":                  {"---\nwave1:\n  - web-01\n  - db-01", both},
		"salt-key":              {"$ salt-key\nAccepted Keys:\nweb-01\nDenied Keys:\nUnaccepted Keys:\ndb-01\nRejected Keys:", both},
		"test.ping":             {"web-01:\n    True\ndb-01:\n    Minion did not return. [No response]\nnew-1:\n    True", "db-01 + new-1 + web-01"},
		"text output":           {"web-01: True\ndb-01: True", both},
		"manage.status":         {"down:\n    - db-01\nup:\n    - web-01", both},
		"a headed column":       {"Hostname\nweb-01\ndb-01", both},
		"a spreadsheet":         {"Owner\tHost name\tIP\nAnn Lee\tweb-01\t10.0.0.1\n\tnew box\t", "new box + web-01"},
		"no heading":            {"web-01\tUbuntu\nnew-1\tRocky Linux", "new-1 + web-01"},
		"a row number":          {"ID;Server\n1;web-01\n2;db-01", both},
		"our export":            {"Minion,Status\r\n\"a,b\",online\r\n'=sum,online\r\nweb-01,offline\r\n", "=sum + a,b + web-01"},
		"Markdown":              {"| Host | OS |\n|---|:--|\n| web-01 | Ubuntu |\n| db-01 | Rocky |", both},
		"odd ids":               {"lab box\na,b\n*\nrack:12\n[x]", "* + [x] + a,b + lab box + rack:12"},
		"an odd id in a row":    {"web-01, lab box, rack:12", "lab box + rack:12 + web-01"},
		"another case":          {"WEB-01\ntwin", "twin + web-01"},
		"no guessing":           {"web-01.example.com web-*", "web-* + web-01.example.com"},
		"a host called server":  {"- server\n- web-01", "server + web-01"},
		"a cell of two lines":   {"VM name,Note\nnew-1,\"one,\ntwo\"\nnew-2,", "new-1 + new-2"},
		"code in a table":       {"| Host | OS |\n| `web-01` | Ubuntu |\n| `db-01` | Rocky |", both},
		"a numbered table":      {"ID,Server\n1,new-1\n2,new-2", "new-1 + new-2"},
		"a title above a table": {"Wave one\n\nSite,Hostname\nParis,web-01\nOslo,new-1", "new-1 + web-01"},
		"JSON with a server":    {"[\n\"server\", \"new-1\",\n\"new-2\", \"new-3\"]", "new-1 + new-2 + new-3 + server"},
		"commas between bars":   {"web-01|Paris, FR\nnew-1|Oslo, NO", "new-1 + web-01"},
		"a machine id":          {"OS,Machine ID\nUbuntu,new-1", "new-1"},
		"nothing":               {" \n,,\n", ""},
	} {
		if got := strings.Join(hostlist.ReadIDs(c[0], known), " + "); got != c[1] {
			t.Errorf("%s: got %q, want %q", name, got, c[1])
		}
	}
}

func TestAWrittenListReadsBackTheSame(t *testing.T) {
	t.Parallel()
	pieces := []string{"a", "host", "and", "1", ".", " ", ",", ";", "|", "\t", "\n", `"`, "'", `\`, "#", "-", ":", "[", "]", "\u00a0", "é"}
	id := rapid.Map(rapid.SliceOfN(rapid.SampledFrom(pieces), 1, 4), func(parts []string) string { return strings.Join(parts, "") })
	rapid.Check(t, func(r *rapid.T) {
		ids := rapid.SliceOfNDistinct(id, 1, 5, rapid.ID).Draw(r, "ids")
		slices.Sort(ids)
		if got := hostlist.ReadIDs(hostlist.WriteIDs(ids), nil); !slices.Equal(got, ids) {
			r.Fatalf("%q comes back as %q", ids, got)
		}
	})
}
