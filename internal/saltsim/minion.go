package saltsim

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"
)

// KeyState says where the master keeps a minion's key.
type KeyState int

// The states of a key. Deleted means that the master holds none for the machine.
const (
	Accepted KeyState = iota
	Pending
	Rejected
	Denied
	Deleted
)

// String is the state's name in lower case.
func (k KeyState) String() string {
	return [...]string{"accepted", "pending", "rejected", "denied", "deleted"}[k]
}

// Behaviour is how a minion treats the jobs sent to it.
type Behaviour int

const (
	// Healthy answers everything.
	Healthy Behaviour = iota
	// Slow takes Delay over every function but saltutil's.
	Slow
	// Dead never receives a job and is not present.
	Dead
	// BehindNAT answers, but manage.present omits it.
	BehindNAT
	// Frozen is present but silent. It runs the jobs that it missed, late, once
	// it is given another behaviour.
	Frozen
	// FailingPostinst fails to configure the first package of each upgrade.
	FailingPostinst
	// ReturnLost carries out real applies, hooks and reboots, but their returns
	// never reach the master. Everything else is answered.
	ReturnLost
	// UnsupportedOS has no package manager that the formula knows.
	UnsupportedOS
)

// Minion is one machine. Only ID is required.
type Minion struct {
	ID  string
	Key KeyState
	// DeniedTwin means that a second machine claimed this id, so that the id is
	// also in the denied bucket, with another fingerprint.
	DeniedTwin bool
	Behaviour  Behaviour
	// Grains are laid over SharedGrains, which many minions can hold at once.
	// With neither, the minion is a plain Debian 12 host.
	Grains, SharedGrains map[string]any
	// NoCachedGrains empties the master's cache for this minion, which also
	// hides it from manage.present.
	NoCachedGrains bool

	Settings Settings

	// Synced means that the formula's custom modules are loaded. Without them
	// patchreport.status is not available until patch.setup has run.
	Synced bool
	// SiteFormula replaces the formula by a site's own: a status of eight fields
	// and a stock pkg.uptodate that ignores pillar. It needs no sync.
	SiteFormula bool
	// OldFormula makes the modules those of contract 1, which patch.setup leaves as they are.
	OldFormula bool
	// CannotDownload makes them those of contract 2.
	CannotDownload bool
	// CannotRemedy makes them those of contract 3.
	CannotRemedy bool
	// Kept holds the versions that were set aside for going back, by package.
	Kept map[string][]string
	// Sources are its repositories. If none is the vendor's, it has that too.
	Sources []Repository
	// Holds are those on packages outside Packages. With NoVersionlock nothing can be held or released.
	Holds         []string
	NoVersionlock bool
	// Interrupted fails every apply until a repair.
	Interrupted bool
	// OldKernels are releases that can be removed. BootFull fails the update of a kernel until one is.
	OldKernels []string
	BootFull   bool
	// RebootOnly are units that cannot be restarted. StoppedServices are those that a run has stopped.
	RebootOnly, StoppedServices []string
	// FailsOnRestart and FailsOnBoot are units that do not come back.
	FailsOnRestart, FailsOnBoot []string
	// NoSystemd means that it cannot tell which services run old code.
	NoSystemd bool
	// Log is added to the log of each run.
	Log string
	// Downloads holds the versions that were downloaded ahead, by store and package. With DiskFull there is no room for any.
	Downloads map[string]map[string]string
	DiskFull  bool
	// FixSource is the state of its vendor's update repository, "ok" by default, and Repositories are those that it has.
	FixSource    string
	Repositories []string
	// SupportEnd is its os-release's SUPPORT_END. By default that is far off, so that no simulated system grows old.
	SupportEnd string
	// PinnedKernel is the one that it boots, while UnusedKernel is installed.
	PinnedKernel, UnusedKernel string
	// LockHolder, if set, names the program that holds the package lock.
	LockHolder string
	// Manager is "apt" (the default), "dnf", "dnf5", "yum" or "zypper".
	Manager string
	// Packages can have updates. SharedPackages are further installed packages
	// that never change, which many minions can hold at once.
	Packages, SharedPackages []Package
	// Steady, if set, makes a sorted list of yet more that never change, so that a
	// large estate need not hold them. A row is as in Inventory.
	Steady func() [][4]string
	// RefreshFails makes every refresh of the package lists fail.
	RefreshFails bool
	// KeptConfigs and ReplacedConfigs are the edited files that each apply reports.
	KeptConfigs, ReplacedConfigs []string
	// ListsUpdated and LastUpgrade, when zero, are set by Add to ListsAge and
	// LastUpgradeAge ago. With no LastUpgradeAge there has been no upgrade.
	ListsUpdated, LastUpgrade time.Time
	ListsAge, LastUpgradeAge  time.Duration
	// RebootReasons names the packages that ask for a reboot. A reboot clears
	// it and StaleServices.
	RebootReasons, StaleServices []string
	// BootID is generated when empty, and again at each reboot.
	BootID string
	// Runs are the formula's run records, newest first.
	Runs []Run
	// States are further SLS files, and whether each succeeds. patch.hook runs
	// those named "patch.hooks.NAME".
	States map[string]bool

	// Delay is what Slow adds to each function; the default is 200 ms.
	Delay time.Duration
	// Lag is how long it takes over any answer, as an overloaded host does. A call that waits less hears nothing. It costs no real time.
	Lag time.Duration
	// RunTime is how long a real apply or reboot takes. Other state runs take a third of it.
	RunTime time.Duration
	// RebootDelay is how long the host stays up after patch.reboot has returned,
	// and RebootTime how long it is then away. With StaysDown it is Dead afterwards.
	RebootDelay, RebootTime time.Duration
	StaysDown               bool
	// BootTime is how long a reboot's record stays open once the minion is back.
	BootTime time.Duration
	// BootsOldKernel makes a reboot leave RebootReasons and the grain kernelrelease as they are.
	BootsOldKernel bool
	// Override, if it returns true, answers a call in the function's place. It
	// must not call the Master.
	Override func(Call) (Return, bool)

	// mirrorFailed says that RefreshFails was set at the last refresh.
	mirrorFailed bool
	// packed stands in for Packages inside a Master, until unpack is called.
	packed []*Package
	// machineGrains, if set, makes grains that lie between SharedGrains and Grains.
	machineGrains func() object
}

