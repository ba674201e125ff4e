package main

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/saltern/saltern/formula"
	"github.com/saltern/saltern/internal/salt"
)

const aclFile = "saltern-acl.conf"

type formulaCommand struct {
	Dir          string `arg:"" type:"path" help:"The folder to write to, usually a Salt file root such as /srv/salt."`
	Force        bool   `env:"-" help:"Replace files that differ, as when upgrading."`
	SaltUsername string `default:"saltern" help:"The Salt account to write the ACL for."`
	accountFlags
}

func (c formulaCommand) Run(out io.Writer) error {
	files := map[string][]byte{aclFile: []byte(salt.ExternalAuth(c.SaltEauth, c.SaltUsername, c.config()))}
	err := fs.WalkDir(formula.Files(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[name], err = fs.ReadFile(formula.Files(), name)
		}
		return err
	})
	if err != nil {
		return err
	}
	// A site may have its own patch/apply.sls, so check everything before writing anything.
	for name, content := range files {
		path := filepath.Join(c.Dir, name)
		if existing, err := os.ReadFile(path); err == nil && !c.Force && !bytes.Equal(existing, content) {
			return fmt.Errorf("%s exists with other content, so nothing was written: add --force to replace it", path)
		}
	}
	for name, content := range files {
		if err := writePublicFile(filepath.Join(c.Dir, name), content); err != nil {
			return err
		}
	}
	_, err = fmt.Fprintf(out, "Wrote the formula to %s, which must be one of the master's file_roots, in the environment of --salt-env.\n"+
		"Move %s to /etc/salt/master.d/, then restart salt-master and salt-api.\n", c.Dir, filepath.Join(c.Dir, aclFile))
	return err
}

// writePublicFile writes a file that the master can read whichever user it runs as.
func writePublicFile(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, content, 0o644)
}
