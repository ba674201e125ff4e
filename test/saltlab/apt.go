package saltlab

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// apt makes a root a Debian 12 host with a main and a security suite.
type apt struct {
	released time.Time
}

func (*apt) layout() layout {
	const release = `PRETTY_NAME="Debian GNU/Linux 12 (bookworm)"
NAME="Debian GNU/Linux"
VERSION_ID="12"
VERSION="12 (bookworm)"
VERSION_CODENAME=bookworm
ID=debian
SUPPORT_END=2099-12-31
`
	return layout{
		emptied: []string{
			"/etc/apt", "/etc/apt/apt.conf.d", "/etc/apt/preferences.d", "/etc/apt/sources.list.d", "/etc/dpkg/dpkg.cfg.d",
			"/var/cache/apt/archives/partial", "/var/lib/apt/lists/partial", "/var/lib/dpkg/info", "/var/lib/dpkg/updates", "/var/log/apt",
		},
		hidden: []string{"/usr/bin/dnf", "/usr/bin/rpm", "/usr/bin/yum", "/usr/bin/zypper"},
		files: map[string]string{
			"/etc/os-release":      release,
			"/usr/lib/os-release":  release,
			"/var/lib/dpkg/status": "",
			"/etc/apt/sources.list": "deb [trusted=yes] file:" + repositoryDir + " bookworm main\n" +
				"deb [trusted=yes] file:" + repositoryDir + " bookworm-security main\n",
		},
	}
}

// An empty security suite would be no source of fixes.
func (*apt) basePackages() []Package {
	return []Package{{Name: "base-files", Version: "12.4"}, {Name: "tzdata", Version: "2026a", Security: true}}
}

func (*apt) build(t TB, dir string, p Package) string {
	t.Helper()
	tree := filepath.Join(dir, "tree")
	writeFile(t, tree+"/DEBIAN/control", debControl(p))
	if p.Postinst != "" {
		writeFile(t, tree+"/DEBIAN/postinst", "#!/bin/sh\n"+p.Postinst+"\n")
	}
	var conffiles strings.Builder
	for path, text := range p.Files {
		writeFile(t, filepath.Join(tree, filepath.Clean("/"+path)), text)
		if strings.HasPrefix(path, "/etc/") {
			conffiles.WriteString(path + "\n")
		}
	}
	writeFile(t, tree+"/DEBIAN/conffiles", conffiles.String())
	file := filepath.Join(dir, fmt.Sprintf("%s_%s_%s.deb", p.Name, strings.ReplaceAll(p.Version, ":", "_"), cmp.Or(p.Arch, "all")))
	output(t, exec.Command("dpkg-deb", "-Znone", "--build", tree, file))
	return file
}

func debControl(p Package) string {
	fields := map[string]string{
		"Version":      p.Version,
		"Architecture": cmp.Or(p.Arch, "all"),
		"Source":       p.Source,
		"Depends":      strings.Join(p.Depends, ", "),
		"Conflicts":    strings.Join(p.Conflicts, ", "),
		"Maintainer":   "saltlab <root@localhost>",
		"Description":  "dummy package",
	}
	maps.Copy(fields, p.Fields)
	var control strings.Builder
	fmt.Fprintf(&control, "Package: %s\n", p.Name)
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if fields[name] != "" {
			fmt.Fprintf(&control, "%s: %s\n", name, fields[name])
		}
	}
	return control.String()
}

func (a *apt) index(t TB, dir string, packages []builtPackage) {
	t.Helper()
	// apt takes a Release file with an unchanged time for an unchanged one, and
	// refuses one from the future.
	a.released = cmp.Or(a.released, time.Now().Add(-time.Hour)).Add(time.Second)
	lists := map[bool]string{}
	for _, p := range packages {
		content, err := os.ReadFile(p.file)
		must(t, err)
		name := "pool/" + filepath.Base(p.file)
		writeFile(t, filepath.Join(dir, name), string(content))
		lists[p.Security] += fmt.Sprintf("%sFilename: %s\nSize: %d\nSHA256: %x\n\n", debControl(p.Package), name, len(content), sha256.Sum256(content))
	}
	a.writeSuite(t, dir+"/dists/bookworm", "Label: Debian\nSuite: stable\nCodename: bookworm", lists[false])
	a.writeSuite(t, dir+"/dists/bookworm-security", "Label: Debian-Security\nSuite: stable-security\nCodename: bookworm-security", lists[true])
}

// writeSuite offers the list only compressed: apt would link to a plain one and
// so see later changes without a refresh.
func (a *apt) writeSuite(t TB, dir, names, list string) {
	t.Helper()
	var compressed bytes.Buffer
	writer := gzip.NewWriter(&compressed)
	_, err := writer.Write([]byte(list))
	must(t, errors.Join(err, writer.Close()))

	architectures := []string{"amd64", "arm64", "armhf", "i386"}
	release := fmt.Sprintf("Origin: Debian\n%s\nDate: %s\nArchitectures: %s\nComponents: main\nSHA256:\n",
		names, a.released.UTC().Format(time.RFC1123), strings.Join(architectures, " "))
	for _, architecture := range architectures {
		name := "main/binary-" + architecture + "/Packages"
		writeFile(t, filepath.Join(dir, name+".gz"), compressed.String())
		must(t, os.Chtimes(filepath.Join(dir, name+".gz"), a.released, a.released))
		release += fmt.Sprintf(" %x %d %s\n", sha256.Sum256([]byte(list)), len(list), name)
		release += fmt.Sprintf(" %x %d %s.gz\n", sha256.Sum256(compressed.Bytes()), compressed.Len(), name)
	}
	writeFile(t, dir+"/Release", release)
	must(t, os.Chtimes(dir+"/Release", a.released, a.released))
}

func (*apt) install(t TB, r *Root, files []string) {
	t.Helper()
	r.Run(t, "dpkg", append([]string{"--install"}, files...)...)
}

func (*apt) refresh(t TB, r *Root) {
	t.Helper()
	r.Run(t, "apt-get", "update", "--error-on=any")
}

func (*apt) hold(t TB, r *Root, name string) {
	t.Helper()
	r.Run(t, "apt-mark", "hold", name)
}

func (*apt) installed(t TB, r *Root) map[string]string {
	t.Helper()
	versions := map[string]string{}
	for line := range strings.Lines(r.Run(t, "dpkg-query", "--show", "--showformat=${db:Status-Status} ${binary:Package} ${Version}\n")) {
		if fields := strings.Fields(line); fields[0] == "installed" {
			versions[fields[1]] = fields[2]
		}
	}
	return versions
}
