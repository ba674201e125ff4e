package version

import "slices"

// family is the package managers that share a package format, and the values of the os_family grain whose systems use it.
type family struct {
	scheme            Scheme
	managers, systems []string
}

var families = []family{
	// The grain is empty until it has been read.
	{Deb, []string{"apt"}, []string{"Debian", ""}},
	{RPM, []string{"dnf", "dnf5", "yum", "zypper"}, []string{"RedHat", "Suse"}},
}

// SchemeOf returns the scheme of a package manager. A site's own status function names none, so its os_family decides.
func SchemeOf(manager, osFamily string) Scheme {
	for _, f := range families {
		if slices.Contains(f.managers, manager) || manager == "" && slices.Contains(f.systems, osFamily) {
			return f.scheme
		}
	}
	// Any other system runs a site's own function. The rules of pacman and apk are nearest to rpm's.
	return RPM
}
