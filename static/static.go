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
	versions map[string]string
}

// Load fingerprints the embedded files.
func Load() (*Assets, error) {
	assets := &Assets{versions: map[string]string{}}
	return assets, fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := files.ReadFile(name)
		sum := sha256.Sum256(content)
		assets.versions[name] = hex.EncodeToString(sum[:5])
		return err
	})
}

// HasVendor reports whether the libraries from npm were present at build time.
func (a *Assets) HasVendor() bool {
	return a.versions["vendor/htmx.js"] != ""
}

// Path returns a file's address, from the console's root.
func (a *Assets) Path(name string) string {
	return "/static/" + name + "?v=" + a.versions[name]
}

// Paths returns the addresses of the files in a folder, in order of name.
func (a *Assets) Paths(folder string) []string {
	entries, _ := files.ReadDir(folder) // a folder that is not there has no files
	paths := make([]string, len(entries))
	for i, entry := range entries {
		paths[i] = a.Path(path.Join(folder, entry.Name()))
	}
	return paths
}

// ServeHTTP serves the file at the request's path, which must have /static/ removed.
func (a *Assets) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	version, known := a.versions[r.URL.Path]
	if !known {
		http.NotFound(w, r)
		return
	}
	if r.URL.Query().Get("v") == version {
		w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	}
	http.ServeFileFS(w, r, files, r.URL.Path)
}
