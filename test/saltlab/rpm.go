package saltlab

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// rpmTools is what dnf and zypper roots share: the packages, the repository and rpm itself.
type rpmTools struct {
	revision int64
}

func rpmLayout(osRelease string, own layout) layout {
	own.emptied = append(own.emptied, "/etc/rpm", "/var/lib/rpm")
	own.hidden = append(own.hidden, "/etc/debian_version",
		"/usr/bin/apt", "/usr/bin/apt-cache", "/usr/bin/apt-get", "/usr/bin/apt-mark", "/usr/bin/dpkg", "/usr/bin/dpkg-query")
	own.files["/etc/os-release"] = osRelease
	own.files["/usr/lib/os-release"] = osRelease
	// Debian's rpm would keep its database in the user's home.
	own.files["/etc/rpm/macros"] = "%_dbpath /var/lib/rpm\n"
	return own
}

func (*rpmTools) build(t TB, dir string, p Package) string {
	t.Helper()
	for path, text := range p.Files {
		writeFile(t, filepath.Join(dir, "tree", filepath.Clean("/"+path)), text)
	}
	must(t, os.MkdirAll(dir+"/tree", 0o755))
	writeFile(t, dir+"/dummy.spec", rpmSpec(p))
	output(t, exec.Command("rpmbuild", "-bb", "--nodeps", "--target", cmp.Or(p.Arch, "noarch"),
		"--define", "_topdir "+dir, "--define", "_tmppath "+dir, "--define", "_dbpath "+dir+"/db",
		"--define", "__os_install_post %{nil}", "--define", "debug_package %{nil}",
		dir+"/dummy.spec"))
	files, err := filepath.Glob(dir + "/RPMS/*/*.rpm")
	must(t, err)
	if len(files) != 1 {
		t.Fatalf("saltlab: building %s gave the files %q", p.Name, files)
	}
	return files[0]
}

func rpmSpec(p Package) string {
	var spec strings.Builder
	line := func(words ...string) { spec.WriteString(strings.Join(words, " ") + "\n") }

	epoch, version, release := splitEVR(p.Version)
	source := cmp.Or(p.Source, p.Name)
	line("Name:", source)
	if epoch != "0" {
		line("Epoch:", epoch)
	}
	line("Version:", version)
	line("Release:", release)
	line("Summary: dummy package\nLicense: none\nVendor: saltlab")
	if source != p.Name {
		line("%description\ndummy package\n%package -n", p.Name, "\nSummary: dummy package")
	}
	line("AutoReqProv: no")
	for _, each := range p.Depends {
		line("Requires:", each)
	}
	for _, each := range p.Conflicts {
		line("Conflicts:", each)
	}
	for _, name := range slices.Sorted(maps.Keys(p.Fields)) {
		line(name+":", p.Fields[name])
	}
	line("%description -n", p.Name, "\ndummy package")
	line("%install\ncp -a %{_topdir}/tree/. %{buildroot}")
	if p.Postinst != "" {
		line("%post -n", p.Name, "\n"+strings.ReplaceAll(p.Postinst, "%", "%%"))
	}
	line("%files -n", p.Name)
	for _, path := range slices.Sorted(maps.Keys(p.Files)) {
		if strings.HasPrefix(path, "/etc/") {
			line("%config(noreplace)", path)
		} else {
			line(path)
		}
	}
	return spec.String()
}

// splitEVR reads [epoch:]version[-release].
func splitEVR(text string) (epoch, version, release string) {
	epoch, rest, found := strings.Cut(text, ":")
	if !found {
		epoch, rest = "0", text
	}
	version, release, _ = strings.Cut(rest, "-")
	return epoch, version, cmp.Or(release, "1")
}

func (r *rpmTools) index(t TB, dir string, packages []builtPackage) {
	t.Helper()
	for _, p := range packages {
		must(t, os.Link(p.file, filepath.Join(dir, filepath.Base(p.file))))
	}
	// Metadata counts as new only if its time is, and the clock ticks too slowly for that.
	r.revision = cmp.Or(r.revision, time.Now().Add(-time.Hour).Unix()) + 1
	output(t, exec.Command("createrepo_c", "--no-database", "--workers=1",
		fmt.Sprintf("--revision=%d", r.revision), "--set-timestamp-to-revision", dir))
	writeFile(t, dir+"/updateinfo.xml", updateInfo(t, packages))
	must(t, os.Chtimes(dir+"/updateinfo.xml", time.Time{}, time.Unix(r.revision, 0)))
	output(t, exec.Command("modifyrepo_c", dir+"/updateinfo.xml", dir+"/repodata"))
}

func (*rpmTools) install(t TB, r *Root, files []string) {
	t.Helper()
	r.Run(t, "rpm", append([]string{"--upgrade", "--oldpackage"}, files...)...)
}

func (*rpmTools) installed(t TB, r *Root) map[string]string {
	t.Helper()
	versions := map[string]string{}
	for line := range strings.Lines(r.Run(t, "rpm", "--query", "--all", "--queryformat=%{NAME} %{EVR}\n")) {
		name, version, _ := strings.Cut(strings.TrimSpace(line), " ")
		all := append(strings.Fields(versions[name]), version)
		slices.Sort(all)
		versions[name] = strings.Join(all, " ")
	}
	return versions
}
