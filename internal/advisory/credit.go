package advisory

// Credit says whose a feed's data is, and on what terms it is given.
type Credit struct {
	Author, URL string
	// Licence is empty if the author names none.
	Licence string
}

type vendor struct {
	Credit
	// domain is where its own pages are.
	domain string
}

func (f Feed) vendor() vendor {
	switch f {
	case Debian:
		return vendor{Credit{"Debian Security Team", "https://security-tracker.debian.org/", ""}, "debian.org"}
	case Ubuntu:
		return vendor{Credit{"Canonical", "https://github.com/canonical/ubuntu-security-notices", "CC BY-SA 4.0"}, "ubuntu.com"}
	case AlmaLinux:
		return vendor{Credit{"AlmaLinux OS", "https://github.com/AlmaLinux/osv-database", "MIT"}, "almalinux.org"}
	case Rocky:
		return vendor{Credit{"Rocky Linux", "https://errata.rockylinux.org/", "BSD"}, "rockylinux.org"}
	case RedHat:
		return vendor{Credit{"Red Hat, Inc.", "https://security.access.redhat.com/data/osv/", "CC BY 4.0"}, "redhat.com"}
	case SUSE, OpenSUSE:
		return vendor{Credit{"SUSE", "https://ftp.suse.com/pub/projects/security/osv/", "CC BY 4.0"}, "suse.com"}
	case kevFeed:
		return vendor{Credit{"CISA", "https://www.cisa.gov/known-exploited-vulnerabilities-catalog", "CC0"}, "cisa.gov"}
	}
	return vendor{}
}

// Credit says whose the feed is.
func (f Feed) Credit() Credit { return f.vendor().Credit }

// ExploitedCredit says whose the list of exploited CVEs is.
func ExploitedCredit() Credit { return Feed(kevFeed).Credit() }
