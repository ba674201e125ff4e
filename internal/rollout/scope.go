package rollout

import (
	"reflect"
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

// Kind returns the kind of rollout that the scope asks for.
func (s Scope) Kind() *Kind {
	return kindThat(func(kind *Kind) bool { return reflect.DeepEqual(kind.Scope, s.withoutUpdates()) })
}

// withoutUpdates leaves only the fields that choose a kind.
func (s Scope) withoutUpdates() Scope {
	s.SecurityOnly, s.Packages, s.Full = false, nil, false
	return s
}

// Check refuses a scope that is malformed or contradicts itself.
func (s Scope) Check() error {
	if kind := s.Kind(); !reflect.DeepEqual(kind.Scope, s.withoutUpdates()) {
		return fault.New(fault.Invalid, "bad_scope", "A rollout is of one kind only.")
	} else if !kind.Installs() && !reflect.DeepEqual(kind.Scope, s) {
		return fault.New(fault.Invalid, "bad_scope", "A %s rollout installs no packages.", kind.Name)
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
