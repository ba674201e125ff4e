package saltsim

import (
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

const (
	// The catalogue's packages: those that nearly every host has, those of each role, and in all.
	basePackages, rolePackages, cataloguePackages = 430, 130, 5000
	// occasionalPerHost is how many of the remaining packages a host has, on average.
	occasionalPerHost = 78
	// historyDays is how far back the repositories' updates go.
	historyDays = 240
	// meanPatchAge is how many days ago a host was last patched, on average.
	meanPatchAge = 31
)

// ReferenceEstate returns the estate that benchmarks use: Estate's hosts and
// troubles, but with about 600 of 5,000 packages installed, about 30 updates
// pending and 5 KB of grains. Each host has its own choice of packages, and the
// versions of the day on which it was last patched, so no two are alike. Every
// release uses the same package names. A smaller estate is the start of a larger one.
func ReferenceEstate(n int, seed uint64) []Minion {
	return slices.Collect(ReferenceMinions(n, seed))
}

// ReferenceMinions is ReferenceEstate one at a time. A Master holds a minion in half the memory that it takes outside.
func ReferenceMinions(n int, seed uint64) iter.Seq[Minion] {
	return func(yield func(Minion) bool) {
		b := newEstateBuilder(seed)
		c := newCatalogue(b)
		shared := map[*release]object{}
		for _, r := range b.releases {
			shared[r] = fullGrains(r)
		}
		for i := range n {
			minion := b.minion(i)
			if minion.Behaviour != UnsupportedOS {
				r := b.releases[slices.IndexFunc(b.releases, func(r *release) bool { return r.grains["osfinger"] == minion.SharedGrains["osfinger"] })]
				minion.SharedGrains = shared[r]
				b.addMachineGrains(&minion)
				c.install(&minion, r, b.random)
			}
			if !yield(minion) {
				return
			}
		}
	}
}

// catalogue is every package that a host can have, sorted by name.
type catalogue struct {
	packages []listed
	// chances holds, for each role, how many of 1<<32 hosts have each package.
	chances map[string][]uint32
	// builds holds, for each release, each source's versions, newest first.
	builds map[*release][][]build
}

type listed struct {
	name, source string
	// family numbers the source. Its packages are installed and updated together.
	family int
	role   string
	chance float64
}

// build is a version, and the update to it, which came out so many days ago.
type build struct {
	Package
	age float64
}

func newCatalogue(b *estateBuilder) *catalogue {
	c := &catalogue{chances: map[string][]uint32{}, builds: map[*release][][]build{}}
	names := namer{random: b.random, taken: map[string]bool{}}
	known := parseSources(debianSources)
	for entry := range strings.FieldsSeq(debianSteady) {
		name, version, _ := strings.Cut(entry, "=")
		known = append(known, source{name: name, role: "all", versions: slices.Repeat([]string{version}, 4), binaries: []string{name}})
	}
	var sources []source
	add := func(role string, total int, chance func(rank int) float64) {
		for count := 0; count < total; {
			var s source
			if i := slices.IndexFunc(known, func(s source) bool { return s.role == role }); i >= 0 {
				s = known[i]
				known = slices.Delete(known, i, i+1)
			} else {
				s = names.source(total - count)
			}
			share := chance(count)
			for _, name := range s.binaries {
				c.packages = append(c.packages, listed{strings.Replace(name, "KERNEL", "linux-image", 1), s.name, len(sources), role, share})
			}
			sources, count = append(sources, s), count+len(s.binaries)
		}
	}
	add("all", basePackages, func(rank int) float64 { return min(1, 1.25-0.4*float64(rank)/basePackages) })
	for _, r := range b.roles {
		add(r.name, rolePackages, func(rank int) float64 { return min(1, 1.1-0.55*float64(rank)/rolePackages) })
	}
	// The popularity of the rest falls off as Zipf's law has it; 4.45 is the sum of the series.
	add("", cataloguePackages-len(c.packages), func(rank int) float64 { return occasionalPerHost / 4.45 / float64(rank+40) })
	slices.SortFunc(c.packages, func(a, b listed) int { return strings.Compare(a.name, b.name) })
	for _, r := range b.roles {
		for _, p := range c.packages {
			chance := p.chance
			if p.role != "all" && p.role != "" && p.role != r.name {
				chance = 0
			}
			c.chances[r.name] = append(c.chances[r.name], uint32(chance*(1<<32-1)))
		}
	}
	for _, r := range b.releases {
		for family, s := range sources {
			c.builds[r] = append(c.builds[r], buildsOf(s, family, r, b.random))
		}
	}
	return c
}

// buildsOf gives the best-known sources frequent updates, a fifth of the others a few, and the rest none.
func buildsOf(s source, family int, r *release, random *rand.Rand) []build {
	const wellKnown = 19
	var ages []float64
	switch {
	case family < wellKnown:
		ages = make([]float64, 3+random.IntN(5))
	case family%5 == 0:
		ages = make([]float64, 1+random.IntN(3))
	}
	for i := range ages {
		ages[i] = random.Float64() * historyDays
	}
	slices.Sort(ages)
	builds := make([]build, len(ages)+1)
	for i, age := range append(ages, 2*historyDays) {
		update := Package{Source: s.name, Origin: r.origin, Candidate: s.versions[r.upstream] + fmt.Sprintf(r.revision, len(builds)-i),
			NeedsReboot: s.name == "linux" || s.name == "glibc"}
		if random.IntN(5) < 2 {
			r.markSecurity(&update, s, random.IntN(1<<24))
		}
		builds[i] = build{update, age}
	}
	return builds
}

// install replaces a minion's packages by its own choice from the catalogue.
func (c *catalogue) install(n *Minion, r *release, random *rand.Rand) {
	luck, age := random.Uint64(), min(random.ExpFloat64()*meanPatchAge, historyDays)
	chances, builds := c.chances[text(n.Grains["role"])], c.builds[r]
	each := func(use func(p *listed, installed, newest *build)) {
		for i, chance := range chances {
			p := &c.packages[i]
			roll := mix(luck + uint64(p.family)) //nolint:gosec // It is not negative.
			if uint32(roll>>32) >= chance {
				continue
			}
			// One source in eight was installed or upgraded by hand since the host was patched.
			since, history, at := age, builds[p.family], 0
			if roll%8 == 0 {
				since *= float64(roll>>8&0xff) / 0xff
			}
			for history[at].age < since {
				at++
			}
			use(p, &history[at], &history[0])
		}
	}
	held := random.IntN(25) == 0
	var updates []Package
	each(func(p *listed, installed, newest *build) {
		if installed != newest {
			update := newest.Package
			update.Name, update.Installed, update.Held = p.name, installed.Candidate, held && p.source == "curl"
			updates = append(updates, update)
		}
	})
	_, arch, _ := Package{}.identity(n.Manager)
	n.Packages, n.SharedPackages, n.LastUpgradeAge = slices.Clone(updates), nil, time.Hour+time.Duration(age*float64(day))
	n.Steady = func() [][4]string {
		rows := make([][4]string, 0, 680)
		each(func(p *listed, installed, newest *build) {
			if installed == newest {
				rows = append(rows, [4]string{p.name, arch, installed.Candidate, p.source})
			}
		})
		return rows
	}
}

// mix is SplitMix64's finaliser, which gives each host and source a roll without storing it.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// namer invents source packages.
type namer struct {
	random *rand.Rand
	taken  map[string]bool
}

func (n namer) source(most int) source {
	pick := func(choices string) string {
		words := strings.Split(choices, " ")
		return words[n.random.IntN(len(words))]
	}
	const syllables = "ar bel cor dex el fon gar hal ix jun kor lum mak nor op pix quin ros sil tor ul vex wal xen yar zim"
	var stem string
	for stem == "" || n.taken[stem] {
		stem = pick(syllables) + pick(syllables) + pick(syllables)
	}
	n.taken[stem] = true
	s := source{name: stem}
	for form := range strings.SplitSeq(pick("@ @ lib@1 lib@2 python3-@ lib@-perl @,@-common lib@0,@-utils lib@3,lib@-data,@-tools"), ",") {
		s.binaries = append(s.binaries, strings.Replace(form, "@", stem, 1))
	}
	s.binaries = s.binaries[:min(len(s.binaries), most)]
	major, minor := n.random.IntN(6), n.random.IntN(30)
	for _, newer := range []int{1, 4, 0, 3} {
		s.versions = append(s.versions, fmt.Sprintf("%d.%d.%d", major, minor+newer, n.random.IntN(12)))
	}
	return s
}

// fullGrains adds the rest of the core grains that a release's hosts share.
func fullGrains(r *release) object {
	grains := maps.Clone(r.grains)
	const python = "/opt/saltstack/salt/lib/python3.10"
	maps.Copy(grains, object{
		"cpu_flags": strings.Fields(cpuFlags + " " + moreCPUFlags), "kernelversion": "#1 SMP PREEMPT_DYNAMIC Thu Sep 18 15:26:59 UTC 2026",
		"biosvendor": "EFI Development Kit II / OVMF", "biosversion": "4.2025.02-4", "biosreleasedate": "07/10/2025", "boardname": "Q35",
		"manufacturer": "QEMU", "ssds": []string{"vda", "vdb"}, "selinux": object{"enabled": false, "enforced": "Disabled"}, "ip_gw": true, "ip6_gw": false,
		"productname": "Standard PC (Q35 + ICH9, 2009)", "efi": true, "efi-secure-boot": false,
		"pythonexecutable": "/opt/saltstack/salt/bin/python3.10", "package": "onedir", "cwd": "/", "ps": "ps -efHww", "gid": 0, "groupname": "root",
		"pythonpath": []string{"/opt/saltstack/salt", "/opt/saltstack/salt/extras-3.10", "/opt/saltstack/salt/lib/python310.zip",
			python, python + "/lib-dynload", python + "/site-packages"},
		"systempath": strings.Split(text(grains["path"]), ":"), "saltversioninfo": strings.Split(text(grains["saltversion"]), "."),
		"osrelease_info": strings.Split(text(grains["osrelease"]), "."), "transactional": false, "zfs_support": false, "zfs_feature_flags": false,
		"systemd": object{"version": "252", "features": "+PAM +AUDIT +SELINUX +APPARMOR +IMA +SMACK +SECCOMP +GCRYPT -GNUTLS +OPENSSL +ACL " +
			"+BLKID +CURL +ELFUTILS +FIDO2 +IDN2 -IDN +IPTC +KMOD +LIBCRYPTSETUP +LIBFDISK +PCRE2 -PWQUALITY +P11KIT +QRENCODE +TPM2 " +
			"+BZIP2 +LZ4 +XZ +ZLIB +ZSTD -BPF_FRAMEWORK -XKBCOMMON +UTMP +SYSVINIT default-hierarchy=unified"},
	})
	return grains
}

// addMachineGrains adds the grains that differ on every machine. Only the state of the dice is kept of them.
func (b *estateBuilder) addMachineGrains(n *Minion) {
	id, fqdn, kernel, dice := n.ID, n.Grains["fqdn"], text(n.SharedGrains["kernelrelease"]), *b.source
	n.machineGrains = func() object { return rollMachineGrains(id, fqdn, kernel, rand.New(new(dice))) } //nolint:gosec // Repeatable on purpose.
	rollMachineGrains(id, fqdn, kernel, b.random)
}

func rollMachineGrains(id string, fqdn any, kernel string, random *rand.Rand) object {
	uuid := func() string {
		digits := fmt.Sprintf("%016x%016x", random.Uint64(), random.Uint64())
		return strings.Join([]string{digits[:8], digits[8:12], digits[12:16], digits[16:20], digits[20:]}, "-")
	}
	addresses, macs, v6 := object{"lo": []string{"127.0.0.1", "::1"}}, object{"lo": "00:00:00:00:00:00"}, object{"lo": []string{"::1"}}
	all := []string{"::1"}
	for _, device := range []string{"eth0", "eth1", "docker0"} {
		mac := random.Uint32()
		own := []string{fmt.Sprintf("2001:db8:%x::%x", mac>>16, mac&0xffff), fmt.Sprintf("fe80::5054:ff:%x:%x", mac>>16, mac&0xffff)}
		macs[device] = fmt.Sprintf("52:54:%02x:%02x:%02x:%02x", mac>>24, mac>>16&0xff, mac>>8&0xff, mac&0xff)
		addresses[device], v6[device], all = own, own, append(all, own...)
	}
	return object{
		"nodename": id, "localhost": id, "uuid": uuid(), "serialnumber": uuid(), "server_id": random.Int32(), "pid": 600 + random.IntN(90000),
		"fqdns": encoded([]any{fqdn}), "fqdn_ip6": encoded(all[1:2]), "ipv6": encoded(all),
		"hwaddr_interfaces": encoded(macs), "ip_interfaces": encoded(addresses), "ip6_interfaces": encoded(v6),
		"kernelparams": encoded([][]any{{"BOOT_IMAGE", "/boot/vmlinuz-" + kernel}, {"root", "UUID=" + uuid()},
			{"ro", nil}, {"console", "ttyS0,115200"}, {"quiet", nil}}),
		"asset": encoded(object{"tag": uuid()[:8], "rack": fmt.Sprint("r", random.IntN(80)), "team": fmt.Sprint("team-", random.IntN(40)), "order": uuid()}),
	}
}

const moreCPUFlags = `fxsr_opt constant_tsc nonstop_tsc extd_apicid aperfmperf rapl monitor tsc_deadline_timer hypervisor cmp_legacy svm
extapic cr8_legacy misalignsse 3dnowprefetch osvw ibs skinit wdt tce topoext perfctr_core perfctr_nb bpext perfctr_llc mwaitx cpb cat_l3
cdp_l3 invpcid_single hw_pstate mba vmmcall tsc_adjust invpcid cqm rdt_a clflushopt clwb xsaveopt xsavec xgetbv1 xsaves cqm_llc clzero
irperf xsaveerptr rdpru wbnoinvd amd_ppin arat npt lbrv svm_lock nrip_save tsc_scale vmcb_clean flushbyasid decodeassists pausefilter
pfthreshold v_vmsave_vmload vgif v_spec_ctrl umip pku ospke vaes vpclmulqdq rdpid overflow_recov succor smca fsrm arch_capabilities`
