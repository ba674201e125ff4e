package saltsim

import (
	"bytes"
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

func (n *Minion) runningKernel() string { return n.grain("kernelrelease") }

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

func isKernel(name string) bool {
	return strings.HasPrefix(name, "linux-image") || strings.HasPrefix(name, "kernel")
}

// needsBootRoom reports whether the changes install a kernel.
func needsBootRoom(changes changeSet) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(changes)), func(name string) bool { return isKernel(name) && changes[name].New != "" })
}

func (n *Minion) removableKernels() []string {
	return list(less(n.OldKernels, []string{n.runningKernel(), n.PinnedKernel}))
}

// kernelRemoval names the package of a release, and the change that removes it.
func (n *Minion) kernelRemoval(release string) (string, PackageChange) {
	if n.Manager != "apt" {
		build := strings.TrimSuffix(release, ".x86_64")
		return "kernel-core@" + build, PackageChange{Old: build}
	}
	name := "linux-image-" + release
	if p := n.Package(name); p != nil {
		return name, PackageChange{Old: p.Installed}
	}
	return name, PackageChange{Old: strings.TrimSuffix(release, "-amd64")}
}

// resolveKernels plans the removal of the old kernels, or checks a plan for it.
func (n *Minion) resolveKernels(o order) (resolution, refusal) {
	removable, changes := changeSet{}, changeSet{}
	for _, release := range n.removableKernels() {
		name, change := n.kernelRemoval(release)
		removable[name] = change
	}
	if o.Plan == nil {
		return resolution{changes: removable}, refusal{}
	}
	running, _ := n.kernelRemoval(n.runningKernel())
	for _, planned := range o.Plan {
		switch p := n.Package(planned.Package); {
		case removable[planned.Package] == planned.PackageChange:
			changes[planned.Package] = planned.PackageChange
		case planned.New != "" || planned.Package == running || p != nil && p.Installed != "":
			return resolution{}, refusal{"plan_outdated", "The plan is outdated: " + planned.Package + " is no old kernel"}
		}
	}
	return resolution{changes: changes}, refusal{}
}

func (n *Minion) removeKernels(changes changeSet) {
	n.OldKernels = slices.DeleteFunc(slices.Clone(n.OldKernels), func(release string) bool {
		name, change := n.kernelRemoval(release)
		return changes[name] == change
	})
	n.Packages = slices.DeleteFunc(slices.Clone(n.Packages), func(p Package) bool { return changes[p.Name].Old != "" })
	n.BootFull = n.BootFull && len(changes) == 0
}
