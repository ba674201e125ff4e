package advisory

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/postgres"
)

func TestEcosystemsNameReleases(t *testing.T) {
	for ecosystem, want := range map[string]string{
		"Debian:12": "Debian:12", "Debian:sid": "", "Debian": "", "AlmaLinux:10": "AlmaLinux:10", "Rocky Linux:9": "Rocky Linux:9", "PyPI": "", "": "",

		"Ubuntu:25.10":                         "Ubuntu:25.10",
		"Ubuntu:22.04:LTS":                     "Ubuntu:22.04",
		"Ubuntu:Pro:22.04:LTS":                 "Ubuntu:22.04",
		"Ubuntu:Pro:24.04:LTS:Realtime:Kernel": "Ubuntu:24.04",
		"Ubuntu:Pro:FIPS-updates:20.04:LTS":    "Ubuntu:20.04 fips",

		"Red Hat:enterprise_linux:9::baseos": "Red Hat:9",
		"Red Hat:enterprise_linux:10.1":      "Red Hat:10",
		"Red Hat:enterprise_linux_eus:10.0":  "Red Hat:10 10.0",
		"Red Hat:rhel_e4s:9.2::appstream":    "Red Hat:9 9.2",
		"Red Hat:rhel_els:7":                 "Red Hat:7",
		"Red Hat:enterprise_linux_ai:9::el9": "",
		"Red Hat:openshift:4.14::el9":        "",

		"SUSE:Linux Enterprise Server 15 SP6":                        "SUSE:15.6",
		"SUSE:Linux Enterprise Server 15 SP4-LTSS":                   "SUSE:15.4",
		"SUSE:Linux Enterprise Server 15-LTSS":                       "SUSE:15",
		"SUSE:Linux Enterprise Server 16.0":                          "SUSE:16",
		"SUSE:Linux Enterprise Server for SAP Applications 12 SP5":   "SUSE:12.5",
		"SUSE:Linux Enterprise Module for Python 3 15 SP7":           "SUSE:15.7",
		"SUSE:Linux Enterprise High Performance Computing 15 SP5-ES": "SUSE:15.5",
		"SUSE:Linux Enterprise Micro 5.5":                            "",
		"SUSE:Manager Client Tools 15":                               "",
		"openSUSE:Leap 15.6":                                         "openSUSE:15.6",
		"openSUSE:Leap 15.6 NonFree":                                 "openSUSE:15.6",
		"openSUSE:Leap Micro 5.5":                                    "",
		"openSUSE:Tumbleweed":                                        "openSUSE:Tumbleweed",
	} {
		if release, branch := releaseNamed(ecosystem); strings.TrimSpace(string(release)+" "+branch) != want {
			t.Errorf("%q gives %q and %q, want %q", ecosystem, release, branch, want)
		}
	}
}

// recordCase is a record, written with single quotes, and its ranges as sketch writes them.
type recordCase struct {
	release        Release
	fields, ranges string
}

func (c recordCase) document() []byte {
	return []byte(strings.ReplaceAll("{'modified':'2024-01-02T00:00:00Z',"+c.fields+"}", "'", `"`))
}

func entryFor(ecosystem, name, events, more string) string {
	return fmt.Sprintf("{'package':{'ecosystem':'%s','name':'%s'},'ranges':[{'type':'ECOSYSTEM','events':[%s]}]%s}", ecosystem, name, events, more)
}

func fixedIn(ecosystem, name, version, more string) string {
	return entryFor(ecosystem, name, "{'introduced':'0'},{'fixed':'"+version+"'}", more)
}

func affecting(entries ...string) string { return ",'affected':[" + strings.Join(entries, ",") + "]" }

