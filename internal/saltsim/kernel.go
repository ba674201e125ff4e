package saltsim

import (
	"bytes"
	"cmp"
	"maps"
	"regexp"
	"slices"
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

// RunInstalledKernels has each rpm minion of an Estate run the kernel that it has installed, and each minion that waits for a reboot
// and has the latest kernel run the one before it. Without that, their grain kernelrelease is of no package of theirs.
func RunInstalledKernels(minions []Minion) {
	all := releases()
	for i := range minions {
		n := &minions[i]
		at := slices.IndexFunc(all, func(r *release) bool { return r.grains["osfinger"] == n.SharedGrains["osfinger"] })
		if at < 0 {
			continue
		}
		r := all[at]
		running := *n.Package(r.kernelPackage)
		if len(n.RebootReasons) > 0 && !running.hasUpdate() {
			running = n.addEarlierKernel(r, running)
		}
		if release := running.kernelRelease(); release != "" {
			n.Grains["kernelrelease"] = release
		}
	}
}

// addEarlierKernel returns the package that it adds beside the latest.
func (n *Minion) addEarlierKernel(r *release, latest Package) Package {
	at := slices.IndexFunc(r.sources, source.isKernel)
	earlier := Package{Name: latest.Name, Source: latest.Source, Installed: r.version(r.sources[at], r.latest(at).build-1)}
	if r.manager != "apt" {
		n.SharedPackages = append(slices.Clip(n.SharedPackages), earlier)
		return earlier
	}
	// Here each kernel has a package of its own, which the latest's metapackage brought in.
	flavour := strings.TrimPrefix(latest.Name, "linux-image")
	earlier.Name, latest.Name = "linux-image-"+n.runningKernel(), "linux-image-"+r.sources[at].versions[r.upstream]+"-1"+flavour
	n.Packages = append(slices.Clip(n.Packages), earlier, latest)
	return earlier
}
