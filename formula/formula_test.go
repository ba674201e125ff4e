package formula_test

import (
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/saltern/saltern/formula"
)

func TestFilesHoldsEverySourceFileAndNoBytecode(t *testing.T) {
	want := slices.DeleteFunc(fileNames(t, os.DirFS("salt")), func(name string) bool {
		return strings.Contains(name, "__pycache__/")
	})
	got := fileNames(t, formula.Files())
	if !slices.Equal(got, want) {
		t.Errorf("embedded files:\n%q\nfiles on disk:\n%q", got, want)
	}
	if !slices.Contains(got, "_modules/_saltern/__init__.py") {
		t.Errorf("names that start with an underscore are missing from %q", got)
	}
}

func fileNames(t *testing.T, root fs.FS) []string {
	t.Helper()
	var names []string
	err := fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			names = append(names, name)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return names
}
