package saltsim

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"
	"strings"
)

// reportedRuns is how many run records a status shows.
const reportedRuns = 10

// status is the function patchreport.status.
func (h *host) status(call Call) Return {
	still := h.still()
	switch {
	case h.SiteFormula && len(call.Args)+len(call.Kwargs) > 0:
		return invalidArguments(call.Function, "status() takes no arguments")
	case h.SiteFormula:
		return Return{Value: deferred(func() any { return still.unpacked().siteStatus() })}
	case !h.Synced:
		return notAvailable(call.Function)
	case call.Kwargs["run"] != nil:
		return invalidArguments(call.Function, "status() got an unexpected keyword argument 'run'")
	case h.Behaviour == UnsupportedOS:
		return Return{Value: object{"contract": h.contract(), "unsupported": h.unsupportedReason()}}
	}
	known := call.argument(0, "known")
	return Return{Value: deferred(func() any { return still.unpacked().formulaStatus(words(known)) })}
}

func (n *Minion) unsupportedReason() string {
	return "No supported package manager (apt, dnf, yum or zypper) on " + cmp.Or(text(n.AllGrains()["os"]), "this system")
}

func (n *Minion) hasOpenRun() bool {
	return slices.ContainsFunc(n.Runs, func(r Run) bool { return r.State == "running" })
}

// siteStatus is the eight public fields from a module built on
// pkg.list_upgrades, which counts new dependencies as pending.
func (n *Minion) siteStatus() object {
	pending := map[string]string{}
	for name, change := range n.stockPreview() {
		if change.New != "" {
			pending[name] = change.New
		}
	}
	status := object{
		"pending_upgrades": pending, "pending_count": len(pending),
		"kept_back": n.withUpdate("kept_back"), "held": n.names(func(p Package) bool { return p.Held }),
		"kernelpkg_needs_reboot": nil, "reboot_required_file": len(n.RebootReasons) > 0,
		"last_upgrade_epoch": epochOrNull(n.LastUpgrade), "last_upgrade_source": nil,
	}
	if !n.LastUpgrade.IsZero() {
		status["last_upgrade_source"] = n.Manager + "-history"
	}
	return status
}

func (n *Minion) formulaStatus(known []string) object {
	pending, packages := map[string]string{}, []describedPackage{}
	for _, p := range n.Packages {
		if !p.hasUpdate() {
			continue
		}
		if !p.Held && !p.Phased {
			pending[p.Name] = p.Candidate
		}
		packages = append(packages, p.describe(n.Manager))
	}
	slices.SortFunc(packages, func(a, b describedPackage) int { return strings.Compare(a.Key, b.Key) })
	runs, reasons := []object{}, []string{}
	for _, run := range n.Runs[:min(len(n.Runs), reportedRuns)] {
		runs = append(runs, run.describe())
	}
	if len(n.RebootReasons) > 0 {
		reasons = append(reasons, "/run/reboot-required exists, because of "+strings.Join(n.RebootReasons, ", ")+".")
	}
	status := n.siteStatus()
	status["contract"], status["manager"] = n.contract(), n.Manager
	if !n.OldFormula {
		n.addEvidence(status)
	}
	status["pending_upgrades"], status["pending_count"], status["packages"] = pending, len(pending), packages
	status["half_configured"] = n.names(func(p Package) bool { return p.HalfConfigured })
	status["lists_updated_epoch"] = epochOrNull(n.ListsUpdated)
	status["kernelpkg_needs_reboot"] = slices.ContainsFunc(n.RebootReasons, isKernel)
	if n.canRemedy() {
		status["stopped_services"] = list(n.StoppedServices)
	}
	status["reboot_reasons"], status["boot_id"], status["stale_services"] = reasons, n.BootID, list(n.StaleServices)
	if n.NoSystemd {
		status["stale_services"] = nil
	}
	if n.canRemedy() {
		status["reboot_only_services"] = list(less(n.StaleServices, less(n.StaleServices, n.RebootOnly)))
		status["holds"], status["old_kernels"], status["boot_full"] = n.heldPackages(), n.removableKernels(), n.BootFull
		status["interrupted"], status["repositories"] = n.Interrupted, n.describeRepositories()
	}
	status["runs"], status["running"] = runs, n.hasOpenRun()
	installed, hash := n.inventory()
	isKnown := func(hash string) bool {
		return slices.Contains(known, hash) || n.canRemedy() && slices.Contains(known, hash[:8])
	}
	if status["installed_hash"] = hash; n.canRemedy() {
		sum := sha256.Sum256(encoded(status))
		digest := hex.EncodeToString(sum[:])
		if isKnown(digest) {
			return object{"contract": n.contract(), "unchanged": digest}
		}
		status["digest"] = digest
	}
	if status["installed"] = installed; isKnown(hash) {
		status["installed"] = nil
	}
	return status
}

