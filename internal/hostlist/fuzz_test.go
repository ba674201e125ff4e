package hostlist_test

import (
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/hostlist"
)

func FuzzRead(f *testing.F) {
	fingerprint := strings.Repeat("ab:", 31) + "ab"
	for _, seed := range []string{"web-01\nweb-02\n", "\ufeffhost;fingerprint\r\nweb-01;" + fingerprint + "\r\n", "\xff\xfew\x00e\x00b\x00\n\x00",
		"sep=,\n\"id\",\"role\"\n\"a\",\"db\"\n", "Unaccepted Keys:\nweb-01:  " + fingerprint, "| id | key |\n|---|---|\n| a | " + fingerprint + " |", "PK\x03\x04"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		list, err := hostlist.Read(content)
		if err != nil && fault.Is(err, fault.Internal) {
			t.Fatalf("it names no cause: %v", err)
		}
		seen := map[string]bool{}
		for _, host := range list.Hosts {
			if written, _ := hostlist.Fingerprint(host.Fingerprint); host.ID == "" || seen[host.ID] || !utf8.ValidString(host.ID) ||
				strings.ContainsFunc(host.ID, unicode.IsControl) || host.Line < 1 || written != host.Fingerprint {
				t.Errorf("it reads %+v", host)
			}
			seen[host.ID] = true
		}
	})
}

func FuzzPastedIDs(f *testing.F) {
	for _, seed := range []string{"web-01, web-02", `["lab box", 'a']`, "- a\n- b # c", "id\trole\na\tdb", "web-01:\n    True", "Accepted Keys:\na"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		ids := hostlist.ReadIDs(text, []string{"web-01", "lab box"})
		if again := hostlist.ReadIDs(hostlist.WriteIDs(ids), ids); utf8.ValidString(text) && !slices.Equal(again, ids) {
			t.Errorf("%q are read back as %q", ids, again)
		}
	})
}
