package clean

import (
	"bytes"
	"strings"
	"time"

	"github.com/saltern/saltern/internal/version"
)

// lastDays are the vendors' last days of fixes without a paid extension, as published by December 2026.
// A row covers the versions up to its own, and each system's rows are in order.
const lastDays = `
debian        10     2024-06-30
debian        11     2026-08-31
debian        12     2028-06-30
debian        13     2030-06-30
ubuntu        19.10  2023-05-31
ubuntu        20.04  2025-05-29
ubuntu        21.10  2022-07-14
ubuntu        22.04  2027-06-01
ubuntu        23.10  2024-07-11
ubuntu        24.04  2029-05-31
ubuntu        25.10  2026-07-09
ubuntu        26.04  2031-05-29
ubuntu        26.10  2027-07-15
rhel          7      2024-06-30
rhel          8      2029-05-31
rhel          9      2032-05-31
rhel          10     2035-05-31
ol            7      2024-12-31
ol            8      2029-07-31
ol            9      2032-06-30
centos        8      2024-06-30
centos        9      2027-05-31
fedora        36     2023-05-16
amzn          2      2026-06-30
sles          15.5   2024-12-31
sles          15.6   2025-12-31
sles          15.7   2031-07-31
opensuse-leap 15.6   2026-04-30
`

// systemOf maps os-release ids, and the names of Salt's os grain, to those in lastDays.
func systemOf(id string) string {
	switch id = strings.ToLower(id); id {
	case "raspbian":
		return "debian"
	case "redhat", "rocky", "almalinux", "cloudlinux":
		return "rhel"
	case "oel":
		return "ol"
	case "centos stream":
		return "centos"
	case "amazon":
		return "amzn"
	case "suse", "sled":
		return "sles"
	case "leap":
		return "opensuse-leap"
	}
	return id
}

// SupportEnd returns the first moment at which a release gets no more fixes, or zero if none is known.
// The last day that the host states, as in os-release's SUPPORT_END, outranks our table.
func SupportEnd(id, release, stated string) time.Time {
	if day, err := time.Parse(time.DateOnly, stated); err == nil {
		return day.AddDate(0, 0, 1)
	}
	numbers := strings.Split(release, ".")
	// A rolling release has a name, or nothing, for a version.
	if numbers[0] == "" || strings.Trim(numbers[0], "0123456789") != "" {
		return time.Time{}
	}
	for line := range strings.Lines(strings.TrimSpace(lastDays)) {
		row := strings.Fields(line)
		compared := strings.Join(numbers[:min(len(numbers), strings.Count(row[1], ".")+1)], ".")
		if row[0] == systemOf(id) && bytes.Compare(version.RPM.Key(compared), version.RPM.Key(row[1])) <= 0 {
			return SupportEnd(id, release, row[2])
		}
	}
	return time.Time{}
}