// addEvidence adds the fields that say whether fixes reach the host.
func (n *Minion) addEvidence(status object) {
	source := object{"state": cmp.Or(n.FixSource, "ok"), "subject": "", "extended": false, "repositories": list(n.Repositories)}
	if source["state"] != "ok" {
		source["subject"] = n.grain("oscodename") + "-security"
	}
	status["fix_source"], status["kernel_pin"], status["kernel_running"] = source, nil, n.runningKernel()
	status["release"] = object{"id": strings.ToLower(n.grain("os")), "version": n.grain("osrelease"), "support_end": cmp.Or(n.SupportEnd, "2199-12-31")}
	if n.PinnedKernel != "" {
		status["kernel_pin"] = object{"pinned": n.PinnedKernel, "unused": n.UnusedKernel, "file": "/etc/kernel/proxmox-boot-pin"}
	}
}

// Inventory lists the installed packages in order, each as name, architecture, version and source.
func (n *Minion) Inventory() [][4]string {
	var own, rows [][4]string
	for _, packages := range [][]Package{n.SharedPackages, n.Packages} {
		for _, p := range packages {
			if name, arch, source := p.identity(n.Manager); p.Installed != "" {
				own = append(own, [4]string{name, arch, p.Installed, source})
			}
		}
	}
	compare := func(a, b [4]string) int { return slices.Compare(a[:], b[:]) }
	if slices.SortFunc(own, compare); n.Steady == nil {
		return list(own)
	}
	rows = n.Steady()
	for _, row := range own {
		at, _ := slices.BinarySearchFunc(rows, row, compare)
		rows = slices.Insert(rows, at, row)
	}
	return rows
}

// builds holds the further cells of those rows of Inventory that have any.
func (n *Minion) builds() map[[4]string][]string {
	cells := map[[4]string][]string{}
	for _, packages := range [][]Package{n.SharedPackages, n.Packages} {
		for _, p := range packages {
			if name, arch, source := p.identity(n.Manager); p.Stream != "" {
				cells[[4]string{name, arch, p.Installed, source}] = []string{p.SourceVersion, p.Stream}
			} else if p.SourceVersion != "" {
				cells[[4]string{name, arch, p.Installed, source}] = []string{p.SourceVersion}
			}
		}
	}
	return cells
}

// inventory is the status's list, with a hash that equal lists share.
func (n *Minion) inventory() ([][]string, string) {
	packages, builds, hash := n.Inventory(), n.builds(), sha256.New()
	rows := make([][]string, len(packages))
	var line []byte
	for i := range packages {
		if rows[i] = packages[i][:]; !n.OldFormula {
			rows[i] = append(rows[i], builds[packages[i]]...)
		}
		line = line[:0]
		for _, field := range rows[i] {
			line = append(append(line, field...), ' ')
		}
		line[len(line)-1] = '\n'
		hash.Write(line)
	}
	return rows, hex.EncodeToString(hash.Sum(nil))
}

// describedPackage is an entry of a status's "packages".
type describedPackage struct {
	Key        string   `json:"key"`
	Name       string   `json:"name"`
	Arch       string   `json:"arch"`
	Installed  string   `json:"installed"`
	Candidate  string   `json:"candidate"`
	Source     string   `json:"source"`
	Origin     string   `json:"origin"`
	Security   string   `json:"security"`
	State      string   `json:"state"`
	Advisories []string `json:"advisories"`
	Severity   string   `json:"severity"`
	CVEs       []string `json:"cves"`
	WithheldBy string   `json:"withheld_by,omitempty"`
	WithheldIn string   `json:"withheld_in,omitempty"`
}

func (p Package) describe(manager string) describedPackage {
	name, arch, source := p.identity(manager)
	security := "no"
	if p.SecurityUnknown {
		security = "unknown"
	} else if p.Security {
		security = "yes"
	}
	if p.Held {
		p.WithheldBy = cmp.Or(p.WithheldBy, "hold")
	}
	return describedPackage{p.Name, name, arch, p.Installed, p.Candidate, source, p.Origin, security, p.state(), list(p.Advisories), p.Severity, list(p.CVEs),
		p.WithheldBy, p.WithheldIn}
}

func (r Run) describe() object {
	if r.Changes == nil {
		r.Changes = changeSet{}
	}
	record := object{
		"run_id": r.ID, "kind": r.Kind, "state": r.State, "started_epoch": r.Started.Unix(),
		"finished_epoch": epochOrNull(r.Finished), "changes": r.Changes, "message": r.Message, "refused": r.Refused,
	}
	maps.Copy(record, r.notes)
	return record
}
