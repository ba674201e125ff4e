package rollout

import (
	"regexp"
	"slices"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/salt"
)

const maxScopePackages = 1000

var packageName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.+:~^-]{0,199}$`)

// Scope says which updates a rollout is for. The zero Scope is all that an upgrade can install without removing a package.
type Scope struct {
	SecurityOnly bool `json:"security_only,omitempty"`
	// Packages are binary or source names.
	Packages []string `json:"packages,omitempty"`
	// Full lets the upgrade remove packages.
	Full bool `json:"full_upgrade,omitempty"`
	// RebootOnly installs nothing.
	RebootOnly bool `json:"reboot_only,omitempty"`
}

// Check refuses a scope that is malformed or contradicts itself.
func (s Scope) Check() error {
	if s.RebootOnly && (s.SecurityOnly || s.Full || s.Packages != nil) {
		return fault.New(fault.Invalid, "bad_scope", "A rollout that only reboots installs no packages.")
	}
	if s.Packages != nil && len(s.Packages) == 0 {
		// Reading an empty list as "everything" would widen what was asked for.
		return fault.New(fault.Invalid, "bad_scope", "Name at least one package.")
	}
	if len(s.Packages) > maxScopePackages {
		return fault.New(fault.Invalid, "bad_scope", "A rollout can name at most %d packages.", maxScopePackages)
	}
	if i := slices.IndexFunc(s.Packages, func(name string) bool { return !packageName.MatchString(name) }); i >= 0 {
		return fault.New(fault.Invalid, "bad_scope", "%.200q is not a package name.", s.Packages[i])
	}
	return nil
}

func (s Scope) mode() string {
	if s.Full {
		return salt.ModeFull
	}
	return ""
}

func (s Scope) dryRunOptions(excluded []string) salt.DryRunOptions {
	if s.RebootOnly {
		// An empty plan proves that the minion answers and runs our formula.
		return salt.DryRunOptions{Plan: []salt.Change{}}
	}
	return salt.DryRunOptions{Mode: s.mode(), Scope: salt.Scope{SecurityOnly: s.SecurityOnly, Packages: s.Packages, Exclude: excluded}}
}

// needsFormula reports whether only our own state would do as asked. A site's would upgrade everything.
func (s Scope) needsFormula(excluded []string) bool {
	return s.Full || s.RebootOnly || !s.dryRunOptions(excluded).Scope.IsZero()
}
