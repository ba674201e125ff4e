package advisory

import (
	"strings"

	"github.com/saltern/saltern/internal/version"
)

// Feed is a vendor's folder in OSV's bucket.
type Feed string

// The feeds.
const (
	Debian    Feed = "Debian"
	Ubuntu    Feed = "Ubuntu"
	AlmaLinux Feed = "AlmaLinux"
	Rocky     Feed = "Rocky Linux"
	RedHat    Feed = "Red Hat"
	SUSE      Feed = "SUSE"
	OpenSUSE  Feed = "openSUSE"
)

// feedTraits say how each feed's versions are ordered, and whether its ranges are about source packages.
var feedTraits = map[Feed]struct {
	scheme  version.Scheme
	sources bool
}{
	Debian: {version.Deb, true}, Ubuntu: {version.Deb, true}, Rocky: {version.RPM, true},
	AlmaLinux: {version.RPM, false}, RedHat: {version.RPM, false}, SUSE: {version.RPM, false}, OpenSUSE: {version.RPM, false},
}

// Scheme is how the feed's versions are ordered. It is empty for a feed that Saltern does not know.
func (f Feed) Scheme() version.Scheme { return feedTraits[f].scheme }

// NamesSources reports whether its ranges are about source packages, and not binary ones.
func (f Feed) NamesSources() bool { return feedTraits[f].sources }

// Release is a feed and one of its releases, such as "Debian:12", "Ubuntu:22.04" or "SUSE:15.6". It is empty for a system that no feed covers.
type Release string

// Feed returns the feed that covers it.
func (r Release) Feed() Feed {
	feed, _, _ := strings.Cut(string(r), ":")
	return Feed(feed)
}

// Label is the release as people read it.
func (r Release) Label() string { return strings.Replace(string(r), ":", " ", 1) }

// The branches that a package's version shows.
const (
	// FIPS is that of Ubuntu's certified builds.
	FIPS = "fips"
	// Cloud is that of Rocky's cloud kernels, which have notices of their own.
	Cloud = "cloud"
)

// ReleaseOf takes os-release's id and version, or the grains os and osrelease. branch is a Range's Branch that applies to the whole system.
func ReleaseOf(id, number string) (release Release, branch string) {
	numbers := strings.Split(number, ".")
	major, minor := numbers[0], strings.Join(numbers[:min(2, len(numbers))], ".")
	id = strings.ToLower(id)
	if id == "opensuse-tumbleweed" || id == "opensuse tumbleweed" || id == "tumbleweed" {
		return OpenSUSE.release("Tumbleweed"), ""
	}
	// Debian's testing has a name, or nothing, for a version.
	if major == "" || len(minor) > len("100.100") || strings.Trim(minor, "0123456789.") != "" {
		return "", ""
	}
	switch id {
	case "debian", "raspbian":
		return Debian.release(major), ""
	case "ubuntu":
		return Ubuntu.release(minor), ""
	case "almalinux":
		return AlmaLinux.release(major), ""
	case "rocky":
		return Rocky.release(major), ""
	case "rhel", "redhat":
		return RedHat.release(major), minor
	case "sles", "sled", "sles_sap", "suse":
		return SUSE.release(strings.TrimSuffix(minor, ".0")), ""
	case "opensuse-leap", "leap":
		return OpenSUSE.release(minor), ""
	}
	return "", ""
}

func (f Feed) release(number string) Release { return Release(string(f) + ":" + number) }