func recordCases() map[string]recordCase {
	events := func(list, ranges string) recordCase {
		return recordCase{"Debian:12", "'id':'DSA-1-1'" + affecting(entryFor("Debian:12", "p", list, "")), ranges}
	}
	const (
		critical = "'severity':[{'type':'CVSS_V3','score':'CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:H/A:H'}]"
		jammy    = "Ubuntu:22.04:LTS"
		sles     = "SUSE:Linux Enterprise Server 15 SP6"

		binariesOfBoth = ",'ecosystem_specific':{'binaries':[{'browser':'128-1','libnspr4':'4-1'}]}"
	)
	debian := func(fields, more, ranges string) recordCase {
		return recordCase{"Debian:12", fields + affecting(fixedIn("Debian:12", "p", "2", more)), ranges}
	}
	return map[string]recordCase{
		"no fix":           events("{'introduced':'0'}", "p .."),
		"not affected":     events("{'introduced':'0'},{'fixed':'0'}", ""),
		"unsorted events":  events("{'fixed':'10'},{'introduced':'9'},{'fixed':'2'},{'introduced':'11'},{'introduced':'0'}", "p ..2, p 11.., p 9..10"),
		"one version":      events("{'last_affected':'3'},{'introduced':'3'}", "p 3..=3"),
		"adjoining ranges": events("{'introduced':'1'},{'fixed':'2'},{'introduced':'2'},{'fixed':'3'}", "p 1..2, p 2..3"),
		"an empty range":   events("{'introduced':'2'},{'fixed':'2'},{'limit':'*'}", ""),
		"no beginning":     events("{'fixed':'2'}", "error"),
		"a NUL":            events(`{'introduced':'0'},{'fixed':'2\u0000'}`, "error"),
		"only versions": {"Debian:12", "'id':'DSA-1-1','affected':[{'package':{'ecosystem':'Debian:12','name':'p'},'versions':['1','2']}]",
			"p 1..=1, p 2..=2"},
		"no versions": {"Debian:12", "'id':'DSA-1-1','affected':[{'package':{'ecosystem':'Debian:12','name':'p'}}]", "error"},

		"a path for an id": debian("'id':'../DSA-1-1'", "", "error"),
		"a bad time":       debian("'id':'DSA-1-1','published':'Monday'", "", "error"),
		"withdrawn":        debian("'id':'DSA-1-1','withdrawn':'2024-01-03T00:00:00Z'", "", ""),
		"CVEs from everywhere": debian("'id':'DSA-1-1','aliases':['CVE-2024-3000','GHSA-x'],'upstream':['DEBIAN-CVE-2024-1000','CVE-2024-1000'],'related':['CVE-2024-2000']", "",
			"p ..2 CVE-2024-1000 CVE-2024-2000 CVE-2024-3000"),
		"an entry":    debian("'id':'DEBIAN-CVE-2024-1000','related':['CVE-2024-2000']", "", "p ..2 entry CVE-2024-1000"),
		"CVEs linked": debian("'id':'DSA-1-1','references':[{'url':'https://example.com/cve/CVE-2024-1000'}]", "", "p ..2 CVE-2024-1000"),
		"urgency":     debian("'id':'DSA-1-1',"+critical, ",'ecosystem_specific':{'urgency':'unimportant'}", "p ..2 low"),
		"CVSS 3":      debian("'id':'DSA-1-1',"+critical, ",'ecosystem_specific':{'urgency':'not yet assigned'}", "p ..2 critical"),
		"CVSS 2":      debian("'id':'DSA-1-1','severity':[{'type':'CVSS_V2','score':'AV:N/AC:L/Au:N/C:P/I:P/A:P'}]", "", "p ..2 important"),
		"CVSS 4": debian("'id':'DSA-1-1','severity':[{'type':'CVSS_V4','score':'CVSS:4.0/AV:L/AC:L/AT:N/PR:L/UI:N/VC:N/VI:N/VA:L/SC:N/SI:N/SA:N'}]", "",
			"p ..2 moderate"),
		"a bad vector": debian("'id':'DSA-1-1','severity':[{'type':'CVSS_V3','score':'CVSS:3.1/AV'}]", "", "p ..2"),

		"Pro and FIPS": {"Ubuntu:22.04", "'id':'UBUNTU-CVE-2024-1000','severity':[{'type':'Ubuntu','score':'high'}]" + affecting(entryFor(jammy, "p", "{'introduced':'0'}", ""),
			fixedIn("Ubuntu:Pro:22.04:LTS", "p", "2+esm1", ""), fixedIn("Ubuntu:Pro:FIPS:22.04:LTS", "p", "2+fips1", ""), fixedIn("Ubuntu:24.04:LTS", "q", "3", "")),
			"p ..2+esm1 important entry CVE-2024-1000, p ..2+fips1 important fips entry CVE-2024-1000"},
		"an older priority": {"Ubuntu:22.04", "'id':'USN-1-1'," + critical + affecting(fixedIn(jammy, "p", "2", ",'ecosystem_specific':{'ubuntu_priority':'medium'}")),
			"p ..2 moderate"},
		"a map of CVEs": {"Ubuntu:22.04", "'id':'USN-1-1','upstream':['UBUNTU-CVE-2024-1000','UBUNTU-CVE-2024-2000']" + affecting(fixedIn(jammy, "p", "2",
			",'database_specific':{'cves_map':{'cves':[{'id':'CVE-2024-2000','severity':[{'type':'Ubuntu','score':'negligible'}]}]}}"), fixedIn(jammy, "q", "2", "")),
			"p ..2 low CVE-2024-2000, q ..2 CVE-2024-1000 CVE-2024-2000"},

		"modules and rebuilds": {"AlmaLinux:8", "'id':'ALSA-2024:1','summary':'Important: idm:DL1 and httpd:2.4/mod_md update'," + critical + affecting(
			fixedIn("AlmaLinux:8", "p", "1-10.module_el8", ""), fixedIn("AlmaLinux:8", "p", "1-9.module_el8", ""), fixedIn("AlmaLinux:8", "q", "1-1", "")),
			"p ..1-9.module_el8 important httpd:2.4 idm:DL1, q ..1-1 important"},
		"a bug fix": {"AlmaLinux:8", "'id':'ALBA-2024:1','related':['CVE-2024-1000']" + affecting(fixedIn("AlmaLinux:8", "p", "2", "")), ""},
		"Red Hat": {"Red Hat:9", "'id':'RHSA-2024:1','references':[{'url':'https://" + redHatRatings + "/#low'}]," + critical + affecting(
			fixedIn("Red Hat:enterprise_linux:9::baseos", "p", "2", ""), fixedIn("Red Hat:enterprise_linux:9::appstream", "p", "2", ""),
			fixedIn("Red Hat:rhel_eus:9.2::baseos", "p", "1", ""), fixedIn("Red Hat:enterprise_linux:9::baseos", "p-debuginfo-common", "2", "")),
			"p ..2 low, p ..1 low 9.2"},
		"SUSE's binaries": {"SUSE:15.6", "'id':'SUSE-SU-2024:1-1'" + affecting(fixedIn("SUSE:Linux Enterprise Server 15 SP6", "q", "3", ""),
			fixedIn("SUSE:Linux Enterprise Server 15 SP6", "p", "2", ",'ecosystem_specific':{'binaries':[{'libp1':'2','p-tools':'2','p-debugsource':'2'}]}")),
			"libp1 ..2, p-tools ..2, q ..3"},
		"SUSE's sources that share a list of binaries": {"SUSE:15.6", "'id':'SUSE-SU-2024:1-1'" + affecting(
			fixedIn(sles, "browser", "128-1", binariesOfBoth), fixedIn(sles, "nspr", "4-1", binariesOfBoth)), "browser ..128-1, libnspr4 ..4-1"},
		"a live patch":         {"Ubuntu:22.04", "'id':'LSN-1-1','related':['CVE-2024-1000']" + affecting(fixedIn("Ubuntu:Pro:22.04:LTS", "linux", "2", "")), ""},
		"a recommended update": {"openSUSE:15.6", "'id':'openSUSE-RU-2024:1-1'" + affecting(fixedIn("openSUSE:Leap 15.6", "p", "2", "")), ""},
	}
}

