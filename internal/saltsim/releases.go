package saltsim

import (
	"fmt"
	"hash/fnv"
	"maps"
	"strings"
)

// release is an operating system and its repository. The versions and
// advisories are plausible, not real.
type release struct {
	weight                 int
	manager, kernelPackage string
	// revision formats a package's n-th build after its upstream version.
	revision         string
	origin, security string
	advisory         string
	// upstream picks one of each source package's upstream versions.
	upstream int
	sources  []source
	steady   []Package
	grains   object
}

// source is a source package that gets updates.
type source struct {
	name, role string
	versions   []string
	binaries   []string
}

func releases() []*release {
	deb, rpm, suse := parseSources(debianSources), parseSources(redHatSources), parseSources(suseSources)
	all := []*release{
		{30, "apt", "linux-image-amd64", "-1+deb12u%d", "Debian:12/oldstable", "Debian-Security:12/oldstable-security", "DSA-2099%d-1", 0, deb, nil,
			linuxGrains("Debian", "Debian", "12", "bookworm", "6.1.0-37-amd64", "3006.16")},
		{16, "apt", "linux-image-amd64", "-1+deb13u%d", "Debian:13/stable", "Debian-Security:13/stable-security", "DSA-2099%d-1", 1, deb, nil,
			linuxGrains("Debian", "Debian", "13", "trixie", "6.12.48+deb13-amd64", "3007.8")},
		{14, "apt", "linux-image-generic", "-0ubuntu1.%d", "Ubuntu:22.04/jammy-updates", "Ubuntu:22.04/jammy-security", "USN-2099%d-1", 2, deb, nil,
			linuxGrains("Ubuntu", "Debian", "22.04", "jammy", "5.15.0-157-generic", "3006.16")},
		{24, "apt", "linux-image-generic", "-2ubuntu3.%d", "Ubuntu:24.04/noble-updates", "Ubuntu:24.04/noble-security", "USN-2099%d-1", 3, deb, nil,
			linuxGrains("Ubuntu", "Debian", "24.04", "noble", "6.8.0-85-generic", "3007.8")},
		{7, "dnf", "kernel", "-%d.el9_6", "baseos", "baseos", "RLSA-2099:%d", 0, rpm, nil,
			linuxGrains("Rocky", "RedHat", "9.6", "Blue Onyx", "5.14.0-570.42.2.el9_6.x86_64", "3007.8")},
		{5, "dnf", "kernel", "-%d.el9_6.alma.1", "baseos", "baseos", "ALSA-2099:%d", 0, rpm, nil,
			linuxGrains("AlmaLinux", "RedHat", "9.6", "Sage Margay", "5.14.0-570.39.1.el9_6.x86_64", "3006.16")},
		{4, "zypper", "kernel-default", "-150700.3.%d.1", "SLE-Module-Basesystem15-SP7-Updates", "SLE-Module-Basesystem15-SP7-Updates", "SUSE-SU-2099:%d-1", 0, suse, nil,
			linuxGrains("SUSE", "Suse", "15.7", "SUSE Linux Enterprise Server 15 SP7", "6.4.0-150700.23.70-default", "3006.0")},
	}
	for _, r := range all {
		table, revision := debianSteady, "-1"
		if r.manager != "apt" {
			table, revision = rpmSteady, fmt.Sprintf(r.revision, 1)
		}
		for entry := range strings.FieldsSeq(table) {
			name, version, _ := strings.Cut(entry, "=")
			r.steady = append(r.steady, Package{Name: name, Installed: version + revision})
		}
	}
	return all
}

func parseSources(table string) []source {
	var sources []source
	for line := range strings.Lines(strings.TrimSpace(table)) {
		fields := strings.Fields(line)
		sources = append(sources, source{name: fields[0], role: fields[1], versions: strings.Split(fields[2], ","), binaries: fields[3:]})
	}
	return sources
}

func (s source) isKernel() bool { return s.binaries[0] == "KERNEL" }

// lastUpdate is a source's newest build, and the round of updates that brought it.
type lastUpdate struct {
	round, build int
	security     bool
}

// latest is for the i-th source. The first few had their last update in the latest round.
func (r *release) latest(i int) lastUpdate {
	s := r.sources[i]
	luck := luckOf(s.name + r.revision)
	last := lastUpdate{[]int{1, 2, 2, 3, 3, 3, 4}[luck%7], 3 + luck/7%6, i == 0 || s.isKernel() || s.name != "tzdata" && luck/64%5 < 2}
	if i < 2 {
		last.round = 1
	}
	return last
}

func (r *release) version(s source, build int) string {
	return s.versions[r.upstream] + fmt.Sprintf(r.revision, build)
}

// luckOf is a number that a name always has.
func luckOf(name string) int {
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(name)) // a hash takes any write
	return int(hash.Sum32() >> 4)
}

