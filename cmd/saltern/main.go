// Command saltern is a web patching console for Linux fleets run by Salt.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/alecthomas/kong"
)

type commands struct {
	Serve   serveCommand   `cmd:"" help:"Run the console against your Salt master."`
	Demo    demoCommand    `cmd:"" help:"Run the console against a simulated fleet."`
	Doctor  doctorCommand  `cmd:"" help:"Check the connection to Salt, and say how to fix what is wrong."`
	Call    callCommand    `cmd:"" help:"Work with Salt calls offline."`
	User    userCommand    `cmd:"" help:"Recover or create a local account."`
	Audit   auditCommand   `cmd:"" help:"Work with the audit log."`
	Formula formulaCommand `cmd:"" help:"Write the Salt formula and the external_auth block to a folder."`

	Backup       backupCommand       `cmd:"" help:"Write the database to a file, whether or not the console is running."`
	Restore      restoreCommand      `cmd:"" help:"Restore a backup, with its rollouts paused."`
	AfterRestore afterRestoreCommand `cmd:"" help:"Pause the rollouts of a database that you restored with your own tools."`

	Health     healthCommand     `cmd:"" help:"Ask a running console whether it is ready, and fail if it is not."`
	Completion completionCommand `cmd:"" help:"Print a shell's completion script."`
	Version    versionCommand    `cmd:"" help:"Print the version."`

	ShowVersion   kong.VersionFlag     `name:"version" env:"-" hidden:""`
	Complete      completeCommand      `cmd:"" hidden:""`
	WriteSettings writeSettingsCommand `cmd:"" hidden:""`
}

func main() {
	// Most of the heap is indexes and Salt's replies, which are cheap to scan, so collecting early costs little.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(40)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)
	parser := newParser(ctx, os.Stdout)
	reviewEnvironment(parser.Model, os.Stderr)
	args := os.Args[1:]
	if len(args) == 0 {
		args = []string{"--help"}
	}
	command, err := parser.Parse(args)
	// The config file is the only one that kong opens itself.
	if unread, ok := errors.AsType[*fs.PathError](err); ok && unread.Error() == err.Error() {
		err = fmt.Errorf("--config: %w", err)
	}
	parser.FatalIfErrorf(err)
	parser.FatalIfErrorf(command.Run())
}

func newParser(ctx context.Context, out io.Writer) *kong.Kong {
	return kong.Must(&commands{}, append(settingTypes(),
		kong.Name("saltern"),
		kong.Description("A web patching console for Linux fleets run by Salt."),
		kong.Vars{"version": versionLine()},
		kong.DefaultEnvars("SALTERN"),
		kong.Configuration(loadConfigFile),
		kong.PostBuild(addExamples),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
		kong.BindTo(ctx, (*context.Context)(nil)),
		kong.BindTo(out, (*io.Writer)(nil)),
	)...)
}
