package saltlab

// zypper makes a root an openSUSE Leap 15 host with one repository, repo-update.
type zypper struct{ rpmTools }

func (*zypper) layout() layout {
	return rpmLayout(`NAME="openSUSE Leap"
VERSION="15.6"
ID="opensuse-leap"
ID_LIKE="suse opensuse"
VERSION_ID="15.6"
SUPPORT_END="2099-12-31"
PRETTY_NAME="openSUSE Leap 15.6"
CPE_NAME="cpe:/o:opensuse:leap:15.6"
`, layout{
		emptied: []string{"/etc/products.d", "/etc/zypp"},
		hidden:  []string{"/usr/bin/dnf", "/usr/bin/yum"},
		files: map[string]string{
			"/etc/zypp/repos.d/repo-update.repo": "[repo-update]\nname=Updates\nenabled=1\nautorefresh=1\ntype=rpm-md\ngpgcheck=0\nbaseurl=dir:" + repositoryDir + "\n",
		},
	})
}

func (*zypper) basePackages() []Package {
	return []Package{{Name: "openSUSE-release", Version: "15.6-1", Fields: map[string]string{"Provides": "/bin/sh"}}}
}

func (*zypper) refresh(t TB, r *Root) {
	t.Helper()
	r.Run(t, "zypper", "--non-interactive", "refresh")
}

func (*zypper) hold(t TB, r *Root, name string) {
	t.Helper()
	r.Run(t, "zypper", "--non-interactive", "addlock", name)
}
