package saltlab

// dnf makes a root a Rocky Linux 9 host with one repository, baseos.
type dnf struct{ rpmTools }

func (*dnf) layout() layout {
	return rpmLayout(`NAME="Rocky Linux"
VERSION="9.4 (Blue Onyx)"
ID="rocky"
ID_LIKE="rhel centos fedora"
VERSION_ID="9.4"
PLATFORM_ID="platform:el9"
PRETTY_NAME="Rocky Linux 9.4 (Blue Onyx)"
`, layout{
		emptied: []string{"/etc/dnf", "/etc/yum.repos.d"},
		hidden:  []string{"/usr/bin/zypper"},
		files: map[string]string{
			"/etc/dnf/dnf.conf":            "[main]\ninstallonly_limit=3\nclean_requirements_on_remove=True\nbest=True\nskip_if_unavailable=False\nexcludepkgs=\n",
			"/etc/yum.repos.d/baseos.repo": "[baseos]\nname=BaseOS\nbaseurl=file://" + repositoryDir + "\ngpgcheck=0\n",
		},
	})
}

func (*dnf) basePackages() []Package {
	return []Package{{
		Name: "rocky-release", Version: "9.4-1",
		Fields: map[string]string{"Provides": "/bin/sh, system-release, system-release(releasever) = 9"},
	}}
}

func (*dnf) refresh(t TB, r *Root) {
	t.Helper()
	r.Run(t, "dnf", "makecache", "--refresh")
}

// hold excludes the package, since Debian cannot install dnf's versionlock plugin beside zypper.
func (*dnf) hold(t TB, r *Root, name string) {
	t.Helper()
	r.Run(t, "sed", "--in-place", "/^excludepkgs=/s/$/ "+name+"/", "/etc/dnf/dnf.conf")
}

// UseVersionlock gives a Rocky minion that plugin, from the unpacked Python packages of dnf-plugins-core.
func (m *Minion) UseVersionlock(t TB, packages string) {
	t.Helper()
	m.replaceDir(t, "/usr/lib/python3/dist-packages/dnfpluginscore", packages+"/dnfpluginscore")
	m.replaceDir(t, "/srv/plugins-core", packages+"/dnf-plugins")
	m.Run(t, "install", "-Dt", "/srv/plugins", "/srv/plugins-core/versionlock.py")
	m.Run(t, "sed", "--in-place", "$a pluginpath=/srv/plugins", "/etc/dnf/dnf.conf")
	m.WriteFile(t, "/etc/dnf/plugins/versionlock.list", "")
	m.WriteFile(t, "/etc/dnf/plugins/versionlock.conf", "[main]\nenabled=1\nlocklist=/etc/dnf/plugins/versionlock.list\n")
}
