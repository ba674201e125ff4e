// Package formula holds the Salt modules and states that users install on their master.
package formula

import (
	"embed"
	"io/fs"
)

// The patterns name file types because "all:salt" would take __pycache__ too.
//
//go:embed salt/_modules/*.py salt/_modules/_saltern/*.py salt/_states/*.py salt/patch/*.sls
var embedded embed.FS

// Files returns the formula as it belongs in a Salt file root: _modules, _states and patch.
func Files() fs.FS {
	root, err := fs.Sub(embedded, "salt")
	if err != nil {
		panic(err) // fs.Sub fails only on a malformed name
	}
	return root
}
