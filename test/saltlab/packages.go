package saltlab

import (
	"os"
	"path/filepath"
	"slices"
)

// OS is the system that a minion claims to be.
type OS string

// The systems a minion can be.
const (
	Debian OS = "debian" // Debian 12, with apt
	Rocky  OS = "rocky"  // Rocky Linux 9, with dnf
	SUSE   OS = "suse"   // openSUSE Leap 15, with zypper
)

// repositoryDir is where a root keeps its package repositories.
const repositoryDir = "/srv/repository"

// A Package is a dummy package. Only Name and Version are required.
type Package struct {
	Name string
	// Version is [epoch:]version[-release]. An rpm's release defaults to 1.
	Version string
	// Arch defaults to the package manager's word for any architecture.
	Arch string
	// Source names the source package, if it differs from Name.
	Source string
	// Depends and Conflicts are in the package manager's own syntax.
	Depends, Conflicts []string
	// Postinst is shell code that runs after the files are in place.
	Postinst string
	// Files maps absolute paths to their text. Those under /etc are configuration files.
	Files map[string]string
	// Fields are extra lines of the control file or spec, such as Multi-Arch or Obsoletes.
	Fields map[string]string
	// Security publishes the package in apt's security suite, or with a security advisory.
	Security bool
	// Advisory details an rpm's advisory, which is a bug fix unless Security is set.
	Advisory *Advisory
}

// A packageManager builds dummy packages and drives one family's tools in a root.
type packageManager interface {
	layout() layout
	// basePackages are installed and published in every root.
	basePackages() []Package
	// build makes the package in the empty folder dir and returns its file.
	build(t TB, dir string, p Package) string
	// index turns dir, an empty folder, into the repositories that offer packages.
	index(t TB, dir string, packages []builtPackage)
	install(t TB, r *Root, files []string)
	refresh(t TB, r *Root)
	hold(t TB, r *Root, name string)
	installed(t TB, r *Root) map[string]string
}

func (system OS) packageManager(t TB) packageManager {
	t.Helper()
	switch system {
	case Debian, "":
		must(t, needPrograms("apt-get", "dpkg-deb"))
		return &apt{}
	case Rocky:
		must(t, needPrograms("rpm", "rpmbuild", "createrepo_c", "modifyrepo_c", "dnf"))
		return &dnf{}
	case SUSE:
		must(t, needPrograms("rpm", "rpmbuild", "createrepo_c", "modifyrepo_c", "zypper"))
		return &zypper{}
	default:
		t.Fatalf("saltlab: unknown OS %q", system)
		return nil
	}
}

// Install installs packages directly, without publishing them.
func (m *Minion) Install(t TB, packages ...Package) {
	t.Helper()
	if len(packages) == 0 {
		return
	}
	const incoming = "/srv/incoming"
	dir := m.scratch(t)
	var files []string
	for _, p := range packages {
		file := m.build(t, p)
		must(t, os.Link(file, filepath.Join(dir, filepath.Base(file))))
		files = append(files, filepath.Join(incoming, filepath.Base(file)))
	}
	m.replaceDir(t, incoming, dir)
	m.manager.install(t, m.Root, files)
}

// Publish adds packages to the minion's repository, beside any other versions.
// The minion learns of them at its next refresh.
func (m *Minion) Publish(t TB, packages ...Package) {
	t.Helper()
	for _, p := range packages {
		m.published = append(m.published, builtPackage{Package: p, file: m.build(t, p)})
	}
	m.reindex(t)
}

// Withdraw removes a version from the repository. The minion's lists keep it
// until its next refresh.
func (m *Minion) Withdraw(t TB, name, version string) {
	t.Helper()
	count := len(m.published)
	m.published = slices.DeleteFunc(m.published, func(p builtPackage) bool { return p.Name == name && p.Version == version })
	if len(m.published) == count {
		t.Fatalf("saltlab: %s %s is not published", name, version)
	}
	m.reindex(t)
}

// Refresh refreshes the minion's package lists.
func (m *Minion) Refresh(t TB) {
	t.Helper()
	m.manager.refresh(t, m.Root)
}

// Hold keeps a package at its installed version, with apt-mark, dnf's
// excludepkgs or a zypper lock.
func (m *Minion) Hold(t TB, name string) {
	t.Helper()
	m.manager.hold(t, m.Root, name)
}

// Installed asks dpkg or rpm, not Salt, for the version of each fully installed
// package. Several versions of one rpm, as kernels have, are joined by spaces.
func (m *Minion) Installed(t TB) map[string]string {
	t.Helper()
	return m.manager.installed(t, m.Root)
}

type builtPackage struct {
	Package
	file string
}

func (m *Minion) build(t TB, p Package) string {
	t.Helper()
	return m.manager.build(t, m.scratch(t), p)
}

func (m *Minion) reindex(t TB) {
	t.Helper()
	dir := m.scratch(t)
	m.manager.index(t, dir, m.published)
	m.replaceDir(t, repositoryDir, dir)
}
