package advisory

import (
	"cmp"
	"regexp"
	"strings"
)

var (
	ubuntuNumber = regexp.MustCompile(`:(\d\d\.\d\d)(:|$)`)
	// A product may have a number in its name, as "Module for Python 3 15 SP6" does, and a tier after it, as "15 SP4-LTSS" does.
	suseProduct = regexp.MustCompile(`^Linux Enterprise .* (\d\d)(?:\.(\d+)| SP(\d+))?(?:[- ][A-Za-z][A-Za-z -]*)?$`)
)

// releaseNamed returns the release that an OSV ecosystem means, and the branch of it, if any.
// The release is empty for a product that is not an operating system.
func releaseNamed(ecosystem string) (release Release, branch string) {
	feed, rest, _ := strings.Cut(ecosystem, ":")
	switch Feed(feed) {
	case Debian:
		release, _ = ReleaseOf("debian", rest)
	case AlmaLinux:
		release, _ = ReleaseOf("almalinux", rest)
	case Rocky:
		release, _ = ReleaseOf("rocky", rest)
	case Ubuntu:
		if found := ubuntuNumber.FindStringSubmatch(ecosystem); found != nil {
			release, _ = ReleaseOf("ubuntu", found[1])
		}
		if strings.Contains(rest, "FIPS") {
			branch = FIPS
		}
	case RedHat:
		product, rest, _ := strings.Cut(rest, ":")
		number, _, _ := strings.Cut(rest, ":")
		switch product {
		case "enterprise_linux", "rhel_els":
			release, _ = ReleaseOf("rhel", number)
		case "enterprise_linux_eus", "rhel_eus", "rhel_eus_long_life", "rhel_aus", "rhel_e4s", "rhel_tus":
			release, branch = ReleaseOf("rhel", number)
		}
	case SUSE:
		if found := suseProduct.FindStringSubmatch(rest); found != nil && !strings.Contains(rest, " Micro ") {
			release, _ = ReleaseOf("sles", found[1]+"."+cmp.Or(found[2], found[3], "0"))
		}
	case OpenSUSE:
		name, rest, _ := strings.Cut(rest, " ")
		number, _, _ := strings.Cut(rest, " ")
		release, _ = ReleaseOf("opensuse-"+name, number)
	}
	return release, branch
}
