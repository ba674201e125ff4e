package saltsim

import (
	"bytes"
	"cmp"
	"maps"
	"regexp"
	"strings"

	"github.com/saltern/saltern/internal/version"
)

var kernelImage = regexp.MustCompile(`^linux-image-(\d+\.\d.*)$`)

// kernelRelease is what uname says once the installed package has been booted, or "" if it is no kernel.
func (p Package) kernelRelease() string {
	if p.Installed == "" {
		return ""
	}
	build := p.Installed[strings.Index(p.Installed, ":")+1:]
	switch image := kernelImage.FindStringSubmatch(p.Name); {
	case image != nil:
		return image[1]
	case p.Name == "kernel" || p.Name == "kernel-core":
		return build + ".x86_64"
	case p.Name == "kernel-default":
		return strings.TrimSuffix(build, ".1") + "-default"
	}
	return ""
}

func (n *Minion) runningKernel() string {
	return text(cmp.Or(n.Grains["kernelrelease"], n.SharedGrains["kernelrelease"]))
}

// bootNewestKernel makes the newest kernel among Packages the running one, unless that is newer still.
func (n *Minion) bootNewestKernel() {
	for _, p := range n.Packages {
		if release := p.kernelRelease(); release != "" && bytes.Compare(version.RPM.Key(release), version.RPM.Key(n.runningKernel())) > 0 {
			grains := object{}
			maps.Copy(grains, n.Grains)
			grains["kernelrelease"], n.Grains = release, grains
		}
	}
}