// Package is a package on one minion.
type Package struct {
	// Name is "name", or "name:arch" for a foreign architecture.
	Name string
	// Installed is empty for a new dependency of those that are KeptBack or AddsPackages.
	Installed string
	// Candidate is the newest version in the package lists. Empty or equal to
	// Installed means that there is no update.
	Candidate string
	// Published becomes the Candidate at the next refresh.
	Published string
	// StillOffered are versions before Candidate that a plan can still install.
	StillOffered []string
	// Source defaults to the name.
	Source, Origin string
	// SourceVersion is the source's version where that is not Installed, and NextSourceVersion where it is not Candidate.
	SourceVersion, NextSourceVersion string
	// Stream is its module's, as name:stream.
	Stream           string
	Severity         string
	Advisories, CVEs []string

	Security, SecurityUnknown bool
	// A KeptBack package needs a full upgrade. No run touches Held or Phased ones.
	Held, KeptBack, Phased bool
	// WithheldBy and WithheldIn say what holds a Held package. The default is a hold.
	WithheldBy, WithheldIn string
	// AddsPackages says that its update needs the new dependencies, as a kernel's does.
	AddsPackages bool
	// Obsolete packages are removed by a full upgrade.
	Obsolete bool
	// NeedsReboot, FailsToConfigure and RestartsMinion are effects of upgrading
	// it. A restart loses the job's return.
	NeedsReboot, FailsToConfigure, RestartsMinion bool
	// HalfConfigured is left by a failed or killed upgrade. The formula runs
	// nothing more, dry or real, until it is cleared.
	HalfConfigured bool
	// RepairedBy is the action that a repair plans for it then, if not "configure".
	RepairedBy string
	// Services run old code once it has changed. Breaks are those that stop when it is upgraded, until it goes back.
	Services, Breaks []string
	// With OldGone it goes back only to a version that was kept. With CannotKeep none is.
	OldGone, CannotKeep bool

	earlierSourceVersion string
}

// PackageChange is one package's versions before and after a run.
type PackageChange struct {
	Old string `json:"old"`
	New string `json:"new"`
}

// Run is the record that the formula keeps of an apply, a hook or a reboot.
type Run struct {
	ID string
	// Kind is "apply", "remedy", "hook" or "reboot".
	Kind string
	// State is "running", "succeeded", "failed", "refused" or "interrupted".
	State string
	// Refused is the code of a refused run.
	Refused           string
	Started, Finished time.Time
	Changes           map[string]PackageChange
	Message           string
	// notes are the fields that only some runs have.
	notes object
	// stages are what it goes through, and log what it prints after them.
	stages []stage
	log    string
}

// Call is a function call as a minion reads it: "k=v" arguments have moved to
// Kwargs. Numbers are json.Number.
type Call struct {
	JID, Function string
	Args          []any
	Kwargs        map[string]any
}

// Return is a minion's answer.
type Return struct {
	// Value is sent as JSON. A json.RawMessage is sent unchecked, and a float
	// may be NaN or infinite, as from Python.
	Value   any
	Retcode int
	// Lost means that the answer never reaches the master.
	Lost bool
}

// clone copies what a caller of Update or Minion is likely to write to.
func (n Minion) clone() Minion {
	n.Grains = maps.Clone(n.Grains)
	n.States = maps.Clone(n.States)
	n.Packages = slices.Clone(n.Packages)
	n.unpack()
	n.Runs = slices.Clone(n.Runs)
	n.RebootReasons = slices.Clone(n.RebootReasons)
	n.StaleServices = slices.Clone(n.StaleServices)
	return n
}

// Package finds one of Packages by name, or returns nil. Inside Update it can
// be written to.
func (n *Minion) Package(name string) *Package {
	if i := slices.IndexFunc(n.Packages, func(p Package) bool { return p.Name == name }); i >= 0 {
		return &n.Packages[i]
	}
	return nil
}

// AllGrains returns the grains as the minion reports them.
func (n *Minion) AllGrains() map[string]any {
	grains := object{"id": n.ID}
	maps.Copy(grains, n.SharedGrains)
	if n.machineGrains != nil {
		maps.Copy(grains, n.machineGrains())
	}
	maps.Copy(grains, n.Grains)
	return grains
}

func (n *Minion) grain(name string) string { return text(cmp.Or(n.Grains[name], n.SharedGrains[name])) }

func (p Package) hasUpdate() bool {
	return p.Installed != "" && p.Candidate != "" && p.Candidate != p.Installed
}

func (p Package) state() string {
	switch {
	case p.Held:
		return "held"
	case p.Phased:
		return "phased"
	case p.KeptBack:
		return "kept_back"
	}
	return "installable"
}

// identity splits the package's key and fills in the defaults.
func (p Package) identity(manager string) (name, arch, source string) {
	name, arch, foreign := strings.Cut(p.Name, ":")
	if !foreign {
		arch = "x86_64"
		if manager == "apt" {
			arch = "amd64"
		}
	}
	if p.Source == "" {
		return name, arch, name
	}
	return name, arch, p.Source
}
