package postgres

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
)

const oldestMajor = 14

var versionPattern = regexp.MustCompile(`\(PostgreSQL\) (\d+)`)

// installation is one set of PostgreSQL server programs on this machine.
type installation struct {
	dir   string
	major int
}

// findInstallation picks the programs for data of the given major version, or
// the newest ones if major is 0. A non-empty binDir is the only place searched.
func findInstallation(ctx context.Context, binDir string, major int) (installation, error) {
	var newest installation
	for _, dir := range candidateDirs(binDir) {
		found, ok := inspect(ctx, dir)
		if ok && found.major == major {
			return found, nil
		}
		if ok && found.major > newest.major {
			newest = found
		}
	}
	switch {
	case newest.major == 0 && binDir != "":
		return newest, fmt.Errorf("%s does not hold PostgreSQL's initdb and postgres programs: correct --postgres-bin-dir", binDir)
	case newest.major == 0:
		return newest, errors.New("PostgreSQL's server programs are not installed: install them " +
			"(apt install postgresql, or dnf install postgresql-server), name their folder with " +
			"--postgres-bin-dir, or use another server with --database-url")
	case major != 0:
		return newest, fmt.Errorf("the data folder was made by PostgreSQL %d, but this machine has %d (%s): "+
			"install PostgreSQL %d, or name its folder with --postgres-bin-dir", major, newest.major, newest.dir, major)
	case newest.major < oldestMajor:
		return newest, fmt.Errorf("PostgreSQL %d (%s) is too old: install %d or later", newest.major, newest.dir, oldestMajor)
	}
	return newest, nil
}

func candidateDirs(binDir string) []string {
	if binDir != "" {
		return []string{binDir}
	}
	var dirs []string
	if onPath, err := exec.LookPath("postgres"); err == nil {
		dirs = append(dirs, filepath.Dir(onPath))
	}
	for _, pattern := range []string{"/usr/lib/postgresql/*/bin", "/usr/pgsql-*/bin", "/usr/lib/postgresql*/bin"} {
		matches, _ := filepath.Glob(pattern) // fails only on a malformed pattern
		dirs = append(dirs, matches...)
	}
	return dirs
}

func inspect(ctx context.Context, dir string) (installation, bool) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return installation{}, false
	}
	if _, err := exec.LookPath(filepath.Join(dir, "initdb")); err != nil {
		return installation{}, false
	}
	major := majorOf(ctx, filepath.Join(dir, "postgres"))
	return installation{dir, major}, major > 0
}

// majorOf returns the version of one of PostgreSQL's programs, or 0 if it does not run.
func majorOf(ctx context.Context, program string) int {
	output, err := exec.CommandContext(ctx, program, "--version").Output()
	match := versionPattern.FindSubmatch(output)
	if err != nil || match == nil {
		return 0
	}
	major, _ := strconv.Atoi(string(match[1]))
	return major
}