func sketch(record parsed) string {
	var lines []string
	for _, key := range slices.SortedFunc(maps.Keys(record.ranges), func(a, b packageKey) int { return cmp.Compare(a.Package, b.Package) }) {
		for _, r := range record.ranges[key] {
			words := []string{key.Package, r.Introduced + ".." + r.Fixed + strings.TrimSuffix("="+r.Last, "="), r.Severity, r.Branch}
			if !r.Notice {
				words = append(words, "entry")
			}
			lines = append(lines, postgres.Name(strings.Join(slices.Concat(words, r.CVEs, r.Streams), " ")))
		}
	}
	return strings.Join(lines, ", ")
}

func TestRecordsBecomeRanges(t *testing.T) {
	for name, c := range recordCases() {
		record, err := parser{c.release.Feed(), []Release{c.release}, time.Now()}.parse(c.document())
		got := sketch(record)
		if err != nil {
			got = "error"
		}
		if got != c.ranges {
			t.Errorf("%s gives %q (%v), want %q", name, got, err, c.ranges)
		}
	}
}

func TestALongListIsRefused(t *testing.T) {
	_, err := parser{}.parse([]byte(`{"affected":[` + strings.Repeat("{},", maxListLength) + "{}]}"))
	if err == nil || !strings.Contains(err.Error(), "too long") {
		t.Errorf("got %v", err)
	}
}

// FuzzParse wants whatever is accepted to be storable, and to be found again in a stored row.
func FuzzParse(f *testing.F) {
	for _, c := range recordCases() {
		f.Add(string(c.release), c.document())
	}
	f.Fuzz(func(t *testing.T, release string, document []byte) {
		now := time.Now()
		record, err := parser{Release(release).Feed(), []Release{Release(release)}, now}.parse(document)
		if err != nil {
			return
		}
		texts := slices.Concat([]string{record.Name, record.Summary, record.Details}, record.About, record.Links)
		for key, ranges := range record.ranges {
			for _, r := range ranges {
				texts = slices.Concat(texts, []string{key.Package, r.Introduced, r.Fixed, r.Last}, r.Streams)
				line, err := encodeRange(r)
				if err != nil {
					t.Fatal(err)
				}
				row, err := splitRanges(joinRanges([]encodedRange{{json: line}}))
				if err != nil || len(row) != 1 || string(row[0].record) != record.Name || r.Published().After(now) {
					t.Errorf("%s is read back as %s: %v", line, row, err)
				}
			}
		}
		if !slices.Equal(postgres.Texts(texts), texts) {
			t.Errorf("some of %q cannot be stored", texts)
		}
		for _, link := range record.Links {
			if !strings.HasPrefix(strings.ToLower(link), "http") {
				t.Errorf("it links to %q", link)
			}
		}
	})
}

func FuzzCatalogue(f *testing.F) {
	f.Add([]byte(`{"count": 2, "vulnerabilities": [{"cveID": " cve-2027-1001", "dateAdded": "2027-01-02"}, {"cveID": 5}]}`))
	f.Fuzz(func(t *testing.T, document []byte) {
		listed, err := parseCatalogue(document)
		for cve := range listed.added {
			if err == nil && !slices.Equal(cvesIn([]string{cve}), []string{cve}) {
				t.Errorf("it lists %q", cve)
			}
		}
	})
}