func (p profile) packages() []Package {
	r := p.release
	var packages []Package
	for i, s := range r.sources {
		if s.role != "all" && s.role != p.role {
			continue
		}
		latest, kernel := r.latest(i), s.isKernel()
		round, build := latest.round, latest.build
		version := func(build int) string { return r.version(s, build) }
		update := Package{Source: s.name, Origin: r.origin, Installed: version(build), Candidate: version(build)}
		update.NeedsReboot = kernel || s.name == "glibc" || s.name == "dbus"
		if p.behind >= round || kernel && (p.behind > 1 || p.quirk == "new_kernel") {
			update.Installed = version(build - 1 - max(0, p.behind-round)/2)
			if latest.security {
				r.markSecurity(&update, s, 0)
			}
			if update.Held = p.quirk == "held" && i == 1; update.Held {
				update.WithheldBy, update.WithheldIn = "pin", "/etc/apt/preferences.d/"+s.name
				r.markSecurity(&update, s, 0)
			}
			update.Phased = p.quirk == "phased" && !update.Security && r.grains["os"] == "Ubuntu"
			update.AddsPackages = p.quirk == "new_kernel" && kernel
		}
		for _, name := range s.binaries {
			if update.Name = name; kernel {
				update.Name = r.kernelPackage
			}
			packages = append(packages, update)
		}
		if update.AddsPackages {
			image := "linux-image-" + s.versions[r.upstream] + strings.TrimPrefix(r.kernelPackage, "linux-image")
			packages = append(packages, Package{Name: image, Source: s.name, Candidate: update.Candidate, NeedsReboot: true})
		}
	}
	return packages
}

// markSecurity adds advisories only where the package manager would know them.
func (r *release) markSecurity(p *Package, s source, generation int) {
	p.Security, p.Origin = true, r.security
	if r.manager != "apt" {
		f := flawIn(s.name, generation)
		p.Advisories, p.CVEs, p.Severity = []string{r.notice(s, generation)}, []string{f.cve}, f.severity
	}
}

func linuxGrains(os, family, version, codename, kernel, salt string) object {
	major, _, _ := strings.Cut(version, ".")
	finger, arch := os+"-"+major, "x86_64"
	if os == "Ubuntu" {
		finger = os + "-" + version
	}
	if family == "Debian" {
		arch = "amd64"
	}
	grains := commonGrains()
	maps.Copy(grains, object{
		"os": os, "os_family": family, "osrelease": version, "osfinger": finger, "oscodename": codename, "osfullname": os, "osarch": arch,
		"kernel": "Linux", "kernelrelease": kernel, "saltversion": salt, "init": "systemd", "shell": "/bin/sh",
		"lsb_distrib_id": os, "lsb_distrib_release": version, "lsb_distrib_codename": codename,
		"path":      "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
		"saltpath":  "/opt/saltstack/salt/lib/python3.10/site-packages/salt",
		"cpu_flags": strings.Fields(cpuFlags), "disks": []any{"sda"}, "swap_total": 0, "username": "root", "uid": 0,
	})
	return grains
}

func foreignGrains(system string) object {
	grains := commonGrains()
	if system == "windows" {
		maps.Copy(grains, object{
			"os": "Windows", "os_family": "Windows", "osrelease": "2022Server", "osfinger": "Windows-2022Server",
			"osfullname": "Microsoft Windows Server 2022 Standard", "kernel": "Windows", "kernelrelease": "10.0.20348", "cpuarch": "AMD64",
		})
	} else {
		maps.Copy(grains, object{
			"os": "FreeBSD", "os_family": "FreeBSD", "osrelease": "14.3", "osfinger": "FreeBSD-14",
			"osfullname": "FreeBSD", "kernel": "FreeBSD", "kernelrelease": "14.3-RELEASE-p4", "cpuarch": "amd64",
		})
	}
	return grains
}

func commonGrains() object {
	return object{
		"domain": "example.com", "master": "salt.example.com", "saltversion": "3007.8", "zmqversion": "4.3.4",
		"cpuarch": "x86_64", "cpu_model": "AMD EPYC 7443P 24-Core Processor", "num_gpus": 0, "gpus": []any{},
		"pythonversion": []any{3, 10, 17, "final", 0},
		"locale_info":   object{"defaultlanguage": "en_US", "defaultencoding": "UTF-8", "timezone": "UTC"},
		"dns":           object{"nameservers": []any{"10.0.0.53", "10.0.1.53"}, "search": []any{"example.com"}},
	}
}

const cpuFlags = `fpu vme de pse tsc msr pae mce cx8 apic sep mtrr pge mca cmov pat pse36 clflush mmx fxsr sse sse2 ht
syscall nx mmxext pdpe1gb rdtscp lm rep_good nopl cpuid pni pclmulqdq ssse3 fma cx16 pcid sse4_1 sse4_2 x2apic movbe
popcnt aes xsave avx f16c rdrand lahf_lm abm sse4a ssbd ibrs ibpb stibp fsgsbase bmi1 avx2 smep bmi2 erms rdseed adx smap sha_ni`
