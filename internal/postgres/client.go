package postgres

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
)

// privateSetting matches, in a keyword connection string, the password and the settings that only our pool knows.
var privateSetting = regexp.MustCompile(`(^|\s)(password|pool_\w+)\s*=\s*('(\\.|[^'\\])*'|\S*)`)

// Client is one of PostgreSQL's client programs, such as pg_dump, aimed at a database.
type Client struct {
	// Major is the program's version.
	Major int
	path  string
	db    *DB
}

// Client finds the oldest installed version of a program that is as new as both the
// server and atLeast: a newer one may write what the server cannot read. A non-empty
// binDir is the only place searched.
func (db *DB) Client(ctx context.Context, program, binDir string, atLeast int) (Client, error) {
	var server int
	if err := db.QueryRow(ctx, "SELECT current_setting('server_version_num')::int / 10000").Scan(&server); err != nil {
		return Client{}, fmt.Errorf("read the server's version: %w", err)
	}
	atLeast = max(atLeast, server)
	dirs := candidateDirs(binDir)
	if onPath, err := exec.LookPath(program); err == nil && binDir == "" {
		dirs = append(dirs, filepath.Dir(onPath))
	}
	var best Client
	for _, dir := range dirs {
		path := filepath.Join(dir, program)
		if major := majorOf(ctx, path); major >= atLeast && (best.db == nil || major < best.Major) {
			best = Client{major, path, db}
		}
	}
	if best.db == nil {
		return best, fmt.Errorf("%s from PostgreSQL %d or later is needed, and was not found: "+
			"install PostgreSQL's client programs, or name their folder with --postgres-bin-dir", program, atLeast)
	}
	return best, nil
}

// Run runs the program on its database. The password stays off the command line, where other users could read it.
func (c Client) Run(ctx context.Context, in io.Reader, out io.Writer, args ...string) error {
	config := c.db.Config()
	cmd := exec.CommandContext(ctx, c.path, append(args, "--no-password", "--dbname", clientTarget(config.ConnString()))...)
	for _, variable := range os.Environ() {
		// The rest of our environment holds other secrets.
		if strings.HasPrefix(variable, "PG") || strings.HasPrefix(variable, "HOME=") || strings.HasPrefix(variable, "PATH=") {
			cmd.Env = append(cmd.Env, variable)
		}
	}
	cmd.Env = append(cmd.Env, "PGPASSWORD="+config.ConnConfig.Password)
	var complaint strings.Builder
	cmd.Stdin, cmd.Stdout, cmd.Stderr = in, out, &complaint
	if err := cmd.Run(); err != nil {
		return errors.Join(ctx.Err(), fmt.Errorf("%s: %w\n%s", filepath.Base(c.path), err, Clip(strings.TrimSpace(complaint.String()), logTailBytes)))
	}
	return nil
}

// clientTarget rewrites our connection string for another process.
func clientTarget(connection string) string {
	address, err := url.Parse(connection)
	if err != nil || address.Scheme == "" {
		connection = strings.Replace(connection, "host=/proc/self/", fmt.Sprintf("host=/proc/%d/", os.Getpid()), 1)
		return privateSetting.ReplaceAllString(connection, "")
	}
	if address.User != nil {
		address.User = url.User(address.User.Username())
	}
	query := address.Query()
	for name := range query {
		if name == "password" || strings.HasPrefix(name, "pool_") {
			query.Del(name)
		}
	}
	// libpq does not read a plus as a space.
	address.RawQuery = strings.ReplaceAll(query.Encode(), "+", "%20")
	return address.String()
}
