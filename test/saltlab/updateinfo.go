package saltlab

import (
	"cmp"
	"encoding/xml"
	"path/filepath"
	"slices"
)

// An Advisory announces packages in an rpm repository's updateinfo. Packages
// that give the same ID share one advisory, which the first of them describes.
type Advisory struct {
	// ID defaults to LAB-name-version.
	ID string
	// Severity is written as given: Rocky capitalises "Important" and SUSE does not.
	Severity        string
	CVEs            []string
	RebootSuggested bool
}

type updateRecord struct {
	From    string `xml:"from,attr"`
	Status  string `xml:"status,attr"`
	Type    string `xml:"type,attr"`
	Version string `xml:"version,attr"`
	ID      string `xml:"id"`
	Title   string `xml:"title"`
	Issued  struct {
		Date string `xml:"date,attr"`
	} `xml:"issued"`
	Severity   string            `xml:"severity,omitempty"`
	References []updateReference `xml:"references>reference"`
	Packages   []updatePackage   `xml:"pkglist>collection>package"`
}

type updateReference struct {
	Type  string `xml:"type,attr"`
	ID    string `xml:"id,attr"`
	Title string `xml:"title,attr"`
	Link  string `xml:"href,attr"`
}

type updatePackage struct {
	Name            string `xml:"name,attr"`
	Epoch           string `xml:"epoch,attr"`
	Version         string `xml:"version,attr"`
	Release         string `xml:"release,attr"`
	Arch            string `xml:"arch,attr"`
	Filename        string `xml:"filename"`
	RebootSuggested bool   `xml:"reboot_suggested,omitempty"`
}

// updateInfo renders updateinfo.xml for the packages that are security updates or have an advisory.
func updateInfo(t TB, packages []builtPackage) string {
	t.Helper()
	var records []updateRecord
	for _, p := range packages {
		if p.Advisory == nil && !p.Security {
			continue
		}
		advisory := *cmp.Or(p.Advisory, &Advisory{})
		advisory.ID = cmp.Or(advisory.ID, "LAB-"+p.Name+"-"+p.Version)
		i := slices.IndexFunc(records, func(r updateRecord) bool { return r.ID == advisory.ID })
		if i < 0 {
			i, records = len(records), append(records, newUpdateRecord(advisory, p.Security))
		}
		epoch, version, release := splitEVR(p.Version)
		records[i].Packages = append(records[i].Packages, updatePackage{
			Name: p.Name, Epoch: epoch, Version: version, Release: release, Arch: cmp.Or(p.Arch, "noarch"),
			Filename: filepath.Base(p.file), RebootSuggested: advisory.RebootSuggested,
		})
	}
	text, err := xml.MarshalIndent(struct {
		XMLName xml.Name       `xml:"updates"`
		Records []updateRecord `xml:"update"`
	}{Records: records}, "", "  ")
	must(t, err)
	return xml.Header + string(text) + "\n"
}

func newUpdateRecord(advisory Advisory, security bool) updateRecord {
	record := updateRecord{
		From: "root@localhost", Status: "final", Type: "bugfix", Version: "1",
		ID: advisory.ID, Title: "Dummy update " + advisory.ID, Severity: advisory.Severity,
	}
	record.Issued.Date = "2025-01-01 00:00:00"
	if security {
		record.Type = "security"
	}
	for _, cve := range advisory.CVEs {
		record.References = append(record.References, updateReference{Type: "cve", ID: cve, Title: cve, Link: "https://example.com/" + cve})
	}
	return record
}
