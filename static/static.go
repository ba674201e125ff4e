// Package static embeds the styles, scripts and icons that pages load.
package static

import (
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"io/fs"
	"net/http"
	"path"
)

//go:embed css js logo.svg vendor
var files embed.FS

// Assets serves the embedded files under addresses that change with their content.
type Assets struct {
	byName map[string]asset
	// folders has the addresses of each folder's files, in order of name.
	folders map[string][]string
}

type asset struct {
	version, address string
}

// Load fingerprints the embedded files.
func Load() (*Assets, error) {
	assets := &Assets{byName: map[string]asset{}, folders: map[string][]string{}}
	return assets, fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := files.ReadFile(name)
		sum := sha256.Sum256(content)
		version := hex.EncodeToString(sum[:5])
		file := asset{version, "/static/" + name + "?v=" + version}
		assets.byName[name], assets.folders[path.Dir(name)] = file, append(assets.folders[path.Dir(name)], file.address)
		return err
	})
}

// HasVendor reports whether the libraries from npm were present at build time.
func (a *Assets) HasVendor() bool {
	return a.byName["vendor/htmx.js"].version != ""
}

// Path returns a file's address, from the console's root.
func (a *Assets) Path(name string) string {
	if file, known := a.byName[name]; known {
		return file.address
	}
	return "/static/" + name
}

// Paths returns the addresses of the files in a folder, in order of name. The caller must not change the list.
func (a *Assets) Paths(folder string) []string {
	return a.folders[folder]
}

// ServeHTTP serves the file at the request's path, which must have /static/ removed.
func (a *Assets) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	file, known := a.byName[r.URL.Path]
	if !known {
		http.NotFound(w, r)
		return
	}
	if r.URL.Query().Get("v") == file.version {
		w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	}
	http.ServeFileFS(w, r, files, r.URL.Path)
}
