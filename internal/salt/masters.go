package salt

import (
	"maps"
	"slices"

	"github.com/saltern/saltern/internal/fault"
)

// DefaultMaster is the name of the master that the --salt-* flags describe.
const DefaultMaster = "default"

// Masters are the configured Salt masters by name.
type Masters map[string]*Master

// Names returns the masters' names, sorted.
func (m Masters) Names() []string {
	return slices.Sorted(maps.Keys(m))
}

// Select returns the names to search for an id: the one given, or all if it is empty.
func (m Masters) Select(name string) ([]string, error) {
	if name == "" {
		return m.Names(), nil
	}
	if _, known := m[name]; !known {
		return nil, fault.New(fault.NotFound, "unknown_master", "There is no master %q.", name)
	}
	return []string{name}, nil
}
